"""Runs Helium code, which Unicorn lacks, by booting QEMU's mps3-an547 once for each call."""

import struct
import subprocess
import tempfile
from pathlib import Path

from radarc.errors import GateError
from radarc.runtime.elf import Image
from radarc.runtime.foreign import ARGUMENTS, ForeignMachine
from radarc.target import Board

# With this shift an instruction takes 128 ns of the machine's time, which its counter then tells.
_ICOUNT = ("-icount", "shift=7,sleep=off")
_COUNTER, _COUNTER_NS = 0x5930_2018, 50
_TIME_LIMIT_S = 900


class Qemu(ForeignMachine):
    def __init__(self, image: Image, board: Board) -> None:
        super().__init__(image)
        self._board = board

    def _execute(self, symbol: str, registers: list[int], memory: bytes) -> tuple[int, bytes]:
        arguments = [*registers, 0, 0, 0][:4]
        request = struct.pack(
            "<8I", self.image.symbols[symbol], *arguments, ARGUMENTS, len(memory), _COUNTER
        )
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (folder / "image.elf").write_bytes(self.image.file)
            (folder / "input.bin").write_bytes(request + memory)
            command = [*self._board.command, *_ICOUNT, "-kernel", "image.elf"]
            try:
                subprocess.run(
                    command,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    check=True,
                    timeout=_TIME_LIMIT_S,
                )
            except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
                said = (error.stderr or b"").decode(errors="replace").strip()
                raise GateError(f"{symbol} did not finish under QEMU: {said[-500:]}") from None
            reply = (folder / "output.bin").read_bytes()
        if len(reply) < 8 + len(memory):
            raise OSError("QEMU's reply is cut short, so the temporary folder may be full")
        ticks, result = struct.unpack_from("<2I", reply)
        if self._instructions is not None:
            self._instructions += round(ticks * _COUNTER_NS / 128)
        return result, reply[8:]
