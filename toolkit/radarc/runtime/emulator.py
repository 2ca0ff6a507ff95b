"""Runs a target's library under Unicorn, behind the harness's `Machine` interface."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import unicorn
from unicorn import arm64_const

from radarc.errors import GateError
from radarc.ir.graph import Array
from radarc.runtime.elf import read_image
from radarc.target import Target

_STACK_TOP, _STACK_BYTES = 0x6000_0000, 1 << 16
_ARGUMENTS, _ARGUMENT_BYTES = 0x7000_0000, 1 << 30
_RETURN = _STACK_TOP - _STACK_BYTES  # mapped, and never executed
_PAINT = b"\xa5"


@dataclass
class Count:
    instructions: int = 0


class Emulator:
    """Arrays are copied in before each call and back after it."""

    def __init__(self, library: Path, target: Target) -> None:
        self.image = read_image(library)
        self._engine = engine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        engine.ctl_set_cpu_model(getattr(arm64_const, f"UC_CPU_{target.emulated_cpu}"))
        # The code is read-only, so a store to any global stops the emulator.
        readable = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        engine.mem_map(0, -(-len(self.image.memory) // 4096) * 4096, readable)
        engine.mem_write(0, self.image.memory)
        engine.mem_map(_RETURN, _STACK_BYTES)
        engine.mem_write(_RETURN, _PAINT * _STACK_BYTES)
        engine.mem_map(_ARGUMENTS, _ARGUMENT_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)

    def read(self, symbol: str, size: int) -> bytes:
        return bytes(self._engine.mem_read(self.image.symbols[symbol], size))

    def call(self, symbol: str, *arguments: Array | list[Array] | int) -> int:
        engine, free = self._engine, _ARGUMENTS
        placed: list[tuple[int, Array]] = []

        def place(argument: Array | list[Array] | int) -> int:
            nonlocal free
            if isinstance(argument, int):
                return argument
            if isinstance(argument, list):
                argument = np.array(list(map(place, argument)), f"<u{self.image.pointer_bytes}")
            address, free = free, free + -(-argument.nbytes // 16) * 16
            engine.mem_write(address, argument.tobytes())
            placed.append((address, argument))
            return address

        for index, argument in enumerate(arguments):
            engine.reg_write(arm64_const.UC_ARM64_REG_X0 + index, place(argument))
        engine.reg_write(arm64_const.UC_ARM64_REG_SP, _STACK_TOP)
        engine.reg_write(arm64_const.UC_ARM64_REG_LR, _RETURN)
        try:
            engine.emu_start(self.image.symbols[symbol], _RETURN)
        except unicorn.UcError as error:
            raise GateError(f"{symbol} crashed under emulation: {error}.") from None
        for address, array in placed:
            if array.flags.writeable and array.size:
                array[...] = np.frombuffer(
                    engine.mem_read(address, array.nbytes), array.dtype
                ).reshape(array.shape)
        return int(engine.reg_read(arm64_const.UC_ARM64_REG_W0))

    def deepest_stack(self) -> int:
        """The most that any call so far has used."""
        return len(self._engine.mem_read(_RETURN, _STACK_BYTES).lstrip(_PAINT))

    @contextmanager
    def counting(self) -> Iterator[Count]:
        """Counts the instructions of the calls made inside. They run several times slower."""
        count = Count()

        def on_block(engine: unicorn.Uc, address: int, size: int, _: object) -> None:
            count.instructions += size // 4

        hook = self._engine.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
        self._engine.ctl_flush_tb()  # Code that is already translated would miss the hook.
        try:
            yield count
        finally:
            self._engine.hook_del(hook)
            self._engine.ctl_flush_tb()
