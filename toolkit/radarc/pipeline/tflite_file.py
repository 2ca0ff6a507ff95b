"""Opening a TFLite file that someone else wrote."""

from contextlib import suppress

from radarc.errors import GateError
from radarc.formats.tflite.freeze import freeze_tflite, probe_inputs
from radarc.formats.tflite.prepare import prepare_tflite
from radarc.formats.tflite.reader import read_tflite
from radarc.ir.graph import Graph
from radarc.runtime.interpreters import LITERT_AS_IS, interpret_apart


def open_tflite(data: bytes) -> tuple[bytes, Graph]:
    """The file in the form that a bundle ships, and its graph."""
    if inputs := probe_inputs(data):
        # If LiteRT cannot run it, the reader names the cause.
        with suppress(GateError):
            data = freeze_tflite(data, *interpret_apart(LITERT_AS_IS, [(data, inputs)]))
    data = prepare_tflite(data)
    return data, read_tflite(data)
