/* The matrix products of layers with int16 activations. */
#ifndef RADARC_OP_WIDE_CONVOLUTION_H
#define RADARC_OP_WIDE_CONVOLUTION_H

#include "op_products.h"
#include "op_values.h"

typedef convolution wide_convolution;

NO_INLINE void wide_pixel(const convolution *layer, const product *part, const int8_t *const *runs,
                          ptrdiff_t start, wide_value *output) {
    enum { SAFE_DEPTH = 256 }; /* So many products always fit 32 bits. */
    const int8_t *weights = layer->weights + part->weights;
    const int32_t *scales = layer->scales + part->scales;
    for (int left = layer->channels; left > 0; left -= TILE_CHANNELS, scales += 4 * TILE_CHANNELS) {
        int64_t totals[TILE_CHANNELS];
        for (int c = 0; c < TILE_CHANNELS; c++) totals[c] = 0;
        for (int r = 0; r < part->runs; r++) {
            for (int done = 0; done < part->depth; done += SAFE_DEPTH) {
                const int depth = part->depth - done < SAFE_DEPTH ? part->depth - done : SAFE_DEPTH;
                int32_t sums[TILE_CHANNELS];
                wide_dots(sums, (const wide_value *)(const void *)runs[r] + start + done, weights,
                          depth);
                UNROLL for (int c = 0; c < TILE_CHANNELS; c++) totals[c] += sums[c];
                weights += depth * TILE_CHANNELS;
            }
        }
        for (int c = 0; c < TILE_CHANNELS && c < left; c++) {
            *output++ = wide_output(totals[c], scales + c, TILE_CHANNELS, layer->long_sums);
        }
    }
}

NO_INLINE void wide_convolution_row(int8_t *arena, const convolution *layer, int y) {
    const int8_t *runs[MAX_POINTERS];
    const product *part = locate_runs(arena, layer, y, 2, runs);
    wide_value *output = (wide_value *)(void *)row_at(arena, layer->output, y);
    for (int phase = 0; phase < layer->column_phases; phase++, part++) {
        for (int x = 0; x < part->pixels; x++) {
            wide_pixel(layer, part, runs, part->left + x * layer->input_step,
                       output + (x * layer->column_phases + phase) * layer->channels);
        }
    }
}

#endif
