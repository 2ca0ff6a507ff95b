"""The report's pictures, as PNG data that the page embeds."""

import base64
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import NullLocator

from radarc.dsp.base import Spec
from radarc.ir.graph import Array
from radarc.report.metrics import roc_points
from radarc.report.pictures import write_png
from radarc.report.text import PRECISION_NAMES

if TYPE_CHECKING:
    from radarc.report.accuracy import HeldOut
    from radarc.report.evaluation import Scored

PERSON, DISTURBER, EMPTY = "#1f6fb2", "#d9731a", "#7a7a7a"
_MAX_PLOTTED = 4


def _plain(name: str) -> str:
    """No formula, and a letter that the font lacks as its code point rather than an empty box."""
    font = get_font(findfont(FontProperties()))
    spelt = (c if font.get_char_index(ord(c)) else f"U+{ord(c):04X} " for c in name)
    return "".join(spelt).replace("_", " ").replace("$", r"\$")


def new_figure(height: float) -> Figure:
    return Figure(figsize=(10, height), layout="constrained")


def encoded(figure: Figure) -> str:
    data = BytesIO()
    write_png(figure, data)
    return base64.b64encode(data.getvalue()).decode()


def show_image(axis: Axes, codes: Array, spec: Spec) -> None:
    extent = (-1, 1, 0, spec.max_range_m)
    axis.imshow(codes, vmin=-128, vmax=127, origin="lower", aspect="auto", extent=extent)
    axis.set_xticks([])


def _score_scatter(axis: Axes, data: HeldOut, index: int, scale: str) -> None:
    exact, integer = data.by_precision["float"], data.by_precision["int8"]
    changed = exact.verdicts != integer.verdicts
    for windows, colour in ((data.nobody, DISTURBER), (~data.nobody, PERSON), (changed, "black")):
        own = (judged.scores[windows, index] for judged in (exact, integer))
        axis.plot(
            *own, "x" if colour == "black" else ".", color=colour, ms=2 + 2 * (colour == "black")
        )
    axis.axvline(exact.thresholds[index], color="black", ls="--", lw=0.6)
    axis.axhline(integer.thresholds[index], color="black", lw=0.6)
    axis.set(xlabel="float score", ylabel="integer score", xscale=scale, yscale=scale)
    axis.set_title("x: the decision changed", fontsize=10)


def score_plots(data: HeldOut) -> str:
    """For each class: histograms with the thresholds, integer against float, and ROC curves."""
    figure = new_figure(3.1 * len(data.classes))
    grid = figure.subplots(len(data.classes), 3, squeeze=False, width_ratios=(1.8, 1, 1))
    for index, (name, (spread, scatter, roc)) in enumerate(zip(data.classes, grid, strict=True)):
        members, title = data.label == name, _plain(name)
        groups = (
            (title, members, PERSON),
            (data.words.others, data.disturber_alone, DISTURBER),
            (data.words.empty, data.nobody & ~data.disturber_alone, EMPTY),
        )
        every = np.concatenate([j.scores[:, index] for j in data.by_precision.values()])
        is_error = every.min() >= 0
        low, high = every.min(), every.max() + 1e-6
        edges = np.geomspace(max(low, 1e-6), high, 50) if is_error else np.linspace(low, high, 50)
        bins = edges.tolist()
        for precision, judged in data.by_precision.items():
            scores, filled = judged.scores[:, index], precision == "int8"
            for group, windows, colour in (own for own in groups if own[1].any()):
                style = {"alpha": 0.4, "label": group} if filled else {"histtype": "step"}
                spread.hist(scores[windows], bins, color=colour, **style)
            line, called = "-" if filled else "--", PRECISION_NAMES[precision]
            threshold = judged.thresholds[index]
            spread.axvline(threshold, color="black", ls=line, lw=1, label=f"{called} threshold")
            chosen = members | data.disturber_alone
            rates = roc_points(scores[chosen], members[chosen])
            roc.plot(*rates, line, color=PERSON if filled else "black", lw=1.2, label=called)
        _score_scatter(scatter, data, index, "log" if is_error else "linear")
        spread.set(ylabel="windows", xlabel="score (MSE)" if is_error else "score (logit, negated)")
        spread.set(**{"xscale" if is_error else "yscale": "log"})
        spread.set_title(f"{title}: integer filled, float outlined", fontsize=10)
        for axis in (spread.xaxis, spread.yaxis, scatter.xaxis, scatter.yaxis):
            # Powers of ten are typeset as mathematics, which takes longer than all the rest.
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
        spread.legend(fontsize=8, ncols=2)
        roc.set(xlabel=f"{data.words.others} accepted", ylabel=f"{title} accepted")
        roc.legend(fontsize=8, loc="lower right")
    return encoded(figure)


