/* The part of the sensor driver's interface that the example uses. */
#include <stdbool.h>
#include <stdint.h>

#define XENSIV_BGT60TRXX_STATUS_OK 0
#define XENSIV_BGT60TRXX_STATUS_COM_ERROR 1
#define XENSIV_BGT60TRXX_STATUS_GSR0_ERROR 4

typedef struct { int unused; } xensiv_bgt60trxx_t;
typedef enum { XENSIV_BGT60TRXX_RESET_FIFO = 8 } xensiv_bgt60trxx_reset_t;

int32_t xensiv_bgt60trxx_set_fifo_limit(const xensiv_bgt60trxx_t *dev, uint32_t num_samples);
int32_t xensiv_bgt60trxx_start_frame(const xensiv_bgt60trxx_t *dev, bool start);
int32_t xensiv_bgt60trxx_get_fifo_data(const xensiv_bgt60trxx_t *dev, uint16_t *data, uint32_t num_samples);
int32_t xensiv_bgt60trxx_soft_reset(const xensiv_bgt60trxx_t *dev, xensiv_bgt60trxx_reset_t reset_type);
