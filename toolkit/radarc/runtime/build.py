"""Compiles and links C, with the clang that pip installs or with the user's GCC."""

import platform
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from radarc.codegen.render import Sources, write_sources
from radarc.errors import GateError, InputError
from radarc.runtime.process import run_process
from radarc.runtime.stack import worst_stacks
from radarc.storage import cached, digest
from radarc.target import HOST, Target

_ZIG = (sys.executable, "-m", "ziglang")
# Without builtins the library calls nothing outside itself, so an emulator runs all of it.
_FLAGS = ("-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-fno-builtin", "-fno-stack-protector")
_SUFFIXES = {"win32": ".dll", "darwin": ".dylib"}


@dataclass(frozen=True)
class Toolchain:
    target: Target
    gcc: str | None = None  # a GCC for the target; None is the bundled clang
    flags: tuple[str, ...] = ()  # after ours, so they win

    def __post_init__(self) -> None:
        if not self.gcc:
            return
        remedy = f"Give a GCC such as {self.target.gcc}, or leave out --cc."
        if not shutil.which(self.gcc):
            raise InputError(f"The compiler {self.gcc} was not found. {remedy}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "probe.c").write_text("int probe;\n")
            try:
                self.run(["-c", "probe.c"], Path(folder))
            except GateError as error:
                raise InputError(
                    f"{self.gcc} does not suit this target. {remedy}\n{error}"
                ) from None

    def run(self, arguments: Sequence[str | Path], folder: Path) -> None:
        target = self.target
        if self.gcc:
            command = [
                str(Path(shutil.which(self.gcc) or "").absolute()),
                *target.gcc_flags.split(),
            ]
            if target.triple and "-c" not in arguments:
                arguments = ["-nostdlib", *arguments, "-lgcc"]
        else:
            triple = ["-target", target.triple] if target.triple else []
            command = [*_ZIG, "cc", *triple, f"-mcpu={target.cpu}", "-fno-sanitize=all"]
        own = ["-ffreestanding", "-fomit-frame-pointer"] if target.board else ["-fPIC"]
        if target.board and target.board.qemu.endswith("arm"):
            own += ["-fshort-enums", "-fno-unwind-tables"]  # as arm-none-eabi-gcc has them
        _run([*command, *_FLAGS, *own, *self.flags, *arguments], folder, target)


def _run(command: Sequence[str | Path], folder: Path, target: Target) -> None:
    done = run_process(command, folder)
    if done.returncode and not done.stderr.strip():  # A fault in the C always has a message.
        raise OSError("The compiler stopped without a word, as it does when its disk is full")
    if done.returncode:
        raise GateError(f"The C did not build for {target.name}:\n{done.stderr[:4000]}")


def library_name(name: str, target: Target) -> str:
    native = _SUFFIXES.get(sys.platform, ".so")
    return f"lib{name}{'.a' if target.board else '.so' if target.triple else native}"


def compile_library(folder: Path, tools: Toolchain, output: Path) -> dict[str, int]:
    """Builds `folder`'s src/. Returns each public function's worst stack, where that is known."""
    output, target = output.absolute(), tools.target
    output.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-ffunction-sections", "-fdata-sections"] if target.triple else []
    knows_stack = target.triple and not tools.gcc
    flags += ["-fstack-size-section"] if knows_stack else []
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:

        def compile_unit(unit: Path) -> Path:
            built = Path(temporary, f"{unit.stem}.o")
            tools.run([*flags, "-Iinclude", "-c", f"src/{unit.name}", "-o", built], folder)
            return built

        objects = list(pool.map(compile_unit, sorted((folder / "src").glob("*.c"))))
        output.unlink(missing_ok=True)
        if target.board:
            _run([*_ZIG, "ar", "rcsD", output, *objects], folder, target)
        else:
            tools.run(["-shared", *objects, "-o", output], folder)
        return worst_stacks(objects) if knows_stack else {}


def native_library(folder: Path) -> Path:
    """A build of the sources in `folder` for this machine, cached by their contents."""
    paths = sorted([*(folder / "include").glob("*.h"), *(folder / "src").rglob("*.[ch]")])
    # The host's name is in the key because a cache may be shared between different processors.
    name = library_name(digest(platform.node(), _FLAGS, *paths), HOST)
    return cached(f"libraries/{name}", lambda path: compile_library(folder, Toolchain(HOST), path))


def native_library_of(sources: Sources) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        write_sources(sources, Path(folder))
        return native_library(Path(folder))
