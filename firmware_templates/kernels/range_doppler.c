/* I and Q of chirps without a pause, to a range-Doppler matrix on a fixed logarithmic scale.
 *
 * Nothing can overflow. A sample is scaled to below 2^29, and each window's taps sum to under 1/2. */
#include "frontend_tables.h"

#include "doppler.h"
#include "images.h"
#include "stream.h"

#define CHIRPS_KEPT (WINDOW_HOPS * CHIRPS)
#define CHIRPS_EARLIER (CHIRPS_KEPT - CHIRPS)

static void transform_chirps(state *s, int first, int count) {
    for (int c = count; c < BATCH; c++) {
        s->means[0][c] = s->means[1][c] = 0;
        for (int n = 0; n < SAMPLES; n++) s->work.fft[n][0][c] = s->work.fft[n][1][c] = 0;
    }
    range_fft(s);
    for (int c = 0; c < count; c++) {
        int32_t(*kept)[RANGE_BINS] = s->spectra[CHIRPS_EARLIER + first + c];
        for (int bin = 0; bin < RANGE_BINS; bin++) {
            UNROLL for (int part = 0; part < 2; part++) kept[part][bin] = s->work.fft[range_places[bin]][part][c];
        }
    }
}

static void draw_matrix(state *s) {
    add_doppler(s, s->sums, s->spectra + CHIRPS_KEPT - matrix_plan.length, s->nothing, &matrix_plan);
    keep_hop(s->work.logs, s->sums, DOPPLER_POOL);
    uint32_t highest = 0;
    begin_update(s);
    for (int i = 0; i < PIXELS; i++) {
        const uint32_t level = level_of(s->work.logs[i]);
        const uint32_t code = level < LEVEL_FLOOR ? 0 : (level - LEVEL_FLOOR) >> LEVEL_SHIFT;
        s->window.images[0][i] = (int8_t)((int32_t)(code < 255 ? code : 255) - 128);
        if (level > highest) highest = level;
    }
    s->window.contrast = highest;
    end_update(s);
}

static void finish_frame(state *s) {
    int32_t *words = (int32_t *)s->spectra;
    count_frame(s);
    if (count_hop(s)) draw_matrix(s);
    for (int i = 0; i < CHIRPS_EARLIER * SPECTRUM_WORDS; i += LANE_COUNT) {
        lanes_store(words + i, lanes_load(words + CHIRPS * SPECTRUM_WORDS + i));
    }
}

static void take_chirp(state *s, const uint16_t *chirp) {
    const int index = s->chirp, slot = index % BATCH;
    if (index == 0) check_first_chirp(s, chirp);
    UNROLL for (int part = 0; part < 2; part++) {
        uint32_t total = 0;
        for (int n = 0; n < SAMPLES; n++) {
            const int32_t value = chirp[2 * n + part] & ADC_MAX;
            total += (uint32_t)value;
            s->work.fft[n][part][slot] = value << IQ_SHIFT;
        }
        s->means[part][slot] = (int32_t)(((uint64_t)total << IQ_SHIFT) / SAMPLES);
    }
    count_chirp(s, chirp);
    if (slot + 1 == BATCH || s->chirp == 0) transform_chirps(s, index - slot, slot + 1);
    if (s->chirp == 0) finish_frame(s);
}
