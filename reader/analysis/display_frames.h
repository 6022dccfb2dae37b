/* The half of a display that turns a profile's frames into functions and lines. */
#ifndef PYSHIM_ANALYSIS_DISPLAY_FRAMES_H
#define PYSHIM_ANALYSIS_DISPLAY_FRAMES_H

#include "analysis/display.h"
#include "analysis/roles.h"

/* One of the calls inlined at a frame. */
struct step {
    uint32_t line;
    uint32_t glue; /* with ROLE_GLUE, the line of its marker */
    enum role role;
    uint8_t traits;
    bool last;
};

struct display_frames;

/* It adds to the `functions` and `lines` of `display`. */
struct display_frames *display_frames_new(struct display *display);
void display_frames_free(struct display_frames *frames);

/* Outermost first, up to the one marked `last`. They last until the next call. */
const struct step *display_frames_steps(struct display_frames *frames, frame_id frame);

/* The line of the kernel's time under a display function. */
uint32_t display_frames_kernel(struct display_frames *frames, uint32_t caller);

/* The line of the marker with this name. */
uint32_t display_frames_marker(struct display_frames *frames, const char *name);

#endif
