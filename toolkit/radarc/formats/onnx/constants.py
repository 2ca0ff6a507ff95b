"""Nodes whose inputs are all known: shape arithmetic, and work on weights."""

import warnings
from collections.abc import Mapping
from math import prod

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from radarc.formats.limits import Allowance
from radarc.formats.refusal import Unsupported, require
from radarc.ir.graph import Array

FOLDED = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Cos DequantizeLinear Div
    Equal Exp Expand Flatten Floor Gather Gemm Greater GreaterOrEqual Identity Less LessOrEqual Log
    MatMul Max Min Mod Mul Neg Not Or Pad Pow QuantizeLinear Range Reciprocal ReduceL2 ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Round ScatterND Shape Sigmoid Sin Size
    Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where""".split()
)
_READS_ALL = {name for name in FOLDED if name.startswith(("Reduce", "Max", "Min"))}
MAX_CONSTANT_SIZE = 1 << 27
_MAX_EFFORT, _MACS_A_VALUE, _VALUES_AN_INDEX = 1 << 29, 64, 512
_SMALL = 64  # Shape inference needs the values of constants up to this size.


def folding_allowance() -> Allowance:
    return Allowance(_MAX_EFFORT, "values in arithmetic on its constants")


def evaluate(
    node: onnx.NodeProto, opset: int, inputs: Mapping[str, Array], allowance: Allowance
) -> list[Array]:
    size = _output_size(node, opset, inputs)
    require(size <= MAX_CONSTANT_SIZE, "its result is over the limit")
    allowance.take(_effort(node, inputs, size))
    try:
        with warnings.catch_warnings(action="ignore"):
            # The evaluator has the quantizing operators only in their later forms.
            version = max(opset, 19) if node.op_type.endswith("Linear") else opset
            body = onnx.helper.make_graph([node], "", [], [])
            results = ReferenceEvaluator(body, opsets={"": version}).run(
                list(node.output), dict(inputs)
            )
    except (RuntimeError, AssertionError) as error:
        raise Unsupported(f"it cannot be evaluated ({str(error)[:200]})") from None
    return [np.asarray(result) for result in results]


def _effort(node: onnx.NodeProto, inputs: Mapping[str, Array], size: int) -> int:
    """In values of four bytes, or in what takes as long as making one."""
    operands = [inputs[name] for name in node.input if name]
    if node.op_type in ("MatMul", "Gemm"):
        depth = min(max(own.shape[-2:], default=1) for own in operands[:2])
        # NumPy has no fast product of integers or halves.
        return size + size * depth // (_MACS_A_VALUE if operands[0].dtype == np.float32 else 1)
    if node.op_type == "ScatterND":
        return size + _VALUES_AN_INDEX * operands[1].size  # The evaluator loops in Python.
    read = sum(own.size for own in operands) if node.op_type in _READS_ALL else 0
    return max(size * max((own.itemsize // 4 for own in operands), default=1), size, read)


def _output_size(node: onnx.NodeProto, opset: int, inputs: Mapping[str, Array]) -> int:
    """Known before any memory is taken, because a few bytes can ask for any amount."""
    types = {
        name: onnx.helper.make_tensor_type_proto(
            onnx.helper.np_dtype_to_tensor_dtype(values.dtype), values.shape
        )
        for name, values in inputs.items()
    }
    small = {n: onnx.numpy_helper.from_array(v) for n, v in inputs.items() if v.size <= _SMALL}
    try:
        schema = onnx.defs.get_schema(node.op_type, opset)
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, small)
    except (
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        onnx.defs.SchemaError,
    ) as error:
        raise Unsupported(f"it is not valid ({str(error)[:200]})") from None
    shapes = (kind.tensor_type.shape.dim for kind in found.values())
    return max((prod(axis.dim_value for axis in shape) for shape in shapes), default=0)
