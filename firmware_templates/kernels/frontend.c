/* ADC samples to a macro and a micro range-Doppler image, in integers alone.
 *
 * Nothing can overflow. A chirp is scaled to below 2^29, and the absolute taps of each filter sum
 * to at most 1, or to 1/2 where a sum or difference of two values goes with it. */
#include <stdatomic.h>

#include "frontend_tables.h"

#include "fft.h"
#include "images.h"

#define CHIRP_SAMPLES (RX * SAMPLES)
#define GROUP_CHIRPS (CHIRPS / CHIRP_GROUPS)
#define STACKED (STACKED_FRAMES * CHIRP_GROUPS)

FORCE_INLINE int32_t combined(const uint16_t *antennas) {
    int32_t sum = 0;
    UNROLL for (int rx = 0; rx < RX; rx++) sum += antennas[rx];
    return sum & ((1 << (29 - SAMPLE_SHIFT)) - 1); /* changes nothing unless samples exceed 12 bits */
}

static bool is_flat_or_saturated(const uint16_t *chirp) {
    int32_t lowest = INT32_MAX, highest = 0, at_rail = 0;
    for (int n = 0; n < SAMPLES; n++) {
        const int32_t value = combined(chirp + n * RX);
        if (value < lowest) lowest = value;
        if (value > highest) highest = value;
    }
    for (int i = 0; i < CHIRP_SAMPLES; i++) at_rail += (uint16_t)(chirp[i] - 1) >= ADC_MAX - 1;
    return highest - lowest <= DEAD_SWING * RX || at_rail * SATURATED_SHARE >= CHIRP_SAMPLES;
}

/* The range FFT of the waiting chirps. Two real chirps share one complex FFT. */
static void transform_chirps(state *s, int first, int count) {
    batch_row *data = s->work.fft;
    for (int c = count; c < 2 * BATCH; c++) {
        s->means[c % 2][c / 2] = 0;
        for (int n = 0; n < SAMPLES; n++) data[n][c % 2][c / 2] = 0;
    }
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

/* One complex value for each range bin. */
typedef int32_t spectrum[2][RANGE_BINS];
#define SPECTRUM_WORDS (2 * RANGE_BINS)

/* The weighted sum of `count` spectra. A step of 0 gives them all the same weight. */
static void weigh(int32_t *result, spectrum *spectra, int count, const int32_t *weights, int step) {
    for (int i = 0; i < SPECTRUM_WORDS; i += LANE_COUNT) {
        lanes sum = lanes_of(0);
        for (int n = 0; n < count; n++) {
            const lanes values = lanes_load((const int32_t *)(spectra + n) + i);
            sum = lanes_add(sum, lanes_mul_q31(values, lanes_of(weights[n * step])));
        }
        lanes_store(result + i, sum);
    }
}

/* Sinc-filters the frame onto the stack, unless it repeats a frame that is there. */
static bool stack_frame(state *s) {
    enum { WORDS = CHIRP_GROUPS * SPECTRUM_WORDS };
    int32_t *filtered = (int32_t *)s->work.filtered, *stack = (int32_t *)s->stack;
    for (int g = 0; g < CHIRP_GROUPS; g++) {
        weigh(filtered + g * SPECTRUM_WORDS, s->spectra + g * GROUP_CHIRPS, GROUP_CHIRPS, sinc_filter, 1);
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

/* `sequence` is odd while the window changes, so a reader can tell that its copy is torn. */
static void publish_window(state *s) {
    s->sequence++;
    atomic_thread_fence(memory_order_release);
    draw_image(s->window.images[0], s->hops[0], s->work.logs);
    s->window.contrast = draw_image(s->window.images[1], s->hops[1], s->work.logs);
    s->window.frame = s->frames - 1;
    s->window.fault = s->tainted_hops > 0;
    atomic_thread_fence(memory_order_release);
    s->sequence++;
}

static void finish_hop(state *s) {
    keep_hop(s->hops[0][s->hop], s->macro_sums, DOPPLER_POOL);
    keep_hop(s->hops[1][s->hop], s->micro_sums, 1);
    if (FAULTY_SHARE * s->faulty_frames >= HOP_FRAMES) {
        s->tainted_hops = WINDOW_HOPS;
    } else if (s->tainted_hops) {
        s->tainted_hops--;
    }
    s->frames_in_hop = s->faulty_frames = 0;
    if (++s->hop == WINDOW_HOPS) {
        s->hop = 0;
        s->window_full = true;
    }
    if (s->window_full) publish_window(s);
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
    if (!s->frame_unhealthy && stack_frame(s)) {
        add_frame(s);
    } else {
        s->faulty_frames++;
    }
    s->frame_unhealthy = false;
    s->frames++;
    if (++s->frames_in_hop == HOP_FRAMES) finish_hop(s);
}

static void take_chirp(state *s, const uint16_t *chirp) {
    const int index = s->chirp, slot = index % (2 * BATCH);
    uint32_t total = 0;
    for (int n = 0; n < SAMPLES; n++) {
        const int32_t value = combined(chirp + n * RX);
        total += (uint32_t)value;
        s->work.fft[n][slot % 2][slot / 2] = value << SAMPLE_SHIFT;
    }
    s->means[slot % 2][slot / 2] = (int32_t)(((uint64_t)total << SAMPLE_SHIFT) / SAMPLES);
    if (index % CHECKED_CHIRP_STEP == 0 || index == CHIRPS - 1) {
        s->frame_unhealthy |= is_flat_or_saturated(chirp);
    }

    s->chirp = index + 1 < CHIRPS ? index + 1 : 0;
    if (slot + 1 == 2 * BATCH || s->chirp == 0) transform_chirps(s, index - slot, slot + 1);
    if (s->chirp == 0) finish_frame(s);
}

static status pending(const state *s) { return s->sequence != s->decided ? DECISION_DUE : STATUS_OK; }

void PUBLIC(reset)(state *s) {
    unsigned char *bytes = (unsigned char *)s;
    for (size_t i = 0; i < sizeof *s; i++) bytes[i] = 0;
}

status PUBLIC(push)(state *s, const uint16_t *samples, size_t count) {
    while (count) {
        const size_t room = CHIRP_SAMPLES - (size_t)s->partial_count, taken = count < room ? count : room;
        if (taken == CHIRP_SAMPLES) {
            take_chirp(s, samples);
        } else {
            for (size_t i = 0; i < taken; i++) s->partial[(size_t)s->partial_count + i] = samples[i];
            s->partial_count = taken == room ? 0 : s->partial_count + (int32_t)taken;
            if (taken == room) take_chirp(s, s->partial);
        }
        samples += taken;
        count -= taken;
    }
    return pending(s);
}

status PUBLIC(push_packed)(state *s, const uint8_t *bytes, size_t count) {
    uint16_t samples[32];
    size_t unpacked = 0;
    for (size_t i = 0; i < count; i++) {
        s->packed_bits = s->packed_bits << 8 | bytes[i];
        s->packed_count += 8;
        if (s->packed_count >= 12) {
            s->packed_count -= 12;
            samples[unpacked++] = (uint16_t)(s->packed_bits >> s->packed_count & ADC_MAX);
        }
        if (unpacked == sizeof samples / sizeof *samples || i + 1 == count) {
            PUBLIC(push)(s, samples, unpacked);
            unpacked = 0;
        }
    }
    return pending(s);
}

void PUBLIC(drop_frame)(state *s) {
    s->partial_count = s->packed_count = s->chirp = 0;
    s->frame_unhealthy = false;
}
