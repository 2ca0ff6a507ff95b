"""TFLite files as other tools write them."""

import contextlib
import os

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import radarc
from radarc.errors import InputError
from radarc.formats.tflite.schema import IDENTIFIER, ModelEditor, parse
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import Softmax
from radarc.runtime.interpreters import LITERT_AS_IS, MICRO, interpret
from radarc.target import TARGETS
from tests.support import Builder, autoencoder, quantize, tool

GRAPH = autoencoder()
DATA = write_tflite(GRAPH, "test")
PICTURES = np.random.default_rng(0).uniform(-1, 2, (8, 8, 8, 1)).astype(np.float32)
MLPERF_TINY = ("ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8")


def exported(folder, content, target="host", **options):
    (folder / "net.tflite").write_bytes(content)
    result = radarc.export(folder / "net.tflite", target, folder / "b", **options)
    assert (folder / "net.tflite").read_bytes() == content
    return radarc.load(folder / "b"), result.report


def with_conversions(dtype):
    editor = ModelEditor(parse(DATA))
    subgraph, operators = editor.subgraph, editor.subgraph.operators
    ends = []
    for name, (inner,) in (("outer_in", subgraph.inputs), ("outer_out", subgraph.outputs)):
        given = subgraph.tensors[inner].quantization
        given = schema.QuantizationParametersT(scale=given.scale, zeroPoint=given.zeroPoint + 128)
        shape = subgraph.tensors[inner].shape
        ends.append(editor.tensor(name, shape, dtype, given if dtype == np.uint8 else None))
    subgraph.operators = []
    editor.operator("QUANTIZE", 1, ends[:1], subgraph.inputs[0])
    subgraph.operators += operators
    editor.operator("QUANTIZE" if dtype == np.uint8 else "DEQUANTIZE", 2, subgraph.outputs, ends[1])
    subgraph.inputs, subgraph.outputs = ends[:1], ends[1:]
    return editor.serialise()


def test_float_ports_move_to_the_harness(tmp_path):
    data = with_conversions(np.float32)
    model, _ = exported(tmp_path, data)
    wanted = interpret(MICRO, data, [PICTURES])["outer_out"][:, 0]
    np.testing.assert_array_equal(model.predict({"outer_in": PICTURES})["outer_out"], wanted)


def test_uint8_ports_become_int8(tmp_path):
    data, codes = with_conversions(np.uint8), GRAPH.inputs[0].q.encode(PICTURES)
    model, _ = exported(tmp_path, data)
    (wanted,) = GRAPH.predict({"in0": codes}).values()
    np.testing.assert_array_equal(model.infer({"outer_in": codes})["outer_out"], wanted)


def test_weights_past_the_flatbuffer(tmp_path):
    model, start, tail = parse(DATA), 2 * len(DATA), b""
    for buffer in model.buffers[1:]:
        content, buffer.data = buffer.data.tobytes(), None
        buffer.offset, buffer.size, tail = start + len(tail), len(content), tail + content
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), IDENTIFIER)
    data, codes = (
        bytes(builder.Output()).ljust(start, b"\0") + tail,
        GRAPH.inputs[0].q.encode(PICTURES),
    )
    compiled, _ = exported(tmp_path, data)
    np.testing.assert_equal(compiled.infer({"in0": codes}), GRAPH.predict({"in0": codes}))
    with pytest.raises(InputError, match="damaged"):
        exported(tmp_path, data[:-100])


def test_a_float_file_is_quantized(tmp_path):
    editor, rng = ModelEditor(parse(DATA)), np.random.default_rng(0)
    for tensor in editor.subgraph.tensors:
        if tensor.quantization:
            if tensor.buffer:
                tensor.buffer = editor.buffer(rng.normal(0, 0.15, tensor.shape).astype(np.float32))
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    data = editor.serialise()
    with pytest.raises(InputError, match="--data"):
        exported(tmp_path, data)
    model, report = exported(tmp_path, data, data=PICTURES)
    wanted = interpret(LITERT_AS_IS, data, [PICTURES])["picture"][:, 0]
    np.testing.assert_allclose(model.predict({"in0": PICTURES})["picture"], wanted, atol=0.02)
    assert (
        report["checks"][0]["name"] == "LiteRT = ONNX Runtime"
        and (tmp_path / "b/net.onnx").exists()
    )


