"""A linked ELF file as memory contents and symbols."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_AARCH64
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from radarc.errors import GateError

_RELATIVE = ENUM_RELOC_TYPE_AARCH64["R_AARCH64_RELATIVE"]


@dataclass(frozen=True)
class Image:
    """Position-independent code, relocated for address 0."""

    memory: bytes
    symbols: dict[str, int]
    pointer_bytes: int
    code_bytes: int
    constant_bytes: int


def read_image(path: Path) -> Image:
    with path.open("rb") as file:
        elf = ELFFile(file)
        segments = list(elf.iter_segments("PT_LOAD"))
        memory = bytearray(max(s["p_vaddr"] + s["p_memsz"] for s in segments))
        for segment in segments:
            memory[segment["p_vaddr"] : segment["p_vaddr"] + segment["p_filesz"]] = segment.data()
        symbols = elf.get_section_by_name(".dynsym")
        assert isinstance(symbols, SymbolTableSection)
        table = list(symbols.iter_symbols())
        width = elf.elfclass // 8
        code = constants = 0
        for section in elf.iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                code += section["sh_size"]
            elif section.name.startswith((".rodata", ".data")):
                constants += section["sh_size"]
            if not isinstance(section, RelocationSection):
                continue
            for entry in section.iter_relocations():
                value = entry["r_addend"]
                if entry["r_info_type"] != _RELATIVE:
                    symbol = table[entry["r_info_sym"]]
                    if (
                        symbol["st_shndx"] == "SHN_UNDEF"
                        and symbol["st_info"]["bind"] != "STB_WEAK"
                    ):
                        raise GateError(f"{path.name} needs {symbol.name} from another library.")
                    value += symbol["st_value"]
                memory[entry["r_offset"] : entry["r_offset"] + width] = value.to_bytes(
                    width, "little"
                )
    return Image(bytes(memory), {s.name: s["st_value"] for s in table}, width, code, constants)
