"""The worst stack of each public function, from the compiler's frame sizes and the call graph.

Every function has a section of its own, so a relocation between two is a call, or an address
taken for one. That covers every path, whether or not a test input takes it.
"""

from collections import defaultdict
from functools import cache
from pathlib import Path

from elftools.common.construct_utils import ULEB128
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

_HELPER_BYTES = 96  # allowed for one of the compiler's own routines, such as a long division
_ASSEMBLY_BYTES = 160  # the largest frame of the kernels in assembly, which the compiler cannot see
type Function = tuple[Path, int]  # an object file and a section in it


def worst_stacks(objects: list[Path]) -> dict[str, int]:
    frames: dict[Function, int] = {}
    calls: dict[Function, set[Function | str]] = defaultdict(set)
    public: dict[str, Function] = {}
    for path in objects:
        with path.open("rb") as file:
            elf = ELFFile(file)
            sections = list(elf.iter_sections())
            table = next(s for s in sections if isinstance(s, SymbolTableSection))
            symbols = list(table.iter_symbols())
            for symbol in symbols:
                if symbol["st_info"]["bind"] == "STB_GLOBAL" and symbol["st_shndx"] != "SHN_UNDEF":
                    public[symbol.name] = (path, symbol["st_shndx"])
            for section in sections:
                if section.name == ".stack_sizes":
                    size = ULEB128("size").parse(section.data()[elf.elfclass // 8 :])
                    frames[path, section["sh_link"]] = size
                elif isinstance(section, RelocationSection):
                    if not sections[section["sh_info"]]["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                        continue
                    for entry in section.iter_relocations():
                        symbol = symbols[entry["r_info_sym"]]
                        outside = symbol["st_shndx"] == "SHN_UNDEF"
                        callee = symbol.name if outside else (path, symbol["st_shndx"])
                        calls[path, section["sh_info"]].add(callee)
        for symbol in symbols:
            if symbol.name.startswith("assembly_"):
                frames[path, symbol["st_shndx"]] = _ASSEMBLY_BYTES

    @cache
    def depth(function: Function | str) -> int:
        if isinstance(function, str):
            return depth(public[function]) if function in public else _HELPER_BYTES * bool(function)
        return frames.get(function, 0) + max(map(depth, calls[function] - {function}), default=0)

    return {name: depth(name) for name, function in public.items() if function in frames}
