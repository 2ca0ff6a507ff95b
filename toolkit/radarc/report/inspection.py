"""What `radarc inspect` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from radarc.report.summary import count_text, size_text

_NAME_WIDTH = 28


def inspection_text(found: Mapping[str, Any]) -> str:
    describe = {"model": _model, "bundle": _bundle}.get(found["kind"], _fields)
    # Names come from the file, and must not steer the terminal.
    return "\n".join(
        "".join(c if c.isprintable() else "?" for c in line).rstrip() for line in describe(found)
    )


def _fields(found: Mapping[str, Any]) -> Iterator[str]:
    return (f"  {key.replace('_', ' '):<16}{value}" for key, value in found.items())


def _ports(found: Mapping[str, Any], skipped_axes: int = 0) -> Iterator[str]:
    for side in ("input", "output"):
        for port in found[f"{side}s"]:
            shape = " x ".join(map(str, port["shape"][skipped_axes:])) or "1"
            codes = (
                f", scale {port['scale']:.6g}, zero point {port['zero_point']}"
                if "scale" in port
                else ""
            )
            yield f"  {side.capitalize():<9}{port['name']}: {shape}{codes}"


def _bundle(found: Mapping[str, Any]) -> Iterator[str]:
    yield f"{found['name']}: a bundle for {found['target']}"
    yield ""
    yield f"  {'Weights':<9}{found['provenance']}"
    yield from _ports(found, skipped_axes=1)
    if found["pipeline"]:
        yield f"  {'Labels':<9}{', '.join(found['pipeline']['labels'])}"


def _model(found: Mapping[str, Any]) -> Iterator[str]:
    if found["unsupported"]:
        yield f"{found['name']}: {found['format']}, which radarc CANNOT compile. Unsupported:"
        yield from (f"  {problem}" for problem in found["unsupported"])
        return
    yield f"{found['name']}: {found['format']}, {found['precision']}; every node is supported"
    yield ""
    if "checkpoint" in found:
        yield f"  {'Weights':<9}{found['checkpoint']['provenance']}"
    yield from _ports(found)
    yield f"  {'MACs':<9}{count_text(found['macs'])}"
    yield ""
    yield f"  {'Layer':<{_NAME_WIDTH}}{'Output':>14}{'MACs':>10}{'Constants':>11}"
    for layer in found["layers"]:
        name, shape = layer["name"], "x".join(map(str, layer["shape"]))
        work = layer["description"].removeprefix(f"{name}: ").removesuffix(".")
        name = name if len(name) < _NAME_WIDTH else f"..{name[3 - _NAME_WIDTH :]}"
        macs, constants = count_text(layer["macs"]), size_text(layer["constant_bytes"])
        yield f"  {name:<{_NAME_WIDTH}}{shape:>14}{macs:>10}{constants:>11}  {work}"
    yield ""
    yield f"  {'Target':<18}{'Flash':>11}{'RAM':>11}  Fits"
    for own in found["targets"]:
        sizes = f"{size_text(own['flash_bytes']):>11}{size_text(own['ram_bytes']):>11}"
        yield f"  {own['target']:<18}{sizes}  {'yes' if own['fits'] else 'NO'}"
    flash, ram = (size_text(found["budget"][key]) for key in ("flash_bytes", "ram_bytes"))
    yield ""
    yield "  Estimates for the network alone, with its inputs and outputs in RAM."
    yield f"  A microcontroller counts as {flash} of flash and {ram} of RAM (--flash, --ram)."
