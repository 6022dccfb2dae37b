#include "memory/sampler.h"

#include "memory/blocks.h"
#include "memory/cpython.h"
#include "signal/arch.h"
#include "signal/dispatch.h"
#include "signal/sample.h"

/* The first stage lets some 10,000 allocations a second through in a busy range. */
#define RANGE_STRETCH_MIN 4096U
#define RANGE_STRETCH_MAX (32U << 10)
#define RANGE_SHARE 16384
#define RANGE_FACTOR_NOT_SMALL 8 /* on the longest stretch */
/* It lets more through for this long after the heap has reached a new height, so that a leak is
 * measured well even among temporaries of its own size. */
#define GROWTH_NS (250 * TIME_MS)

/* The second takes about 600 samples a second at a busy site, and 3,000 in a busy thread. */
#define SITE_STRETCH_MIN (16U << 10)
#define SITE_SHARE 1024
#define SITE_PROBES 4
#define THREAD_SAMPLES 2048
/* This keeps the count of blocks in step with the logarithm of the heap. */
#define HEAP_SHARE 16384

#define EPOCH_SHIFT 30 /* of nanoseconds */

/* A cold sample needs half of the ring free for its copy of the stack. */
#define ROOM_WARM (RING_BYTES / 4)
#define ROOM_COLD (RING_BYTES / 2 + 2 * WIRE_COPY_MAX)
#define ROOM_POLL_NS 200000
#define ROOM_WAIT_NS TIME_SECOND

_Thread_local int64_t sampler_countdowns[SAMPLER_RANGES];
_Thread_local unsigned sampler_muted;

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t recent_bytes(struct recent *recent, uint32_t epoch)
{
    uint32_t halvings = epoch - recent->epoch;
    *recent = (struct recent){halvings < 32 ? recent->kibibytes >> halvings : 0, epoch};
    return (uint64_t)recent->kibibytes << 10;
}

static void recent_add(struct recent *recent, uint64_t bytes)
{
    recent->kibibytes = (uint32_t)least(recent->kibibytes + (bytes >> 10), UINT32_MAX);
}

/* Knuth's linear congruential generator, of which the high half is good. */
static uint32_t draw(struct sampler_state *state)
{
    state->random = state->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state->random >> 32);
}

static void begin_thread(struct sampler_state *state, struct wire_thread id)
{
    state->serial = id.serial;
    state->random = wire_mix(time_now_ns(CLOCK_MONOTONIC), id.tid);
    for (size_t i = 0; i < SAMPLER_RANGES; i++)
        state->ranges[i].stream.weight = 0;
}

static uint64_t weigh_in_range(struct sampler_state *state, size_t range)
{
    uint64_t most = state->growth_stretch ? state->growth_stretch : RANGE_STRETCH_MAX;
    most *= range < SAMPLER_SMALL_RANGES ? 1 : RANGE_FACTOR_NOT_SMALL;
    struct recent *recent = &state->ranges[range].recent;
    uint64_t length = RANGE_STRETCH_MIN + recent_bytes(recent, state->epoch) / RANGE_SHARE;
    uint64_t weight = stream_weigh(&state->ranges[range].stream, &sampler_countdowns[range],
                                   (uint32_t)least(length, most), draw(state));
    recent_add(recent, weight);
    return weight;
}

static uint64_t weigh_at_site(struct sampler_state *state, struct sampler_site *site,
                              uint64_t bytes)
{
    site->countdown -= (int64_t)bytes;
    if (site->countdown >= 0)
        return 0;
    uint64_t length = SITE_STRETCH_MIN + recent_bytes(&site->recent, state->epoch) / SITE_SHARE +
                      blocks_held_bytes() / HEAP_SHARE;
    uint64_t samples = recent_bytes(&state->samples, state->epoch) >> 10;
    length += length * samples / THREAD_SAMPLES * samples / THREAD_SAMPLES;
    uint64_t weight = stream_weigh(&site->stream, &site->countdown,
                                   (uint32_t)least(length, WIRE_STRETCH_MAX), draw(state));
    recent_add(&site->recent, weight);
    return weight;
}

/* A line that shared a site with a busier one would be measured as coarsely as that. So a new place
 * takes over the least busy of a few, with its stream: any stream is fair to whoever comes next. */
