/* Depthwise convolution, BLOCK channels at a time. */
#ifndef RADARC_OP_DEPTHWISE_H
#define RADARC_OP_DEPTHWISE_H

#include "op_values.h"

/* Distances are in values. Weights are ordered [block][row][column][BLOCK]. Scales hold, for each
 * block, BLOCK biases, multipliers and exponents, and then either gains or, for int16, the upper
 * halves of the biases. */
typedef struct {
    const tensor *input, *output;
    const int8_t *weights;
    const int32_t *scales;
    int32_t top, left;
    int32_t rows, columns;
    int32_t row_step, input_step; /* from one output to the next */
    int32_t row_gap, column_gap;  /* from one tap to the next */
    int32_t pixels, channels;
    int32_t zero;
    bool has_gains; /* some multiplier is a half or more */
    bool in_twos;   /* two taps' products fit 16 bits, and the taps are few enough to unroll */
    bool interleaved; /* a block's scales are in the order 0, 4, 8, 12, 1, 5 and so on */
    bool packed;    /* its weights are int4, with each tap's BLOCK in half as many bytes */
} depthwise;

#define MAX_PACKED_TAPS 49 /* A larger kernel keeps a byte for each weight. */
#define BLOCK_VECTORS (BLOCK / LANE_COUNT)

/* Where the scales of a block's i-th lanes are. */
FORCE_INLINE int place_of(const depthwise *layer, int i) {
    return LANE_COUNT == 1 && layer->interleaved ? i % 4 * 4 + i / 4 : i * LANE_COUNT;
}

FORCE_INLINE void add_products_of_taps(lanes *sums, const depthwise *layer, const int8_t *const *rows,
                                       ptrdiff_t start, const int8_t *weights) {
#define INPUT_AT(r, c) (rows[r] + start + (c) * layer->column_gap)
#ifdef add_taps
    if (layer->in_twos) {
        const int columns = layer->columns, taps = layer->rows * columns;
        UNROLL for (int tap = 1; tap < taps; tap += 2, weights += 2 * BLOCK) {
            add_taps(sums, 2, INPUT_AT((tap - 1) / columns, (tap - 1) % columns), INPUT_AT(tap / columns, tap % columns), weights);
        }
        if (taps % 2) add_taps(sums, 1, INPUT_AT(layer->rows - 1, columns - 1), weights, weights);
        return;
    }
#endif
    UNROLL_FEW for (int r = 0; r < layer->rows; r++) {
        UNROLL_FEW for (int c = 0; c < layer->columns; c++, weights += BLOCK) multiply_add(sums, INPUT_AT(r, c), weights);
    }
#undef INPUT_AT
}

FORCE_INLINE void depthwise_block(const depthwise *layer, const int8_t *const *rows, ptrdiff_t start,
                                  const int8_t *weights, const int32_t *scales, int8_t *output) {
    lanes sums[BLOCK_VECTORS];
    UNROLL for (int i = 0; i < BLOCK_VECTORS; i++) sums[i] = lanes_load(scales + place_of(layer, i));
    add_products_of_taps(sums, layer, rows, start, weights);
#ifdef store_interleaved
    if (layer->interleaved) {
        store_interleaved(output, sums, scales, layer->zero);
        return;
    }
#endif
#ifdef store_block /* for negative exponents */
    if (!layer->has_gains) {
        store_block(output, sums, scales, layer->zero);
        return;
    }
#endif
    UNROLL for (int i = 0; i < BLOCK_VECTORS; i++) {
        const int32_t *own = scales + place_of(layer, i);
        const lanes sum = layer->has_gains ? lanes_mul(sums[i], lanes_load(own + 3 * BLOCK)) : sums[i];
        const lanes steps = lanes_rescale(sum, lanes_load(own + BLOCK), lanes_load(own + 2 * BLOCK));
        lanes_store_codes(output + i * LANE_COUNT, lanes_add(steps, lanes_of(layer->zero)));
    }
}

FORCE_INLINE void wide_depthwise_block(const depthwise *layer, const int8_t *const *rows, ptrdiff_t start,
                                       const int8_t *weights, const int32_t *scales, wide_value *output) {
    int32_t sums[BLOCK];
    for (int i = 0; i < BLOCK; i++) sums[i] = 0;
    for (int r = 0; r < layer->rows; r++) {
        for (int c = 0; c < layer->columns; c++, weights += BLOCK) {
            const wide_value *x = (const wide_value *)rows[r] + start + c * layer->column_gap;
            for (int i = 0; i < BLOCK; i++) sums[i] += x[i] * weights[i];
        }
    }
    for (int i = 0; i < BLOCK; i++) output[i] = wide_output(sums[i], scales + i, BLOCK, true);
}

FORCE_INLINE void depthwise_row(int8_t *arena, const depthwise *layer, int y) {
    const int8_t *rows[MAX_POINTERS];
    for (int r = 0; r < layer->rows; r++) {
        rows[r] = row_at(arena, layer->input, y * layer->row_step + layer->top + r * layer->row_gap);
    }
    int8_t *output = row_at(arena, layer->output, y);
    const int scale_rows = layer->input->wide || layer->has_gains ? 4 : 3;
    /* The last block goes first: it may spill into the next pixel, which the others then mend. */
    for (int first = (layer->channels - 1) / BLOCK * BLOCK; first >= 0; first -= BLOCK) {
        int8_t whole[MAX_PACKED_TAPS][BLOCK];
        if (layer->packed) {
            const int8_t *pairs = layer->weights + first * layer->rows * layer->columns / 2;
            for (int tap = 0; tap < layer->rows * layer->columns; tap++, pairs += BLOCK / 2) {
                UNROLL for (int c = 0; c < BLOCK; c++) whole[tap][c] = unpacked(pairs, c, BLOCK);
            }
        }
        const int8_t *weights = layer->packed ? (int8_t *)whole : layer->weights + first * layer->rows * layer->columns;
        const int32_t *scales = layer->scales + first * scale_rows;
        for (int x = 0; x < layer->pixels; x++) {
            const ptrdiff_t start = layer->left + x * layer->input_step + first, to = x * layer->channels + first;
            if (layer->input->wide) {
                wide_depthwise_block(layer, rows, start, weights, scales, (wide_value *)output + to);
            } else {
                depthwise_block(layer, rows, start, weights, scales, output + to);
            }
        }
    }
}

#endif
