"""Other runtimes with the same network, and timing several things side by side."""

import logging
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from radarc.ir.graph import Array, Graph
from radarc.progress import announce, without_logs

type Call = Callable[[], object]
_ROUNDS = 15


def peers(
    graph: Graph, tflite: bytes, onnx: bytes | None, codes: Mapping[str, Array]
) -> dict[str, Call]:
    """One quantized inference, on one thread. ONNX Runtime needs the float model."""
    makers = {"XNNPACK": partial(_xnnpack, tflite, codes)}
    if onnx:
        real = {t.name: t.q.decode(codes[t.name]).astype(np.float32) for t in graph.inputs}
        makers["ONNX Runtime"] = partial(_onnx_runtime, onnx, real)
    found = {}
    for name, make in makers.items():
        try:
            found[name] = make()
        except Exception as error:  # Their errors share no other base.
            announce(f"{name} cannot run this model: {str(error)[:200]}")
    return found


def _xnnpack(model: bytes, inputs: Mapping[str, Array]) -> Call:
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs.values(), strict=True):
        interpreter.set_tensor(details["index"], values.reshape(details["shape"]))
    interpreter.invoke()
    return interpreter.invoke


def _onnx_runtime(model: bytes, inputs: Mapping[str, Array]) -> Call:
    """Quantized by its own tool, with the unsigned activations that it runs fastest."""
    import onnxruntime
    from onnxruntime import quantization

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    ports = onnxruntime.InferenceSession(model, options).get_inputs()
    # Only the time matters, so the values need not be in the model's order.
    feed = {
        port.name: np.resize(values, [size if isinstance(size, int) else 1 for size in port.shape])
        for port, values in zip(ports, inputs.values(), strict=True)
    }

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        get_next = staticmethod(partial(next, iter([feed]), None))

    with tempfile.TemporaryDirectory() as folder:
        exact, prepared, integer = (Path(folder, f"{n}.onnx") for n in range(3))
        exact.write_bytes(model)
        with without_logs(logging.WARNING):
            quantization.quant_pre_process(exact, prepared, skip_symbolic_shape=True)
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                prepared, integer, Reader(), per_channel=True, activation_type=unsigned
            )
        call = partial(onnxruntime.InferenceSession(integer, options).run, None, feed)
    call()
    return call


def time_in_turns[Key](contenders: Mapping[Key, Call], turn_s: float = 0.05) -> dict[Key, float]:
    """Median seconds a call. Taking turns exposes each to the same drift of a shared machine."""
    times: dict[Key, list[float]] = {name: [] for name in contenders}
    for _ in range(_ROUNDS):
        for name, call in contenders.items():
            call()  # The other contender has just emptied the caches.
            now = time.perf_counter()
            end = now + turn_s
            while now < end:
                call()
                before, now = now, time.perf_counter()
                times[name].append(now - before)
    return {name: median(values) for name, values in times.items()}
