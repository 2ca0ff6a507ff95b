"""What emulators share: the harness's `Machine` interface over memory that is not ours."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from radarc.ir.graph import Array
from radarc.runtime.elf import Image

ARGUMENTS = 0x7000_0000  # where the arrays of a call go


class ForeignMachine(ABC):
    """Arrays are copied in before each call, and back after it."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._instructions: int | None = None  # None while nothing is counting
        self.cycles = 0  # an estimate for the latest count, where the core's timings are known

    @abstractmethod
    def _execute(self, symbol: str, registers: list[int], memory: bytes) -> tuple[int, bytes]:
        """The function's result, and what became of the memory at ARGUMENTS."""

    def read(self, symbol: str, size: int) -> bytes:
        return self.image.read(symbol, size)

    def call(self, symbol: str, *arguments: Array | list[Array] | int) -> int:
        memory = bytearray()
        placed: list[tuple[int, Array]] = []

        def place(argument: Array | list[Array] | int) -> int:
            if isinstance(argument, int):
                return argument
            if isinstance(argument, list):
                argument = np.array(list(map(place, argument)), f"<u{self.image.pointer_bytes}")
            placed.append((len(memory), argument))
            memory.extend(argument.tobytes() + bytes(-argument.nbytes % 16))
            return ARGUMENTS + placed[-1][0]

        registers = list(map(place, arguments))
        result, after = self._execute(symbol, registers, bytes(memory))
        for offset, array in placed:
            if array.flags.writeable and array.size:
                array[...] = np.frombuffer(after, array.dtype, array.size, offset).reshape(
                    array.shape
                )
        return result

    def count_instructions(self, work: Callable[[], object]) -> int:
        """Of all the calls that `work` makes."""
        self._instructions = self.cycles = 0
        try:
            work()
            return self._instructions
        finally:
            self._instructions = None
