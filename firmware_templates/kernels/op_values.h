/* Reading, rescaling and writing codes of either width. A kernel that uses these is compiled once
 * for each layer, so the tests on its description cost nothing. */
#ifndef RADARC_OP_VALUES_H
#define RADARC_OP_VALUES_H

#include "rows.h"

FORCE_INLINE int32_t read_value(const tensor *t, const int8_t *row, int index) {
    return t->wide ? ((const wide_value *)(const void *)row)[index]
                   : (int8_t)(row[index] ^ STORED_FLIP);
}

/* Both writers saturate. */
FORCE_INLINE void write_value(const tensor *t, int8_t *row, int index, int32_t value) {
    if (t->wide) {
        ((wide_value *)(void *)row)[index] = (int16_t)clamped(value, INT16_MIN, INT16_MAX);
    } else {
        row[index] = (int8_t)(clamped(value, INT8_MIN, INT8_MAX) ^ STORED_FLIP);
    }
}

FORCE_INLINE lanes read_lanes(const tensor *t, const int8_t *row, int index) {
    return t->wide ? lanes_load_wide((const wide_value *)(const void *)row + index)
                   : lanes_load_codes(row + index);
}

FORCE_INLINE void write_lanes(const tensor *t, int8_t *row, int index, lanes values) {
    if (t->wide) {
        lanes_store_wide((wide_value *)(void *)row + index, values);
    } else {
        lanes_store_codes(row + index, values);
    }
}

FORCE_INLINE lanes scaled(lanes values, const factor *by) {
    /* ADD's larger operand always has this factor, which loses nothing. */
    if (by->gain > 1 && by->multiplier == 1 << 30 && by->exponent == 0) {
        return lanes_mul(values, lanes_of(by->gain / 2));
    }
    if (by->gain > 1) values = lanes_mul(values, lanes_of(by->gain));
    return lanes_rescale(values, lanes_of(by->multiplier), lanes_of(by->exponent));
}

/* An int16 layer's output from its products. `scales` is the channel's, with rows `stride` apart.
 */
FORCE_INLINE int16_t wide_output(int64_t sum, const int32_t *scales, int stride, bool long_sums) {
    const int32_t multiplier = scales[stride], exponent = scales[2 * stride];
    sum += (uint32_t)scales[0] + scales[3 * stride] * (INT64_C(1) << 32);
    const int32_t value = long_sums ? (int32_t)(((sum * multiplier >> (14 - exponent)) + 1) >> 1)
                                    : scalar_rescale((int32_t)sum, multiplier, exponent);
    return (int16_t)clamped(value, INT16_MIN, INT16_MAX);
}

#endif
