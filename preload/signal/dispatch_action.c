/* The program's dispositions for the signals that the shim owns. */
#include "signal/dispatch.h"

#define KERNEL_SA_RESTORER 0x04000000
#define VERSIONS 32

/* sigaction may be called from a handler or across a fork, so there is no lock: a writer fills
 * the next version and then publishes it. */
struct disposition {
    struct action versions[VERSIONS];
    _Atomic unsigned written;
    const struct action *_Atomic current;
    struct action intruder;
};

static struct disposition dispositions[3];
static void (*libc_restorer)(void);

static struct disposition *disposition_of(int number)
{
    return &dispositions[number == SAMPLE_SIGNAL ? 0 : number == SIGSEGV ? 1 : 2];
}

static struct action sample_action_for(const struct action *program)
{
    uint64_t restart = action_catches(program) ? program->flags & SA_RESTART : SA_RESTART;
    return (struct action){.handler_with_info = dispatch_sample_signal,
                           .flags = SA_ONSTACK | restart,
                           .mask = SHELTER_BITS};
}

/* The kernel itself picks the stack and the mask that the program's handler expects. */
static struct action fault_action_for(const struct action *program)
{
    struct action action = {.handler_with_info = dispatch_fault_signal,
                            .flags = SA_ONSTACK | SA_RESTART,
                            .mask = ~UINT64_C(0)};
    if (action_catches(program)) {
        action.flags = program->flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER);
        action.mask = program->mask;
    }
    return action;
}

static void install(int number, struct action ours)
{
    ours.flags |= SA_SIGINFO | KERNEL_SA_RESTORER;
    ours.restorer = libc_restorer;
    kernel_action(number, &ours, NULL);
}

void action_install(int number)
{
    struct disposition *disposition = disposition_of(number);
    const struct action *program;
    do {
        program = disposition->current;
        install(number,
                number == SAMPLE_SIGNAL ? sample_action_for(program) : fault_action_for(program));
    } while (program != disposition->current);
}

void action_adopt(int number, const struct action *inherited, void (*restorer)(void))
{
    struct disposition *disposition = disposition_of(number);
    libc_restorer = restorer;
    disposition->versions[0] = *inherited;
    disposition->current = &disposition->versions[0];
    action_install(number);
}

bool action_is_adopted(int number)
{
    return (number == SAMPLE_SIGNAL || number == SIGSEGV || number == SIGBUS) &&
           disposition_of(number)->current;
}

struct action action_get(int number)
{
    return *disposition_of(number)->current;
}

void action_set(int number, const struct action *action)
{
    struct disposition *disposition = disposition_of(number);
    struct action *version = &disposition->versions[++disposition->written % VERSIONS];
    /* As it would read back after passing through libc and the kernel. */
    *version = (struct action){.handler = action->handler,
                               .flags = action->flags | KERNEL_SA_RESTORER,
                               .restorer = libc_restorer,
                               .mask = action->mask & ~UNBLOCKABLE_BITS};
    disposition->current = version;
    action_install(number);
}

struct action action_intruder(int number)
{
    return disposition_of(number)->intruder;
}

static bool is_ours(const struct action *action)
{
    return action->handler_with_info == dispatch_sample_signal ||
           action->handler_with_info == dispatch_fault_signal ||
           action->handler_with_info == dispatch_fault_to_intruder;
}

struct action action_believed(int number)
{
    struct action action = {0};
    kernel_action(number, NULL, &action);
    if (action.handler_with_info == dispatch_fault_to_intruder)
        return action_intruder(number);
    return is_ours(&action) ? action_get(number) : action;
}

/* An intruder has our handler as its predecessor, and may call it or put it back. So it is not
 * taken as the program's disposition, which would make a loop, and there is room for one only. */
bool action_defend(int number)
{
    struct action *intruder = &disposition_of(number)->intruder;
    struct action found = {0};
    kernel_action(number, NULL, &found);
    if (is_ours(&found))
        return true;
    if (!action_catches(&found)) {
        action_set(number, &found);
        return true;
    }
    if (intruder->handler && intruder->handler != found.handler)
        return false;
    *intruder = found;
    struct action ours = fault_action_for(&found);
    ours.handler_with_info = dispatch_fault_to_intruder;
    install(number, ours);
    return true;
}
