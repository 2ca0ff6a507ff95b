"""ONNX's layers with weights, pooling and resizing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from radarc.formats import images
from radarc.formats.arithmetic import affine, arithmetic, dense
from radarc.formats.builder import View, channels_last, check_size
from radarc.formats.onnx.call import Call, reads
from radarc.formats.refusal import ATTENTION, Unsupported, require
from radarc.ir.graph import Array
from radarc.ops import Add, AveragePool, Conv, MaxPool, Mean, ReduceMax, TransposedConv
from radarc.ops.window import Pair

_ONE = np.ones((), np.float32)


def _pair(values: Sequence[int] | Array, height: int = 1) -> Pair:
    """One spatial axis is the width of an image of one row."""
    return int(values[0]) if len(values) == 2 else height, int(values[-1])


def _spatial(call: Call, name: str, default: int, times: int = 1) -> Array:
    require(call.x.rank in (3, 4), "it must have one or two spatial axes")
    count = times * (call.x.rank - 2)
    return np.reshape(call.get(name, [default] * count), count)


def _as_images(call: Call, layer: Callable[[View], View]) -> View:
    b, x = call.builder, call.x
    moved = b.transpose(x, channels_last(x.rank))
    result = layer(b.reshape(moved, (x.shape[0], *_pair(x.shape[2:]), x.shape[1])))
    count, rows, columns, depth = result.shape
    result = result if x.rank == 4 else b.reshape(result, (count, rows * columns, depth))
    return b.transpose(result, np.argsort(channels_last(x.rank)).tolist())


def _geometry(call: Call, kernel: Sequence[int]) -> tuple[dict[str, Any], Pair, Pair]:
    """The fields of a sliding op, then its dilation and the padding after the image."""
    stride, dilation = _spatial(call, "strides", 1), _spatial(call, "dilations", 1)
    require(min(*stride, *dilation) > 0, "its stride or dilation is not positive")
    extent, span = np.array(call.x.shape[2:]), (np.array(kernel) - 1) * dilation + 1
    before, after = _spatial(call, "pads", 0, 2).reshape(2, -1)
    mode = call.get("auto_pad", "NOTSET")
    if mode.startswith("SAME"):
        total = np.maximum((-(-extent // stride) - 1) * stride + span - extent, 0)
        before = (total + (mode == "SAME_LOWER")) // 2
        after = total - before
    rounding = (stride - 1) * (call.get("ceil_mode", 0) and mode == "NOTSET")
    size = (extent + before + after - span + rounding) // stride + 1
    # Rounding up adds no window that would start beyond the image.
    size -= (rounding > 0) & ((size - 1) * stride >= extent + before)
    fields = {"stride": _pair(stride), "padding": _pair(before, 0), "size": _pair(size)}
    return fields, _pair(dilation), _pair(after, 0)


def _weights(call: Call, index: int, arrange: Callable[[Array], Array]) -> dict[str, Any]:
    """`arrange` gives (output channels, height, width, input channels)."""
    weights = np.ascontiguousarray(arrange(call.constant(index)), np.float32)
    require(np.isfinite(weights).all(), "its weights are not finite")
    fields = {"weights": weights, "bias": np.zeros(len(weights), np.float32)}
    if (steps := call.weight_steps.get(call.node.input[index])) is not None:
        steps = arrange(steps)
        scales = steps.max(axis=(1, 2, 3), keepdims=True)
        codes = np.round(weights / scales)
        keepable = (
            np.all((steps == scales) | (steps == 0)) and -128 <= codes.min() <= codes.max() < 128
        )
        require(keepable, "its weights must be symmetric int8, by tensor or by output channel")
        fields["weight_scales"] = scales.ravel().astype(np.float32)
    return fields


def _with_bias(call: Call, fields: dict[str, Any]) -> dict[str, Any]:
    return {**fields, "bias": call.constant(2, fields["bias"]).astype(np.float32)}


def _planar(weights: Array) -> Array:
    return weights[:, :, None] if weights.ndim == 3 else weights


@reads("Conv")
def _conv(call: Call) -> View:
    """1-D or 2-D; any stride, padding, dilation and groups; constant weights"""
    geometry, dilation, _ = _geometry(call, call.constant(1).shape[2:])
    fields = _with_bias(call, _weights(call, 1, lambda w: _planar(w).transpose(0, 2, 3, 1)))
    depth = fields["weights"].shape[3] * call.get("group", 1)
    require(depth == call.x.shape[1], "its weights do not suit its input")
    op = Conv(**fields, **geometry, dilation=dilation)
    return _as_images(call, lambda view: images.convolution(call.builder, view, op))


@reads("ConvTranspose")
def _transposed_conv(call: Call) -> View:
    """The same, and any output padding. Groups and dilation become zero weights"""
    stride, dilation = _spatial(call, "strides", 1), _spatial(call, "dilations", 1)
    extent, groups = np.array(call.x.shape[2:]), call.get("group", 1)
    span = (np.array(call.constant(1).shape[2:]) - 1) * dilation + 1
    full = (extent - 1) * stride + span + _spatial(call, "output_padding", 0)
    before, after = _spatial(call, "pads", 0, 2).reshape(2, -1)
    size, mode = full - before - after, call.get("auto_pad", "NOTSET")
    if call.get("output_shape") or mode.startswith("SAME"):
        size = np.array(call.get("output_shape", extent * stride))[-len(extent) :]
        before = (np.maximum(full - size, 0) + (mode != "SAME_UPPER")) // 2
    require(before.min() >= 0, "its padding is negative")

    def spread(weights: Array) -> Array:
        depth, channels = weights.shape[:2]
        shape = (groups, channels, *_pair(span), groups, depth // groups)
        check_size(shape)
        result, (down, across) = np.zeros(shape, np.float32), _pair(dilation)
        for group, own in enumerate(np.split(_planar(weights), groups)):
            result[group, :, ::down, ::across, group] = own.transpose(1, 2, 3, 0)
        return result.reshape(groups * channels, *_pair(span), depth)

    fields = _with_bias(call, _weights(call, 1, spread))
    op = TransposedConv(**fields, stride=_pair(stride), padding=_pair(before, 0), size=_pair(size))
    return _as_images(call, lambda view: images.convolution(call.builder, view, op))


def _product(call: Call, flips: Sequence[int]) -> View:
    """The first two operands, each transposed if its flip says so."""
    b, computed = call.builder, [isinstance(call.operand(index), View) for index in (0, 1)]
    require(any(computed), "only its bias is computed")
    require(not all(computed), ATTENTION)
    side = computed.index(True)
    view, stored = call.view(side), call.constant(1 - side)
    require(stored.size == np.prod(stored.shape[-2:]), "its weights are a stack of matrices")
    require(view.rank == 2 or not flips[side], "it transposes an operand that is no matrix")
    view = b.transpose(view, (1, 0)) if flips[side] else view

    def arrange(weights: Array) -> Array:
        matrix = weights.reshape(weights.shape[-2:])
        return np.atleast_2d(matrix if side + flips[1 - side] == 1 else matrix.T)[:, None, None]

    axis = max(view.rank - 1 - side, 0)
    result = dense(b, view, axis, Conv(**_weights(call, 1 - side, arrange)))
    if stored.ndim == 1:
        return b.reshape(result, result.shape[:axis] + result.shape[axis + 1 :])
    return b.reshape(result, (1,) * (stored.ndim - max(view.rank, 2)) + result.shape)


@reads("MatMul")
def _matmul(call: Call) -> View:
    """One operand, on either side, is a constant matrix or vector"""
    return _product(call, (0, 0))


@reads("Gemm")
def _gemm(call: Call) -> View:
    """One of A and B is constant"""
    b = call.builder
    result = _product(call, (call.get("transA", 0), call.get("transB", 0)))
    # The layer is named here, because the bias joins it only later.
    result = b.named(result, layer_name(call.node))
    result = affine(b, result, call.get("alpha", 1) * _ONE, 0 * _ONE)
    if not call.has(2):
        return result
    added, beta = call.operand(2), call.get("beta", 1) * _ONE
    added = affine(b, added, beta, 0 * _ONE) if isinstance(added, View) else beta * added
    return arithmetic(b, Add, result, added)


def layer_name(node: Any) -> str:
    """Weights are named after their layer, which says more than a numbered value does."""
    weights = node.input[1] if len(node.input) > 1 else ""
    return str(weights.removesuffix(".weight") if weights.endswith(".weight") else node.output[0])


@reads("BatchNormalization")
def _batch_norm(call: Call) -> View:
    """Anywhere. It joins a layer before it, or becomes a depthwise convolution"""
    training = call.get("training_mode", 0) or any(call.node.output[1:])
    require(not training, "it is in training mode; call eval() before exporting")
    scale, bias, mean, variance = (
        call.constant(index).astype(np.float64).reshape(-1, *[1] * (call.x.rank - 2))
        for index in range(1, 5)
    )
    with np.errstate(all="ignore"):
        gain = scale / np.sqrt(variance + call.get("epsilon", 1e-5))
    return affine(call.builder, call.x, gain, bias - mean * gain)


@reads("MaxPool", "AveragePool")
def _pool(call: Call) -> View:
    """1-D or 2-D; any padding and dilation, `ceil_mode` and `count_include_pad`; no indices"""
    b, kernel = call.builder, call["kernel_shape"]
    geometry, dilation, after = _geometry(call, kernel)
    if call.node.op_type == "MaxPool":
        largest = MaxPool(_pair(kernel), **geometry)
        return _as_images(call, lambda view: images.max_pool(b, view, largest, dilation))
    mean, counted = AveragePool(_pair(kernel), **geometry), call.get("count_include_pad") and after
    return _as_images(call, lambda view: images.average_pool(b, view, mean, dilation, counted))


@reads("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(call: Call) -> View:
    kind = ReduceMax if call.node.op_type == "GlobalMaxPool" else Mean
    return call.builder.reduce(kind, call.x, range(2, call.x.rank), keep=True)


def _resized_axes(call: Call) -> dict[int, tuple[int, np.float32]]:
    """The new length and the scale of each axis."""
    x = call.x
    axes = [x.axis(axis) for axis in call.get("axes", range(x.rank))]
    extents = np.array([x.shape[axis] for axis in axes], np.float32)
    if call.has(3):
        sizes = np.array(call.constant(3))
        if axes[0] == 0:
            sizes[0] = call.per_sample(sizes[0])
        scales = sizes.astype(np.float32) / extents
        if (policy := call.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales[:] = scales.min() if policy == "not_larger" else scales.max()
            sizes = np.floor(scales * extents + 0.5)
    else:
        scales = call.constant(2).astype(np.float32)
        sizes = np.floor(scales * extents)
    check_size([int(size) for size in sizes])
    both = zip(axes, sizes, scales, strict=True)
    return {axis: (int(size), scale) for axis, size, scale in both if scale != 1}


def _positions(mode: str, extent: int, length: int, scale: np.float32) -> Array:
    """In single precision, as runtimes have them: nearest pixels depend on the last bit."""
    places = np.arange(length, dtype=np.float32)
    centred = (places + 0.5) / scale - 0.5
    match mode:
        case "half_pixel":
            return centred
        case "half_pixel_symmetric":
            return centred + extent / 2 * (1 - length / (scale * extent))
        case "pytorch_half_pixel":
            return centred * (length > 1)
        case "tf_half_pixel_for_nn":
            return (places + 0.5) / scale
        case "asymmetric":
            return places / scale
        case "align_corners":
            whole = abs(scale * extent - length) < 1e-3
            require(
                whole, "runtimes disagree on align_corners with this scale; give a size instead"
            )
            return places * (extent - 1) / max(length - 1, 1)
    raise Unsupported(f"{mode} is not supported")


_NEAREST: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


@reads("Resize")
def _resize(call: Call) -> View:
    """Nearest or linear, to a constant size; no cropping, and no antialiasing when it shrinks"""
    b, x, mode = call.builder, call.x, call.get("mode", "nearest")
    require(mode != "cubic", "cubic interpolation is not supported")
    axes = _resized_axes(call)
    coordinates = call.get("coordinate_transformation_mode", "half_pixel")
    require(coordinates != "tf_crop_and_resize", "cropping is not supported")
    positions = {a: _positions(coordinates, x.shape[a], *new) for a, new in axes.items()}
    if mode == "nearest":
        nearest = _NEAREST[call.get("nearest_mode", "round_prefer_floor")]
        places = {
            a: np.clip(nearest(p), 0, x.shape[a] - 1).astype(int) for a, p in positions.items()
        }
        return b.select(x, places)
    shrinks = any(scale < 1 for _, scale in axes.values())
    require(not (call.get("antialias") and shrinks), "antialiasing is not supported")
    if x.rank not in (3, 4) or min(positions, default=2) < 2:
        return images.interpolate(b, x, positions)
    moved = {axis + 3 - x.rank: along for axis, along in positions.items()}
    return _as_images(call, lambda view: images.interpolate(b, view, moved))
