/* NEON without the dot product. Two products share a 16-bit lane, which holds them unless both
 * weights are -128, and each 32-bit lane sums one channel. So that every channel meets all 16
 * inputs, they turn by two bytes from one vector of weights to the next. */
#include "neon.h"

FORCE_INLINE int8x16_t next_turn(int8x16_t x) { return vextq_s8(x, x, 2); }

/* The Cortex-A53 issues in order, so the chains are interleaved, and `volatile` keeps them so. */
FORCE_INLINE void add_products(int count, int32x4_t *sums, const int8x16_t *x, const int8x16_t *w, int turn) {
    int16x8_t pairs[4];
    (void)turn;
#if defined(__aarch64__)
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sums[i]) : "w"(pairs[i]));
#else
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("vmull.s8 %q0, %e1, %e2" : "=&w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("vmlal.s8 %q0, %f1, %f2" : "+w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    UNROLL for (int i = 0; i < count; i++) __asm__ volatile("vpadal.s16 %q0, %q1" : "+w"(sums[i]) : "w"(pairs[i]));
#endif
}

#if defined(__aarch64__)
#include "neon_scheduled.h"
#endif
#include "neon_product.h"

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32x4_t first = vdupq_n_s32(0), second = first; /* two lanes for each channel */
    for (const wide_value *end = x + depth; x != end; x += 16) {
        int16x8_t inputs[2] = {vld1q_s16((const int16_t *)x), vld1q_s16((const int16_t *)x + 8)};
        UNROLL for (int turn = 0; turn < 4; turn++) {
            UNROLL for (int half = 0; half < 2; half++, w += 8) {
                const int16x8_t weights = vmovl_s8(vld1_s8(w));
                first = vmlal_s16(first, vget_low_s16(inputs[half]), vget_low_s16(weights));
                second = vmlal_s16(second, vget_high_s16(inputs[half]), vget_high_s16(weights));
            }
            const int16x8_t low = inputs[0];
            inputs[0] = vextq_s16(low, inputs[1], 2);
            inputs[1] = vextq_s16(inputs[1], low, 2);
        }
    }
    vst1_s32(sums, vpadd_s32(vget_low_s32(first), vget_high_s32(first)));
    vst1_s32(sums + 2, vpadd_s32(vget_low_s32(second), vget_high_s32(second)));
}
