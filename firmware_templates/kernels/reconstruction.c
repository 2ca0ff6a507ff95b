/* Reconstruction errors to a decision. */
#include "head_window.h"

/* Keeps `rows` rows, stretched over the whole range again, and lets the last of them fade out as an
 * echo does. Returns their highest level before. */
static uint32_t keep_rows(int8_t *image, uint32_t rows) {
    const uint32_t kept = rows * IMAGE_SIDE;
    uint32_t top = 0;
    for (uint32_t i = 0; i < kept; i++) {
        if ((uint32_t)(image[i] + 128) > top) top = (uint32_t)(image[i] + 128);
    }
    const uint32_t gain = (UINT32_C(255) << 16) / (top ? top : 1);
    for (uint32_t i = 0; i < IMAGE_SIDE * IMAGE_SIDE; i++) {
        const uint32_t level = i < kept ? ((uint32_t)(image[i] + 128) * gain + 0x8000) >> 16
                                        : (uint32_t)(image[i - IMAGE_SIDE] + 128) * 7 >> 3;
        image[i] = (int8_t)((int32_t)level - 128);
    }
    return top;
}

status PUBLIC(decide)(state *s, scratch *memory, const params *settings, verdict *out) {
    window *latest = &memory->window;
    if (!take_latest(s, &memory->window, &out->skipped)) return NOT_READY;
    if (settings->range_rows && settings->range_rows < IMAGE_SIDE) {
        keep_rows(latest->images[0], settings->range_rows);
        latest->contrast = latest->contrast * keep_rows(latest->images[1], settings->range_rows) / 255;
    }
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
    return SUCCESS;
}
