"""What `radarc bench` prints."""

from collections.abc import Iterator, Mapping
from typing import Any

from radarc.report.text import count_text, printable, size_text

_COLUMNS = {"time_s": "microseconds", "instructions": "instructions", "cycles": "cycles"}


def _layer_table(results: Mapping[str, Any]) -> Iterator[str]:
    profiles = {name: own["layers"] for name, own in results.items() if own.get("layers")}
    columns = [(name, key) for name, own in profiles.items() for key in _COLUMNS if key in own[0]]
    if not columns:
        return
    yield f"  {'':<30}" + "".join(f"{name:>18}" for name, _ in columns)
    yield f"  {'Layer':<20}{'MACs':>10}" + "".join(f"{_COLUMNS[key]:>18}" for _, key in columns)
    for index, layer in enumerate(next(iter(profiles.values()))):
        values = ((profiles[name][index][key], key) for name, key in columns)
        cells = (f"{1e6 * own:.1f}" if key == "time_s" else count_text(own) for own, key in values)
        start = f"  {layer['symbol']:<20}{count_text(layer['macs']):>10}"
        yield start + "".join(f"{cell:>18}" for cell in cells) + f"  {layer['description']}"
    yield ""


def bench_text(figures: Mapping[str, Any]) -> str:
    results = figures["results"]
    lines = [
        *_layer_table(results),
        f"{count_text(figures['macs'])} MACs an inference; weights {figures['provenance']}",
        "",
    ]
    peers = {name: own["time_s"] for name, own in results.items() if "layers" not in own}
    for name, own in results.items():
        if "time_s" not in own:
            text = f"{count_text(own['instructions'])} instructions (emulated, not cycles)"
            text += f", an estimated {count_text(own['cycles'])} cycles" if own["cycles"] else ""
        elif name in peers:
            text = f"{1e3 * own['time_s']:.3f} ms (quantized, timed in turns with the above)"
        else:
            ratios = (
                f", {time / own['time_s']:.2f}x {peer}'s speed" for peer, time in peers.items()
            )
            text = f"{1e3 * own['time_s']:.3f} ms on one thread{''.join(ratios)}"
        scratch = f"; scratch {size_text(own['scratch_bytes'])}" if "scratch_bytes" in own else ""
        lines.append(f"  {name:<18}{text}{scratch}")
    return printable(lines)
