"""A user's own network: from its file or object to an integer model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from radarc import __version__
from radarc.codegen.render import Pipeline
from radarc.dsp.head import Head
from radarc.errors import InputError
from radarc.formats.tflite.prepare import beyond_micro
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Quantization, spread
from radarc.models.scoring import PIXELS
from radarc.passes.layout import merge_layout
from radarc.pipeline.float_model import FloatModel, from_keras, from_onnx, from_tflite, from_torch
from radarc.pipeline.judges import OutputJudge
from radarc.pipeline.model_kind import Kind, title_of
from radarc.pipeline.network_accuracy import NetworkEvaluator, affordable_count
from radarc.pipeline.options import NetworkOptions
from radarc.pipeline.problem import ENOUGH_TO_SPLIT, Problem, Variant
from radarc.pipeline.radar_graph import behind_front_end, split_for_thresholds
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
from radarc.pipeline.samples import Samples, for_graph, read_samples
from radarc.pipeline.source import Source
from radarc.pipeline.tflite_file import open_tflite
from radarc.progress import announce
from radarc.quantize.quantizer import Quantizer, as_prescribed, in_order
from radarc.quantize.recipe import Recipe
from radarc.runtime.interpreters import LITERT
from radarc.runtime.verify_network import verification_inputs
from radarc.runtime.verify_oracles import verify_oracle
from radarc.storage import digest


@dataclass(frozen=True)
class IntegerFile:
    tflite: bytes
    graph: Graph


def open_network(
    model: Any, kind: Kind, samples: Samples | None, example: Any = None
) -> IntegerFile | FloatModel:
    """`samples` settle any sizes that the model leaves open."""
    if example is not None and kind is not Kind.MODULE:
        raise InputError(
            "example_inputs are for an nn.Module; a file has its shapes. Leave them out."
        )
    if kind is Kind.TFLITE:
        data, graph = open_tflite(Path(model).read_bytes())
        return (
            IntegerFile(data, graph) if graph.inputs[0].quantization else from_tflite(data, graph)
        )
    announce(f"Reading {title_of(model)}")
    if kind is Kind.ONNX:
        from radarc.formats.onnx.file import load_onnx

        return from_onnx(load_onnx(Path(model)), samples)
    if kind is Kind.KERAS:
        from radarc.frameworks.keras import load_keras

        return from_keras(
            load_keras(Path(model)) if isinstance(model, str | Path) else model, samples
        )
    from radarc.frameworks.pt2 import load_pt2
    from radarc.frameworks.pytorch import TorchModel

    if kind is Kind.PT2:
        return from_torch(load_pt2(Path(model)), samples)
    if example is None:
        raise InputError("A module needs example_inputs: a tuple of tensors that `forward` takes.")
    return from_torch(TorchModel(model, example), samples)


def network_problem(model: Any, kind: Kind, options: NetworkOptions) -> Problem | Source:
    """A model that is quantized already leaves nothing to choose."""
    if (options.front_end is None) != (options.head is None):
        raise InputError("A radar pipeline needs both front_end and head. Give both, or neither.")
    if options.head is not None and not (
        isinstance(options.head, Classifier | Reconstruction)
        and isinstance(options.front_end, RadarFrontEnd)
    ):
        raise InputError(
            "Give front_end=radarc.RadarFrontEnd(...), and head=radarc.Classifier(labels) or "
            "head=radarc.Reconstruction()."
        )
    given = None if options.data is None else read_samples(options.data)
    network = open_network(model, kind, None if options.head else given, options.example_inputs)
    title = title_of(model)
    if isinstance(network, IntegerFile):
        if options.head:
            raise InputError("A radar pipeline quantizes its network itself. Give the float model.")
        return _integer_source(network, title, given)
    if given is None and (options.head or not network.is_quantized):
        raise InputError(
            f"{title} is a float model, and quantizing it needs typical inputs: radarc never "
            "calibrates on noise. Give --data, a .npy file or a .npz keyed by input name."
        )
    if options.head:
        assert given is not None
        return _radar_problem(network, title, options, given)
    if kind is Kind.MODULE and given and isinstance(options.data, tuple):
        given = dict(zip((t.name for t in network.graph.inputs), given.values(), strict=False))
    samples = given and for_graph(given, network.graph, network.shape_note)
    exact, onnx, checks = network.graph, network.onnx, network.check(samples or network.noise())
    provenance = f"from {title}, with its own scales"
    if not network.is_quantized:
        assert samples is not None
        provenance = f"from {title}, calibrated on {len(samples[exact.inputs[0].name])} samples"

    parts = _split(exact, samples) if samples else []

    def finish(variant: Variant) -> Source:
        evaluator = NetworkEvaluator(exact, variant, samples, "calibration") if samples else None
        # Factors and fine-tuning can learn their samples by heart.
        if (
            parts
            and parts[0] is not parts[2]
            and (variant.recipe.reshapes or variant.recipe.qat_steps)
        ):
            evaluator = NetworkEvaluator(exact, variant, parts[2], "held-out")
        return replace(
            _quantized_source(provenance, variant.graph, onnx, samples),
            checks=checks,
            evaluate=evaluator,
        )

    if network.is_quantized or not samples:
        return finish(Variant(Recipe(), exact, exact, as_prescribed(exact, samples)))
    return _problem(exact, parts, {}, finish, onnx)


def _split(exact: Graph, samples: Samples) -> list[Samples]:
    """To fit on, to choose by, and to judge a reshaped model on, whatever their order.

    Few samples must serve for all three.
    """
    ordered = in_order(exact, samples)
    if (count := len(ordered[exact.inputs[0].name])) < ENOUGH_TO_SPLIT:
        return [ordered] * 3
    roles = np.resize([0, 1, 0, 0, 2, 0, 1, 0], count)
    return [{name: own[roles == role] for name, own in ordered.items()} for role in range(3)]


def _problem(
    exact: Graph,
    parts: list[Samples],
    fixed: Mapping[str, Quantization],
    finish: Callable[[Variant], Source],
    origin: object,
    changed: Callable[[Graph, Samples, Samples], float] | None = None,
) -> Problem:
    fitted, validation, judged = parts
    is_split = validation is not fitted
    aside = {name: np.concatenate([validation[name], judged[name]]) for name in fitted}
    return Problem(
        Quantizer(exact, fitted, fixed, aside=aside if is_split else None),
        OutputJudge(exact, spread(validation, affordable_count(exact)), changed),
        finish,
        digest(origin, *(own.tobytes() for part in parts for own in part.values())),
        has_head=changed is not None,
        may_learn=is_split,
    )


def _integer_source(file: IntegerFile, title: str, given: Samples | None) -> Source:
    graph = file.graph
    typical = given and graph.encode(for_graph(given, graph))
    source = Source(f"as they are in {title}", file.tflite, graph, typical_inputs=typical)
    if not (respelt := beyond_micro(file.tflite)):
        return source
    # The bundle's file must run in TFLite Micro, so it says the same with other operators.
    check = verify_oracle(
        LITERT, graph, file.tflite, graph.run(verification_inputs(graph, typical))
    )
    return replace(
        source,
        provenance=f"{source.provenance}, with {', '.join(respelt)} respelt for TFLite Micro",
        tflite=write_tflite(merge_layout(graph), f"radarc {__version__}"),
        checks=[replace(check, name="integer graph = LiteRT on the original")],
    )


def _quantized_source(
    provenance: str, graph: Graph, onnx: bytes, samples: Samples | None
) -> Source:
    typical = samples and graph.encode(spread(samples, 64))
    tflite = write_tflite(graph, f"radarc {__version__}")
    return Source(provenance, tflite, graph, onnx, typical_inputs=typical)


def _radar_problem(
    network: FloatModel, title: str, options: NetworkOptions, given: Samples
) -> Problem:
    assert options.front_end and options.head
    spec, recording, rule = options.front_end.spec, options.front_end.recording, options.head
    fitting, held_out = split_for_thresholds(given, spec)
    exact, as_source_inputs = behind_front_end(network.graph, spec, rule)
    fitting, held_out = (
        {t.name: part[t.name] for t in exact.inputs} for part in (fitting, held_out)
    )
    onnx, checks = network.onnx, network.check(as_source_inputs(spread(fitting, 16)))
    provenance = f"from {title}, calibrated on {len(fitting[exact.inputs[0].name])} windows"

    def fit(graph: Graph) -> Head:
        return rule.fit(
            graph, graph.encode(fitting) if graph.inputs[0].quantization else fitting, spec
        )

    def changed(reference: Graph, graph: Graph, floats: Samples, codes: Samples) -> float:
        pairs = ((fit(reference), floats), (fit(graph), codes))
        before, after = (head.verdicts(head.measure(own), 0) for head, own in pairs)
        return 100 * float(np.mean(before != after))

    def finish(variant: Variant) -> Source:
        return replace(
            _quantized_source(provenance, variant.graph, onnx, held_out),
            pipeline=Pipeline(spec, fit(variant.graph), provenance),
            recording=recording,
            checks=checks,
            evaluate=NetworkEvaluator(exact, variant, held_out, "held-out", changed),
        )

    fixed, origin = dict.fromkeys(fitting, PIXELS), digest(onnx, spec, rule)
    return _problem(exact, _split(exact, fitting), fixed, finish, origin, partial(changed, exact))
