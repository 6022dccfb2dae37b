/* Names native frames on a thread of its own: a large file's DWARF can take seconds to open, and
 * neither samples nor an exiting program should wait for it. */
#ifndef PYSHIM_CAPTURE_NAMER_H
#define PYSHIM_CAPTURE_NAMER_H

#include "symbols/native.h"

struct namer;

struct namer *namer_new(void);

/* The namer must be idle. */
void namer_free(struct namer *namer);

void namer_ask(struct namer *namer, struct native_symbols *symbols, frame_id frame,
               uint64_t offset);

/* Sends off what has been asked, and applies the names that are ready, or with `waits` all of
 * them. Returns whether the namer is idle. */
bool namer_exchange(struct namer *namer, struct profile *profile, bool waits);

#endif
