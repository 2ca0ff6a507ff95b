"""ONNX's operators that move values."""

from math import prod

import numpy as np
from onnx import TensorProto

from radarc.formats import movement
from radarc.formats.arithmetic import expand
from radarc.formats.builder import View, check_size
from radarc.formats.onnx.call import Call, reads
from radarc.formats.refusal import require


@reads("Identity", "Dropout", "Cast", "CastLike")
def _identity(call: Call) -> View:
    """Dropout at inference; casts to float32"""
    if call.node.op_type == "Dropout":
        require(not call.constant(2, False), "it is in training mode; call eval() before exporting")
    like = call.operand(1) if call.node.op_type == "CastLike" else call.x
    stays_float = isinstance(like, View) or like.dtype == np.float32
    require(stays_float and call.get("to", 1) == TensorProto.FLOAT, "it casts away from float32")
    return call.x


@reads("Reshape", "Flatten", "Squeeze", "Unsqueeze")
def _reshape(call: Call) -> View:
    x = call.x
    dummy = np.broadcast_to(False, x.shape)
    match call.node.op_type:
        case "Flatten":
            shape = [prod(x.shape[: call.get("axis", 1)]), -1]
        case "Squeeze":
            shape = list(dummy.squeeze(tuple(call.integers(1, "axes", [])) or None).shape)
        case "Unsqueeze":
            shape = list(np.expand_dims(dummy, call.integers(1, "axes")).shape)
        case _:
            shape = call.constant(1).tolist()
            if shape and call.get("allowzero", 0) == 0:
                shape = [n or x.shape[axis] for axis, n in enumerate(shape)]
            if shape and shape[0] > 0 and (-1 in shape or prod(shape) != dummy.size):
                shape[0] = call.per_sample(shape[0])
    return call.builder.reshape(x, dummy.reshape(shape).shape)


@reads("Transpose")
def _transpose(call: Call) -> View:
    return call.builder.transpose(call.x, call.get("perm", range(call.x.rank)[::-1]))


@reads("Concat")
def _concat(call: Call) -> View:
    filled = [i for i in range(len(call.operands)) if 0 not in call.operand(i).shape]
    return call.builder.concat([call.view(index) for index in filled], call["axis"])


@reads("Split")
def _split(call: Call) -> list[View]:
    axis, count = call.x.axis(call.get("axis", 0)), len(call.node.output)
    length = call.x.shape[axis]
    even = np.diff(np.minimum(np.arange(count + 1) * -(-length // count), length)).tolist()
    return movement.split(call.builder, call.x, axis, call.integers(1, "split", even))


@reads("Slice")
def _slice(call: Call) -> View:
    """Constant bounds; any step"""
    x, starts, ends = call.x, call.constant(1).tolist(), call.constant(2).tolist()
    axes = map(x.axis, call.constant(3, range(len(starts))).tolist())
    steps = call.constant(4, [1] * len(starts)).tolist()
    indices = {
        axis: np.arange(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return call.builder.select(x, indices)


@reads("Pad")
def _pad(call: Call) -> View:
    """Constant, edge, reflect or wrap"""
    x, mode = call.x, call.get("mode", "constant")
    axes = map(x.axis, call.constant(3, range(x.rank)).tolist())
    margins = dict(zip(axes, call.constant(1).reshape(2, -1).T.tolist(), strict=True))
    if mode != "constant":
        require(mode in ("edge", "reflect", "wrap"), f"mode {mode!r} is not supported")
        return movement.pad_with_itself(call.builder, x, margins, mode)
    fill = float(call.constant(2, 0).item())
    require(np.isfinite(fill), "it pads with a value that is not finite")
    return movement.pad(call.builder, x, margins, fill)


@reads("Gather", "GatherND")
def _gather(call: Call) -> View:
    """Constant indices"""
    b, x, indices = call.builder, call.x, call.constant(1)
    if call.node.op_type == "Gather":
        return movement.gather(b, x, x.axis(call.get("axis", 0)), indices)
    require(not call.get("batch_dims"), "batch_dims is not supported")
    outer = x.shape[: indices.shape[-1]]
    require(np.all((indices >= np.negative(outer)) & (indices < outer)), "an index is out of range")
    flat = np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), outer, "wrap")
    rows = b.reshape(x, (prod(outer), *x.shape[len(outer) :]))
    return movement.gather(b, rows, 0, np.asarray(flat))


@reads("Expand", "Tile")
def _repeat(call: Call) -> View:
    counts = call.constant(1).tolist()
    if call.node.op_type == "Tile":
        return movement.tile(call.builder, call.x, counts)
    if len(counts) >= call.x.rank:
        counts[0] = call.per_sample(counts[0])
    check_size(counts)
    return expand(call.builder, call.x, tuple(counts))


@reads("DepthToSpace", "SpaceToDepth")
def _blocks(call: Call) -> View:
    b, block, depth_first = call.builder, call["blocksize"], call.get("mode") == "CRD"
    view = b.transpose(call.x, (0, 2, 3, 1))
    if call.node.op_type == "DepthToSpace":
        view = movement.depth_to_space(b, view, block, depth_first)
    else:
        require(not depth_first, "mode CRD is not supported")
        view = movement.space_to_depth(b, view, block)
    return b.transpose(view, (0, 3, 1, 2))
