/* Matrix products for the DSP instructions, in assembly because they need every register.
 *
 * Up to four pixels' inputs are widened once, and then serve all the channels, two at a time. */

typedef struct {
    const int32_t *start, *unrolled_end, *end; /* of the widened inputs */
    const int32_t *scales;
    int8_t *output;
    int32_t step, rounding, channels;
} widened_product;

/* r0 to r7 are the sums, [pixel][channel]. r12 reads the inputs, and lr the weights. */
#define PAIR_OF_INPUTS(pixels)                                                                     \
    "ldr r8, [lr], #4\n"                                                                           \
    ".if " #pixels " > 1\n ldrd r10, r11, [r12], #8\n .else\n ldr r10, [r12], #4\n .endif\n"       \
    "sxtb16 r9, r8, ror #8\n sxtb16 r8, r8\n"                                                      \
    "smlad r0, r10, r8, r0\n smlad r1, r10, r9, r1\n"                                              \
    ".if " #pixels " > 1\n smlad r2, r11, r8, r2\n smlad r3, r11, r9, r3\n .endif\n"               \
    ".if " #pixels " > 3\n ldrd r10, r11, [r12], #8\n"                                             \
    ".elseif " #pixels " > 2\n ldr r10, [r12], #4\n .endif\n"                                      \
    ".if " #pixels " > 2\n smlad r4, r10, r8, r4\n smlad r5, r10, r9, r5\n .endif\n"               \
    ".if " #pixels " > 3\n smlad r6, r11, r8, r6\n smlad r7, r11, r9, r7\n .endif\n"

/* A single pixel leaves registers free, so it loads eight inputs at once. */
#define ONE_PIXEL(x, w)                                                                            \
    "sxtb16 r10, " #w "\n sxtb16 r11, " #w ", ror #8\n"                                            \
    "smlad r0, " #x ", r10, r0\n smlad r1, " #x ", r11, r1\n"
#define EIGHT_INPUTS                                                                               \
    "ldm r12!, {r2-r5}\n ldm lr!, {r6-r9}\n"                                                       \
    ONE_PIXEL(r2, r6) ONE_PIXEL(r3, r7) ONE_PIXEL(r4, r8) ONE_PIXEL(r5, r9)

/* As `rescaled_code`, with the doubled multiplier in r8, the shift in r9 and the rounding in r11. */
#define RESCALE(sum, pixel, pixels)                                                                \
    ".if " #pixels " > " #pixel "\n"                                                               \
    "add r10, " #sum ", " #sum ", asr #31\n smmlar r10, " #sum ", r8, r10\n"                       \
    "asr r10, r10, r9\n add r10, r11\n ssat " #sum ", #8, r10, asr #1\n .endif\n"
#define RESCALE_CHANNEL(c, a, b, d, e, pixels)                                                     \
    "ldr r8, [r12, #8 + 4 * " #c "]\n ldr r9, [r12, #16 + 4 * " #c "]\n"                           \
    "add r8, r8\n mvn r9, r9\n"                                                                    \
    RESCALE(a, 0, pixels) RESCALE(b, 1, pixels) RESCALE(d, 2, pixels) RESCALE(e, 3, pixels)

/* r8 is the output, r9 the step, and r11 three steps. */
#define STORE_CHANNEL(a, b, d, e, pixels)                                                          \
    "strb " #a ", [r8]\n"                                                                          \
    ".if " #pixels " > 1\n strb " #b ", [r8, r9]\n .endif\n"                                       \
    ".if " #pixels " > 2\n strb " #d ", [r8, r9, lsl #1]\n .endif\n"                               \
    ".if " #pixels " > 3\n strb " #e ", [r8, r11]\n .endif\n"                                      \
    "add r8, #1\n"

