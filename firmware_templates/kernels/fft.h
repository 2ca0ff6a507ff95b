/* Many FFTs side by side: row n of the data holds sample n of BATCH separate signals. */
#ifndef RADARC_FFT_H
#define RADARC_FFT_H

#include "isa.h"

typedef int32_t batch_row[2][BATCH]; /* real parts, then imaginary parts */

#define ROW_WORDS (2 * BATCH)
#define EACH_LANE(i) for (int i = 0; i < BATCH; i += LANE_COUNT)

#ifndef lanes_two_products
#define lanes_two_products(a, x, b, y) lanes_add(lanes_mul_q31(a, x), lanes_mul_q31(b, y))
#endif

enum rotation { BY_NOTHING, BY_QUARTER, BY_TWIDDLE };

typedef struct {
    lanes real, imag;
} point;

FORCE_INLINE point load_point(const int32_t *from) {
    return (point){lanes_load(from), lanes_load(from + BATCH)};
}

FORCE_INLINE void store_point(int32_t *to, point a) {
    lanes_store(to, a.real);
    lanes_store(to + BATCH, a.imag);
}

FORCE_INLINE point sum_of(point a, point b) {
    return (point){lanes_add(a.real, b.real), lanes_add(a.imag, b.imag)};
}

FORCE_INLINE point turned_difference(enum rotation rotation, point a, point b, int32_t cosine,
                                     int32_t sine) {
    const lanes real = lanes_sub(a.real, b.real), imag = lanes_sub(a.imag, b.imag);
    if (rotation == BY_NOTHING) return (point){real, imag};
    if (rotation == BY_QUARTER) return (point){imag, lanes_sub(b.real, a.real)};
    return (point){lanes_two_products(real, lanes_of(cosine), imag, lanes_of(sine)),
                   lanes_two_products(imag, lanes_of(cosine), real, lanes_of(-sine))};
}

/* The butterflies of one stage that share a twiddle factor. */
FORCE_INLINE void butterflies(enum rotation rotation, batch_row *upper, const batch_row *end,
                              int half, const int32_t twiddle[2]) {
    const int32_t cosine = twiddle[0], sine = twiddle[1];
    for (ptrdiff_t left = end - (const batch_row *)upper, at = 0; at < left; at += 2 * half) {
        int32_t *first = (int32_t *)(upper + at), *second = (int32_t *)(upper + at + half);
        UNROLL EACH_LANE(i) {
            const point a = load_point(first + i), b = load_point(second + i);
            store_point(first + i, sum_of(a, b));
            store_point(second + i, turned_difference(rotation, a, b, cosine, sine));
        }
    }
}

/* A window's taps are under 1/2, so they may come first, where Arm's DSP code doubles them once. */
FORCE_INLINE point tapered(const int32_t *from, int stride, point still, int32_t weight) {
    return (point){
        lanes_mul_q31(lanes_of(weight), lanes_sub(lanes_load(from), still.real)),
        lanes_mul_q31(lanes_of(weight), lanes_sub(lanes_load(from + stride), still.imag))};
}

/* Takes `still` from `length` rows, windows and zero-pads them, and does the first stage, all in
 * one pass. In `rows`, which may be `data`, and in `still`, the parts are `stride` words apart. */
FORCE_INLINE void first_stage(batch_row *data, const int32_t *rows, const int32_t *still,
                              int stride, const int32_t *taper, int length, int size) {
    const int half = size / 2;
    const point zero = {lanes_of(0), lanes_of(0)};
    for (int k = 0; k < half; k++) {
        const int32_t cosine = twiddles[k * (LARGEST_FFT / size)][0];
        const int32_t sine = twiddles[k * (LARGEST_FFT / size)][1];
        const bool has_a = length >= half || k < length;
        const bool has_b = length == size || (length > half && k + half < length);
        const int32_t a_weight = has_a ? taper[k] : 0, b_weight = has_b ? taper[k + half] : 0;
        int32_t *first = (int32_t *)(data + k), *second = (int32_t *)(data + k + half);
        UNROLL EACH_LANE(i) {
            const point mean = {lanes_load(still + i), lanes_load(still + stride + i)};
            const point a =
                has_a ? tapered(rows + 2 * stride * k + i, stride, mean, a_weight) : zero;
            const point b =
                has_b ? tapered(rows + 2 * stride * (k + half) + i, stride, mean, b_weight) : zero;
            store_point(first + i, sum_of(a, b));
            store_point(second + i, turned_difference(BY_TWIDDLE, a, b, cosine, sine));
        }
    }
}

