/* What the two layouts of weights for NEON share. */
#include <arm_neon.h>

#include "scalar.h"

#include "arm_lanes.h"

FORCE_INLINE lanes lanes_load_wide(const wide_value *from) {
    return vmovl_s16(vld1_s16((const int16_t *)from));
}
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) {
    vst1_s16((int16_t *)to, vqmovn_s32(a));
}

FORCE_INLINE lanes lanes_load_codes(const int8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(word)))));
}

FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    const int16x4_t halves = vqmovn_s32(a);
    const int32_t word =
        vget_lane_s32(vreinterpret_s32_s8(vqmovn_s16(vcombine_s16(halves, halves))), 0);
    __builtin_memcpy(to, &word, 4);
}

FORCE_INLINE int32x4_t add_neighbours(int32x4_t a, int32x4_t b) {
#if defined(__aarch64__)
    return vpaddq_s32(a, b);
#else
    return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)),
                        vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
#endif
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

/* Every exponent is negative. Taking 1 from negative values turns half up into half away, which
 * makes no difference if they all saturate, as they do when the zero point is the lowest code. */
FORCE_INLINE int32x4_t rescaled(int32x4_t sums, const int32_t *scales, int stride,
                                bool keeps_negatives) {
    const int32x4_t high = vqrdmulhq_s32(sums, vld1q_s32(scales + stride));
    return vrshlq_s32(keeps_negatives ? vsraq_n_s32(high, high, 31) : high,
                      vld1q_s32(scales + 2 * stride));
}

FORCE_INLINE int8x16_t as_codes(const int32x4_t steps[4], int32_t zero) {
    const int16x8_t offset = vdupq_n_s16((int16_t)zero);
#if defined(__aarch64__) /* GCC would move the halves about. */
    const int16x8_t low = vqmovn_high_s32(vqmovn_s32(steps[0]), steps[1]),
                    high = vqmovn_high_s32(vqmovn_s32(steps[2]), steps[3]);
    return vqmovn_high_s16(vqmovn_s16(vqaddq_s16(low, offset)), vqaddq_s16(high, offset));
#else
    const int16x8_t low = vcombine_s16(vqmovn_s32(steps[0]), vqmovn_s32(steps[1])),
                    high = vcombine_s16(vqmovn_s32(steps[2]), vqmovn_s32(steps[3]));
    return vcombine_s8(vqmovn_s16(vqaddq_s16(low, offset)), vqmovn_s16(vqaddq_s16(high, offset)));
#endif
}

/* A dense layer uses each weight once, so they come from memory. Several short blocks at a time are
 * more than a Cortex-A53's prefetcher can follow, and for those the next tile's are asked for. */
FORCE_INLINE ptrdiff_t prefetch_distance(ptrdiff_t block_bytes) {
    return block_bytes > 1024 ? 512 : 4 * block_bytes;
}

#define store_block store_rescaled
FORCE_INLINE void store_rescaled(int8_t *output, const lanes *sums, const int32_t *scales,
                                 int32_t zero) {
    int32x4_t steps[4];
    UNROLL for (int i = 0; i < 4; i++) {
        steps[i] = rescaled(sums[i], scales + 4 * i, BLOCK, zero != INT8_MIN);
    }
    vst1q_s8(output, as_codes(steps, zero));
}

/* With `count` taps' products in 16 bits. */
#define add_taps add_taps
FORCE_INLINE void add_taps(lanes *sums, int count, const int8_t *first, const int8_t *second,
                           const int8_t *weights) {
    int16x8_t halves[2];
    UNROLL for (int tap = 0; tap < count; tap++) {
        const int8x16_t inputs = vld1q_s8(tap ? second : first),
                        w = vld1q_s8(weights + BLOCK * tap);
        halves[0] = tap ? vmlal_s8(halves[0], vget_low_s8(inputs), vget_low_s8(w))
                        : vmull_s8(vget_low_s8(inputs), vget_low_s8(w));
        halves[1] = tap ? vmlal_s8(halves[1], vget_high_s8(inputs), vget_high_s8(w))
                        : vmull_s8(vget_high_s8(inputs), vget_high_s8(w));
    }
    UNROLL for (int i = 0; i < 4; i++) {
        sums[i] =
            vaddw_s16(sums[i], i % 2 ? vget_high_s16(halves[i / 2]) : vget_low_s16(halves[i / 2]));
    }
}

#define multiply_add(sums, x, weights) add_taps(sums, 1, x, NULL, weights)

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
