"""Saying which nodes of a model cannot be compiled, and why."""

from collections.abc import Sequence

from radarc.errors import InputError

UNKNOWN = "this operator is not supported"
RECURRENT = "recurrent layers are not supported; use 1-D convolutions over time"
ATTENTION = "attention, and any matrix product of two computed tensors, is not supported"
CONTROL_FLOW = "control flow, such as the loop of a recurrent layer, is not supported"
# What NumPy and the schemas raise when a file's shapes, indices or attributes make no sense.
MALFORMED = (ValueError, IndexError, KeyError, TypeError, AttributeError, ArithmeticError)
_SHOWN = 60


class Unsupported(Exception):  # noqa: N818
    """Why one node cannot be compiled."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def reason_for(error: Exception) -> str:
    if isinstance(error, Unsupported):
        return str(error)
    return f"its operands or attributes are not valid ({error})"


class UnsupportedModelError(InputError):
    """`problems` has a line for each node that cannot be compiled."""

    def __init__(self, problems: Sequence[str]) -> None:
        lines = [f"  {problem}" for problem in problems[:_SHOWN]]
        if len(problems) > _SHOWN:
            lines.append(f"  and {len(problems) - _SHOWN} more; `radarc inspect` lists them all")
        remedy = "Replace those parts, or run them outside the model. docs/ops.md lists what works."
        super().__init__("\n".join(["Cannot compile this model:", *lines, remedy]))
        self.problems = list(problems)
