/* Each of these functions takes at most six integers or pointers and returns one, so a single
 * signature serves them all. The exported name is one jump through a table. Without --wall that
 * leads to libc, and callers are bound to libc, so they skip even the jump. */
#include "hooks/waits.h"

#include <errno.h>
#include <pthread.h>

#include "exports.h"
#include "hooks/hook.h"
#include "signal/state.h"

#define PARAMETERS long a, long b, long c, long d, long e, long f
#define ARGUMENTS a, b, c, d, e, f

typedef long (*call)(PARAMETERS);

/* Each function, and the macro that makes its timed version. */
// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(read, IO) X(readv, IO) X(pread, IO) X(pread64, IO) X(__read_chk, IO)                         \
    X(write, IO) X(writev, IO) X(pwrite, IO) X(pwrite64, IO)                                       \
    X(recv, IO) X(recvfrom, IO) X(recvmsg, IO) X(__recv_chk, IO) X(__recvfrom_chk, IO)             \
    X(send, IO) X(sendto, IO) X(sendmsg, IO) X(sendfile, IO) X(sendfile64, IO)                     \
    X(accept, IO) X(accept4, IO) X(connect, IO) X(epoll_wait, IO)                                  \
    X(fsync, IO) X(fdatasync, IO) X(waitpid, IO) X(wait4, IO) X(waitid, IO)                        \
    X(poll, POLL) X(__poll_chk, POLL) X(select, SELECT)                                            \
    X(nanosleep, SLEEP) X(clock_nanosleep, SLEEP) X(sleep, SLEEP) X(usleep, SLEEP) X(pause, SLEEP) \
    X(pthread_join, JOIN) X(pthread_timedjoin_np, JOIN) X(flock, FILE_LOCK)                        \
    X(pthread_mutex_lock, MUTEX) X(pthread_mutex_unlock, UNLOCK)                                   \
    X(pthread_mutex_timedlock, LOCK) X(pthread_mutex_clocklock, LOCK)                              \
    X(pthread_rwlock_rdlock, READ_LOCK) X(pthread_rwlock_wrlock, WRITE_LOCK)                       \
    X(pthread_rwlock_unlock, WAKE) X(pthread_barrier_wait, BARRIER)                                \
    X(pthread_cond_wait, COND) X(pthread_cond_timedwait, COND) X(pthread_cond_clockwait, COND)     \
    X(pthread_cond_signal, WAKE) X(pthread_cond_broadcast, WAKE)                                   \
    X(sem_wait, LOCK) X(sem_timedwait, LOCK) X(sem_clockwait, LOCK) X(sem_post, WAKE)
// clang-format on

#define NUMBER(name, style) NUMBER_##name,
enum function {
    FUNCTIONS(NUMBER) FUNCTION_COUNT
};

static call reals[FUNCTION_COUNT];

/* For a program that looks for a function which is newer than its libc, and finds ours. */
static long missing(PARAMETERS)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    return errno = ENOSYS;
}

/* Before glibc 2.36, dlsym may pick the first version of a symbol, and condition variables have
 * changed their layout since. */
static call find_real(enum function number)
{
#define NAME(name, style) #name,
    static const char names[][sizeof "pthread_mutex_timedlock"] = {FUNCTIONS(NAME)};
    void *found = NULL;
    if (number >= NUMBER_pthread_cond_wait && number <= NUMBER_pthread_cond_broadcast &&
        number != NUMBER_pthread_cond_clockwait)
        found = dlvsym(RTLD_NEXT, names[number], "GLIBC_2.3.2");
    found = found ? found : dlsym(RTLD_NEXT, names[number]);
    if (!found)
        dlerror(); /* the program must not find our failure there */
    return reals[number] = found ? (call)found : missing;
}

/* Another library's constructor may come before ours. */
static inline call real_of(enum function number)
{
    return __builtin_expect(reals[number] != NULL, 1) ? reals[number] : find_real(number);
}

