"""Measured variants of a model, and those among them that no other beats."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from radarc.report.choices import recipe_label
from radarc.report.errors import LEAST_SNR_DB, MAX_RESHAPING_LOSS
from radarc.report.text import count_text, printable, size_text

COSTS = {"flash_bytes": "flash", "ram_bytes": "RAM", "instructions": "instructions"}
FIGURES = {"auroc": "AUROC", "snr_db": "SNR, dB", "changed": "changed, %"}
_SHOWN_LAYERS = 5
_AUROC_NOISE = 0.1  # points; a smaller loss, or a gain, is luck


def losses(point: Mapping[str, Any]) -> dict[str, float]:
    """Its figures, such that lower is better."""
    quality = point["quality"]
    found = {key: -quality[key] for key in FIGURES if key in quality}
    if "auroc" in found:
        found["auroc"] = max(quality["auroc_loss"], _AUROC_NOISE)
    return found | ({"changed": quality["changed"]} if "changed" in found else {})


def is_usable(trial: Mapping[str, Any]) -> bool:
    """Whether it is likely to pass the check of a reshaped model, if it is one."""
    quality, is_reshaped = trial["quality"], trial["recipe"]["int4"] or trial["recipe"]["ranks"]
    lost = quality.get("auroc_loss", 0) > MAX_RESHAPING_LOSS
    return not (is_reshaped and (lost or quality.get("worst_snr_db", LEAST_SNR_DB) < LEAST_SNR_DB))


def undominated(rows: Sequence[Sequence[float]]) -> list[bool]:
    def beats(one: Sequence[float], other: Sequence[float]) -> bool:
        return one != other and all(a <= b for a, b in zip(one, other, strict=True))

    return [not any(beats(other, row) for other in rows) for row in rows]


def front_points(
    trials: Sequence[Mapping[str, Any]], chosen: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Numbered, from the largest to the smallest."""
    ordered = sorted(trials, key=lambda trial: -trial["flash_bytes"])
    rows = [
        [*losses(own).values(), *(float(f"{own[cost] or 0:.3g}") for cost in COSTS)]
        for own in ordered
    ]
    return [
        {
            "number": number,
            "label": recipe_label(trial["recipe"])
            + " (too lossy to export)" * (not is_usable(trial)),
            "file": f"recipes/{number:02d}.json",
            "on_front": on_front and is_usable(trial),
            "chosen": trial["recipe"] == chosen,
            **trial,
        }
        for number, (trial, on_front) in enumerate(zip(ordered, undominated(rows), strict=True), 1)
    ]


def sweep_text(figures: Mapping[str, Any], folder: Path) -> str:
    points, original = figures["points"], figures["original"]
    shown = [key for key in FIGURES if key in points[0]["quality"]]
    lines = [
        f"{figures['name']} for {figures['target']}, on {original['samples']} validation samples"
        + (f"; the float model's AUROC is {original['auroc']:.2f}" if "auroc" in original else ""),
        "",
        f"{'':6}{'Flash':>10}{'RAM':>11}{'Instructions':>14}"
        + "".join(f"{FIGURES[key]:>12}" for key in shown),
    ]
    for point in points:
        count = count_text(point["instructions"]) if point["instructions"] else "-"
        lines.append(
            f"  {'*' if point['on_front'] else ' '}{point['number']:>3}"
            f"{size_text(point['flash_bytes']):>10}{size_text(point['ram_bytes']):>11}{count:>14}"
            + "".join(f"{point['quality'][key]:>12.2f}" for key in shown)
            + f"  {point['label']}{' (the default)' * point['chosen']}"
        )
    example = next(p for p in points[::-1] if p["chosen"] or not p["quality"]["falls_short"])
    errors = {name: own.get("int8", 0) for name, own in figures["sensitivity"].items()}
    worst = sorted(errors, key=lambda name: -errors[name])[:_SHOWN_LAYERS]
    lines += [
        "",
        "  * On the front: no other point beats it. Instructions are emulated, not cycles.",
        f"  Most sensitive to int8: {', '.join(worst)}",
        *(
            [f"  The default point: {figures['default_failed']}"]
            if "default_failed" in figures
            else []
        ),
        "",
        f"  Report       {folder / 'report.html'}",
        f"  Use a point  radarc export ... --recipe {folder / example['file']}",
    ]
    return printable(lines)
