import contextlib

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import InputError
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.schema import ModelEditor, op_name
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import LeakyRelu, Sigmoid
from radarc.passes import simplify
from radarc.runtime.interpreters import installed_oracles, interpret
from radarc.runtime.verify_network import verification_inputs
from tests.support import autoencoder, with_op

DATA = write_tflite(autoencoder(), "test")


def edited(change):
    editor = ModelEditor(schema.ModelT.InitFromPackedBuf(DATA, 0))
    change(editor.subgraph)
    return editor.serialise()


def assert_oracles_agree(graph, data, inputs):
    expected = graph.run(inputs)
    for oracle in installed_oracles():
        found = interpret(oracle, data, list(inputs.values()))
        assert {tensor.name for tensor in graph.outputs} <= set(found)
        for name, values in found.items():
            np.testing.assert_array_equal(values, expected[name], err_msg=f"{oracle}: {name}")


def test_a_written_file_is_plain_int8_with_aligned_weights():
    model = schema.ModelT.InitFromPackedBuf(DATA, 0)
    assert {t.type for t in model.subgraphs[0].tensors} == {
        schema.TensorType.INT8,
        schema.TensorType.INT32,
    }
    assert {op_name(model, operator) for operator in model.subgraphs[0].operators} == {
        *("CONV_2D", "TRANSPOSE_CONV", "RESHAPE", "LEAKY_RELU", "LOGISTIC")
    }
    start = np.frombuffer(DATA, np.uint8).ctypes.data
    offsets = [b.data.ctypes.data - start for b in model.buffers if b.data is not None]
    assert all(0 < offset < len(DATA) and offset % 16 == 0 for offset in offsets)


def test_reading_back_drops_the_zero_taps_that_writing_added():
    graph, again = autoencoder(), simplify(read_tflite(DATA))
    assert read_tflite(DATA).macs > again.macs == graph.macs
    inputs = verification_inputs(graph, None)
    np.testing.assert_array_equal(
        graph.predict(inputs)["picture"], again.predict(inputs)["picture"]
    )


def test_activations_on_all_codes_with_unequal_scales():
    rng, inputs, nodes = np.random.default_rng(0), [], []

    def quantization():
        return Quantization(
            float(np.float32(10 ** rng.uniform(-2.5, -0.5))), int(rng.integers(-128, 128))
        )

    for i in range(60):
        inputs.append(Tensor(f"x{i}", (1, 256), quantization()))
        op = Sigmoid() if i % 3 == 0 else LeakyRelu(float(np.float32(rng.uniform(0, 1.5))))
        nodes.append(
            Node(op, (inputs[-1],), Tensor(f"y{i}", (1, 256), op.fixed_output or quantization()))
        )
    graph = Graph(tuple(inputs), tuple(nodes), tuple(node.output for node in nodes))
    codes = {tensor.name: np.arange(-128, 128, dtype=np.int8)[None] for tensor in inputs}
    assert_oracles_agree(graph, write_tflite(graph, "test"), codes)


@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1"])
def test_fused_activations(activation):
    def fuse(subgraph):
        for operator in subgraph.operators:
            if hasattr(operator.builtinOptions, "fusedActivationFunction"):
                operator.builtinOptions.fusedActivationFunction = getattr(
                    schema.ActivationFunctionType, activation
                )

    graph = read_tflite(edited(fuse))
    assert_oracles_agree(graph, edited(fuse), verification_inputs(graph, None))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: setattr(g.tensors[0], "type", schema.TensorType.FLOAT32), "is float32"),
        (lambda g: setattr(g.tensors[0], "shape", [2, 8, 8, 1]), "batch of 1"),
        (lambda g: setattr(g.tensors[0], "shape", [1, 2**15, 2**15, 1]), "the limit"),
        (lambda g: setattr(g.operators[0].builtinOptions, "dilationWFactor", 2), "dilation"),
        (
            lambda g: setattr(g.tensors[g.operators[0].inputs[1]], "buffer", 0),
            "inside the flatbuffer",
        ),
        (lambda g: g.operators.reverse(), "neither an input nor computed"),
    ],
)
def test_refusals_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        read_tflite(edited(change))


def test_a_sum_that_could_overflow_is_refused():
    graph = with_op(autoencoder(), 0, bias=np.full(8, 2**31 - 1000, np.int32))
    with pytest.raises(InputError, match="node 0, CONV_2D: its 32-bit sums can overflow"):
        read_tflite(write_tflite(graph, "test"))


def test_damage_gives_an_input_error_or_a_valid_graph():
    for length in range(0, len(DATA) - 64, 397):
        with pytest.raises(InputError):
            read_tflite(DATA[:length])
    rng = np.random.default_rng(0)
    for _ in range(200):
        damaged = np.frombuffer(DATA, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=3)] = rng.integers(256, size=3)
        with contextlib.suppress(InputError):
            assert read_tflite(damaged.tobytes()).outputs


def test_all_unsupported_nodes_are_listed_at_once(outside_data):
    with pytest.raises(InputError, match=r"(?s)DEPTHWISE_CONV_2D.*AVERAGE_POOL_2D.*SOFTMAX"):
        read_tflite((outside_data / "tflite/kws_ref_model.tflite").read_bytes())
