"""One layer as its C kernel sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from radarc.fixedpoint import Ints
from radarc.ir.graph import Array, Quantization, Tensor
from radarc.target import Isa


@dataclass(frozen=True)
class Input:
    """Among a kernel's fields: the address of the tensor that holds this input."""

    index: int = 0


@dataclass(frozen=True)
class Access:
    """How a kernel reads one input."""

    height: int  # the rows that it must come in
    rows: Callable[[int], range]  # for an output row
    span: range | None = None  # With this, it reads zeros around the image. In values of a row.
    slack: int = 0  # values that it may read past those, and ignores


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str  # of the C's struct; its function is NAME_row, in op_NAME.h
    height: int  # of the output
    accesses: Sequence[Access]
    fields: Mapping[str, Any]
    constants: Mapping[str, Array] = field(default_factory=dict)  # each is a field too
    records: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)  # by C type
    spill: int = 0  # values that it may write past a row's end
    specialised: bool = True  # It is compiled once for each layer, with the fields as constants.
    pointers: int = 1  # to input rows, that it keeps on the stack
    workspace: int = 0  # bytes


def same_row(y: int) -> range:
    return range(y, y + 1)


def first_row(y: int) -> range:
    return range(1)


def height_of(tensor: Tensor) -> int:
    return tensor.shape[1] if len(tensor.shape) == 4 else 1


def stored(code: int, q: Quantization, isa: Isa) -> int:
    """A code as the scratch holds it."""
    return code + 128 * (isa.unsigned and q.bits == 8)


def factor(mantissa: Ints, exponent: Ints) -> dict[str, int]:
    """The C's `factor`."""
    shift = int(exponent)
    return {"gain": 1 << max(shift, 0), "multiplier": int(mantissa), "exponent": min(shift, 0)}
