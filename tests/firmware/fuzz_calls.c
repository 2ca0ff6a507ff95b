/* Random calls to a radar bundle's whole API, for the sanitizers: a.out ROUNDS
 *
 * Two states get the same calls. One starts just short of where its counters wrap, and must still
 * decide exactly as the other does. Define NAME, NAME_UPPER and HEADER. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include HEADER

#define JOIN(a, b) a##_##b
#define JOINED(a, b) JOIN(a, b)
#define OWN(suffix) JOINED(NAME, suffix)
#define CONSTANT(suffix) JOINED(NAME_UPPER, suffix)
#define FRAMES_TO_WRAP (8u * (CONSTANT(WINDOW_FRAMES) / 8 + CONSTANT(HOP_FRAMES)))

static uint64_t seed = 1;
static OWN(state) *fresh, *old;
static OWN(scratch) *scratch;
static long decisions, after_wrap, labels[64];

static uint32_t below(uint32_t limit) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 32) % limit;
}

/* Of exactly this size, so that a byte too far is caught. */
static void *random_bytes(size_t size) {
    uint8_t *bytes = malloc(size);
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)below(256);
    return bytes;
}

static void restart(void) {
    OWN(reset)(fresh);
    OWN(reset)(old);
    old->frames = 0u - FRAMES_TO_WRAP;
    old->sequence = old->decided = 0u - 2 * below(12);
}

/* Mostly healthy noise; in a wild round also rails, a flat line, and values beyond 12 bits. */
static void push(size_t count, bool wild) {
    uint16_t *samples = malloc(2 * count);
    const uint32_t kind = wild ? below(5) : 0, swing = 64u << below(6);
    for (size_t i = 0; i < count; i++) {
        const uint32_t values[] = {2048 - swing / 2 + below(swing), 4095 * (i & 1), 2048, 65535, (uint32_t)(seed >> 40)};
        samples[i] = (uint16_t)values[kind];
    }
    if (wild && below(4) == 0) {
        assert(OWN(push_packed)(fresh, (uint8_t *)samples, 2 * count) == OWN(push_packed)(old, (uint8_t *)samples, 2 * count));
    } else {
        assert(OWN(push)(fresh, samples, count) == OWN(push)(old, samples, count));
    }
    free(samples);
}

static void decide(bool wild) {
    OWN(params) params = OWN(default_params);
    uint32_t words[sizeof params / 4];
    memcpy(words, &params, sizeof params);
    for (size_t i = 0; i < sizeof words / 4; i++) {
        const uint32_t values[] = {0, UINT32_MAX, below(40), below(UINT32_MAX)};
        if (below(wild ? 2 : 6) == 0) words[i] = values[below(4)];
    }
    memcpy(&params, words, sizeof params);
    OWN(result) first, second;
    memset(&first, 0, sizeof first);
    memset(&second, 0, sizeof second);
    const OWN(status) status = OWN(decide)(fresh, scratch, &params, &first);
    assert(status == OWN(decide)(old, scratch, &params, &second));
    if (status != CONSTANT(OK)) return;
    after_wrap += second.frame < first.frame;
    second.frame += FRAMES_TO_WRAP;
    assert(memcmp(&first, &second, sizeof first) == 0);
    decisions++;
    labels[first.label]++;
}

static void load_params(void) {
#ifdef HAS_PARAMETER_FILES
    const size_t size = below(2 * CONSTANT(PARAMS_FILE_BYTES));
    uint8_t *file = random_bytes(size), start[] = {'R', 'D', 'C', 'P', 1, 0, 0, 0, IDENTITY};
    const size_t kept = below(2) ? sizeof start : below(sizeof start);
    memcpy(file, start, kept < size ? kept : size);
    OWN(params) params = OWN(default_params);
    assert(OWN(load_params)(&params, file, size) != CONSTANT(PARAMS_LOADED));
    assert(memcmp(&params, &OWN(default_params), sizeof params) == 0);
    free(file);
#endif
}

int main(int argc, char **argv) {
    assert(argc == 2);
    fresh = random_bytes(sizeof *fresh);
    old = random_bytes(sizeof *old);
    scratch = random_bytes(sizeof *scratch);
    for (int round = 0; round < atoi(argv[1]); round++) {
        const bool wild = round % 2;
        restart();
        while (fresh->frames < 2 * FRAMES_TO_WRAP + 8) {
            push(below(8) ? below(2 * CONSTANT(FRAME_SAMPLES)) : below(3), wild);
            if (below(2)) decide(wild);
            if (below(16) == 0) OWN(drop_frame)(fresh), OWN(drop_frame)(old);
            load_params();
        }
    }
    int kinds = 0;
    for (int i = 0; i < 64; i++) kinds += labels[i] > 0;
    printf("%ld %ld %d\n", decisions, after_wrap, kinds);
    free(fresh), free(old), free(scratch);
    return 0;
}
