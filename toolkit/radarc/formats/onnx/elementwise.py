"""ONNX's activations, arithmetic and reductions."""

import math
from collections.abc import Callable
from functools import partial, reduce
from math import prod

import numpy as np

from radarc.formats.arithmetic import (
    Operand,
    affine,
    arithmetic,
    divide,
    function,
    log_softmax,
    power,
    softmax,
)
from radarc.formats.builder import View
from radarc.formats.onnx.call import Call, reads
from radarc.formats.refusal import require
from radarc.ir.graph import Array
from radarc.ops import (
    Add,
    Binary,
    Clip,
    Function,
    HardSigmoid,
    HardSwish,
    LeakyRelu,
    Maximum,
    Mean,
    Minimum,
    Multiply,
    PRelu,
    Reduce,
    ReduceMax,
    Sigmoid,
    Subtract,
    Sum,
    Tanh,
    Unary,
)
from radarc.ops.activations import sigmoid
from radarc.ops.limits import RELU


def _elu(alpha: float, gain: float = 1, width: float = 1) -> Unary:
    def elu(x: Array) -> Array:
        return gain * (np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0) / width))

    return Function("ELU", elu)


def _silu(alpha: float) -> Unary:
    return Function("SiLU", lambda x: x * sigmoid(alpha * x))


_ACTIVATIONS: dict[str, Callable[[Call], Unary]] = {
    "Relu": lambda call: Clip(RELU),
    "LeakyRelu": lambda call: LeakyRelu(float(np.float32(call.get("alpha", 0.01)))),
    "Sigmoid": lambda call: Sigmoid(),
    "Tanh": lambda call: Tanh(),
    "HardSwish": lambda call: HardSwish(),
    "HardSigmoid": lambda call: HardSigmoid(call.get("alpha", 0.2), call.get("beta", 0.5)),
    "Swish": lambda call: _silu(call.get("alpha", 1.0)),
    "Gelu": lambda call: function("tanh GELU" if call.get("approximate") == "tanh" else "GELU"),
    "Elu": lambda call: _elu(call.get("alpha", 1.0)),
    "Celu": lambda call: _elu(call.get("alpha", 1.0), width=call.get("alpha", 1.0)),
    "Selu": lambda call: _elu(call.get("alpha", 1.6732632), call.get("gamma", 1.050701)),
}
_ARITHMETIC: dict[str, type[Binary]] = {
    "Add": Add,
    "Sub": Subtract,
    "Mul": Multiply,
    "PRelu": PRelu,
    "Sum": Add,
    "Max": Maximum,
    "Min": Minimum,
}
_REDUCTIONS: dict[str, type[Reduce]] = {
    "ReduceMean": Mean,
    "ReduceSum": Sum,
    "ReduceMax": ReduceMax,
}


@reads(*_ACTIVATIONS)
def _activation(call: Call) -> View:
    return call.builder.unary(_ACTIVATIONS[call.node.op_type](call), call.x)


@reads("Abs", "Erf", "Exp", "Log", "Mish", "Reciprocal", "Softplus", "Softsign", "Sqrt")
def _function(call: Call) -> View:
    return call.builder.unary(function(call.node.op_type.lower()), call.x)


@reads("Clip")
def _clip(call: Call) -> View:
    """Constant bounds"""
    low, high = call.constant(1, -math.inf).item(), call.constant(2, math.inf).item()
    # Exporters write the largest float for no bound.
    low, high = (bound if abs(bound) < 3e38 else math.inf * bound for bound in (low, high))
    return call.builder.unary(Clip((min(low, high), high)), call.x)


@reads("Neg")
def _negate(call: Call) -> View:
    return arithmetic(call.builder, Multiply, call.x, np.array(-1.0))


@reads(*_ARITHMETIC)
def _arithmetic(call: Call) -> View:
    """With broadcasting"""
    operands: list[Operand] = [call.operand(index) for index in range(len(call.operands))]
    if len(operands) > 2:
        operands.sort(key=lambda operand: not isinstance(operand, View))
    result = reduce(partial(arithmetic, call.builder, _ARITHMETIC[call.node.op_type]), operands)
    assert isinstance(result, View)
    return result


@reads("Div", "Pow")
def _by_constant(call: Call) -> View:
    """The second operand is constant, and for `Pow` a single value"""
    work = divide if call.node.op_type == "Div" else power
    return work(call.builder, call.operand(0), call.operand(1))


@reads("Where")
def _where(call: Call) -> View:
    """A constant condition, and one constant operand"""
    condition, computed = call.constant(0), [isinstance(call.operand(i), View) for i in (1, 2)]
    require(not all(computed), "it chooses between two computed tensors")
    kept, (view, other) = condition == computed[0], (1, 2) if computed[0] else (2, 1)
    return affine(
        call.builder, call.view(view), 1.0 * kept, np.where(kept, 0, call.constant(other))
    )


@reads(*_REDUCTIONS)
def _reduce(call: Call) -> View:
    """Any constant axes"""
    axes = call.integers(1, "axes") or (
        [] if call.get("noop_with_empty_axes") else range(call.x.rank)
    )
    kind = _REDUCTIONS[call.node.op_type]
    return call.builder.reduce(kind, call.x, axes, keep=call.get("keepdims", 1))


@reads("Softmax", "LogSoftmax")
def _softmax(call: Call) -> View:
    """Any axis"""
    b, x = call.builder, call.x
    axis = x.axis(call.get("axis", -1 if call.opset >= 13 else 1))
    # Before opset 13 it spans all the axes from that one on.
    source = x if call.opset >= 13 else b.reshape(x, (*x.shape[:axis], prod(x.shape[axis:])))
    work = softmax if call.node.op_type == "Softmax" else log_softmax
    return b.reshape(work(b, source, axis), x.shape)
