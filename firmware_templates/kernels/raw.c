/* ADC samples as they are, less their mean and the sensor's own leakage, in int8. */
#include "frontend_tables.h"

#include "logarithm.h"
#include "stream.h"

/* Turns sums of `count` chirps into sixteenths of a count, in place. */
static void to_levels(int32_t *values, int count) {
    for (int rx = 0; rx < RX; rx++) {
        int32_t total = 0;
        for (int i = rx; i < CHIRP_LENGTH; i += RX) total += values[i] = (values[i] << FRACTION_BITS) / count;
        for (int i = rx; i < CHIRP_LENGTH; i += RX) values[i] -= total / SAMPLES + leakage[i];
    }
}

static void to_codes(int8_t *codes, const int32_t *levels, int count) {
    for (int i = 0; i < count; i++) {
        const int32_t code = (levels[i] + (1 << (CODE_SHIFT - 1))) >> CODE_SHIFT;
        codes[i] = (int8_t)(code < -128 ? -128 : code > 127 ? 127 : code);
    }
}

static bool has_a_flat_antenna(const int32_t *sums) {
    for (int rx = 0; rx < RX; rx++) {
        int32_t lowest = INT32_MAX, highest = 0;
        for (int i = rx; i < CHIRP_LENGTH; i += RX) {
            if (sums[i] < lowest) lowest = sums[i];
            if (sums[i] > highest) highest = sums[i];
        }
        if (highest - lowest <= DEAD_SWING * CHIRPS) return true;
    }
    return false;
}

/* The contrast is how much the near echoes changed over the window: a face is never quite still. */
static void finish_frame(state *s) {
    int32_t *echoes = s->near_echoes[s->hop];
    const int32_t *oldest = s->near_echoes[(s->hop + 1) % WINDOW_HOPS];
    uint64_t energy = 0;
    s->frame_unhealthy |= has_a_flat_antenna(s->sums);
    to_levels(s->sums, CHIRPS);
    for (int i = 0; i < NEAR_LENGTH * RX; i++) {
        const int32_t *first = s->sums + i / RX * NEAR_STRIDE * RX + i % RX;
        int32_t sum = 0;
        for (int tap = 0; tap < NEAR_TAPS; tap++) sum += near_taps[tap] * first[tap * RX];
        echoes[i] = sum >> TAP_BITS;
        energy += (uint64_t)((int64_t)(echoes[i] - oldest[i]) * (echoes[i] - oldest[i]));
    }
    count_frame(s);
    if (!count_hop(s)) return;
    begin_update(s);
#if NEAR_ONLY
    to_codes(s->window.images[0], echoes, NEAR_LENGTH * RX);
#else
    for (int i = 0; i < CHIRPS * CHIRP_LENGTH; i++) s->window.images[0][i] = s->codes[i];
#endif
    s->window.contrast = level_of(pack(energy / (NEAR_LENGTH * RX) + 1)) / 2;
    end_update(s);
}

static void take_chirp(state *s, const uint16_t *chirp) {
    if (s->chirp == 0) {
        check_first_chirp(s, chirp);
        for (int i = 0; i < CHIRP_LENGTH; i++) s->sums[i] = 0;
    }
    for (int i = 0; i < CHIRP_LENGTH; i++) s->sums[i] += chirp[i] & ADC_MAX;
#if !NEAR_ONLY
    for (int i = 0; i < CHIRP_LENGTH; i++) s->work.levels[i] = chirp[i] & ADC_MAX;
    to_levels(s->work.levels, 1);
    to_codes(s->codes + s->chirp * CHIRP_LENGTH, s->work.levels, CHIRP_LENGTH);
#endif
    count_chirp(s, chirp);
    if (s->chirp == 0) finish_frame(s);
}
