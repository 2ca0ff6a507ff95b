"""int8 output error beside TensorFlow's converter and ONNX Runtime's static quantizer.

Usage: python benchmarks/quantization.py [hood] [mobilenet] [resnet18] [digits]
It needs the `tensorflow` extra, and huggingface_hub for ResNet-18's weights.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from as_tensorflow import as_function
from onnxruntime import quantization
from quantization_cases import CASES

import radarc
from radarc.frameworks.pytorch import TorchModel
from radarc.ir.graph import Graph
from radarc.pipeline.float_model import from_torch
from radarc.pipeline.samples import Samples, to_graph_layout


def one_by_one(samples: Samples) -> list[Samples]:
    rows = zip(*samples.values(), strict=True)
    return [{n: v[None] for n, v in zip(samples, row, strict=True)} for row in rows]


def joined(rows: list[Samples]) -> Samples:
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def by_tensorflow(graph: Graph, calibration: Samples, test: Samples) -> Samples:
    """Full-integer quantization, with its defaults, on the reference kernels."""
    function, module = as_function(graph), tf.Module()
    first = one_by_one(test)[0]
    for name, wanted in graph.predict(first).items():
        np.testing.assert_allclose(
            function(*map(tf.constant, first.values()))[name], wanted, atol=1e-3
        )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], module)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: one_by_one(calibration)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    reference = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(
        model_content=converter.convert(), experimental_op_resolver_type=reference
    )
    run = interpreter.get_signature_runner()
    return joined([run(**sample) for sample in one_by_one(test)])


def by_onnxruntime(model: Path, calibration: Samples, test: Samples) -> Samples:
    """QDQ with int8 activations, weights per channel, and its default calibration."""

    class Reader(quantization.CalibrationDataReader):
        rows = iter(one_by_one(calibration))

        def get_next(self) -> Samples | None:
            return next(self.rows, None)

    prepared, result = model.with_name("prepared.onnx"), model.with_name("qdq.onnx")
    quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(prepared, result, Reader(), per_channel=True)
    session = onnxruntime.InferenceSession(result)
    names = [output.name for output in session.get_outputs()]
    return joined(
        [dict(zip(names, session.run(names, row), strict=True)) for row in one_by_one(test)]
    )


def compare(case: str, folder: Path) -> list[float]:
    network, *sides = CASES[case]()
    example = tuple(values[:1] for values in sides[0])
    graph = from_torch(TorchModel(network, example), None).graph
    calibration, test = (
        dict(zip((t.name for t in graph.inputs), own, strict=True)) for own in sides
    )
    radarc.export(
        network,
        "host",
        folder,
        name="net",
        data=calibration,
        example_inputs=example,
        precision="int8",
    )
    ours = radarc.load(folder).predict(test)
    theirs = by_onnxruntime(folder / "net.onnx", calibration, test)
    calibration, test, ours, theirs = (
        to_graph_layout(graph, own) for own in (calibration, test, ours, theirs)
    )
    exact = graph.predict(test)
    return [
        float(np.mean([np.mean((found[name] - exact[name]) ** 2) for name in exact]))
        for found in (ours, by_tensorflow(graph, calibration, test), theirs)
    ]


if __name__ == "__main__":
    print("| Network | radarc | TensorFlow | ONNX Runtime | Against the better |")
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as temporary:
            ours, *peers = compare(case, Path(temporary, "bundle"))
        figures = " | ".join(f"{own:.3g}" for own in (ours, *peers))
        print(f"| {case} | {figures} | {ours / min(peers):.2f} |", flush=True)
