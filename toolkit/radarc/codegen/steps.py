"""What a network is lowered to: steps that each make one tensor, a row at a time."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from radarc.codegen.kernels.kernel import Access, Kernel, height_of
from radarc.ir.graph import Array, Node, Shape, Tensor
from radarc.ops import Reshape

_MAX_PRODUCT = 1 << 30


@dataclass(eq=False)
class Buffer:
    """The C's `tensor`, in bytes. Lowering settles the margins, and scheduling the rest."""

    tensor: Tensor
    height: int
    spill: int = 0  # after each row, where a vector may be written whole
    left: int = 0
    right: int = 0
    slack: int = 0  # after the last row, where a vector may be read whole
    has_zero_row: bool = False
    ring: int = 0
    offset: int = 0
    trace: int = 0
    life: tuple[int, int] = (0, 0)  # its first and last use, counted in rows of all the steps

    @property
    def row_bytes(self) -> int:
        return self.tensor.nbytes // self.height

    @property
    def pitch(self) -> int:
        return self.left + self.row_bytes + max(self.right, self.spill)

    def size_for(self, ring: int) -> int:
        return (ring + self.has_zero_row) * self.pitch + self.slack

    @property
    def size(self) -> int:
        return self.size_for(self.ring)


@dataclass(frozen=True)
class Port:
    """An input or output of the network, and its field in the C API."""

    tensor: Tensor
    field: str


@dataclass(eq=False)
class Read:
    """A step's use of another step's rows."""

    source: Step
    access: Access
    height: int  # the reader's
    pulls: bool = False  # The reader has the source make rows as they are needed.

    @cached_property
    def spans(self) -> Array:
        """For each of the reader's rows: the first row that it reads, and the one past the last."""
        return np.array([(r.start, r.stop) for r in map(self.access.rows, range(self.height))])

    @cached_property
    def needs(self) -> tuple[int, int, int]:
        """(a, b, c): row y can be made once (a * y + b) / c rows of the source exist."""
        rows, y = self.source.output.height, np.arange(self.height)
        # A layer's zero row is written along with its first row.
        stops = np.clip(self.spans[:, 1], int(self.access.span is not None), rows)
        trend = (self.spans[-1, 1] - self.spans[0, 1]) / max(self.height - 1, 1)
        slopes = [Fraction(round(c * max(trend, 0)), c) for c in range(1, 9)]
        slopes += [Fraction(0), Fraction(1), Fraction(rows, self.height)]

        def line(slope: Fraction) -> tuple[int, int, int]:
            a, c = slope.as_integer_ratio()
            return a, int(np.max((c * stops - a * y)[stops > 0])), c

        def surplus(a: int, b: int, c: int) -> int:
            return int(np.clip((a * y + b) // c, 0, rows).sum())

        lines = [
            line(s)
            for s in slopes
            if s.numerator * self.height + s.denominator * rows < _MAX_PRODUCT
        ]
        return min(lines, key=lambda found: surplus(*found))


@dataclass(eq=False)
class Step:
    """Without a kernel it loads an input of the network, or a constant."""

    label: str
    output: Buffer
    kernel: Kernel | None = None
    reads: list[Read] = field(default_factory=list)
    nodes: tuple[Node, ...] = ()
    table: Array | None = None  # indexed by the stored byte
    input_field: str = ""
    values: Array | None = None
    ports: list[Port] = field(default_factory=list)  # the outputs that this tensor is
    symbol: str = ""

    @property
    def name(self) -> str:
        return self.nodes[0].output.name if self.nodes else self.output.tensor.name

    @property
    def description(self) -> str:
        parts = [n.op.describe(n) for n in self.nodes if not isinstance(n.op, Reshape)]
        return f"{self.name}: {', then '.join(parts) or self.label}."

    @property
    def shape(self) -> Shape:
        """As the layer makes it, before any flattening that follows."""
        made = self.output.tensor
        return self.nodes[0].output.shape if self.nodes and height_of(made) == 1 else made.shape

    @property
    def constants(self) -> dict[str, Array]:
        own = {"table": self.table, "values": self.values}
        found = dict(self.kernel.constants) if self.kernel else {}
        return found | {name: values for name, values in own.items() if values is not None}

    @property
    def constant_bytes(self) -> int:
        return sum(values.nbytes for values in self.constants.values())
