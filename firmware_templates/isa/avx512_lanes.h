/* Lanes in 512-bit vectors. */
typedef __m512i lanes;
#define LANE_COUNT 16

FORCE_INLINE lanes lanes_load(const int32_t *from) { return _mm512_loadu_si512(from); }
FORCE_INLINE void lanes_store(int32_t *to, lanes a) { _mm512_storeu_si512(to, a); }
FORCE_INLINE lanes lanes_of(int32_t value) { return _mm512_set1_epi32(value); }
FORCE_INLINE lanes lanes_add(lanes a, lanes b) { return _mm512_add_epi32(a, b); }
FORCE_INLINE lanes lanes_sub(lanes a, lanes b) { return _mm512_sub_epi32(a, b); }
FORCE_INLINE lanes lanes_min(lanes a, lanes b) { return _mm512_min_epi32(a, b); }
FORCE_INLINE lanes lanes_max(lanes a, lanes b) { return _mm512_max_epi32(a, b); }
FORCE_INLINE lanes lanes_mul(lanes a, lanes b) { return _mm512_mullo_epi32(a, b); }
FORCE_INLINE lanes lanes_shift_right(lanes a, int bits) { return _mm512_srav_epi32(a, lanes_of(bits)); }

/* Without a shift there is only the first rounding. */
FORCE_INLINE lanes lanes_rescale(lanes a, lanes multiplier, lanes exponent) {
    const __m512i half = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32(a, multiplier), half);
    const __m512i odd = _mm512_add_epi64(_mm512_mul_epi32(_mm512_srli_epi64(a, 32), _mm512_srli_epi64(multiplier, 32)), half);
    const lanes once = _mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_slli_epi64(odd, 1));
    return _mm512_mask_mov_epi32(once, _mm512_test_epi32_mask(exponent, exponent), rescaled(a, multiplier, exponent, true));
}

FORCE_INLINE lanes lanes_load_wide(const wide_value *from) { return _mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)from)); }
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) { _mm256_storeu_si256((__m256i *)to, _mm512_cvtsepi32_epi16(a)); }
FORCE_INLINE lanes lanes_load_codes(const int8_t *from) { return lanes_sub(_mm512_cvtepu8_epi32(load_bytes(from)), lanes_of(128)); }
FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) { store_steps(to, a, 0); }

/* The upper half of each input is zero, so a multiply-add of pairs is one product. */
FORCE_INLINE void multiply_add(lanes *sums, const int8_t *x, const int8_t *weights) {
    *sums = lanes_add(*sums, _mm512_madd_epi16(_mm512_cvtepu8_epi32(load_bytes(x)), _mm512_cvtepi8_epi32(load_bytes(weights))));
}

#define store_block(output, sums, scales, zero) store_pixels(1, output, 0, sums, scales, zero)
