/* Sigmoid and tanh of int16 values: straight lines between knots of the sigmoid's upper half. */
#ifndef RADARC_OP_SQUASH_H
#define RADARC_OP_SQUASH_H

#include "rows.h"

typedef struct {
    const tensor *input, *output;
    const uint16_t *knots; /* 256 of them, 1/24 apart */
    int32_t count;
    int32_t multiplier, shift; /* from the input's steps to those of 1 / (3 * 4096) */
    bool is_tanh;              /* tanh(x) = 2 * sigmoid(2 * x) - 1 */
} squash;

FORCE_INLINE void squash_row(int8_t *arena, const squash *layer, int y) {
    const wide_value *input = (const wide_value *)row_at(arena, layer->input, y);
    wide_value *output = (wide_value *)row_at(arena, layer->output, y);
    const int bits = layer->is_tanh ? 8 : 9;
    for (int i = 0; i < layer->count; i++) {
        const int32_t x =
            (input[i] * layer->multiplier + (int32_t)(UINT32_C(1) << layer->shift >> 1)) >>
            layer->shift;
        const int32_t size = x < 0 ? -x : x, knot = size >> bits;
        int32_t level = layer->is_tanh ? 0xFFFF00 : 0x1FFFC00;
        if (knot < 255) {
            const int32_t low = layer->knots[knot], high = layer->knots[knot + 1];
            level = (low << bits) + (size - (knot << bits)) * (high - low);
        }
        if (x < 0) level = (INT32_C(1) << (16 + bits)) - 1 - level;
        output[i] =
            (int16_t)(layer->is_tanh ? (level - 0x800000 + 0x80) >> 8 : (level + 0x200) >> 10);
    }
}

#endif
