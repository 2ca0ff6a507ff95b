"""--flash and --ram: refusing what does not fit, and saying what would."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from radarc.codegen.frontend import state_consumers
from radarc.dsp.base import Spec
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.report.text import size_text

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_SHOWN = 4


def parse_size(size: int | str | None, option: str) -> int | None:
    """K, M and G are powers of 1024, as data sheets use them."""
    if size is None:
        return None
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *([kmg]?)(?:i?b)?", str(size).strip().lower())
    if not found:
        raise InputError(f"{option} {size} is no size. Write it like 256K, 1.5M or 131072.")
    return int(float(found[1]) * _UNITS[found[2]])


@dataclass(frozen=True)
class Needs:
    """Bytes by consumer."""

    flash: Mapping[str, int]
    ram: Mapping[str, int]
    front_end: Spec | None = None
    # Before the slow steps only the largest parts are known. This much more may come of each.
    further: tuple[int, int] = (0, 0)
    smaller: Needs | None = None  # the same with --size compact

    @property
    def at_most(self) -> Needs:
        flash, ram = self.further
        return Needs({**self.flash, "further": flash}, {**self.ram, "further": ram}, self.front_end)


@dataclass(frozen=True)
class Budget:
    flash: int | None = None
    ram: int | None = None
    may_reshape: bool = False  # Only a budget that the user gave changes the model.

    def for_microcontroller(self) -> Budget:
        """Where none is given, the memory of a mid-range part."""
        return Budget(
            512 << 10 if self.flash is None else self.flash,
            256 << 10 if self.ram is None else self.ram,
        )

    def admits(self, flash: int, ram: int) -> bool:
        return not any(self._exceeded(Needs({"": flash}, {"": ram})))

    def _exceeded(self, needs: Needs) -> Iterator[tuple[str, int, Mapping[str, int]]]:
        for kind, limit, parts in (
            ("flash", self.flash, needs.flash),
            ("RAM", self.ram, needs.ram),
        ):
            if limit is not None and sum(parts.values()) > limit:
                yield kind, limit, parts

    def check(self, needs: Needs) -> None:
        lines = []
        for kind, limit, parts in self._exceeded(needs):
            total = sum(parts.values())
            amount = f"{'at least ' if any(needs.further) else ''}{size_text(total)}"
            lines.append(f"It needs {amount} of {kind}, and the budget is {size_text(limit)}:")
            largest = sorted(parts.items(), key=lambda item: -item[1])[:_SHOWN]
            lines += [f"  {size_text(size):>10}  {name}" for name, size in largest]
        if not lines:
            return
        raised = (
            f"--{kind.lower()} {-(-sum(parts.values()) // 1024)}K"
            for kind, _, parts in self._exceeded(needs.at_most)
        )
        options = [*self._remedies(needs), f"a larger part: {' '.join(raised)}"]
        raise InputError(
            "\n".join(
                ["The model does not fit.", *lines, f"What would fit: {'; or '.join(options)}."]
            )
        )

    def _remedies(self, needs: Needs) -> Iterator[str]:
        if needs.smaller and not any(self._exceeded(needs.smaller.at_most)):
            yield "--size compact"
        if not isinstance(spec := needs.front_end, FrontEnd):
            return

        def fits(other: FrontEnd) -> bool:
            return not any(
                self._exceeded(replace(needs, ram={**needs.ram, **state_consumers(other)}).at_most)
            )

        fewer = range(spec.window_hops - 1, 0, -1)
        longer_hops = (
            replace(spec, window_hops=hops, hop_frames=spec.window_frames // hops)
            for hops in fewer
            if spec.window_frames % hops == 0
        )
        if found := next(filter(fits, longer_hops), None):
            yield f"--hop {found.hop_s:.6g}"
        if found := next(filter(fits, (replace(spec, window_hops=hops) for hops in fewer)), None):
            yield f"--window {found.window_s:.6g} --hop {found.hop_s:.6g}"
