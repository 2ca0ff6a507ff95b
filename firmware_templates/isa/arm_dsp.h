/* The DSP instructions of Cortex-M4, M7 and M33: 2 pixels by 2 channels, 8 inputs a step. */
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

/* Four inputs of both pixels, widened. */
typedef struct {
    int32_t even[TILE_PIXELS], odd[TILE_PIXELS];
} widened;

FORCE_INLINE void load_inputs(int pixels, widened *inputs, const int8_t *x[TILE_PIXELS]) {
    UNROLL for (int p = 0; p < pixels; p++) {
        int32_t word;
        LOAD_AND_MOVE(word, x[p], 4);
        inputs->even[p] = even_bytes(word);
        inputs->odd[p] = odd_bytes(word);
    }
}

FORCE_INLINE void accumulate(int pixels, int32_t *sums, const widened *inputs, int32_t weights) {
    const int32_t even = even_bytes(weights), odd = odd_bytes(weights);
    UNROLL for (int p = 0; p < pixels; p++) {
        sums[p] = dot(dot(sums[p], inputs->even[p], even), inputs->odd[p], odd);
    }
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
        do {
            widened inputs;
            int32_t word;
            if (packed) {
                /* Four bits at the top of their byte need no sign extension, and count 16-fold. */
                UNROLL for (int half = 0; half < 2; half++) {
                    load_inputs(pixels, &inputs, x);
                    LOAD_AND_MOVE(word, weights, 4);
                    accumulate(pixels, sums[1], &inputs, word & (int32_t)0xF0F0F0F0);
                    accumulate(pixels, sums[0], &inputs, (int32_t)((uint32_t)word << 4 & 0xF0F0F0F0));
                }
                continue;
            }
            load_inputs(pixels, &inputs, x);
            LOAD_AND_MOVE(word, weights, 8);
            accumulate(pixels, sums[0], &inputs, word);
            LOAD_AND_MOVE(word, weights, -4);
            accumulate(pixels, sums[1], &inputs, word);
            load_inputs(pixels, &inputs, x);
            LOAD_AND_MOVE(word, weights, 8);
            accumulate(pixels, sums[0], &inputs, word);
            LOAD_AND_MOVE(word, weights, 4);
            accumulate(pixels, sums[1], &inputs, word);
        } while (x[0] != end);
    } while (++rows != last_row);

    /* Every exponent is negative. The zero point joins the rounding term, and one instruction
     * then shifts and saturates. */
    const int32_t rounding = 2 * layer->zero + 1;
    UNROLL for (int c = 0; c < 2; c++) {
        const int32_t multiplier = scales[2 + c], shift = ~scales[4 + c];
        UNROLL for (int p = 0; p < pixels; p++) {
            const int32_t sum = packed ? (sums[c][p] >> 4) + scales[c] : sums[c][p];
            const int32_t high = scalar_mul_q31(sum, multiplier) + (sum >> 31);
            int32_t code;
            __asm__("ssat %0, #8, %1, asr #1" : "=r"(code) : "r"((high >> shift) + rounding));
            output[p * step + c] = (int8_t)code;
        }
    }
}

FORCE_INLINE int32_t load_word(const void *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return word;
}

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32_t own[2] = {0, 0};
    for (const wide_value *end = x + depth; x != end; x += 8, w += 16) {
        UNROLL for (int half = 0; half < 8; half += 4) {
            const int32_t first = load_word(x + half), second = load_word(x + half + 2);
            widened inputs;
            __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(inputs.even[0]) : "r"(first), "r"(second));
            __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(inputs.odd[0]) : "r"(second), "r"(first));
            UNROLL for (int c = 0; c < 2; c++) accumulate(1, own + c, &inputs, load_word(w + 8 * c + half));
        }
    }
    UNROLL for (int c = 0; c < 2; c++) sums[c] = own[c];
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
