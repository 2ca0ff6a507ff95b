/* What every front end shares: cutting the stream into chirps, and watching the sensor's health. */
#ifndef RADARC_STREAM_H
#define RADARC_STREAM_H

#include <stdatomic.h>

#include "isa.h"

#define CHIRP_LENGTH (RX * SAMPLES)

/* Each front end has its own. */
static void take_chirp(state *s, const uint16_t *chirp);

FORCE_INLINE int32_t combined(const uint16_t *antennas) {
    int32_t sum = 0;
    UNROLL for (int rx = 0; rx < RX; rx++) sum += antennas[rx];
    return sum & COMBINED_MASK; /* changes nothing unless samples exceed 12 bits */
}

static bool is_flat_or_saturated(const uint16_t *chirp) {
    int32_t lowest = INT32_MAX, highest = 0, at_rail = 0;
    for (int n = 0; n < SAMPLES; n++) {
        const int32_t value = combined(chirp + n * RX);
        if (value < lowest) lowest = value;
        if (value > highest) highest = value;
    }
    for (int i = 0; i < CHIRP_LENGTH; i++) at_rail += (uint16_t)(chirp[i] - 1) >= ADC_MAX - 1;
    return highest - lowest <= DEAD_SWING * RX || at_rail * SATURATED_SHARE >= CHIRP_LENGTH;
}

/* Checks some chirps, and moves on to the next. */
FORCE_INLINE void count_chirp(state *s, const uint16_t *chirp) {
    if (s->chirp % CHECKED_CHIRP_STEP == 0 || s->chirp == CHIRPS - 1) {
        s->frame_unhealthy |= is_flat_or_saturated(chirp);
    }
    s->chirp = s->chirp + 1 < CHIRPS ? s->chirp + 1 : 0;
}

/* A stuck sensor starts a frame just as it did one of the last few. */
FORCE_INLINE void check_first_chirp(state *s, const uint16_t *chirp) {
    uint32_t hash = 0;
    for (int i = 0; i < CHIRP_LENGTH; i++) hash = (hash + chirp[i]) * HASH_FACTOR;
    s->frame_unhealthy = false;
    for (int i = 0; i < HASHED_FRAMES; i++) s->frame_unhealthy |= hash == s->hashes[i];
    s->hashes[s->frames % HASHED_FRAMES] = hash;
}

/* True if the hop is over. */
FORCE_INLINE bool count_frame(state *s) {
    s->faulty_frames += s->frame_unhealthy;
    s->frame_unhealthy = false;
    s->frames++;
    return ++s->frames_in_hop == HOP_FRAMES;
}

/* True if there is a whole window. */
FORCE_INLINE bool count_hop(state *s) {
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
    return s->window_full;
}

/* `sequence` is odd while the window changes, so a reader can tell that its copy is torn. */
FORCE_INLINE void begin_update(state *s) {
    s->sequence++;
    atomic_thread_fence(memory_order_release);
}

FORCE_INLINE void end_update(state *s) {
    s->window.frame = s->frames - 1;
    s->window.fault = s->tainted_hops > 0;
    atomic_thread_fence(memory_order_release);
    s->sequence++;
}

static status pending(const state *s) { return s->sequence != s->decided ? DECISION_DUE : SUCCESS; }

void PUBLIC(reset)(state *s) {
    unsigned char *bytes = (unsigned char *)s;
    for (size_t i = 0; i < sizeof *s; i++) bytes[i] = 0;
}

status PUBLIC(push)(state *s, const uint16_t *samples, size_t count) {
    while (count) {
        const size_t room = CHIRP_LENGTH - (size_t)s->partial_count, taken = count < room ? count : room;
        if (taken == CHIRP_LENGTH) {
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

#endif
