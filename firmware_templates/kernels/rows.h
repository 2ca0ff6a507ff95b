/* Moving rows into and out of the rings in the scratch. */
#ifndef RADARC_ROWS_H
#define RADARC_ROWS_H

#include "isa.h"

/* Rows above and below the image are the zero row. */
FORCE_INLINE int8_t *row_at(int8_t *arena, const tensor *t, int y) {
    const uint32_t slot =
        y < 0 || y >= t->height ? (uint32_t)t->ring : (uint32_t)y % (uint32_t)t->ring;
    return arena + t->offset + (ptrdiff_t)slot * t->pitch;
}

FORCE_INLINE int value_bytes(const tensor *t) { return t->wide ? 2 : 1; }

/* What converts a byte between its usual and its stored form. */
FORCE_INLINE int flip_of(const tensor *t) { return t->wide ? 0 : STORED_FLIP; }

FORCE_INLINE void fill(int8_t *values, int count, int8_t value) {
    for (int i = 0; i < count; i++) values[i] = value;
}

NO_INLINE void copy(int8_t *restrict to, const int8_t *restrict from, int count, int flip) {
    /* At -O2, GCC vectorises only a loop whose length it knows. */
    for (; LANE_COUNT > 1 && count >= 32; count -= 32, to += 32, from += 32) {
        for (int i = 0; i < 32; i++) to[i] = (int8_t)(from[i] ^ (STORED_FLIP ? flip : 0));
    }
    for (int i = 0; i < count; i++) to[i] = (int8_t)(from[i] ^ flip);
}

/* Applies the activation, a table indexed by the stored byte, to a new row and writes its margins.
 */
NO_INLINE void finish_row(int8_t *arena, const tensor *t, int y, const int8_t *table) {
    int8_t *row = row_at(arena, t, y);
    const int8_t zero = (int8_t)(t->zero ^ flip_of(t));
    if (table) look_up(row, t->bytes, table);
    fill(row - t->left, t->left, zero);
    fill(row + t->bytes, t->right, zero);
    if (y == 0 && t->has_zero_row) fill(row_at(arena, t, -1) - t->left, t->pitch, zero);
#ifdef TRACE_LAYERS
    copy(arena + t->trace + y * t->bytes, row, t->bytes, flip_of(t));
#endif
}

FORCE_INLINE void load_row(int8_t *arena, const tensor *t, int y, const void *image) {
    copy(row_at(arena, t, y), (const int8_t *)image + y * t->bytes, t->bytes, flip_of(t));
}

FORCE_INLINE void store_row(int8_t *arena, const tensor *t, int y, void *image) {
    copy((int8_t *)image + y * t->bytes, row_at(arena, t, y), t->bytes, flip_of(t));
}

/* The squared error of a row against the same row of an image. */
NO_INLINE uint32_t row_error(int8_t *arena, const tensor *t, int y, const int8_t *image) {
    const int8_t *row = row_at(arena, t, y), *wanted = image + y * t->bytes;
    uint32_t sum = 0;
    for (int i = 0; i < t->bytes; i++) {
        const int difference = (int8_t)(row[i] ^ STORED_FLIP) - wanted[i];
        sum += (uint32_t)(difference * difference);
    }
    return sum;
}

#endif
