/* Matrix products for Helium, in assembly because they need every register. VMLADAV sums into even
 * general registers, and there are eight: two pixels by four channels. */

typedef struct {
    const int8_t *const *rows, *const *last_row;
    int32_t steps, input_step; /* A step is 16 inputs. */
    int32_t first, end;        /* where the first pixel's runs start, and where the last's would */
    int32_t step;              /* from one output pixel to the next */
    int32_t zero;
    const int8_t *weights;
    const int32_t *scales;
    int8_t *output;
    int32_t blocks;
} helium_job;

/* With a channel's weights in q2. */
#define TWO_PIXELS(a, b) "vldrb.s8 q2, [r5], #16\n vmladava.s8 " #a ", q0, q2\n vmladava.s8 " #b ", q1, q2\n"
#define ONE_PIXEL(a, from) "vldrb.s8 q2, [" #from "], #16\n vmladava.s8 " #a ", q0, q2\n"

/* Every exponent is negative. Taking 1 from negative values turns half up into half away. The
 * multipliers are in q4, the exponents in q5, the limits in q6 and q7, and the zero point in r1. */
#define STORE_LANES                                                                                \
    "vqrdmulh.s32 q0, q0, q4\n vshr.s32 q1, q0, #31\n vadd.i32 q0, q0, q1\n vrshl.s32 q0, q0, q5\n" \
    "vadd.i32 q0, q0, r1\n vmax.s32 q0, q0, q6\n vmin.s32 q0, q0, q7\n vstrb.32 q0, [r7]\n add r7, r3\n"
#define INTO_LANES(a, b, c, d) "vmov q0[2], q0[0], " #a ", " #c "\n vmov q0[3], q0[1], " #b ", " #d "\n"
#define STORE_PIXEL(a, b, c, d) INTO_LANES(a, b, c, d) "vadd.i32 q0, q0, q3\n" STORE_LANES

/* It works on a copy of the job, at the top of the stack. Above that is the next pixel's output,
 * and r11 is where that pixel's runs start. */
static __attribute__((naked, noinline, unused)) void assembly_product(__attribute__((unused)) const helium_job *job) {
    __asm__(".syntax unified\n push {r4-r11, lr}\n vpush {d8-d15}\n sub sp, #12\n"
            "ldm r0, {r0-r11}\n push {r0-r11}\n mov r5, r8\n"
            "vmvn.i32 q6, #127\n vmov.i32 q7, #127\n"
            /* A block of channels. */
            "1: ldrd r1, r7, [sp, #36]\n ldr r11, [sp, #16]\n str r5, [sp, #32]\n"
            "vldrw.32 q3, [r1], #16\n vldrw.32 q4, [r1], #16\n vldrw.32 q5, [r1], #16\n"
            "adds r3, r7, #4\n strd r1, r3, [sp, #36]\n"
            "2: ldr r1, [sp, #12]\n ldr r3, [sp, #20]\n ldr r9, [sp]\n ldr r5, [sp, #32]\n"
            "add r1, r11\n cmp r1, r3\n beq 6f\n"
            /* Two pixels. */
            "str r7, [sp, #48]\n"
            "movs r0, #0\n movs r2, #0\n movs r4, #0\n movs r6, #0\n"
            "mov r8, r0\n mov r10, r0\n mov r12, r0\n mov lr, r0\n"
            "3: ldr r1, [r9], #4\n ldrd r7, r3, [sp, #8]\n add r1, r11\n add r3, r1\n"
            "4: vldrb.s8 q0, [r1], #16\n vldrb.s8 q1, [r3], #16\n"
            TWO_PIXELS(r0, r8) TWO_PIXELS(r2, r10) TWO_PIXELS(r4, r12) TWO_PIXELS(r6, lr)
            "subs r7, #1\n bne 4b\n"
            "ldr r1, [sp, #4]\n cmp r9, r1\n bne 3b\n"
            "ldrd r3, r1, [sp, #24]\n ldr r7, [sp, #48]\n"
            STORE_PIXEL(r0, r2, r4, r6) STORE_PIXEL(r8, r10, r12, lr)
            "ldr r1, [sp, #12]\n ldr r3, [sp, #20]\n add r11, r11, r1, lsl #1\n cmp r11, r3\n bne 2b\n"
            "b 9f\n"
            /* The last pixel of an odd number. */
            "6: movs r0, #0\n movs r2, #0\n movs r4, #0\n movs r6, #0\n ldrd r8, r10, [sp, #4]\n"
            "7: ldr r1, [r9], #4\n add r1, r11\n dls lr, r10\n"
            "8: vldrb.s8 q0, [r1], #16\n"
            ONE_PIXEL(r0, r5) ONE_PIXEL(r2, r5) ONE_PIXEL(r4, r5) ONE_PIXEL(r6, r5)
            "le lr, 8b\n cmp r9, r8\n bne 7b\n"
            "ldr r1, [sp, #28]\n" STORE_PIXEL(r0, r2, r4, r6)
            "9: ldr r0, [sp, #44]\n subs r0, #1\n str r0, [sp, #44]\n bne 1b\n"
            "add sp, #60\n vpop {d8-d15}\n pop {r4-r11, pc}\n");
}

