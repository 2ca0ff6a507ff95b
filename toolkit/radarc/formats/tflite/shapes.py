"""TFLite's operators that move values."""

from math import prod

import numpy as np

from radarc.formats import movement
from radarc.formats.arithmetic import expand
from radarc.formats.builder import View
from radarc.formats.refusal import require
from radarc.formats.tflite.call import Call, quantization_of, reads
from radarc.formats.tflite.layers import same_scale
from radarc.formats.tflite.schema import stored_values
from radarc.ops.limits import UNLIMITED


@reads("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(call: Call) -> View:
    """Shape arithmetic before them is dropped"""
    if call.name == "RESHAPE" and call.has(1):
        wanted = stored_values(call.model, call.tensor(1))
        if wanted is not None and wanted.dtype == np.int32 and wanted.ndim == 1:
            lengths = np.broadcast_to(False, call.x.shape).reshape(wanted.tolist()).shape
            require(lengths == call.shape, "its output's shape does not follow from its inputs")
    return call.builder.reshape(call.x, call.shape)


@reads("TRANSPOSE")
def _transpose(call: Call) -> View:
    return call.builder.transpose(call.x, call.constant(1).tolist())


@reads("CONCATENATION", "PACK")
def _concat(call: Call) -> View:
    b, axis = call.builder, call.option("axis") % len(call.shape)
    require(call.limits == UNLIMITED, "TFLite Micro has no fused activation for it")
    views = [same_scale(call, call.view(index)) for index in range(len(call.operator.inputs))]
    if call.name == "PACK":
        views = [b.reshape(view, (*view.shape[:axis], 1, *view.shape[axis:])) for view in views]
    return b.concat(views, axis)


@reads("SPLIT", "SPLIT_V", "UNPACK")
def _split(call: Call) -> list[View]:
    b, count = call.builder, len(call.operator.outputs)
    x = call.view(int(call.name == "SPLIT"))
    if call.name == "SPLIT_V":
        axis, sizes = x.axis(call.constant(2).item()), call.constant(1).tolist()
        rest = x.shape[axis] - sum(sizes) - 1
        return movement.split(b, x, axis, [rest if size < 0 else size for size in sizes])
    axis = x.axis(call.constant(0).item() if call.name == "SPLIT" else call.option("axis"))
    parts = movement.split(b, x, axis, [x.shape[axis] // count] * count)
    return [b.reshape(part, call.shape) for part in parts]


@reads("SLICE", "STRIDED_SLICE")
def _slice(call: Call) -> View:
    """Constant bounds; no ellipsis and no new axes"""
    x, starts, ends = call.x, call.constant(1).tolist(), call.constant(2).tolist()
    require(
        not call.option("ellipsisMask") and not call.option("newAxisMask"),
        "its masks are not supported",
    )
    require(not call.option("offset"), "its ends are offsets")
    indices = {}
    for axis, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if call.name == "SLICE":
            part = slice(start, None if end < 0 else start + end)
        elif call.option("shrinkAxisMask") >> axis & 1:
            start = 0 if call.option("beginMask") >> axis & 1 else start
            part = slice(start, start + 1 or None)
        else:
            start = None if call.option("beginMask") >> axis & 1 else start
            end = None if call.option("endMask") >> axis & 1 else end
            part = slice(start, end, int(call.constant(3)[axis]))
        indices[axis] = np.arange(x.shape[axis])[part]
    return call.builder.reshape(call.builder.select(x, indices), call.shape)


@reads("PAD", "PADV2", "MIRROR_PAD")
def _pad(call: Call) -> View:
    b, margins = call.builder, dict(enumerate(call.constant(1).tolist()))
    if call.name == "MIRROR_PAD":
        mode = "symmetric" if call.option("mode") else "reflect"
        return movement.pad_with_itself(b, call.x, margins, mode)
    fill = call.constant(2).ravel() if call.has(2) else np.zeros(1)
    if call.has(2) and call.result:
        require(quantization_of(call.tensor(2)) == call.result, "its constant has another scale")
        fill = call.result.decode(fill)
    require(np.isfinite(fill).all(), "it pads with a value that is not finite")
    return movement.pad(b, same_scale(call, call.x), margins, float(fill.item()))


@reads("GATHER", "REVERSE_V2")
def _gather(call: Call) -> View:
    """Constant indices. Also a constant table, indexed by an int8 tensor plus 128"""
    x = call.x
    if call.name == "REVERSE_V2":
        axes = map(x.axis, call.constant(1).ravel().tolist())
        return call.builder.select(x, {axis: np.arange(x.shape[axis])[::-1] for axis in axes})
    require(not call.option("batchDims"), "batch_dims is not supported")
    return movement.gather(call.builder, x, x.axis(call.option("axis")), call.constant(1))


@reads("BROADCAST_TO", "TILE")
def _repeat(call: Call) -> View:
    if call.name == "BROADCAST_TO":
        return expand(call.builder, call.x, call.shape)
    return movement.tile(call.builder, call.x, call.constant(1).tolist())


@reads("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(call: Call) -> View:
    work = movement.depth_to_space if call.name == "DEPTH_TO_SPACE" else movement.space_to_depth
    return work(call.builder, call.x, call.option("blockSize"))


@reads("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def _phases(call: Call) -> View:
    """As TensorFlow spells some dilated convolutions"""
    b, x, blocks = call.builder, call.x, call.constant(1).tolist()
    count, margins = len(blocks), dict(enumerate(call.constant(2).tolist(), 1))
    rest = range(1 + 2 * count, x.rank + count)
    if call.name == "SPACE_TO_BATCH_ND":
        x = movement.pad(b, x, margins)
        pairs = [
            n for extent, k in zip(x.shape[1:], blocks, strict=False) for n in (extent // k, k)
        ]
        axes = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *rest)
        return movement.rearrange(
            b, x, (x.shape[0], *pairs, *x.shape[1 + count :]), axes, call.shape
        )
    batch = x.shape[0] // prod(blocks)
    axes = (count, *(a for axis in range(count) for a in (count + 1 + axis, axis)), *rest)
    shape = (batch, *np.multiply(x.shape[1 : 1 + count], blocks), *x.shape[1 + count :])
    x = movement.rearrange(b, x, (*blocks, batch, *x.shape[1:]), axes, shape)
    return movement.pad(
        b, x, {axis: (-before, -after) for axis, (before, after) in margins.items()}
    )
