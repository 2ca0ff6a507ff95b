/* A transpose of up to four axes. The first of the output's is its rows. */
#ifndef RADARC_OP_TRANSPOSE_H
#define RADARC_OP_TRANSPOSE_H

#include "rows.h"

/* The input is one long row, unless it keeps its rows. Steps count its values. */
typedef struct {
    const tensor *input, *output;
    int32_t row_step;
    int32_t lengths[3], steps[3];
} transpose;

FORCE_INLINE void transpose_row(int8_t *arena, const transpose *layer, int y) {
    const int size = value_bytes(layer->input);
    const int8_t *input =
        row_at(arena, layer->input, layer->row_step ? 0 : y) + y * layer->row_step * size;
    int8_t *restrict output = row_at(arena, layer->output, y);
    for (int i = 0; i < layer->lengths[0]; i++) {
        for (int j = 0; j < layer->lengths[1]; j++) {
            const int8_t *from = input + (i * layer->steps[0] + j * layer->steps[1]) * size;
            for (int k = 0; k < layer->lengths[2]; k++) {
                for (int byte = 0; byte < size; byte++) {
                    *output++ = from[k * layer->steps[2] * size + byte];
                }
            }
        }
    }
}

#endif
