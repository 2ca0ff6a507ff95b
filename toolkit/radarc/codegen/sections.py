"""Named linker sections for the weights and the scratch."""

import re
from dataclasses import dataclass

from radarc.errors import InputError

_STANDARD = re.compile(r"\.(text|s?rodata|s?data|s?bss|vectors|ARM|comment|debug\w*|note)(\.|$)")


@dataclass(frozen=True)
class Sections:
    weights: str | None = None
    scratch: str | None = None

    def __post_init__(self) -> None:
        for name in (self.weights, self.scratch):
            if name is None:
                continue
            if not re.fullmatch(r"\.?[A-Za-z_][A-Za-z0-9_.]{0,62}", name) or _STANDARD.match(name):
                raise InputError(
                    f"{name!r} cannot name a section of its own. Use letters, digits, '_' and '.', "
                    "and none of the standard names: for example .external_flash or .dtcm."
                )
        if self.weights and self.weights == self.scratch:
            raise InputError(
                "Weights are read-only and the scratch is not. Give each its own section."
            )
