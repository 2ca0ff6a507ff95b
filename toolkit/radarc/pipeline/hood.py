"""HOOD from its checkpoint to an int8 model with fitted thresholds, and its evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from radarc import __version__
from radarc.codegen.frontend import state_consumers
from radarc.codegen.render import Pipeline
from radarc.codegen.schedule import Plan
from radarc.data.dataset import NO_DISTURBER, Entry, read_dataset
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.head import ReconstructionHead, hold_frames
from radarc.dsp.spec import IMAGES, FrontEnd
from radarc.errors import InputError
from radarc.firmware_templates.harness import Model
from radarc.formats.tflite.writer import write_tflite
from radarc.frameworks.pytorch import TorchModel
from radarc.ir.graph import Array, Graph
from radarc.models.checkpoint import Checkpoint, DataRecord
from radarc.models.hood import design, scenes
from radarc.models.hood.data import FOR_EXPORT, simulated_windows, split_windows
from radarc.models.hood.weights import (
    checkpoint_for,
    class_thresholds,
    differences,
    network_of,
    weight_counts,
)
from radarc.models.labelled import Labelled
from radarc.models.scoring import PIXELS, as_floats, reconstruction_errors
from radarc.pipeline.budget import Budget, Needs
from radarc.pipeline.float_model import FloatModel, from_torch
from radarc.pipeline.options import FamilyOptions
from radarc.pipeline.sensor import read_sensor
from radarc.pipeline.source import Evaluation, Source
from radarc.progress import announce
from radarc.quantize import quantize
from radarc.quantize.leaky import split_leaky
from radarc.radar.recordings import Recording
from radarc.report.accuracy import HeldOut, Judged, accuracy_figures, auroc_gate, scene_name
from radarc.report.errors import decisions_gate
from radarc.report.layers import layer_figures
from radarc.report.plots import reconstructions, score_plots

_LAYER_SAMPLES = 24  # held-out windows on which each layer is compared with float
_PICTURED = ("standing", "walking", "sitting", "fan", "curtain", "robot_vacuum", NO_DISTURBER)
_ENOUGH_DECISIONS = 500  # to tell a share of 2%
_errors = partial(reconstruction_errors, design.RECONSTRUCTIONS)


def _least_needs(size: str, spec: FrontEnd) -> Needs:
    shape = design.find_size(size)
    spec = replace(spec, size=shape.image_size)
    # Generous allowances: scales for four dense layers' outputs, and code; scratch, and stack.
    features = shape.widths[1] * (shape.image_size // 4) ** 2
    further = (4 * 12 * features + (48 << 10), features + 5 * shape.image_size**2 + 1536)
    return Needs(weight_counts(shape), state_consumers(spec), spec, further)


def _resolve(
    given: Checkpoint | None,
    path: Path | None,
    options: FamilyOptions,
    entries: Sequence[Entry],
    budget: Budget,
) -> tuple[Checkpoint, FrontEnd, Recording | None]:
    stored = given.description if given else None
    radar, recording = read_sensor(options.radar, stored.radar if stored else design.PAPER_RADAR)
    radar = entries[0].radar if entries else radar
    window_s = stored.window_s if stored else design.WINDOW_S
    window_s = window_s if options.window is None else options.window
    size = options.size or (stored.size if stored else "compact")
    spec = FrontEnd.timed(radar, design.find_size(size).image_size, window_s, options.hop)
    if given and stored:
        reasons = differences(stored, radar, window_s)
        if size != stored.size:
            reasons.append(f"size: {size}, not {stored.size}")
        if reasons:
            raise InputError(
                f"{path} was trained for other settings ({'; '.join(reasons)}). "
                "Leave those options out, or make a checkpoint for them with `radarc train`."
            )
    smaller = _least_needs("compact", spec) if size != "compact" and not given else None
    budget.check(replace(_least_needs(size, spec), smaller=smaller))
    return given or checkpoint_for(size, radar, window_s), spec, recording


def _windows(
    checkpoint: Checkpoint, spec: FrontEnd, entries: Sequence[Entry]
) -> tuple[dict[str, Labelled], DataRecord | None]:
    """By role: from a data set, else from the checkpoint, else from the simulator."""
    record = checkpoint.description.data
    if entries:
        seen = record.roles[TRAIN] if record else []
        _, parts, own = split_windows(entries, spec, FOR_EXPORT, seen)
        return parts, own.model_copy(update={"roles": {**own.roles, TRAIN: seen}})
    if checkpoint.samples.keys() >= {THRESHOLDS, TEST}:
        return checkpoint.samples, record
    trained = record and record.model_copy(
        update={"origin": "simulated", "roles": {TRAIN: record.roles[TRAIN]}}
    )
    return {role: simulated_windows(role, spec) for role in (THRESHOLDS, TEST)}, trained


def _is_from_data_set(record: DataRecord | None) -> bool:
    return record is not None and TEST in record.roles


def _training_half(windows: Mapping[str, Labelled], half: int) -> Labelled:
    """One half of the training recordings helps to fit the scales, and the other to judge them."""
    own = windows.get(TRAIN, windows[TEST].at_most(0))
    return own[np.unique(own.recording, return_inverse=True)[1] % 2 == half]


def hood_source(
    path: Path | None, options: FamilyOptions, data: Path | None, budget: Budget
) -> Source:
    hold_s = design.HOLD_S if options.hold is None else options.hold
    given = Checkpoint.load(path) if path else None
    sensor = options.radar or (given.description.radar if given else None)
    entries = read_dataset(data, scenes.LABELS, sensor) if data else []
    checkpoint, spec, recording = _resolve(given, path, options, entries, budget)
    hold = hold_frames(hold_s, spec)
    network = network_of(checkpoint)
    windows, record = _windows(checkpoint, spec, entries)
    fitting = windows[THRESHOLDS]

    announce("Exporting to ONNX")
    further = _training_half(windows, 0)
    samples = as_floats(Labelled.joined([fitting, further]).at_most(1000).codes)
    example = {name: np.moveaxis(values[:2], -1, 1) for name, values in samples.items()}
    exact = from_torch(TorchModel(network, example, output_names=network.output_names), None)
    announce("Quantizing and fitting thresholds")
    if _is_from_data_set(record):
        # The checks are noisy on few rooms, so they need more margin. The encoders cost the most.
        finer = split_leaky(exact.graph, lambda name: name.startswith("encoders."))
        exact = replace(exact, graph=finer)
    graph = quantize(exact.graph, samples, dict.fromkeys(IMAGES, PIXELS))
    thresholds = class_thresholds(_errors(graph.predict, fitting.images), fitting.label)
    head = ReconstructionHead(design.RECONSTRUCTIONS, thresholds, design.MIN_CONTRAST, hold)
    float_errors = _errors(exact.graph.predict, fitting.images, in_float=True)
    float_head = replace(head, thresholds=class_thresholds(float_errors, fitting.label))
    provenance = checkpoint.description.provenance
    return Source(
        provenance=provenance,
        tflite=write_tflite(graph, f"radarc {__version__}: HOOD, {provenance}"),
        graph=graph,
        onnx=exact.onnx,
        pipeline=Pipeline(spec, head, provenance),
        typical_inputs=dict(windows[TEST].codes),
        recording=recording,
        recordings=record.roles if record else {},
        evaluate=_Evaluator(spec, exact, graph, float_head, head, windows, record),
        checks=exact.check(samples),
    )


@dataclass(frozen=True)
class _Evaluator:
    spec: FrontEnd
    exact: FloatModel
    graph: Graph
    float_head: ReconstructionHead
    head: ReconstructionHead
    windows: Mapping[str, Labelled]
    record: DataRecord | None

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        test = self.windows[TEST].at_most(5000)
        data = HeldOut(
            classes=scenes.CLASSES,
            label=test.label,
            activity=test.activity,
            disturber=test.disturber,
            recording=test.recording,
            seen_disturbers=None if _is_from_data_set(self.record) else scenes.SEEN_DISTURBERS,
            by_precision=self._judge(test, compiled),
        )
        figures = accuracy_figures(data, self.record.origin if self.record else "simulated")
        changed, compared = figures["changed_decisions"]["count"], len(test)
        if compared < _ENOUGH_DECISIONS and len(spare := _training_half(self.windows, 1)):
            further = self._judge(spare.at_most(_ENOUGH_DECISIONS), compiled)
            changed += int(np.sum(further["float"].presence != further["int8"].presence))
            compared += len(further["int8"].presence)
        chosen = self._typical(data)
        tensors = self.graph.run(test[np.array(list(chosen.values()))].codes)
        few = test.at_most(_LAYER_SAMPLES).codes
        return Evaluation(
            layer_figures(plan, plan.graph.run(few), self.exact.graph.run(as_floats(few))),
            {
                "scores": score_plots(data),
                "reconstructions": reconstructions(
                    list(chosen), self.head.classes, tensors, self.spec
                ),
            },
            [auroc_gate(figures), decisions_gate(changed, compared)],
            accuracy=figures,
        )

    def _judge(self, windows: Labelled, compiled: Model) -> dict[str, Judged]:
        def judged(head: ReconstructionHead, errors: Array) -> Judged:
            scale = self.spec.score_per_error
            presence = head.accepts(errors, windows.contrast)
            return Judged(errors * scale, np.array(head.thresholds) * scale, presence)

        return {
            "float": judged(
                self.float_head, _errors(self.exact.graph.predict, windows.images, in_float=True)
            ),
            "int8": judged(self.head, _errors(compiled.infer, windows.images)),
        }

    @staticmethod
    def _typical(data: HeldOut) -> dict[str, int]:
        """For a few kinds of scene, the window with the median score."""
        contents = np.where(data.nobody, data.disturber, data.activity)
        usual = set(_PICTURED) <= set(contents)
        found = {}
        for content in _PICTURED if usual else sorted(set(contents.tolist()))[: len(_PICTURED)]:
            alone = (contents == content) & (data.nobody | (data.disturber == ""))
            (windows,) = np.nonzero(alone if alone.any() else contents == content)
            order = np.argsort(data.by_precision["int8"].scores[windows].min(axis=1))
            found[scene_name(content)] = int(windows[order[len(order) // 2]])
        return found
