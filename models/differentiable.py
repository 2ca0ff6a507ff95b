"""A float graph's ops in PyTorch, for their gradients. Tensors keep the graph's layout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from radarc import ops
from radarc.ir.graph import Node
from radarc.ops.limits import UNLIMITED, Limits
from radarc.ops.resize import neighbours
from radarc.ops.window import Pair, span

_NUDGE = 1e-2
_BINARY: dict[type, Callable[..., torch.Tensor]] = {
    ops.Add: torch.add,
    ops.Subtract: torch.sub,
    ops.Multiply: torch.mul,
    ops.Maximum: torch.maximum,
    ops.Minimum: torch.minimum,
    ops.PRelu: lambda x, slope: torch.where(x < 0, x * slope, x),
}
_REDUCTIONS: dict[type, Callable[..., torch.Tensor]] = {
    ops.Sum: torch.sum,
    ops.Mean: torch.mean,
    ops.ReduceMax: torch.amax,
}


def with_value(values: Any, gradient_of: torch.Tensor) -> torch.Tensor:
    """Exactly these values, through which the other tensor's gradient flows."""
    own = torch.as_tensor(values, dtype=torch.float32).reshape(gradient_of.shape)
    return own + (gradient_of - gradient_of.detach())


def _limited(x: torch.Tensor, limits: Limits) -> torch.Tensor:
    return x if limits == UNLIMITED else x.clamp(*limits)


def _cropped(x: torch.Tensor, start: Pair, size: Pair, outside: float = 0) -> torch.Tensor:
    """Channels first. The rectangle may reach beyond the images."""
    bottom, right = (start[axis] + size[axis] - x.shape[2 + axis] for axis in (0, 1))
    margins = (-start[1], right, -start[0], bottom)
    if max(margins) > 0:
        x = functional.pad(x, [max(margin, 0) for margin in margins], value=outside)
    top, left = (max(first, 0) for first in start)
    return x[:, :, top : top + size[0], left : left + size[1]]


def _window_area(op: ops.Conv | ops.Pool, x: torch.Tensor, outside: float = 0) -> torch.Tensor:
    gaps = op.dilation if isinstance(op, ops.Conv) else (1, 1)
    rows, columns = (
        (op.size[axis] - 1) * op.stride[axis] + span(op.kernel[axis], gaps[axis]) for axis in (0, 1)
    )
    return _cropped(x.movedim(3, 1), (-op.padding[0], -op.padding[1]), (rows, columns), outside)


def linear(node: Node, x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    op = node.op
    assert isinstance(op, ops.Linear)
    if not isinstance(op, ops.Conv):
        full = functional.conv_transpose2d(x.movedim(3, 1), weights.movedim(3, 0), None, op.stride)
        sums = _cropped(full, op.padding, op.size).movedim(1, 3) + bias
    elif op.is_dense(node):
        sums = functional.linear(x, weights.flatten(1), bias)
    else:
        geometry = op.stride, 0, op.dilation, op.groups(node)
        area = _window_area(op, x)
        sums = functional.conv2d(area, weights.movedim(3, 1), bias, *geometry).movedim(1, 3)
    return _limited(sums, op.limits)


def unweighted(node: Node, *inputs: torch.Tensor) -> torch.Tensor:
    x = inputs[0]
    match op := node.op:
        case ops.Clip(limits):
            return _limited(x, limits)
        case ops.LeakyRelu(alpha):
            return functional.leaky_relu(x, alpha)
        case ops.Unary():
            at = x.detach().numpy()
            slope = (op.run_float(at + _NUDGE) - op.run_float(at - _NUDGE)) / (2 * _NUDGE)
            return with_value(op.run_float(at), x * torch.from_numpy(np.nan_to_num(slope)))
        case ops.Binary(limits):
            return _limited(_BINARY[type(op)](*inputs), limits)
        case ops.Reduce(axes):
            return _REDUCTIONS[type(op)](x, axes, keepdim=True)
        case ops.MaxPool(kernel, stride):
            return functional.max_pool2d(_window_area(op, x, -math.inf), kernel, stride).movedim(
                1, 3
            )
        case ops.AveragePool(kernel, stride):
            sums, counts = (
                functional.avg_pool2d(_window_area(op, own), kernel, stride)
                for own in (x, torch.ones_like(x[:1]))
            )
            return (sums / counts).movedim(1, 3)
        case ops.Softmax(beta):
            return torch.softmax(beta * x, -1)
        case ops.Reshape(shape):
            return x.reshape(-1, *shape[1:])
        case ops.Transpose(axes):
            return x.permute(axes)
        case ops.Concat(axis):
            return torch.cat(inputs, axis)
        case ops.Select():
            for axis, index in enumerate(op.taken, 1):
                x = x.index_select(axis, torch.tensor(index))
            return functional.pad(x, np.ravel(op.margins[::-1]).tolist(), value=op.fill)
        case ops.Bilinear(size):
            for axis, length in enumerate(size, 1):
                places = neighbours(op.positions(x.shape[axis], length), x.shape[axis])
                before, after, share = map(torch.from_numpy, places)
                share = share.float().reshape(-1, *[1] * (3 - axis))
                x = torch.lerp(x.index_select(axis, before), x.index_select(axis, after), share)
            return x
    raise TypeError(f"{op.kind} has no gradient")
