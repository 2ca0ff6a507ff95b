/* The DSP instructions of Cortex-M4, M7 and M33: 2 channels by 4 inputs a step. */
#include "scalar.h"

#define TILE_PIXELS 2

/* The instructions are spelt out because compilers differ in which of them they can find. */
FORCE_INLINE int32_t even_bytes(int32_t word) {
    int32_t halves;
    __asm__("sxtb16 %0, %1" : "=r"(halves) : "r"(word));
    return halves;
}

FORCE_INLINE int32_t odd_bytes(int32_t word) {
    int32_t halves;
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(halves) : "r"(word));
    return halves;
}

FORCE_INLINE int32_t dot(int32_t sum, int32_t a, int32_t b) {
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* Loads a word and moves the pointer on. Being volatile keeps the loads in their order: hoisting
 * them, or indexing all the pointers with one counter, would run out of registers. */
#define LOAD_AND_MOVE(word, pointer, bytes)                                                        \
    __asm__ volatile("ldr %0, [%1], #" #bytes : "=&r"(word), "+r"(pointer) : : "memory")

FORCE_INLINE int32_t load_word(const void *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return word;
}

/* SMMLAR adds a product's rounded upper half. Doubled, a multiplier of 2^30 or more wraps by 2^32,
 * and adding `value` puts that back. Taking 1 from negative values turns half up into half away.
 * The result has one more bit, for the last rounding. */
FORCE_INLINE int32_t nearly_rescaled(int32_t value, int32_t multiplier, int32_t exponent) {
    int32_t high;
    __asm__("smmlar %0, %1, %2, %3" : "=r"(high) : "r"(value), "r"(2u * (uint32_t)multiplier), "r"(value + (value >> 31)));
    return high >> ~exponent;
}

/* The exponent is negative. The zero point joins the rounding, and one instruction shifts and saturates. */
FORCE_INLINE int8_t rescaled_code(int32_t sum, int32_t multiplier, int32_t exponent, int32_t zero) {
    int32_t code;
    __asm__("ssat %0, #8, %1, asr #1" : "=r"(code) : "r"(nearly_rescaled(sum, multiplier, exponent) + (2 * zero + 1)));
    return (int8_t)code;
}

/* A word of weights holds a pair for each channel, and `inputs` that pair of each pixel. */
FORCE_INLINE void accumulate(int pixels, int32_t sums[2][TILE_PIXELS], const int32_t *inputs, int32_t weights) {
    const int32_t first = even_bytes(weights), second = odd_bytes(weights);
    UNROLL for (int p = 0; p < pixels; p++) {
        sums[0][p] = dot(sums[0][p], inputs[p], first);
        sums[1][p] = dot(sums[1][p], inputs[p], second);
    }
}

FORCE_INLINE void add_four(int pixels, bool packed, int32_t sums[2][TILE_PIXELS],
                              const int8_t *x[TILE_PIXELS], const int8_t **weights) {
    int32_t even[TILE_PIXELS], odd[TILE_PIXELS], word;
    UNROLL for (int p = 0; p < pixels; p++) LOAD_AND_MOVE(odd[p], x[p], 4);
    LOAD_AND_MOVE(word, *weights, 4);
    UNROLL for (int p = 0; p < pixels; p++) {
        even[p] = even_bytes(odd[p]);
        odd[p] = odd_bytes(odd[p]);
    }
    /* Four bits at the top of their byte need no sign extension, and count 16-fold. */
    accumulate(pixels, sums, even, packed ? (int32_t)((uint32_t)word << 4 & 0xF0F0F0F0) : word);
    if (!packed) LOAD_AND_MOVE(word, *weights, 4);
    accumulate(pixels, sums, odd, packed ? word & (int32_t)0xF0F0F0F0 : word);
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    const int32_t first = packed ? 0 : scales[0], second = packed ? 0 : scales[1];
    int32_t sums[2][TILE_PIXELS] = {{first, first}, {second, second}};
    const int8_t *const *last_row = rows + part->runs;
    do {
        const int8_t *x[TILE_PIXELS] = {*rows + start, *rows + start + (pixels - 1) * layer->input_step};
        const int8_t *end = x[0] + part->depth;
        if (part->depth & 4) add_four(pixels, packed, sums, x, &weights);
        while (x[0] != end) {
            add_four(pixels, packed, sums, x, &weights);
            add_four(pixels, packed, sums, x, &weights);
        }
    } while (++rows != last_row);

    UNROLL for (int c = 0; c < 2; c++) {
        const int32_t multiplier = scales[2 + c], exponent = scales[4 + c], zero = layer->zero;
        UNROLL for (int p = 0; p < pixels; p++) {
            const int32_t sum = packed ? (sums[c][p] >> 4) + scales[c] : sums[c][p];
            output[p * step + c] = rescaled_code(sum, multiplier, exponent, zero);
        }
    }
}

#include "arm_dsp_product.h"

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32_t own[2][TILE_PIXELS] = {{0}};
    for (const wide_value *end = x + depth; x != end; x += 4, w += 8) {
        const int32_t first = load_word(x), second = load_word(x + 2);
        int32_t even, odd;
        __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(even) : "r"(first), "r"(second));
        __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(odd) : "r"(second), "r"(first));
        accumulate(1, own, &even, load_word(w));
        accumulate(1, own, &odd, load_word(w + 4));
    }
    UNROLL for (int c = 0; c < 2; c++) sums[c] = own[c][0];
}

