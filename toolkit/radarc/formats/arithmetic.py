"""Float arithmetic between views and constants, in the forms that quantize best."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from radarc.formats.builder import Builder, View
from radarc.formats.refusal import require
from radarc.ir.graph import Array, Op
from radarc.ops import (
    Add,
    Binary,
    ChannelAffine,
    Clip,
    Function,
    LeakyRelu,
    Linear,
    Maximum,
    Minimum,
    Multiply,
    PRelu,
    ReduceMax,
    Softmax,
    Subtract,
)
from radarc.ops.activations import sigmoid
from radarc.ops.softmax import SAFE_SUM

type Operand = View | Array
_SOFTMAX_GROUP = 32


def _erf(values: Array) -> Array:
    from scipy.special import erf  # SciPy is slow to import, and few models need it.

    return erf(values)


def _tanh_gelu(x: Array) -> Array:
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "erf": _erf,
    "exp": np.exp,
    "log": np.log,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "square": np.square,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "GELU": lambda x: x / 2 * (1 + _erf(x / math.sqrt(2))),
    "tanh GELU": _tanh_gelu,
}


def function(name: str) -> Function:
    return Function(name, _FUNCTIONS[name])


def _uniform(values: Array) -> Array:
    """Without the axes along which a constant only repeats itself."""
    for axis in range(values.ndim):
        first = values.take([0], axis)
        values = first if np.all(values == first) else values
    return values


def expand(b: Builder, view: View, shape: tuple[int, ...]) -> View:
    shape = np.broadcast_shapes(view.shape, shape)
    view = b.reshape(view, (1,) * (len(shape) - view.rank) + view.shape)
    return b.select(view, {a: np.arange(n) % view.shape[a] for a, n in enumerate(shape)})


def affine(b: Builder, view: View, gain: Array, offset: Array) -> View:
    view = expand(b, view, np.broadcast_shapes(gain.shape, offset.shape))
    gain, offset = (_uniform(values).astype(np.float32) for values in (gain, offset))
    require(np.isfinite(gain).all() and np.isfinite(offset).all(), "a constant is not finite")
    scales, shifts = np.any(gain != 1), np.any(offset != 0)
    if not (scales or shifts):
        return view
    shape = np.broadcast_shapes(gain.shape, offset.shape, (1,) * view.rank)
    varying = [axis for axis, n in enumerate(shape) if n > 1]
    last = [axis for axis in view.order if view.shape[axis] > 1][-1:]
    if varying in ([], last) or (varying == [1] and b.channels_first):
        view_with_axis = view if view.rank else b.reshape(view, (1,))
        axis = (varying or view_with_axis.order)[-1]
        op = ChannelAffine(*(np.broadcast_to(values, shape).ravel() for values in (gain, offset)))
        result = b.along(view_with_axis, axis, lambda *_: op, view_with_axis.shape[axis])
        return b.reshape(result, view.shape)
    view = b.binary(Multiply(), view, b.constant(gain)) if scales else view
    return b.binary(Add(), view, b.constant(offset)) if shifts else view


def arithmetic(b: Builder, kind: type[Binary], first: Operand, second: Operand) -> View:
    if isinstance(first, View) and isinstance(second, View):
        return b.binary(kind(), first, second)
    view, values = (first, second) if isinstance(first, View) else (second, first)
    assert isinstance(view, View) and not isinstance(values, View)
    require(view is first or kind is not PRelu, "its slope is computed, and its input is not")
    one = np.ones(())
    if kind is Multiply:
        return affine(b, view, values, 0 * one)
    if kind is Add:
        return affine(b, view, one, values)
    if kind is Subtract:
        return affine(b, view, one, -values) if view is first else affine(b, view, -one, values)
    view, values = expand(b, view, values.shape), _uniform(values).astype(np.float32)
    if values.size > 1:
        return b.binary(kind(), view, b.constant(values))
    value = values.item()
    scalar: dict[type[Binary], Op] = {
        Maximum: Clip((value, math.inf)),
        Minimum: Clip((-math.inf, value)),
        PRelu: LeakyRelu(value),
    }
    return b.unary(scalar[kind], view)


def divide(b: Builder, first: Operand, second: Operand) -> View:
    require(not isinstance(second, View), "it divides by a computed tensor")
    assert not isinstance(second, View)
    with np.errstate(divide="ignore"):
        return arithmetic(b, Multiply, first, 1 / second.astype(np.float64))


def power(b: Builder, base: Operand, exponent: Operand) -> View:
    require(not isinstance(exponent, View), "its exponent is computed")
    assert isinstance(base, View) and not isinstance(exponent, View)
    require(_uniform(exponent).size == 1, "its exponent varies")
    value = float(exponent.flat[0])
    return b.unary(Function(f"power {value}", lambda x: x**value), expand(b, base, exponent.shape))


def dense(b: Builder, view: View, axis: int, op: Linear) -> View:
    """`op` is a 1x1 convolution, applied along one axis."""
    agree = op.weights.shape[1:] == (1, 1, view.shape[axis]) and len(op.bias) == len(op.weights)
    require(agree, "its weights do not suit its input")
    return b.along(view, axis, lambda *size: replace(op, size=size), len(op.weights))


def softmax(b: Builder, view: View, axis: int, beta: float = 1.0) -> View:
    length = view.shape[axis]
    if length < SAFE_SUM or b.result:
        return b.along(view, axis, lambda *_: Softmax(beta), length)
    # TFLite Micro can abort on one this long. So each group has its own, and one more weighs them.
    view = affine(b, view, np.array(beta), np.zeros(()))
    before, after = view.shape[:axis], view.shape[axis + 1 :]
    whole = length - length % _SOFTMAX_GROUP
    shares, totals = [], []
    for part in filter(len, np.split(np.arange(length), [whole])):
        size = min(len(part), _SOFTMAX_GROUP)
        groups = b.reshape(b.select(view, {axis: part}), (*before, len(part) // size, size, *after))
        shares.append(softmax(b, groups, axis + 1))
        totals.append(_log_sum_exp(b, groups, shares[-1], axis + 1))
    weights, parts, done = softmax(b, b.concat(totals, axis), axis), [], 0
    for share in shares:
        count, size = share.shape[axis : axis + 2]
        weighed = b.binary(Multiply(), share, b.select(weights, {axis: done + np.arange(count)}))
        parts.append(b.reshape(weighed, (*before, count * size, *after)))
        done += count
    return b.concat(parts, axis)


def log_softmax(b: Builder, view: View, axis: int) -> View:
    return b.binary(Subtract(), view, _log_sum_exp(b, view, softmax(b, view, axis), axis))


def _log_sum_exp(b: Builder, view: View, shares: View, axis: int) -> View:
    """The largest value, less the logarithm of its share."""
    largest, share = (b.reduce(ReduceMax, v, [axis], keep=True) for v in (view, shares))
    least = 1 / view.shape[axis]
    logarithm = Function("log", lambda x: np.log(np.maximum(x, least)))
    return b.binary(Subtract(), largest, b.unary(logarithm, share))


def choose(b: Builder, x: View, bound: Operand, above: View, otherwise: View) -> View:
    """`above` where `x` exceeds `bound`. If both are functions of `x`, it all becomes one table."""
    require(x.shape == above.shape == otherwise.shape, "its operands' shapes differ")
    excess = b.unary(Clip((0, math.inf)), arithmetic(b, Subtract, x, bound))
    chosen = b.unary(function("sign"), excess)
    rest = arithmetic(b, Subtract, np.array(1.0), chosen)
    return b.binary(
        Add(), b.binary(Multiply(), chosen, above), b.binary(Multiply(), rest, otherwise)
    )
