/* 64-bit NEON with weights laid out for the dot product: each vector of them is four channels by
 * four inputs. */
#include "neon.h"

#define next_turn(x) (x)

/* Without the instruction, two products share 16 bits, which hold them unless both weights are -128. */
#if defined(__ARM_FEATURE_DOTPROD)
#define dot_with_lane vdotq_laneq_s32
#else
#define dot_with_lane(sums, w, x, lane) plain_dot(sums, w, vreinterpretq_s8_s32(vdupq_laneq_s32(vreinterpretq_s32_s8(x), lane)))
FORCE_INLINE int32x4_t plain_dot(int32x4_t sums, int8x16_t w, int8x16_t x) {
    return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)));
}
#endif

FORCE_INLINE void add_products(int count, int32x4_t *sums, const int8x16_t *x, const int8x16_t *w, int turn) {
    UNROLL for (int i = 0; i < count; i++) {
        sums[i] = turn == 0   ? dot_with_lane(sums[i], w[i], x[i], 0)
                  : turn == 1 ? dot_with_lane(sums[i], w[i], x[i], 1)
                  : turn == 2 ? dot_with_lane(sums[i], w[i], x[i], 2)
                              : dot_with_lane(sums[i], w[i], x[i], 3);
    }
}

#include "neon_product.h"

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32x4_t own[4];
    UNROLL for (int c = 0; c < 4; c++) own[c] = vdupq_n_s32(0);
    for (const wide_value *end = x + depth; x != end; x += 4, w += 16) {
        const int16x4_t four = vld1_s16((const int16_t *)x);
        const int16x8_t inputs = vcombine_s16(four, four);
        UNROLL for (int c = 0; c < 4; c += 2) {
            const int16x8_t weights = vmovl_s8(vld1_s8(w + 4 * c));
            own[c] = vmlal_s16(own[c], four, vget_low_s16(weights));
            own[c + 1] = vmlal_high_s16(own[c + 1], inputs, weights);
        }
    }
    vst1q_s32(sums, vpaddq_s32(vpaddq_s32(own[0], own[1]), vpaddq_s32(own[2], own[3])));
}
