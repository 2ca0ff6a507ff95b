/* The range FFT, and the magnitudes of the Doppler FFT. */
#ifndef RADARC_DOPPLER_H
#define RADARC_DOPPLER_H

#include "fft.h"

/* One complex value for each range bin. */
typedef int32_t spectrum[2][RANGE_BINS];
#define SPECTRUM_WORDS (2 * RANGE_BINS)

/* Of the chirps that wait in the work area, less their means. */
FORCE_INLINE void range_fft(state *s) {
    batch_row *data = s->work.fft;
    for (int n = 0; n < SAMPLES; n++) {
        const lanes weight = lanes_of(range_window[n]);
        UNROLL for (int part = 0; part < 2; part++) {
            UNROLL EACH_LANE(i) {
                const lanes centred = lanes_sub(lanes_load(data[n][part] + i), lanes_load(s->means[part] + i));
                lanes_store(data[n][part] + i, lanes_mul_q31(centred, weight));
            }
        }
    }
    fft(data, SAMPLES, RANGE_FFT);
}

/* Close to the magnitude: the largest of a few straight lines through the first octant. */
FORCE_INLINE lanes magnitude(lanes real, lanes imag) {
    const lanes a = lanes_abs(real), b = lanes_abs(imag);
    const lanes larger = lanes_max(a, b), smaller = lanes_min(a, b);
    lanes best = lanes_of(0);
    UNROLL for (int line = 0; line < MAGNITUDE_LINES; line++) {
        const lanes height = lanes_two_products(larger, lanes_of(magnitude_lines[line][0]), smaller, lanes_of(magnitude_lines[line][1]));
        best = line ? lanes_max(best, height) : height;
    }
    return best;
}

/* Takes `still` from a series of spectra, and adds the magnitudes of its Doppler FFT to `sums`. */
static void add_doppler(state *s, int32_t (*sums)[RANGE_BINS], spectrum *series, spectrum still,
                        const doppler_plan *plan) {
    batch_row *data = s->work.fft;
    for (int bin = 0; bin < RANGE_BINS; bin += BATCH) {
        for (int n = 0; n < plan->length; n++) {
            const lanes weight = lanes_of(plan->window[n]);
            UNROLL for (int part = 0; part < 2; part++) {
                UNROLL EACH_LANE(i) {
                    const lanes moving =
                        lanes_sub(lanes_load(series[n][part] + bin + i), lanes_load(still[part] + bin + i));
                    lanes_store(data[n][part] + i, lanes_mul_q31(moving, weight));
                }
            }
        }
        fft(data, plan->length, plan->size);
        for (int column = 0; column < plan->columns; column++) {
            int32_t(*values)[BATCH] = data[plan->places[column]], *sum = sums[column] + bin;
            EACH_LANE(i) {
                const lanes size = magnitude(lanes_load(values[0] + i), lanes_load(values[1] + i));
                lanes_store(sum + i, lanes_add(lanes_load(sum + i), size));
            }
        }
    }
}

#endif
