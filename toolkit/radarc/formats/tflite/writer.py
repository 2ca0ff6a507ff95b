"""An integer graph to a TFLite file that LiteRT and TFLite Micro run alike."""

from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc import ops
from radarc.errors import InputError
from radarc.formats.images import named_padding, shifted, window_geometry
from radarc.formats.tflite.schema import (
    FUSED_LIMITS,
    MAX_CONCATENATED,
    ModelEditor,
    nearest_indices,
)
from radarc.ir.graph import Array, Graph, Node, Op, Quantization, Tensor
from radarc.ops.layout import FILL
from radarc.ops.limits import RELU, RELU6, UNLIMITED
from radarc.ops.unary import CODES
from radarc.ops.window import span

_FUSED = {limits: code for code, limits in FUSED_LIMITS.items()}
# The oldest version of each operator that takes int8, and int16.
_VERSIONS = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"), (3, 4)),
    **dict.fromkeys(("RESHAPE", "HARD_SWISH", "PRELU", "ELU"), (1, 1)),
    **dict.fromkeys(("LEAKY_RELU", "SUM", "QUANTIZE"), (2, 2)),
}
_USUAL_VERSIONS, _INT4_VERSION = (2, 3), 7
_PLAIN: dict[type[Op], str] = {
    ops.Sigmoid: "LOGISTIC",
    ops.Tanh: "TANH",
    ops.HardSwish: "HARD_SWISH",
    ops.Elu: "ELU",
    ops.PRelu: "PRELU",
    ops.Maximum: "MAXIMUM",
    ops.Minimum: "MINIMUM",
}
_CLIPS = {RELU: "RELU", RELU6: "RELU6", UNLIMITED: "QUANTIZE"}
_REDUCTIONS: dict[type[Op], str] = {ops.Mean: "MEAN", ops.Sum: "SUM", ops.ReduceMax: "REDUCE_MAX"}


def _parameters(scales: Any, zero_point: int = 0, axis: int = 0) -> Any:
    scales = np.atleast_1d(scales).astype(np.float32)
    zero_points = np.full(len(scales), zero_point, np.int64)
    return schema.QuantizationParametersT(
        scale=scales, zeroPoint=zero_points, quantizedDimension=axis
    )


def _window(op: ops.Linear | ops.Pool, same: bool) -> dict[str, int]:
    padding = schema.Padding.SAME if same else schema.Padding.VALID
    return {"padding": padding, "strideH": op.stride[0], "strideW": op.stride[1]}