/* A dense layer has one pixel, so two blocks of channels share its loads. */
static __attribute__((naked, noinline, unused)) void assembly_dense(__attribute__((unused)) const helium_job *job) {
    __asm__(".syntax unified\n push {r4-r11, lr}\n vpush {d8-d15}\n"
            "ldm r0, {r0-r11}\n ldr r0, [r0]\n add r0, r4\n add r11, r10, r11, lsl #2\n lsls r1, r2, #6\n"
            "push {r0-r2, r7, r9, r11}\n mov r5, r8\n mov r7, r10\n"
            "vmvn.i32 q6, #127\n vmov.i32 q7, #127\n"
            "1: ldm sp, {r1, r3, r11}\n add r3, r5\n"
            "ldr r9, [sp, #16]\n ldm r9, {r0, r2, r4, r6}\n adds r9, #48\n ldm r9, {r8, r10, r12, lr}\n"
            "2: vldrb.s8 q0, [r1], #16\n"
            ONE_PIXEL(r0, r5) ONE_PIXEL(r2, r5) ONE_PIXEL(r4, r5) ONE_PIXEL(r6, r5)
            ONE_PIXEL(r8, r3) ONE_PIXEL(r10, r3) ONE_PIXEL(r12, r3) ONE_PIXEL(lr, r3)
            "subs r11, #1\n bne 2b\n"
            "mov r5, r3\n ldr r1, [sp, #12]\n movs r3, #4\n"
            "vldrw.32 q4, [r9, #-32]\n vldrw.32 q5, [r9, #-16]\n" INTO_LANES(r0, r2, r4, r6) STORE_LANES
            "vldrw.32 q4, [r9, #16]\n vldrw.32 q5, [r9, #32]\n" INTO_LANES(r8, r10, r12, lr) STORE_LANES
            "adds r9, #48\n str r9, [sp, #16]\n ldr r0, [sp, #20]\n cmp r7, r0\n bne 1b\n"
            "add sp, #24\n vpop {d8-d15}\n pop {r4-r11, pc}\n");
}

#define whole_product helium_product
FORCE_INLINE int helium_product(const convolution *layer, const product *part, const int8_t *const *rows,
                                int8_t *output, int8_t *workspace) {
    (void)workspace;
    const int32_t stride = layer->input_step ? layer->input_step : 1;
    const helium_job job = {rows, rows + part->runs, part->depth / 16, stride, part->left,
                            part->left + part->pixels * stride, layer->channels * layer->column_phases,
                            layer->zero, layer->weights + part->weights, layer->scales + part->scales,
                            output, layer->channels / 4};
    if (layer->packed || layer->channels % 4) return 0;
    (part->pixels == 1 && part->runs == 1 && job.blocks % 2 == 0 ? assembly_dense : assembly_product)(&job);
    return layer->channels;
}
