/* What the AVX2 and AVX-512 kernels share. */
#include <immintrin.h>

#include "scalar.h"

FORCE_INLINE int32_t load_word(const int8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return word;
}

/* The 32 weights of a step's first eight channels, or of its last eight. */
FORCE_INLINE __m256i load_weights(const int8_t *weights, int half, bool packed) {
    if (!packed) return _mm256_loadu_si256((const __m256i *)weights + half);
    const __m256i pairs = _mm256_loadu_si256((const __m256i *)weights), sign = _mm256_set1_epi8(8);
    const __m256i own = _mm256_and_si256(half ? _mm256_srli_epi16(pairs, 4) : pairs, _mm256_set1_epi8(15));
    return _mm256_sub_epi8(_mm256_xor_si256(own, sign), sign);
}

/* Adds the zero point to 16 values of 16 bits, saturates them and stores them. */
FORCE_INLINE void store_codes(const convolution *layer, int8_t *output, __m256i values) {
    values = _mm256_adds_epi16(values, _mm256_set1_epi16(layer->zero));
    const __m128i codes = _mm_packs_epi16(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
    _mm_storeu_si128((__m128i *)output, _mm_xor_si128(codes, _mm_set1_epi8(-128)));
}

#if defined(__AVX512VBMI__)
FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    __m512i quarters[4];
    UNROLL for (int i = 0; i < 4; i++) quarters[i] = _mm512_loadu_si512(table + 64 * i);
    for (; count > 0; count -= 64, values += 64) {
        const __mmask64 inside = count < 64 ? (1ULL << count) - 1 : ~0ULL;
        const __m512i index = _mm512_maskz_loadu_epi8(inside, values);
        const __m512i low = _mm512_permutex2var_epi8(quarters[0], index, quarters[1]);
        const __m512i high = _mm512_permutex2var_epi8(quarters[2], index, quarters[3]);
        const __m512i result = _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), low, high);
        _mm512_mask_storeu_epi8(values, inside, result);
    }
}
#else
/* Sixteen shuffles. The saturating add sets the top bit, for a zero, in all but the right one. */
FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    for (; count >= 32; count -= 32, values += 32) {
        __m256i index = _mm256_loadu_si256((const __m256i *)values);
        __m256i result = _mm256_setzero_si256();
        UNROLL for (int i = 0; i < 16; i++) {
            const __m128i part = _mm_loadu_si128((const __m128i *)table + i);
            const __m256i own = _mm256_adds_epu8(index, _mm256_set1_epi8(0x70));
            result = _mm256_or_si256(result, _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part), own));
            index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
        }
        _mm256_storeu_si256((__m256i *)values, result);
    }
    scalar_look_up(values, count, table);
}
#endif

typedef __m256i lanes;
#define LANE_COUNT 8

FORCE_INLINE lanes lanes_load(const int32_t *from) { return _mm256_loadu_si256((const lanes *)from); }
FORCE_INLINE void lanes_store(int32_t *to, lanes a) { _mm256_storeu_si256((lanes *)to, a); }
FORCE_INLINE lanes lanes_of(int32_t value) { return _mm256_set1_epi32(value); }
FORCE_INLINE lanes lanes_add(lanes a, lanes b) { return _mm256_add_epi32(a, b); }
FORCE_INLINE lanes lanes_sub(lanes a, lanes b) { return _mm256_sub_epi32(a, b); }
FORCE_INLINE lanes lanes_abs(lanes a) { return _mm256_abs_epi32(a); }
FORCE_INLINE lanes lanes_min(lanes a, lanes b) { return _mm256_min_epi32(a, b); }
FORCE_INLINE lanes lanes_max(lanes a, lanes b) { return _mm256_max_epi32(a, b); }

/* x86 multiplies only the even lanes to 64 bits, so the odd ones are moved down first. */
FORCE_INLINE lanes lanes_mul_q31(lanes a, lanes b) {
    const lanes half = _mm256_set1_epi64x(1 << 30);
    const lanes even = _mm256_add_epi64(_mm256_mul_epi32(a, b), half);
    const lanes odd = _mm256_add_epi64(
        _mm256_mul_epi32(_mm256_shuffle_epi32(a, 0xF5), _mm256_shuffle_epi32(b, 0xF5)), half);
    return _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA);
}

FORCE_INLINE lanes lanes_mul(lanes a, lanes b) { return _mm256_mullo_epi32(a, b); }

/* Taking 1 from negative values, where there is a shift, turns half up into half away. The last bit
 * shifted out does the rounding. */
FORCE_INLINE lanes lanes_rescale(lanes a, lanes multiplier, lanes exponent) {
    lanes high = lanes_mul_q31(a, multiplier);
    high = lanes_add(high, _mm256_srai_epi32(_mm256_and_si256(high, exponent), 31));
    const lanes lost = _mm256_srli_epi32(_mm256_sllv_epi32(high, lanes_add(exponent, lanes_of(32))), 31);
    return lanes_add(_mm256_srav_epi32(high, lanes_sub(lanes_of(0), exponent)), lost);
}

FORCE_INLINE __m128i load_half(const void *from) { return _mm_loadl_epi64((const __m128i *)from); }
FORCE_INLINE __m128i load_bytes(const void *from) { return _mm_loadu_si128((const __m128i *)from); }
FORCE_INLINE __m128i narrowed(lanes a) { return _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)); }

FORCE_INLINE lanes lanes_load_wide(const wide_value *from) { return _mm256_cvtepi16_epi32(load_bytes(from)); }
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) { _mm_storeu_si128((__m128i *)to, narrowed(a)); }

FORCE_INLINE lanes lanes_load_codes(const int8_t *from) {
    return _mm256_cvtepi8_epi32(_mm_xor_si128(load_half(from), _mm_set1_epi8(-128)));
}

FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    _mm_storel_epi64((__m128i *)to, _mm_xor_si128(_mm_packs_epi16(narrowed(a), narrowed(a)), _mm_set1_epi8(-128)));
}

/* Each vector holds two halves of the sums of four channels. */
FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    lanes own[4];
    UNROLL for (int i = 0; i < 4; i++) own[i] = lanes_of(0);
    for (const wide_value *end = x + depth; x != end; x += 4, w += 64) {
        const lanes inputs = _mm256_broadcastq_epi64(load_half(x));
        UNROLL for (int i = 0; i < 4; i++) {
            own[i] = lanes_add(own[i], _mm256_madd_epi16(inputs, _mm256_cvtepi8_epi16(load_bytes(w + 16 * i))));
        }
    }
    UNROLL for (int i = 0; i < 4; i += 2) {
        lanes_store(sums + 4 * i, _mm256_permute4x64_epi64(_mm256_hadd_epi32(own[i], own[i + 1]), 0xD8));
    }
}

/* The upper half of each input is zero, so a multiply-add of pairs is one product. */
FORCE_INLINE void multiply_add(lanes *sums, const int8_t *x, const int8_t *weights) {
    UNROLL for (int i = 0; i < 2; i++) {
        const lanes inputs = _mm256_cvtepu8_epi32(load_half(x + 8 * i));
        sums[i] = lanes_add(sums[i], _mm256_madd_epi16(inputs, _mm256_cvtepi8_epi32(load_half(weights + 8 * i))));
    }
}

FORCE_INLINE void keep_larger(int8_t *best, const int8_t *x) {
    _mm_storeu_si128((__m128i *)best, _mm_max_epu8(load_bytes(best), load_bytes(x)));
}
