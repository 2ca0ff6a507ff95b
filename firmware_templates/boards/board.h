/* What an example needs from a board. startup.c does it through semihosting, which QEMU and
 * debug probes provide; without either, these calls halt the processor. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>

/* Reads input.bin, in the host's working folder, and returns the number of bytes. */
size_t board_read(void *data, size_t size);

/* Appends to output.bin. */
void board_write(const void *data, size_t size);

void board_print(const char *text);

#endif
