"""`radarc export`: a model to a bundle that has proved itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from radarc import __version__
from radarc.codegen.frontend import state_consumers
from radarc.codegen.names import bundle_name
from radarc.codegen.schedule import Plan
from radarc.codegen.sections import Sections
from radarc.errors import GateError
from radarc.models import FAMILIES
from radarc.pipeline.budget import Budget, Needs, parse_size
from radarc.pipeline.bundle import write_bundle, write_failure
from radarc.pipeline.model_kind import family_of, kind_of, title_of
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.pipeline.publish import check_destination, publish
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
from radarc.pipeline.source import Evaluation, Source
from radarc.progress import announce
from radarc.report.layers import layer_figures
from radarc.report.page import FORMAT_VERSION, write_report
from radarc.report.plots import layer_plots
from radarc.report.summary import summary
from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.checks import Check
from radarc.runtime.interpreters import MICRO, installed_oracles
from radarc.runtime.machines import running_builds, why_not_run
from radarc.runtime.resources import instruction_counts, memory_figures
from radarc.runtime.verify_network import verification_inputs, verify_network
from radarc.runtime.verify_pipeline import exercise, verify_pipeline
from radarc.storage import staging
from radarc.target import Target, find_target

_FOR_ACCURACY = (
    " Too many held-out windows score near a threshold, or there are too few of them. Train for "
    "longer, or record in more rooms."
)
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
        remedy = _FOR_ACCURACY if failed["name"].startswith("int8 keeps") else ""
        super().__init__(f"Check failed: {failed['name']}: {failed['detail']}.{remedy}{kept}")
        self.result = result


@dataclass
class _Findings:
    checks: list[Check]
    resources: dict[str, Any] | None = None
    evaluation: Evaluation | None = None
    not_run: list[str] = field(default_factory=list)


def export(
    model: Any,
    target: str,
    output: str | Path | None = None,
    *,
    name: str | None = None,
    data: Any = None,
    example_inputs: Any = None,
    front_end: RadarFrontEnd | None = None,
    head: Classifier | Reconstruction | None = None,
    radar: str | Path | None = None,
    size: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    hold: float | None = None,
    flash: int | str | None = None,
    ram: int | str | None = None,
    weights_section: str | None = None,
    scratch_section: str | None = None,
    cc: str | None = None,
) -> Export:
    """Compiles `model` and verifies the result.

    `model` is a family's name, a checkpoint, a model file, an `nn.Module` or a `keras.Model`. A
    float model needs `data`: typical inputs, as a .npy or .npz file, an array, or a dict of arrays.
    For a family, `data` is a data set on which to quantize and fit thresholds. With `front_end` and
    `head`, the network becomes part of a radar pipeline.

    `window`, `hop` and `hold` are in seconds. `flash` and `ram` are budgets, such as "256K".
    `cc` is a GCC to use instead of the bundled clang. Raises InputError for input that is
    unusable or does not fit, and GateError if a check fails.
    """
    chip = find_target(target)
    options = FamilyOptions(size, Path(radar) if radar else None, window, hop, hold)
    tools, sections = Toolchain(chip, cc), Sections(weights_section, scratch_section)
    plain = kind_of(model).is_plain_network
    budget = Budget(parse_size(flash, "--flash"), parse_size(ram, "--ram"))
    if chip.board and not plain:
        budget = budget.for_microcontroller()
    name = bundle_name(name, Path(title_of(model)).stem if plain else family_of(model))
    shown = Path(output or Path("build", f"{name}-{chip.name}"))
    folder = shown.resolve()
    paths = (
        Path(given)
        for given in (model, radar, data)
        if isinstance(given, str | Path) and given not in FAMILIES
    )
    check_destination(folder, paths)
    network = NetworkOptions(data, example_inputs, front_end, head)
    source = open_source(model, options, network, budget)
    with staging(folder) as draft:
        announce(f"Compiling for {chip.name}")
        kept = {
            "flash": flash,
            "ram": ram,
            "weights_section": weights_section,
            "scratch_section": scratch_section,
        }
        plan = write_bundle(draft, name, source, chip, sections, kept)
        found = _Findings(list(source.checks))
        try:
            _examine(found, draft, name, source, plan, tools, budget)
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


def _needs(memory: Mapping[str, Any], plan: Plan, source: Source) -> Needs:
    flash = {step.name: step.constant_bytes for step in plan.steps if step.constant_bytes}
    flash["code and tables"] = memory["flash_bytes"] - sum(flash.values())
    spec = source.pipeline.front_end if source.pipeline else None
    ram = {"network's scratch": memory["scratch_bytes"], **(state_consumers(spec) if spec else {})}
    ram["stack and counters"] = memory["ram_bytes"] - sum(ram.values())
    return Needs(flash, ram, spec)


def _examine(
    found: _Findings,
    folder: Path,
    name: str,
    source: Source,
    plan: Plan,
    tools: Toolchain,
    budget: Budget,
) -> None:
    stacks = compile_library(folder, tools, folder / "lib" / library_name(name, tools.target))
    builds = running_builds(folder, tools)
    native = list(builds.values())[-1]
    memory = memory_figures(builds.get(tools, native), tools, stacks)
    budget.check(_needs(memory, plan, source))
    if reason := why_not_run(tools.target):
        found.not_run.append(f"{reason}. The sources were checked as portable C on this machine.")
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
        if source.recording and len(source.recording) >= spec.window_frames:
            count = spec.window_frames + _RECORDED_HOPS * spec.hop_frames
            recordings["the recording"] = source.recording[:count]
        for what, frames in recordings.items():
            found.checks += verify_pipeline(spec, source.graph, head, builds, frames, what)
    if not all(check.passed for check in found.checks):
        return
    found.resources = {
        **memory,
        "instructions": instruction_counts(builds.get(tools, native), inputs, stream),
    }
    if source.evaluate:
        announce("Comparing int8 with float")
        found.evaluation = source.evaluate(native, plan)
        found.checks += found.evaluation.gates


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
            "hold_s": source.pipeline.head.params.get("hold_frames", 0) * spec.radar.frame_period_s,
        }
    return {
        "radarc_report": FORMAT_VERSION,
        "radarc": __version__,
        "name": name,
        "target": target.name,
        "passed": all(check.passed for check in found.checks),
        "target_code_ran": why_not_run(target) is None,
        "provenance": source.provenance,
        "pipeline": pipeline,
        "checks": [asdict(check) for check in found.checks],
        "not_run": found.not_run,
        "resources": found.resources,
        "accuracy": found.evaluation and found.evaluation.accuracy,
        "errors": found.evaluation and found.evaluation.errors,
        "layers": found.evaluation.layers if found.evaluation else layer_figures(plan),
    }
