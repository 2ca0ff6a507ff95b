"""HOOD's front end beside the same steps from CMSIS-DSP, in instructions on an emulated Cortex-M4.

pip download --no-deps --no-binary cmsisdsp cmsisdsp && tar xf cmsisdsp-*.tar.gz
python benchmarks/cmsis_front_end.py PATH_TO_UNPACKED_SDIST [--cc arm-none-eabi-gcc]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radarc.codegen.render import Sources, render_front_end, write_sources
from radarc.dsp import stages
from radarc.dsp.frontend import windows
from radarc.dsp.spec import FrontEnd
from radarc.fixedpoint import Ints, to_q31
from radarc.models.hood.design import PAPER_RADAR, WINDOW_S
from radarc.radar.simulator import Scene, simulate
from radarc.runtime.build import Toolchain, compile_library
from radarc.runtime.emulator import Emulator
from radarc.runtime.features import in_sensor_order, window_in
from radarc.runtime.link import linked_image
from radarc.target import TARGETS

TARGET = TARGETS["cortex-m4"]
SPEC = FrontEnd.timed(PAPER_RADAR, 32, WINDOW_S)
NAME = "frontend"

# Whether the magnitudes, and the windows, come from the library.
PEERS = {
    "CMSIS-DSP": (1, 1),
    "CMSIS-DSP, radarc's magnitude": (0, 1),
    "CMSIS-DSP's FFTs and filters alone": (0, 0),
}
UNITS = """common_tables const_structs bitreversal bitreversal2 cfft_q31 cfft_radix4_q31
absmax_no_idx_q31 add_q31 cmplx_mag_q31 cmplx_mult_real_q31 copy_q31 fill_q31 mat_trans_q31
mat_vec_mult_q31 mult_q31 offset_q31 shift_q31 sqrt_q31 sub_q31"""

# The sdist lacks CMSIS-Core, and without its intrinsics the library would fall back to plain C.
CORE = """#pragma once
#include <arm_acle.h>
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __STATIC_INLINE static inline
#define __ALIGNED(n) __attribute__((aligned(n)))
#define __ASM __asm__
#define __CLZ __builtin_clz
#define __SSAT __ssat
#define __QADD __qadd
#define __QSUB __qsub
#define __SMUAD __smuad
#define __SMLALD __smlald
"""
# The bundled clang has no C library for bare metal.
LIBC = {
    "libc/string.h": "#define memcpy __builtin_memcpy\n#define memset __builtin_memset\n",
    "libc/math.h": "float sqrtf(float);\n",
}


def peer_tables() -> str:
    def taper(window: Ints) -> Ints:
        return to_q31(window / window.max())

    bins, stacked = np.arange(1, SPEC.range_bins + 1), len(SPEC.micro_window)
    tables = {
        "range_q31[]": taper(SPEC.range_window),
        # A chirp is halved, so that taking the background from its spectrum cannot overflow.
        "half_range_taper[]": taper(SPEC.range_window) // 2,
        "macro_q31[]": taper(SPEC.macro_window),
        "micro_q31[]": taper(SPEC.micro_window),
        "frame_weights[]": to_q31(np.full(SPEC.chirp_groups, 1 / SPEC.chirp_groups)),
        "stack_weights[]": to_q31(np.full(stacked, 1 / stacked)),
        "split_places[][2]": stages.bit_reversed(SPEC.range_fft // 2)[np.stack([bins, -bins], 1)],
    }
    text = f"#define SUM_SHIFT {SPEC.sum_shift}\n"
    for name, values in tables.items():
        braced = str(values.tolist()).replace("[", "{").replace("]", "}")
        text += f"static const int32_t {name} = {braced};\n"
    return text


def peer_sources(sdist: Path, magnitude: int, tapers: int) -> Sources:
    choices = f"#define LIBRARY_MAGNITUDE {magnitude}\n#define LIBRARY_WINDOWS {tapers}\n"
    units = (next(sdist.glob(f"Source/*/arm_{unit}.c")) for unit in UNITS.split())
    return {
        **render_front_end(NAME, TARGET, SPEC),
        **LIBC,
        **{f"src/{unit.name}": f'#include "{unit.as_posix()}"\n' for unit in units},
        "include/cmsis_compiler.h": CORE,
        "src/peer_tables.h": choices + peer_tables(),
        "src/frontend.c": Path(__file__).with_suffix(".c").read_text(),
    }


def peer_flags(sdist: Path, gcc: str | None, level: str) -> tuple[str, ...]:
    """CMSIS-DSP's README warns against radarc's -ffreestanding and -fno-builtin."""
    own = (level, "-fhosted", "-fbuiltin", "-DARM_MATH_LOOPUNROLL", "-DDISABLEFLOAT16")
    no_libc = "-fno-tree-loop-distribute-patterns" if gcc else "-Ilibc"
    return *own, no_libc, f"-I{sdist / 'Include'}", f"-I{sdist / 'PrivateInclude'}"


def measure(
    sources: Sources, tools: Toolchain, frames: NDArray[np.uint16]
) -> tuple[int, NDArray[np.int8]]:
    """The instructions a second of the last hop, and the images that it ends with."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_sources(sources, folder)
        compile_library(folder, tools, folder / "lib.a")
        image = linked_image(folder / "lib.a", NAME, Toolchain(TARGET, tools.gcc))
    machine = Emulator(image, TARGET.unicorn_cpu or "")
    size = int.from_bytes(machine.read(f"{NAME}_state_bytes", 4), "little")
    state = np.empty(-(-size // 8), np.uint64)
    earlier, hop = np.split(in_sensor_order(frames), [-SPEC.hop_frames])
    machine.call(f"{NAME}_reset", state)
    machine.call(f"{NAME}_push", state, earlier, earlier.size)
    count = machine.count_instructions(lambda: machine.call(f"{NAME}_push", state, hop, hop.size))
    return round(count / SPEC.hop_s), window_in(state, SPEC).images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sdist", type=Path)
    parser.add_argument("--cc", help="a GCC for both sides, in place of the bundled clang")
    arguments = parser.parse_args()
    sdist, gcc = arguments.sdist.absolute(), arguments.cc
    if not (sdist / "Include/arm_math.h").is_file():
        parser.error(f"{sdist} does not hold CMSIS-DSP's sources")

    scene = Scene(11, 0, SPEC.window_s + SPEC.hop_s, ("walking", "standing"), ())
    frames = np.concatenate(list(simulate(scene, SPEC.radar)))
    ours, expected = measure(render_front_end(NAME, TARGET, SPEC), Toolchain(TARGET, gcc), frames)
    np.testing.assert_array_equal(expected, list(windows(SPEC, frames))[-1].images)
    print(f"radarc: {ours / 1e6:.2f} M instructions a second, bit-exact with NumPy", flush=True)
    for name, choices in PEERS.items():
        sources = peer_sources(sdist, *choices)
        runs = {
            level: measure(sources, Toolchain(TARGET, gcc, peer_flags(sdist, gcc, level)), frames)
            for level in ("-O2", "-O3")
        }
        level = min(runs, key=lambda level: runs[level][0])
        count, images = runs[level]
        error = np.abs(images.astype(np.int64) - expected)
        print(
            f"{name}: {count / 1e6:.2f} M at {level}, {count / ours:.2f} times radarc's; "
            f"{np.mean(error == 0):.1%} of pixels equal, {np.mean(error <= 1):.1%} within one "
            f"step, worst {error.max()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
