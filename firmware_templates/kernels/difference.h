/* The error between two tensors of different scales. */
#ifndef RADARC_DIFFERENCE_H
#define RADARC_DIFFERENCE_H

#include <stdint.h>

/* Each scale is a whole number of one small unit, so every difference is exact. */
typedef struct {
    const int8_t *codes;
    int32_t units, zero;
} compared;

static uint64_t mean_squared_difference(compared a, compared b, uint32_t count) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        const int32_t difference =
            a.units * (a.codes[i] - a.zero) - b.units * (b.codes[i] - b.zero);
        sum += (uint64_t)((int64_t)difference * difference);
    }
    return sum / count;
}

#endif
