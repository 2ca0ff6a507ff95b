"""The independent oracles: LiteRT's reference kernels, and TFLite Micro.

They abort on some valid files, so each runs in a process of its own.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import GateError
from radarc.formats.tflite_normalise import normalise_tflite
from radarc.formats.tflite_reader import tensor_names
from radarc.ir.graph import Array

LITERT, MICRO = "LiteRT reference", "TFLite Micro"


def installed_oracles() -> list[str]:
    return [LITERT, MICRO] if find_spec("tflite_micro") else [LITERT]


def interpret(oracle: str, model: bytes, inputs: list[Array]) -> dict[str, Array]:
    """Tensors by name, in this process: all that LiteRT computes, or TFLite Micro's outputs."""
    parsed = schema.ModelT.InitFromPackedBuf(model, 0)
    names, subgraph = tensor_names(parsed), parsed.subgraphs[0]
    if oracle == LITERT:
        wanted = [int(operator.outputs[0]) for operator in subgraph.operators]
        results = list(_litert(model, inputs, wanted))
    else:
        # Every tensor at once, with 32-bit sums and per-channel data, is a safe upper bound.
        sizes = (int(np.prod(t.shape)) for t in subgraph.tensors if t.shape is not None)
        arena = 2**16 + sum(min(16 * size, 2**20 + 5 * size) for size in sizes)
        wanted = list(map(int, subgraph.outputs))
        results = list(_micro(model, inputs, len(wanted), arena))
    return {names[index]: np.concatenate([r[i] for r in results]) for i, index in enumerate(wanted)}


def _litert(model: bytes, inputs: list[Array], wanted: list[int]) -> Iterator[list[Array]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=normalise_tflite(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for sample in zip(*inputs, strict=True):
        for details, values in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(details["index"], values[None])
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in wanted]


def _micro(model: bytes, inputs: list[Array], outputs: int, arena: int) -> Iterator[list[Array]]:
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_bytes(model, arena_size=arena)
    for sample in zip(*inputs, strict=True):
        for index, values in enumerate(sample):
            interpreter.set_input(values[None], index)
        interpreter.invoke()
        yield [interpreter.get_output(index).copy() for index in range(outputs)]


def interpret_apart(oracle: str, model: Path, inputs: Mapping[str, Array]) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "inputs.npz"), Path(folder, "results.npz")
        np.savez(given, *inputs.values())
        command = [sys.executable, "-P", "-m", __name__, oracle, *map(str, (model, given, found))]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise GateError(f"{oracle} could not run the model: {done.stderr.strip()[-500:]}")
        with np.load(found) as stored:
            return {name: stored[f"arr_{i}"] for i, name in enumerate(stored["names"].tolist())}


def _main(oracle: str, model: str, given: str, found: str) -> None:
    with np.load(given) as inputs:
        tensors = interpret(oracle, Path(model).read_bytes(), list(inputs.values()))
    np.savez(found, *tensors.values(), names=list(tensors))


if __name__ == "__main__":
    _main(*sys.argv[1:])
