/* A classifier's scores to a decision. */
#include "head_window.h"

status PUBLIC(decide)(state *s, scratch *memory, const params *settings, verdict *out) {
    const window *latest = &memory->window;
    if (!take_latest(s, &memory->window, &out->skipped)) return NOT_READY;
    out->frame = latest->frame;
    out->contrast = latest->contrast;
    PUBLIC(score)(memory, out->scores);

    uint32_t best = 0;
    for (uint32_t c = 1; c < CLASSES; c++) {
        if (out->scores[c] > out->scores[best]) best = c;
    }
    const bool sure = out->scores[best] >= settings->min_score && latest->contrast >= settings->min_contrast;
    out->label = latest->fault ? (uint32_t)SENSOR_FAULT : sure ? best : (uint32_t)UNKNOWN;
    return SUCCESS;
}
