/* Lanes in 256-bit vectors. */
typedef __m256i lanes;
#define LANE_COUNT 8

FORCE_INLINE lanes lanes_load(const int32_t *from) {
    return _mm256_loadu_si256((const lanes *)from);
}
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
FORCE_INLINE lanes lanes_shift_right(lanes a, int bits) { return _mm256_srai_epi32(a, bits); }

/* Taking 1 from negative values, where there is a shift, turns half up into half away. The last bit
 * shifted out does the rounding. */
FORCE_INLINE lanes lanes_rescale(lanes a, lanes multiplier, lanes exponent) {
    lanes high = lanes_mul_q31(a, multiplier);
    high = lanes_add(high, _mm256_srai_epi32(_mm256_and_si256(high, exponent), 31));
    const lanes lost =
        _mm256_srli_epi32(_mm256_sllv_epi32(high, lanes_add(exponent, lanes_of(32))), 31);
    return lanes_add(_mm256_srav_epi32(high, lanes_sub(lanes_of(0), exponent)), lost);
}

FORCE_INLINE __m128i narrowed(lanes a) {
    return _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
}

FORCE_INLINE lanes lanes_load_wide(const wide_value *from) {
    return _mm256_cvtepi16_epi32(load_bytes(from));
}
FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) {
    _mm_storeu_si128((__m128i *)to, narrowed(a));
}

FORCE_INLINE lanes lanes_load_codes(const int8_t *from) {
    return _mm256_cvtepi8_epi32(_mm_xor_si128(load_half(from), _mm_set1_epi8(-128)));
}

FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    _mm_storel_epi64((__m128i *)to,
                     _mm_xor_si128(_mm_packs_epi16(narrowed(a), narrowed(a)), _mm_set1_epi8(-128)));
}

/* The upper half of each input is zero, so a multiply-add of pairs is one product. */
FORCE_INLINE void multiply_add(lanes *sums, const int8_t *x, const int8_t *weights) {
    UNROLL for (int i = 0; i < 2; i++) {
        const lanes inputs = _mm256_cvtepu8_epi32(load_half(x + 8 * i));
        sums[i] = lanes_add(
            sums[i], _mm256_madd_epi16(inputs, _mm256_cvtepi8_epi32(load_half(weights + 8 * i))));
    }
}
