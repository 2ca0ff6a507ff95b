"""A file from `torch.export.save`, as a module.

PyTorch's own loader unpickles and evaluates parts of the file. This reads only its JSON and its raw
weights, and calls only ATen's tensor operators.
"""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import torch
from torch import nn

from radarc.containers import Archive, open_archive
from radarc.errors import InputError
from radarc.formats import refusal
from radarc.formats.limits import MAX_MODEL_BYTES, MAX_OPERATORS, MAX_VALUES, Allowance
from radarc.formats.refusal import require
from radarc.frameworks.aten import Rehearsal, find_operator
from radarc.frameworks.pytorch import TorchModel
from radarc.ir.graph import MAX_TENSOR_SIZE

_DTYPES = dict(
    enumerate(("uint8", "int8", "int16", "int32", "int64", "half", "float", "double"), 1)
)
_DTYPES[12] = "bool"
_MAX_JSON_BYTES, _MAX_DEPTH = 1 << 26, 100
_REFUSED = {r"lstm|gru|rnn_": refusal.RECURRENT, "attention": refusal.ATTENTION}
_NO_GRAD = "torch.ops.higher_order.wrap_with_set_grad_enabled"
_PLAIN = {"as_int", "as_ints", "as_float", "as_floats", "as_bool", "as_bools", "as_string"}


def _value(argument: dict[str, Any], values: dict[str, Any]) -> Any:
    ((kind, content),) = argument.items()
    match kind:
        case _ if kind in _PLAIN:
            return float(content) if kind == "as_float" else content
        case "as_tensor" | "as_name":
            return values[content if kind == "as_name" else content["name"]]
        case "as_tensors":
            return [values[tensor["name"]] for tensor in content]
        case "as_sym_int" | "as_sym_float" | "as_sym_bool" | "as_optional_tensor":
            return _value(content, values)
        case "as_sym_ints" | "as_sym_floats" | "as_optional_tensors":
            return [_value(item, values) for item in content]
        case "as_scalar_type":
            return getattr(torch, _DTYPES[content])
        case "as_device":
            return torch.device("cpu")
        case "as_layout":
            return torch.strided
        case "as_memory_format":
            return torch.contiguous_format
    if kind != "as_none":
        raise ValueError(f"an argument of kind {kind} is not supported")
    return None


def _bind(outputs: list[dict[str, Any]], result: Any, values: dict[str, Any]) -> None:
    for output, value in zip(
        outputs, [result] if len(outputs) == 1 else result or (), strict=False
    ):
        ((kind, content),) = output.items()
        if kind == "as_tensors":
            values.update(zip((tensor["name"] for tensor in content), value, strict=True))
        elif kind != "as_none":
            values[content.get("name") or content["as_name"]] = value


