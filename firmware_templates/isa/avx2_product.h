/* Whole products for AVX2 without VNNI. Each finds a way to keep VPMADDUBSW from saturating. */

enum { MOST_PIXELS = 6, PREFETCHED_BYTES = 4096 };

/* The empty statement stops the compiler from putting sums off, which would spill registers. */
FORCE_INLINE __m256i add_products(__m256i sums, __m256i x, __m256i w) {
    sums = _mm256_add_epi32(sums, _mm256_madd_epi16(x, w));
    __asm__("" : "+x"(sums));
    return sums;
}

/* A weight's magnitude multiplies the signed code, which is inverted if the weight is negative.
 * What that changes is the same for every pixel, so other biases follow the product's scales. */
FORCE_INLINE void magnitude_tile(int pixels, const convolution *layer, const product *part,
                                 const int8_t *const *rows, int first, int x, int8_t *output) {
    const ptrdiff_t input_step = layer->input_step, step = layer->channels * layer->column_phases;
    const int8_t *weights = layer->weights + part->weights + first * part->runs * part->depth;
    const int32_t *scales = layer->scales + part->scales;
    const int32_t *biases = scales + (layer->channels + 15) / 16 * 48 + first;
    __m256i sums[2][MOST_PIXELS];
    UNROLL for (int i = 0; i < 2 * pixels; i++) sums[i % 2][i / 2] = lanes_load(biases + i % 2 * 8);
    for (int r = 0; r < part->runs; r++) {
        const int8_t *from = rows[r] + part->left + x * input_step, *end = from + part->depth;
        do {
            UNROLL for (int half = 0; half < 2; half++) {
                __asm__("" : "+r"(from)); /* There are no registers to keep the inputs in. */
                const __m256i w = load_weights(weights, half, false), size = _mm256_abs_epi8(w);
                const __m256i flip = _mm256_xor_si256(_mm256_cmpgt_epi8(_mm256_setzero_si256(), w),
                                                      _mm256_set1_epi8(-128));
                UNROLL for (int p = 0; p < pixels; p++) {
                    const __m256i inputs = _mm256_set1_epi32(load_word(from + p * input_step));
                    const __m256i pairs =
                        _mm256_maddubs_epi16(size, _mm256_xor_si256(inputs, flip));
                    sums[half][p] = add_products(sums[half][p], pairs, _mm256_set1_epi16(1));
                }
            }
            weights += 64;
        } while ((from += 4) != end);
    }
    UNROLL for (int p = 0; p < pixels; p++) {
        store_sums(layer, output + (x + p) * step + first, sums[0][p], sums[1][p],
                   scales + 3 * first);
    }
}

/* For one pixel. Each input is taken four bits at a time, and eight steps of that fit 16 bits. */
FORCE_INLINE void dense_tile(const convolution *layer, const product *part,
                             const int8_t *const *rows, int first, int8_t *output) {
    const int8_t *weights = layer->weights + part->weights + first * part->runs * part->depth;
    const int32_t *scales = layer->scales + part->scales + 3 * first;
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i sums[2] = {lanes_load(scales), lanes_load(scales + 8)};
    for (int r = 0; r < part->runs; r++) {
        for (const int8_t *x = rows[r] + part->left, *end = x + part->depth; x != end;) {
            __m256i low[2], high[2];
            UNROLL for (int i = 0; i < 2; i++) low[i] = high[i] = _mm256_setzero_si256();
            for (const int8_t *stop = end - x > 32 ? x + 32 : end; x != stop;
                 x += 4, weights += 64) {
                const __m256i inputs = _mm256_set1_epi32(load_word(x));
                const __m256i lower = _mm256_and_si256(inputs, nibble);
                const __m256i upper = _mm256_and_si256(_mm256_srli_epi16(inputs, 4), nibble);
                __builtin_prefetch((const void *)((uintptr_t)weights + PREFETCHED_BYTES));
                UNROLL for (int i = 0; i < 2; i++) {
                    const __m256i w = load_weights(weights, i, false);
                    low[i] = _mm256_add_epi16(low[i], _mm256_maddubs_epi16(lower, w));
                    high[i] = _mm256_add_epi16(high[i], _mm256_maddubs_epi16(upper, w));
                }
            }
            UNROLL for (int i = 0; i < 2; i++) {
                sums[i] = add_products(sums[i], low[i], _mm256_set1_epi16(1));
                sums[i] = add_products(sums[i], high[i], _mm256_set1_epi16(16));
            }
        }
    }
    store_sums(layer, output + first, sums[0], sums[1], scales);
}

