"""Faults that fuzzing found in the importers, and small files that ask for too much."""

import json

import numpy as np
import onnx
import pytest
from flatbuffers import Builder
from onnx import helper, numpy_helper
from onnx.helper import make_node

from radarc.errors import InputError
from radarc.formats.tflite.schema import IDENTIFIER, op_name, parse, schema
from radarc.formats.tflite.writer import write_tflite
from radarc.frameworks.pt2 import load_pt2
from radarc.ops import Conv
from radarc.pipeline.model_kind import kind_of
from radarc.pipeline.tflite_file import open_tflite
from tests import support
from tests.fuzz.engine import write_files
from tests.fuzz.model_mutations import packed_tflite
from tests.fuzz.model_subjects import compile_model, pt2_file
from tests.fuzz.mutations import unzipped, zipped

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
IMAGE, KERNEL = (1, 1, 4, 4), np.ones((1, 1, 3, 3), "f4")


def model_of(nodes, shape=IMAGE, functions=(), **constants):
    ports = [[helper.make_tensor_value_info(n, 1, s)] for n, s in (("x", shape), ("y", None))]
    stored = [numpy_helper.from_array(np.asarray(own), name) for name, own in constants.items()]
    graph = helper.make_graph(nodes, "g", *ports, stored)
    return helper.make_model(graph, ir_version=10, opset_imports=OPSETS, functions=functions)


def chain(kind, *others, count=1, **options):
    names = ["x", *map(str, range(count - 1)), "y"]
    return [make_node(kind, [names[i], *others], [names[i + 1]], **options) for i in range(count)]


def doubling_functions():
    bodies = [chain("Relu"), *(chain(f"F{i}", count=2, domain="own") for i in range(40))]
    functions = [
        helper.make_function("own", f"F{i}", ["x"], ["y"], body, OPSETS)
        for i, body in enumerate(bodies)
    ]
    return model_of(chain("F40", domain="own"), functions=functions)


def integer_product():
    filled = make_node(
        "ConstantOfShape", ["n"], ["a"], value=numpy_helper.from_array(np.ones(1, int))
    )
    return model_of(
        [filled, make_node("MatMul", ["a", "a"], ["c"]), *chain("Add", "c")], n=[999] * 2
    )


ONNX = {
    "functions": (doubling_functions, "10,000 operators"),
    "inputs": (lambda: model_of(chain("Concat", *["x"] * 20_000, axis=1)), "10,000 operators"),
    "folding": (integer_product, "arithmetic on its constants"),
    "rows": (lambda: model_of(chain("Relu"), (1, 1, 1 << 26, 1)), "computed rows"),
    "values": (lambda: model_of(chain("Tanh", count=5), (1, 1 << 26)), "computed values"),
    "batch": (lambda: model_of(chain("Relu"), (1 << 40, 4)), "the limit is"),
    "weights": (
        lambda: model_of(
            chain("ConvTranspose", "w", count=9, dilations=[3000] * 2, pads=[3000] * 4), w=KERNEL
        ),
        "weights",
    ),
    "pool": (
        lambda: model_of(chain("AveragePool", kernel_shape=[1 << 16] * 2, pads=[1 << 15] * 4)),
        "the limit is",
    ),
    "stride": (
        lambda: model_of(chain("ConvTranspose", "w", strides=[1, 1 << 16]), w=KERNEL),
        "strides multiply",
    ),
    "overflow": (lambda: model_of(chain("Conv", "w"), w=3e38 * KERNEL), "not finite"),
}


@pytest.mark.parametrize("case", ONNX)
def test_an_onnx_file(tmp_path, case):
    make, cause = ONNX[case]
    with pytest.raises(InputError, match=cause):
        compile_model(write_files(tmp_path, {"m": make().SerializeToString()}) / "m")


def test_a_name_that_is_not_utf8(tmp_path):
    data = model_of(chain("Add", "name"), name=np.float32(1)).SerializeToString()
    with pytest.raises(InputError, match="not UTF-8"):
        compile_model(write_files(tmp_path, {"m": data.replace(b"name", b"na\xffe")}) / "m")


