/* Firmware with two bundles in it. `min` is also a macro of Arduino.h. */
#include "min.h"
#include "min_self_test.h"
#include "net.h"
#include "net_self_test.h"
#include "net_tflite.h"

#if __has_include("isa.h") || __has_include("weights.h")
#error "a bundle's private headers are on the include path"
#endif

static min_scratch min_memory MIN_SCRATCH_SECTION;
static net_scratch net_memory NET_SCRATCH_SECTION;
static min_self_test_tensors min_tensors;
static net_self_test_tensors net_tensors;

static bool all_is_well(void) {
    return min_self_test(&min_tensors, &min_memory) && net_self_test(&net_tensors, &net_memory) &&
           net_tflite[4] == 'T';
}

#ifdef ARDUINO
void setup() {}
void loop() { Serial.println(all_is_well() ? "both passed" : "FAILED"); }
#else
void board_print(const char *text);

int main(void) {
    board_print(all_is_well() ? "both passed\n" : "FAILED\n");
    return 0;
}
#endif
