/* How tensors and layers are described to the kernels. */
#ifndef RADARC_LAYER_H
#define RADARC_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define FORCE_INLINE static inline __attribute__((always_inline, unused))
#define NO_INLINE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#else
#define FORCE_INLINE static inline
#define NO_INLINE static
#define UNROLL
#endif

/* A tensor lives in the scratch as a ring of its latest rows. Each row has margins that hold the
 * code of zero, and a row of that code may follow the ring, so no kernel tests for an edge. */
typedef struct {
    int32_t offset; /* of the first value of the ring's first row */
    int32_t pitch;  /* from one row to the next */
    int32_t ring;   /* rows kept */
    int32_t height;
    int32_t bytes; /* values in a row */
    int32_t left, right;
    int32_t trace; /* where a TRACE_LAYERS build copies the whole tensor */
    bool has_zero_row;
    int8_t zero;
} tensor;

/* A matrix product that yields every n-th pixel of an output row. Each pixel reads one run of
 * consecutive bytes from each of a few input rows.
 *
 * Weights are ordered [channel block][row][depth step][TILE_CHANNELS][TILE_DEPTH]. Scales hold,
 * for each block, TILE_CHANNELS biases, then as many multipliers, then as many exponents. */
typedef struct {
    const int8_t *weights;
    const int32_t *scales;
    int32_t top, left; /* where the first pixel of the first row starts to read: rows, bytes */
    int32_t rows;
    int32_t depth; /* bytes in a run, a multiple of TILE_DEPTH; surplus weights are zero */
    int32_t pixels;
} product;

/* A dense layer, a convolution or a transposed convolution. The last has one product for each
 * phase of its stride, with only the taps that reach that phase. */
typedef struct {
    const tensor *input, *output;
    const product *products; /* [row_phases][column_phases] */
    const int8_t *table;     /* the activation, indexed by the stored byte; may be NULL */
    int32_t row_phases, column_phases;
    int32_t row_step;   /* input rows from one cycle of phases to the next */
    int32_t input_step; /* bytes from one pixel's run to the next */
    int32_t channels;
    int8_t zero; /* the output's zero point */
    bool needs_portable;    /* its weights or exponents are outside what the vector tile takes */
} convolution;

#endif
