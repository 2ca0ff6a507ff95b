"""What `radarc evaluate` and `radarc calibrate` print."""

from collections.abc import Iterator, Mapping
from typing import Any

from radarc.report.metrics import METRICS
from radarc.report.text import PRECISION_NAMES, estimate_text, printable, recordings_text


def _rows(title: str, table: Mapping[str, Any]) -> Iterator[str]:
    for index, (name, own) in enumerate(table.items()):
        cells = "".join(f"{_short(own[metric]):>16}" for metric in METRICS)
        yield f"  {title[:17] if index == 0 else '':<18}{name.replace('_', ' ')[:12]:<12}{cells}"


def _short(figure: Mapping[str, Any]) -> str:
    interval = " ({:.0f}-{:.0f})".format(*figure["interval"]) if figure["interval"] else ""
    return f"{figure['value']:.1f}{interval}"


def _usage(found: Mapping[str, Any]) -> Iterator[str]:
    if alarms := found["false_alarms"]:
        yield (
            f"  {'False alarms':<18}{estimate_text(alarms['per_hour'])} an hour: "
            f"{alarms['count']} in {alarms['minutes_watched']:.1f} minutes, on for "
            f"{alarms['percent_of_time']:.0f}% of them"
        )
    if missed := found["missed"]:
        yield (
            f"  {'Missed':<18}{estimate_text(missed['minutes_per_hour'])} minutes an hour: "
            f"{missed['minutes']:.1f} of {missed['minutes_watched']:.1f} minutes"
        )
    if found["sensor_fault_minutes"]:
        yield f"  {'Sensor faults':<18}{found['sensor_fault_minutes']:.1f} minutes"


def _delay(title: str, own: Mapping[str, Any]) -> str:
    if not own["changes"]:
        return (
            f"  {title:<18}unknown: it takes a person and nobody in one room, judged rightly "
            "before the change"
        )
    median = f"{own['median_s']:.1f} s" if own["median_s"] is not None else "beyond the recordings"
    longest = f", in at most {own['longest_s']:.1f} s" if own["followed"] else ""
    return (
        f"  {title:<18}median {median}; followed {own['followed']} of {own['changes']} "
        f"changes{longest} ({own['origin']})"
    )


def _shares(title: str, shares: Mapping[str, Any]) -> Iterator[str]:
    known = [(name.replace("_", " "), own) for name, own in shares.items() if own]
    for index, (name, own) in enumerate(known):
        yield f"  {title if index == 0 else '':<18}{name}: {estimate_text(own)}%"


def _identity(own: Mapping[str, Any]) -> Iterator[str]:
    accuracy = {
        "by main and private leaf": own["accuracy"],
        "by main alone": own["accuracy_without_leaves"],
    }
    yield from _shares("Accuracy", accuracy)
    for index, (name, row) in enumerate(own["confusion"].items()):
        counts = ", ".join(f"{count} as {other}" for other, count in row.items())
        yield f"  {'Frames named' if index == 0 else '':<18}{name}: {counts}"
    yield from _shares("Each frame", own["per_frame"])
    yield from _shares("{} of {} frames".format(*own["votes"]), own["voted"])


def evaluation_text(found: Mapping[str, Any]) -> str:
    lines = [
        f"{PRECISION_NAMES[found['precision']]} model, {found['provenance']}",
        f"On {found['windows']} windows of {found['recordings']} held-out "
        f"{recordings_text(found['data'])}; 95% intervals are over recordings",
    ]
    if shared := found["from_training_rooms"]:
        lines.append(
            f"{shared} of them are from rooms that it was trained in, which flatters the figures"
        )
    if found["classes"]:
        lines += ["", f"  {'':<30}{''.join(f'{name:>16}' for name in METRICS.values())}"]
        lines += _rows("all", found["classes"])
        for group, title in (
            ("disturbers", "Against"),
            ("ablations", "Ablation"),
            ("baselines", "Baselines"),
        ):
            lines += [title] * bool(found[group])
            lines += (row for kind, table in found[group].items() for row in _rows(kind, table))
    else:
        lines += ["", "  AUROC and its kin need recordings both of a class and of what is none."]
    lines.append("")
    if "identity" in found:
        lines += _identity(found["identity"])
    elif "alarms" in found:
        alarms = dict(found["alarms"])
        lines += [f"  {'F1':<18}{alarms.pop('f1'):.1f}%", *_shares("Windows", alarms)]
    else:
        lines += [*_usage(found), _delay("Time to detect", found["time_to_detect"])]
        lines.append(_delay("Time to release", found["time_to_release"]))
    return printable([*lines, "", f"  {'ROC curves':<18}{found['picture']}"])


def adaptation_text(found: Mapping[str, Any]) -> str:
    lines = [
        f"Retrained on {found['trained_on']} windows, and judged on {found['held_out']} held-out "
        f"ones of {recordings_text(found['data'])}",
        "",
    ]
    for name in ("before", "after"):
        figures = ", ".join(f"{key} {value:.1f}%" for key, value in (found[name] or {}).items())
        lines.append(f"  {name.capitalize():<10}{figures or found['failed_check']}")
    return printable(
        [
            *lines,
            "",
            "The bundle was replaced." if found["replaced"] else "The bundle stays as it was.",
        ]
    )


def calibration_text(found: Mapping[str, Any]) -> str:
    lines = [
        f"Fitted on {len(found['recordings'])} {recordings_text(found['data'])}; the figures are "
        "on those same ones",
        "",
    ]
    for name, own in found["classes"].items():
        effect = (
            "it has no recordings"
            if own["accepted"] is None
            else f"{own['accepted']:.0f}% of {own['windows']} windows in range pass some class"
        )
        lines.append(
            f"  {name.replace('_', ' '):<18}threshold {own['threshold']:.4f}, was "
            f"{own['built_in']:.4f}; {effect}"
        )
    lines += [
        f"  {'Range':<18}{found['max_range_m']:.2f} m",
        f"  {'Hold':<18}{found['hold_s']:.3g} s",
        *_usage(found),
    ]
    return printable([*lines, "", f"  {'Parameters':<18}{found['path']}"])