/* The sums of eight pixels of a layer with one channel, each of which has a vector of its own. */
FORCE_INLINE __m256i eight_pixels(const convolution *layer, const product *part,
                                  const int8_t *const *rows, ptrdiff_t start) {
    const ptrdiff_t step = layer->input_step / 16, depth = layer->plain_depth;
    const int8_t *weights = layer->weights + part->runs * part->depth * 16;
    const __m128i places = _mm_setr_epi8(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
    __m256i v[8];
    UNROLL for (int p = 0; p < 8; p++) v[p] = _mm256_setzero_si256();
    for (int r = 0; r < part->runs; r++, weights += depth) {
        for (ptrdiff_t done = 0; done < depth; done += 16) {
            /* The last step ends with the run, less what it shares with the one before. */
            const ptrdiff_t at = done + 16 < depth ? done : depth - 16;
            const __m128i fresh = _mm_cmpgt_epi8(places, _mm_set1_epi8((char)(done - at)));
            const __m256i w = _mm256_cvtepi8_epi16(_mm_and_si128(load_bytes(weights + at), fresh));
            UNROLL for (int p = 0; p < 8; p++) {
                const __m128i inputs = load_bytes(rows[r] + start + at + p * step);
                v[p] = add_products(v[p], _mm256_cvtepu8_epi16(inputs), w);
            }
        }
    }
    UNROLL for (int i = 0; i < 4; i++) v[i] = _mm256_hadd_epi32(v[2 * i], v[2 * i + 1]);
    UNROLL for (int i = 0; i < 2; i++) v[i] = _mm256_hadd_epi32(v[2 * i], v[2 * i + 1]);
    const __m256i totals = lanes_add(_mm256_permute2x128_si256(v[0], v[1], 0x21),
                                     _mm256_blend_epi32(v[0], v[1], 0xF0));
    return lanes_add(totals, lanes_load(layer->scales + part->scales));
}

#define whole_product unsaturated_product
NO_INLINE int unsaturated_product(const convolution *layer, const product *part,
                                  const int8_t *const *rows, int8_t *output, int8_t *workspace) {
    (void)workspace;
    if (layer->plain_depth) {
        for (int x = 0; x < part->pixels; x++) {
            const ptrdiff_t start = part->left + x * layer->input_step;
            store_sums(layer, output + 16 * x, eight_pixels(layer, part, rows, start),
                       eight_pixels(layer, part, rows, start + layer->input_step / 2),
                       layer->scales + part->scales);
        }
        return layer->channels;
    }
    if (layer->packed || part->pixels == 2) return 0;
    int first = 0;
    for (; first + 16 <= layer->channels; first += 16) {
        if (part->pixels == 1) {
            dense_tile(layer, part, rows, first, output);
            continue;
        }
        for (int x = 0, left; (left = part->pixels - x) > 0;) {
#define TILE(pixels) (magnitude_tile(pixels, layer, part, rows, first, x, output), pixels)
            /* None of these leaves under three pixels. */
            x += left > 8 || left == 6 ? TILE(6)
                 : left == 5           ? TILE(5)
                 : left == 3           ? TILE(3)
                                       : TILE(4);
#undef TILE
        }
    }
    return first;
}
