/* No vector instructions. Another instruction set defines these same names.
 *
 * For the network: `tile` and `look_up`, which scalar.h defines, and TILE_PIXELS.
 * For the front end: `lanes`, LANE_COUNT 32-bit integers with the operations below. Operands of
 * lanes_mul_q31 stay below 2^30 in magnitude, and no sum overflows. */
#include "scalar.h"

#define TILE_PIXELS 1
#define tile scalar_tile
#define look_up scalar_look_up

#include "scalar_lanes.h"
