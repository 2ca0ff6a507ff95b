/* The sliding sum over hops, and its logarithm as an int8 image. */
#ifndef RADARC_IMAGES_H
#define RADARC_IMAGES_H

#include "logarithm.h"

#define PIXELS (IMAGE_ROWS * IMAGE_COLUMNS)

/* Pools a hop's sums, which are [Doppler][range], into an image, and clears them. */
static void keep_hop(uint16_t *image, int32_t (*sums)[RANGE_BINS], int doppler_pool) {
    for (int row = 0; row < IMAGE_ROWS; row++) {
        for (int column = 0; column < IMAGE_COLUMNS; column++) {
            uint64_t total = 1; /* so that silence has a logarithm */
            for (int d = 0; d < doppler_pool; d++) {
                int32_t *cells = sums[column * doppler_pool + d] + row * RANGE_POOL;
                for (int r = 0; r < RANGE_POOL; r++) {
                    total += (uint32_t)cells[r];
                    cells[r] = 0;
                }
            }
            *image++ = pack(total);
        }
    }
}

/* Stretches the window's logarithms over the int8 range, and returns their span before that. */
static inline uint32_t draw_image(int8_t *image, uint16_t (*hops)[PIXELS], uint16_t *logs) {
    uint32_t lowest = UINT16_MAX, highest = 0;
    for (int i = 0; i < PIXELS; i++) {
        uint64_t total = 0;
        for (int hop = 0; hop < WINDOW_HOPS; hop++) total += unpack(hops[hop][i]);
        const uint32_t level = level_of(pack(total));
        if (level < lowest) lowest = level;
        if (level > highest) highest = level;
        logs[i] = (uint16_t)level;
    }
    const uint32_t span = highest - lowest, gain = (UINT32_C(255) << 16) / (span ? span : 1);
    for (int i = 0; i < PIXELS; i++) {
        image[i] = (int8_t)((int32_t)(((logs[i] - lowest) * gain + 0x8000) >> 16) - 128);
    }
    return span;
}

#endif
