"""Names from a model as C identifiers, and as text inside C comments."""

import keyword
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from radarc.errors import InputError

_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
    concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum errno explicit export extern false float for friend goto if inline
    int linux long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires restrict return short signed sizeof static
    static_assert static_cast stderr stdin stdout struct switch template this thread_local throw
    true try typedef typeid typename typeof union unix unsigned using virtual void volatile
    while xor xor_eq co_await co_return co_yield typeof_unqual complex imaginary noreturn
    i386""".split()
)
# A bundle's header and harness take its name, and so does its CMake target. These are
# standard headers, CMake's own targets and keywords, and the bundle's other files.
_HEADERS = frozenset(
    """assert complex ctype endian errno fenv float iso646 locale math setjmp signal stdalign stdarg
    stdnoreturn string strings tgmath threads time uchar unistd wchar wctype alloca malloc
    all clean help install package test edit_cache rebuild_cache package_source preinstall depend
    list_install_components all_build run_tests zero_check
    cmake debug general optimized interface private public
    features inttypes immintrin limits pipeline stdatomic stdbool stddef stdint stdio
    stdlib numpy weights isa optimize frontend_tables arm_neon arm_mve board sensor""".split()
) | {
    entry.name.removesuffix(".h")
    for folder in ("kernels", "isa")
    for entry in files("radarc.firmware_templates").joinpath(folder).iterdir()
}
_MAX_LENGTH = 40


@cache
def _private_macros() -> frozenset[str]:
    """The kernels' own in lower case, which would replace a struct's field of that name."""
    headers = files("radarc.firmware_templates").joinpath("isa").iterdir()
    text = "\n".join(header.read_text("utf-8") for header in headers)
    return frozenset(re.findall(r"^#define ([a-z]\w*) ", text, re.MULTILINE))


def identifier(text: str, fallback: str) -> str:
    """Lower-case ASCII that is no keyword of C or C++."""
    word = re.sub(r"[^a-z0-9]+", "_", text.lower())[-_MAX_LENGTH:].strip("_")
    usable = (
        word[:1].isalpha() and word not in _RESERVED | _private_macros() and not word.endswith("_t")
    )
    return word if usable else f"{fallback}_{word}".strip("_")


def distinct_identifiers(texts: Iterable[str], fallback: str) -> list[str]:
    chosen: list[str] = []
    for text in texts:
        word = base = identifier(text, fallback)
        for number in range(2, len(chosen) + 3):
            if word not in chosen:
                break
            word = f"{base}_{number}"
        chosen.append(word)
    return chosen


def bundle_name(wanted: str | None, source: str) -> str:
    """The prefix of every symbol: `wanted` as it is, or one made from the source's name."""

    def clashes(word: str) -> bool:
        taken = word.lower() in _HEADERS | sys.stdlib_module_names or keyword.iskeyword(word)
        return taken or word.lower().startswith("radarc")

    if wanted is None:
        word = identifier(source, "model")
        return f"model_{word}" if clashes(word) else word
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", wanted) or clashes(wanted):
        raise InputError(
            f"--name {wanted!r} must be a C identifier of at most {_MAX_LENGTH} characters, and "
            "not the name of a standard header, module or CMake target. "
            f"Try {bundle_name(None, wanted)!r}."
        )
    return wanted


def comment(text: str) -> str:
    """Plain ASCII that cannot end a comment, splice a line or form markup."""
    spelt = "".join(c if c.isascii() else f"(U+{ord(c):04X})" for c in text)
    return re.sub(r"[^A-Za-z0-9 _.,:;=#%+()'/-]", "_", spelt)
