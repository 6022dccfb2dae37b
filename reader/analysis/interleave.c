#include "analysis/interleave.h"

/* Each Python frame gets a host: the index of the native frame that it goes directly beneath. */
#define NO_HOST UINT16_MAX

/* A frame any larger is the step from one stack to another. */
#define FRAME_BYTES_MAX (64U * 1024)

/* Each anchor that no frame holds costs a pass over the native stack. */
#define MISSES_MAX 4

/* While it starts or ends a frame, the loop calls nothing that goes deeper than this. */
#define WINDOW_DEPTH 2

static bool is_eval(const struct interleave_input *input, size_t index)
{
    uint64_t pc = input->native[index].pc;
    return pc - input->eval.start < input->eval.end - input->eval.start ||
           pc - input->eval_cold.start < input->eval_cold.end - input->eval_cold.start;
}

/* The index of the first frame after the gap, or the count if there is none. */
static size_t gap_of(const struct wire_walk *walk)
{
    return walk->omitted && walk->cut_at && walk->cut_at < walk->count ? walk->cut_at : walk->count;
}

static size_t find_anchor(const struct interleave_input *input, size_t from, uint64_t anchor)
{
    size_t count = input->native_walk.count;
    size_t gap = gap_of(&input->native_walk);
    for (size_t i = from; i + 1 < count; i++) {
        uint64_t size = input->native[i + 1].sp - input->native[i].sp;
        if (anchor - input->native[i].sp >= size)
            continue;
        if (i + 1 == gap)
            return gap;
        if (size <= FRAME_BYTES_MAX)
            return i;
    }
    /* The extent of the last frame before a cut is unknown, but its code is not. */
    if (from < count && anchor - input->native[count - 1].sp < FRAME_BYTES_MAX &&
        is_eval(input, count - 1))
        return count - 1;
    return NO_HOST;
}

/* Returns whether the order is certain, as do the other host_by functions. */
static bool host_by_anchors(const struct interleave_input *input, uint16_t *hosts)
{
    size_t gap = gap_of(&input->native_walk);
    size_t from = 0;
    int misses = 0;
    bool is_sure = true;
    for (size_t i = 0; i < input->python_walk.count && misses < MISSES_MAX; i++) {
        if (!input->python[i].anchor)
            continue;
        size_t host = find_anchor(input, from, input->python[i].anchor);
        if (host == NO_HOST) {
            misses++;
            continue;
        }
        is_sure &= !misses;
        hosts[i] = (uint16_t)host;
        from = host == gap ? gap - 1 : host + 1;
    }
    return is_sure && (!misses || input->native_walk.end != WIRE_WALK_ROOT);
}

/* Pairs frames with calls of the loop from the root, since the innermost call may have no frame
 * yet. Up to `spare` suspended frames are passed over. Returns how many frames are left. */
static size_t pair_from_root(const struct interleave_input *input, uint16_t *hosts,
                             size_t native_stop, size_t python_stop, size_t spare)
{
    size_t native = input->native_walk.count;
    size_t python = input->python_walk.count;
    for (; python > python_stop; python--) {
        if (spare && input->python[python - 1].anchor == WIRE_ANCHOR_SUSPENDED) {
            spare--;
            continue;
        }
        while (native > native_stop && !is_eval(input, native - 1))
            native--;
        if (native == native_stop)
            break;
        hosts[python - 1] = (uint16_t)--native;
    }
    return python;
}

/* For when the two roots do not correspond: after a cut, or in a greenlet. Returns how many native
 * frames it has used. */
static size_t pair_from_leaf(const struct interleave_input *input, uint16_t *hosts)
{
    size_t native_stop = gap_of(&input->native_walk);
    size_t python_stop = gap_of(&input->python_walk);
    size_t used = 0;
    for (size_t native = 0, python = 0; native < native_stop; native++) {
        if (!is_eval(input, native))
            continue;
        while (python && python + 1 < python_stop && input->python[python].anchor)
            python++;
        if (python == python_stop)
            break;
        hosts[python++] = (uint16_t)native;
        used = native + 1;
    }
    return used;
}

