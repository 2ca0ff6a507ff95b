/* The one loop nest of dense layers, convolutions and transposed convolutions. */
#ifndef RADARC_OP_CONVOLUTION_H
#define RADARC_OP_CONVOLUTION_H

#include "op_products.h"

/* TILE_CHANNELS channels of `pixels` pixels. */
typedef void strip_kernel(const convolution *layer, const product *part, const int8_t *const *rows,
                          ptrdiff_t start, int pixels, const int8_t *weights, const int32_t *scales,
                          int8_t *output, ptrdiff_t step);

FORCE_INLINE void tiles(bool packed, const convolution *restrict layer, const product *restrict part,
                        const int8_t *const *restrict rows, ptrdiff_t start, int pixels,
                        const int8_t *weights, const int32_t *restrict scales, int8_t *output,
                        ptrdiff_t step) {
#define TILES_OF(size)                                                                             \
    for (; pixels >= (size); pixels -= (size)) {                                                   \
        tile(size, packed, layer, part, rows, start, weights, scales, output, step);               \
        start += (size) * layer->input_step;                                                       \
        output += (size) * step;                                                                   \
    }
    TILES_OF(TILE_PIXELS)
#if TILE_PIXELS > 8
    TILES_OF(8)
#endif
#if TILE_PIXELS > 4
    TILES_OF(4)
#endif
#if TILE_PIXELS > 1
    TILES_OF(1)
#endif
#undef TILES_OF
}

static void vector_strip(const convolution *layer, const product *part, const int8_t *const *rows,
                         ptrdiff_t start, int pixels, const int8_t *weights, const int32_t *scales,
                         int8_t *output, ptrdiff_t step) {
    if (HAS_INT4 && layer->packed) {
        tiles(true, layer, part, rows, start, pixels, weights, scales, output, step);
    } else {
        tiles(false, layer, part, rows, start, pixels, weights, scales, output, step);
    }
}

static void portable_strip(const convolution *layer, const product *part, const int8_t *const *rows,
                           ptrdiff_t start, int pixels, const int8_t *weights, const int32_t *scales,
                           int8_t *output, ptrdiff_t step) {
    scalar_tile(pixels, HAS_INT4 && layer->packed, layer, part, rows, start, weights, scales, output, step);
}

static void run_product(const convolution *layer, const product *part, const int8_t *const *rows,
                        int8_t *output, int8_t *workspace) {
    enum { SPARE_PIXELS = 8 };
#ifdef whole_product /* An instruction set may have a better way, and says how many channels it did. */
    const int done = layer->needs_portable ? 0 : whole_product(layer, part, rows, output, workspace);
    if (done == layer->channels) return;
#else
    const int done = 0;
    (void)workspace;
#endif
    strip_kernel *const strip = layer->needs_portable ? portable_strip : vector_strip;
    const ptrdiff_t step = layer->channels * layer->column_phases;
    const ptrdiff_t block_bytes = part->runs * part->depth * TILE_CHANNELS >> (HAS_INT4 && layer->packed);
    const int8_t *weights = layer->weights + part->weights + done / TILE_CHANNELS * block_bytes;
    const int32_t *scales = layer->scales + part->scales + 3 * done;
    int left = layer->channels - done;
    output += done;
    for (; left >= TILE_CHANNELS; left -= TILE_CHANNELS) {
        strip(layer, part, rows, part->left, part->pixels, weights, scales, output, step);
        weights += block_bytes;
        scales += 3 * TILE_CHANNELS;
        output += TILE_CHANNELS;
    }
    /* A tile always stores a whole block, so the last few channels take a detour. */
    for (int x = 0; left && x < part->pixels; x += SPARE_PIXELS) {
        int8_t spare[SPARE_PIXELS][TILE_CHANNELS];
        const int count = part->pixels - x < SPARE_PIXELS ? part->pixels - x : SPARE_PIXELS;
        strip(layer, part, rows, part->left + x * layer->input_step, count, weights, scales,
              (int8_t *)spare, TILE_CHANNELS);
        for (int p = 0; p < count; p++, output += step) {
            for (int c = 0; c < left; c++) output[c] = spare[p][c];
        }
    }
}

FORCE_INLINE void copy_step(int8_t *restrict to, const int8_t *restrict from) {
#if defined(__GNUC__) && LANE_COUNT > 1
    __builtin_memcpy(to, from, TILE_DEPTH);
#else
    for (int i = 0; i < TILE_DEPTH; i++) to[i] = from[i];
#endif
}

/* Runs much shorter than a depth step would mostly multiply padding, so each pixel's become one. */
NO_INLINE void run_joined(int8_t *arena, const convolution *layer, int y) {
    const product *part = layer->products;
    const int8_t *const joined = arena + WORKSPACE;
    const int pixels = part->pixels, depth = part->depth, step = layer->joined_step;
    /* Whole steps are copied, and the later copies overwrite what is too much. */
    const int8_t *runs[MAX_POINTERS];
    for (int r = 0; r < layer->joined_runs; r++) {
        runs[r] = row_at(arena, layer->input, y * layer->row_step + part->top + r * layer->row_gap) + layer->joined_left;
    }
    for (int x = 0; x < pixels; x++) {
        int8_t *to = arena + WORKSPACE + x * depth;
        for (int r = 0, count = layer->joined_runs, length = layer->joined_depth; r < count; r++, to += length) {
            copy_step(to, runs[r] + x * step);
        }
    }
    run_product(layer, part, &joined, row_at(arena, layer->output, y), NULL);
}

NO_INLINE void convolution_row(int8_t *arena, const convolution *layer, int y) {
    if (TILE_DEPTH == 16 && layer->joined_runs) {
        run_joined(arena, layer, y);
        return;
    }
    const int8_t *runs[MAX_POINTERS];
    const product *parts = locate_runs(arena, layer, y, 1, runs);
    int8_t *output = row_at(arena, layer->output, y);
    for (int phase = 0; phase < layer->column_phases; phase++) {
        run_product(layer, parts + phase, runs, output + phase * layer->channels, arena + WORKSPACE);
    }
}

#endif
