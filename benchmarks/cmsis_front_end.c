/* The steps of kernels/motion.c from CMSIS-DSP's q31 functions. cmsis_front_end.py builds it.
 *
 * It shares radarc's state, stream, health checks and logarithmic images, so those cost both sides
 * the same. LIBRARY_MAGNITUDE and LIBRARY_WINDOWS choose CMSIS-DSP or hand-written C for a step. */
#include "arm_const_structs.h"
#include "arm_math.h"

#include "frontend_tables.h"
#include "peer_tables.h"

#include "doppler.h"
#include "images.h"
#include "stream.h"

#define STACKED (STACKED_FRAMES * CHIRP_GROUPS)
#define MACRO_COLUMNS (IMAGE_COLUMNS * DOPPLER_POOL)
#define FULL_SCALE_SHIFT (SAMPLE_SHIFT + 2) /* These FFTs scale down, so they need no headroom. */

_Static_assert(SAMPLES == 128 && CHIRPS == 64 && IMAGE_COLUMNS == 32 && RANGE_BINS == 32, "the paper's sensor");

/* Half of the Q31 product, in one instruction, which GCC would not find by itself. */
FORCE_INLINE q31_t high_product(q31_t a, q31_t b) {
    q31_t high;
    __asm__("smmulr %0, %1, %2" : "=r"(high) : "r"(a), "r"(b));
    return high;
}

