/* Softmax over the channels of int16 values. */
#ifndef RADARC_OP_WIDE_SOFTMAX_H
#define RADARC_OP_WIDE_SOFTMAX_H

#include "rows.h"

typedef struct {
    const tensor *input, *output;
    const int16_t *exponential,
        *reciprocal; /* 513 knots: e^x from -10 to 0, 1 / (1 + x) from 0 to 1 */
    int32_t pixels, channels;
    factor scale; /* from the input's steps to the exponential's */
} wide_softmax;

/* `place` runs from 0 to 65535 over the table. */
FORCE_INLINE int32_t interpolated(const int16_t *table, int32_t place) {
    place = clamped(place, 0, UINT16_MAX);
    const int16_t *knot = table + place / 128;
    return knot[0] + (((knot[1] - knot[0]) * (place % 128) + 64) >> 7);
}

FORCE_INLINE void wide_softmax_row(int8_t *arena, const wide_softmax *layer, int y) {
    const wide_value *input = (const wide_value *)row_at(arena, layer->input, y);
    wide_value *output = (wide_value *)row_at(arena, layer->output, y);
    const factor *scale = &layer->scale;
    for (int x = 0; x < layer->pixels; x++, input += layer->channels, output += layer->channels) {
        int32_t largest = input[0], total = 0;
        for (int c = 1; c < layer->channels; c++) largest = input[c] > largest ? input[c] : largest;
        for (int c = 0; c < layer->channels; c++) {
            const int32_t below = scalar_rescale((input[c] - largest) * scale->gain,
                                                 scale->multiplier, scale->exponent);
            total += output[c] = (int16_t)interpolated(layer->exponential, below + UINT16_MAX);
        }
        int top = 0;
        while (total >> top > 1) top++;
        const int32_t inverse =
            interpolated(layer->reciprocal, (((total << (30 - top) >> 13) + 1) >> 1) - 65536);
        for (int c = 0; c < layer->channels; c++) {
            output[c] =
                (int16_t)clamped(((output[c] * inverse >> (top - 1)) + 1) >> 1, 0, INT16_MAX);
        }
    }
}

#endif
