"""Links a bare-metal library into an image, to measure it or to run it."""

import tempfile
from pathlib import Path

from radarc.codegen.render import Sources, render_monitor, write_sources
from radarc.runtime.build import Toolchain
from radarc.runtime.elf import Image, read_image

_PUBLIC = "infer reset push push_packed drop_frame decide default_params scratch_bytes state_bytes"
_ALONE = """SECTIONS {
    . = 0x60000000;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame*) }
}
"""


def _link(library: Path, name: str, tools: Toolchain, sources: Sources, entry: str) -> Image:
    kept = " ".join(f"{name}_{suffix}" for suffix in _PUBLIC.split())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_sources({**sources, "board.ld": f"EXTERN({kept})\n{sources['board.ld']}"}, folder)
        units = [path for path in sources if path.endswith(".c")]
        options = ["-g", "-Wl,-T,board.ld", f"-Wl,-e,{entry}", "-Wl,--gc-sections"]
        tools.run([*options, *units, library.absolute(), "-o", "image.elf"], folder)
        return read_image(folder / "image.elf")


def linked_image(library: Path, name: str, tools: Toolchain) -> Image:
    """All of the library and the compiler's routines that it needs, and nothing else."""
    if not tools.target.board:
        return read_image(library)
    return _link(library, name, tools, {"board.ld": _ALONE}, f"{name}_scratch_bytes")


def monitor_image(library: Path, name: str, tools: Toolchain) -> Image:
    """Firmware that makes one call into the library."""
    return _link(library, name, tools, render_monitor(tools.target), "reset")
