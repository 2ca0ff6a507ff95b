/* Presence detection as firmware does it: an interrupt pushes samples, and the main loop decides.
 *
 *   radarc export hood --target cortex-m4 -o hood
 *   cmake -S examples/cortex_m -B firmware -DBUNDLE=$PWD/hood -DCMAKE_TOOLCHAIN_FILE=$PWD/hood/toolchain.cmake
 *   cmake --build firmware
 *   qemu-system-arm -M mps2-an386 -nographic -semihosting -icount 4,sleep=off -kernel firmware/presence.elf
 *
 * SysTick stands in for the sensor's interrupt, and input.bin for its FIFO; the bundle's README
 * shows how to make that file. The bundle's example/sensor.c drives a real BGT60TRxx. */
#include "board.h"
#include "hood.h"

#define CLOCK_MHZ 25
#define CHIRPS_AT_ONCE 8

#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014)
enum { SYSTICK_ON_WITH_INTERRUPT = 7 };

static hood_state state;
static hood_scratch scratch HOOD_SCRATCH_SECTION;
static volatile bool has_ended;

void SysTick_Handler(void) {
    static uint16_t fifo[CHIRPS_AT_ONCE * HOOD_RX * HOOD_SAMPLES];
    const size_t count = board_read(fifo, sizeof fifo) / sizeof *fifo;
    hood_push(&state, fifo, count);
    has_ended = count == 0;
}

static void show(const hood_result *result) {
    board_print(result->label == HOOD_PRESENCE      ? "light on"
                : result->label == HOOD_NO_PRESENCE ? "light off"
                                                    : "check the sensor");
    board_print(result->skipped ? ", late\n" : "\n");
}

int main(void) {
    hood_params params = hood_default_params;
    params.early_exit = 1; /* The label is the same, and often comes sooner. */

    hood_reset(&state);
    SYSTICK_RELOAD = CLOCK_MHZ * HOOD_FRAME_PERIOD_US / HOOD_CHIRPS * CHIRPS_AT_ONCE - 1;
    SYSTICK_CONTROL = SYSTICK_ON_WITH_INTERRUPT;
    for (;;) {
        const bool is_last_turn = has_ended;
        hood_result result;
        /* No lock is needed: the interrupt may push while this runs. */
        if (hood_decide(&state, &scratch, &params, &result) == HOOD_OK) show(&result);
        if (is_last_turn) return 0;
        __asm__ volatile("wfi");
    }
}
