/* Taking a window from the front end, which may be running meanwhile. */
#ifndef RADARC_HEAD_WINDOW_H
#define RADARC_HEAD_WINDOW_H

#include <stdatomic.h>

#include "pipeline.h"

/* Copies the newest window, and again if push has replaced it meanwhile. */
static bool take_latest(state *s, window *copy, uint32_t *skipped) {
    const volatile unsigned char *from = (const volatile unsigned char *)&s->window;
    uint32_t sequence;
    do {
        sequence = s->sequence;
        if (sequence == s->decided || sequence % 2) return false;
        atomic_thread_fence(memory_order_acquire);
        for (size_t i = 0; i < sizeof *copy; i++) ((unsigned char *)copy)[i] = from[i];
        atomic_thread_fence(memory_order_acquire);
    } while (s->sequence != sequence);
    *skipped = (sequence - s->decided) / 2 - 1;
    s->decided = sequence;
    return true;
}

#endif
