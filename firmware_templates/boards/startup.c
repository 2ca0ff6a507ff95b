/* Start-up code for Cortex-M and RISC-V, and input and output through semihosting. */
#include <stdint.h>

#include "board.h"

enum { SYS_OPEN = 0x01, SYS_WRITE0 = 0x04, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5 };
enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };

int main(void);
void reset(void);
extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

static intptr_t semihost(intptr_t operation, const void *argument) {
#if defined(__riscv)
    register intptr_t result __asm__("a0") = operation;
    register const void *block __asm__("a1") = argument;
    __asm__ volatile(".balign 16\n.option push\n.option norvc\n"
                     "slli zero, zero, 0x1f\nebreak\nsrai zero, zero, 7\n.option pop"
                     : "+r"(result)
                     : "r"(block)
                     : "memory");
#else
    register intptr_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
#endif
    return result;
}

static intptr_t call_with(intptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    const uintptr_t block[3] = {first, second, third};
    return semihost(operation, block);
}

static void stop(int failed) {
    for (;;) semihost(SYS_EXIT, (const void *)(failed ? RUN_TIME_ERROR : APPLICATION_EXIT));
}

void board_print(const char *text) { semihost(SYS_WRITE0, text); }

static uintptr_t open_file(const char *name, uintptr_t length, uintptr_t mode) {
    const intptr_t handle = call_with(SYS_OPEN, (uintptr_t)name, mode, length);
    if (handle < 0) {
        board_print("cannot open ");
        board_print(name);
        board_print("\n");
        stop(1);
    }
    return (uintptr_t)handle;
}

size_t board_read(void *data, size_t size) {
    static uintptr_t file;
    if (!file) file = open_file("input.bin", sizeof "input.bin" - 1, READ_BINARY);
    return size - (size_t)call_with(SYS_READ, file, (uintptr_t)data, size);
}

void board_write(const void *data, size_t size) {
    static uintptr_t file;
    if (!file) file = open_file("output.bin", sizeof "output.bin" - 1, WRITE_BINARY);
    call_with(SYS_WRITE, file, (uintptr_t)data, size);
}

__attribute__((used, noinline)) static void start(void) {
    const uint32_t *image = data_image;
    for (volatile uint32_t *word = data_start; word < data_end; word++) *word = *image++;
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) *word = 0;
    stop(main());
}

#if defined(__riscv)
__attribute__((naked, section(".vectors"))) void reset(void) {
    __asm__("la sp, stack_top\ntail start");
}
#else
void reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* CPACR: allow the FPU and Helium */
    __asm__ volatile("dsb\nisb" ::: "memory");
#endif
    start();
}

static void fault(void) {
    board_print("unexpected exception\n");
    stop(1);
}

void SysTick_Handler(void) __attribute__((weak, alias("fault")));

__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    stack_top,
    {reset, fault, fault, fault, fault, fault, fault, 0, 0, 0, fault, fault, 0, fault,
     SysTick_Handler},
};
#endif
