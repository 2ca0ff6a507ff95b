import contextlib
from itertools import product

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import InputError
from radarc.formats.refusal import UnsupportedModelError
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.schema import OPS, ModelEditor, op_name
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import Clip, Elu, HardSwish, LeakyRelu, Sigmoid, Tanh
from radarc.ops.limits import RELU
from radarc.passes import simplify
from radarc.runtime.interpreters import installed_oracles
from radarc.runtime.verify_network import verification_inputs
from radarc.runtime.verify_oracles import verify_oracle
from tests.support import autoencoder, with_op

DATA = write_tflite(autoencoder(), "test")


def edited(change):
    editor = ModelEditor(schema.ModelT.InitFromPackedBuf(DATA, 0))
    change(editor.subgraph)
    return editor.serialise()


def assert_oracles_agree(graph, data, inputs):
    expected = graph.run(inputs)
    for oracle in installed_oracles():
        check = verify_oracle(oracle, graph, data, expected)
        assert check.passed, check


def test_a_written_file_is_plain_int8_with_aligned_weights():
    model = schema.ModelT.InitFromPackedBuf(DATA, 0)
    assert {t.type for t in model.subgraphs[0].tensors} == {
        schema.TensorType.INT8,
        schema.TensorType.INT32,
    }
    assert {op_name(model, operator) for operator in model.subgraphs[0].operators} == {
        *("PAD", "CONV_2D", "TRANSPOSE_CONV", "RESHAPE", "LEAKY_RELU", "LOGISTIC")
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


@pytest.mark.parametrize(
    ("op", "bits"),
    [
        *product(
            (LeakyRelu(0.125), LeakyRelu(1.5), Clip(), Clip(RELU), Sigmoid(), Tanh()), (8, 16)
        ),
        (HardSwish(), 8),
        (Elu(), 8),
    ],
    ids=lambda value: getattr(value, "kind", value),
)
def test_activations_on_all_codes_with_unequal_scales(op, bits):
    rng, nodes = np.random.default_rng(0), []

    def quantization():
        scale = float(np.float32(10 ** rng.uniform(-2.5, 0.5) / 2 ** (bits - 8)))
        return Quantization(scale, int(rng.integers(-128, 128)) * (bits == 8), bits)

    for i in range(40 if bits == 8 else 6):
        source = Tensor(f"x{i}", (1, 2**bits), quantization())
        result = Tensor(f"y{i}", source.shape, op.fixed_output(bits) or quantization())
        nodes.append(Node(op, (source,), result))
    nodes = [node for node in nodes if not op.fault(node)]
    graph = Graph(tuple(n.input for n in nodes), tuple(nodes), tuple(n.output for n in nodes))
    every_code = (np.arange(2**bits) - 2 ** (bits - 1)).astype(f"int{bits}")[None]
    codes = {tensor.name: every_code for tensor in graph.inputs}
    assert len(nodes) > 4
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
        (
            lambda g: setattr(g.tensors[0], "type", schema.TensorType.FLOAT32),
            "mixes float and integer",
        ),
        (lambda g: setattr(g.tensors[0], "shape", [2, 8, 8, 1]), "shape does not follow"),
        (lambda g: setattr(g.tensors[0], "shape", [1, 2**15, 2**15, 1]), "the limit"),
        (lambda g: setattr(g.operators[1].builtinOptions, "strideW", 0), "stride is not positive"),
        (
            lambda g: setattr(g.tensors[g.operators[0].inputs[1]], "buffer", 0),
            "neither stored nor computed",
        ),
        (lambda g: g.operators.reverse(), "neither stored nor computed"),
    ],
)
def test_refusals_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        read_tflite(edited(change))


def test_a_sum_that_could_overflow_is_refused():
    graph = with_op(autoencoder(), 0, bias=np.full(8, 2**31 - 1000, np.int32))
    with pytest.raises(InputError, match="node 1, CONV_2D: its 32-bit sums can overflow"):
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


def test_all_unsupported_nodes_are_listed_at_once():
    editor = ModelEditor(schema.ModelT.InitFromPackedBuf(DATA, 0))
    for code in editor.model.operatorCodes:
        swaps = {OPS.LEAKY_RELU: OPS.SIN, OPS.TRANSPOSE_CONV: OPS.UNIDIRECTIONAL_SEQUENCE_LSTM}
        code.builtinCode = code.deprecatedBuiltinCode = swaps.get(
            code.builtinCode, code.builtinCode
        )
    with pytest.raises(UnsupportedModelError) as caught:
        read_tflite(editor.serialise())
    assert [line.split(", ")[1][:41] for line in caught.value.problems] == [
        "SIN: this operator is not supported",
        "UNIDIRECTIONAL_SEQUENCE_LSTM: recurrent l",
        "SIN: this operator is not supported",
    ]
