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

/* The butterflies of one stage that share a twiddle factor. */
FORCE_INLINE void butterflies(enum rotation rotation, batch_row *upper, const batch_row *end,
                              int half, const int32_t twiddle[2]) {
    const lanes cosine = lanes_of(twiddle[0]), sine = lanes_of(twiddle[1]);
    const lanes minus_sine = lanes_of(-twiddle[1]);
    for (ptrdiff_t left = end - (const batch_row *)upper, at = 0; at < left; at += 2 * half) {
        int32_t *a = (int32_t *)(upper + at), *b = (int32_t *)(upper + at + half);
        UNROLL EACH_LANE(i) {
            const lanes a_real = lanes_load(a + i), a_imag = lanes_load(a + BATCH + i);
            const lanes b_real = lanes_load(b + i), b_imag = lanes_load(b + BATCH + i);
            const lanes real = lanes_sub(a_real, b_real), imag = lanes_sub(a_imag, b_imag);
            lanes_store(a + i, lanes_add(a_real, b_real));
            lanes_store(a + BATCH + i, lanes_add(a_imag, b_imag));
            if (rotation == BY_NOTHING) {
                lanes_store(b + i, real);
                lanes_store(b + BATCH + i, imag);
            } else if (rotation == BY_QUARTER) {
                lanes_store(b + i, imag);
                lanes_store(b + BATCH + i, lanes_sub(b_real, a_real));
            } else {
                lanes_store(b + i, lanes_two_products(real, cosine, imag, sine));
                lanes_store(b + BATCH + i,
                            lanes_two_products(imag, cosine, real, minus_sine));
            }
        }
    }
}

/* The last two stages multiply by nothing but 1 and -j, so they share one pass. */
FORCE_INLINE void last_stages(batch_row *data) {
    int32_t *values = (int32_t *)data;
    UNROLL EACH_LANE(i) {
        lanes differences[2][2];
        UNROLL for (int part = 0; part < 2; part++) {
            int32_t *at = values + part * BATCH + i;
            const lanes a = lanes_load(at), b = lanes_load(at + ROW_WORDS);
            const lanes c = lanes_load(at + 2 * ROW_WORDS), d = lanes_load(at + 3 * ROW_WORDS);
            lanes_store(at, lanes_add(lanes_add(a, c), lanes_add(b, d)));
            lanes_store(at + ROW_WORDS, lanes_sub(lanes_add(a, c), lanes_add(b, d)));
            differences[part][0] = lanes_sub(a, c);
            differences[part][1] = lanes_sub(b, d);
        }
        int32_t *third = values + 2 * ROW_WORDS + i, *fourth = third + ROW_WORDS;
        lanes_store(third, lanes_add(differences[0][0], differences[1][1]));
        lanes_store(fourth, lanes_sub(differences[0][0], differences[1][1]));
        lanes_store(third + BATCH, lanes_sub(differences[1][0], differences[0][1]));
        lanes_store(fourth + BATCH, lanes_add(differences[1][0], differences[0][1]));
    }
}

/* Radix 2, decimation in frequency, unscaled and in place. The rows from `length` on are taken
 * as zero, and the bins end up in bit-reversed order. */
static void fft(batch_row *data, int length, int size) {
    for (int n = length; n < size; n++) {
        EACH_LANE(i) {
            lanes_store(data[n][0] + i, lanes_of(0));
            lanes_store(data[n][1] + i, lanes_of(0));
        }
    }
    const batch_row *end = (const batch_row *)data + size;
    for (int half = size / 2, step = LARGEST_FFT / size; half > 2; half /= 2, step *= 2) {
        butterflies(BY_NOTHING, data, end, half, twiddles[0]);
        for (int k = 1; k < half; k++) {
            if (2 * k == half) {
                butterflies(BY_QUARTER, data + k, end, half, twiddles[0]);
            } else {
                butterflies(BY_TWIDDLE, data + k, end, half, twiddles[k * step]);
            }
        }
    }
    for (int n = 0; n < size; n += 4) last_stages(data + n);
}

#endif