def reconstructions(
    titles: list[str],
    classes: Mapping[str, Mapping[str, str]],
    codes: Mapping[str, Array],
    spec: Spec,
) -> str:
    """A row for each window: each input image, then what every class makes of it."""
    outputs = {output: image for pairs in classes.values() for output, image in pairs.items()}
    columns = [
        name
        for image in dict.fromkeys(outputs.values())
        for name in (image, *(output for output, source in outputs.items() if source == image))
    ]
    figure = new_figure(1.45 * len(titles) + 0.5)
    grid = figure.subplots(len(titles), len(columns), squeeze=False)
    for row, (title, axes) in enumerate(zip(titles, grid, strict=True)):
        for name, axis in zip(columns, axes, strict=True):
            show_image(axis, codes[name][row, :, :, 0], spec)
            axis.tick_params(labelsize=7, left=name == columns[0], labelleft=name == columns[0])
            if row == 0:
                owner = next((c for c, pairs in classes.items() if name in pairs), "input")
                axis.set_title(_plain(f"{outputs.get(name, name)} {owner}"), fontsize=9)
        axes[0].set_ylabel(title, fontsize=9, parse_math=False)
    figure.supxlabel("range in metres upwards, Doppler across", fontsize=9)
    return encoded(figure)


def input_pictures(titles: list[str], images: Array, spec: Spec) -> str:
    figure = new_figure(2.6)
    axes = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    for title, (image,), axis in zip(titles, images, axes, strict=True):
        axis.set_title(title, fontsize=9, parse_math=False)
        if spec.kind == "raw":
            axis.plot(image[0].reshape(-1, spec.radar.rx), lw=1)
        else:
            show_image(axis, image, spec)
    matrix = "range in metres upwards; Doppler across, approaching to the left"
    figure.supxlabel(
        "a chirp's codes at each antenna" if spec.kind == "raw" else matrix, fontsize=9
    )
    return encoded(figure)


def roc_plots(
    scored: Scored, others: Mapping[str, Scored], classes: Sequence[str], nobody: str
) -> Figure:
    """For each class: against each disturber, and beside the ablations and the baselines."""
    kinds = list(scored.by_disturber(nobody).items())[:9]
    rows = [
        [(f"against {kind}", scored, own) for kind, own in kinds],
        [(name, own, own.negatives(nobody)) for name, own in others.items()],
    ]
    rows, shown = [row for row in rows if row] or [[]], classes[:_MAX_PLOTTED]
    figure = new_figure(min(9.2 / len(shown), 4.4) * len(rows) + 0.4)
    grid = figure.subplots(len(rows), len(shown), squeeze=False, sharex=True, sharey=True)
    for (row, index), axis in np.ndenumerate(grid):
        for number, (label, windows, negatives) in enumerate(
            [("all", scored, scored.negatives(nobody)), *rows[row]]
        ):
            members = windows.of_label(shown[index])
            if members.any() and negatives.any():
                both = members | negatives
                style = {"lw": 1} if number else {"color": "black", "lw": 2.2, "zorder": 3}
                axis.plot(
                    *roc_points(windows.errors[both, index], members[both]),
                    label=_plain(label),
                    **style,
                )
        axis.set_title(_plain(shown[index]), fontsize=10)
        if axis.lines:
            axis.legend(fontsize=7, loc="lower right")
        else:
            axis.text(
                0.5,
                0.5,
                _plain(f"This needs recordings of both it and {nobody}."),
                ha="center",
                wrap=True,
            )
    figure.supxlabel(_plain(f"share of {nobody} accepted"), fontsize=10)
    figure.supylabel("share of the class accepted", fontsize=10)
    return figure


def loss_curves(curve: Sequence[tuple[int, float, float | None]], measure: str) -> Figure:
    figure = new_figure(4)
    axis, (steps, training, validation) = figure.subplots(), zip(*curve, strict=True)
    axis.plot(steps, training, ".-", color=PERSON, label="training loss")
    if None not in validation:
        axis.plot(
            steps,
            validation,
            ".-",
            color=DISTURBER,
            label=f"validation {measure}",
        )
    axis.set(xlabel="step", ylim=(0, None))
    axis.legend()
    return figure


def output_plots(exact: Mapping[str, Array], found: Mapping[str, Array]) -> str:
    """For the first few outputs: integer against float, and the spread of the error."""
    names = list(exact)[:4]
    figure = new_figure(2.6 * len(names))
    grid = figure.subplots(len(names), 2, squeeze=False)
    for name, (scatter, spread) in zip(names, grid, strict=True):
        wanted, got = exact[name].ravel(), found[name].ravel()
        shown = np.random.default_rng(0).integers(wanted.size, size=min(wanted.size, 4000))
        scatter.axline((0, 0), slope=1, color=EMPTY, lw=0.8)
        scatter.plot(wanted[shown], got[shown], ".", color=PERSON, ms=2.5)
        scatter.set(xlabel="float", ylabel="integer")
        scatter.set_title(ascii(name[-60:])[1:-1], fontsize=10, parse_math=False)
        spread.hist(got - wanted, 60, color=PERSON, log=True)
        spread.set(xlabel="integer less float", ylabel="values")
        spread.locator_params(axis="x", nbins=6)
    return encoded(figure)
