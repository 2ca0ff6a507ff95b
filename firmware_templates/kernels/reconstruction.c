/* Reconstruction errors to a decision. */
#include "head_window.h"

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
    out->label = latest->fault ? SENSOR_FAULT : s->present ? ACCEPTED : REJECTED;
    return STATUS_OK;
}
