"""The one screen that ends an export."""

from collections.abc import Mapping
from typing import Any

from radarc.report.choices import methods_text, promotion_text, recipe_label
from radarc.report.text import count_text, estimate_text, printable, recordings_text, size_text


def resource_rows(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    figures = report["resources"]
    if not figures:
        return []
    parts = [
        f"{part} {size_text(figures[f'{part}_bytes'])}"
        for part in ("state", "scratch", "stack")
        if figures[f"{part}_bytes"]
    ]
    unmeasured = "; stack not counted" if figures["stack_bytes"] is None else ""
    rows = [
        ("Flash", size_text(figures["flash_bytes"])),
        ("RAM", f"{size_text(figures['ram_bytes'])} ({', '.join(parts)}{unmeasured})"),
        ("MACs", count_text(sum(layer["macs"] for layer in report["layers"]))),
    ]
    if counts := figures["instructions"]:
        text = f"{count_text(counts['infer'])} an inference"
        if "per_second" in counts:
            text += f", {count_text(counts['per_second'])} a second of radar"
        rows.append(("Instructions", f"{text} (emulated, not cycles)"))
        if "infer_cycles" in counts:
            cycles = [counts[key] for key in ("infer_cycles", "cycles_per_second") if key in counts]
            text = " and ".join(map(count_text, cycles))
            rows.append(("Cycles", f"{text} (an estimate, without wait states)"))
    return rows


def _accuracy_rows(figures: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [
        (
            "Held out",
            f"{figures['windows']} windows of {figures['recordings']} "
            f"{recordings_text(figures['data'])}",
        )
    ]
    for name, own in figures["classes"].items():
        exact, integer = own["float"]["auroc"], own["int8"]["auroc"]
        text = f"integer {estimate_text(integer)}, float {exact['value']:.1f}"
        rows.append(("AUROC" if len(rows) == 1 else "", f"{name.replace('_', ' ')}: {text}"))
    shares = (f"{v:.0f}% of {k.replace('_', ' ')}" for k, v in figures["int8_presence"].items())
    rows += [
        (name, f"integer {own['int8']:.1f}, float {own['float']:.1f}")
        for name, own in figures["quality"].items()
    ]
    return [*rows, ("Accepted", ", ".join(shares))]


def _error_rows(figures: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows = [("Error", f"against float, on {figures['samples']} {figures['data']} samples")]
    for name, own in figures["outputs"].items():
        text = f"{name}: RMS {own['rms']:.3g}, largest {own['largest']:.3g}"
        text += f", SNR {own['snr_db']:.1f} dB"
        if own["same_top_class"] is not None:
            text += f", same top class in {own['same_top_class']:.1f}%"
        rows.append(
            ("", text + ("  <- LARGE; see the layers in the report" if own["is_large"] else ""))
        )
    return rows


def choice_rows(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (found := report["quantization"]):
        return []
    rows = [
        ("Precision", recipe_label(found["recipe"], listed=True)),
        ("", methods_text(found["recipe"])),
    ]
    if found["tuned_in_vain"]:
        rows.append(
            ("", "fine-tuning found nothing better, so the weights are as they were before it")
        )
    if "promotion" in found:
        rows.append(("", promotion_text(found)))
    if budget := found.get("budget"):
        sizes = {"flash": budget["flash_bytes"], "RAM": budget["ram_bytes"]}
        limits = ", ".join(f"{size_text(size)} of {kind}" for kind, size in sizes.items() if size)
        outcome = "the default fits"
        if "trials" in found:
            outcome = (
                f"the default does not fit; the best of {len(found['trials'])} measured variants"
            )
        rows.append(("Budget", f"{limits}: {outcome}"))
    return rows


def reshaping_rows(report: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (figures := report["reshaping"]):
        return []
    lines = ["float above is the reshaped model. Against the original:"]
    for name, own in figures.get("classes", {}).items():
        loss = estimate_text(own["auroc_loss"])
        lines.append(f"{name.replace('_', ' ')}: AUROC was {own['original']:.1f}, and loses {loss}")
    if "outputs" in figures:
        lines += [text for _, text in _error_rows(figures)[1:]]
    if "changed" in figures:
        lines.append(f"{figures['changed']:.1f}% of decisions change")
    return [("" if number else "Reshaping", line) for number, line in enumerate(lines)]


def verdict(report: Mapping[str, Any]) -> str:
    if not report["passed"]:
        return "FAILED"
    return "verified" if report["target_code_ran"] else "built, but its own code was NOT run"


def summary(report: Mapping[str, Any]) -> str:
    rows = [("Weights", report["provenance"])]
    if pipeline := report["pipeline"]:
        timing = f"{pipeline['window_s']:.3g} s window, {pipeline['hop_s']:.3g} s hop"
        rows.append(("Sensor", f"{pipeline['sensor']}; {timing}"))
    rows += choice_rows(report)
    if report["accuracy"]:
        rows += _accuracy_rows(report["accuracy"])
    if report["errors"]:
        rows += _error_rows(report["errors"])
    rows += reshaping_rows(report)
    width = max(len(check["name"]) for check in report["checks"])
    lines = [
        f"{report['name']} for {report['target']}: {verdict(report)}",
        "",
        *(f"  {name:<13}{text}" for name, text in [*rows, *resource_rows(report)]),
        "",
        *(
            f"  {'ok  ' if check['passed'] else 'FAIL'} {check['name']:<{width}}  {check['detail']}"
            for check in report["checks"]
        ),
        *(f"  not run: {note}" for note in report["not_run"]),
    ]
    return printable(lines)


def families_table(families: list[dict[str, Any]]) -> str:
    lines = []
    for family in families:
        lines += [f"{family['name']}: {family['summary']}", f"  Sensor     {family['sensor']}"]
        for own in family["sizes"]:
            shape, weights = " x ".join(map(str, own["image"])), count_text(own["weights"])
            origin = "shipped" if own["shipped"] else "trained on first use"
            lines.append(f"  {own['size']:<11}input {shape}, {weights} weights, {origin}")
    return "\n".join(lines)


def targets_table(targets: list[dict[str, Any]]) -> str:
    rows = [("Target", "For", "Kernels", "Checked on")]
    for target in targets:
        runner = target["runs_on"] + ("" if target["can_run"] else " (not installed)")
        rows.append((target["name"], target["description"], target["kernels"], runner))
    return "\n".join(
        f"{name:<18}{use:<36}{kernels:<18}{runner}" for name, use, kernels, runner in rows
    )
