/* NEON without the dot product. Two products share a 16-bit lane, which holds them unless both
 * weights are -128, and each 32-bit lane sums one channel. So that every channel meets all 16
 * inputs, they turn by two bytes from one vector of weights to the next. */
#include "neon.h"

FORCE_INLINE int8x16_t next_turn(int8x16_t x) { return vextq_s8(x, x, 2); }

/* The Cortex-A53 issues in order, so the chains are interleaved, and `volatile` keeps them so. */
FORCE_INLINE void add_products(int count, int32x4_t *sums, const int8x16_t *x, const int8x16_t *w,
                               int turn) {
    int16x8_t pairs[4];
    (void)turn;
#if defined(__aarch64__)
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    }
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    }
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(sums[i]) : "w"(pairs[i]));
    }
#else
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("vmull.s8 %q0, %e1, %e2" : "=&w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    }
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("vmlal.s8 %q0, %f1, %f2" : "+w"(pairs[i]) : "w"(x[i]), "w"(w[i]));
    }
    UNROLL for (int i = 0; i < count; i++) {
        __asm__ volatile("vpadal.s16 %q0, %q1" : "+w"(sums[i]) : "w"(pairs[i]));
    }
#endif
}

#if defined(__aarch64__)
#include "neon_scheduled.h"
#endif
#include "neon_product.h"
