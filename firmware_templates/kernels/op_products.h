/* Finding what a matrix product reads. */
#ifndef RADARC_OP_PRODUCTS_H
#define RADARC_OP_PRODUCTS_H

#include "rows.h"

/* Fills `runs` for output row y, and returns that row's products. */
FORCE_INLINE const product *locate_runs(int8_t *arena, const convolution *layer, int y, int size,
                                        const int8_t *runs[MAX_POINTERS]) {
    const product *parts = layer->products + y % layer->row_phases * layer->column_phases;
    int input_y = y / layer->row_phases * layer->row_step + parts->top;
    for (int run = 0; run < parts->runs; input_y += layer->row_gap) {
        const int8_t *row = row_at(arena, layer->input, input_y);
        runs[run++] = row;
        for (int c = 1; MAX_POINTERS > 1 && c < layer->columns; c++) {
            runs[run++] = row + c * layer->column_gap * size;
        }
    }
    return parts;
}

#endif
