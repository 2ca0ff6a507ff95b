"""The processors that radarc builds for."""

import platform
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from radarc.errors import InputError


@dataclass(frozen=True)
class Isa:
    """A weight layout, and the kernels that read it. Portable C reads every layout."""

    name: str
    tile_channels: int  # output channels packed side by side
    tile_depth: int  # consecutive inputs of one channel
    block: int  # channels that the depthwise and pooling kernels take at once
    lanes: int  # 32-bit values in the widest vector
    # Headers in order of preference, each with the preprocessor test that allows it.
    kernels: tuple[tuple[str, str], ...] = ()
    unsigned: bool = False  # Activations are stored plus 128, as x86 multiplies them.
    widens: bool = False  # Inputs go to 16 bits ahead of their products, even and odd ones apart.
    paired: int = 0  # Products of weights this far apart share 16 bits, so two of -128 overflow.
    interleaves: bool = False  # It widens a vector's even and odd lanes apart.
    shuffle: str = ""  # of the weights within a depth step; see codegen/kernels/layouts.py


_LITTLE = " && !defined(__ARM_BIG_ENDIAN)"
PORTABLE = Isa("portable", 4, 16, 16, 1)
SCALAR = Isa("portable", 4, 4, 4, 1)
_HAS_NEON = "defined(__ARM_NEON) && defined(__GNUC__)" + _LITTLE
NEON = Isa("NEON", 4, 16, 16, 4, (("neon_pairs.h", _HAS_NEON),), paired=8, shuffle="turns")
NEON_DOT = Isa(
    "NEON dot product",
    4,
    16,
    16,
    4,
    (("neon_dot.h", _HAS_NEON + " && defined(__aarch64__)"),),
    paired=1,
    shuffle="quads",
)
_HAS_DSP = "defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)"
DSP = Isa("DSP", 2, 4, 4, 1, (("arm_dsp.h", _HAS_DSP + _LITTLE),), widens=True)
HELIUM = Isa(
    "Helium",
    4,
    16,
    16,
    4,
    (("helium.h", "defined(__ARM_FEATURE_MVE)" + _LITTLE),),
    interleaves=True,
)
X86 = Isa(
    "AVX2 and VNNI",
    16,
    4,
    16,
    16,
    (
        ("avx512.h", "defined(__AVX512VNNI__) && defined(__AVX512BW__)"),
        ("avx2.h", "defined(__AVX2__)"),
    ),
    unsigned=True,
)


@dataclass(frozen=True)
class Board:
    """The QEMU machine that a bare-metal example boots on. Regions are (address, bytes)."""

    qemu: str
    machine: str
    code: tuple[int, int]
    ram: tuple[int, int]
    bulk: tuple[int, int]  # room for weights, like an external flash

    @property
    def command(self) -> list[str]:
        quiet = [
            word for o in ("display", "serial", "monitor", "nic") for word in (f"-{o}", "none")
        ]
        bios = ["-bios", "none"] if self.machine == "virt" else []
        return [self.qemu, "-M", self.machine, *bios, *quiet, "-semihosting"]


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    isa: Isa
    triple: str | None = None  # None: this machine
    cpu: str = "native"
    gcc: str = "cc"
    gcc_flags: str = ""  # what selects the same code in GCC
    unicorn_cpu: str | None = None  # Without one, a board's QEMU runs the code.
    platform: str | None = None  # where the harness can load lib/ as it is
    board: Board | None = None  # None: the target has an operating system

    @property
    def runs_on(self) -> str:
        return "Unicorn" if self.unicorn_cpu else "QEMU" if self.board else "this machine"


def _pi(core: str, description: str, unicorn_cpu: str) -> Target:
    return Target(
        f"cortex-{core}",
        f"{description}, 64-bit",
        NEON,
        "aarch64-linux-gnu.2.28",
        f"cortex_{core}",
        "aarch64-linux-gnu-gcc",
        f"-mcpu=cortex-{core}",
        f"ARM64_{unicorn_cpu}",
        "linux-arm-64",
    )


