"""From an integer model to a bundle that has proved itself, or to the report of its failure."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from radarc import __version__
from radarc.codegen.forms import Forms
from radarc.codegen.frontend import state_consumers
from radarc.codegen.names import bundle_name
from radarc.codegen.render import write_sources
from radarc.codegen.schedule import Plan
from radarc.codegen.sections import Sections
from radarc.errors import GateError
from radarc.models import FAMILIES
from radarc.pipeline.budget import Budget, Needs
from radarc.pipeline.built import Built
from radarc.pipeline.bundle import write_bundle, write_failure
from radarc.pipeline.model_kind import family_of, kind_of, title_of
from radarc.pipeline.publish import check_destination, publish
from radarc.pipeline.source import Evaluation, Source
from radarc.progress import announce
from radarc.report.errors import RESHAPING_GATE
from radarc.report.layers import layer_figures
from radarc.report.page import FORMAT_VERSION, write_report
from radarc.report.summary import summary
from radarc.runtime.build import Toolchain
from radarc.runtime.checks import Check
from radarc.runtime.interpreters import MICRO, installed_oracles
from radarc.runtime.machines import why_not_run
from radarc.runtime.resources import instruction_counts
from radarc.runtime.verify_network import verification_inputs, verify_network
from radarc.runtime.verify_pipeline import exercise, verify_pipeline
from radarc.storage import staging
from radarc.target import Target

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
        if failed["name"] == RESHAPING_GATE:
            remedy = " Allow it more flash, or a longer --fine-tune; `radarc sweep` shows the cost."
        super().__init__(f"Check failed: {failed['name']}: {failed['detail']}.{remedy}{kept}")
        self.result = result


@dataclass
class _Findings:
    checks: list[Check]
    resources: dict[str, Any] | None = None
    evaluation: Evaluation | None = None
    not_run: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Order:
    """Where a bundle goes, and what it is for."""

    name: str
    shown: Path
    tools: Toolchain
    budget: Budget = field(default_factory=Budget)
    sections: Sections = field(default_factory=Sections)
    forms: Forms = field(default_factory=Forms)
    options: Mapping[str, Any] = field(default_factory=dict)  # for the next export to this device

    @classmethod
    def of(
        cls,
        model: Any,
        tools: Toolchain,
        name: str | None,
        output: str | Path | None,
        inputs: Iterable[Any],
        suffix: str = "",
    ) -> Order:
        """Refuses a folder that holds any of the `inputs`, or anything but a bundle."""
        plain = kind_of(model).is_plain_network
        name = bundle_name(name, Path(title_of(model)).stem if plain else family_of(model))
        shown = Path(output or Path("build", f"{name}-{tools.target.name}{suffix}"))
        given = (own for own in (model, *inputs) if isinstance(own, str | Path))
        check_destination(shown.resolve(), (Path(own) for own in given if own not in FAMILIES))
        return cls(name, shown, tools)


def deliver(source: Source, order: Order, further: Mapping[str, str] | None = None) -> Export:
    """`further` are text files that go with the report, whether or not the checks pass."""
    name, chip, folder = order.name, order.tools.target, order.shown.resolve()
    with staging(folder) as draft:
        announce(f"Compiling for {chip.name}")
        write_sources(dict(further or {}), draft)
        plan = write_bundle(draft, name, source, chip, order.sections, order.options, order.forms)
        found = _Findings(list(source.checks))
        try:
            _examine(found, draft, source, plan, order.tools, order.budget)
        except GateError as error:
            found.checks.append(Check("the C builds and runs", False, str(error)))
        report = _report(name, source, plan, chip, found)
        if not report["passed"]:
            write_failure(draft, dict(further or {}))
        write_report(draft, report, found.evaluation.pictures if found.evaluation else {})
        previous = publish(draft, folder)
    result = Export(order.shown, report)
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
    source: Source,
    plan: Plan,
    tools: Toolchain,
    budget: Budget,
) -> None:
    built = Built(folder, tools)
    builds, memory = built.builds, built.memory()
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
        "instructions": instruction_counts(built.own, inputs, stream),
    }
    if source.evaluate:
        announce("Comparing the integer model with float")
        found.evaluation = source.evaluate(built.native, plan)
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
        "quantization": source.quantization,
        "reshaping": found.evaluation and found.evaluation.reshaping,
        "layers": found.evaluation.layers if found.evaluation else layer_figures(plan),
    }
