"""HOOD from its checkpoint to an int8 model with fitted thresholds, and its evaluation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radarc import __version__
from radarc.codegen.frontend import state_consumers
from radarc.codegen.render import Pipeline
from radarc.codegen.schedule import Plan
from radarc.dsp.head import ReconstructionHead, error_sums
from radarc.dsp.spec import IMAGES, FrontEnd
from radarc.errors import InputError
from radarc.firmware_templates.harness import Model
from radarc.formats.tflite.writer import write_tflite
from radarc.frameworks.pytorch import TorchModel
from radarc.ir.graph import Array, Graph
from radarc.models.checkpoint import Checkpoint
from radarc.models.examples import Examples, simulated_examples
from radarc.models.hood import design, scenes
from radarc.models.hood.weights import checkpoint_for, differences, network_of, weight_counts
from radarc.pipeline.budget import Budget, Needs
from radarc.pipeline.float_model import FloatModel, from_torch
from radarc.pipeline.options import FamilyOptions
from radarc.pipeline.radar_network import PIXELS
from radarc.pipeline.samples import spread
from radarc.pipeline.sensor import read_sensor
from radarc.pipeline.source import Evaluation, Source
from radarc.progress import announce
from radarc.quantize import quantize
from radarc.radar.infineon import Recording
from radarc.radar.simulator import Scene
from radarc.report.accuracy import HeldOut, Judged, accuracy_figures, accuracy_gates
from radarc.report.layers import layer_figures
from radarc.report.plots import reconstructions, score_plots

Predictor = Callable[[Mapping[str, Array]], Mapping[str, Array]]
_MAX_HOLD_S = 86_400
_SCORED_AT_ONCE = 256
_LAYER_SAMPLES = 24  # held-out windows on which each layer is compared with float
_PICTURED = ("standing", "walking", "sitting", "fan", "curtain", "robot_vacuum", "")


def _floats(codes: Mapping[str, Array]) -> dict[str, Array]:
    return {name: PIXELS.decode(values).astype(np.float32) for name, values in codes.items()}


def _errors(predict: Predictor, inputs: Mapping[str, Array]) -> Array:
    parts = (
        {name: values[at : at + _SCORED_AT_ONCE] for name, values in inputs.items()}
        for at in range(0, len(inputs[IMAGES[0]]), _SCORED_AT_ONCE)
    )
    return np.concatenate([error_sums(design.RECONSTRUCTIONS, {**p, **predict(p)}) for p in parts])


def _thresholds(errors: Array, labels: Array) -> tuple[int, ...]:
    """For each class, the least error that accepts the paper's share of its own windows."""
    return tuple(
        int(
            np.ceil(
                np.quantile(errors[labels == name, index], design.ACCEPTANCE, method="inverted_cdf")
            )
        )
        for index, name in enumerate(scenes.CLASSES)
    )