FORCE_INLINE void add_half_products(int32_t *lower, int32_t *upper, int32_t a, int32_t b) {
    __asm__ volatile("smlabb %0, %1, %2, %0" : "+r"(*lower) : "r"(a), "r"(b));
    __asm__ volatile("smlatt %0, %1, %2, %0" : "+r"(*upper) : "r"(a), "r"(b));
}

/* A word that is loaded just here, so that the weights are not hoisted and then spilt. */
FORCE_INLINE int32_t load_now(const int8_t *from) {
    int32_t word;
    __asm__ volatile("ldr %0, %1" : "=r"(word) : "m"(*(const int8_t(*)[4])from));
    return word;
}

FORCE_INLINE void multiply_add(int32_t *sums, const int8_t *x, const int8_t *weights) {
    const int32_t inputs = load_now(x), w = load_now(weights);
    add_half_products(sums, sums + 2, even_bytes(inputs), even_bytes(w));
    add_half_products(sums + 1, sums + 3, odd_bytes(inputs), odd_bytes(w));
}

#define store_block store_rescaled
FORCE_INLINE void store_rescaled(int8_t *output, const int32_t *sums, const int32_t *scales, int32_t zero) {
    UNROLL for (int c = 0; c < BLOCK; c++) output[c] = rescaled_code(sums[c], scales[BLOCK + c], scales[2 * BLOCK + c], zero);
}

FORCE_INLINE void keep_larger(int8_t *best, const int8_t *x) {
    int32_t larger;
    __asm__("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(larger) : "r"(load_word(best)), "r"(load_word(x)) : "cc");
    __builtin_memcpy(best, &larger, 4);
}

FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    for (; count >= 8; count -= 8, values += 8) {
        UNROLL for (int i = 0; i < 8; i++) values[i] = table[(uint8_t)values[i]];
    }
    scalar_look_up(values, count, table);
}

/* SMMULR keeps the rounded upper half, so doubling one operand makes it a Q31 product. */
FORCE_INLINE int32_t doubled_high_product(int32_t a, int32_t b) {
    int32_t high;
    __asm__("smmulr %0, %1, %2" : "=r"(high) : "r"(2 * a), "r"(b));
    return high;
}

FORCE_INLINE int32_t two_high_products(int32_t a, int32_t x, int32_t b, int32_t y) {
    int32_t sum;
    __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(2 * b), "r"(y), "r"(doubled_high_product(a, x)));
    return sum;
}

#define lanes_mul_q31 doubled_high_product
#define lanes_two_products two_high_products
#include "scalar_lanes.h"
