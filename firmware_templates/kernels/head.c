/* Reconstruction errors to a decision. */
#include <stdatomic.h>

#include "pipeline.h"

/* Copies the newest window, and again if push has replaced it meanwhile. */
static bool take_window(state *s, window *copy, uint32_t *skipped) {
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

status PUBLIC(decide)(state *s, scratch *memory, const params *settings, verdict *out) {
    const window *latest = &memory->window;
    if (!take_window(s, &memory->window, &out->skipped)) return NOT_READY;
    out->frame = latest->frame;
    out->contrast = latest->contrast;
    out->accepted = 0;

    const bool usable = !latest->fault && latest->contrast >= settings->min_contrast;
    for (int c = 0; c < CLASSES; c++) out->errors[c] = UINT64_MAX;
    if (!settings->early_exit) {
        PUBLIC(score)(memory, NULL, out->errors);
    } else if (usable) {
        PUBLIC(score)(memory, settings->thresholds, out->errors);
    }
    for (int c = 0; usable && c < CLASSES; c++) {
        if (out->errors[c] <= settings->thresholds[c]) out->accepted |= UINT32_C(1) << c;
    }

    if (out->accepted) s->last_seen = latest->frame;
    const bool held = s->present && latest->frame - s->last_seen <= settings->hold_frames;
    s->present = out->accepted || (held && !latest->fault);
    out->label = latest->fault ? SENSOR_FAULT : s->present ? PRESENCE : NO_PRESENCE;
    return STATUS_OK;
}