def _least_needs(size: str, spec: FrontEnd) -> Needs:
    shape = design.find_size(size)
    spec = replace(spec, size=shape.image_size)
    # Generous allowances: scales for four dense layers' outputs, and code; scratch, and stack.
    features = shape.widths[1] * (shape.image_size // 4) ** 2
    further = (4 * 12 * features + (48 << 10), features + 5 * shape.image_size**2 + 1536)
    return Needs(weight_counts(shape), state_consumers(spec), spec, further)


def _resolve(
    path: Path | None, options: FamilyOptions, budget: Budget
) -> tuple[Checkpoint, FrontEnd, Recording | None]:
    given = Checkpoint.load(path) if path else None
    stored = given.description if given else None
    radar, recording = read_sensor(options.radar, stored.radar if stored else design.PAPER_RADAR)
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


def hood_source(path: Path | None, options: FamilyOptions, budget: Budget) -> Source:
    hold_s = design.HOLD_S if options.hold is None else options.hold
    if not 0 <= hold_s <= _MAX_HOLD_S:
        raise InputError(f"--hold must be between 0 and {_MAX_HOLD_S} seconds, not {hold_s:g}.")
    checkpoint, spec, recording = _resolve(path, options, budget)
    network = network_of(checkpoint)

    step_s = max(spec.hop_s, 1.0)
    fitting_scenes = scenes.calibration_scenes(spec.window_s, step_s)
    test_scenes = scenes.held_out_scenes(spec.window_s, step_s)
    fitting = simulated_examples("calibration recordings", fitting_scenes, spec)
    held_out = simulated_examples("held-out recordings", test_scenes, spec)

    announce("Exporting to ONNX")
    samples = _floats(fitting.codes)
    example = {name: np.moveaxis(values[:2], -1, 1) for name, values in samples.items()}
    exact = from_torch(TorchModel(network, example, output_names=network.output_names), None)
    announce("Quantizing and fitting thresholds")
    graph = quantize(exact.graph, samples, dict.fromkeys(IMAGES, PIXELS))
    labels = np.array([scenes.label(scene) for scene in fitting_scenes])[fitting.scene]
    head = ReconstructionHead(
        design.RECONSTRUCTIONS,
        _thresholds(_errors(graph.predict, fitting.codes), labels),
        design.MIN_CONTRAST,
        round(hold_s / spec.radar.frame_period_s),
    )
    float_head = replace(
        head, thresholds=_thresholds(_errors(exact.graph.predict, samples), labels)
    )
    provenance = checkpoint.description.provenance
    return Source(
        provenance=provenance,
        tflite=write_tflite(graph, f"radarc {__version__}: HOOD, {provenance}"),
        graph=graph,
        onnx=exact.onnx,
        pipeline=Pipeline(spec, head, provenance),
        typical_inputs=dict(held_out.codes),
        recording=recording,
        evaluate=_Evaluator(spec, exact, graph, float_head, head, test_scenes, held_out),
        checks=exact.check(samples),
    )


@dataclass(frozen=True)
class _Evaluator:
    spec: FrontEnd
    exact: FloatModel
    graph: Graph
    float_head: ReconstructionHead
    head: ReconstructionHead
    scenes: Sequence[Scene]
    examples: Examples

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        codes = self.examples.codes
        of_window = [self.scenes[index] for index in self.examples.scene]
        data = HeldOut(
            classes=scenes.CLASSES,
            label=np.array([scenes.label(scene) for scene in of_window]),
            activity=np.array([next(iter(scene.people), "") for scene in of_window]),
            disturber=np.array([next(iter(scene.disturbers), "") for scene in of_window]),
            recording=self.examples.scene,
            seen_disturbers=scenes.SEEN_DISTURBERS,
            by_precision={
                "float": self._judge(
                    self.float_head, _errors(self.exact.graph.predict, _floats(codes))
                ),
                "int8": self._judge(self.head, _errors(compiled.infer, codes)),
            },
        )
        chosen = [self._typical(data, content) for content in _PICTURED]
        shown = {name: values[chosen] for name, values in codes.items()}
        tensors = self.graph.run(shown)
        few, figures = spread(codes, _LAYER_SAMPLES), accuracy_figures(data)
        titles = [content or "empty room" for content in _PICTURED]
        return Evaluation(
            layer_figures(plan, plan.graph.run(few), self.exact.graph.run(_floats(few))),
            {
                "scores": score_plots(data),
                "reconstructions": reconstructions(titles, self.head.classes, tensors, self.spec),
            },
            accuracy_gates(figures),
            accuracy=figures,
        )

    def _judge(self, head: ReconstructionHead, errors: Array) -> Judged:
        scale = self.spec.score_per_error
        presence = head.accepts(errors, self.examples.contrast)
        return Judged(errors * scale, np.array(head.thresholds) * scale, presence)

    @staticmethod
    def _typical(data: HeldOut, content: str) -> int:
        """The window with the median score among those that hold this and nothing else."""
        (windows,) = np.nonzero(np.char.add(data.activity, data.disturber) == content)
        order = np.argsort(data.by_precision["int8"].scores[windows].min(axis=1))
        return int(windows[order[len(order) // 2]])
