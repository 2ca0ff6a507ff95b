/* Portable C for every hook that an instruction set can replace. These define the results. */
#ifndef RADARC_SCALAR_H
#define RADARC_SCALAR_H

#include "layer.h"

_Static_assert(-1 >> 1 == -1 && (int8_t)0x80u == -128, "needs two's complement and signed shifts");

FORCE_INLINE int32_t clamped(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

/* a * b / 2^31, rounded half up. */
FORCE_INLINE int32_t scalar_mul_q31(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* TFLite's rescaling. The export has proved that the left shift cannot overflow. */
FORCE_INLINE int32_t scalar_rescale(int32_t sum, int32_t multiplier, int32_t exponent) {
    if (exponent >= 0) return scalar_mul_q31((int32_t)((uint32_t)sum << exponent), multiplier);
    const int32_t high = scalar_mul_q31(sum, multiplier) - (sum < 0);
    return ((high >> (-exponent - 1)) + 1) >> 1;
}

FORCE_INLINE int8_t scalar_output(const convolution *layer, const int32_t *scales, int32_t sum) {
    int32_t value = scalar_rescale(sum, scales[TILE_CHANNELS], scales[2 * TILE_CHANNELS]);
    if (value < INT8_MIN - layer->zero) value = INT8_MIN - layer->zero;
    if (value > INT8_MAX - layer->zero) value = INT8_MAX - layer->zero;
    return (int8_t)((value + layer->zero) ^ STORED_FLIP);
}

/* Of `count` int4 weights in count / 2 bytes. */
FORCE_INLINE int8_t unpacked(const int8_t *weights, int index, int count) {
    return (
        int8_t)((index < count / 2 ? (int8_t)(weights[index] * 16) : weights[index - count / 2]) >>
                4);
}

#ifdef INPUT_AT
/* Each place of a vector of weights keeps a sum of its own, so compilers can use vectors too. */
#define PARTIAL_SUMS 16

FORCE_INLINE void add_step(int32_t *sums, const stored_value *x, const int8_t *w, bool packed) {
    UNROLL for (int first = 0; first < STEP_BYTES(false); first += 16) {
        int8_t inputs[16];
        UNROLL for (int i = 0; i < 16; i++) inputs[i] = x[INPUT_AT(first + i)];
        for (int i = 0; i < 16; i++) {
            sums[i] += (int16_t)(inputs[i] * (packed ? unpacked(w, first + i, STEP_BYTES(false))
                                                     : w[first + i]));
        }
    }
}
#else
#define PARTIAL_SUMS TILE_CHANNELS
#define CHANNEL_AT(i) (i)

/* Compilers turn sums of 16-bit products into vector code, but clang only if they stay a loop. */
#if defined(__clang__) && (defined(__SSE2__) || defined(__ARM_NEON)) && TILE_DEPTH == 16
#pragma clang diagnostic ignored "-Wpass-failed"
#define AS_VECTORS _Pragma("clang loop unroll(disable) vectorize_width(8) interleave_count(2)")
#elif defined(__SSE2__) || defined(__ARM_NEON) || defined(__clang__)
#define AS_VECTORS
#else
#define AS_VECTORS UNROLL
#endif

FORCE_INLINE void add_step(int32_t *sums, const stored_value *x, const int8_t *w, bool packed) {
    int16_t inputs[TILE_DEPTH];
    for (int k = 0; k < TILE_DEPTH; k++) inputs[k] = x[k];
    UNROLL for (int c = 0; c < TILE_CHANNELS; c++) {
        int32_t sum = sums[c];
        AS_VECTORS for (int k = 0; k < TILE_DEPTH; k++) {
            sum += inputs[k] * (int16_t)(packed ? unpacked(w, WEIGHT_AT(c, k), STEP_BYTES(false))
                                                : w[WEIGHT_AT(c, k)]);
        }
        sums[c] = sum;
    }
}
#endif

/* One tile: `pixels` pixels by TILE_CHANNELS channels. `rows[r] + start` is the first pixel's
 * run in row r, and output pixels are `step` bytes apart. */
FORCE_INLINE void scalar_tile(int pixels, bool packed, const convolution *layer,
                              const product *part, const int8_t *const *rows, ptrdiff_t start,
                              const int8_t *weights, const int32_t *scales, int8_t *output,
                              ptrdiff_t step) {
    for (int p = 0; p < pixels; p++, start += layer->input_step, output += step) {
        const int8_t *w = weights;
        int32_t partial[PARTIAL_SUMS], sums[TILE_CHANNELS];
        for (int i = 0; i < PARTIAL_SUMS; i++) partial[i] = 0;
        for (int r = 0; r < part->runs; r++) {
            const stored_value *x = (const stored_value *)rows[r] + start;
            for (const stored_value *end = x + part->depth; x < end; x += TILE_DEPTH) {
                add_step(partial, x, w, packed);
                w += STEP_BYTES(packed);
            }
        }
        UNROLL for (int c = 0; c < TILE_CHANNELS; c++) sums[c] = scales[c];
        UNROLL for (int i = 0; i < PARTIAL_SUMS; i++) sums[CHANNEL_AT(i)] += partial[i];
        for (int c = 0; c < TILE_CHANNELS; c++) {
            output[c] = scalar_output(layer, scales + c, sums[c]);
        }
    }
}

/* sums[c] = the products of `depth` int16 inputs with channel c of a block's weights. */
FORCE_INLINE void scalar_wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    for (int c = 0; c < TILE_CHANNELS; c++) sums[c] = 0;
    for (const wide_value *end = x + depth; x < end; x += TILE_DEPTH, w += STEP_BYTES(false)) {
        UNROLL for (int c = 0; c < TILE_CHANNELS; c++) {
            for (int k = 0; k < TILE_DEPTH; k++) sums[c] += x[k] * w[WEIGHT_AT(c, k)];
        }
    }
}

/* For BLOCK channels side by side. */
FORCE_INLINE void scalar_multiply_add(int32_t *sums, const int8_t *x, const int8_t *weights) {
    UNROLL for (int c = 0; c < BLOCK; c++) sums[c] += (stored_value)x[c] * weights[c];
}

FORCE_INLINE void scalar_keep_larger(int8_t *best, const int8_t *x) {
    UNROLL for (int c = 0; c < BLOCK; c++) {
        if ((stored_value)x[c] > (stored_value)best[c]) best[c] = x[c];
    }
}

FORCE_INLINE void scalar_look_up(int8_t *values, int count, const int8_t *table) {
    for (int i = 0; i < count; i++) values[i] = table[(uint8_t)values[i]];
}

#endif
