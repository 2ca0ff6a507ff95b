/* Positive sums in 16 bits, and their logarithms. */
#ifndef RADARC_LOGARITHM_H
#define RADARC_LOGARITHM_H

#include "isa.h"

#define MANTISSA ((1u << LOG_BITS) - 1)

/* A positive sum in 16 bits: the position of its leading one, and the ten bits after it. */
FORCE_INLINE uint16_t pack(uint64_t value) {
#if defined(__GNUC__)
    const int exponent = 63 - __builtin_clzll(value);
#else
    int exponent = 0;
    while (value >> exponent > 1) exponent++;
#endif
    return (uint16_t)((unsigned)exponent << LOG_BITS | (value << LOG_BITS >> exponent & MANTISSA));
}

FORCE_INLINE uint64_t unpack(uint16_t code) {
    return (uint64_t)((code & MANTISSA) | 1u << LOG_BITS) << (code >> LOG_BITS) >> LOG_BITS;
}

/* The logarithm of a packed sum, in 1/1024 octaves. */
FORCE_INLINE uint32_t level_of(uint32_t code) {
    return code + log_correction[(code & MANTISSA) >> (LOG_BITS - 8)];
}

#endif