def _cortex_m(core: str, isa: Isa, features: str, machine: str, *addresses: int) -> Target:
    code, ram, bulk = addresses
    abi, float_abi = ("eabihf", "hard") if features else ("eabi", "soft")
    return Target(
        f"cortex-{core}",
        f"bare metal, {float_abi}-float ABI",
        isa,
        f"thumb-freestanding-{abi}",
        f"cortex_{core}{features}",
        "arm-none-eabi-gcc",
        f"-mcpu=cortex-{core} -mthumb -mfloat-abi={float_abi}",
        None if isa is HELIUM else f"ARM_CORTEX_{core.removesuffix('plus').upper()}",
        board=Board(
            "qemu-system-arm", machine, (code, 512 << 10), (ram, 4 << 20), (bulk, 16 << 20)
        ),
    )


def _host_isa() -> Isa:
    machine = platform.machine().lower()
    if machine in ("aarch64", "arm64"):
        # Only Linux runs on the Pi 3 and 4, which lack the dot product.
        lacks_dot = sys.platform == "linux" and "asimddp" not in Path("/proc/cpuinfo").read_text()
        return NEON if lacks_dot else NEON_DOT
    return X86 if machine in ("x86_64", "amd64") else PORTABLE


HOST = Target(
    "host",
    "this machine",
    _host_isa(),
    gcc_flags="-march=native",
)
_ALL = (
    HOST,
    Target("generic", "any C11 compiler", PORTABLE, cpu="baseline"),
    _pi("a53", "Raspberry Pi 3 and Zero 2", "A53"),
    Target(
        "cortex-a53-armhf",
        "Raspberry Pi 3 and later, 32-bit",
        NEON,
        "arm-linux-gnueabihf.2.28",
        "cortex_a53",
        "arm-linux-gnueabihf-gcc",
        "-mcpu=cortex-a53 -mfpu=neon-fp-armv8",
        "ARM_MAX",
        "linux-arm-32",
    ),
    _pi("a72", "Raspberry Pi 4", "A72"),
    replace(_pi("a76", "Raspberry Pi 5", "MAX"), isa=NEON_DOT),
    # QEMU's only Cortex-M0 board has 16 KiB of RAM, and a Cortex-M3 runs the same code.
    _cortex_m("m0plus", SCALAR, "", "mps2-an385", 0, 0x2000_0000, 0x2100_0000),
    _cortex_m("m4", DSP, "+vfp4d16sp", "mps2-an386", 0, 0x2000_0000, 0x2100_0000),
    _cortex_m("m7", DSP, "+fp_armv8d16", "mps2-an500", 0, 0x2000_0000, 0x6000_0000),
    _cortex_m(
        "m33", DSP, "+dsp+fp_armv8d16sp", "mps2-an505", 0x1000_0000, 0x3800_0000, 0x8000_0000
    ),
    _cortex_m("m55", HELIUM, "+mve_fp+fp_armv8d16", "mps3-an547", 0, 0x2100_0000, 0x6000_0000),
    Target(
        "riscv32",
        "bare metal, RV32IMAC",
        SCALAR,
        "riscv32-freestanding-none",
        "generic_rv32+m+a+c",
        "riscv64-unknown-elf-gcc",
        "-march=rv32imac -mabi=ilp32",
        "RISCV32_ANY",
        board=Board(
            "qemu-system-riscv32",
            "virt",
            (0x8000_0000, 512 << 10),
            (0x8040_0000, 4 << 20),
            (0x8100_0000, 16 << 20),
        ),
    ),
)
TARGETS = {target.name: target for target in _ALL}


def find_target(name: str) -> Target:
    try:
        return TARGETS[name.lower().replace("_", "-")]
    except KeyError:
        raise InputError(f"Unknown target {name!r}. Choose from: {', '.join(TARGETS)}.") from None
