"""`radarc export`: a model to a bundle that has proved itself."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from radarc import __version__
from radarc.codegen.names import bundle_name
from radarc.codegen.schedule import Plan
from radarc.errors import GateError
from radarc.firmware_templates.harness import Model
from radarc.pipeline.bundle import check_destination, publish, write_bundle, write_failure
from radarc.pipeline.source import Evaluation, FamilyOptions, Source, default_name, open_source
from radarc.progress import announce
from radarc.report.accuracy import accuracy_gates
from radarc.report.layers import layer_figures
from radarc.report.page import FORMAT_VERSION, write_report
from radarc.report.plots import layer_plots
from radarc.report.summary import summary
from radarc.runtime.build import compile_library, library_name
from radarc.runtime.checks import Check
from radarc.runtime.interpreters import MICRO, installed_oracles
from radarc.runtime.machines import running_builds
from radarc.runtime.resources import measure
from radarc.runtime.verify_network import verification_inputs, verify_network
from radarc.runtime.verify_pipeline import exercise, verify_pipeline
from radarc.storage import staging
from radarc.target import Target, find_target

_RECORDED_HOPS = 20  # of a --radar recording are checked; `radarc run --verify` checks them all


@dataclass(frozen=True)
class Export:
    folder: Path
    report: dict[str, Any]

    def __str__(self) -> str:
        lines = [summary(self.report), ""]
        if self.report["passed"]:
            lines.append(f"  Bundle       {self.folder}")
        return "\n".join([*lines, f"  Report       {self.folder / 'report.html'}"])


class ExportError(GateError):
    """A check failed. The folder holds the report, and nothing to deploy."""

    def __init__(self, result: Export, previous: Path | None) -> None:
        failed = next(check for check in result.report["checks"] if not check["passed"])
        kept = f" The bundle that was there is now {previous}." if previous else ""
        super().__init__(f"Check failed: {failed['name']}: {failed['detail']}.{kept}")
        self.result = result


@dataclass
class _Findings:
    checks: list[Check]
    resources: dict[str, Any] | None = None
    evaluation: Evaluation | None = None
    not_run: list[str] = field(default_factory=list)


def export(
    model: str | Path,
    target: str,
    output: str | Path | None = None,
    *,
    name: str | None = None,
    radar: str | Path | None = None,
    size: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    hold: float | None = None,
) -> Export:
    """Compiles `model` ("hood", a checkpoint or an int8 .tflite) and verifies the result.

    `window`, `hop` and `hold` are in seconds. Raises InputError for unusable input, and
    GateError if a check fails.
    """
    chip = find_target(target)
    options = FamilyOptions(size, Path(radar) if radar else None, window, hop, hold)
    name = bundle_name(name, default_name(model))
    shown = Path(output or Path("build", f"{name}-{chip.name}"))
    folder = shown.resolve()
    check_destination(
        folder, [Path(path) for path in (model, radar) if path and Path(path).is_file()]
    )
    source = open_source(model, options)
    with staging(folder) as draft:
        announce(f"Compiling for {chip.name}")
        plan = write_bundle(draft, name, source, chip)
        found = _Findings(list(source.checks))
        try:
            _examine(found, draft, name, source, plan, chip)
        except GateError as error:
            found.checks.append(Check("the C builds and runs", False, str(error)))
        report = _report(name, source, plan, chip, found)
        if not report["passed"]:
            write_failure(draft)
        pictures = found.evaluation.pictures if found.evaluation else {}
        write_report(draft, report, {**pictures, "layers": layer_plots(report["layers"])})
        previous = publish(draft, folder)
    result = Export(shown, report)
    if not report["passed"]:
        raise ExportError(result, previous)
    return result


def _examine(
    found: _Findings, folder: Path, name: str, source: Source, plan: Plan, target: Target
) -> None:
    compile_library(folder, target, folder / "lib" / library_name(name, target))
    builds = running_builds(folder, target)
    announce("Verifying")
    inputs = verification_inputs(source.graph, source.typical_inputs)
    found.checks += verify_network(source.graph, plan, builds, inputs)
    if MICRO not in installed_oracles():
        found.not_run.append(f"{MICRO}, an optional second oracle (pip install --pre tflite-micro)")
    stream = None
    if source.pipeline and source.pipeline.head:
        spec, head = source.pipeline.front_end, source.pipeline.head
        stream = spec, exercise(spec)
        recordings = {"simulated frames": stream[1]}
        if source.recording and len(source.recording.frames) >= spec.window_frames:
            start = source.recording.first(spec.window_frames + _RECORDED_HOPS * spec.hop_frames)
            recordings["the recording"] = np.concatenate(list(start.blocks()))
        for what, frames in recordings.items():
            found.checks += verify_pipeline(spec, source.graph, head, builds, frames, what)
    if not all(check.passed for check in found.checks):
        return
    found.resources = measure(builds[target], inputs, stream)
    if source.evaluate:
        announce("Comparing int8 with float")
        native: Model = list(builds.values())[-1]
        found.evaluation = source.evaluate(native, plan)
        found.checks += accuracy_gates(found.evaluation.accuracy)


def _report(
    name: str, source: Source, plan: Plan, target: Target, found: _Findings
) -> dict[str, Any]:
    pipeline = None
    if source.pipeline and source.pipeline.head:
        spec = source.pipeline.front_end
        pipeline = {
            "sensor": str(spec.radar),
            "window_s": spec.window_s,
            "hop_s": spec.hop_s,
            "hold_s": source.pipeline.head.hold_frames * spec.radar.frame_period_s,
        }
    return {
        "radarc_report": FORMAT_VERSION,
        "radarc": __version__,
        "name": name,
        "target": target.name,
        "passed": all(check.passed for check in found.checks),
        "provenance": source.provenance,
        "pipeline": pipeline,
        "checks": [asdict(check) for check in found.checks],
        "not_run": found.not_run,
        "resources": found.resources,
        "accuracy": found.evaluation and found.evaluation.accuracy,
        "layers": found.evaluation.layers if found.evaluation else layer_figures(plan),
    }
