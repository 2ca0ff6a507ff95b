/* The sums of sixteen channels in AArch64 assembly, because they need every vector register, and
 * because the Cortex-A53 issues in order: three instructions lie between a result and its use, and
 * weights are loaded a group of products ahead.
 *
 * x9 to x12 walk the four blocks' weights, x13 the rows, and x14 a run, which ends at x15. */

#define PRODUCT(op, half, t, x, w) #op " v" #t ".8h, v" #x "." #half ", v" #w "." #half "\n"
#define PRODUCTS(op, half, xa, wa, xb, wb, xc, wc, xd, wd)                                         \
    PRODUCT(op, half, 4, xa, wa) PRODUCT(op, half, 5, xb, wb) PRODUCT(op, half, 6, xc, wc) PRODUCT(op, half, 7, xd, wd)
#define GROUP(a, b, c, d, ...)                                                                     \
    PRODUCTS(smull, 8b, __VA_ARGS__) PRODUCTS(smlal2, 16b, __VA_ARGS__)                            \
    "sadalp %" #a ".4s, v4.8h\n sadalp %" #b ".4s, v5.8h\n sadalp %" #c ".4s, v6.8h\n sadalp %" #d ".4s, v7.8h\n"
#define TURN(to, from, bytes) "ext v" #to ".16b, v" #from ".16b, v" #from ".16b, #" #bytes "\n"
#define BIAS(sum, block) "ldr %q" #sum ", [%[scales], #48 * " #block "]\n"

#define START_RUNS                                                                                 \
    "mov x9, %[weights]\n add x10, x9, %[block]\n add x11, x10, %[block]\n add x12, x11, %[block]\n" \
    "mov x13, %[rows]\n"                                                                           \
    "1: ldr x14, [x13], #8\n add x14, x14, %[start]\n add x15, x14, %[depth]\n 2:\n"
#define END_RUNS "cmp x14, x15\n b.ne 2b\n cmp x13, %[last_row]\n b.ne 1b\n"
#define SHARED_OPERANDS                                                                            \
    [weights] "r"(weights), [block] "r"(block_bytes), [scales] "r"(scales), [rows] "r"(rows),      \
    [last_row] "r"(rows + part->runs), [start] "r"(start), [depth] "r"((ptrdiff_t)part->depth)
#define SHARED_CLOBBERS                                                                            \
    "cc", "memory", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "v0", "v1", "v2", "v3", "v4",  \
    "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15"
#define FOUR_SUMS(first) "=&w"(sums[first]), "=&w"(sums[first + 1]), "=&w"(sums[first + 2]), "=&w"(sums[first + 3])

/* Four pixels' inputs are in v0 to v3, and a turn further in v12 to v15. Weights alternate between
 * v8 and v9, and v10 and v11. */
#define EVEN_TURN(a, b, c, d, w) GROUP(a, b, c, d, 0, w, 1, w, 2, w, 3, w)
#define ODD_TURN(a, b, c, d, w) GROUP(a, b, c, d, 12, w, 13, w, 14, w, 15, w)
#define THREE_BLOCKS(turn_odd)                                                                     \
    EVEN_TURN(0, 1, 2, 3, 8) turn_odd "ldp q10, q11, [x10], #32\n" ODD_TURN(0, 1, 2, 3, 9)         \
    EVEN_TURN(4, 5, 6, 7, 10) "ldp q8, q9, [x11], #32\n" ODD_TURN(4, 5, 6, 7, 11)                  \
    EVEN_TURN(8, 9, 10, 11, 8) "ldp q10, q11, [x12], #32\n" ODD_TURN(8, 9, 10, 11, 9)
#define TURN_ODD TURN(12, 0, 2) TURN(13, 1, 2) TURN(14, 2, 2) TURN(15, 3, 2)
#define BIASES(a, b, c, d, block) BIAS(a, block) BIAS(b, block) BIAS(c, block) BIAS(d, block)

FORCE_INLINE void sum_four_pixels(int32x4_t *sums, const product *part, const int8_t *const *rows, ptrdiff_t start,
                                  ptrdiff_t input_step, const int8_t *weights, ptrdiff_t block_bytes, const int32_t *scales) {
    __asm__(BIASES(0, 1, 2, 3, 0) BIASES(4, 5, 6, 7, 1) BIASES(8, 9, 10, 11, 2) BIASES(12, 13, 14, 15, 3)
            START_RUNS
            "ldp q8, q9, [x9], #32\n ldr q0, [x14]\n ldr q1, [x14, %[second]]\n ldr q2, [x14, %[third]]\n"
            "ldr q3, [x14, %[fourth]]\n add x14, x14, #16\n"
            THREE_BLOCKS(TURN_ODD)
            EVEN_TURN(12, 13, 14, 15, 10) TURN(0, 0, 4) TURN(1, 1, 4) TURN(2, 2, 4) TURN(3, 3, 4)
            "ldp q8, q9, [x9], #32\n" ODD_TURN(12, 13, 14, 15, 11)
            THREE_BLOCKS(TURN_ODD)
            EVEN_TURN(12, 13, 14, 15, 10) ODD_TURN(12, 13, 14, 15, 11)
            END_RUNS
            : FOUR_SUMS(0), FOUR_SUMS(4), FOUR_SUMS(8), FOUR_SUMS(12)
            : SHARED_OPERANDS, [second] "r"(input_step), [third] "r"(2 * input_step), [fourth] "r"(3 * input_step)
            : SHARED_CLOBBERS);
}

#define STEP_OF(block, first, last) "ld1 {v" #first ".16b-v" #last ".16b}, [" #block "], #64\n prfm pldl1keep, [" #block ", %[ahead]]\n"

FORCE_INLINE void sum_one_pixel(int32x4_t *sums, const product *part, const int8_t *const *rows, ptrdiff_t start,
                                const int8_t *weights, ptrdiff_t block_bytes, const int32_t *scales) {
    __asm__(BIAS(0, 0) BIAS(1, 1) BIAS(2, 2) BIAS(3, 3)
            START_RUNS
            "ldr q0, [x14], #16\n"
            STEP_OF(x9, 8, 11) STEP_OF(x10, 12, 15) STEP_OF(x11, 16, 19) STEP_OF(x12, 20, 23)
            TURN(1, 0, 2) TURN(2, 0, 4) TURN(3, 0, 6)
            GROUP(0, 1, 2, 3, 0, 8, 0, 12, 0, 16, 0, 20) GROUP(0, 1, 2, 3, 1, 9, 1, 13, 1, 17, 1, 21)
            GROUP(0, 1, 2, 3, 2, 10, 2, 14, 2, 18, 2, 22) GROUP(0, 1, 2, 3, 3, 11, 3, 15, 3, 19, 3, 23)
            END_RUNS
            : FOUR_SUMS(0)
            : SHARED_OPERANDS, [ahead] "r"(prefetch_distance(block_bytes))
            : SHARED_CLOBBERS, "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23");
}

#define sum_broad(sums, pixels, part, rows, start, input_step, ...)                                \
    (pixels == 1 ? sum_one_pixel(sums, part, rows, start, __VA_ARGS__)                             \
                 : sum_four_pixels(sums, part, rows, start, input_step, __VA_ARGS__))
