"""The independent oracles: LiteRT's reference kernels, and TFLite Micro.

They abort on some valid files, so each runs in a process of its own.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from radarc.errors import GateError
from radarc.formats.tflite.normalise import normalise_tflite
from radarc.formats.tflite.schema import parse, shape_of, tensor_names
from radarc.ir.graph import Array
from radarc.runtime.process import run_process

LITERT, MICRO = "LiteRT reference", "TFLite Micro"
LITERT_AS_IS = "LiteRT"  # on the file unchanged, for its shapes or its float results


def installed_oracles() -> list[str]:
    return [LITERT, MICRO] if find_spec("tflite_micro") else [LITERT]


def interpret(oracle: str, model: bytes, inputs: list[Array]) -> dict[str, Array]:
    """Tensors by name, in this process: all that LiteRT computes, or TFLite Micro's outputs."""
    parsed = parse(model)
    names, subgraph = tensor_names(parsed), parsed.subgraphs[0]
    shapes = [shape_of(subgraph.tensors[index]) for index in subgraph.inputs]
    samples = [
        list(map(np.reshape, sample, shapes, strict=True)) for sample in zip(*inputs, strict=True)
    ]
    if oracle != MICRO:
        wanted = [int(index) for operator in subgraph.operators for index in operator.outputs]
        results = list(
            _litert(normalise_tflite(model) if oracle == LITERT else model, samples, wanted)
        )
    else:
        # Every tensor at once, with 32-bit sums and per-channel data, is a safe upper bound.
        sizes = (int(np.prod(t.shape)) for t in subgraph.tensors if t.shape is not None)
        arena = 2**16 + sum(min(16 * size, 2**20 + 5 * size) for size in sizes)
        wanted = list(map(int, subgraph.outputs))
        results = list(_micro(model, samples, len(wanted), arena))
    return {names[index]: np.stack([r[i] for r in results]) for i, index in enumerate(wanted)}


def _litert(model: bytes, samples: list[list[Array]], wanted: list[int]) -> Iterator[list[Array]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for sample in samples:
        for details, values in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(details["index"], values)
        interpreter.invoke()
        yield [interpreter.get_tensor(index) for index in wanted]


def _micro(
    model: bytes, samples: list[list[Array]], outputs: int, arena: int
) -> Iterator[list[Array]]:
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_bytes(model, arena_size=arena)
    for sample in samples:
        for index, values in enumerate(sample):
            interpreter.set_input(values, index)
        interpreter.invoke()
        yield [interpreter.get_output(index).copy() for index in range(outputs)]


def interpret_apart(
    oracle: str, jobs: Sequence[tuple[bytes, list[Array]]]
) -> list[dict[str, Array]]:
    """For each model and its inputs."""
    with tempfile.TemporaryDirectory() as temporary:
        stems = [Path(temporary, str(number)) for number in range(len(jobs))]
        for stem, (model, inputs) in zip(stems, jobs, strict=True):
            stem.write_bytes(model)
            np.savez(f"{stem}.inputs.npz", *inputs)
        command = [sys.executable, "-P", "-m", __name__, oracle, *map(str, stems)]
        done = run_process(command)
        if done.returncode:
            raise GateError(f"{oracle} could not run the model: {_complaint(done.stderr)}")
        return list(map(_results, stems))


def _complaint(errors: str) -> str:
    """The interpreter's own words, without Python's traceback."""
    lines = (line for line in errors.splitlines() if not line.startswith((" ", "Traceback")))
    return " ".join(lines)[-500:] or "it crashed"


def _results(stem: Path) -> dict[str, Array]:
    with np.load(f"{stem}.results.npz") as stored:
        return {name: stored[f"arr_{i}"] for i, name in enumerate(stored["names"].tolist())}


def _main(oracle: str, *stems: str) -> None:
    for stem in stems:
        with np.load(f"{stem}.inputs.npz") as inputs:
            tensors = interpret(oracle, Path(stem).read_bytes(), list(inputs.values()))
        np.savez(f"{stem}.results.npz", *tensors.values(), names=list(tensors))


if __name__ == "__main__":
    _main(*sys.argv[1:])
