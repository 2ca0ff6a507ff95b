/* Slices, pads, concatenations and nearest resizes: each row is put together from pieces. */
#ifndef RADARC_OP_GATHER_H
#define RADARC_OP_GATHER_H

#include "rows.h"

/* `count` evenly spaced copies of `bytes` each. */
typedef struct {
    const tensor *input; /* NULL for padding */
    int32_t top;         /* the output row at which this input begins */
    int32_t count;
    int32_t to, start, bytes, to_step, step;
} piece;

typedef struct {
    const tensor *output;
    const piece *pieces;
    const int32_t *rows; /* the input row of each output row, or -1 for padding; NULL if the same */
    int32_t piece_count;
    int32_t fill; /* the padding, as stored */
} gather;

NO_INLINE void pad(const gather *layer, int8_t *to, int bytes) {
    if (layer->output->wide) {
        for (int i = 0; i < bytes / 2; i++) ((wide_value *)to)[i] = (int16_t)layer->fill;
    } else {
        fill(to, bytes, (int8_t)layer->fill);
    }
}

FORCE_INLINE void copy_piece(int8_t *restrict to, const int8_t *restrict from, const piece *part) {
    const int32_t count = part->count, bytes = part->bytes, to_step = part->to_step,
                  step = part->step;
    if (bytes < 8 && bytes < count) {
        /* With a few channels, the long loop is the one along the row. */
        for (int i = 0; i < bytes; i++) {
            for (int n = 0; n < count; n++) to[n * to_step + i] = from[n * step + i];
        }
    } else {
        for (int n = 0; n < count; n++) copy(to + n * to_step, from + n * step, bytes, 0);
    }
}

NO_INLINE void gather_row(int8_t *arena, const gather *layer, int y) {
    int8_t *output = row_at(arena, layer->output, y);
    const int input_y = layer->rows ? layer->rows[y] : y;
    if (input_y < 0) {
        pad(layer, output, layer->output->bytes);
        return;
    }
    for (const piece *part = layer->pieces; part < layer->pieces + layer->piece_count; part++) {
        if (!part->input) {
            for (int n = 0; n < part->count; n++) {
                pad(layer, output + part->to + n * part->to_step, part->bytes);
            }
        } else if (input_y >= part->top && input_y - part->top < part->input->height) {
            copy_piece(output + part->to,
                       row_at(arena, part->input, input_y - part->top) + part->start, part);
        }
    }
}

#endif
