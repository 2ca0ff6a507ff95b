"""Runs a target's code under Unicorn."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import unicorn
from unicorn import arm64_const as a64
from unicorn import arm_const as a32
from unicorn import riscv_const as rv

from radarc.errors import GateError
from radarc.runtime.cycles import TAKEN_BRANCH, block_cycles
from radarc.runtime.elf import Image
from radarc.runtime.foreign import ARGUMENTS, ForeignMachine

_PAGE = 4096
_STACK_BYTES = 1 << 18
_STACK = ARGUMENTS - _STACK_BYTES  # Calls return to its lowest address, which is never executed.
_ARGUMENT_BYTES = 1 << 29
_PAINT = b"\xa5"


@dataclass(frozen=True)
class _Architecture:
    constants: Any
    arch: int
    mode: int
    first_argument: int
    stack_pointer: int
    return_address: int


_ARCHITECTURES = {
    "ARM64": _Architecture(
        a64, unicorn.UC_ARCH_ARM64, 0, a64.UC_ARM64_REG_X0, a64.UC_ARM64_REG_SP, a64.UC_ARM64_REG_LR
    ),
    "ARM": _Architecture(
        a32, unicorn.UC_ARCH_ARM, 0, a32.UC_ARM_REG_R0, a32.UC_ARM_REG_SP, a32.UC_ARM_REG_LR
    ),
    "RISCV32": _Architecture(
        rv,
        unicorn.UC_ARCH_RISCV,
        unicorn.UC_MODE_RISCV32,
        rv.UC_RISCV_REG_A0,
        rv.UC_RISCV_REG_SP,
        rv.UC_RISCV_REG_RA,
    ),
}


class Emulator(ForeignMachine):
    def __init__(self, image: Image, cpu: str) -> None:
        super().__init__(image)
        self._family, self._has_timings = cpu.split("_")[0], cpu == "ARM_CORTEX_M4"
        self._architecture = own = _ARCHITECTURES[self._family]
        self._engine = engine = unicorn.Uc(own.arch, own.mode)
        engine.ctl_set_cpu_model(getattr(own.constants, f"UC_CPU_{cpu}"))
        if cpu == "ARM_MAX":
            engine.reg_write(a32.UC_ARM_REG_C1_C0_2, 0xF << 20)  # NEON is off after a reset.
            engine.reg_write(a32.UC_ARM_REG_FPEXC, 1 << 30)
        start = min(address for address, _ in image.segments) // _PAGE * _PAGE
        end = max(address + len(data) for address, data in image.segments)
        # The image is read-only, so a store to any global stops the emulator.
        engine.mem_map(
            start, -((start - end) // _PAGE) * _PAGE, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        )
        for address, data in image.segments:
            engine.mem_write(address, bytes(data))
        engine.mem_map(_STACK, _STACK_BYTES)
        engine.mem_write(_STACK, _PAINT * _STACK_BYTES)
        engine.mem_map(ARGUMENTS, _ARGUMENT_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)

    def deepest_stack(self) -> int:
        """The most that any call so far has written."""
        return len(self._engine.mem_read(_STACK, _STACK_BYTES).lstrip(_PAINT))

    def _execute(self, symbol: str, registers: list[int], memory: bytes) -> tuple[int, bytes]:
        engine, own, entry = self._engine, self._architecture, self.image.symbols[symbol]
        engine.mem_write(ARGUMENTS, memory)
        for index, value in enumerate(registers):
            engine.reg_write(own.first_argument + index, value)
        engine.reg_write(own.stack_pointer, ARGUMENTS)
        thumb = entry & 1
        engine.reg_write(own.return_address, _STACK | thumb)
        try:
            if self._instructions is None:
                engine.emu_start(entry, _STACK)
            else:
                blocks, jumps = self._trace(entry)
                lengths = (self._length(*block, thumb) * times for block, times in blocks.items())
                self._instructions += sum(lengths)
                if self._has_timings:
                    codes = ((bytes(self.image.at(*block)), n) for block, n in blocks.items())
                    cycles = sum(block_cycles(code) * times for code, times in codes)
                    self.cycles += cycles + TAKEN_BRANCH * jumps
        except unicorn.UcError as error:
            raise GateError(f"{symbol} crashed under emulation: {error}.") from None
        result = engine.reg_read(own.first_argument) & 0xFFFF_FFFF
        return result, engine.mem_read(ARGUMENTS, len(memory))

    def _trace(self, entry: int) -> tuple[Counter[tuple[int, int]], int]:
        """How often each block of code runs, by its address and size; and the branches taken."""
        blocks: Counter[tuple[int, int]] = Counter()
        jumps = following = 0

        def on_block(engine: object, address: int, size: int, data: object) -> None:
            nonlocal jumps, following
            blocks[address, size] += 1
            jumps += address != following
            following = address + size

        hook = self._engine.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
        self._engine.ctl_flush_tb()  # Code that is already translated would miss the hook.
        try:
            self._engine.emu_start(entry, _STACK)
        finally:
            self._engine.hook_del(hook)
            self._engine.ctl_flush_tb()
        return blocks, jumps

    def _length(self, address: int, size: int, thumb: int) -> int:
        """A block's instructions. Thumb and RISC-V mix two lengths, told by the first 16 bits."""
        if not thumb and self._family != "RISCV32":
            return size // 4
        halves, count, at = self.image.at(address, size).cast("H"), 0, 0
        while at < len(halves):
            wide = halves[at] >= 0xE800 if thumb else halves[at] & 3 == 3
            count, at = count + 1, at + 1 + wide
        return count
