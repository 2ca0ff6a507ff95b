"""A float graph as ONNX, for sources that had no ONNX form of their own."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from radarc import ops
from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops.limits import UNLIMITED
from radarc.ops.window import span

_OPSET, _IR_VERSION = 20, 9
_SAME_NAME = (ops.Sigmoid, ops.Tanh, ops.HardSwish, ops.Elu, ops.PRelu, ops.Add, ops.ReduceMax)
_NAMES: dict[type, str] = {
    **{kind: kind.__name__ for kind in _SAME_NAME},
    ops.Subtract: "Sub",
    ops.Multiply: "Mul",
    ops.Maximum: "Max",
    ops.Minimum: "Min",
    ops.Mean: "ReduceMean",
    ops.Sum: "ReduceSum",
}
_POWERS = {"square": 2.0, "rsqrt": -0.5}


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def emit(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """An input is a value's name, or else a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"#{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(onnx.numpy_helper.from_array(array, f"#c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, node: Node) -> None:
        result, limits = self._compute(node), getattr(node.op, "limits", UNLIMITED)
        if limits != UNLIMITED:
            result = self.emit("Clip", result, *map(float, limits))
        self.emit("Identity", result, name=node.output.name)

    def _compute(self, node: Node) -> str:
        op, inputs = node.op, [tensor.name for tensor in node.inputs]
        match op:
            case ops.Constant(values):
                return self._constant(values)
            case ops.Clip():
                return inputs[0]
            case ops.Reshape(shape):
                return self.emit("Reshape", *inputs, shape)
            case ops.Transpose(axes):
                return self.emit("Transpose", *inputs, perm=axes)
            case ops.Concat(axis):
                return self.emit("Concat", *inputs, axis=axis)
            case ops.Select():
                (result,) = inputs
                for axis, index in enumerate(op.taken, 1):
                    result = self.emit("Gather", result, index, axis=axis)
                return self.emit(
                    "Pad", result, np.ravel([(0, 0), *op.margins], "F"), float(op.fill)
                )
            case ops.ChannelAffine(gain, offset):
                return self.emit("Add", self.emit("Mul", *inputs, gain), offset)
            case ops.LeakyRelu(alpha):
                return self.emit("LeakyRelu", *inputs, alpha=alpha)
            case ops.Softmax(beta):
                return self.emit("Softmax", self.emit("Mul", *inputs, float(beta)))
            case ops.Function():
                return self._function(op, inputs[0])
            case ops.Reduce(axes):
                return self.emit(_NAMES[type(op)], *inputs, axes)
            case ops.Linear() | ops.Pool() | ops.Bilinear():
                planar = self.emit("Transpose", *inputs, perm=(0, 3, 1, 2))
                return self.emit("Transpose", self._planar(node, planar), perm=(0, 2, 3, 1))
        return self.emit(_NAMES[type(op)], *inputs)

    def _function(self, op: ops.Function, source: str) -> str:
        if op.name.endswith("GELU"):
            return self.emit("Gelu", source, approximate="none" if op.name == "GELU" else "tanh")
        if op.name in _POWERS or op.name.startswith("power"):
            return self.emit("Pow", source, _POWERS.get(op.name) or float(op.name.split()[1]))
        return self.emit(op.name.capitalize(), source)

    def _planar(self, node: Node, source: str) -> str:
        op = node.op
        if isinstance(op, ops.Bilinear):
            mode = (
                "align_corners"
                if op.align_corners
                else "half_pixel"
                if op.half_pixel
                else "asymmetric"
            )
            sizes = (1, node.input.shape[3], *op.size)
            return self.emit(
                "Resize", source, "", "", sizes, mode="linear", coordinate_transformation_mode=mode
            )
        assert isinstance(op, ops.Linear | ops.Pool)
        spans = (
            tuple(map(span, op.kernel, op.dilation, strict=True))
            if isinstance(op, ops.Conv)
            else op.kernel
        )
        narrow, wide = op.size, node.input.shape[1:3]
        if isinstance(op, ops.TransposedConv):
            narrow, wide = node.input.shape[1:3], op.size  # type: ignore[assignment]
        after = np.subtract(narrow, 1) * op.stride + spans - wide - op.padding
        window: dict[str, Any] = {
            "strides": op.stride,
            "pads": [*op.padding, *np.maximum(after, 0).tolist()],
        }
        if isinstance(op, ops.Pool):
            return self.emit(type(op).__name__, source, kernel_shape=op.kernel, **window)
        if isinstance(op, ops.Conv):
            weights, groups = op.weights.transpose(0, 3, 1, 2), op.groups(node)
            return self.emit(
                "Conv", source, weights, op.bias, dilations=op.dilation, group=groups, **window
            )
        extra = np.maximum(-after, 0).tolist()
        weights = op.weights.transpose(3, 0, 1, 2)
        return self.emit("ConvTranspose", source, weights, op.bias, output_padding=extra, **window)


def write_onnx(graph: Graph) -> onnx.ModelProto:
    """`graph` is as a reader gave it, before any pass."""

    def declared(tensors: tuple[Tensor, ...]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(t.name, onnx.TensorProto.FLOAT, t.shape) for t in tensors
        ]

    writer = _Writer()
    for node in graph.nodes:
        writer.node(node)
    body = helper.make_graph(
        writer.nodes, "main", declared(graph.inputs), declared(graph.outputs), writer.constants
    )
    return helper.make_model(
        body, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)]
    )
