/* A reshape that changes the rows, or an activation that no layer could take in. */
#ifndef RADARC_OP_REGROUP_H
#define RADARC_OP_REGROUP_H

#include "rows.h"

typedef struct {
    const tensor *input, *output;
} regroup;

NO_INLINE void regroup_row(int8_t *arena, const regroup *layer, int y) {
    const tensor *input = layer->input, *output = layer->output;
    int8_t *row = row_at(arena, output, y);
    for (int done = 0, count; done < output->bytes; done += count) {
        const int at = y * output->bytes + done, column = at % input->bytes;
        count = input->bytes - column;
        if (count > output->bytes - done) count = output->bytes - done;
        copy(row + done, row_at(arena, input, at / input->bytes) + column, count, 0);
    }
}

#endif
