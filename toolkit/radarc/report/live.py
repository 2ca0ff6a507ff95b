"""Decisions as they come, for a terminal."""

from collections import deque
from collections.abc import Iterable, Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from radarc.dsp.head import SENSOR_FAULT
from radarc.firmware_templates.harness import Decision
from radarc.report.text import printable

_HISTORY = 60
_BAR_WIDTH = 40
_ACCEPTING = ("presence", "in_distribution", "normal")  # the labels that have a hold time


def _is_held(decision: Decision) -> bool:
    return decision.label in _ACCEPTING and not decision.accepted


def decision_line(decision: Decision) -> str:
    scores = "  ".join(f"{name} {score:.4f}" for name, score in decision.scores.items())
    held = "  (held)" if _is_held(decision) else ""
    return printable([f"{decision.time_s:8.2f} s  {decision.label:<12}  {scores}{held}"])


def _style(decision: Decision) -> str:
    if decision.label == SENSOR_FAULT:
        return "red"
    if _is_held(decision):
        return "yellow"
    return "green" if decision.accepted else "bright_black"


def _view(history: deque[Decision], limits: Mapping[str, float]) -> Group:
    latest, table = history[-1], Table.grid(padding=(0, 2))
    low, high = min(0, *latest.scores.values()), max(1, *latest.scores.values())
    for name, score in latest.scores.items():
        # Against a threshold, half the bar is just enough, and more is more like a person.
        share = (
            limits[name] / (limits[name] + score + 1e-12)
            if limits
            else (score - low) / (high - low)
        )
        colour = "green" if name in latest.accepted else "white"
        bar = ProgressBar(1, min(share, 0.999), _BAR_WIDTH, complete_style=colour)
        table.add_row(
            Text(name),
            bar,
            Text(f"{score:.4f}" + (f"  (accepts to {limits[name]:.4f})" if limits else "")),
        )
    held = ", held" if _is_held(latest) else ""
    title = Text.assemble(
        f"{latest.time_s:.1f} s  ", (f" {latest.label}{held} ", f"bold reverse {_style(latest)}")
    )
    marks = Text.assemble(
        *(("_" if _style(d) == "bright_black" else "#", _style(d)) for d in history)
    )
    return Group(title, table, marks)


def show_live(decisions: Iterable[Decision], limits: Mapping[str, float]) -> None:
    history: deque[Decision] = deque(maxlen=_HISTORY)
    with Live(
        Text("Filling the first window..."), console=Console(), refresh_per_second=10
    ) as live:
        for decision in decisions:
            history.append(decision)
            live.update(_view(history, limits))
