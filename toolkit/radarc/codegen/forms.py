"""The forms that a bundle takes for other people's build systems."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from radarc.errors import InputError
from radarc.target import HOST, TARGETS, Target


@dataclass(frozen=True)
class _System:
    templates: Mapping[str, str]  # by path within the bundle
    targets: tuple[str, ...]
    taken: str = ""  # a pattern for the names of its own headers, components and prefixes
    shows_src: bool = False  # It compiles all of src/, and puts that on the user's include path.


_BOARDS = tuple(name for name, target in TARGETS.items() if target.board)
# A host bundle is packed for the machine that exports it, which a project's flags do not describe.
_NOT_HOST = tuple(name for name, target in TARGETS.items() if target is not HOST)
# A pipeline called esp or hal would declare ESP_OK or HAL_OK a second time.
_VENDORS = r"esp|hal|sdkconfig|freertos|cmsis\w*"
_ARDUINO = (
    rf"{_VENDORS}|arduino|binary|client|eeprom|hardwareserial|ipaddress|mbed|pins_arduino|print"
    "|printable|server|spi|udp|variant|wcharacter|wire|wiring|wstring"
)
_SYSTEMS = {
    "zephyr": _System(
        {
            f"zephyr/{file}": f"zephyr.{file}"
            for file in ("CMakeLists.txt", "Kconfig", "module.yml")
        },
        _NOT_HOST,
        rf"{_VENDORS}|autoconf|offsets|soc|version|zephyr",
    ),
    "esp-idf": _System(
        {},  # A component's file is the bundle's own CMakeLists.txt.
        ("riscv32", "generic"),
        rf"{_VENDORS}|bootloader|bt|console|cxx|driver|efuse|fatfs|heap|log|lwip|main|mbedtls|mqtt"
        "|newlib|nvs|nvs_flash|pthread|riscv|sdmmc|soc|spiffs|ulp|unity|usb|vfs|xtensa",
    ),
    "platformio": _System({"library.json": "library.json"}, _NOT_HOST, _ARDUINO, shows_src=True),
    "arduino": _System(
        {
            "library.properties": "library.properties",
            "examples/SelfTest/SelfTest.ino": "sketch.ino",
        },
        (*_BOARDS, "generic"),
        _ARDUINO,
        shows_src=True,
    ),
}


@dataclass(frozen=True)
class Forms:
    """What a bundle is besides a CMake library."""

    systems: tuple[str, ...] = ()
    tflite_array: bool = False

    @classmethod
    def of(cls, systems: str | Iterable[str], tflite_array: bool) -> Forms:
        wanted = [
            str(word).lower() for word in ([systems] if isinstance(systems, str) else systems)
        ]
        if unknown := [word for word in wanted if word not in _SYSTEMS]:
            raise InputError(
                f"Unknown build system {unknown[0]!r}. Choose from: {', '.join(_SYSTEMS)}, and "
                "repeat --for to get several. Every bundle is a CMake library."
            )
        return cls(tuple(word for word in _SYSTEMS if word in wanted), tflite_array)

    def check(self, name: str, target: Target) -> None:
        for word in self.systems:
            system = _SYSTEMS[word]
            if target.name not in system.targets:
                raise InputError(
                    f"--for {word} does not suit --target {target.name}. Choose from: "
                    f"{', '.join(system.targets)}."
                )
            if re.fullmatch(system.taken, name, re.IGNORECASE):
                raise InputError(
                    f"Projects in {word} already have a header, component or prefix called "
                    f"{name!r}. Give another name, such as --name model_{name.lower()}."
                )

    @property
    def extras(self) -> tuple[str, ...]:
        """The optional parts. Each is PART/NAME_PART.c and a header beside it."""
        return ("self_test", "tflite") if self.tflite_array else ("self_test",)

    @property
    def shows_src(self) -> bool:
        return any(_SYSTEMS[word].shows_src for word in self.systems)

    def templates(self, name: str, target: Target) -> dict[str, str]:
        """By path within the bundle."""
        found = {"CMakeLists.txt": "CMakeLists.txt"}
        if target.triple:
            found["toolchain.cmake"] = "toolchain.cmake"
        for part in self.extras:
            found |= {f"{part}/{name}_{part}.{kind}": f"{part}.{kind}" for kind in "hc"}
        for word in self.systems:
            found |= _SYSTEMS[word].templates
        if "arduino" in self.systems:
            found["src/optimize.h"] = "optimize.h"
        return found

    def arranged(self, name: str, sources: Mapping[str, str]) -> dict[str, str]:
        """Where src/ is on the include path, its private headers move to a folder in it.

        Files that only include another then bring the API and the optional parts into src/.
        """
        if not self.shows_src:
            return dict(sources)
        private, found = f"{name}_private", {}
        headers = [path[4:] for path in sources if re.fullmatch(r"src/.+\.h", path)]
        included = re.compile(rf'^#include "({"|".join(map(re.escape, headers))})"', re.MULTILINE)
        for path, text in sources.items():
            if path.startswith("src/") and path.endswith(".h"):
                path = f"src/{private}/{path[4:]}"
            elif path.startswith("src/"):
                if "optimize.h" in headers:
                    text = text.replace("\n#include", '\n#include "optimize.h"\n#include', 1)
                text = included.sub(rf'#include "{private}/\1"', text)
            found[path] = text
        found[f"src/{name}.h"] = _forwarding(f"../include/{name}.h")
        for part in self.extras:
            found[f"src/{name}_{part}.h"] = _forwarding(f"../{part}/{name}_{part}.h")
            # Not in src/ itself, so that `cc src/*.c` is still the library alone.
            found[f"src/{private}/{part}.c"] = _forwarding(f"../../{part}/{name}_{part}.c")
        return found


def _forwarding(path: str) -> str:
    return f'/* Arduino and PlatformIO look for this in src/. */\n#include "{path}"\n'