class _Writer:
    def __init__(self, description: str) -> None:
        subgraph = schema.SubGraphT(tensors=[], operators=[], name=b"main")
        model = schema.ModelT(3, [], [subgraph], description.encode(), [schema.BufferT()])
        self.editor = ModelEditor(model)
        self._indices: dict[Tensor, int] = {}

    def index(self, tensor: Tensor) -> int:
        if tensor not in self._indices:
            given = _parameters(tensor.q.scale, tensor.q.zero_point)
            self._indices[tensor] = self.editor.tensor(
                tensor.name, tensor.shape, tensor.q.dtype, given
            )
        return self._indices[tensor]

    def write(self, node: Node) -> None:
        op = node.op
        match op:
            case ops.Constant(values):
                self._indices[node.output] = self._codes(node.output.name, values, node.output.q)
            case ops.Reshape():
                self.editor.reshape(self.index(node.input), self.index(node.output))
            case ops.Transpose(axes):
                self._emit("TRANSPOSE", node, self._integers(node, axes))
            case ops.Conv() | ops.Pool():
                self._sliding(node, op)
            case ops.TransposedConv():
                self._transposed(node, op)
            case ops.Select():
                self._select(node, op)
            case ops.Concat(axis) if len(node.inputs) > MAX_CONCATENATED:
                first = self._step(node, op, *node.inputs[:MAX_CONCATENATED])
                self.write(replace(node, inputs=(first, *node.inputs[MAX_CONCATENATED:])))
            case ops.Concat(axis):
                self._emit("CONCATENATION", node, options=schema.ConcatenationOptionsT(axis))
            case ops.Bilinear(size, corners, centres):
                options = schema.ResizeBilinearOptionsT(corners, centres)
                self._emit("RESIZE_BILINEAR", node, self._integers(node, size), options=options)
            case ops.Reduce(axes):
                options = schema.ReducerOptionsT(True)
                self._emit(_REDUCTIONS[type(op)], node, self._integers(node, axes), options=options)
            case ops.Softmax(beta):
                self._emit("SOFTMAX", node, options=schema.SoftmaxOptionsT(beta))
            case ops.LeakyRelu(alpha):
                self._emit("LEAKY_RELU", node, options=schema.LeakyReluOptionsT(alpha))
            case ops.Clip(limits) if limits in _CLIPS:
                self._emit(_CLIPS[limits], node)
            case _ if type(op) in _PLAIN:
                self._emit(_PLAIN[type(op)], node)
            case ops.Unary() if node.input.q.bits == 8:
                self._table(node, node.run(CODES))
            case ops.Subtract(limits):
                self._emit("SUB", node, options=schema.SubOptionsT(_FUSED[limits], False))
            case ops.Add(limits):
                self._emit("ADD", node, options=schema.AddOptionsT(_FUSED[limits], False))
            case ops.Multiply(limits):
                self._emit("MUL", node, options=schema.MulOptionsT(_FUSED[limits]))
            case _:
                raise InputError(f"TFLite has no form of {op.kind} {node.output.name!r}.")

    def _emit(self, name: str, node: Node, *constants: int, options: Any = None) -> None:
        self._operator(name, [*map(self.index, node.inputs), *constants], node.output, options)

    def _operator(self, name: str, inputs: list[int], result: Tensor, options: Any) -> None:
        version = _VERSIONS.get(name, _USUAL_VERSIONS)[result.q.bits > 8]
        if any(self.editor.subgraph.tensors[i].type == schema.TensorType.INT4 for i in inputs):
            version = _INT4_VERSION
        self.editor.operator(name, version, inputs, self.index(result), options)

    def _name(self, node: Node) -> str:
        return f"{node.output.name}#part{len(self.editor.subgraph.tensors)}"

    def _integers(self, node: Node, values: Any) -> int:
        return self.editor.constant(self._name(node), np.array(values, np.int32))

    def _codes(self, name: str, values: Array, q: Quantization) -> int:
        return self.editor.constant(name, values, _parameters(q.scale, q.zero_point))

    def _step(self, node: Node, op: Op, *inputs: Tensor) -> Tensor:
        """A tensor on the way to the node's output."""
        q = inputs[0].q if op.keeps_scale else node.output.q
        result = Tensor(self._name(node), op.output_shape(*(t.shape for t in inputs)), q)
        self.index(result)
        self.write(Node(op, inputs, result))
        return result

    def _weights(self, node: Node, op: ops.Linear, axis: int = 0) -> tuple[int, int]:
        assert op.weight_scales is not None
        name, scales = node.output.name, op.weight_scales.astype(np.float64)
        weights = op.weights.swapaxes(0, axis)
        constant = self.editor.int4_constant if op.weight_bits == 4 else self.editor.constant
        return (
            constant(f"{name}#weights", weights, _parameters(scales, axis=axis)),
            self.editor.constant(f"{name}#bias", op.bias, _parameters(node.input.q.scale * scales)),
        )

    def _sliding(self, node: Node, op: ops.Conv | ops.Pool) -> None:
        same = named_padding(op, node.input.shape[1:3])
        if same is None:
            node, same = replace(node, inputs=(self._padded(node, op),)), False
        if isinstance(op, ops.Pool):
            name = "MAX_POOL_2D" if isinstance(op, ops.MaxPool) else "AVERAGE_POOL_2D"
            kernel = {"filterHeight": op.kernel[0], "filterWidth": op.kernel[1]}
            self._emit(name, node, options=schema.Pool2DOptionsT(**_window(op, same), **kernel))
            return
        fields = {
            **_window(op, same),
            "dilationHFactor": op.dilation[0],
            "dilationWFactor": op.dilation[1],
            "fusedActivationFunction": _FUSED[op.limits],
        }
        if op.weights.shape[3] == 1 < op.groups(node):
            multiplier = len(op.weights) // op.groups(node)
            options = schema.DepthwiseConv2DOptionsT(**fields, depthMultiplier=multiplier)
            self._emit("DEPTHWISE_CONV_2D", node, *self._weights(node, op, 3), options=options)
        else:
            options = schema.Conv2DOptionsT(**fields)
            self._emit("CONV_2D", node, *self._weights(node, op), options=options)

    def _padded(self, node: Node, op: ops.Conv | ops.Pool) -> Tensor:
        """The input with the op's padding spelt out, so that VALID is right."""
        assert not isinstance(op, ops.AveragePool), "padding would count"
        is_conv = isinstance(op, ops.Conv)
        spans = (
            tuple(map(span, op.kernel, op.dilation, strict=True))
            if isinstance(op, ops.Conv)
            else op.kernel
        )
        indices = []
        for axis, extent in enumerate(node.input.shape[1:3]):
            least = (op.size[axis] - 1) * op.stride[axis] + spans[axis]
            length = np.clip(op.padding[axis] + extent, least, least + op.stride[axis] - 1)
            indices.append(shifted(extent, op.padding[axis], int(length)))
            if np.all(indices[-1] == FILL):
                raise InputError(f"{node.output.name!r} reads only its padding. Give it less.")
        select = ops.Select((*indices, np.arange(node.input.shape[3])), 0 if is_conv else -np.inf)
        return self._step(node, select, node.input)

    def _transposed(self, node: Node, op: ops.TransposedConv) -> None:
        """Zero taps around the kernel give most paddings, and a crop gives the rest."""
        for same in (True, False):
            rows, columns = (_zero_taps(node, op, axis, same) for axis in (0, 1))
            if rows and columns:
                break
        else:
            extents = np.subtract(node.input.shape[1:3], 1) * op.stride + op.kernel
            height, width = np.maximum(extents, np.add(op.size, op.padding)).tolist()
            full = self._step(node, replace(op, padding=(0, 0), size=(height, width)), node.input)
            kept = (start + np.arange(n) for start, n in zip(op.padding, op.size, strict=True))
            crop = ops.Select((*kept, np.arange(len(op.weights))))
            self.write(Node(crop, (full,), node.output))
            return
        padded = replace(op, weights=np.pad(op.weights, ((0, 0), rows, columns, (0, 0))))
        weights, bias = self._weights(node, padded)
        inputs = [self._integers(node, node.output.shape), weights, self.index(node.input), bias]
        fused = _FUSED[op.limits]
        options = schema.TransposeConvOptionsT(**_window(op, same), fusedActivationFunction=fused)
        self._operator("TRANSPOSE_CONV", inputs, node.output, options)

    def _select(self, node: Node, op: ops.Select) -> None:
        shape, taken = node.input.shape, op.taken
        whole = [np.arange(extent) for extent in shape[1:]]
        changed = [axis for axis in range(3) if not np.array_equal(taken[axis], whole[axis])]
        steps = [np.unique(np.diff(index)).tolist() or [1] for index in taken]
        if np.any(op.margins):
            source = (
                self._step(node, ops.Select(tuple(taken)), node.input) if changed else node.input
            )
            self._pad(replace(node, inputs=(source,)), op)
        elif all(len(step) == 1 and step[0] > 0 for step in steps):
            starts, ends = [0, *(i[0] for i in taken)], [1, *(i[-1] + 1 for i in taken)]
            bounds = (self._integers(node, v) for v in (starts, ends, [1, *np.ravel(steps)]))
            self._emit("STRIDED_SLICE", node, *bounds, options=schema.StridedSliceOptionsT())
        elif 2 not in changed and all(
            np.array_equal(index, nearest_indices(extent, len(index), False, False))
            for index, extent in zip(taken[:2], shape[1:3], strict=True)
        ):
            size = self._integers(node, node.output.shape[1:3])
            options = schema.ResizeNearestNeighborOptionsT()
            self._emit("RESIZE_NEAREST_NEIGHBOR", node, size, options=options)
        elif len(changed) > 1:
            axis = changed[0]
            first = ops.Select(tuple(taken[a] if a == axis else whole[a] for a in range(3)))
            taken[axis] = np.arange(len(taken[axis]))
            source = self._step(node, first, node.input)
            self.write(Node(ops.Select(tuple(taken)), (source,), node.output))
        elif node.output.q.bits > 8:
            # TFLite Micro gathers no int16, so each run of neighbours is a slice.
            (axis,) = changed
            runs = np.split(taken[axis], 1 + np.flatnonzero(np.diff(taken[axis]) != 1))
            slices = (ops.Select((*whole[:axis], run, *whole[axis + 1 :])) for run in runs)
            parts = tuple(self._step(node, part, node.input) for part in slices)
            self.write(Node(ops.Concat(1 + axis), parts, node.output))
        else:
            indices = self._integers(node, taken[changed[0]])
            self._emit("GATHER", node, indices, options=schema.GatherOptionsT(1 + changed[0]))

    def _pad(self, node: Node, op: ops.Select) -> None:
        margins, q = self._integers(node, [(0, 0), *op.margins]), node.output.q
        if op.fill == 0:
            self._emit("PAD", node, margins)
        else:
            self._emit(
                "PADV2", node, margins, self._codes(self._name(node), q.encode([op.fill]), q)
            )

    def _table(self, node: Node, values: Array) -> None:
        """Any function, exactly: the codes, plus 128, index a constant."""
        editor = self.editor
        signed = editor.tensor(self._name(node), node.input.shape, np.int32, None)
        places = editor.tensor(self._name(node), node.input.shape, np.int32, None)
        editor.operator("CAST", 1, [self.index(node.input)], signed)
        offset = self._integers(node, [128])
        editor.operator("ADD", 1, [signed, offset], places, schema.AddOptionsT())
        table = self._codes(f"{node.output.name}#table", values, node.output.q)
        self._operator("GATHER", [table, places], node.output, schema.GatherOptionsT())


def _zero_taps(node: Node, op: ops.Linear, axis: int, same: bool) -> tuple[int, int] | None:
    """The zero taps before and after the kernel that make SAME or VALID give our padding."""
    narrow, wide = node.input.shape[1 + axis], op.size[axis]
    kernel, stride = op.kernel[axis], op.stride[axis]
    most = stride + 1 if op.padding[axis] else stride + max(wide - narrow * stride, 0) + 1
    for added in range(stride + most):
        length, padding = window_geometry(same, wide, kernel + added, stride)
        before = padding - op.padding[axis]
        if length == narrow and 0 <= before <= stride and 0 <= added - before < most:
            return before, added - before
    return None


def write_tflite(graph: Graph, description: str) -> bytes:
    writer = _Writer(description)
    writer.editor.subgraph.inputs = [writer.index(tensor) for tensor in graph.inputs]
    for node in graph.nodes:
        writer.write(node)
    writer.editor.subgraph.outputs = [writer.index(tensor) for tensor in graph.outputs]
    return writer.editor.serialise()
