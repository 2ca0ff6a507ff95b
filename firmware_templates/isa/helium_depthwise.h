/* Depthwise sums for Helium, 16 channels at a time. */

#define store_block store_rescaled
FORCE_INLINE void store_rescaled(int8_t *output, const lanes *sums, const int32_t *scales, int32_t zero) {
    UNROLL for (int i = 0; i < 4; i++) store_lanes(output + 4 * i, sums[i], scales + 4 * i, BLOCK, zero);
}

/* In assembly, because compilers hoist the weights or their addresses, and then spill them. */
#define FOUR_CHANNELS(i)                                                                           \
    "vldrb.s32 %q4, [%6, #4 * " #i "]\n vldrb.s32 %q5, [%7, #4 * " #i "]\n"                        \
    "vmul.i32 %q4, %q4, %q5\n vadd.i32 %q" #i ", %q" #i ", %q4\n"

FORCE_INLINE void multiply_add(lanes *sums, const int8_t *x, const int8_t *weights) {
    lanes inputs, own;
    __asm__(FOUR_CHANNELS(0) FOUR_CHANNELS(1) FOUR_CHANNELS(2) FOUR_CHANNELS(3)
            : "+w"(sums[0]), "+w"(sums[1]), "+w"(sums[2]), "+w"(sums[3]), "=&w"(inputs), "=&w"(own)
            : "l"(x), "l"(weights)
            : "memory");
}

/* Helium widens even and odd lanes apart, so here lane i of sums[j] is channel 4 * i + j. */
#define ADD_WIDENED(from, a, b)                                                                    \
    "vmovlb.s16 %q4, %q" #from "\n vadd.i32 %q" #a ", %q" #a ", %q4\n vmovlt.s16 %q4, %q" #from "\n vadd.i32 %q" #b ", %q" #b ", %q4\n"
#define WITH_TAPS(code)                                                                            \
    lanes t[4];                                                                                    \
    __asm__(code ADD_WIDENED(6, 0, 2) ADD_WIDENED(7, 1, 3)                                         \
            : "+w"(sums[0]), "+w"(sums[1]), "+w"(sums[2]), "+w"(sums[3]), "=&w"(t[0]), "=&w"(t[1]), "=&w"(t[2]), "=&w"(t[3]) \
            : "r"(first), "r"(second), "r"(weights)                                                \
            : "memory")
#define FIRST_TAP "vldrb.s8 %q4, [%8]\n vldrb.s8 %q5, [%10]\n vmullb.s8 %q6, %q4, %q5\n vmullt.s8 %q7, %q4, %q5\n"

#define add_taps add_interleaved_taps
FORCE_INLINE void add_interleaved_taps(lanes *sums, int count, const int8_t *first, const int8_t *second, const int8_t *weights) {
    if (count == 1) {
        WITH_TAPS(FIRST_TAP);
    } else { /* No register is left, so the inputs are loaded twice. */
        WITH_TAPS(FIRST_TAP "vldrb.s8 %q4, [%9]\n vldrb.s8 %q5, [%10, #16]\n vmullb.s8 %q4, %q4, %q5\n vadd.i16 %q6, %q6, %q4\n"
                            "vldrb.s8 %q4, [%9]\n vmullt.s8 %q4, %q4, %q5\n vadd.i16 %q7, %q7, %q4\n");
    }
}

#define store_interleaved store_interleaved
FORCE_INLINE void store_interleaved(int8_t *output, const lanes *sums, const int32_t *scales, int32_t zero) {
    int16x8_t halves[2];
    UNROLL for (int j = 0; j < 2; j++) {
        const lanes even = rescaled(sums[j], scales + 4 * j, BLOCK, zero);
        const lanes odd = rescaled(sums[j + 2], scales + 4 * j + 8, BLOCK, zero);
        halves[j] = vqaddq_n_s16(vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd), (int16_t)zero);
    }
    vst1q_s8(output, vqmovntq_s16(vqmovnbq_s16(vreinterpretq_s8_s16(halves[0]), halves[0]), halves[1]));
}
