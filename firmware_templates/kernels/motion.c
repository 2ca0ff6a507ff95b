/* ADC samples to a macro and a micro range-Doppler image, in integers alone.
 *
 * Nothing can overflow. A chirp is scaled to below 2^29, and the absolute taps of each filter sum
 * to at most 1, or to 1/2 where a sum or difference of two values goes with it. */
#include "frontend_tables.h"

#include "doppler.h"
#include "images.h"
#include "stream.h"

#define GROUP_LENGTH (CHIRPS / CHIRP_GROUPS)
#define STACKED (STACKED_FRAMES * CHIRP_GROUPS)

/* The range FFT of the waiting chirps. Two real chirps share one complex FFT. */
static void transform_chirps(state *s, int first, int count) {
    batch_row *data = s->work.fft;
    for (int c = count; c < 2 * BATCH; c++) {
        s->means[c % 2][c / 2] = 0;
        for (int n = 0; n < SAMPLES; n++) data[n][c % 2][c / 2] = 0;
    }
    range_fft(s);
    for (int c = 0; c < count; c += 2) {
        int32_t(*even)[RANGE_BINS] = s->spectra[first + c], (*odd)[RANGE_BINS] = s->spectra[first + c + 1];
        for (int bin = 0; bin < RANGE_BINS; bin++) {
            int32_t(*own)[BATCH] = data[range_places[bin][0]], (*mirror)[BATCH] = data[range_places[bin][1]];
            const int32_t real = own[0][c / 2], imag = own[1][c / 2];
            const int32_t mirror_real = mirror[0][c / 2], mirror_imag = mirror[1][c / 2];
            even[0][bin] = real + mirror_real;
            even[1][bin] = imag - mirror_imag;
            odd[0][bin] = imag + mirror_imag;
            odd[1][bin] = mirror_real - real;
        }
    }
}

/* The weighted sum of `count` spectra. A step of 0 gives them all the same weight. */
NO_INLINE void weigh(int32_t *result, spectrum *spectra, int count, const int32_t *weights, int step) {
    enum { SUMS = 4 }; /* More would not fit a Cortex-M's registers. */
    _Static_assert(SPECTRUM_WORDS % (SUMS * LANE_COUNT) == 0, "a spectrum is whole groups of sums");
    for (int word = 0; word < SPECTRUM_WORDS; word += SUMS * LANE_COUNT) {
        lanes sums[SUMS];
        UNROLL for (int i = 0; i < SUMS; i++) sums[i] = lanes_of(0);
        for (int n = 0; n < count; n++) {
            const int32_t *values = (const int32_t *)(spectra + n) + word;
            const lanes weight = lanes_of(weights[n * step]);
            UNROLL for (int i = 0; i < SUMS; i++) {
                sums[i] = lanes_add(sums[i], lanes_mul_q31(lanes_load(values + i * LANE_COUNT), weight));
            }
        }
        UNROLL for (int i = 0; i < SUMS; i++) lanes_store(result + word + i * LANE_COUNT, sums[i]);
    }
}

/* Sinc-filters the frame onto the stack, unless it repeats a frame that is there. */
static bool stack_frame(state *s) {
    enum { WORDS = CHIRP_GROUPS * SPECTRUM_WORDS };
    int32_t *filtered = (int32_t *)s->work.filtered, *stack = (int32_t *)s->stack;
    for (int g = 0; g < CHIRP_GROUPS; g++) {
        weigh(filtered + g * SPECTRUM_WORDS, s->spectra + g * GROUP_LENGTH, GROUP_LENGTH, sinc_filter, 1);
    }
    for (int frame = 0; s->started && frame < STACKED_FRAMES; frame++) {
        int same = 0;
        while (same < WORDS && stack[frame * WORDS + same] == filtered[same]) same++;
        if (same == WORDS) return false;
    }
    for (int frame = 0; frame < STACKED_FRAMES; frame++) {
        int32_t *kept = stack + frame * WORDS;
        /* The first frame stands in for those before it. */
        const int32_t *newer = s->started && frame < STACKED_FRAMES - 1 ? kept + WORDS : filtered;
        for (int i = 0; i < WORDS; i += LANE_COUNT) lanes_store(kept + i, lanes_load(newer + i));
    }
    return true;
}

static void finish_hop(state *s) {
    keep_hop(s->hops[0][s->hop], s->macro_sums, DOPPLER_POOL);
    keep_hop(s->hops[1][s->hop], s->micro_sums, 1);
    if (!count_hop(s)) return;
    begin_update(s);
    draw_image(s->window.images[0], s->hops[0], s->work.logs);
    s->window.contrast = draw_image(s->window.images[1], s->hops[1], s->work.logs);
    end_update(s);
}

static void add_frame(state *s) {
    int32_t *mean = (int32_t *)s->mean, *background = (int32_t *)s->background;

    weigh(mean, s->stack, STACKED, &stack_mean_weight, 0);
    add_doppler(s, s->micro_sums, s->stack, s->mean, &micro_plan);

    weigh(mean, s->stack + STACKED - CHIRP_GROUPS, CHIRP_GROUPS, &frame_mean_weight, 0);
    for (int i = 0; !s->started && i < SPECTRUM_WORDS; i++) background[i] = mean[i];
    add_doppler(s, s->macro_sums, s->spectra, s->background, &macro_plan);
    for (int i = 0; i < SPECTRUM_WORDS; i++) background[i] += (mean[i] - background[i]) >> MTI_SHIFT;
    s->started = true;
}

static void finish_frame(state *s) {
    /* A faulty frame is left out: its step would ring in the filters and look like motion. */
    s->frame_unhealthy = s->frame_unhealthy || !stack_frame(s);
    if (!s->frame_unhealthy) add_frame(s);
    if (count_frame(s)) finish_hop(s);
}

static void take_chirp(state *s, const uint16_t *chirp) {
    const int index = s->chirp, slot = index % (2 * BATCH);
    uint32_t total = 0;
    UNROLL for (int n = 0; n < SAMPLES; n++) {
        const int32_t value = combined(chirp + n * RX);
        total += (uint32_t)value;
        s->work.fft[n][slot % 2][slot / 2] = value << SAMPLE_SHIFT;
    }
    s->means[slot % 2][slot / 2] = (int32_t)(((uint64_t)total << SAMPLE_SHIFT) / SAMPLES);
    count_chirp(s, chirp);
    if (slot + 1 == 2 * BATCH || s->chirp == 0) transform_chirps(s, index - slot, slot + 1);
    if (s->chirp == 0) finish_frame(s);
}
