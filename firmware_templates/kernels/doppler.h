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
    first_stage(data, (int32_t *)data, (int32_t *)s->means, BATCH, range_taper, SAMPLES, RANGE_FFT);
    later_stages(data, RANGE_FFT, RANGE_BINS);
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

NO_INLINE void add_magnitudes(int32_t *sums, batch_row *data, const uint16_t *places, int columns) {
    for (int column = 0; column < columns; column++) {
        int32_t(*values)[BATCH] = data[places[column]], *sum = sums + column * RANGE_BINS;
        UNROLL EACH_LANE(i) {
            const lanes size = magnitude(lanes_load(values[0] + i), lanes_load(values[1] + i));
            lanes_store(sum + i, lanes_add(lanes_load(sum + i), size));
        }
    }
}

/* Takes `still` from a series of spectra, and adds the magnitudes of its Doppler FFT to `sums`. */
FORCE_INLINE void add_doppler(state *s, int32_t (*sums)[RANGE_BINS], spectrum *series, spectrum still,
                              const doppler_plan *plan) {
    batch_row *data = s->work.fft;
    const int reach = plan->columns / 2 + plan->columns / IMAGE_COLUMNS / 2; /* Pooling leans left. */
    for (int bin = 0; bin < RANGE_BINS; bin += BATCH) {
        first_stage(data, (int32_t *)series + bin, (int32_t *)still + bin, RANGE_BINS, plan->window, plan->length, plan->size);
        later_stages(data, plan->size, reach);
        add_magnitudes((int32_t *)sums + bin, data, plan->places, plan->columns);
    }
}

#endif
