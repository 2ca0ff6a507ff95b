"""The operators that a .pt2 file may call, and a first run that checks each call beforehand."""

import operator
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils.flop_counter import FlopCounterMode

from radarc.formats import refusal
from radarc.formats.limits import MAX_MACS, MAX_VALUES, Allowance
from radarc.formats.refusal import require

_ON_SIZES = {"add", "sub", "mul", "floordiv", "truediv", "mod", "neg", "getitem"}
_REACH_OUTSIDE = "file|save|load|print|warn|seed|^set_|^set$|storage"
# These trust their caller with raw memory, and no exported network has them.
_UNCHECKED = (
    "sparse|backward|nested|mkldnn|nnpack|fbgemm|cudnn|miopen|^_test|^_foreach|^_fused|^resize|"
    "^_resize|_reshape_alias|^_unsafe_(?!view$|index$)"
)
_ITEMS = (torch.ops.aten.item.default, torch.ops.aten._local_scalar_dense.default)


def find_operator(target: str) -> Callable[..., Any]:
    if found := re.fullmatch(r"_operator\.(\w+)", target):
        require(found[1] in _ON_SIZES, refusal.UNKNOWN)
        return getattr(operator, found[1])
    found = re.fullmatch(r"torch\.ops\.aten\.(_?[a-z]\w*)\.([A-Za-z]\w*)", target)
    require(found and not re.search(f"{_REACH_OUTSIDE}|{_UNCHECKED}", found[1]), refusal.UNKNOWN)
    assert found
    packet = getattr(torch.ops.aten, found[1])
    require(found[2] in packet.overloads(), refusal.UNKNOWN)
    function = getattr(packet, found[2])
    # The others are TorchScript's built-ins, on lists and strings.
    require(torch._C._dispatch_has_kernel(function.name()), refusal.UNKNOWN)
    return function


def _without_values(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    return torch.device("meta") if isinstance(value, torch.device) else value


def _check_enumerations(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> None:
    """PyTorch takes any integer for a type or a layout, and crashes on one that is none."""
    arguments = function._schema.arguments
    values = {**dict(zip((own.name for own in arguments), given, strict=False)), **named}
    for argument in arguments:
        if re.search("ScalarType|Layout|MemoryFormat", str(argument.real_type)):
            is_number = isinstance(values.get(argument.name), int)
            require(not is_number, f"the {argument.name} of '{function}' is not valid")


class Rehearsal:
    """Makes each call on shapes alone first, which shows its size and most operands that misfit."""

    def __init__(self) -> None:
        # The example is a whole batch.
        self._values = Allowance(2 * MAX_VALUES, "computed values")
        self._macs = Allowance(MAX_MACS, "multiplications")

    def __call__(self, function: Any, /, *given: Any, **named: Any) -> Any:
        if function.__module__ == "_operator":
            numbers = all(isinstance(own, int | float) and abs(own) < 2**63 for own in given)
            require(
                numbers or function is operator.getitem, "it does arithmetic on what is no size"
            )
        elif function not in _ITEMS:
            _check_enumerations(function, given, named)
            shaped, keywords = pytree.tree_map(_without_values, (given, named))
            if any(own.name == "device" and own.kwarg_only for own in function._schema.arguments):
                keywords["device"] = torch.device("meta")
            try:
                with FlopCounterMode(display=False) as counter:
                    results = pytree.tree_leaves(function(*shaped, **keywords))
            except NotImplementedError:
                raise refusal.Unsupported(f"'{function}': {refusal.UNKNOWN}") from None
            self._macs.take(counter.get_total_flops() // 2)
            self._values.take(sum(own.numel() for own in results if torch.is_tensor(own)))
        return function(*given, **named)
