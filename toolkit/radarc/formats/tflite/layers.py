"""TFLite's operators that compute."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc import ops
from radarc.formats import arithmetic, images
from radarc.formats.builder import View
from radarc.formats.refusal import ATTENTION, require
from radarc.formats.tflite.call import Call, quantization_of, reads
from radarc.formats.tflite.schema import nearest_indices, type_name
from radarc.ir.graph import Array
from radarc.ops.limits import RELU, RELU1, RELU6, UNLIMITED
from radarc.ops.window import Pair, span


def _weights(
    call: Call, bias_at: int, arrange: Callable[[Array], Array], axis: int = 0
) -> dict[str, Any]:
    """The fields that all ops with weights share. `axis` is that of the output channels."""
    weights = arrange(call.constant(1))
    fields: dict[str, Any] = {"weights": weights, "limits": call.limits}
    bias = call.constant(bias_at).ravel() if call.has(bias_at) else None
    if not call.result:
        require(weights.dtype == np.float32 and np.isfinite(weights).all(), "its weights are bad")
        return {**fields, "bias": np.zeros(len(weights), np.float32) if bias is None else bias}
    given, wide = call.tensor(1).quantization, call.result.bits > 8
    require(weights.dtype == np.int8, f"its weights are {weights.dtype}, not int8")
    require(not np.any(given.zeroPoint), "its weights have a zero point")
    require(len(given.scale) == 1 or given.quantizedDimension == axis, "its scales are misplaced")
    require(np.all((given.scale >= 0) & np.isfinite(given.scale)), "its scales are bad")
    if bias is None:
        bias = np.zeros(len(weights), np.int64 if wide else np.int32)
    short_sums_work = not wide or call.name in ("CONV_2D", "FULLY_CONNECTED")
    fits = (bias.dtype == np.int64 and wide) or (bias.dtype == np.int32 and short_sums_work)
    require(fits, f"TFLite Micro cannot take its bias of {bias.dtype}")
    if type_name(call.tensor(1)) == "int4" and not wide and call.name != "TRANSPOSE_CONV":
        fields["weight_bits"] = 4
    return {**fields, "bias": bias, "weight_scales": np.broadcast_to(given.scale, len(weights))}


def _geometry(call: Call, extents: tuple[int, ...], spans: tuple[int, ...]) -> dict[str, Any]:
    stride = (call.option("strideH"), call.option("strideW"))
    require(min(stride) > 0, "its stride is not positive")
    same = [call.option("padding") == schema.Padding.SAME] * 2
    size, padding = zip(
        *map(images.window_geometry, same, extents, spans, stride, strict=True), strict=True
    )
    return {"stride": stride, "padding": padding, "size": size}


def _limited(call: Call, view: View) -> View:
    return view if call.limits == UNLIMITED else call.builder.unary(ops.Clip(call.limits), view)


@reads("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(call: Call) -> View:
    """Any stride, dilation, groups and depth multiplier; int8 or int4 weights"""
    axis = 0 if call.name == "CONV_2D" else 3
    fields = _weights(call, 2, lambda weights: weights.swapaxes(0, axis), axis)
    if axis and call.result and (multiplier := call.option("depthMultiplier")):
        # TFLite Micro goes by it, and LiteRT by the shapes.
        channels = multiplier * call.x.shape[3]
        require(
            channels == len(fields["weights"]), "its depth multiplier does not suit its weights"
        )
    dilation: Pair = (call.option("dilationHFactor"), call.option("dilationWFactor"))
    spans = tuple(map(span, fields["weights"].shape[1:3], dilation, strict=True))
    op = ops.Conv(**fields, **_geometry(call, call.x.shape[1:3], spans), dilation=dilation)
    return images.convolution(call.builder, call.x, op)


@reads("TRANSPOSE_CONV")
def _transposed_conv(call: Call) -> View:
    source, size, fields = call.view(2), call.shape[1:3], _weights(call, 3, np.asarray)
    undoing = _geometry(call, size, fields["weights"].shape[1:3])
    require(undoing["size"] == source.shape[1:3], "its output size does not follow its padding")
    op = ops.TransposedConv(**fields, **{**undoing, "size": size})
    return images.convolution(call.builder, source, op)


@reads("FULLY_CONNECTED")
def _dense(call: Call) -> View:
    """Scales for the tensor or for each channel"""
    require(not isinstance(call.operand(1), View), ATTENTION)
    require(not call.option("weightsFormat"), "its weights are shuffled")
    b, x, op = call.builder, call.x, ops.Conv(**_weights(call, 2, lambda w: w[:, None, None]))
    depth = op.weights.shape[3]
    x = x if x.shape[-1] == depth else b.reshape(x, (prod(x.shape) // depth, depth))
    return b.reshape(arithmetic.dense(b, x, x.rank - 1, op), call.shape)


@reads("BATCH_MATMUL")
def _matmul(call: Call) -> View:
    """Float files; the second operand is a constant matrix"""
    require(not isinstance(call.operand(1), View), ATTENTION)
    require(not call.result and not call.option("adjX"), "only its plain float form is supported")
    matrix = call.constant(1).reshape(call.constant(1).shape[-2:])
    weights = (matrix if call.option("adjY") else matrix.T)[:, None, None]
    op = ops.Conv(np.ascontiguousarray(weights), np.zeros(len(weights), np.float32))
    return arithmetic.dense(call.builder, call.x, call.x.rank - 1, op)


@reads("MAX_POOL_2D", "AVERAGE_POOL_2D")
def _pool(call: Call) -> View:
    b, x, kernel = call.builder, call.x, (call.option("filterHeight"), call.option("filterWidth"))
    geometry = _geometry(call, x.shape[1:3], kernel)
    if call.name == "MAX_POOL_2D":
        result = images.max_pool(b, x, ops.MaxPool(kernel, **geometry))
    else:
        result = images.average_pool(b, x, ops.AveragePool(kernel, **geometry))
    return _limited(call, same_scale(call, result))


def same_scale(call: Call, view: View) -> View:
    """For an operator that the interpreters run on codes as they are."""
    q, wanted = view.tensor.quantization, call.result
    if not q or not wanted or q == wanted:
        return view
    close = q.zero_point == wanted.zero_point and abs(q.scale / wanted.scale - 1) < 1e-3
    require(close and q.bits == 8, "it changes the scale, which TFLite Micro would ignore")
    return call.builder.unary(ops.Table(ops.unary.CODES), view)


@reads("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR")
def _resize(call: Call) -> View:
    """Bilinear not in 16x8"""
    b, x, (rows, columns) = call.builder, call.x, call.shape[1:3]
    corners, centres = call.option("alignCorners"), call.option("halfPixelCenters")
    if call.name == "RESIZE_NEAREST_NEIGHBOR":
        sizes = {1: rows, 2: columns}
        indices = {a: nearest_indices(x.shape[a], n, corners, centres) for a, n in sizes.items()}
        return same_scale(call, b.select(x, indices))
    require(not (corners and centres), "it asks for both aligned corners and half-pixel centres")
    op = ops.Bilinear((rows, columns), corners, centres)
    if not call.result:
        return images.interpolate(
            b, x, {a: op.positions(x.shape[a], call.shape[a]) for a in (1, 2)}
        )
    return same_scale(call, images.on_image(b, x, op))


_BINARY: dict[str, type[ops.Binary]] = {
    "ADD": ops.Add,
    "SUB": ops.Subtract,
    "MUL": ops.Multiply,
    "PRELU": ops.PRelu,
    "MAXIMUM": ops.Maximum,
    "MINIMUM": ops.Minimum,
}


@reads(*_BINARY)
def _binary(call: Call) -> View:
    """With broadcasting"""
    b, kind = call.builder, _BINARY[call.name]
    if not call.result:
        for index in (0, 1):
            require(not quantization_of(call.tensor(index)), "it mixes float and integer tensors")
        return _limited(call, arithmetic.arithmetic(b, kind, call.operand(0), call.operand(1)))
    if kind is ops.PRelu and call.result.bits > 8:
        require(call.constant(1).dtype == np.int8, "TFLite Micro takes its slopes only as int8")
        second = b.constant(call.constant(1), quantization_of(call.tensor(1)))
    else:
        second = call.view(1)
    return same_scale(call, b.binary(kind(call.limits), call.x, second))


_REDUCTIONS: dict[str, type[ops.Reduce]] = {
    "MEAN": ops.Mean,
    "SUM": ops.Sum,
    "REDUCE_MAX": ops.ReduceMax,
}


@reads(*_REDUCTIONS)
def _reduce(call: Call) -> View:
    """Any constant axes; `REDUCE_MAX` not in 16x8"""
    axes, keep = call.constant(1).ravel().tolist(), call.option("keepDims")
    return same_scale(call, call.builder.reduce(_REDUCTIONS[call.name], call.x, axes, keep))


@reads("SOFTMAX")
def _softmax(call: Call) -> View:
    return arithmetic.softmax(call.builder, call.x, call.x.rank - 1, call.option("beta"))


_ACTIVATIONS: dict[str, Callable[[Call], ops.Unary]] = {
    "RELU": lambda call: ops.Clip(RELU),
    "RELU6": lambda call: ops.Clip(RELU6),
    "LEAKY_RELU": lambda call: ops.LeakyRelu(call.option("alpha")),
    "LOGISTIC": lambda call: ops.Sigmoid(),
    "TANH": lambda call: ops.Tanh(),
    "HARD_SWISH": lambda call: ops.HardSwish(),
    "ELU": lambda call: ops.Elu(),
}


@reads(*_ACTIVATIONS)
def _activation(call: Call) -> View:
    """Hard-swish and ELU not in 16x8"""
    source = same_scale(call, call.x) if call.name == "RELU6" else call.x
    return call.builder.unary(_ACTIVATIONS[call.name](call), source)


@reads("QUANTIZE")
def _requantize(call: Call) -> View:
    """Between integer tensors, or from a float or uint8 input"""
    inside = "it leaves a part of the model in float; convert all of it to integers, or none"
    require(quantization_of(call.tensor(0)), inside)
    return call.builder.unary(ops.Clip(), call.x)


_FLOAT_ONLY: dict[str, Callable[[Call], ops.Unary]] = {
    "GELU": lambda call: arithmetic.function("tanh GELU" if call.option("approximate") else "GELU"),
    "RELU_N1_TO_1": lambda call: ops.Clip(RELU1),
    "RELU_0_TO_1": lambda call: ops.Clip((0, 1)),
    **dict.fromkeys(
        ("ABS", "EXP", "LOG", "RSQRT", "SQRT", "SQUARE"),
        lambda call: arithmetic.function(call.name.lower()),
    ),
}


@reads(*_FLOAT_ONLY, "ADD_N", "DIV", "LOG_SOFTMAX", "NEG", "POW")
def _in_float(call: Call) -> View:
    """Float files. `DIV` and `POW` by a constant"""
    require(not call.result, "its integer form is not supported; give radarc the float model")
    b, x = call.builder, call.x
    match call.name:
        case "ADD_N":
            terms = map(call.view, range(len(call.operator.inputs)))
            return reduce(partial(b.binary, ops.Add()), terms)
        case "DIV":
            return _limited(call, arithmetic.divide(b, x, call.operand(1)))
        case "POW":
            return arithmetic.power(b, x, call.operand(1))
        case "NEG":
            return arithmetic.arithmetic(b, ops.Multiply, x, np.array(-1.0))
        case "LOG_SOFTMAX":
            return arithmetic.log_softmax(b, x, x.rank - 1)
    return b.unary(_FLOAT_ONLY[call.name](call), x)