def test_16x8_through_every_interface(tmp_path):
    b = Builder(0)
    exact = b.float_graph(b.add(Softmax(), b.dense(b.conv(b.input(8, 8, 1), 5), 1, 1, 7), "y"))
    data = write_tflite(quantize(exact, {"in0": PICTURES}, int16=("*",), int16_ports=True), "test")
    model, report = exported(tmp_path, data, "cortex-m4")
    assert "const int16_t *in0;" in (tmp_path / "b/include/net.h").read_text()
    assert "except in softmax" in report["checks"][0]["detail"]
    wanted = exact.predict({"in0": PICTURES})["y"]
    np.testing.assert_allclose(model.predict({"in0": PICTURES})["y"], wanted, atol=0.005)


@pytest.mark.parametrize(
    ("recipe", "named"),
    [
        ({}, "int8"),
        ({"int16": ("*",), "int16_ports": True}, "16x8"),
        ({"int16": ("*",)}, "int8 and 16x8"),
        ({"int4": ("*",)}, "int8 with int4 weights"),
    ],
)
def test_inspect_names_the_precision(tmp_path, recipe, named):
    b = Builder(0)
    exact = b.float_graph(b.conv(b.input(8, 8, 1), 5))
    data = write_tflite(quantize(exact, {"in0": PICTURES}, **recipe), "test")
    (tmp_path / "net.tflite").write_bytes(data)
    assert radarc.inspect(tmp_path / "net.tflite")["precision"] == named


def test_what_tflite_micro_lacks_is_respelt(tmp_path):
    editor = ModelEditor(parse(DATA))
    (inner,), times = editor.subgraph.outputs, editor.constant("times", np.int32([1, 1, 2, 3]))
    tiled = editor.tensor(
        "tiled", (1, 8, 16, 3), np.int8, editor.subgraph.tensors[inner].quantization
    )
    editor.operator("TILE", 1, [inner, times], tiled)
    editor.subgraph.outputs = [tiled]
    _, report = exported(tmp_path, editor.serialise())
    assert "TILE respelt" in report["provenance"]
    assert {"integer graph = LiteRT on the original", f"integer graph = {MICRO}"} < {
        check["name"] for check in report["checks"]
    }


def test_a_softmax_that_aborts_the_interpreters_on_some_inputs(tmp_path):
    source = Tensor("x", (1, 1, 1, 1000), Quantization(0.02, 0))
    node = Node(Softmax(), (source,), Tensor("y", source.shape, Softmax.fixed_output(8)))
    model, _ = exported(tmp_path, write_tflite(Graph((source,), (node,), (node.output,)), "test"))
    assert not model.predict({"x": np.zeros(source.shape)})["y"].any()


def least_arena(path):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    low, high = 1024, 2**18
    while high - low > 16:
        middle = (low + high) // 2
        with contextlib.suppress(RuntimeError):
            Interpreter.from_file(str(path), arena_size=middle)
            high = middle
            continue
        low = middle
    return high


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (name, target)
        for m, name in enumerate(MLPERF_TINY)
        for t, target in enumerate(TARGETS)
        if "RADARC_ALL_BUILDS" in os.environ or t == (10, 7, 2, 0)[m]
    ],
)
def test_mlperf_tiny_is_exact_in_less_ram(outside_data, tmp_path, name, target):
    tool("qemu-system-arm")
    path = outside_data / f"tflite/{name}.tflite"
    model, report = exported(tmp_path, path.read_bytes(), target)
    assert f"integer graph = {MICRO}" in [check["name"] for check in report["checks"]]
    ports = sum(np.prod(t["shape"]) for t in (*model.inputs.values(), *model.outputs.values()))
    assert report["resources"]["ram_bytes"] + ports < least_arena(path)