/* It works on a copy of the job, at the top of the stack. */
#define DEFINE_PRODUCT(pixels)                                                                     \
    static __attribute__((naked, noinline, unused)) void assembly_product_##pixels(                \
        __attribute__((unused)) const widened_product *job,                                        \
        __attribute__((unused)) const int8_t *weights) {                                           \
        __asm__(".syntax unified\n push {r4-r11, lr}\n"                                            \
                "mov lr, r1\n ldm r0, {r0-r7}\n push {r0-r7}\n mov r12, r3\n"                      \
                "1: ldrd r0, r1, [r12]\n"                                                          \
                ".if " #pixels " > 1\n mov r2, r0\n mov r3, r1\n .endif\n"                         \
                ".if " #pixels " > 2\n mov r4, r0\n mov r5, r1\n .endif\n"                         \
                ".if " #pixels " > 3\n mov r6, r0\n mov r7, r1\n .endif\n"                         \
                "ldrd r12, r8, [sp]\n cmp r12, r8\n beq 3f\n"                                      \
                "2:\n .if " #pixels " > 1\n .rept 8\n" PAIR_OF_INPUTS(pixels) ".endr\n"            \
                ".else\n .rept 2\n" EIGHT_INPUTS ".endr\n .endif\n"                                \
                "ldr r8, [sp, #4]\n cmp r12, r8\n bne 2b\n"                                        \
                "3: ldr r8, [sp, #8]\n cmp r12, r8\n beq 5f\n"                                     \
                "4:\n .rept 2\n" PAIR_OF_INPUTS(pixels) ".endr\n"                                  \
                "ldr r8, [sp, #8]\n cmp r12, r8\n bne 4b\n"                                        \
                "5: ldr r12, [sp, #12]\n ldr r11, [sp, #24]\n"                                     \
                RESCALE_CHANNEL(0, r0, r2, r4, r6, pixels)                                         \
                RESCALE_CHANNEL(1, r1, r3, r5, r7, pixels)                                         \
                "ldrd r8, r9, [sp, #16]\n ldr r10, [sp, #28]\n"                                    \
                ".if " #pixels " > 3\n add r11, r9, r9, lsl #1\n .endif\n"                         \
                "add r12, #24\n subs r10, #2\n"                                                    \
                STORE_CHANNEL(r0, r2, r4, r6, pixels) "bmi 6f\n"                                   \
                STORE_CHANNEL(r1, r3, r5, r7, pixels)                                              \
                "strd r12, r8, [sp, #12]\n str r10, [sp, #28]\n bne 1b\n"                          \
                "6: add sp, #32\n pop {r4-r11, pc}\n");                                            \
    }

DEFINE_PRODUCT(1)
DEFINE_PRODUCT(2)
DEFINE_PRODUCT(3)
DEFINE_PRODUCT(4)

/* For every four inputs: each pixel's even pair, and then each pixel's odd pair. */
FORCE_INLINE void widen(int pixels, const convolution *layer, const product *part,
                        const int8_t *const *rows, ptrdiff_t start, word_value *restrict to) {
    const ptrdiff_t step = layer->input_step, depth = part->depth;
    for (const int8_t *const *last_row = rows + part->runs; rows != last_row; rows++) {
        const int8_t *x = *rows + start, *end = x + depth;
        do {
            UNROLL for (int p = 0; p < pixels; p++) {
                const int32_t word = load_word(x + p * step);
                to[p] = even_bytes(word);
                to[pixels + p] = odd_bytes(word);
            }
            to += 2 * pixels;
        } while ((x += 4) != end);
    }
}

#define whole_product widening_product
NO_INLINE int widening_product(const convolution *layer, const product *part, const int8_t *const *rows,
                               int8_t *output, int8_t *workspace) {
    const int most = layer->widened_pixels, words = part->runs * part->depth / 2;
    const int8_t *weights = layer->weights + part->weights;
    word_value *inputs = (word_value *)(void *)workspace;
    widened_product job = {inputs, inputs, inputs, layer->scales + part->scales, output,
                           layer->channels * layer->column_phases, 2 * layer->zero + 1, layer->channels};
    for (int x = 0, count; most && x < part->pixels; x += count, job.output += count * job.step) {
        const int left = part->pixels - x;
        const ptrdiff_t start = part->left + x * layer->input_step;
        count = left < most ? left : most;
        job.unrolled_end = inputs + words / 8 * 8 * count;
        job.end = inputs + words * count;
        switch (count) {
#define CASE(pixels)                                                                               \
    case pixels:                                                                                   \
        widen(pixels, layer, part, rows, start, inputs);                                           \
        assembly_product_##pixels(&job, weights);                                                  \
        break;
            CASE(1) CASE(2) CASE(3) CASE(4)
#undef CASE
        }
    }
    return most ? layer->channels : 0;
}
