/* ReLU, LeakyReLU and changes of scale, where int16 on either side rules out a table. */
#ifndef RADARC_OP_RESCALING_H
#define RADARC_OP_RESCALING_H

#include "op_values.h"

typedef struct {
    const tensor *input, *output;
    int32_t count;
    int32_t input_zero, zero;
    factor below, above; /* zero */
    bool bends;          /* the two differ */
    int32_t low, high;
} rescaling;

FORCE_INLINE void rescaling_row(int8_t *arena, const rescaling *layer, int y) {
    const int8_t *input = row_at(arena, layer->input, y);
    int8_t *output = row_at(arena, layer->output, y);
    for (int i = 0; i < layer->count; i += LANE_COUNT) {
        const lanes steps =
            lanes_sub(read_lanes(layer->input, input, i), lanes_of(layer->input_zero));
        lanes result = scaled(layer->bends ? lanes_max(steps, lanes_of(0)) : steps, &layer->above);
        if (layer->bends) {
            result = lanes_add(result, scaled(lanes_min(steps, lanes_of(0)), &layer->below));
        }
        result = lanes_add(result, lanes_of(layer->zero));
        write_lanes(layer->output, output, i,
                    lanes_min(lanes_max(result, lanes_of(layer->low)), lanes_of(layer->high)));
    }
}

#endif
