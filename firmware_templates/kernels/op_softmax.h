/* Softmax over the channels of int8 values, to int8 or int16. */
#ifndef RADARC_OP_SOFTMAX_H
#define RADARC_OP_SOFTMAX_H

#include "op_values.h"

typedef struct {
    const tensor *input, *output;
    const int32_t *powers; /* Q31, by how many steps a value is below the largest */
    int32_t pixels, channels;
} softmax;

/* 1 / (1 + x) in Q31, by three steps of Newton's method with 29 fractional bits. */
NO_INLINE int32_t one_over_one_plus(uint32_t x) {
    const int32_t half = (int32_t)((x + UINT32_C(0x80000000)) >> 1);
    int32_t estimate = 1515870810 + scalar_mul_q31(half, -1010580540); /* 48/17 - 32/17 * half */
    for (int step = 0; step < 3; step++) {
        estimate +=
            4 * scalar_mul_q31(estimate, (INT32_C(1) << 29) - scalar_mul_q31(half, estimate));
    }
    return estimate < INT32_C(1) << 30 ? 2 * estimate : INT32_MAX;
}

FORCE_INLINE void softmax_row(int8_t *arena, const softmax *layer, int y) {
    const stored_value *input = (const stored_value *)row_at(arena, layer->input, y);
    int8_t *output = row_at(arena, layer->output, y);
    const int bits = 8 * value_bytes(layer->output);
    for (int x = 0; x < layer->pixels; x++, input += layer->channels) {
        int largest = input[0];
        for (int c = 1; c < layer->channels; c++) largest = input[c] > largest ? input[c] : largest;
        uint64_t total = 0; /* with 19 fractional bits, and at least 1 */
        for (int c = 0; c < layer->channels; c++) {
            total += ((uint32_t)layer->powers[largest - input[c]] + 2048) >> 12;
        }
        int above = 0;
        while (total >> above >= UINT32_C(1) << 20) above++;
        const int shift = above + 31 - bits;
        const bool vanishes = shift > 31 || above > 11;
        const int32_t inverse =
            vanishes ? 0 : one_over_one_plus((uint32_t)total << (12 - above) & INT32_MAX);
        for (int c = 0; c < layer->channels; c++) {
            const int32_t steps =
                vanishes ? 0 : scalar_rescale(layer->powers[largest - input[c]], inverse, -shift);
            write_value(layer->output, output, x * layer->channels + c,
                        steps - (INT32_C(1) << (bits - 1)));
        }
    }
}

#endif
