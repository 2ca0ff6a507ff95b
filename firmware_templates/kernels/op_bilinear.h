/* Bilinear resizing of int8 images. */
#ifndef RADARC_OP_BILINEAR_H
#define RADARC_OP_BILINEAR_H

#include "op_values.h"

/* Each table has three values for an output: the input before it, the one after it, and the share
 * of the second in 1024ths. */
typedef struct {
    const tensor *input, *output;
    const int32_t *rows, *columns;
    int32_t pixels, channels;
} bilinear;

FORCE_INLINE lanes blended(lanes before, lanes after, int32_t share) {
    return lanes_add(lanes_mul(before, lanes_of(1024)),
                     lanes_mul(lanes_sub(after, before), lanes_of(share)));
}

FORCE_INLINE void bilinear_row(int8_t *arena, const bilinear *layer, int y) {
    const int32_t *down = layer->rows + 3 * y, *across = layer->columns;
    const int8_t *above = row_at(arena, layer->input, down[0]),
                 *below = row_at(arena, layer->input, down[1]);
    int8_t *output = row_at(arena, layer->output, y);
    for (int x = 0; x < layer->pixels; x++, across += 3, output += layer->channels) {
        const int left = across[0] * layer->channels, right = across[1] * layer->channels;
        for (int c = 0; c < layer->channels; c += LANE_COUNT) {
            const lanes upper = blended(lanes_load_codes(above + left + c),
                                        lanes_load_codes(above + right + c), across[2]);
            const lanes lower = blended(lanes_load_codes(below + left + c),
                                        lanes_load_codes(below + right + c), across[2]);
            const lanes fine = blended(upper, lower, down[2]);
            /* Doubling and halving leaves only the rounding shift by 20 bits. */
            lanes_store_codes(
                output + c, lanes_rescale(lanes_add(fine, fine), lanes_of(1 << 30), lanes_of(-20)));
        }
    }
}

#endif