/* These become part of a timed version, whose frame lies where libc's would have. */
#define PART __attribute__((always_inline)) static inline
#define SITE(real) ((struct wait_site){__builtin_frame_address(0), (uintptr_t)(real)})

PART long timed(call real, enum wait_kind kind, long lock, PARAMETERS)
{
    if (!shim.wants_wall)
        return real(ARGUMENTS);
    struct wait_call wait = {SITE(real), kind, .lock = (uintptr_t)lock};
    wait_begin(&wait);
    long result = real(ARGUMENTS);
    wait_end(&wait, (int)result == 0);
    return result;
}

PART void wake(call real, long lock)
{
    if (__builtin_expect(wait_has_waiters((const void *)lock), 0))
        wait_wake((const void *)lock, SITE(real));
}

/* Above 1, the word says that the release will ask the kernel to wake someone. */
PART bool is_contended(long mutex)
{
    return (unsigned)__atomic_load_n(&((pthread_mutex_t *)mutex)->__data.__lock, __ATOMIC_RELAXED) >
           1;
}

/* A free lock is taken without a look at the clock. */
PART long unless_taken(int attempt, call real, long lock)
{
    return attempt == EBUSY ? timed(real, WAIT_LOCK, lock, lock, 0, 0, 0, 0, 0) : attempt;
}

#define WAIT(kind, lock) return timed(real, kind, lock, ARGUMENTS)
#define IO WAIT(WAIT_IO, 0)
#define POLL WAIT(b ? WAIT_IO : WAIT_SLEEP, 0)
#define SELECT WAIT((int)a ? WAIT_IO : WAIT_SLEEP, 0)
#define SLEEP WAIT(WAIT_SLEEP, 0)
#define JOIN WAIT(WAIT_JOIN, 0)
#define FILE_LOCK WAIT(WAIT_LOCK, 0)
#define LOCK WAIT(WAIT_LOCK, a)
#define MUTEX return unless_taken(pthread_mutex_trylock((void *)a), real, a)
#define READ_LOCK return unless_taken(pthread_rwlock_tryrdlock((void *)a), real, a)
#define WRITE_LOCK return unless_taken(pthread_rwlock_trywrlock((void *)a), real, a)
#define WAKE return wake(real, a), real(a, 0, 0, 0, 0, 0)
#define UNLOCK return is_contended(a) ? wake(real, a) : (void)0, real(a, 0, 0, 0, 0, 0)
#define COND                                                                                       \
    wake(real, b);                                                                                 \
    LOCK
#define BARRIER                                                                                    \
    wake(real, a);                                                                                 \
    LOCK

#define TIMED(name, style)                                                                         \
    static long timed_##name(PARAMETERS)                                                           \
    {                                                                                              \
        call real = real_of(NUMBER_##name);                                                        \
        (void)b, (void)c, (void)d, (void)e, (void)f;                                               \
        style;                                                                                     \
    }
FUNCTIONS(TIMED)

#define TARGET(name, style) timed_##name,
static call targets[FUNCTION_COUNT] = {FUNCTIONS(TARGET)};

#define EXPORT(name, style)                                                                        \
    HOOK long hook_##name(PARAMETERS) __asm__(#name);                                              \
    long hook_##name(PARAMETERS)                                                                   \
    {                                                                                              \
        return targets[NUMBER_##name](ARGUMENTS);                                                  \
    }
FUNCTIONS(EXPORT)

__attribute__((constructor(101))) static void find_reals(void)
{
    for (enum function number = 0; number < FUNCTION_COUNT; number++)
        real_of(number);
}

void waits_choose(bool wants_wall)
{
#define ADDRESS(name, style) hook_##name,
    static const call hooks[FUNCTION_COUNT] = {FUNCTIONS(ADDRESS)};
    shim.wants_wall = wants_wall;
    if (wants_wall)
        return;
    for (enum function number = 0; number < FUNCTION_COUNT; number++)
        targets[number] = real_of(number);
    exports_withdraw((const void *const *)hooks, (const void *const *)reals, FUNCTION_COUNT);
}
