"""Rounding weights so that a layer's outputs change the least, and not the weights themselves."""

import numpy as np

from radarc.ir.graph import Array
from radarc.ops import Linear

_ROWS = 6000  # output pixels that a layer is fitted on
_BLOCK = 768  # inputs whose correlations are taken together
_MIN_SHRINKAGE = 1e-4
_CLIPPINGS = np.linspace(1, 0.4, 13, dtype=np.float32)
INT4, INT8 = (-8, 7), (-127, 127)  # the codes that weights may take


def int4_scales(weights: Array) -> Array:
    """With 16 codes it pays to clip each channel's largest weights."""
    flat = weights.reshape(len(weights), -1)
    options = _CLIPPINGS[:, None] * np.abs(flat).max(axis=1).clip(1e-9) / INT4[1]
    errors = [
        np.square(np.round(flat / own[:, None]).clip(*INT4) * own[:, None] - flat).sum(axis=1)
        for own in options
    ]
    return options[np.argmin(errors, axis=0), np.arange(len(flat))]


def compensated(
    op: Linear, scales: Array, limits: tuple[int, int], inputs: Array, wanted: Array
) -> Array:
    """The weights' codes for a float op.

    `inputs` have the errors of the layers before, and `wanted` are the sums without any. First the
    weights move to take back what they can of those errors. Then they are rounded one input at a
    time, and the correlated inputs that remain make up for each rounding.
    """
    groups, total = inputs.shape[3] // op.weights.shape[3], wanted[..., 0].size
    chosen = np.sort(np.random.default_rng(0).choice(total, min(total, _ROWS), replace=False))
    places = np.unravel_index(chosen, wanted.shape[:3])
    windows = op.windows(inputs)[places].reshape(len(chosen), groups, -1, *op.kernel)
    rows = windows.transpose(1, 0, 3, 4, 2).reshape(groups, len(chosen), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)  # The bias takes the mean.
    # In steps, as (groups, inputs, outputs).
    steps = op.weights.reshape(groups, -1, rows.shape[2]).swapaxes(1, 2) / scales.reshape(
        groups, 1, -1
    )
    sums = (wanted[places] / scales).reshape(len(chosen), groups, -1).swapaxes(0, 1)
    missing = sums - sums.mean(axis=1, keepdims=True) - rows @ steps
    for start in range(0, rows.shape[2], _BLOCK):
        own, before = rows[..., start : start + _BLOCK], steps[:, start : start + _BLOCK]
        covariance, trust = _covariance(own)
        moved = np.linalg.solve(covariance, trust * (own.swapaxes(1, 2) @ missing) / len(chosen))
        codes = _rounded_in_turn(before + moved, covariance, limits)
        missing -= own @ (codes - before)
        before[:] = codes
    return steps.swapaxes(1, 2).reshape(op.weights.shape).astype(np.int8)


def _covariance(rows: Array) -> tuple[Array, Array]:
    """Ledoit and Wolf's estimate, and how far it follows the samples.

    Correlations that few samples show by chance are shrunk, so that the fit holds on others too.
    """
    (_, count, size), unit = rows.shape, np.abs(rows).max(axis=(1, 2), keepdims=True).clip(1e-20)
    rows, unit = rows / unit, unit.astype(np.float64)
    seen = (rows.swapaxes(1, 2) @ rows).astype(np.float64) / count
    level, power = np.trace(seen, axis1=1, axis2=2) / size, np.square(seen).sum(axis=(1, 2))
    lengths = np.square(rows).sum(axis=2, dtype=np.float64)
    doubt = (np.square(lengths).mean(axis=1) - power) / count
    shrinkage = doubt / (power - size * level**2).clip(1e-30)
    shrinkage = shrinkage.clip(max(_MIN_SHRINKAGE, 1 / count), 1)[:, None, None]
    plain = level.clip(1e-12)[:, None, None] * np.eye(size)
    return ((1 - shrinkage) * seen + shrinkage * plain) * unit**2, 1 - shrinkage


def _rounded_in_turn(steps: Array, covariance: Array, limits: tuple[int, int]) -> Array:
    """The strongest inputs go first, while most others can still make up for them."""
    order = np.argsort(np.einsum("gii->i", covariance), kind="stable")
    lower = np.linalg.cholesky(covariance[:, order][:, :, order])
    feedback = (lower / np.einsum("gii->gi", lower)[:, None]).swapaxes(1, 2).astype(np.float32)
    wanted = steps[:, order].astype(np.float32)
    codes, errors = np.empty_like(wanted), np.zeros_like(wanted)
    for index in reversed(range(len(order))):
        carried = feedback[:, index, None, index + 1 :] @ errors[:, index + 1 :]
        own = np.rint(wanted[:, index] + carried[:, 0]).clip(*limits)
        codes[:, order[index]], errors[:, index] = own, wanted[:, index] - own
    return codes
