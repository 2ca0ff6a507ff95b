/* Element-wise arithmetic on two tensors, with broadcasting. */
#ifndef RADARC_OP_BINARY_H
#define RADARC_OP_BINARY_H

#include "op_values.h"

/* An operand of one row serves every row. */
typedef struct {
    const tensor *input;
    int32_t step; /* values from one pixel to the next; 0 repeats one pixel */
    bool repeats; /* one value serves all the channels */
    int32_t zero;
} operand;

/* Scales: to add or subtract, one for each operand and one for the result; to multiply, one for
 * the product; for PReLU, that and one for values above zero. */
typedef struct {
    const tensor *output;
    enum {
        BINARY_ADD,
        BINARY_SUBTRACT,
        BINARY_MULTIPLY,
        BINARY_PRELU,
        BINARY_MAXIMUM,
        BINARY_MINIMUM
    } kind;
    operand operands[2];
    factor scales[3];
    int32_t pixels, channels;
    int32_t zero;
} binary;

FORCE_INLINE const int8_t *operand_row(int8_t *arena, const operand *own, int y) {
    return row_at(arena, own->input, own->input->height > 1 ? y : 0);
}

FORCE_INLINE lanes operand_steps(const operand *own, const int8_t *row, int x, int c) {
    if (own->repeats) return lanes_of(read_value(own->input, row, x * own->step) - own->zero);
    return lanes_sub(read_lanes(own->input, row, x * own->step + c), lanes_of(own->zero));
}

FORCE_INLINE lanes combined_steps(const binary *layer, lanes a, lanes b) {
    const factor *scales = layer->scales;
    switch (layer->kind) {
    case BINARY_ADD: return scaled(lanes_add(scaled(a, scales), scaled(b, scales + 1)), scales + 2);
    case BINARY_SUBTRACT:
        return scaled(lanes_sub(scaled(a, scales), scaled(b, scales + 1)), scales + 2);
    case BINARY_MULTIPLY: return scaled(lanes_mul(a, b), scales);
    case BINARY_MAXIMUM: return lanes_max(a, b);
    case BINARY_MINIMUM: return lanes_min(a, b);
    case BINARY_PRELU: break;
    }
    const lanes below = scaled(lanes_mul(lanes_min(a, lanes_of(0)), b), scales);
    return lanes_add(below, scaled(lanes_max(a, lanes_of(0)), scales + 1));
}

FORCE_INLINE void binary_row(int8_t *arena, const binary *layer, int y) {
    const operand *first = layer->operands, *second = layer->operands + 1;
    const int8_t *a = operand_row(arena, first, y), *b = operand_row(arena, second, y);
    int8_t *output = row_at(arena, layer->output, y);
    for (int x = 0; x < layer->pixels; x++) {
        for (int c = 0; c < layer->channels; c += LANE_COUNT) {
            const lanes steps = combined_steps(layer, operand_steps(first, a, x, c),
                                               operand_steps(second, b, x, c));
            write_lanes(layer->output, output, x * layer->channels + c,
                        lanes_add(steps, lanes_of(layer->zero)));
        }
    }
}

#endif
