"""A float model from any source as a float graph, with each link on the way checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from radarc.errors import GateError, InputError
from radarc.formats.limits import MAX_VALUES
from radarc.formats.refusal import UnsupportedModelError
from radarc.ir.graph import MAX_TENSOR_SIZE, Array, Graph, Shape, spread
from radarc.ops import Round, Transpose
from radarc.passes import simplify
from radarc.pipeline.samples import Samples, by_input, to_source_layout
from radarc.pipeline.tflite_file import open_tflite
from radarc.runtime.checks import Check

if TYPE_CHECKING:
    import onnx

    from radarc.formats.onnx.file import Declared
    from radarc.formats.onnx.reader import Layout
    from radarc.frameworks.pytorch import TorchModel

type Runner = Callable[
    [Sequence[Array]], Sequence[Array]
]  # inputs to outputs, in the source's layout
_TOLERANCE = 1e-3  # of the largest output: a quarter of an int8 step
_NOISE_FLOOR = 1e-6
_CHECKED_SAMPLES = 16
_CHECKED_MACS = 2e9


@dataclass(frozen=True)
class FloatModel:
    graph: Graph
    onnx: bytes
    runners: Mapping[str, Runner]  # from the source onwards; the graph comes after the last
    adapt: Callable[[Runner], Runner]  # lets the source take any number of samples
    shape_note: str = ""

    @property
    def is_quantized(self) -> bool:
        return any(isinstance(node.op, Round) for node in self.graph.nodes)

    @property
    def _affordable(self) -> int:
        """How many samples to check it on."""
        size = sum(tensor.size for tensor in (*self.graph.inputs, *self.graph.outputs))
        return int(np.clip(MAX_TENSOR_SIZE // size, 2, _CHECKED_SAMPLES))

    def made_from(self, framework: str, call: Runner) -> FloatModel:
        return replace(self, runners={framework: self.adapt(call), **self.runners})

    def noise(self) -> Samples:
        """For checking links alone; nothing is ever calibrated on it."""
        rng, count = np.random.default_rng(0), self._affordable
        shapes = {tensor.name: (count, *tensor.shape[1:]) for tensor in self.graph.inputs}
        return {
            name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()
        }

    def check(self, samples: Samples) -> list[Check]:
        count = np.clip(_CHECKED_MACS // max(self.graph.macs, 1), 2, self._affordable)
        few = spread(samples, int(count))
        given = to_source_layout(self.graph, {t.name: few[t.name] for t in self.graph.inputs})
        outputs = [tensor.name for tensor in self.graph.outputs]
        results = {
            name: dict(zip(outputs, run(list(given.values())), strict=True))
            for name, run in self.runners.items()
        }
        results["float graph"] = to_source_layout(self.graph, self.graph.predict(few))
        return [_close(f"{a} = {b}", results[a], results[b]) for a, b in pairwise(results)]


def _in_calls(call: Runner, shapes: Sequence[Shape], batch: int = 1) -> Runner:
    """For a model that takes `batch` samples at a time, in these shapes."""

    def run(samples: Sequence[Array]) -> list[Array]:
        total, calls = len(samples[0]), []
        for start in range(0, total, batch):
            chosen = np.arange(start, start + batch) % total
            calls.append(call([v[chosen].reshape(s) for v, s in zip(samples, shapes, strict=True)]))
        joined = (np.stack(parts).ravel() for parts in zip(*calls, strict=True))
        return [values[: values.size * total // (len(calls) * batch)] for values in joined]

    return run


def _close(name: str, expected: Samples, found: Samples) -> Check:
    worst = 0.0
    for output, values in expected.items():
        if values.size != found[output].size:
            return Check(name, False, f"{output!r} has another size")
        wanted, got = values.ravel(), found[output].ravel()
        both_undefined = ~np.isfinite(wanted) & ~np.isfinite(got)
        wanted, got = wanted[~both_undefined], got[~both_undefined]
        scale = np.abs(wanted).max(initial=0) + _NOISE_FLOOR / _TOLERANCE
        with np.errstate(all="ignore"):
            error = float(np.abs(wanted - got).max(initial=0) / scale)
        if not error <= _TOLERANCE:
            return Check(name, False, f"{output!r} is off by {error:.1e} (limit {_TOLERANCE:.0e})")
        worst = max(worst, error)
    return Check(name, True, f"within {worst:.0e}")


def _settle_shapes(declared: Mapping[str, Declared], samples: Samples | None) -> dict[str, Shape]:
    """An open batch becomes 1, and any other open axis takes its length from the data."""
    shapes = {}
    for name, shape in declared.items():
        known: Sequence[int | None] = shape
        if None in shape[1:] and samples:
            known = by_input(samples, list(declared))[name].shape[-len(shape) :]
        if None in known[1:] or len(known) != len(shape):
            raise InputError(
                f"The input {name!r} has shape {shape}, and C needs fixed sizes. Give --data of "
                "the size that you want, or export the model with only its batch left open."
            )
        lengths = (own or given or 1 for own, given in zip(shape[1:], known[1:], strict=True))
        shapes[name] = (shape[0] or 1, *lengths) if shape else ()
    return shapes


def _onnx_runtime(data: bytes, names: Sequence[str]) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Its optimiser would compute quantized weights in integers of its own.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    sessions: list[Any] = []

    def run(inputs: Sequence[Array]) -> Sequence[Array]:
        try:
            if not sessions:
                # It would announce a second attempt on standard output.
                start = partial(onnxruntime.InferenceSession, enable_fallback=False)
                sessions.append(start(data, options, ["CPUExecutionProvider"]))
            return sessions[0].run(None, dict(zip(names, inputs, strict=True)))
        except Exception as error:  # Its errors share no other base.
            raise InputError(
                f"ONNX Runtime cannot run this model, so it cannot be checked: {str(error)[:400]} "
                "Export it again, with an opset that ONNX Runtime has."
            ) from None

    return run


def _transposed(graph: Graph) -> int:
    return sum(node.output.size for node in graph.nodes if isinstance(node.op, Transpose))


def _in_layout(model: onnx.ModelProto, data: bytes, layout: Layout) -> FloatModel:
    from radarc.formats.onnx.file import without_rounding
    from radarc.formats.onnx.reader import read_onnx

    reading = read_onnx(model, layout)
    graph = simplify(reading.graph)
    if _transposed(graph):
        # A model from TensorFlow is channels last already.
        unswapped = simplify(read_onnx(model, replace(layout, swaps=False)).graph)
        graph = min(graph, unswapped, key=_transposed)
    checked = (
        without_rounding(model, reading.roundings).SerializeToString()
        if reading.roundings
        else data
    )
    shapes = [
        (layout.batch, *s[1:]) if layout.has_batch_axis else s for s in layout.shapes.values()
    ]
    adapt = partial(_in_calls, shapes=shapes, batch=layout.batch)
    return FloatModel(
        graph, data, {"ONNX Runtime": adapt(_onnx_runtime(checked, list(layout.shapes)))}, adapt
    )


def from_onnx(model: onnx.ModelProto, samples: Samples | None) -> FloatModel:
    from radarc.formats.onnx.file import declared_inputs
    from radarc.formats.onnx.reader import Layout

    shapes = _settle_shapes(declared_inputs(model), samples)
    read = partial(_in_layout, model, model.SerializeToString())
    firsts = {shape[:1] for shape in shapes.values()}
    if firsts == {(1,)}:
        return read(Layout(shapes))
    if len(firsts) == 1 and () not in firsts:
        # A fixed batch is compiled for one sample, if that gives the same results.
        try:
            single = {name: (1, *shape[1:]) for name, shape in shapes.items()}
            found = read(Layout(single, batch=(batch := firsts.pop()[0])))
            largest = max(t.size for t in (*found.graph.inputs, *found.graph.producers))
            fits = batch * largest <= MAX_VALUES
            if fits and all(check.passed for check in found.check(found.noise())):
                return found
        except UnsupportedModelError:
            pass
    note = (
        " The model's own first axis is part of a sample, because it is no batch of separate ones."
    )
    return replace(read(Layout(shapes, has_batch_axis=False)), shape_note=note)


def from_torch(module: TorchModel, samples: Samples | None) -> FloatModel:
    others: list[str] = []
    try:
        found = from_onnx(module.to_onnx(), samples).made_from("PyTorch", module.run)
    except InputError as error:
        if not module.refused:
            raise
        # The nodes that a refused layer was unrolled into need no line of their own.
        problems = error.problems if isinstance(error, UnsupportedModelError) else []
        reasons = tuple(problem.rpartition(": ")[2] for problem in module.refused)
        others = [problem for problem in problems if not problem.endswith(reasons)]
    if module.refused:
        raise UnsupportedModelError([*module.refused, *others])
    return found


def from_tflite(data: bytes, graph: Graph) -> FloatModel:
    """`graph` is what the file was read as."""
    from radarc.formats.onnx.writer import write_onnx
    from radarc.runtime.interpreters import LITERT_AS_IS, interpret_apart

    written = write_onnx(graph).SerializeToString()
    runtime = _onnx_runtime(written, [tensor.name for tensor in graph.inputs])
    adapt = partial(_in_calls, shapes=[tensor.shape for tensor in graph.inputs])

    def litert(samples: Sequence[Array]) -> list[Array]:
        try:
            (found,) = interpret_apart(LITERT_AS_IS, [(data, list(samples))])
        except GateError as error:
            raise InputError(f"{error} So it cannot be checked. Convert it again.") from None
        return [found[tensor.name] for tensor in graph.outputs]

    return FloatModel(
        simplify(graph), written, {"LiteRT": litert, "ONNX Runtime": adapt(runtime)}, adapt
    )


def from_keras(model: Any, samples: Samples | None) -> FloatModel:
    from radarc.frameworks.keras import KerasModel

    source = KerasModel(model)
    shapes = _settle_shapes(source.inputs, samples)
    data = source.to_tflite({name: (1, *shape[1:]) for name, shape in shapes.items()})
    return from_tflite(*open_tflite(data)).made_from("Keras", source.run)
