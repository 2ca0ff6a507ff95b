/* The sum or difference of two int8 tensors of one shape, with a single rounding. The export has
 * checked, for all 65536 pairs of codes, that it equals TFLite's five. */
#ifndef RADARC_OP_MERGED_SUM_H
#define RADARC_OP_MERGED_SUM_H

#include "rows.h"

typedef struct {
    const tensor *first, *second, *output;
    int32_t first_gain, second_gain, offset, shift;
    int32_t count; /* values in a row */
} merged_sum;

FORCE_INLINE void merged_sum_row(int8_t *arena, const merged_sum *layer, int y) {
    const int8_t *a = row_at(arena, layer->first, y), *b = row_at(arena, layer->second, y);
    int8_t *output = row_at(arena, layer->output, y);
    UNROLL_FEW for (int i = 0; i < layer->count; i += LANE_COUNT) {
        const lanes first =
            lanes_add(lanes_of(layer->offset),
                      lanes_mul(lanes_load_codes(a + i), lanes_of(layer->first_gain)));
        const lanes total =
            lanes_add(first, lanes_mul(lanes_load_codes(b + i), lanes_of(layer->second_gain)));
        lanes_store_codes(output + i, lanes_shift_right(total, layer->shift));
    }
}

#endif
