"""A family from its checkpoint to an integer model with a fitted head."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from radarc import __version__
from radarc.codegen.frontend import state_consumers
from radarc.codegen.render import Pipeline
from radarc.data.dataset import Entry
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.base import Spec
from radarc.dsp.head import Head, hold_frames
from radarc.errors import InputError
from radarc.formats.tflite.writer import write_tflite
from radarc.frameworks.pytorch import RememberedModel
from radarc.ir.graph import Graph, Quantization
from radarc.models import find_family
from radarc.models.checkpoint import Checkpoint, DataRecord, Description
from radarc.models.checkpoint_source import checkpoint_for, code_of, differences
from radarc.models.data import roles_in, simulated_set, split_windows
from radarc.models.family import DEVELOPMENT, Family
from radarc.models.labelled import Labelled
from radarc.models.scoring import Scorer
from radarc.models.weights import network_of, weight_counts
from radarc.pipeline.budget import Budget, Needs
from radarc.pipeline.family_accuracy import FamilyEvaluator, affordable_windows
from radarc.pipeline.float_model import FloatModel, from_torch
from radarc.pipeline.judges import DecisionJudge
from radarc.pipeline.options import FamilyOptions, refuse_others
from radarc.pipeline.problem import Problem, Variant
from radarc.pipeline.sensor import read_sensor
from radarc.pipeline.source import Source
from radarc.progress import announce
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe, layer_names
from radarc.radar.recordings import Recording
from radarc.storage import digest

_CALIBRATED, _VALIDATED, _ENOUGH_TO_CHOOSE = 1000, 5000, 500  # windows
_CALIBRATED_MACS = 1e11
_DEVELOPMENT_SHARE = 0.5  # of its scenes


def _least_needs(design: Description, spec: Spec, shrunk: bool = False) -> Needs:
    # Generous allowances: scales for the dense layers' outputs, and code; scratch, and stack.
    weights, pixels = weight_counts(design, shrunk), prod(spec.image_shape)
    features = design.widths[-1] * pixels // 16
    further = (4 * 12 * features + (48 << 10), features + 5 * pixels + 1536)
    return Needs(weights, state_consumers(spec), spec, further)


def _resolve(
    family: Family,
    given: Checkpoint | None,
    path: Path | None,
    options: FamilyOptions,
    entries: Sequence[Entry],
    budget: Budget,
) -> tuple[Checkpoint, Recording | None]:
    usual = given.description if given else family.design("compact", family.radar, family.window_s)
    radar, recording = read_sensor(options.radar, usual.radar)
    radar = entries[0].radar if entries else radar
    window_s = usual.window_s if options.window is None else options.window
    design = family.design(options.size or usual.size, radar, window_s)
    spec = family.front_end(design, options.hop)
    hold_frames(options.hold or 0, spec)
    if given:
        reasons = differences(usual, radar, window_s)
        reasons += [f"size: {design.size}, not {usual.size}"] * (design.size != usual.size)
        if reasons:
            raise InputError(
                f"{path} was trained for other settings ({'; '.join(reasons)}). "
                "Leave those options out, or make a checkpoint for them with `radarc train`."
            )
        design = usual
    smaller = None
    if design.size != "compact" and not given:
        compact = family.design("compact", radar, window_s)
        smaller = _least_needs(compact, family.front_end(compact, options.hop))
    budget.check(replace(_least_needs(design, spec, budget.may_reshape), smaller=smaller))
    checkpoint = given or checkpoint_for(design)
    # A sensor or a window within the tolerance is taken as it is.
    exact = checkpoint.description.model_copy(update={"radar": radar, "window_s": window_s})
    return replace(checkpoint, description=exact), recording


def role_windows(
    checkpoint: Checkpoint, spec: Spec, entries: Sequence[Entry] = ()
) -> tuple[dict[str, Labelled], DataRecord | None]:
    """By role: from a data set, else from the checkpoint, else from the simulator."""
    design = checkpoint.description
    family, record = find_family(design.family), design.data
    if entries:
        return split_windows(family, design, spec, entries, trains=False)[1:]
    if checkpoint.samples.keys() >= {THRESHOLDS, TEST}:
        return checkpoint.samples, record
    record = record and record.model_copy(
        update={"origin": "simulated", "roles": {TRAIN: record.roles[TRAIN]}}
    )
    return {r: simulated_set(family, design, spec, r).true for r in (THRESHOLDS, TEST)}, record


def _training_half(windows: Mapping[str, Labelled], half: int) -> Labelled:
    """One half of the training recordings helps to fit the scales, and the other to judge them."""
    own = windows.get(TRAIN, windows[TEST].at_most(0))
    return own[np.unique(own.recording, return_inverse=True)[1] % 2 == half]


def _recorded_validation(
    windows: Mapping[str, Labelled], fitting: Labelled
) -> tuple[Labelled, Labelled]:
    """Windows to quantize on, and to choose by. Few recordings must serve for both."""
    both = Labelled.joined([fitting, _training_half(windows, 0)])
    return both, fitting if len(fitting) >= _ENOUGH_TO_CHOOSE else both


def float_model_of(checkpoint: Checkpoint) -> FloatModel:
    design, network = checkpoint.description, network_of(checkpoint)
    family = find_family(design.family)
    announce("Exporting to ONNX")
    image = np.zeros((2, 1, *family.front_end(design).image_shape), np.float32)
    example = {name: image.copy() for name in network.input_names}
    weights = (checkpoint.weights[name].tobytes() for name in sorted(checkpoint.weights))
    key = digest(design, *code_of(family), *weights)
    return from_torch(
        RememberedModel(key, network, example, output_names=network.output_names), None
    )


def family_problem(
    model: str | Path, options: FamilyOptions, data: Path | None, budget: Budget
) -> Problem:
    """`model` is a family's name, or a checkpoint's path."""
    path = model if isinstance(model, Path) else None
    given = Checkpoint.load(path) if path else None
    family = find_family(given.description.family if given else str(model))
    refuse_others(family, window=options.window, hop=options.hop, hold=options.hold)
    sensor = options.radar or (given.description.radar if given else None)
    classes = given.description.classes if given else family.classes
    entries = family.read_data(data, sensor, classes) if data else []
    checkpoint, recording = _resolve(family, given, path, options, entries, budget)
    design = checkpoint.description
    spec = family.front_end(design, options.hop)
    windows, record = role_windows(checkpoint, spec, entries)
    from_data_set = record is not None and TEST in record.roles

    exact = float_model_of(checkpoint)
    fitting = affordable_windows(windows[THRESHOLDS], exact.graph, repeatedly=True)
    if TRAIN in windows or windows is checkpoint.samples:
        typical, validation = _recorded_validation(windows, fitting)
    else:
        further = simulated_set(family, design, spec, DEVELOPMENT, share=_DEVELOPMENT_SHARE).true
        joins = further.recording % 4 == 0
        typical = Labelled.joined(
            [fitting.at_most(_CALIBRATED * 3 // 4), further[joins].at_most(_CALIBRATED // 4)]
        )
        validation = further[~joins]
    validation, scorer = (
        affordable_windows(validation, exact.graph, repeatedly=True).at_most(_VALIDATED),
        Scorer.of(spec, exact.graph),
    )
    count = int(np.clip(_CALIBRATED_MACS // max(exact.graph.macs, 1), 128, _CALIBRATED))
    samples = scorer.inputs(typical.at_most(count).images)
    fixed = dict.fromkeys(samples, Quantization(*spec.pixel))
    origin, seen = (
        (record.origin, None) if record and from_data_set else ("simulated", family.seen_disturbers)
    )
    held_out, spare, checks = windows[TEST], _training_half(windows, 1), exact.check(samples)
    template = partial(
        Source,
        provenance=design.provenance,
        onnx=exact.onnx,
        recording=recording,
        recordings=roles_in(record),
        family=family.name,
        checkpoint=checkpoint.to_bytes() if family.adapts else None,
        checks=checks,
    )
    original, hold = exact.graph, options.hold

    heads: dict[Graph, Head] = {}

    def fit(graph: Graph, own: Scorer) -> Head:
        if graph not in heads:
            measure, integer = (
                partial(own.values, images=fitting.images),
                None if own.in_float else graph,
            )
            heads[graph] = family.head(design, spec, fitting, measure, integer, hold)
        return heads[graph]

    def finish(variant: Variant) -> Source:
        graph = variant.graph
        head = fit(graph, Scorer.of(spec, graph))
        return template(
            tflite=write_tflite(graph, f"radarc {__version__}: {family.name}, {design.provenance}"),
            graph=graph,
            pipeline=Pipeline(spec, head, design.provenance),
            typical_inputs=Scorer.of(spec, graph).inputs(held_out.images),
            evaluate=FamilyEvaluator(
                family, spec, original, variant, fit, head, held_out, spare, origin, seen
            ),
        )

    # The checks are noisy on few rooms, so they need more margin. The encoders cost the most.
    encoders = (name for name in layer_names(original) if name.startswith("encoders."))
    every = (own.images.tobytes() for own in (fitting, typical, validation))
    return Problem(
        Quantizer(original, samples, fixed, family.output_scales),
        DecisionJudge(spec, original, validation, fit),
        finish,
        digest(
            exact.onnx,
            spec,
            design.classes,
            fitting.label.tobytes(),
            validation.label.tobytes(),
            *every,
        ),
        Recipe(split_leaky=tuple(encoders) if from_data_set else ()),
        has_head=True,
    )
