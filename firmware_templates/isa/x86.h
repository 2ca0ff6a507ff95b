/* What the AVX2 and AVX-512 kernels share. */
#include <immintrin.h>

#include "scalar.h"

FORCE_INLINE int32_t load_word(const int8_t *from) {
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return word;
}

FORCE_INLINE __m128i load_half(const void *from) { return _mm_loadl_epi64((const __m128i *)from); }
FORCE_INLINE __m128i load_bytes(const void *from) { return _mm_loadu_si128((const __m128i *)from); }

/* The 32 weights of a step's first eight channels, or of its last eight. */
FORCE_INLINE __m256i load_weights(const int8_t *weights, int half, bool packed) {
    if (!packed) return _mm256_loadu_si256((const __m256i *)weights + half);
    const __m256i pairs = _mm256_loadu_si256((const __m256i *)weights), sign = _mm256_set1_epi8(8);
    const __m256i own =
        _mm256_and_si256(half ? _mm256_srli_epi16(pairs, 4) : pairs, _mm256_set1_epi8(15));
    return _mm256_sub_epi8(_mm256_xor_si256(own, sign), sign);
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
/* A shuffle for each sixteenth of the table, and a tree of choices by the index's upper bits. */
FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    for (; count >= 32; count -= 32, values += 32) {
        const __m256i index = _mm256_loadu_si256((const __m256i *)values);
        const __m256i place = _mm256_and_si256(index, _mm256_set1_epi8(15));
        __m256i waiting[5];
        UNROLL for (int i = 0; i < 16; i++) {
            const __m256i part = _mm256_broadcastsi128_si256(load_bytes(table + 16 * i));
            __m256i found = _mm256_shuffle_epi8(part, place);
            const int level = __builtin_ctz(~(unsigned)i);
            UNROLL for (int bit = 0; bit < level; bit++) {
                found = _mm256_blendv_epi8(waiting[bit], found, _mm256_slli_epi16(index, 3 - bit));
            }
            waiting[level] = found;
        }
        _mm256_storeu_si256((__m256i *)values, waiting[4]);
    }
    scalar_look_up(values, count, table);
}
#endif

/* Each vector holds two halves of the sums of four channels. */
FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    __m256i own[4];
    UNROLL for (int i = 0; i < 4; i++) own[i] = _mm256_setzero_si256();
    for (const wide_value *end = x + depth; x != end; x += 4, w += 64) {
        const __m256i inputs = _mm256_broadcastq_epi64(load_half(x));
        UNROLL for (int i = 0; i < 4; i++) {
            own[i] = _mm256_add_epi32(
                own[i], _mm256_madd_epi16(inputs, _mm256_cvtepi8_epi16(load_bytes(w + 16 * i))));
        }
    }
    UNROLL for (int i = 0; i < 4; i += 2) {
        _mm256_storeu_si256((__m256i *)(sums + 4 * i),
                            _mm256_permute4x64_epi64(_mm256_hadd_epi32(own[i], own[i + 1]), 0xD8));
    }
}

FORCE_INLINE void keep_larger(int8_t *best, const int8_t *x) {
    _mm_storeu_si128((__m128i *)best, _mm_max_epu8(load_bytes(best), load_bytes(x)));
}
