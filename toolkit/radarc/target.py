"""The processors that radarc builds for."""

from __future__ import annotations

import platform
from dataclasses import dataclass

from radarc.errors import InputError


@dataclass(frozen=True)
class Isa:
    """A weight layout, and the kernels that read it. Portable C reads every layout."""

    name: str
    tile_channels: int  # output channels packed side by side
    tile_depth: int  # consecutive inputs of one channel
    # Headers in order of preference, each with the preprocessor test that allows it.
    kernels: tuple[tuple[str, str], ...] = ()
    unsigned: bool = False  # Activations are stored plus 128, as x86 multiplies them.
    pairs_products: bool = False  # Two products share 16 bits, so two weights of -128 overflow.


PORTABLE = Isa("portable", 4, 16)
NEON = Isa(
    "NEON", 4, 16, (("neon.h", "defined(__ARM_NEON) && defined(__aarch64__)"),), pairs_products=True
)
X86 = Isa(
    "AVX2 and VNNI",
    16,
    4,
    (
        ("avx512.h", "defined(__AVX512VNNI__) && defined(__AVX512BW__)"),
        ("avx2.h", "defined(__AVX2__)"),
    ),
    unsigned=True,
)


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    isa: Isa
    triple: str | None = None  # None: this machine
    cpu: str = "native"
    emulated_cpu: str | None = None
    platform: str | None = None  # where the harness can load lib/ as it is
    gcc_flags: str = ""  # what selects the same code in the user's own compiler


_HOST_ISAS = {"x86_64": X86, "amd64": X86, "aarch64": NEON, "arm64": NEON}
HOST = Target(
    "host",
    "this machine",
    _HOST_ISAS.get(platform.machine().lower(), PORTABLE),
    gcc_flags="-march=native",
)
TARGETS = {
    target.name: target
    for target in (
        HOST,
        Target("generic", "any C11 compiler", PORTABLE, cpu="baseline"),
        Target(
            "cortex-a53",
            "Raspberry Pi 3 and Zero 2, 64-bit",
            NEON,
            "aarch64-linux-gnu.2.28",
            "cortex_a53",
            "ARM64_A53",
            "linux-aarch64-64",
            "-mcpu=cortex-a53",
        ),
    )
}


def find_target(name: str) -> Target:
    try:
        return TARGETS[name.lower().replace("_", "-")]
    except KeyError:
        raise InputError(f"Unknown target {name!r}. Choose from: {', '.join(TARGETS)}.") from None
