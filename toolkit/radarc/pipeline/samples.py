"""--data for a plain network: typical inputs, with samples along the first axis."""

import io
import re
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from radarc.containers import NPY_MAGIC, is_npy, open_archive, read_npy_header
from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Shape, Tensor

MAX_DATA_BYTES = 1 << 31
_REMEDY = "Save typical inputs with numpy.save, or with numpy.savez by input name."
_NO_ARRAYS = f"is damaged, or holds something other than arrays. {_REMEDY}"
_HEADER_BYTES = 1 << 16
type Samples = dict[
    str, Array
]  # An array that came without a name has the name "arr_0", as in NumPy.


def read_samples(data: Any) -> Samples:
    """`data` is a .npy or .npz file, an array or tensor, a tuple of them, or a dict by name."""
    if isinstance(data, str | Path):
        data = _load(Path(data))
    if not isinstance(data, Mapping):
        parts = data if isinstance(data, tuple) else (data,)
        data = {f"arr_{index}": values for index, values in enumerate(parts)}
    try:
        return {
            str(name): np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
            for name, values in data.items()
        }
    except (ValueError, TypeError) as error:
        raise InputError(f"The data is no array ({error}). Stack the samples into one.") from None


def _load(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path} is not a file. {_REMEDY}")
    if path.stat().st_size > MAX_DATA_BYTES:
        raise InputError(f"{path} is over the limit of 2 GiB. A few hundred samples are enough.")
    if is_npy(path):
        return _array(np.memmap(path, mode="r").data, path)
    arrays = {}
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        with open_archive(path, MAX_DATA_BYTES) as archive:
            arrays = {
                name.removesuffix(".npy"): _array(memoryview(data), path)
                for name in archive.sizes
                if (data := archive.read(name)).startswith(NPY_MAGIC)
            }
    if not arrays:
        raise InputError(f"{path} {_NO_ARRAYS}")
    return arrays


def _array(data: memoryview, path: Path) -> Array:
    """A view of the bytes of a .npy file."""
    shape, fortran, dtype = read_npy_header(file := io.BytesIO(data[:_HEADER_BYTES]), path)
    body = data[file.tell() :]
    if dtype.hasobject or dtype.shape or prod(shape) * max(dtype.itemsize, 1) > len(body):
        raise InputError(f"{path} {_NO_ARRAYS}")
    return np.ndarray(shape, dtype, body, order="F" if fortran else "C")


def by_input(samples: Samples, names: Sequence[str]) -> Samples:
    """The arrays for these inputs, in their order. Further arrays, such as labels, are left out."""
    if len(names) == len(samples) == 1:
        return dict(zip(names, samples.values(), strict=True))
    found = {}
    for name in names:
        # TensorFlow decorates the names that the user gave.
        plain = re.sub(r"^serving_default_|:0$", "", name)
        if (key := next((key for key in (name, plain) if key in samples), None)) is None:
            raise InputError(
                f"The data has no array named {name!r}; it has {', '.join(map(repr, samples))}. "
                f"Key it by input name: {', '.join(map(repr, names))}."
            )
        found[name] = samples[key]
    return found


def source_shape(graph: Graph, tensor: Tensor) -> Shape:
    """Of one sample, as the source model has it."""
    shape = tensor.shape[1:]
    return shape[-1:] + shape[:-1] if tensor.name in graph.channels_first else shape


def to_graph_layout(graph: Graph, arrays: Mapping[str, Array]) -> Samples:
    return {n: np.moveaxis(v, 1, -1) if n in graph.channels_first else v for n, v in arrays.items()}


def to_source_layout(graph: Graph, arrays: Mapping[str, Array]) -> Samples:
    return {n: np.moveaxis(v, -1, 1) if n in graph.channels_first else v for n, v in arrays.items()}


def for_graph(samples: Samples, graph: Graph, note: str = "") -> Samples:
    """Checked, as float32, and in the graph's layout. `note` explains an unusual shape."""
    found = by_input(samples, [tensor.name for tensor in graph.inputs])
    for tensor in graph.inputs:
        values, shape = found[tensor.name], source_shape(graph, tensor)
        if values.dtype.kind not in "fiub":
            raise InputError(f"The data for {tensor.name!r} is {values.dtype}. Give real numbers.")
        # Each sample may have been saved with its batch axis of 1.
        if values.shape[1:] not in (shape, (1, *shape)) or not values.ndim or not len(values):
            wanted = ", ".join(map(str, ["samples", *shape]))
            raise InputError(
                f"The data for {tensor.name!r} has shape {values.shape}, not ({wanted}). Stack "
                f"samples along the first axis, in the model's own layout.{note}"
            )
        if 4 * values.size > MAX_DATA_BYTES:
            raise InputError(
                f"The data for {tensor.name!r} is over the limit of 2 GiB as float32. A few "
                "hundred samples are enough."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            found[tensor.name] = values.reshape(-1, *shape).astype(np.float32, copy=False)
        if not np.isfinite(found[tensor.name]).all():
            raise InputError(
                f"The data for {tensor.name!r} holds NaN or infinity. Remove those samples."
            )
        if found[tensor.name].min() == found[tensor.name].max() == 0:
            raise InputError(f"The data for {tensor.name!r} is all zero. Give typical inputs.")
    if len(counts := {len(values) for values in found.values()}) > 1:
        raise InputError(f"The inputs have {sorted(counts)} samples. Give each the same number.")
    return to_graph_layout(graph, found)
