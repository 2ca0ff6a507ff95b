/* Lanes, one integer at a time. No sum or product overflows, and the operands of lanes_mul_q31
 * stay below 2^30 in magnitude. */
#ifndef lanes_mul_q31
#define lanes_mul_q31 scalar_mul_q31
#endif

typedef int32_t lanes;
#define LANE_COUNT 1

FORCE_INLINE lanes lanes_load(const int32_t *from) { return *from; }
FORCE_INLINE void lanes_store(int32_t *to, lanes a) { *to = a; }
FORCE_INLINE lanes lanes_of(int32_t value) { return value; }
FORCE_INLINE lanes lanes_add(lanes a, lanes b) { return a + b; }
FORCE_INLINE lanes lanes_sub(lanes a, lanes b) { return a - b; }
FORCE_INLINE lanes lanes_abs(lanes a) { return a < 0 ? -a : a; }
FORCE_INLINE lanes lanes_min(lanes a, lanes b) { return a < b ? a : b; }
FORCE_INLINE lanes lanes_max(lanes a, lanes b) { return a > b ? a : b; }
FORCE_INLINE lanes lanes_mul(lanes a, lanes b) { return a * b; }
FORCE_INLINE lanes lanes_shift_right(lanes a, int bits) { return a >> bits; }

/* Codes come from their stored form, and saturate on their way back. */
FORCE_INLINE lanes lanes_load_codes(const int8_t *from) { return (int8_t)(*from ^ STORED_FLIP); }
FORCE_INLINE lanes lanes_load_wide(const wide_value *from) { return *from; }
FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    *to = (int8_t)(clamped(a, INT8_MIN, INT8_MAX) ^ STORED_FLIP);
}
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) {
    *to = (int16_t)clamped(a, INT16_MIN, INT16_MAX);
}

/* No exponent is above zero. */
FORCE_INLINE lanes lanes_rescale(lanes a, lanes multiplier, lanes exponent) {
    const int32_t high = scalar_mul_q31(a, multiplier);
    return exponent ? (((high + (high >> 31)) >> ~exponent) + 1) >> 1 : high;
}
