"""A linked ELF file as memory contents and symbols."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_ARM
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from radarc.errors import GateError

# 32-bit Arm keeps addends in place, except in the slots that hold a symbol's address alone.
_SLOTS = {ENUM_RELOC_TYPE_ARM["R_ARM_GLOB_DAT"], ENUM_RELOC_TYPE_ARM["R_ARM_JUMP_SLOT"]}


@dataclass(frozen=True)
class Image:
    """Code that is ready to run at its addresses. A shared library is relocated for address 0."""

    file: bytes
    segments: tuple[tuple[int, bytearray], ...]
    symbols: dict[str, int]
    pointer_bytes: int
    flash_bytes: int

    def at(self, address: int, size: int) -> memoryview:
        start, data = next(s for s in self.segments if 0 <= address - s[0] < len(s[1]))
        return memoryview(data)[address - start :][:size]

    def read(self, symbol: str, size: int) -> bytes:
        return bytes(self.at(self.symbols[symbol], size))


def read_image(path: Path) -> Image:
    with path.open("rb") as file:
        elf = ELFFile(file)
        sections = list(elf.iter_sections())
        table = elf.get_section_by_name(".dynsym") or elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        symbols = list(table.iter_symbols())
        stored = (s for s in sections if s["sh_flags"] & SH_FLAGS.SHF_ALLOC)
        image = Image(
            path.read_bytes(),
            tuple(
                (segment["p_vaddr"], bytearray(segment.data().ljust(segment["p_memsz"], b"\0")))
                for segment in elf.iter_segments("PT_LOAD")
            ),
            {symbol.name: symbol["st_value"] for symbol in symbols},
            elf.elfclass // 8,
            sum(section["sh_size"] for section in stored if section["sh_type"] != "SHT_NOBITS"),
        )
        for section in sections:
            for entry in (
                section.iter_relocations() if isinstance(section, RelocationSection) else ()
            ):
                symbol = symbols[entry["r_info_sym"]]
                missing = (
                    symbol["st_shndx"] == "SHN_UNDEF" and symbol["st_info"]["bind"] == "STB_GLOBAL"
                )
                if missing:
                    raise GateError(f"{path.name} needs {symbol.name} from another library.")
                place = image.at(entry["r_offset"], image.pointer_bytes)
                in_place = 0 if entry["r_info_type"] in _SLOTS else int.from_bytes(place, "little")
                value = symbol["st_value"] + (entry["r_addend"] if entry.is_RELA() else in_place)
                place[:] = value.to_bytes(image.pointer_bytes, "little")
    return image