/* Two stages in one pass over the rows k, k + 4, k + 8 and k + 12 of every sixteen. With the
 * earlier stages, whose twiddle factors are no constants, this gains nothing on a Cortex-M. */
FORCE_INLINE void sixteenths(batch_row *data, int size, int k) {
    const int32_t *outer = twiddles[k * (LARGEST_FFT / 16)];
    const int32_t *inner = twiddles[k * (LARGEST_FFT / 8)];
    const int32_t cosine = outer[0], sine = outer[1];
    const enum rotation last = k == 0 ? BY_NOTHING : k == 2 ? BY_QUARTER : BY_TWIDDLE;
    for (int n = k; n < size; n += 16) {
        EACH_LANE(i) {
            int32_t *at = (int32_t *)(data + n) + i;
            const point a = load_point(at), c = load_point(at + 8 * ROW_WORDS);
            const point b = load_point(at + 4 * ROW_WORDS), d = load_point(at + 12 * ROW_WORDS);
            store_point(at, sum_of(sum_of(a, c), sum_of(b, d)));
            store_point(at + 4 * ROW_WORDS,
                        turned_difference(last, sum_of(a, c), sum_of(b, d), inner[0], inner[1]));
            const point e = turned_difference(k ? BY_TWIDDLE : BY_NOTHING, a, c, cosine, sine);
            const point f = turned_difference(k ? BY_TWIDDLE : BY_QUARTER, b, d, -sine, cosine);
            store_point(at + 8 * ROW_WORDS, sum_of(e, f));
            store_point(at + 12 * ROW_WORDS, turned_difference(last, e, f, inner[0], inner[1]));
        }
    }
}

/* The last two stages multiply by nothing but 1 and -j, so they share one pass. The four rows get
 * a bin from each quarter of the spectrum, and the middle two are often not wanted. */
FORCE_INLINE void last_stages(batch_row *data, bool middle) {
    int32_t *values = (int32_t *)data;
    UNROLL EACH_LANE(i) {
        lanes differences[2][2];
        UNROLL for (int part = 0; part < 2; part++) {
            int32_t *at = values + part * BATCH + i;
            const lanes a = lanes_load(at), b = lanes_load(at + ROW_WORDS);
            const lanes c = lanes_load(at + 2 * ROW_WORDS), d = lanes_load(at + 3 * ROW_WORDS);
            lanes_store(at, lanes_add(lanes_add(a, c), lanes_add(b, d)));
            if (middle) lanes_store(at + ROW_WORDS, lanes_sub(lanes_add(a, c), lanes_add(b, d)));
            differences[part][0] = lanes_sub(a, c);
            differences[part][1] = lanes_sub(b, d);
        }
        int32_t *third = values + 2 * ROW_WORDS + i, *fourth = third + ROW_WORDS;
        if (middle) lanes_store(third, lanes_add(differences[0][0], differences[1][1]));
        lanes_store(fourth, lanes_sub(differences[0][0], differences[1][1]));
        if (middle) lanes_store(third + BATCH, lanes_sub(differences[1][0], differences[0][1]));
        lanes_store(fourth + BATCH, lanes_add(differences[1][0], differences[0][1]));
    }
}

/* What follows `first_stage`: radix 2, decimation in frequency, unscaled and in place. The bins end
 * up in bit-reversed order, and those further than `reach` from bin 0 may be left unfinished. */
static void later_stages(batch_row *data, int size, int reach) {
    const batch_row *end = (const batch_row *)data + size;
    const bool paired = size > 16;
    for (int half = size / 4, step = 2 * LARGEST_FFT / size; half > (paired ? 8 : 2);
         half /= 2, step *= 2) {
        butterflies(BY_NOTHING, data, end, half, twiddles[0]);
        butterflies(BY_QUARTER, data + half / 2, end, half, twiddles[0]);
        for (int k = 1; k < half; k++) {
            if (2 * k != half) butterflies(BY_TWIDDLE, data + k, end, half, twiddles[k * step]);
        }
    }
    if (paired) {
        UNROLL for (int k = 0; k < 4; k++) sixteenths(data, size, k);
    }
    const int whole = 4 * reach > size ? size : 4; /* The first four rows hold bin size / 4. */
    for (int n = 0; n < whole; n += 4) last_stages(data + n, true);
    for (int n = whole; n < size; n += 4) last_stages(data + n, false);
}

#endif
