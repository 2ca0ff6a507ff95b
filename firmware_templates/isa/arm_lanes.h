/* The front end's lanes in 128-bit Arm vectors. */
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
