"""Pictures of what layers and variants cost."""

from collections.abc import Mapping, Sequence
from io import StringIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from radarc.report.front import COSTS, FIGURES, losses, undominated
from radarc.report.plots import DISTURBER, EMPTY, PERSON, encoded, new_figure

type Rows = Sequence[Mapping[str, Any]]
_MAX_BARS = 80


def layer_plots(layers: Rows) -> str:
    shown = [layer for layer in layers if layer["macs"]][:_MAX_BARS] or layers[:_MAX_BARS]
    measures = {"macs": "MACs", "constant_bytes": "constant bytes"}
    if any(layer["snr_db"] is not None for layer in shown):
        measures |= {"snr_db": "signal to error (dB)", "saturated": "saturated (%)"}
    figure = new_figure(0.2 * len(shown) + 0.9)
    axes = figure.subplots(1, len(measures), sharey=True)
    for axis, (key, title) in zip(axes, measures.items(), strict=True):
        values = [layer[key] or 0 for layer in shown]
        axis.barh([layer["symbol"] for layer in shown], values, color=PERSON)
        axis.set_title(title, fontsize=10)
        axis.tick_params(labelsize=8)
        axis.locator_params(axis="x", nbins=4)
        if key == "saturated":
            axis.set_xlim(0, max(*values, 0.1) * 1.05)
    axes[0].set_ylim(len(shown) - 0.4, -0.6)
    return encoded(figure)


def memory_plot(layers: Rows) -> str:
    """Each layer's rows where they lie in the scratch, for as long as they are needed."""
    figure = new_figure(3.4)
    axis = figure.subplots()
    lives = np.array([layer["life"] for layer in layers]).T + np.array([[0], [1]])
    # Time goes by events, so that a layer of one row shows beside one of hundreds.
    events = np.unique(lives)
    starts, ends = np.searchsorted(events, lives)
    sizes, offsets = (
        np.array([own[key] for own in layers]) / 1024 for key in ("scratch_bytes", "scratch_offset")
    )
    colours = [f"C{number % 10}" for number in range(len(layers))]
    axis.bar(
        starts,
        sizes,
        ends - starts,
        offsets,
        align="edge",
        color=colours,
        alpha=0.45,
        ec="white",
        lw=0.5,
    )
    top = np.max(offsets + sizes)
    for layer, start, end, offset, size in zip(layers, starts, ends, offsets, sizes, strict=True):
        if size > top / 16 and end - start > len(events) / 60:
            number = layer["symbol"].rpartition("_")[2]
            axis.text(
                (start + end) / 2, offset + size / 2, number, fontsize=7, ha="center", va="center"
            )
    used = [sizes[(starts <= at) & (at < ends)].sum() for at in range(len(events) - 1)]
    axis.stairs(used, color="black", lw=1, label="in use", baseline=None)
    axis.set(xlabel="the course of one inference; a block has its layer's number", xticks=[])
    axis.set(ylabel="scratch, KiB", xlim=(0, len(events) - 1), ylim=(0, 1.15 * top))
    axis.legend(fontsize=8, loc="upper right")
    return encoded(figure)


def front_plot(points: Rows, original: Mapping[str, Any], budget: Mapping[str, Any]) -> str:
    """As SVG, in which each marker's id starts with `point-NUMBER-`."""
    costs, figures = [key for key in COSTS if points[0][key]], list(losses(points[0]))
    figure = new_figure(2.7 * len(figures))
    grid = figure.subplots(len(figures), len(costs), squeeze=False, sharex="col", sharey="row")
    for (row, column), axis in np.ndenumerate(grid):
        key, cost = figures[row], costs[column]
        unit = 1 if cost == "instructions" else 1024
        places = [(point[cost] / unit, point["quality"][key]) for point in points]
        best = undominated([(point[cost], losses(point)[key]) for point in points])
        steps = sorted(place for place, is_best in zip(places, best, strict=True) if is_best)
        axis.step(*zip(*steps, strict=True), where="post", color=PERSON, lw=1)
        for point, place, is_best in zip(points, places, best, strict=True):
            colour = DISTURBER if point["chosen"] else PERSON if is_best else EMPTY
            name = f"point-{point['number']}-{row}-{column}"
            axis.plot(*place, "o", color=colour, ms=6, gid=name, zorder=3 + point["chosen"])
            if is_best:
                axis.annotate(point["number"], place, (4, 4), textcoords="offset points", size=7)
        if key in original:
            axis.axhline(original[key], color="black", ls="--", lw=0.7)
        if budget.get(cost):
            axis.axvline(budget[cost] / unit, color=DISTURBER, ls=":", lw=1)
        if max(x for x, _ in places) > 4 * min(x for x, _ in places):
            axis.set_xscale("log")
            axis.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter()
            )
        axis.xaxis.set_major_formatter(EngFormatter() if unit == 1 else "{x:g}")
        axis.set(xlabel=COSTS[cost] + ", KiB" * (unit > 1), ylabel=FIGURES[key])
        axis.tick_params(labelsize=8)
        axis.label_outer()
    text = StringIO()
    with rc_context({"svg.hashsalt": "radarc"}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]