def _inlined(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The nodes, with a `torch.no_grad()` block as those inside it. Their names are all unique."""

    def copies(sources: list[Any], results: list[Any]) -> Iterator[dict[str, Any]]:
        for source, result in zip(sources, results, strict=True):
            given = [{"name": "self", "arg": source}]
            yield {"target": "torch.ops.aten.alias.default", "inputs": given, "outputs": [result]}

    for node in graph["nodes"]:
        if node["target"] != _NO_GRAD:
            yield node
            continue
        _, block, *operands = (argument["arg"] for argument in node["inputs"])
        inner = block["as_graph"]["graph"]
        yield from copies(operands, inner["inputs"])
        yield from _inlined(inner)
        yield from copies(inner["outputs"], node["outputs"])


class _Program(nn.Module):
    def __init__(self, described: dict[str, Any], stored: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.input_names: list[str] = []
        self._stored: dict[str, str] = {}
        for spec in described["signature"]["input_specs"]:
            ((kind, own),) = spec.items()
            if kind == "user_input":
                self.input_names.append(own["arg"]["as_tensor"]["name"])
            elif kind != "constant_input":  # The nodes hold such a value themselves.
                name = own[f"{kind}_name"]
                self._stored[own["arg"]["name"]] = self._register(name, stored[name])
        specs = described["signature"]["output_specs"]
        self._outputs = [spec["user_output"]["arg"] for spec in specs if "user_output" in spec]
        self._nodes, problems = [], []
        self.refused: list[str] = []
        operators = Allowance(MAX_OPERATORS, "operators")
        for node in _inlined(described["graph"]):
            operators.take(1)
            self.refused += [
                f"{node['target']!r}: {reason}"
                for pattern, reason in _REFUSED.items()
                if re.search(pattern, node["target"])
            ]
            try:
                flags = {a["name"]: a["arg"].get("as_bool") for a in node["inputs"]}
                training = flags.get("training") or flags.get("train")
                self._nodes.append((find_operator(node["target"]), node))
                require(not training, "it is in training mode; call eval() before exporting")
            except (refusal.Unsupported, AttributeError) as error:
                problems.append(f"{node['target']!r}: {refusal.reason_for(error)}")
        if problems:
            raise refusal.UnsupportedModelError([*self.refused, *problems])

    def _register(self, name: str, tensor: torch.Tensor) -> str:
        """Under a name that is safe in the code that the exporter generates."""
        *path, last = (re.sub(r"\W", "_", part, flags=re.ASCII) for part in name.split("."))
        require(len(path) < _MAX_DEPTH, "a weight's name has too many parts")
        owner: nn.Module = self
        for part in path:
            if not hasattr(owner, part):
                owner.add_module(part, nn.Module())
            owner = owner.get_submodule(part)
        owner.register_buffer(last, tensor)
        return ".".join([*path, last])

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.run(inputs, lambda function, *given, **named: function(*given, **named))

    def run(
        self, inputs: Sequence[torch.Tensor], call: Callable[..., Any]
    ) -> tuple[torch.Tensor, ...]:
        values = {name: self.get_buffer(place) for name, place in self._stored.items()}
        values.update(zip(self.input_names, inputs, strict=True))
        for function, node in self._nodes:
            given = [(a["name"], a.get("kind"), _value(a["arg"], values)) for a in node["inputs"]]
            keywords = {name: value for name, kind, value in given if kind == 2}
            result = call(function, *(value for _, kind, value in given if kind != 2), **keywords)
            _bind(node["outputs"], result, values)
        return tuple(_value(output, values) for output in self._outputs)


def _lengths(sizes: list[dict[str, Any]]) -> list[int]:
    """An axis that was left open takes the length that it had when the model was exported."""
    return [int((s["as_expr"]["hint"] if "as_expr" in s else s)["as_int"]) for s in sizes]


def _stored_tensors(archive: Archive, root: str) -> dict[str, torch.Tensor]:
    tensors, weights = {}, Allowance(MAX_VALUES, "weights")
    read = cache(archive.read)  # Weights may share their bytes.
    for kind in ("weights", "constants"):
        folder = f"{root}/data/{kind}"
        config = json.loads(archive.read(f"{folder}/model_{kind}_config.json", _MAX_JSON_BYTES))[
            "config"
        ]
        for name, entry in config.items():
            require(not entry["use_pickle"], f"{name!r} is pickled; use plain tensors for weights")
            meta, data = entry["tensor_meta"], read(f"{folder}/{entry['path_name']}")
            dtype = getattr(torch, _DTYPES[meta["dtype"]])
            flat = torch.frombuffer(data or bytearray(8), dtype=dtype)
            offset = meta["storage_offset"]["as_int"]
            view = flat.as_strided(_lengths(meta["sizes"]), _lengths(meta["strides"]), offset)
            weights.take(view.numel())
            tensors[name] = view.clone()
    return tensors


def _input_names(described: dict[str, Any], stored: list[str]) -> list[str]:
    """The graph has them in lower case."""
    arguments = described["module_call_graph"][0]["signature"].get("forward_arg_names") or []
    spelt = {name.lower(): name for name in arguments}
    return [spelt.get(name, name) for name in stored]


def _output_names(described: dict[str, Any], count: int) -> list[str]:
    _, tree = json.loads(described["module_call_graph"][0]["signature"]["out_spec"])
    keys = json.loads(tree["context"]) if tree["type"] == "builtins.dict" else []
    if len(keys) == count:
        return list(map(str, keys))
    return ["output"] if tree["type"] is None else []


def load_pt2(path: Path) -> TorchModel:
    try:
        with open_archive(path, MAX_MODEL_BYTES) as archive:
            root = next(iter(archive.sizes)).split("/")[0]
            text = archive.read(f"{root}/models/model.json", _MAX_JSON_BYTES)
            described = json.loads(text)["graph_module"]
            program = _Program(described, _stored_tensors(archive, root))
        metas = [described["graph"]["tensor_values"][name] for name in program.input_names]
        shapes = [torch.Size(_lengths(meta["sizes"])) for meta in metas]
        require(
            sum(map(prod, shapes)) <= 2 * MAX_TENSOR_SIZE,
            "an input is over the limit",
        )
        require(
            all(_DTYPES[meta["dtype"]] == "float" for meta in metas), "its inputs must be float32"
        )
        inputs = _input_names(described, program.input_names)
        outputs = _output_names(described, len(described["signature"]["output_specs"]))
        require(all(isinstance(name, str) for name in inputs), "an input has no name")
        example = tuple(map(torch.zeros, shapes))
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program.run([tensor.clone() for tensor in example], Rehearsal())
    except refusal.Unsupported as reason:
        raise refusal.UnsupportedModelError([f"the model: {reason}"]) from None
    except (RuntimeError, AssertionError, *refusal.MALFORMED) as error:
        raise InputError(
            f"{path} is damaged, or from a PyTorch before 2.9 ({error!r}). "
            "Save it again with torch.export.save."
        ) from None
    return TorchModel(program, example, inputs, outputs, program.refused)
