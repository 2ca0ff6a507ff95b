"""The largest model that radarc opens."""

from pathlib import Path

import numpy as np

from radarc.containers import limit_text
from radarc.errors import InputError
from radarc.ir.graph import Node
from radarc.ops import Reshape, Select

MAX_MODEL_BYTES = 1 << 29
MAX_OPERATORS = 10_000
MAX_VALUES = 1 << 28  # of all its weights, and again of all that it computes
MAX_ROWS = 1 << 20  # of all that it computes; planning rehearses each
MAX_PLACES = 1 << 22  # along the axes of all its slices, paddings and resizings
MAX_MACS = 1 << 38


class Allowance:
    """For something of which a few bytes of a file can ask for any amount."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._left, self._what = limit, limit, what

    def take(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise InputError(
                f"The model is over the limit of {self._limit:,} {self._what}. Use a smaller one."
            )


class Demands:
    """What the nodes of a graph need in all."""

    def __init__(self) -> None:
        self._operators = Allowance(MAX_OPERATORS, "operators")
        self._weights = Allowance(MAX_VALUES, "weights")
        self._values = Allowance(MAX_VALUES, "computed values")
        self._rows = Allowance(MAX_ROWS, "computed rows")
        self._places = Allowance(MAX_PLACES, "places in slices, paddings and resizings")
        self._macs = Allowance(MAX_MACS, "multiplications")

    def add(self, node: Node) -> None:
        self._operators.take(max(len(node.inputs) - 1, 1))
        self._weights.take(sum(v.size for v in vars(node.op).values() if isinstance(v, np.ndarray)))
        self._macs.take(node.op.macs(node))
        if isinstance(node.op, Select):
            self._places.take(sum(node.output.shape[1:]))
        if not isinstance(node.op, Reshape):
            self._values.take(node.output.size)
            self._rows.take(node.output.shape[1] if len(node.output.shape) == 4 else 1)


def check_model_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check its path.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} is over the limit of {limit_text(MAX_MODEL_BYTES)} for a model. Use a smaller "
            "one."
        )
