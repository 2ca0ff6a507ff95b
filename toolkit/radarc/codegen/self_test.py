"""What the on-board self-test must find, computed by the NumPy reference."""

import zlib
from dataclasses import dataclass
from math import prod

import numpy as np

from radarc.dsp.base import Spec
from radarc.dsp.frontend import windows
from radarc.dsp.head import Head, measure_windows
from radarc.ir.graph import Array, Graph

_TESTED_MACS = 20_000_000


@dataclass(frozen=True)
class SelfTest:
    checksum: int
    errors: tuple[int, ...] = ()
    rounds: int = 1
    multiplier = 2654435761
    ramp, drift = 20, 4


def _noise(count: int) -> Array:
    mixed = np.arange(count, dtype=np.uint32) * np.uint32(SelfTest.multiplier)
    return (mixed ^ mixed >> 15) * np.uint32(SelfTest.multiplier) >> 24


def network_self_test(graph: Graph) -> SelfTest:
    # A small network needs many inputs before a rare misrounding shows in its outputs.
    rounds = int(np.clip(_TESTED_MACS // (graph.macs + sum(t.size for t in graph.inputs)), 2, 64))
    sizes = [tensor.nbytes for tensor in graph.inputs]
    codes = (_noise(rounds * sum(sizes)) - 128).astype(np.int8).reshape(rounds, -1)
    parts = zip(graph.inputs, np.split(codes, np.cumsum(sizes)[:-1], axis=1), strict=True)
    outputs = graph.predict(
        {t.name: part.copy().view(t.q.dtype).reshape(-1, *t.shape[1:]) for t, part in parts}
    )
    joined = np.hstack([v.reshape(rounds, -1).copy().view(np.int8) for v in outputs.values()])
    return SelfTest(zlib.crc32(joined.tobytes()), rounds=rounds)


def pipeline_self_test(spec: Spec, graph: Graph, head: Head) -> SelfTest:
    rx, chirps, samples = spec.radar.frame_shape
    shape = (spec.window_frames, chirps, samples, rx)
    chirp = np.arange(spec.window_frames * chirps).reshape(-1, chirps, 1, 1)
    echo = (np.arange(samples)[:, None] * SelfTest.ramp + chirp // SelfTest.drift) % 256
    counts = (1500 + 2 * echo).astype(np.uint16) + (_noise(prod(shape)) // 8).astype(
        np.uint16
    ).reshape(shape)
    (window,) = windows(spec, np.moveaxis(counts, -1, 1))
    (errors,) = measure_windows(spec, head, graph.predict, [window]).tolist()
    return SelfTest(zlib.crc32(window.images.tobytes()), tuple(errors))
