/* NEON: up to 4 pixels by 4 channels, 16 inputs a step. */
#include <arm_neon.h>

#include "scalar.h"

#include "arm_lanes.h"

FORCE_INLINE lanes lanes_load_wide(const wide_value *from) { return vmovl_s16(vld1_s16((const int16_t *)from)); }
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) { vst1_s16((int16_t *)to, vqmovn_s32(a)); }

FORCE_INLINE lanes lanes_load_codes(const int8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(word)))));
}

FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    const int16x4_t halves = vqmovn_s32(a);
    const int32_t word = vget_lane_s32(vreinterpret_s32_s8(vqmovn_s16(vcombine_s16(halves, halves))), 0);
    __builtin_memcpy(to, &word, 4);
}

#if defined(__aarch64__)
#define TILE_PIXELS 4
#define add_high_products vmlal_high_s8
#define add_neighbours vpaddq_s32
#else
#define TILE_PIXELS 2 /* AArch32 has half the registers. */

FORCE_INLINE int16x8_t add_high_products(int16x8_t sums, int8x16_t a, int8x16_t b) {
    return vmlal_s8(sums, vget_high_s8(a), vget_high_s8(b));
}

FORCE_INLINE int32x4_t add_neighbours(int32x4_t a, int32x4_t b) {
    return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)),
                        vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
}
#endif

#if defined(__ARM_FEATURE_DOTPROD)
FORCE_INLINE void accumulate(int32x4_t sums[4], int8x16_t x, const int8x16_t w[4]) {
    UNROLL for (int c = 0; c < 4; c++) sums[c] = vdotq_s32(sums[c], x, w[c]);
}
#else
/* Two products share a 16-bit lane, which holds them unless both weights are -128. The four
 * chains are interleaved because the Cortex-A53 issues in order. */
FORCE_INLINE void accumulate(int32x4_t sums[4], int8x16_t x, const int8x16_t w[4]) {
    int16x8_t pairs[4];
    UNROLL for (int c = 0; c < 4; c++) pairs[c] = vmull_s8(vget_low_s8(x), vget_low_s8(w[c]));
    UNROLL for (int c = 0; c < 4; c++) pairs[c] = add_high_products(pairs[c], x, w[c]);
    UNROLL for (int c = 0; c < 4; c++) sums[c] = vpadalq_s16(sums[c], pairs[c]);
}
#endif

/* Every exponent is negative. Taking 1 from negative values turns half up into half away. */
FORCE_INLINE int32x4_t rescale(const int32x4_t sums[4], const int32_t *scales) {
    const int32x4_t total =
        add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3]));
    const int32x4_t high = vqrdmulhq_s32(vaddq_s32(total, vld1q_s32(scales)), vld1q_s32(scales + 4));
    return vrshlq_s32(vsraq_n_s32(high, high, 31), vld1q_s32(scales + 8));
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    const ptrdiff_t input_step = layer->input_step;
    int32x4_t sums[4][4];
    UNROLL for (int p = 0; p < pixels; p++) {
        UNROLL for (int c = 0; c < 4; c++) sums[p][c] = vdupq_n_s32(0);
    }
    const int8_t *const *last_row = rows + part->runs;
    do {
        const int8_t *x = *rows + start, *end = x + part->depth;
        do {
            int8x16_t w[4];
            UNROLL for (int c = 0; c < 4; c++) w[c] = load_weights(weights, c, packed);
            UNROLL for (int p = 0; p < pixels; p++) accumulate(sums[p], vld1q_s8(x + p * input_step), w);
            weights += STEP_BYTES(packed);
            x += 16;
        } while (x != end);
    } while (++rows != last_row);

    int16x4_t scaled[4];
    UNROLL for (int p = 0; p < 4; p++) {
        scaled[p] = p < pixels ? vqmovn_s32(rescale(sums[p], scales)) : scaled[0];
    }
    const int16x8_t zero = vdupq_n_s16(layer->zero);
    const int8x16_t codes = vcombine_s8(vqmovn_s16(vqaddq_s16(vcombine_s16(scaled[0], scaled[1]), zero)),
                                  vqmovn_s16(vqaddq_s16(vcombine_s16(scaled[2], scaled[3]), zero)));
    const int32x4_t words = vreinterpretq_s32_s8(codes);
    UNROLL for (int p = 0; p < pixels; p++) {
        const int32_t word = words[p];
        __builtin_memcpy(output + p * step, &word, 4);
    }
}

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32x4_t own[4];
    UNROLL for (int c = 0; c < 4; c++) own[c] = vdupq_n_s32(0);
    for (const wide_value *end = x + depth; x != end; x += 16, w += 64) {
        UNROLL for (int half = 0; half < 16; half += 8) {
            const int16x8_t inputs = vld1q_s16((const int16_t *)x + half);
            UNROLL for (int c = 0; c < 4; c++) {
                const int16x8_t weights = vmovl_s8(vld1_s8(w + 16 * c + half));
                own[c] = vmlal_s16(own[c], vget_low_s16(inputs), vget_low_s16(weights));
                own[c] = vmlal_s16(own[c], vget_high_s16(inputs), vget_high_s16(weights));
            }
        }
    }
    vst1q_s32(sums, add_neighbours(add_neighbours(own[0], own[1]), add_neighbours(own[2], own[3])));
}

FORCE_INLINE void multiply_add(lanes *sums, const int8_t *x, const int8_t *weights) {
    const int8x16_t inputs = vld1q_s8(x), w = vld1q_s8(weights);
    const int16x8_t low = vmull_s8(vget_low_s8(inputs), vget_low_s8(w));
    const int16x8_t high = vmull_s8(vget_high_s8(inputs), vget_high_s8(w));
    sums[0] = vaddw_s16(sums[0], vget_low_s16(low));
    sums[1] = vaddw_s16(sums[1], vget_high_s16(low));
    sums[2] = vaddw_s16(sums[2], vget_low_s16(high));
    sums[3] = vaddw_s16(sums[3], vget_high_s16(high));
}

#if defined(__aarch64__)
/* The table stays in sixteen registers. An index out of range leaves TBX's result as it was. */
FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    const int8x16x4_t first = vld1q_s8_x4(table), second = vld1q_s8_x4(table + 64);
    const int8x16x4_t third = vld1q_s8_x4(table + 128), fourth = vld1q_s8_x4(table + 192);
    for (; count >= 16; count -= 16, values += 16) {
        const uint8x16_t index = vreinterpretq_u8_s8(vld1q_s8(values));
        int8x16_t result = vqtbl4q_s8(first, index);
        result = vqtbx4q_s8(result, second, veorq_u8(index, vdupq_n_u8(64)));
        result = vqtbx4q_s8(result, third, veorq_u8(index, vdupq_n_u8(128)));
        vst1q_s8(values, vqtbx4q_s8(result, fourth, veorq_u8(index, vdupq_n_u8(192))));
    }
    scalar_look_up(values, count, table);
}
#else
#define look_up scalar_look_up
#endif
