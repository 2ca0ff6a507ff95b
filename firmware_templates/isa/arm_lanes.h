/* Lanes in 128-bit Arm vectors. */
typedef int32x4_t lanes;
#define LANE_COUNT 4

FORCE_INLINE lanes lanes_load(const int32_t *from) { return vld1q_s32(from); }
FORCE_INLINE void lanes_store(int32_t *to, lanes a) { vst1q_s32(to, a); }
FORCE_INLINE lanes lanes_of(int32_t value) { return vdupq_n_s32(value); }
FORCE_INLINE lanes lanes_add(lanes a, lanes b) { return vaddq_s32(a, b); }
FORCE_INLINE lanes lanes_sub(lanes a, lanes b) { return vsubq_s32(a, b); }
FORCE_INLINE lanes lanes_abs(lanes a) { return vabsq_s32(a); }
FORCE_INLINE lanes lanes_min(lanes a, lanes b) { return vminq_s32(a, b); }
FORCE_INLINE lanes lanes_max(lanes a, lanes b) { return vmaxq_s32(a, b); }
FORCE_INLINE lanes lanes_mul_q31(lanes a, lanes b) { return vqrdmulhq_s32(a, b); }
FORCE_INLINE lanes lanes_mul(lanes a, lanes b) { return vmulq_s32(a, b); }
FORCE_INLINE lanes lanes_shift_right(lanes a, int bits) { return vshlq_s32(a, lanes_of(-bits)); }

/* Taking 1 from negative values, where there is a shift, turns half up into half away. */
FORCE_INLINE lanes lanes_rescale(lanes a, lanes multiplier, lanes exponent) {
    const lanes high = vqrdmulhq_s32(a, multiplier);
    return vrshlq_s32(vaddq_s32(high, vshrq_n_s32(vandq_s32(high, exponent), 31)), exponent);
}

/* One of the four vectors of weights in a step. */
FORCE_INLINE int8x16_t load_weights(const int8_t *weights, int c, bool packed) {
    if (!packed) return vld1q_s8(weights + 16 * c);
    const int8x16_t pairs = vld1q_s8(weights + 16 * (c % 2));
    return vshrq_n_s8(c < 2 ? vshlq_n_s8(pairs, 4) : pairs, 4);
}

FORCE_INLINE void keep_larger(int8_t *best, const int8_t *x) {
    vst1q_s8(best, vmaxq_s8(vld1q_s8(best), vld1q_s8(x)));
}