@pytest.mark.parametrize("location", ["absolute", "link", "folder/w", "huge"])
def test_external_data(tmp_path, location):
    write_files(tmp_path, {"w": KERNEL.tobytes(), "inner/huge": b""})
    (tmp_path / "inner/link").symlink_to(tmp_path / "w")
    (tmp_path / "inner/folder").symlink_to(tmp_path)
    with (tmp_path / "inner/huge").open("wb") as file:
        file.truncate(1 << 30)
    model = model_of(chain("Conv", "w"), w=KERNEL)
    (tensor,) = model.graph.initializer
    place = str(tmp_path / "w") if location == "absolute" else location
    onnx.external_data_helper.set_external_data(tensor, place)
    tensor.ClearField("raw_data")
    with pytest.raises(InputError, match="the limit" if location == "huge" else "model's folder"):
        compile_model(write_files(tmp_path, {"inner/m": model.SerializeToString()}) / "inner/m")


def operator_of(model, name):
    operators = model.subgraphs[0].operators
    return next(own for own in operators if op_name(model, own) == name)


def test_a_tflite_file_that_the_interpreters_would_refuse():
    b = support.Builder(0)
    depthwise = Conv(np.ones((2, 3, 3, 1), "f4"), np.zeros(2, "f4"), (1, 1), (1, 1), (4, 4))
    data = write_tflite(b.graph(b.dense(b.add(depthwise, b.input(4, 4, 2)), 3)), "test")

    def refused(cause, table, **changes):
        vars(table(model := parse(data))).update(changes)
        with pytest.raises(InputError, match=cause):
            open_tflite(packed_tflite(model))

    def shape(model):
        return model.subgraphs[0].tensors[operator_of(model, "RESHAPE").inputs[1]]

    refused("schema version", lambda m: m, version=4)
    refused("stored and computed", lambda m: m.buffers[0], data=np.ones(64, np.uint8))
    refused("has no buffer", lambda m: m.subgraphs[0].tensors[0], buffer=99)
    refused("more values than", shape, shape=[99])
    refused(
        "does not follow",
        lambda m: m.buffers[shape(m).buffer],
        data=np.int32([1, 1, 32, 1]).view("u1"),
    )
    refused("no tensor", lambda m: operator_of(m, "RESHAPE"), inputs=[0, 99])
    refused(
        "depth multiplier",
        lambda m: operator_of(m, "DEPTHWISE_CONV_2D").builtinOptions,
        depthMultiplier=3,
    )


def test_a_flatbuffer_of_one_table_a_billion_times():
    builder = Builder()

    def table(start, add, child):
        builder.StartVector(4, count := 30_000, 4)
        for _ in range(count):
            builder.PrependUOffsetTRelative(child)
        vector = builder.EndVector()
        start(builder)
        add(builder, vector)
        return builder.EndObject()

    schema.TensorStart(builder)
    subgraph = table(schema.SubGraphStart, schema.SubGraphAddTensors, builder.EndObject())
    builder.Finish(table(schema.ModelStart, schema.ModelAddSubgraphs, subgraph), IDENTIFIER)
    with pytest.raises(InputError, match="tensors and buffers"):
        open_tflite(bytes(builder.Output()))


TENSOR = {"as_tensor": {"name": "input"}}


@pytest.mark.parametrize(
    ("target", "arguments", "cause"),
    [
        ("torch.ops.aten.ones.default", [{"as_ints": [1 << 31]}], "computed values"),
        ("torch.ops.aten.softmax.int", [TENSOR, {"as_int": 1}, {"as_int": 99}], "dtype"),
        ("torch.ops.aten._reshape_alias.default", [TENSOR], "not supported"),
        ("torch.ops.aten.mul.left_t", [{"as_ints": [1]}, {"as_int": 1 << 31}], "not supported"),
        ("_operator.mul", [{"as_string": "a"}, {"as_int": 1 << 33}], "no size"),
    ],
    ids=range(5),
)
def test_a_call_in_a_pt2_file(tmp_path, target, arguments, cause):
    members = unzipped(pt2_file())
    program = json.loads(members[name := next(n for n in members if "models/model.json" in n)])
    inputs = [{"name": "", "arg": own, "kind": 1} for own in arguments]
    program["graph_module"]["graph"]["nodes"][0].update(target=target, inputs=inputs)
    with pytest.raises(InputError, match=cause):
        load_pt2(write_files(tmp_path, {"m": zipped({**members, name: json.dumps(program)})}) / "m")


def test_an_archive_with_a_name_that_is_not_utf8(tmp_path):
    data = zipped({"é": b""}).replace("é".encode(), b"\xff\xff")
    with pytest.raises(InputError, match="damaged"):
        kind_of(write_files(tmp_path, {"m": data}) / "m")
