/* AVX-512 VNNI: 8 pixels by 16 channels, 4 inputs a step. */
#include "x86.h"

#define TILE_PIXELS 8

FORCE_INLINE __m512i accumulate(__m512i sums, const int8_t *x, const int8_t *weights, bool packed) {
    const __m512i w = packed ? _mm512_inserti64x4(_mm512_castsi256_si512(load_weights(weights, 0, true)),
                                                  load_weights(weights, 1, true), 1)
                             : _mm512_loadu_si512(weights);
    return _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(load_word(x)), w);
}

/* Every exponent is negative. Taking 1 from negative values turns half up into half away. */
FORCE_INLINE __m256i rescale(__m512i sums, const int32_t *scales) {
    const __m512i half = _mm512_set1_epi64(1 << 30), ones = _mm512_set1_epi32(-1);
    const __m512i multipliers = _mm512_loadu_si512(scales + 16);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32(sums, multipliers), half);
    const __m512i odd = _mm512_add_epi64(
        _mm512_mul_epi32(_mm512_srli_epi64(sums, 32), _mm512_srli_epi64(multipliers, 32)), half);
    __m512i high =
        _mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
    high = _mm512_add_epi32(high, _mm512_srai_epi32(sums, 31));
    high = _mm512_srav_epi32(high, _mm512_xor_si512(_mm512_loadu_si512(scales + 32), ones));
    return _mm512_cvtsepi32_epi16(_mm512_srai_epi32(_mm512_sub_epi32(high, ones), 1));
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    /* VPDPBUSD needs eight independent sums to run at full rate. With fewer pixels, each pixel
     * spreads its steps over several. */
    const int ways = TILE_PIXELS / pixels;
    const ptrdiff_t input_step = layer->input_step;
    __m512i sums[TILE_PIXELS];
    UNROLL for (int i = 0; i < TILE_PIXELS; i++) {
        sums[i] = i < pixels ? _mm512_loadu_si512(scales) : _mm512_setzero_si512();
    }
    for (int r = 0; r < part->runs; r++) {
        const int8_t *x = rows[r] + start, *end = x + part->depth;
        for (; end - x >= 4 * ways; x += 4 * ways, weights += STEP_BYTES(packed) * ways) {
            UNROLL for (int i = 0; i < TILE_PIXELS; i++) {
                const int way = i / pixels;
                sums[i] = accumulate(sums[i], x + i % pixels * input_step + 4 * way, weights + STEP_BYTES(packed) * way, packed);
            }
        }
        for (; ways > 1 && x != end; x += 4, weights += STEP_BYTES(packed)) {
            UNROLL for (int p = 0; p < pixels; p++) sums[p] = accumulate(sums[p], x + p * input_step, weights, packed);
        }
    }
    UNROLL for (int i = pixels; i < TILE_PIXELS; i++) {
        sums[i % pixels] = _mm512_add_epi32(sums[i % pixels], sums[i]);
    }
    UNROLL for (int p = 0; p < pixels; p++) store_codes(layer, output + p * step, rescale(sums[p], scales));
}
