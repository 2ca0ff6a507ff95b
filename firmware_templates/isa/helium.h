/* Helium (M-profile vectors): 4 channels by 16 inputs a step. */
#include <arm_mve.h>

#include "scalar.h"

#include "arm_lanes.h"

FORCE_INLINE lanes lanes_load_codes(const int8_t *from) { return vldrbq_s32(from); }
FORCE_INLINE lanes lanes_load_wide(const wide_value *from) {
    return vldrhq_s32((const int16_t *)from);
}

FORCE_INLINE void lanes_store_codes(int8_t *to, lanes a) {
    vstrbq_s32(to, lanes_min(lanes_max(a, lanes_of(INT8_MIN)), lanes_of(INT8_MAX)));
}

FORCE_INLINE void lanes_store_wide(wide_value *to, lanes a) {
    vstrhq_s32((int16_t *)to, lanes_min(lanes_max(a, lanes_of(INT16_MIN)), lanes_of(INT16_MAX)));
}

#define TILE_PIXELS 1

FORCE_INLINE void add_run(int32_t sums[4], const int8_t *x, const int8_t **weights, uint32_t steps,
                          bool packed) {
    do {
        const int8x16_t inputs = vld1q_s8(x);
        UNROLL for (int c = 0; c < 4; c++) {
            sums[c] = vmladavaq_s8(sums[c], inputs, load_weights(*weights, c, packed));
        }
        *weights += STEP_BYTES(packed);
        x += 16;
    } while (--steps);
}

/* Every exponent is negative. Taking 1 from negative values turns half up into half away, unless
 * they saturate anyway, as after a ReLU. */
FORCE_INLINE lanes rescaled(lanes sums, const int32_t *scales, int stride, int32_t zero) {
    lanes high = vqrdmulhq_s32(sums, vld1q_s32(scales + stride));
    if (zero != INT8_MIN) high = vaddq_s32(high, vshrq_n_s32(high, 31));
    return vrshlq_s32(high, vld1q_s32(scales + 2 * stride));
}

/* Shifts clamp without the registers that limits would take. */
FORCE_INLINE void store_lanes(int8_t *output, lanes sums, const int32_t *scales, int stride,
                              int32_t zero) {
    const lanes codes = vaddq_n_s32(rescaled(sums, scales, stride, zero), zero);
    vstrbq_s32(output, vshrq_n_s32(vqshlq_n_s32(codes, 24), 24));
}

FORCE_INLINE void store_sums(const int32_t sums[4], const int32_t *scales, int32_t zero,
                             int8_t *output) {
    const lanes own = {sums[0], sums[1], sums[2], sums[3]};
    store_lanes(output, vaddq_s32(own, vld1q_s32(scales)), scales, 4, zero);
}

FORCE_INLINE void tile(int pixels, bool packed, const convolution *layer, const product *part,
                       const int8_t *const *rows, ptrdiff_t start, const int8_t *weights,
                       const int32_t *scales, int8_t *output, ptrdiff_t step) {
    (void)pixels, (void)step;
    int32_t sums[4] = {0, 0, 0, 0};
    const int8_t *const *last_row = rows + part->runs;
    do {
        add_run(sums, *rows + start, &weights, (uint32_t)part->depth / 16, packed);
    } while (++rows != last_row);
    store_sums(sums, scales, layer->zero, output);
}

#include "helium_depthwise.h"
#include "helium_product.h"

FORCE_INLINE void wide_dots(int32_t *sums, const wide_value *x, const int8_t *w, int depth) {
    int32_t own[4] = {0, 0, 0, 0};
    for (const wide_value *end = x + depth; x != end; x += 16, w += 64) {
        const int16x8_t low = vld1q_s16((const int16_t *)x),
                        high = vld1q_s16((const int16_t *)x + 8);
        UNROLL for (int c = 0; c < 4; c++) {
            own[c] = vmladavaq_s16(own[c], low, vldrbq_s16(w + 16 * c));
            own[c] = vmladavaq_s16(own[c], high, vldrbq_s16(w + 16 * c + 8));
        }
    }
    UNROLL for (int c = 0; c < 4; c++) sums[c] = own[c];
}

FORCE_INLINE void look_up(int8_t *values, int count, const int8_t *table) {
    for (; count >= 16; count -= 16, values += 16) {
        vst1q_s8(values, vldrbq_gather_offset_s8(table, vld1q_u8((const uint8_t *)values)));
    }
    scalar_look_up(values, count, table);
}
