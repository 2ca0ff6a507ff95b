/* AVX-512 VNNI: up to 16 pixels by 16 channels, 4 inputs a step. */
#include "x86.h"

#define TILE_PIXELS 16

FORCE_INLINE __m512i accumulate(__m512i sums, const int8_t *x, const int8_t *weights, bool packed) {
    const __m512i w = packed ? _mm512_inserti64x4(_mm512_castsi256_si512(load_weights(weights, 0, true)),
                                                  load_weights(weights, 1, true), 1)
                             : _mm512_loadu_si512(weights);
    return _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(load_word(x)), w);
}

/* TFLite's two roundings as one sum in 64 bits, for even and odd lanes apart. The second takes
 * halves away from zero, which is one step of the first less where a value is negative; if those
 * saturate, it makes no difference. Every exponent is negative, so only the upper halves count. */
FORCE_INLINE __m512i rescaled(__m512i values, __m512i multipliers, __m512i exponents, bool keeps_negatives) {
    const __m512i first = _mm512_set1_epi64(1 << 30), zeros = _mm512_setzero_si512();
    const __m512i shifts = _mm512_sub_epi32(zeros, exponents);
    __m512i sums[2];
    UNROLL for (int odd = 0; odd < 2; odd++) {
        const __m512i shift = odd ? _mm512_srli_epi64(shifts, 32) : _mm512_maskz_mov_epi32(0x5555, shifts);
        const __m512i own = odd ? _mm512_srli_epi64(values, 32) : values;
        const __m512i exact = _mm512_mul_epi32(own, odd ? _mm512_srli_epi64(multipliers, 32) : multipliers);
        sums[odd] = _mm512_add_epi64(exact, _mm512_add_epi64(first, _mm512_sllv_epi64(first, shift)));
        if (keeps_negatives) {
            const __mmask8 negative = _mm512_cmplt_epi64_mask(exact, zeros);
            sums[odd] = _mm512_mask_sub_epi64(sums[odd], negative, sums[odd], _mm512_set1_epi64(INT64_C(1) << 31));
        }
    }
    const __m512i upper = _mm512_mask_shuffle_epi32(sums[1], 0x5555, sums[0], _MM_PERM_DDBB);
    return _mm512_srav_epi32(upper, _mm512_sub_epi32(shifts, _mm512_set1_epi32(1)));
}

FORCE_INLINE void store_steps(int8_t *output, __m512i steps, int32_t zero) {
    const __m512i stored = _mm512_max_epi32(_mm512_add_epi32(steps, _mm512_set1_epi32(zero + 128)), _mm512_setzero_si512());
    _mm_storeu_si128((__m128i *)output, _mm512_cvtusepi32_epi8(stored));
}

FORCE_INLINE void store_four(int8_t *output, ptrdiff_t step, const __m512i steps[4], int32_t zero) {
    const __m512i offset = _mm512_set1_epi16((int16_t)(zero + 128));
    const __m512i mixed = _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(steps[0], steps[1]), offset),
                                              _mm512_adds_epi16(_mm512_packs_epi32(steps[2], steps[3]), offset));
    const __m512i codes = _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), mixed);
    _mm_storeu_si128((__m128i *)output, _mm512_castsi512_si128(codes));
    _mm_storeu_si128((__m128i *)(output + step), _mm512_extracti32x4_epi32(codes, 1));
    _mm_storeu_si128((__m128i *)(output + 2 * step), _mm512_extracti32x4_epi32(codes, 2));
    _mm_storeu_si128((__m128i *)(output + 3 * step), _mm512_extracti32x4_epi32(codes, 3));
}

FORCE_INLINE void store_rescaled(int count, int8_t *output, ptrdiff_t step, const __m512i *sums,
                                 const int32_t *scales, int32_t zero, bool keeps_negatives) {
    const __m512i multipliers = _mm512_loadu_si512(scales + 16), exponents = _mm512_loadu_si512(scales + 32);
    __m512i steps[4];
    UNROLL for (int p = 0; p < count; p++) {
        steps[p % 4] = rescaled(sums[p], multipliers, exponents, keeps_negatives);
        if (p % 4 == 3) store_four(output + (p - 3) * step, step, steps, zero);
        if (p >= count / 4 * 4) store_steps(output + p * step, steps[p % 4], zero);
    }
}

/* `count` pixels of one block of channels. After a ReLU the zero point is the lowest code. */
FORCE_INLINE void store_pixels(int count, int8_t *output, ptrdiff_t step, const __m512i *sums, const int32_t *scales, int32_t zero) {
    if (zero == INT8_MIN) store_rescaled(count, output, step, sums, scales, INT8_MIN, false);
    else store_rescaled(count, output, step, sums, scales, zero, true);
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    /* VPDPBUSD needs eight independent sums to run at full rate. With fewer pixels, each pixel
     * spreads its steps over several. */
    const int ways = pixels < 8 ? 8 / pixels : 1, count = ways * pixels;
    const ptrdiff_t input_step = layer->input_step;
    __m512i sums[TILE_PIXELS];
    UNROLL for (int i = 0; i < count; i++) {
        sums[i] = i < pixels ? _mm512_loadu_si512(scales) : _mm512_setzero_si512();
    }
    for (int r = 0; r < part->runs; r++) {
        const int8_t *x = rows[r] + start, *end = x + part->depth;
        for (; end - x >= 4 * ways; x += 4 * ways, weights += STEP_BYTES(packed) * ways) {
            UNROLL for (int i = 0; i < count; i++) {
                const int way = i / pixels;
                sums[i] = accumulate(sums[i], x + i % pixels * input_step + 4 * way, weights + STEP_BYTES(packed) * way, packed);
            }
        }
        for (; ways > 1 && x != end; x += 4, weights += STEP_BYTES(packed)) {
            UNROLL for (int p = 0; p < pixels; p++) sums[p] = accumulate(sums[p], x + p * input_step, weights, packed);
        }
    }
    UNROLL for (int i = pixels; i < count; i++) {
        sums[i % pixels] = _mm512_add_epi32(sums[i % pixels], sums[i]);
    }
    store_pixels(pixels, output, step, sums, scales, layer->zero);
}

