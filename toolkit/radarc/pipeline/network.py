"""A user's own network: from its file or object to an integer model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from radarc import __version__
from radarc.codegen.render import Pipeline
from radarc.codegen.schedule import Plan
from radarc.errors import InputError
from radarc.firmware_templates.harness import Model
from radarc.formats.tflite.prepare import beyond_micro
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Tensor
from radarc.models.scoring import PIXELS
from radarc.passes.layout import merge_layout
from radarc.pipeline.float_model import FloatModel, from_keras, from_onnx, from_tflite, from_torch
from radarc.pipeline.model_kind import Kind, title_of
from radarc.pipeline.options import NetworkOptions
from radarc.pipeline.radar_graph import behind_front_end, split_windows
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
from radarc.pipeline.samples import Samples, for_graph, read_samples, spread
from radarc.pipeline.source import Evaluation, Source
from radarc.pipeline.tflite_file import open_tflite
from radarc.progress import announce
from radarc.quantize import quantize
from radarc.report.errors import decisions_gate, error_figures
from radarc.report.layers import layer_figures
from radarc.report.plots import output_plots
from radarc.runtime.interpreters import LITERT
from radarc.runtime.verify_network import verification_inputs
from radarc.runtime.verify_oracles import verify_oracle

_COMPARED_MACS, _COMPARED_VALUES = 2e10, 2e7
_MAX_COMPARED = 2000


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


def network_source(model: Any, kind: Kind, options: NetworkOptions) -> Source:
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
    announce("Quantizing")
    if options.head:
        assert given is not None
        return _radar_source(network, title, options, given)
    if kind is Kind.MODULE and given and isinstance(options.data, tuple):
        given = dict(zip((t.name for t in network.graph.inputs), given.values(), strict=False))
    samples = given and for_graph(given, network.graph, network.shape_note)
    graph = quantize(network.graph, samples, {})
    if network.is_quantized:
        provenance = f"from {title}, with its own scales"
    else:
        assert samples is not None
        provenance = f"from {title}, calibrated on {len(samples[graph.inputs[0].name])} samples"
    return replace(
        _quantized_source(provenance, graph, network, samples),
        checks=network.check(samples or network.noise()),
        evaluate=_Evaluator(network.graph, samples, "calibration") if samples else None,
    )


def _integer_source(file: IntegerFile, title: str, given: Samples | None) -> Source:
    graph = file.graph
    typical = given and _codes(graph, for_graph(given, graph))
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
    provenance: str, graph: Graph, network: FloatModel, samples: Samples | None
) -> Source:
    typical = samples and _codes(graph, spread(samples, 64))
    tflite = write_tflite(graph, f"radarc {__version__}")
    return Source(provenance, tflite, graph, network.onnx, typical_inputs=typical)


def _radar_source(
    network: FloatModel, title: str, options: NetworkOptions, given: Samples
) -> Source:
    assert options.front_end and options.head
    spec = options.front_end.spec
    fitting, held_out = split_windows(given, spec)
    exact, as_source_inputs = behind_front_end(network.graph, spec, options.head)
    fitting, held_out = (
        {t.name: part[t.name] for t in exact.inputs} for part in (fitting, held_out)
    )
    graph = quantize(exact, fitting, dict.fromkeys(fitting, PIXELS))
    head, float_head = (
        options.head.fit(g, s, spec) for g, s in ((graph, _codes(graph, fitting)), (exact, fitting))
    )

    def changed(floats: Samples, codes: Samples) -> int:
        before = float_head.verdicts(float_head.measure(floats), 0)
        return int(np.sum(before != head.verdicts(head.measure(codes), 0)))

    provenance = f"from {title}, calibrated on {len(fitting[exact.inputs[0].name])} windows"
    return replace(
        _quantized_source(provenance, graph, network, held_out),
        pipeline=Pipeline(spec, head, provenance),
        recording=options.front_end.recording,
        checks=network.check(as_source_inputs(spread(fitting, 16))),
        evaluate=_Evaluator(exact, held_out, "held-out", changed),
    )


def _codes(graph: Graph, samples: Samples) -> Samples:
    return {tensor.name: tensor.q.encode(samples[tensor.name]) for tensor in graph.inputs}


@dataclass(frozen=True)
class _Evaluator:
    exact: Graph
    samples: Samples
    origin: str
    changed_decisions: Callable[[Samples, Samples], int] | None = None

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        def within(tensors: tuple[Tensor, ...], most: int) -> int:
            by_size = _COMPARED_VALUES // sum(tensor.size for tensor in tensors)
            return int(np.clip(min(by_size, _COMPARED_MACS // max(self.exact.macs, 1)), 1, most))

        graph = plan.graph
        samples = spread(self.samples, within(graph.inputs + graph.outputs, _MAX_COMPARED))
        codes = _codes(graph, samples)
        exact, results = self.exact.predict(samples), compiled.infer(codes)
        found = {tensor.name: tensor.q.decode(results[tensor.name]) for tensor in graph.outputs}
        figures, gates = error_figures(exact, found, self.origin), []
        if self.changed_decisions:
            changed = self.changed_decisions(samples | exact, codes | results)
            gates.append(decisions_gate(changed, figures["samples"]))
        few = spread(samples, within(tuple(graph.producers), 24))
        layers = layer_figures(plan, graph.run(_codes(graph, few)), self.exact.run(few))
        return Evaluation(layers, {"outputs": output_plots(exact, found)}, gates, errors=figures)
