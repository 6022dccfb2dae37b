/* Follows one thread state's frames, in the handler or from the reader. */
#ifndef PYSHIM_SIGNAL_PYTHON_FRAMES_H
#define PYSHIM_SIGNAL_PYTHON_FRAMES_H

#include "signal/python_chain.h"
#include "signal/python_object.h"

/* They bound the time of a walk. */
#define DEPTH_MAX (1U << 20)
#define STATES_MAX (1 << 17)

#define OWNED_BY_THREAD 0
#define PREFETCHED 24

/* False on a cycle, or at the limit. */
static inline bool make_room(struct python_chain *chain, uintptr_t frame)
{
    uint32_t depth = chain->depth;
    if (frame == chain->cycle || depth == DEPTH_MAX)
        return false;
    if (!(depth & (depth - 1)))
        chain->cycle = frame;
    /* The frames before the gap need the anchor of their run, if it starts within the gap. */
    if (!chain->links[PYTHON_HALF - 1].anchor)
        chain->links[PYTHON_HALF - 1].anchor = python_chain_link(chain, depth)->anchor;
    return true;
}

static inline bool push(struct python_chain *chain, uintptr_t frame, uintptr_t anchor)
{
    uint32_t depth = chain->depth;
    if (__builtin_expect(frame % sizeof(uintptr_t), 0))
        return false;
    if (__builtin_expect(depth < WIRE_PYTHON_MAX, 1))
        chain->links[depth] = (struct python_link){frame, anchor};
    else if (make_room(chain, frame))
        *python_chain_link(chain, depth) = (struct python_link){frame, anchor};
    else
        return false;
    chain->depth = depth + 1;
    return true;
}

static inline void end_run(struct python_chain *chain, uintptr_t anchor)
{
    if (chain->depth && !python_chain_link(chain, chain->depth - 1)->anchor)
        python_chain_link(chain, chain->depth - 1)->anchor = anchor;
}

/* Up to 3.10. */
static inline bool follow_objects(struct python_chain *chain, const struct python_layout *layout,
                                  uintptr_t frame)
{
    bool is_suspended = false;
    for (; frame; frame = peek_word(frame, layout->frame_previous)) {
        /* These lie anywhere in the heap, but mostly where the last chain had them. */
        uintptr_t later = chain->links[(chain->depth + PREFETCHED) % WIRE_PYTHON_MAX].frame;
        __builtin_prefetch((const void *)(later + layout->frame_previous));
        __builtin_prefetch((const void *)(later + layout->frame_instruction));
        is_suspended = layout->minor == 10 ? peek_int(frame, layout->frame_stack) >= 0
                                           : peek_word(frame, layout->frame_stack) != 0;
        if (!push(chain, frame, is_suspended ? WIRE_ANCHOR_SUSPENDED : 0))
            return false;
    }
    /* 3.9, and for a moment 3.10, does not link such a generator to its callers. */
    if (is_suspended && layout->minor >= 9 &&
        peek_word(python_chain_link(chain, chain->depth - 1)->frame, layout->frame_generator))
        chain->is_whole = false;
    return true;
}

/* From 3.11 on: the frames before `stop`. From 3.12 on, a call of the evaluation loop links in an
 * entry frame on its own stack. */
static inline bool follow_frames(struct python_chain *chain, const struct python_layout *layout,
                                 uintptr_t frame, uintptr_t stop)
{
    unsigned entry_owner = layout->frame_entry_owner ? layout->frame_entry_owner : UINT8_MAX + 1;
    for (uint32_t left = 2 * DEPTH_MAX; frame != stop; left--) {
        if (!frame || !left)
            return false;
        if (peek_byte(frame, layout->frame_owner) >= entry_owner)
            end_run(chain, frame);
        else if (!push(chain, frame, 0))
            return false;
        frame = peek_word(frame, layout->frame_previous);
    }
    return true;
}

/* 3.12 publishes a function's frame before the link to its caller. A stale link may pass over a
 * generator to the frame that resumed it, which alone has a return offset. */
static inline bool skips_generator(const struct python_chain *chain,
                                   const struct python_layout *layout)
{
    return layout->frame_return_offset && chain->depth >= 2 && !chain->links[0].anchor &&
           peek_byte(chain->links[0].frame, layout->frame_owner) == OWNED_BY_THREAD &&
           peek_byte(chain->links[1].frame, layout->frame_return_offset);
}

/* In 3.11 and 3.12 each call of the loop has a cframe, which it publishes before filling it in.
 * Each run must therefore lead exactly to the next one, and the last to the root. */
static inline bool follow_cframes(struct python_chain *chain, const struct python_layout *layout,
                                  uintptr_t state)
{
    uintptr_t cframe = peek_word(state, layout->state_cframe);
    uintptr_t root = state + layout->state_root_cframe;
    uintptr_t frame = peek_word(cframe, layout->cframe_frame);
    for (uint32_t left = DEPTH_MAX; cframe != root; left--) {
        uintptr_t outer = peek_word(cframe, layout->cframe_previous);
        if (!outer || outer == cframe || !left)
            return false;
        uintptr_t stop = peek_word(outer, layout->cframe_frame);
        uint32_t depth = chain->depth;
        if (!follow_frames(chain, layout, frame, stop))
            return false;
        if (chain->depth > depth) {
            const struct python_link *last = python_chain_link(chain, chain->depth - 1);
            if (layout->frame_is_entry ? !peek_byte(last->frame, layout->frame_is_entry)
                                       : !last->anchor)
                return false;
            end_run(chain, cframe);
        }
        cframe = outer;
        frame = stop;
    }
    /* A generator that passes a throw() on is linked in even where no loop runs. */
    return follow_frames(chain, layout, frame, 0) && !skips_generator(chain, layout);
}

static inline bool follow_state(struct python_chain *chain, const struct python_layout *layout,
                                uintptr_t state)
{
    if (layout->state_cframe)
        return follow_cframes(chain, layout, state);
    uintptr_t frame = peek_word(state, layout->state_frame);
    return layout->minor <= 10 ? follow_objects(chain, layout, frame)
                               : follow_frames(chain, layout, frame, 0);
}

/* A frame that has not started yet is at its first instruction. */
static inline uint32_t instruction_of(const struct python_layout *layout, uintptr_t frame,
                                      uintptr_t code)
{
    intptr_t index;
    if (layout->minor <= 10) {
        index = peek_int(frame, layout->frame_instruction);
        if (layout->minor <= 9)
            index >>= 1;
    } else {
        uintptr_t start = code + layout->code_bytecode;
        /* Each thread of a free-threaded build runs its own copy of the bytecode. */
        int32_t copy = layout->frame_copy ? peek_int(frame, layout->frame_copy) : 0;
        if (copy)
            start = peek_word(peek_word(code, layout->code_copies),
                              layout->copies_entries + copy * (ptrdiff_t)sizeof start);
        index = (intptr_t)(peek_word(frame, layout->frame_instruction) - start) >> 1;
    }
    if (index == -1)
        return 0;
    return (uintptr_t)index < INT32_MAX ? (uint32_t)index : WIRE_NO_INSTRUCTION;
}

#endif