FORCE_INLINE q31_t add_high_product(q31_t sum, q31_t a, q31_t b) {
    __asm__("smmlar %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* Every series in slow time is a row: a bin's real parts, then its imaginary parts. */
static void weigh_rows(q31_t *result, q31_t *rows, uint16_t count, uint16_t length, const q31_t *weights) {
    const arm_matrix_instance_q31 matrix = {count, length, rows};
    arm_mat_vec_mult_q31(&matrix, weights, result);
}

/* As arm_rfft_q31 does it, but for the kept bins alone and with no pass to reverse bits. */
static void range_spectrum(q31_t *column, q31_t *samples) {
    arm_cfft_q31(&arm_cfft_sR_q31_len64, samples, 0, 0);
    UNROLL for (int bin = 0; bin < RANGE_BINS; bin++) {
        const q31_t *own = samples + 2 * split_places[bin][0], *mirror = samples + 2 * split_places[bin][1];
        const q31_t real = own[1] + mirror[1], imag = mirror[0] - own[0];
        const q31_t cosine = twiddles[bin + 1][0], sine = twiddles[bin + 1][1];
        const q31_t even_real = (own[0] + mirror[0]) >> 1, even_imag = (own[1] - mirror[1]) >> 1;
        column[2 * bin * CHIRPS] = add_high_product(add_high_product(even_real, real, cosine), imag, sine);
        column[(2 * bin + 1) * CHIRPS] = add_high_product(add_high_product(even_imag, imag, cosine), real, -sine);
    }
}

#if LIBRARY_MAGNITUDE
/* arm_cmplx_mag_q31 drops 33 bits of each square, so a weak row would vanish unless scaled up. */
FORCE_INLINE void add_row(q31_t *sums, int bin, q31_t *data, const doppler_plan *plan) {
    const uint32_t columns = (uint32_t)plan->columns;
    q31_t *kept = data + 2 * plan->size, *row = sums + bin * plan->columns, peak;
    UNROLL for (int column = 0; column < plan->columns; column++) {
        kept[2 * column] = data[2 * plan->places[column]];
        kept[2 * column + 1] = data[2 * plan->places[column] + 1];
    }
    arm_absmax_no_idx_q31(kept, 2 * columns, &peak);
    const int8_t spare = (int8_t)(__CLZ((uint32_t)peak | 4) - 1);
    arm_shift_q31(kept, spare, kept, 2 * columns);
    arm_cmplx_mag_q31(kept, data, columns);
    arm_shift_q31(data, (int8_t)-(spare + SUM_SHIFT < 31 ? spare + SUM_SHIFT : 31), data, columns);
    arm_add_q31(row, data, row, columns);
}

static void keep_sums(state *s, uint16_t *image, q31_t *sums, uint16_t columns) {
    const arm_matrix_instance_q31 rows = {RANGE_BINS, columns, sums};
    arm_matrix_instance_q31 turned = {columns, RANGE_BINS, (q31_t *)s->work.fft};
    arm_mat_trans_q31(&rows, &turned);
    arm_fill_q31(0, sums, RANGE_BINS * columns);
    keep_hop(image, (int32_t(*)[RANGE_BINS])turned.pData, columns / IMAGE_COLUMNS);
}
#else
FORCE_INLINE void add_row(q31_t *sums, int bin, q31_t *data, const doppler_plan *plan) {
    UNROLL for (int column = 0; column < plan->columns; column++) {
        const q31_t *value = data + 2 * plan->places[column];
        sums[column * RANGE_BINS + bin] += magnitude(value[0], value[1]);
    }
}

static void keep_sums(state *s, uint16_t *image, q31_t *sums, uint16_t columns) {
    (void)s;
    keep_hop(image, (int32_t(*)[RANGE_BINS])sums, columns / IMAGE_COLUMNS);
}
#endif

FORCE_INLINE void add_image(state *s, q31_t *sums, const q31_t *rows, const q31_t *still, const q31_t *taper,
                            const arm_cfft_instance_q31 *transform, const doppler_plan *plan) {
    const int length = plan->length;
    q31_t *data = (q31_t *)s->work.fft;
    for (int bin = 0; bin < RANGE_BINS; bin++, rows += 2 * length) {
        /* CMSIS-DSP can neither interleave nor offset by a complex value. */
        const q31_t still_real = still[2 * bin], still_imag = still[2 * bin + 1];
        UNROLL for (int n = 0; n < length; n++) {
            const q31_t real = rows[n] - still_real, imag = rows[length + n] - still_imag;
            data[2 * n] = LIBRARY_WINDOWS ? real : high_product(real, taper[n]);
            data[2 * n + 1] = LIBRARY_WINDOWS ? imag : high_product(imag, taper[n]);
        }
        if (LIBRARY_WINDOWS) arm_cmplx_mult_real_q31(data, taper, data, (uint32_t)length);
        if (length < plan->size) arm_fill_q31(0, data + 2 * length, 2 * (uint32_t)(plan->size - length));
        arm_cfft_q31(transform, data, 0, 0);
        add_row(sums, bin, data, plan);
    }
}

static bool repeats(const q31_t *stack, const q31_t *filtered) {
    for (int i = 0; i < SPECTRUM_WORDS * CHIRP_GROUPS; i++) {
        if (stack[i / CHIRP_GROUPS * STACKED + i % CHIRP_GROUPS] != filtered[i]) return false;
    }
    return true;
}

static bool add_frame(state *s) {
    q31_t *stack = (q31_t *)s->stack, *spectra = (q31_t *)s->spectra, *filtered = (q31_t *)s->work.filtered;
    q31_t *mean = (q31_t *)s->mean, *background = (q31_t *)s->background, frame_mean[SPECTRUM_WORDS];

    weigh_rows(filtered, spectra, SPECTRUM_WORDS * CHIRP_GROUPS, CHIRPS / CHIRP_GROUPS, sinc_filter);
    for (int n = 0; s->started && n < STACKED; n += CHIRP_GROUPS) {
        if (repeats(stack + n, filtered)) return false;
    }
    arm_copy_q31(stack + CHIRP_GROUPS, stack, SPECTRUM_WORDS * STACKED - CHIRP_GROUPS);
    for (int n = s->started ? STACKED - CHIRP_GROUPS : 0; n < STACKED; n += CHIRP_GROUPS) {
        for (int row = 0; row < SPECTRUM_WORDS; row++) {
            for (int g = 0; g < CHIRP_GROUPS; g++) stack[row * STACKED + n + g] = filtered[row * CHIRP_GROUPS + g];
        }
    }
    weigh_rows(frame_mean, filtered, SPECTRUM_WORDS, CHIRP_GROUPS, frame_weights);
    weigh_rows(mean, stack, SPECTRUM_WORDS, STACKED, stack_weights);
    if (!s->started) arm_copy_q31(frame_mean, background, SPECTRUM_WORDS);
    s->started = true;

    add_image(s, (q31_t *)s->micro_sums, stack, mean, micro_q31, &arm_cfft_sR_q31_len32, &micro_plan);
    add_image(s, (q31_t *)s->macro_sums, spectra, background, macro_q31, &arm_cfft_sR_q31_len64, &macro_plan);
    arm_sub_q31(frame_mean, background, frame_mean, SPECTRUM_WORDS);
    arm_shift_q31(frame_mean, -MTI_SHIFT, frame_mean, SPECTRUM_WORDS);
    arm_add_q31(background, frame_mean, background, SPECTRUM_WORDS);
    return true;
}

static void finish_frame(state *s) {
    s->frame_unhealthy = s->frame_unhealthy || !add_frame(s);
    if (!count_frame(s)) return;
    keep_sums(s, s->hops[0][s->hop], (q31_t *)s->macro_sums, MACRO_COLUMNS);
    keep_sums(s, s->hops[1][s->hop], (q31_t *)s->micro_sums, IMAGE_COLUMNS);
    if (!count_hop(s)) return;
    begin_update(s);
    draw_image(s->window.images[0], s->hops[0], s->work.logs);
    s->window.contrast = draw_image(s->window.images[1], s->hops[1], s->work.logs);
    end_update(s);
}

static void take_chirp(state *s, const uint16_t *chirp) {
    q31_t *samples = (q31_t *)s->work.fft;
    uint32_t total = 0; /* cheaper here than in arm_mean_q31 */
    UNROLL for (int n = 0; n < SAMPLES; n++) {
        const int32_t value = combined(chirp + n * RX);
        total += (uint32_t)value;
        samples[n] = value << FULL_SCALE_SHIFT;
    }
    const q31_t mean = (q31_t)(((uint64_t)total << FULL_SCALE_SHIFT) / SAMPLES);
    if (LIBRARY_WINDOWS) {
        arm_offset_q31(samples, -mean, samples, SAMPLES);
        arm_mult_q31(samples, half_range_taper, samples, SAMPLES);
    } else {
        UNROLL for (int n = 0; n < SAMPLES; n++) samples[n] = high_product(samples[n] - mean, range_q31[n]);
    }
    range_spectrum((q31_t *)s->spectra + s->chirp, samples);
    count_chirp(s, chirp);
    if (s->chirp == 0) finish_frame(s);
}
