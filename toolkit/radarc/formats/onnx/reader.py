"""An ONNX model to a float graph of one sample."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import onnx

from radarc.formats import refusal
from radarc.formats.arithmetic import Operand
from radarc.formats.builder import Builder, View, channels_last
from radarc.formats.onnx import elementwise, layers, shapes  # noqa: F401 (they fill `reads`)
from radarc.formats.onnx.call import Call, reads
from radarc.formats.onnx.constants import FOLDED, evaluate, folding_allowance
from radarc.formats.refusal import Unsupported, UnsupportedModelError, require
from radarc.ir.graph import Array, Graph, Quantization, Shape, Tensor
from radarc.ops import Clip, Round, Unary

__all__ = ["Layout", "read_onnx", "reads"]
_QUANTIZED_OPERATOR = "quantized operators are not supported; quantize in the QDQ format"
_REFUSED = {
    **dict.fromkeys(("LSTM", "GRU", "RNN"), refusal.RECURRENT),
    **dict.fromkeys(("Attention", "MultiHeadAttention"), refusal.ATTENTION),
    **dict.fromkeys(("If", "Loop", "Scan"), refusal.CONTROL_FLOW),
    **dict.fromkeys(
        ("QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger", "DynamicQuantizeLinear"),
        _QUANTIZED_OPERATOR,
    ),
}
# These mean the same on codes as on the values that the codes stand for.
_MOVES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "MaxPool", "Slice"}


@dataclass(frozen=True)
class Layout:
    """How the file's inputs become one sample."""

    shapes: Mapping[str, Shape]  # what the model is given
    has_batch_axis: bool = True
    batch: int = 1  # the file's own, where that is fixed
    swaps: bool = True  # Inputs of three and four axes are channels first.


@dataclass(frozen=True)
class Reading:
    graph: Graph
    # The nodes that quantize or dequantize an activation, by their output.
    roundings: Mapping[str, Unary | None]