static size_t innermost_eval(const struct interleave_input *input)
{
    size_t index = 0;
    while (index < input->native_walk.count && !is_eval(input, index))
        index++;
    return index;
}

static bool host_by_counting(const struct interleave_input *input, uint16_t *hosts)
{
    const struct wire_walk *native = &input->native_walk, *python = &input->python_walk;
    size_t calls = 0;
    for (size_t i = 0; i < native->count; i++)
        calls += is_eval(input, i);
    bool has_roots = native->end == WIRE_WALK_ROOT && python->end == WIRE_WALK_ROOT;
    bool has_gap = native->omitted || python->omitted;
    if (has_roots && !has_gap && calls <= python->count)
        return !pair_from_root(input, hosts, 0, 0, python->count - calls);
    if (has_roots && !has_gap && calls == python->count + 1U &&
        innermost_eval(input) <= WINDOW_DEPTH)
        return !pair_from_root(input, hosts, 0, 0, 0);
    size_t used = pair_from_leaf(input, hosts);
    if (has_roots && has_gap)
        pair_from_root(input, hosts, native->omitted ? gap_of(native) : used, gap_of(python), 0);
    /* Where a stack is cut, the leaf is as good a start, unless its call may have no frame. */
    return !has_roots && !has_gap &&
           (!calls || innermost_eval(input) > WINDOW_DEPTH || python->end != WIRE_WALK_ROOT);
}

struct output {
    const struct interleave_input *input;
    struct interleave_span *spans;
    size_t count;
    size_t native_left; /* frames not put out yet */
};

static void put_marker(struct output *output, enum interleave_kind kind)
{
    output->spans[output->count++] = (struct interleave_span){kind, 0, 0};
}

/* The marker of a gap goes with the frames beneath it. */
static void put_frames(struct output *output, enum interleave_kind kind,
                       const struct wire_walk *walk, size_t start, size_t end)
{
    size_t gap = gap_of(walk);
    if (gap < walk->count && start < gap && gap <= end) {
        if (gap < end)
            output->spans[output->count++] = (struct interleave_span){kind, gap, end};
        put_marker(output, INTERLEAVE_OMITTED);
        end = gap;
    }
    if (start < end)
        output->spans[output->count++] = (struct interleave_span){kind, start, end};
}

static void put_native_down_to(struct output *output, size_t host)
{
    const struct wire_walk *walk = &output->input->native_walk;
    if (host >= output->native_left)
        return;
    if (output->native_left == walk->count && walk->end != WIRE_WALK_ROOT)
        put_marker(output, INTERLEAVE_NATIVE_CUT);
    put_frames(output, INTERLEAVE_NATIVE, walk, host, output->native_left);
    output->native_left = host;
}

/* A frame without a host stays with its caller. */
static void put_python(struct output *output, const uint16_t *hosts, bool is_sure)
{
    const struct wire_walk *walk = &output->input->python_walk;
    for (size_t end = walk->count, start; end; end = start) {
        put_native_down_to(output, hosts[end - 1]);
        if (end == walk->count && walk->end != WIRE_WALK_ROOT)
            put_marker(output, INTERLEAVE_PYTHON_CUT);
        if (end == walk->count && !is_sure)
            put_marker(output, INTERLEAVE_UNSURE);
        for (start = end - 1; start && hosts[start - 1] >= output->native_left;)
            start--;
        put_frames(output, INTERLEAVE_PYTHON, walk, start, end);
    }
}

size_t interleave(const struct interleave_input *input, struct interleave_span *spans)
{
    struct output output = {input, spans, 0, input->native_walk.count};
    if (input->python_walk.count) {
        uint16_t hosts[WIRE_PYTHON_MAX];
        for (size_t i = 0; i < input->python_walk.count; i++)
            hosts[i] = NO_HOST;
        bool is_sure =
            input->has_anchors ? host_by_anchors(input, hosts) : host_by_counting(input, hosts);
        put_python(&output, hosts, is_sure);
    } else if (input->python_walk.end != WIRE_WALK_ROOT) {
        put_native_down_to(&output, innermost_eval(input));
        put_marker(&output, INTERLEAVE_PYTHON_CUT);
    }
    put_native_down_to(&output, 0);
    return output.count;
}
