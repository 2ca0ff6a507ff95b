/* Pooling, and reductions over whole axes. Only the part of a window inside the image counts. */
#ifndef RADARC_OP_POOL_H
#define RADARC_OP_POOL_H

#include "op_values.h"

typedef struct {
    const tensor *input, *output;
    enum { POOL_MAX, POOL_AVERAGE, POOL_SUM } kind;
    int32_t top, left; /* These and the next two lines count pixels. */
    int32_t rows, columns, row_step, column_step;
    int32_t width, pixels; /* of the input and of the output */
    int32_t channels;
    int32_t bias; /* A sum, or a mean, is (bias + codes) * scale + zero. */
    factor scale;
    int32_t zero;
} pool;

/* One window, cut to the image. */
typedef struct {
    const int8_t *first_row, *ring_end;
    int rows, columns;
} patch;

FORCE_INLINE const int8_t *next_row(const tensor *t, const patch *area, const int8_t *row) {
    return row + t->pitch == area->ring_end ? row - (t->ring - 1) * t->pitch : row + t->pitch;
}

FORCE_INLINE void largest_block(const pool *layer, const patch *area, int start, int8_t *output) {
    const int8_t *row = area->first_row;
    int8_t best[BLOCK];
    fill(best, BLOCK, (int8_t)(INT8_MIN ^ STORED_FLIP));
    for (int r = 0; r < area->rows; r++, row = next_row(layer->input, area, row)) {
        for (int c = 0; c < area->columns; c++) {
            keep_larger(best, row + start + c * layer->channels);
        }
    }
    for (int i = 0; i < BLOCK; i++) output[i] = best[i];
}

/* Rounds halves away from zero. A reciprocal just too large does that exactly in a small window. */
FORCE_INLINE lanes averaged(const pool *layer, lanes sums, int32_t count) {
    if (layer->rows * layer->columns <= (layer->input->wide ? 180 : 2890)) {
        const uint32_t reciprocal =
            count > 1 ? UINT32_C(0x80000000) / (uint32_t)count + 1 : INT32_MAX;
        return lanes_rescale(sums, lanes_of((int32_t)reciprocal), lanes_of(0));
    }
    int32_t values[LANE_COUNT];
    lanes_store(values, sums);
    for (int i = 0; i < LANE_COUNT; i++) {
        values[i] = (values[i] + (values[i] < 0 ? -count : count) / 2) / count;
    }
    return lanes_load(values);
}

FORCE_INLINE lanes pooled_lanes(const pool *layer, const patch *area, int start) {
    const int8_t *row = area->first_row;
    lanes result = lanes_of(layer->kind == POOL_MAX ? INT16_MIN : layer->bias);
    for (int r = 0; r < area->rows; r++, row = next_row(layer->input, area, row)) {
        for (int c = 0; c < area->columns; c++) {
            const lanes values = read_lanes(layer->input, row, start + c * layer->channels);
            result =
                layer->kind == POOL_MAX ? lanes_max(result, values) : lanes_add(result, values);
        }
    }
    if (layer->kind == POOL_SUM) {
        return lanes_add(scaled(result, &layer->scale), lanes_of(layer->zero));
    }
    return layer->kind == POOL_AVERAGE ? averaged(layer, result, area->rows * area->columns)
                                       : result;
}

/* How many of a window's `length` places from `first` on are among the image's `extent`. Most
 * layers have no window outside it, and saying so lets the compiler unroll their loops. */
FORCE_INLINE int inside(int first, int length, int extent, int lowest, int highest) {
    if (lowest >= 0 && highest + length <= extent) return length;
    return (first + length < extent ? first + length : extent) - (first < 0 ? 0 : first);
}

FORCE_INLINE void pool_row(int8_t *arena, const pool *layer, int y) {
    const tensor *input = layer->input;
    const int top = y * layer->row_step + layer->top;
    const int last_top = (layer->output->height - 1) * layer->row_step + layer->top;
    const int last_left = (layer->pixels - 1) * layer->column_step + layer->left;
    int8_t *output = row_at(arena, layer->output, y);
    patch area;
    area.first_row = row_at(arena, input, top < 0 ? 0 : top);
    area.ring_end = row_at(arena, input, -1);
    area.rows = inside(top, layer->rows, input->height, layer->top, last_top);
    for (int x = 0; x < layer->pixels; x++) {
        const int left = x * layer->column_step + layer->left;
        const int start = (left < 0 ? 0 : left) * layer->channels, to = x * layer->channels;
        area.columns = inside(left, layer->columns, layer->width, layer->left, last_left);
        if (layer->kind == POOL_MAX && !input->wide) {
            for (int c = 0; c < layer->channels; c += BLOCK) {
                largest_block(layer, &area, start + c, output + to + c);
            }
        } else {
            for (int c = 0; c < layer->channels; c += LANE_COUNT) {
                write_lanes(layer->output, output, to + c, pooled_lanes(layer, &area, start + c));
            }
        }
    }
}

#endif
