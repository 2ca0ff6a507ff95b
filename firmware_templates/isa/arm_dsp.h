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
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* Keeps loads where they are written: hoisting them would run out of registers. */
#define KEEP_ORDER(a, b) __asm__ volatile("" : "+r"(a), "+r"(b) : : "memory")

FORCE_INLINE void tile(int pixels, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    int32_t sums[2][TILE_PIXELS] = {{scales[0], scales[0]}, {scales[1], scales[1]}};
    const int8_t *const *last_row = rows + part->rows;
    do {
        const int8_t *first = *rows + start, *end = first + part->depth;
        const int8_t *second = first + (pixels > 1 ? layer->input_step : 0);
        do {
            UNROLL for (int at = 0; at < TILE_DEPTH; at += 4) {
                const int32_t x = load_word(first + at), y = load_word(second + at);
                const int32_t x_even = even_bytes(x), x_odd = odd_bytes(x);
                const int32_t y_even = even_bytes(y), y_odd = odd_bytes(y);
                UNROLL for (int c = 0; c < 2; c++) {
                    const int32_t w = load_word(weights + c * TILE_DEPTH + at);
                    const int32_t w_even = even_bytes(w), w_odd = odd_bytes(w);
                    sums[c][0] = dot(dot(sums[c][0], x_even, w_even), x_odd, w_odd);
                    if (pixels > 1) sums[c][1] = dot(dot(sums[c][1], y_even, w_even), y_odd, w_odd);
                    KEEP_ORDER(sums[c][0], sums[c][1]);
                }
            }
            weights += 2 * TILE_DEPTH;
            first += TILE_DEPTH;
            second += TILE_DEPTH;
        } while (first != end);
    } while (++rows != last_row);

    /* Every exponent is negative. The zero point joins the rounding term, and one instruction
     * then shifts and saturates. */
    const int32_t rounding = 2 * layer->zero + 1;
    UNROLL for (int c = 0; c < 2; c++) {
        const int32_t multiplier = scales[2 + c], shift = ~scales[4 + c];
        UNROLL for (int p = 0; p < pixels; p++) {
            const int32_t high = scalar_mul_q31(sums[c][p], multiplier) + (sums[c][p] >> 31);
            int32_t code;
            __asm__("ssat %0, #8, %1, asr #1" : "=r"(code) : "r"((high >> shift) + rounding));
            output[p * step + c] = (int8_t)code;
        }
    }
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

#define lanes_mul_q31 doubled_high_product
#include "scalar_lanes.h"
