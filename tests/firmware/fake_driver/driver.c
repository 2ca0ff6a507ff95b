/* A sensor that plays frames from standard input through a FIFO of the real size. The interrupt
 * is late throughout frame 10, which is harmless, and absent in frame 3, which overflows. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sensor.h"

#define FIFO_SAMPLES 16384
#define CHIRP_SAMPLES (HOOD_RX * HOOD_SAMPLES)

static uint16_t fifo[FIFO_SAMPLES];
static uint32_t fill, limit;
static bool started, mid_frame, overflowed, failed_once;

int32_t xensiv_bgt60trxx_set_fifo_limit(const xensiv_bgt60trxx_t *dev, uint32_t num_samples) {
    assert(dev && num_samples % 2 == 0 && num_samples <= FIFO_SAMPLES);
    limit = num_samples;
    return XENSIV_BGT60TRXX_STATUS_OK;
}

int32_t xensiv_bgt60trxx_start_frame(const xensiv_bgt60trxx_t *dev, bool start) {
    assert(dev);
    started = start;
    mid_frame = false;
    return XENSIV_BGT60TRXX_STATUS_OK;
}

int32_t xensiv_bgt60trxx_soft_reset(const xensiv_bgt60trxx_t *dev, xensiv_bgt60trxx_reset_t type) {
    assert(dev && type == XENSIV_BGT60TRXX_RESET_FIFO);
    if (overflowed && !failed_once) {
        failed_once = true;
        return XENSIV_BGT60TRXX_STATUS_COM_ERROR;
    }
    fill = 0;
    overflowed = false;
    return XENSIV_BGT60TRXX_STATUS_OK;
}

int32_t xensiv_bgt60trxx_get_fifo_data(const xensiv_bgt60trxx_t *dev, uint16_t *data, uint32_t count) {
    assert(dev && count % 2 == 0 && count <= fill);
    if (overflowed) return XENSIV_BGT60TRXX_STATUS_GSR0_ERROR;
    memcpy(data, fifo, count * sizeof *fifo);
    memmove(fifo, fifo + count, (fill -= count) * sizeof *fifo);
    return XENSIV_BGT60TRXX_STATUS_OK;
}

bool sensor_irq_is_high(void) { return fill >= limit; }

int main(void) {
    static const xensiv_bgt60trxx_t device;
    uint16_t chirp[CHIRP_SAMPLES];
    if (sensor_start(&device)) return 1;
    for (int n = 0; fread(chirp, sizeof chirp, 1, stdin) == 1; n++) {
        const int frame = n / HOOD_CHIRPS, index = n % HOOD_CHIRPS;
        mid_frame |= started && index == 0;
        overflowed |= mid_frame && fill + CHIRP_SAMPLES > FIFO_SAMPLES;
        if (mid_frame && !overflowed) {
            memcpy(fifo + fill, chirp, sizeof chirp);
            fill += CHIRP_SAMPLES;
        }
        const bool late = (frame == 3 && index > 5 && index < 58) || (frame == 10 && index % 32 < 31);
        if (!late) sensor_on_interrupt();
        hood_result result;
        if (sensor_poll(&result)) printf("%" PRIu32 " %" PRIu64 "\n", result.frame, result.errors[0]);
    }
    printf("%" PRIu32 " restarts\n", sensor_restarts);
    return 0;
}
