/* Matrix products for NEON: a few pixels by a few blocks of 4 channels, 16 inputs a step. A step's
 * weights are four vectors, or turns. The including header supplies `add_products` and `next_turn`.
 */

#define TILE_PIXELS 4
#if defined(__aarch64__)
#define BROAD_PIXELS 4
#define CHAINS 4
#else /* AArch32 has half the registers. */
#define BROAD_PIXELS 2
#define CHAINS 2
#endif

/* sums[p + pixels * b] is pixel p of block b, whose weights start `block_bytes` after the last
 * one's. */
FORCE_INLINE void sum_products(int32x4_t *sums, int pixels, int blocks, bool packed,
                               const product *part, const int8_t *const *rows, ptrdiff_t start,
                               ptrdiff_t input_step, const int8_t *weights, ptrdiff_t block_bytes,
                               const int32_t *scales) {
    const int count = pixels * blocks, chains = count < CHAINS ? count : CHAINS;
    const ptrdiff_t depth = part->depth;
    const int8_t *streams[4];
    UNROLL for (int b = 0; b < blocks; b++) streams[b] = weights + b * block_bytes;
    UNROLL for (int i = 0; i < count; i++) sums[i] = vld1q_s32(scales + 12 * (i / pixels));
    const int8_t *const *last_row = rows + part->runs;
    do {
        const int8_t *from = *rows + start, *end = from + depth;
        do {
            int8x16_t x[4], w[4][4];
            UNROLL for (int p = 0; p < pixels; p++) x[p] = vld1q_s8(from + p * input_step);
            UNROLL for (int turn = 0; turn < 4; turn++) {
                /* Two turns' weights come in one load, well ahead of their use, where registers
                 * allow. */
                const int ahead = CHAINS / 2;
                const int loaded = turn % ahead ? 0 : blocks;
                UNROLL for (int b = 0; b < loaded; b++) {
                    UNROLL for (int t = turn; t < turn + ahead; t++) {
                        w[b][t] = load_weights(streams[b], t, packed);
                    }
                }
                UNROLL for (int first = 0; first < count; first += chains) {
                    int8x16_t inputs[4], own[4];
                    UNROLL for (int i = 0; i < chains; i++) {
                        inputs[i] = x[(first + i) % pixels];
                        own[i] = w[(first + i) / pixels][turn];
                    }
                    add_products(chains, sums + first, inputs, own, turn);
                }
                UNROLL for (int p = 0; p < pixels; p++) x[p] = next_turn(x[p]);
            }
            UNROLL for (int b = 0; b < blocks; b++) {
                streams[b] += STEP_BYTES(packed);
                if (pixels == 1 && blocks > 1) {
                    __builtin_prefetch((const void *)((uintptr_t)streams[b] +
                                                      (uintptr_t)prefetch_distance(block_bytes)));
                }
            }
        } while ((from += 16) != end);
    } while (++rows != last_row);
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    int32x4_t sums[4];
    sum_products(sums, pixels, 1, packed, part, rows, start, layer->input_step, weights, 0, scales);
    UNROLL for (int p = 0; p < 4; p++) {
        sums[p] = p < pixels ? rescaled(sums[p], scales, 4, true) : sums[0];
    }
    const int32x4_t words = vreinterpretq_s32_s8(as_codes(sums, layer->zero));
    UNROLL for (int p = 0; p < pixels; p++) {
        const int32_t word = words[p];
        __builtin_memcpy(output + p * step, &word, 4);
    }
}

/* The same for two blocks, which then share the turning of the inputs. */
FORCE_INLINE void double_tile(int pixels, const convolution *layer, const product *part,
                              const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                              const int32_t *scales, int8_t *output, ptrdiff_t step) {
    int32x4_t sums[8];
    sum_products(sums, pixels, 2, false, part, rows, start, layer->input_step, weights,
                 part->runs * part->depth * 4, scales);
    UNROLL for (int p = 0; p < pixels; p += 2) {
        int32x4_t steps[4];
        UNROLL for (int i = 0; i < 4; i++) {
            steps[i] = rescaled(sums[(p + i / 2) % pixels + i % 2 * pixels], scales + 12 * (i % 2),
                                4, true);
        }
        const int8x16_t codes = as_codes(steps, layer->zero);
        vst1_s8(output + p * step, vget_low_s8(codes));
        if (pixels > 1) vst1_s8(output + (p + 1) * step, vget_high_s8(codes));
    }
}

#ifndef sum_broad
#define sum_broad(sums, pixels, ...) sum_products(sums, pixels, 4, false, __VA_ARGS__)
#endif

FORCE_INLINE void store_broad(int pixels, int32x4_t *sums, const int32_t *scales, int32_t zero,
                              bool keeps_negatives, int8_t *output, ptrdiff_t step) {
    int32x4_t steps[4][4];
    UNROLL for (int i = 0; i < 4 * pixels; i++) {
        steps[i % pixels][i / pixels] =
            rescaled(sums[i], scales + 12 * (i / pixels), 4, keeps_negatives);
    }
    UNROLL for (int p = 0; p < pixels; p++) vst1q_s8(output + p * step, as_codes(steps[p], zero));
}

/* Sixteen channels stay with one row of pixels, so their weights stay in the first-level cache. */
#define whole_product broad_product
NO_INLINE int broad_product(const convolution *layer, const product *part,
                            const int8_t *const *rows, int8_t *output, int8_t *workspace) {
    (void)workspace;
    const ptrdiff_t input_step = layer->input_step, block_bytes = part->runs * part->depth * 4;
    const ptrdiff_t step = layer->channels * layer->column_phases;
    const int32_t *scales = layer->scales + part->scales, zero = layer->zero;
    const int8_t *weights = layer->weights + part->weights;
    const int channels = layer->packed ? 0 : layer->channels / 16 * 16;
    for (int8_t *end = output + channels; output != end;
         output += 16, scales += 48, weights += 4 * block_bytes) {
        ptrdiff_t start = part->left;
        int8_t *to = output;
        int left = part->pixels;
#define TILES_OF(pixels)                                                                           \
    for (; left >= pixels; left -= pixels, start += pixels * input_step, to += pixels * step) {    \
        int32x4_t sums[16];                                                                        \
        __asm__ volatile("" : "+r"(scales)); /* Hoisted scales would be spilt. */                  \
        sum_broad(sums, pixels, part, rows, start, input_step, weights, block_bytes, scales);      \
        if (zero == INT8_MIN)                                                                      \
            store_broad(pixels, sums, scales, zero, false, to, step);                              \
        else                                                                                       \
            store_broad(pixels, sums, scales, zero, true, to, step);                               \
    }
        TILES_OF(BROAD_PIXELS)
        TILES_OF(1)
#undef TILES_OF
    }
    if (layer->packed || layer->channels % 16 < 8) return channels;
    int x = 0;
    for (; x + BROAD_PIXELS <= part->pixels; x += BROAD_PIXELS) {
        double_tile(BROAD_PIXELS, layer, part, rows, part->left + x * input_step, weights, scales,
                    output + x * step, step);
    }
    for (; x < part->pixels; x++) {
        double_tile(1, layer, part, rows, part->left + x * input_step, weights, scales,
                    output + x * step, step);
    }
    return channels + 8;
}
