"""What an ONNX file refers to: weights in other files, and functions that call each other."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import onnx

from radarc.containers import limit_text
from radarc.errors import InputError
from radarc.formats.limits import MAX_MODEL_BYTES, MAX_OPERATORS, Allowance


def _parts_of(message: Any, kind: type) -> Iterator[Any]:
    """Those of this kind, at any depth."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            single = hasattr(value, "DESCRIPTOR")
            for part in [value] * message.HasField(field.name) if single else value:
                if isinstance(part, kind):
                    yield part
                if not isinstance(part, onnx.TensorProto | onnx.ValueInfoProto):
                    yield from _parts_of(part, kind)


def take_in_weights(model: onnx.ModelProto, path: Path) -> None:
    """Every tensor's, or a later reader would look for the rest in the working directory."""
    folder, total = path.parent.resolve(), 0
    for tensor in _parts_of(model, onnx.TensorProto):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        given = {entry.key: entry.value for entry in tensor.external_data}
        try:
            # Not every version of ONNX sees through a link.
            file = (folder / given.get("location", "")).resolve()
            if not (file.is_relative_to(folder) and file.is_file()):
                raise ValueError(f"{given.get('location')!r} is no file in the model's folder.")
            rest = file.stat().st_size - int(given.get("offset", 0))
            total += max(int(given.get("length", 0)), 0) or max(rest, 0)
            if total > MAX_MODEL_BYTES:
                raise InputError(
                    f"{path} has weights over the limit of {limit_text(MAX_MODEL_BYTES)}. Use a "
                    "smaller model."
                )
            with warnings.catch_warnings(action="ignore"):
                onnx.external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (
            onnx.checker.ValidationError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise InputError(
                f"The weights of {path} cannot be read: {error} Keep its data file beside it."
            ) from None
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def check_expansion(model: onnx.ModelProto, path: Path) -> None:
    """Before functions are inlined: a few that each call the last one twice make billions."""
    functions = {(own.domain, own.name, own.overload): own for own in model.functions}

    def nodes(owner: Any) -> Iterable[tuple[int, int]]:
        for node in _parts_of(owner, onnx.NodeProto):
            key = (node.domain, node.op_type, node.overload)
            yield expanded(key) if key in functions else (1, node.ByteSize())

    @cache
    def expanded(key: tuple[str, str, str]) -> tuple[int, int]:
        count, size = map(sum, zip((1, 0), *nodes(functions[key]), strict=True))
        return count, size

    operators = Allowance(MAX_OPERATORS, "operators")
    contents = Allowance(2 * MAX_MODEL_BYTES, "bytes once its functions are written out")
    try:
        for count, size in nodes(model.graph):
            operators.take(count)
            contents.take(size)
    except RecursionError:
        raise InputError(f"{path} has functions that call themselves. Export it again.") from None
