/* 64-bit NEON with weights laid out for the dot product: each vector of them is four channels by
 * four inputs. */
#include "neon.h"

#define next_turn(x) (x)

/* Without the instruction, two products share 16 bits, which hold them unless both weights are
 * -128. */
#if defined(__ARM_FEATURE_DOTPROD)
#define dot_with_lane vdotq_laneq_s32
#else
#define dot_with_lane(sums, w, x, lane)                                                            \
    plain_dot(sums, w, vreinterpretq_s8_s32(vdupq_laneq_s32(vreinterpretq_s32_s8(x), lane)))
FORCE_INLINE int32x4_t plain_dot(int32x4_t sums, int8x16_t w, int8x16_t x) {
    return vpadalq_s16(sums,
                       vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)));
}
#endif

FORCE_INLINE void add_products(int count, int32x4_t *sums, const int8x16_t *x, const int8x16_t *w,
                               int turn) {
    UNROLL for (int i = 0; i < count; i++) {
        sums[i] = turn == 0   ? dot_with_lane(sums[i], w[i], x[i], 0)
                  : turn == 1 ? dot_with_lane(sums[i], w[i], x[i], 1)
                  : turn == 2 ? dot_with_lane(sums[i], w[i], x[i], 2)
                              : dot_with_lane(sums[i], w[i], x[i], 3);
    }
}

#include "neon_product.h"
