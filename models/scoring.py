"""A head's values on windows, and the thresholds that those give."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.ir.graph import Array, Graph, Quantization

PIXELS = Quantization(*Spec.pixel)
_PIXELS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Scorer:
    """A network in any form, behind its front end."""

    spec: Spec
    predict: Callable[[Mapping[str, Array]], Mapping[str, Array]]
    input_names: Collection[str]
    in_float: bool

    @classmethod
    def of(cls, spec: Spec, graph: Graph) -> Scorer:
        names = [tensor.name for tensor in graph.inputs]
        return cls(spec, graph.predict, names, graph.inputs[0].quantization is None)

    def inputs(self, images: Array) -> dict[str, Array]:
        if self.in_float:
            images = Quantization(*self.spec.pixel).decode(images).astype(np.float32)
        return {n: v for n, v in self.spec.as_inputs(images).items() if n in self.input_names}

    def values(self, head: Head, images: Array) -> Array:
        if not len(images):
            return np.zeros((0, len(head.value_names)), np.int64)
        step = max(_PIXELS_AT_ONCE // images[0].size, 1)
        batches = (self.inputs(images[at : at + step]) for at in range(0, len(images), step))
        return np.concatenate([head.measure({**own, **self.predict(own)}) for own in batches])


def accepting_threshold(errors: Array, share: float) -> int:
    """The least error that accepts this share of them."""
    return int(np.ceil(np.quantile(errors, share, method="inverted_cdf")))
