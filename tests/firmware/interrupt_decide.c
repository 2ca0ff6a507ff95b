/* Lets a real interrupt push a window's last samples at many points of decide. */
#include "board.h"
#include "hood.h"

#define SYSTICK ((volatile uint32_t *)0xE000E010)

static hood_state state, waiting, undisturbed;
static hood_scratch scratch;
static uint16_t samples[(HOOD_WINDOW_FRAMES + HOOD_HOP_FRAMES) * HOOD_FRAME_SAMPLES];
static const uint16_t *const last_sample = samples + sizeof samples / sizeof *samples - 1;
static volatile bool pushed;

void SysTick_Handler(void) {
    SYSTICK[0] = 0;
    if (!pushed) hood_push(&state, last_sample, 1);
    pushed = true;
}

static void copy(hood_state *to, const hood_state *from) {
    for (size_t i = 0; i < sizeof *to / 4; i++) ((volatile uint32_t *)to)[i] = ((const uint32_t *)from)[i];
}

static bool same_state(const hood_state *a, const hood_state *b) {
    for (size_t i = 0; i < sizeof *a / 4; i++) {
        if (((const uint32_t *)a)[i] != ((const uint32_t *)b)[i]) return false;
    }
    return true;
}

static bool same(const hood_result *a, const hood_result *b) {
    return a->frame == b->frame && a->contrast == b->contrast && a->errors[0] == b->errors[0] &&
           a->errors[1] == b->errors[1];
}

static bool decide(hood_result *result) {
    return hood_decide(&state, &scratch, &hood_default_params, result) == HOOD_OK;
}

int main(void) {
    hood_result older, newer, result;
    board_read(samples, sizeof samples);
    hood_reset(&state);
    hood_push(&state, samples, (size_t)(last_sample - samples));
    copy(&waiting, &state);
    decide(&older);
    hood_push(&state, last_sample, 1);
    decide(&newer);
    copy(&undisturbed, &state);

    /* Finely through the copy of the window, then in growing steps through the network. */
    for (uint32_t ticks = 2; ticks < 16000000; ticks += 1 + ticks / 8) {
        copy(&state, &waiting);
        pushed = false;
        SYSTICK[1] = ticks;
        SYSTICK[2] = 0;
        SYSTICK[0] = 7;
        bool right = decide(&result);
        const bool during = pushed, saw_older = same(&result, &older);
        if (saw_older) right = right && result.skipped == 0 && decide(&result) && result.skipped == 0;
        else right = right && result.skipped == 1;
        state.last_seen = undisturbed.last_seen; /* Missing a window may change the hold. */
        state.present = undisturbed.present;
        right = right && during && same(&result, &newer) && same_state(&state, &undisturbed);
        board_print(!right ? "wrong\n" : saw_older ? "both\n" : "newer\n");
    }
    return 0;
}