class _Reader:
    def __init__(self, model: onnx.ModelProto, layout: Layout) -> None:
        self.model, self.layout = model, layout
        self.opset = max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        ports = [*layout.shapes, *(value.name for value in model.graph.output)]
        names = (name for node in model.graph.node for name in node.output)
        self.builder = Builder(channels_first=True, ports=ports, names=names)
        self.values: dict[str, Operand] = {}
        self.weight_steps: dict[str, Array] = {}
        self.codes: dict[str, Quantization] = {}  # values between a quantize and a dequantize
        self.roundings: dict[str, Unary | None] = {}
        self.problems: list[str] = []
        self.allowance = folding_allowance()
        self.failed: set[str] = set()
        self.swapped: set[str] = set()

    def input(self, name: str, shape: Shape) -> Tensor:
        sample = shape if self.layout.has_batch_axis else (1, *shape)
        swap = self.layout.swaps and len(sample) in (3, 4)
        self.swapped |= {name} if swap else set()
        view = self.builder.port(name, sample, swap)
        self.values[name] = self.builder.reshape(view, shape)
        return view.tensor

    def output(self, name: str) -> Tensor:
        view = self.values.get(name)
        require(isinstance(view, View), f"the output {name!r} does not depend on the inputs")
        require(name not in self.codes, f"the output {name!r} must be dequantized")
        assert isinstance(view, View)
        if not self.layout.has_batch_axis or view.shape[:1] != (1,):
            view = self.builder.reshape(view, (1, *view.shape))
        swap = view.rank in (3, 4) and view.has_order(channels_last(view.rank))
        swap = swap and (self.layout.swaps or not view.has_order(range(view.rank)))
        self.swapped |= {name} if swap else set()
        return self.builder.output(view, name, swap)

    def walk(self, graph: onnx.GraphProto) -> None:
        self.values.update((i.name, onnx.numpy_helper.to_array(i)) for i in graph.initializer)
        used = {value.name for value in graph.output}
        needed = []
        for node in reversed(graph.node):
            if used.intersection(node.output):
                needed.append(node)
                used.update(_all_inputs(node))
        for node in reversed(needed):
            try:
                results = self._node(node)
                wanted = [name for name in node.output[len(results) :] if name in used]
                require(not any(wanted), f"its output {''.join(wanted[:1])!r} is not supported")
                self.values.update(zip(node.output, results, strict=False))
            except (Unsupported, *refusal.MALFORMED) as error:
                if str(error) != _UPSTREAM:
                    label = f"{node.op_type} {node.name or node.output[0]!r}"
                    self.problems.append(f"{label}: {refusal.reason_for(error)}")
                self._stand_in(node.output)

    def _stand_in(self, names: Iterable[str]) -> None:
        """Lets the nodes after one that failed be examined too."""
        for name in names:
            if name in self._inferred_shapes:
                shape = self._inferred_shapes[name]
                self.values[name] = self.builder.view(Tensor(name, (1, *shape)), shape)
            else:
                self.failed.add(name)

    @cached_property
    def _inferred_shapes(self) -> dict[str, Shape]:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        del model.graph.value_info[:]
        for value in model.graph.input:
            shape = self.layout.shapes.get(value.name, ())
            for axis, length in zip(value.type.tensor_type.shape.dim, shape, strict=False):
                axis.dim_value = length
        try:
            inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
        except onnx.shape_inference.InferenceError, ValueError:
            return {}
        found = {v.name: tuple(d.dim_value for d in v.type.tensor_type.shape.dim) for v in inferred}
        return {name: shape for name, shape in found.items() if min(shape, default=0) > 0}

    def _node(self, node: onnx.NodeProto) -> list[Operand]:
        kind = node.op_type
        quantizes = kind in ("QuantizeLinear", "DequantizeLinear")
        # ONNX Runtime writes these two in its own domain for 16 bits.
        standard = node.domain in ("", "ai.onnx") or quantizes
        lost = self.failed.intersection(node.input)
        known = standard and (kind in reads.readers or kind in FOLDED or kind == "If")
        require(known, _REFUSED.get(kind, refusal.UNKNOWN))
        require(not lost, _UPSTREAM)
        operands = [self.values[name] if name else None for name in node.input]
        call = Call(self.builder, node, self.opset, operands, self.weight_steps, self.layout.batch)
        if kind in ("Shape", "Size"):
            shape = np.array(call.operand(0).shape, np.int64)
            return [
                np.array(shape.prod())
                if kind == "Size"
                else shape[call.get("start") : call.get("end")]
            ]
        if (
            kind == "CastLike"
            and not isinstance(operands[0], View)
            and isinstance(operands[1], View)
        ):
            return [call.constant(0).astype(np.float32)]
        if not any(isinstance(operand, View) for operand in operands):
            if kind == "If":
                return self._branch(call)
            if kind in FOLDED:
                return list(self._fold(call))
            require(False, "all its inputs are constants, and it cannot be folded")
        self.builder.begin(layers.layer_name(node))
        if quantizes:
            return [self._quantization(call)]
        coded = [self.codes[name] for name in node.input if name in self.codes]
        if coded:
            require(kind in {*_MOVES, "Cast", "Clip"}, "it works on quantized values")
            self.codes[node.output[0]] = coded[0]
            if kind == "Clip":
                return [self._narrowed(call, coded[0])]
            if kind == "Cast":
                require(
                    call["to"] in (onnx.TensorProto.INT8, onnx.TensorProto.UINT8), "it casts codes"
                )
                self.roundings[node.output[0]] = None
                return [call.x]
        require(kind in reads.readers, _REFUSED.get(kind, refusal.UNKNOWN))
        results = reads.readers[kind](call)
        if isinstance(results, View):
            return [self.builder.named(results, layers.layer_name(node))]
        return list(results)

    def _narrowed(self, call: Call, q: Quantization) -> View:
        """PyTorch clips the codes of a model that was trained with a reduced range."""
        bounds = [call.constant(1, np.int8(-128)), call.constant(2, np.int8(127))]
        codes = (bound.item() - 128 * (bound.dtype == np.uint8) for bound in bounds)
        low, high = ((code - q.zero_point) * q.scale for code in codes)
        self.roundings[call.node.output[0]] = clip = Clip((low, high))
        return self.builder.unary(Round(q), self.builder.unary(clip, call.x))

    def _branch(self, call: Call) -> list[Operand]:
        """The older PyTorch exporter tests a length before it squeezes an axis."""
        branch = call["then_branch" if call.constant(0).item() else "else_branch"]
        self.walk(branch)
        require(self.failed.isdisjoint(value.name for value in branch.output), _UPSTREAM)
        return [self.values[value.name] for value in branch.output]

    def _fold(self, call: Call) -> list[Array]:
        node = call.node
        fold = partial(evaluate, node, self.opset, allowance=self.allowance)
        inputs = {name: call.constant(index) for index, name in enumerate(node.input) if name}
        if node.op_type == "DequantizeLinear":
            # What one code more would add is each value's scale.
            unit = {name: np.zeros_like(inputs[name]) for name in node.input[2:] if name}
            unit[node.input[0]] = np.ones_like(inputs[node.input[0]])
            (self.weight_steps[node.output[0]],) = fold(inputs | unit)
        elif node.op_type in _MOVES and node.input[0] in self.weight_steps:
            steps = {node.input[0]: self.weight_steps[node.input[0]]}
            (self.weight_steps[node.output[0]],) = fold(inputs | steps)
        return fold(inputs)

    def _quantization(self, call: Call) -> View:
        node, scale = call.node, call.constant(1)
        signed = call.get("output_dtype") == onnx.TensorProto.INT8
        zero = call.constant(2, np.zeros(1, np.int8 if signed else np.uint8))
        eight_bits = call.get("output_dtype", 0) in (0, 1, 2, 3) and zero.dtype in (
            np.int8,
            np.uint8,
        )
        require(eight_bits, "activations must be quantized to int8 or uint8")
        require(scale.size == zero.size == 1, "an activation must have one scale")
        require(0 < scale.item() < np.inf, "its scale is not positive")
        q = Quantization(scale.item(), zero.item() - 128 * (zero.dtype == np.uint8))
        if node.op_type == "QuantizeLinear":
            self.codes[node.output[0]], self.roundings[node.output[0]] = q, Round(q)
            return self.builder.unary(Round(q), call.x)
        coded = self.codes.get(node.input[0])
        agrees = coded == q or (coded and not call.has(2) and coded == replace(q, zero_point=0))
        require(agrees or self.problems, "it does not undo a QuantizeLinear with the same scale")
        self.roundings[node.output[0]] = None
        return call.x


_UPSTREAM = "an input of it could not be compiled"


def _all_inputs(node: onnx.NodeProto) -> list[str]:
    """A branch may also read values of the graph around it."""
    inner = [name for a in node.attribute for child in a.g.node for name in _all_inputs(child)]
    return [*node.input, *inner]


@np.errstate(all="ignore")  # What is not finite is refused by name.
def read_onnx(model: onnx.ModelProto, layout: Layout) -> Reading:
    """Raises UnsupportedModelError, with every node that cannot be compiled."""
    try:
        reader = _Reader(model, layout)
        inputs = [reader.input(name, shape) for name, shape in layout.shapes.items()]
        reader.walk(model.graph)
        if reader.problems:
            raise UnsupportedModelError(reader.problems)
        names = [value.name for value in model.graph.output]
        require(names and len(set(names)) == len(names), "its outputs are missing or repeated")
        graph = reader.builder.graph(inputs, [reader.output(name) for name in names])
    except (Unsupported, *refusal.MALFORMED) as error:
        raise UnsupportedModelError([f"the model: {refusal.reason_for(error)}"]) from None
    return Reading(replace(graph, channels_first=frozenset(reader.swapped)), reader.roundings)