/* Several blocks of channels share each input, which takes fewer loads. */
FORCE_INLINE int broad_tile(int blocks, int pixels, const convolution *layer, const product *part,
                            const int8_t *const *rows, int first, int x, int8_t *output) {
    const ptrdiff_t input_step = layer->input_step, block_bytes = part->runs * part->depth * 16;
    const ptrdiff_t step = layer->channels * layer->column_phases, start = part->left + x * input_step;
    const int8_t *weights = layer->weights + part->weights + first / 16 * block_bytes;
    const int32_t *scales = layer->scales + part->scales + 3 * first, zero = layer->zero;
    __m512i sums[4][8];
    UNROLL for (int b = 0; b < blocks; b++) {
        UNROLL for (int p = 0; p < pixels; p++) sums[b][p] = _mm512_loadu_si512(scales + 48 * b);
    }
    const int8_t *const *last_row = rows + part->runs;
    do {
        const int8_t *from = *rows + start, *end = from + part->depth;
        do {
            UNROLL for (int p = 0; p < pixels; p++) {
                UNROLL for (int b = 0; b < blocks; b++) sums[b][p] = accumulate(sums[b][p], from + p * input_step, weights + b * block_bytes, false);
            }
            weights += 64;
        } while ((from += 4) != end);
    } while (++rows != last_row);
    UNROLL for (int b = 0; b < blocks; b++) {
        store_pixels(pixels, output + x * step + first + 16 * b, step, sums[b], scales + 48 * b, zero);
    }
    return pixels;
}

/* Each lane of the result is the total of one of 16 vectors. */
FORCE_INLINE __m512i totals(__m512i *v) {
#define FOLD(count, low, high) UNROLL for (int i = 0; i < count; i++) v[i] = _mm512_add_epi32(low, high);
    FOLD(8, _mm512_unpacklo_epi32(v[2 * i], v[2 * i + 1]), _mm512_unpackhi_epi32(v[2 * i], v[2 * i + 1]))
    FOLD(4, _mm512_unpacklo_epi64(v[2 * i], v[2 * i + 1]), _mm512_unpackhi_epi64(v[2 * i], v[2 * i + 1]))
    FOLD(2, _mm512_shuffle_i32x4(v[2 * i], v[2 * i + 1], 0x88), _mm512_shuffle_i32x4(v[2 * i], v[2 * i + 1], 0xDD))
    FOLD(1, _mm512_shuffle_i32x4(v[0], v[1], 0x88), _mm512_shuffle_i32x4(v[0], v[1], 0xDD))
#undef FOLD
    return v[0];
}

/* With 16 pixels for channels most weights are zero. Here each pixel has a vector of its own. */
FORCE_INLINE void one_channel(const convolution *layer, const product *part, const int8_t *const *rows, int8_t *output) {
    const ptrdiff_t step = layer->input_step / 16;
    const int32_t *scales = layer->scales + part->scales;
    for (int x = 0; x < part->pixels; x++) {
        const int8_t *weights = layer->weights + part->runs * part->depth * 16;
        __m512i sums[16];
        UNROLL for (int p = 0; p < 16; p++) sums[p] = _mm512_setzero_si512();
        for (int r = 0; r < part->runs; r++, weights += layer->plain_depth) {
            for (int at = 0, left; (left = layer->plain_depth - at) > 0; at += 64) {
                const __mmask64 inside = left < 64 ? (1ULL << left) - 1 : ~0ULL;
                const __m512i w = _mm512_maskz_loadu_epi8(inside, weights + at);
                const int8_t *from = rows[r] + part->left + x * layer->input_step + at;
                UNROLL for (int p = 0; p < 16; p++) {
                    sums[p] = _mm512_dpbusd_epi32(sums[p], _mm512_maskz_loadu_epi8(inside, from + p * step), w);
                }
            }
        }
        const __m512i total = _mm512_add_epi32(totals(sums), _mm512_loadu_si512(scales));
        store_pixels(1, output + 16 * x, 0, &total, scales, layer->zero);
    }
}

#define whole_product broad_product
NO_INLINE int broad_product(const convolution *layer, const product *part, const int8_t *const *rows,
                            int8_t *output, int8_t *workspace) {
    (void)workspace;
    if (layer->plain_depth) {
        one_channel(layer, part, rows, output);
        return layer->channels;
    }
    const int blocks = layer->channels % 64 == 0 ? 4 : 2;
    if (layer->packed || layer->channels % 32 || (blocks == 2 && part->pixels % 8)) return 0;
    for (int first = 0; first < layer->channels; first += 16 * blocks) {
        for (int x = 0, left; (left = part->pixels - x) > 0;) {
#define TILE(blocks, pixels) broad_tile(blocks, pixels, layer, part, rows, first, x, output)
            x += blocks == 2 ? TILE(2, 8) : left % 4 == 0 ? TILE(4, 4) : left % 3 == 0 ? TILE(4, 3) : left >= 5 ? TILE(4, 5) : TILE(4, 1);
#undef TILE
        }
    }
    return layer->channels;
}

/* The front end's tables are for eight lanes. */
#ifdef IN_NETWORK
#include "avx512_lanes.h"
#else
#include "avx2_lanes.h"
#endif
