/* No vector instructions. Another instruction set defines these same names.
 *
 * For the loops where the time goes: TILE_PIXELS and the five hooks that scalar.h explains.
 * It may add `whole_product` (see op_convolution.h), and `add_taps`, `store_block` and
 * `store_interleaved` (op_depthwise.h).
 * For the rest: `lanes`, LANE_COUNT 32-bit integers with the operations of scalar_lanes.h. */
#include "scalar.h"

#define TILE_PIXELS 1
#define tile scalar_tile
#define wide_dots scalar_wide_dots
#define multiply_add scalar_multiply_add
#define keep_larger scalar_keep_larger
#define look_up scalar_look_up

#include "scalar_lanes.h"
