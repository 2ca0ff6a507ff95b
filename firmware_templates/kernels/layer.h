/* How tensors and matrix products are described to the kernels. */
#ifndef RADARC_LAYER_H
#define RADARC_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define FORCE_INLINE static inline __attribute__((always_inline, unused))
#if defined(__clang__) || __GNUC__ < 8
#define NO_INLINE static __attribute__((noinline, unused))
#else
/* GCC 12 can address a loop from zero, take that for a null pointer, and drop the call as useless.
 */
#define NO_INLINE static __attribute__((noipa, unused))
#endif
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_MANY _Pragma("GCC unroll 32")
#define UNROLL_FEW _Pragma("GCC unroll 3")
/* The scratch has another declared type. */
typedef int16_t __attribute__((may_alias)) wide_value;
typedef int32_t __attribute__((may_alias)) word_value;
#else
#define FORCE_INLINE static inline
#define NO_INLINE static
#define UNROLL
#define UNROLL_MANY
#define UNROLL_FEW
typedef int16_t wide_value;
#endif

/* A tensor lives in the scratch as a ring of its latest rows. Each row has margins that hold the
 * code of zero, and a row of that code may follow the ring, so no convolution tests for an edge.
 * The plan also leaves room for kernels to read and write whole vectors at the end of a row. */
typedef struct {
    int32_t offset; /* of the first value of the ring's first row */
    int32_t pitch;  /* from one row to the next */
    int32_t ring;   /* rows kept */
    int32_t height;
    int32_t bytes; /* in a row */
    int32_t left, right;
    int32_t trace; /* where a TRACE_LAYERS build copies the whole tensor */
    bool has_zero_row;
    bool wide; /* int16, not int8 */
    int8_t zero;
} tensor;

/* A real factor as TFLite applies it: gain * multiplier / 2^31 * 2^exponent, with two roundings. */
typedef struct {
    int32_t gain, multiplier, exponent;
} factor;

/* A matrix product that yields every n-th pixel of an output row, or one group of its channels.
 * Each pixel reads a few runs of consecutive values, usually one from each of a few input rows.
 *
 * Weights are ordered [channel block][run][depth step][see isa.h]. Scales hold,
 * for each block, TILE_CHANNELS biases, then as many multipliers, then as many exponents, and for
 * int16 the upper halves of the biases.
 *
 * With int4 weights a depth step takes half the bytes: the first half of its weights are their low
 * four bits, and the second half their high four. */
typedef struct {
    int32_t weights, scales; /* where they start among the layer's */
    int32_t top, left;       /* where the first pixel of the first row starts to read */
    int32_t runs;
    int32_t depth; /* values in a run, a multiple of TILE_DEPTH; surplus weights are zero */
    int32_t pixels;
} product;

#define STEP_BYTES(packed) (TILE_CHANNELS * TILE_DEPTH >> (packed))

/* A dense layer, a convolution or a transposed convolution. The last has one product for each
 * phase of its stride, with only the taps that reach that phase. Groups count as column phases. */
typedef struct {
    const tensor *input, *output;
    const product *products; /* [row_phases][column_phases] */
    const int8_t *weights;
    const int32_t *scales;
    int32_t row_phases, column_phases;
    int32_t row_step;            /* input rows from one cycle of phases to the next */
    int32_t input_step;          /* values from one pixel's run to the next pixel's */
    int32_t row_gap;             /* the dilation */
    int32_t columns, column_gap; /* runs in one input row, and the values from one to the next */
    int32_t channels;            /* of one product */
    /* Short runs may first be copied end to end: so many, so long, from there, so far apart. */
    int16_t joined_runs, joined_depth, joined_left, joined_step;
    int16_t
        plain_depth; /* of a run of a one-channel layer, whose weights follow once more, in order */
    int8_t widened_pixels; /* how many pixels' inputs fit the workspace in 16 bits */
    int8_t zero;           /* the output's zero point */
    bool needs_portable;   /* its weights or exponents are outside what the vector tile takes */
    bool packed;           /* its weights are int4 */
    bool long_sums;        /* its sums have 64 bits, and its multipliers 16 */
} convolution;

#endif
