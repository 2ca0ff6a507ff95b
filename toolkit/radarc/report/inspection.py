"""What `radarc inspect` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from radarc.report.text import count_text, printable, size_text

_NAME_WIDTH = 28


def inspection_text(found: Mapping[str, Any]) -> str:
    describe = {"model": _model, "bundle": _bundle, "recording": _recording}[found["kind"]]
    return printable(describe(found))


def _recording(found: Mapping[str, Any]) -> Iterator[str]:
    kind = "complex" if found["complex"] else "real"
    length = (
        f", {found['duration_s']:.1f} s at {1 / found['frame_period_s']:.3g} Hz"
        if found["duration_s"]
        else ""
    )
    shape = f"{found['rx']} rx x {found['chirps']} chirps x {found['samples']} {kind} samples"
    rows = [("Frames", f"{found['frames']} of {shape}{length}")]
    if found["max_range_m"]:
        band = f"{found['bandwidth_hz'] / 1e9:.3g} GHz wide at {found['centre_hz'] / 1e9:.4g} GHz"
        rows += [
            ("Chirps", f"{band}, {found['chirp_period_s'] * 1e6:.4g} us apart"),
            (
                "Range",
                f"to {found['max_range_m']:.3g} m, in steps of {found['range_resolution_m']:.3g} m",
            ),
            (
                "Speed",
                f"to {found['max_speed_m_s']:.3g} m/s, in steps of "
                f"{found['speed_resolution_m_s']:.3g} m/s",
            ),
        ]
    clipping = (
        f"{found['clipped_percent']:.3g}% CLIPPED: lower the gain"
        if found["clipped_percent"]
        else "no clipping"
    )
    dead = (
        f"DEAD: {', '.join(map(str, found['dead_antennas']))}"
        if found["dead_antennas"]
        else "all alive"
    )
    dropped = f"{found['dropped_frames']} frames"
    if found["gaps"]:
        dropped += (
            f", before frame {', '.join(str(gap['before_frame']) for gap in found['gaps'][:8])}"
        )
    rows += [
        ("ADC", f"{found['adc_min']} to {found['adc_max']}; {clipping}"),
        (
            "Antennas",
            f"swing {', '.join(f'{s:.0f}' for s in found['antenna_swings'])} counts; {dead}",
        ),
        ("Dropped", dropped if found["gaps"] else "none that the file shows"),
        *[("Repeated", f"{found['repeated_frames']} frames equal the one before")]
        * bool(found["repeated_frames"]),
        *(
            ("Label", f"{s['start_s']:.1f} to {s['end_s']:.1f} s: {s['label']}")
            for s in found["labels"][:20]
        ),
        *(("Note", note) for note in found["notes"]),
        ("Pictures", found["picture"]),
    ]
    yield from (
        f"{found['path']}: {found['format']}",
        "",
        *(f"  {name:<10}{text}" for name, text in rows),
    )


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
    if stored := found.get("checkpoint"):
        yield f"  {'Weights':<9}{stored['provenance']}"
        yield f"  {'Window':<9}{stored['window_s']:g} s"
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