static struct sampler_site *find_site(struct sampler_state *state, uint64_t place)
{
    struct sampler_site *idlest = NULL;
    for (uint64_t i = 0; i < SITE_PROBES; i++) {
        uint16_t *number = &state->site_numbers[(place + i) % SAMPLER_SITES];
        if (!*number)
            *number = state->sites_used++ % SAMPLER_SITES + 1;
        struct sampler_site *site = &state->sites[*number - 1];
        if (site->place == place || !site->place) {
            idlest = site;
            break;
        }
        if (!idlest ||
            recent_bytes(&site->recent, state->epoch) < recent_bytes(&idlest->recent, state->epoch))
            idlest = site;
    }
    idlest->place = place;
    return idlest;
}

uint64_t sampler_weigh(size_t size, const void *caller)
{
    struct thread *thread = this_thread;
    if (size >= WIRE_LARGE_BYTES)
        return thread && !sampler_muted && size < WIRE_BLOCK_SIZE_MAX ? size : 0;
    size_t range = sampler_range(size);
    if (!thread) {
        sampler_countdowns[range] = RANGE_STRETCH_MIN;
        return 0;
    }
    struct sampler_state *state = &thread->memory;
    if (state->serial != thread->id.serial)
        begin_thread(state, thread->id);
    uint64_t bytes = weigh_in_range(state, range);
    if (!bytes || sampler_muted)
        return 0;
    state->bytes += bytes;
    uint64_t place = wire_mix(wire_mix((uintptr_t)caller, range), cpython_place(thread));
    return weigh_at_site(state, find_site(state, place), bytes);
}

/* A lost block would be missing for as long as it is held, so a thread that outruns the reader
 * waits for it; but not for one that has stopped. */
static void wait_for_room(struct thread *thread, uint64_t start_ns)
{
    size_t room = thread->native.walk.end == WIRE_WALK_COLD ? ROOM_COLD : ROOM_WARM;
    for (uint64_t now_ns = start_ns; ring_room(&thread->ring) < room;
         now_ns = time_now_ns(CLOCK_MONOTONIC)) {
        uint64_t tail = atomic_load(&thread->ring.cursors->tail) + 1;
        if (tail == thread->memory.stalled_tail || now_ns - start_ns > ROOM_WAIT_NS) {
            thread->memory.stalled_tail = tail;
            return;
        }
        sample_wake_reader(now_ns);
        arch_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = ROOM_POLL_NS}, 0, 0, 0);
    }
}

static bool send(struct thread *thread, const struct wire_measure *measure)
{
    uint64_t mask;
    if (thread->busy || !shelter_enter(&mask)) {
        atomic_fetch_add(&thread->slot->lost, 1);
        return false;
    }
    struct wire_registers registers;
    arch_registers_here(&registers);
    sample_begin(thread);
    bool is_sent = sample_write(thread, measure, &registers);
    sample_end(thread);
    shelter_leave(mask);
    return is_sent;
}

static void follow_growth(struct sampler_state *state, uint64_t now_ns)
{
    uint64_t held = blocks_held_bytes();
    if (held > state->highest_bytes) {
        state->highest_bytes = held;
        state->highest_ns = now_ns;
    }
    uint64_t stretch = least(RANGE_STRETCH_MIN + held / HEAP_SHARE / 4, RANGE_STRETCH_MAX);
    state->growth_stretch = now_ns - state->highest_ns < GROWTH_NS ? stretch : 0;
}

uint32_t sampler_record(const void *block, size_t size, uint64_t weight)
{
    struct thread *thread = this_thread;
    if (!thread || !blocks_are_open() || atomic_load(&shim.shared->paused))
        return 0;
    struct sampler_state *state = &thread->memory;
    uint64_t now_ns = time_now_ns(CLOCK_MONOTONIC);
    state->epoch = (uint32_t)(now_ns >> EPOCH_SHIFT);
    if (size >= WIRE_LARGE_BYTES)
        state->bytes += size;
    else
        recent_add(&state->samples, 1024);
    follow_growth(state, now_ns);
    cpython_watch(now_ns);
    wait_for_room(thread, now_ns);

    uint32_t id = blocks_new((uintptr_t)block, size, weight);
    if (!id) {
        atomic_fetch_add(&thread->slot->lost, 1);
        return 0;
    }
    uint64_t size_and_id = (uint64_t)size << WIRE_BLOCK_SIZE_SHIFT | id;
    if (send(thread, &(struct wire_measure){
                         WIRE_ALLOCATION, now_ns, weight, {(uintptr_t)block, size_and_id}}))
        return id;
    blocks_withdraw(id);
    return 0;
}
