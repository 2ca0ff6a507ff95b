/* Makes one call for radarc's QEMU runner: reads the request and the memory that its arguments
 * point to, calls, and writes both back with the time that it took. */
#include <stdint.h>

#include "board.h"

typedef uint32_t function(uint32_t, uint32_t, uint32_t, uint32_t);

int main(void) {
    struct {
        function *entry;
        uint32_t arguments[4];
        void *memory;
        uint32_t bytes;
        const volatile uint32_t *counter;
    } request;
    if (board_read(&request, sizeof request) != sizeof request) return 1;
    if (board_read(request.memory, request.bytes) != request.bytes) return 1;

    const uint32_t *a = request.arguments, before = *request.counter;
    const uint32_t result = request.entry(a[0], a[1], a[2], a[3]);
    const uint32_t reply[2] = {*request.counter - before, result};
    board_write(reply, sizeof reply);
    board_write(request.memory, request.bytes);
    return 0;
}
