"""What `radarc evaluate` and `radarc calibrate` print."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from radarc.report.metrics import METRICS
from radarc.report.summary import estimate_text, printable, recordings_text


def _rows(title: str, table: Mapping[str, Any]) -> Iterator[str]:
    for index, (name, own) in enumerate(table.items()):
        cells = "".join(f"{_short(own[metric]):>16}" for metric in METRICS)
        yield f"  {title[:17] if index == 0 else '':<18}{name.replace('_', ' '):<12}{cells}"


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


def evaluation_text(found: Mapping[str, Any]) -> str:
    lines = [
        f"{found['precision']} model, {found['provenance']}",
        f"On {found['windows']} windows of {found['recordings']} held-out "
        f"{recordings_text(found['data'])}; 95% intervals are over recordings",
        "",
    ]
    if found["classes"]:
        lines.append(f"  {'Against':<30}{''.join(f'{name:>16}' for name in METRICS.values())}")
        lines += _rows("all", found["classes"])
        for kind, table in found["disturbers"].items():
            lines += _rows(kind, table)
        lines += _rows("no sliding sum", found["without_sliding_sum"])
    else:
        lines.append("  AUROC and its kin need recordings both of people and of nobody.")
    lines += ["", *_usage(found), _delay("Time to detect", found["time_to_detect"])]
    lines += [
        _delay("Time to release", found["time_to_release"]),
        "",
        f"  {'ROC curves':<18}{found['picture']}",
    ]
    return printable(lines)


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
            else f"{own['accepted']:.0f}% of {own['windows']} windows in range accepted"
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
