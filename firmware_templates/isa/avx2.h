/* AVX2, with AVX-VNNI where there is one: 4 pixels by 16 channels, 4 inputs a step. */
#include "x86.h"

#include "avx2_lanes.h"

#define TILE_PIXELS 4

#if defined(__AVXVNNI__)
#define accumulate _mm256_dpbusd_avx_epi32
#else
/* VPMADDUBSW would saturate, so even and odd bytes are widened and multiplied apart. */
FORCE_INLINE __m256i accumulate(__m256i sums, __m256i x, __m256i w) {
    const __m256i even = _mm256_madd_epi16(_mm256_and_si256(x, _mm256_set1_epi16(0xFF)),
                                           _mm256_srai_epi16(_mm256_slli_epi16(w, 8), 8));
    const __m256i odd = _mm256_madd_epi16(_mm256_srli_epi16(x, 8), _mm256_srai_epi16(w, 8));
    return _mm256_add_epi32(sums, _mm256_add_epi32(even, odd));
}
#endif

/* Every exponent is negative. Taking 1 from negative values turns half up into half away. */
FORCE_INLINE __m256i rescale(__m256i sums, const int32_t *scales) {
    const __m256i ones = _mm256_set1_epi32(-1);
    __m256i high = lanes_mul_q31(sums, lanes_load(scales + 16));
    high = _mm256_add_epi32(high, _mm256_srai_epi32(sums, 31));
    high = _mm256_srav_epi32(high, _mm256_xor_si256(lanes_load(scales + 32), ones));
    return _mm256_srai_epi32(_mm256_sub_epi32(high, ones), 1);
}

/* Rescales the sums of 16 channels, adds the zero point, saturates them and stores them. */
FORCE_INLINE void store_sums(const convolution *layer, int8_t *output, __m256i low, __m256i high,
                             const int32_t *scales) {
    const __m256i steps = _mm256_packs_epi32(rescale(low, scales), rescale(high, scales + 8));
    const __m256i values =
        _mm256_adds_epi16(steps, _mm256_set1_epi16((int16_t)(layer->zero + 128)));
    const __m128i codes =
        _mm_packus_epi16(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
    _mm_storeu_si128((__m128i *)output, _mm_shuffle_epi32(codes, 0xD8));
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    const ptrdiff_t input_step = layer->input_step;
    __m256i low[TILE_PIXELS], high[TILE_PIXELS];
    UNROLL for (int p = 0; p < pixels; p++) {
        low[p] = lanes_load(scales);
        high[p] = lanes_load(scales + 8);
    }
    for (int r = 0; r < part->runs; r++) {
        const int8_t *x = rows[r] + start, *end = x + part->depth;
        do {
            const __m256i low_weights = load_weights(weights, 0, packed);
            const __m256i high_weights = load_weights(weights, 1, packed);
            UNROLL for (int p = 0; p < pixels; p++) {
                const __m256i inputs = _mm256_set1_epi32(load_word(x + p * input_step));
                low[p] = accumulate(low[p], inputs, low_weights);
                high[p] = accumulate(high[p], inputs, high_weights);
            }
            weights += STEP_BYTES(packed);
            x += 4;
        } while (x != end);
    }
    UNROLL for (int p = 0; p < pixels; p++) {
        store_sums(layer, output + p * step, low[p], high[p], scales);
    }
}

#if !defined(__AVXVNNI__)
#include "avx2_product.h"
#endif
