/* The front end's lanes, one integer at a time. */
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
