"""A Keras model as a float TFLite file. This needs the `tensorflow` extra."""

import contextlib
import io
import logging
import os
import shutil
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from radarc.errors import InputError
from radarc.formats import refusal
from radarc.formats.tflite.schema import ModelEditor, parse
from radarc.frameworks.keras_file import check_keras_file
from radarc.ir.graph import Array, Shape


def _import_keras() -> Any:
    if not find_spec("tensorflow"):
        raise InputError(
            "A Keras model needs TensorFlow. Install radarc's extra (pip install '.[tensorflow]' "
            "in its folder), or give the model as .tflite or .onnx."
        )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # It would announce itself regardless.
    import keras

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    if keras.backend.backend() != "tensorflow":
        raise InputError("Keras is set to another backend. Run with KERAS_BACKEND=tensorflow.")
    return keras


def load_keras(path: Path) -> Any:
    keras = _import_keras()
    import tensorflow as tf

    failures = (OSError, RuntimeError, ImportError, AssertionError, tf.errors.OpError)
    # Keras goes by the suffix.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        try:
            check_keras_file(path, keras)
            copy = shutil.copyfile(path, Path(folder, "model.keras"))
            return keras.saving.load_model(copy, compile=False, safe_mode=True)
        except (*failures, *refusal.MALFORMED) as error:
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"Keras cannot load {path} without running code from it, or it is damaged "
                f"({cause}). Load it yourself, and pass the model to "
                "radarc.export."
            ) from None


class KerasModel:
    def __init__(self, model: Any) -> None:
        self._keras, self._model = _import_keras(), model
        layers = self._keras.layers
        kinds = {
            (layers.RNN, layers.Bidirectional): refusal.RECURRENT,
            (
                layers.Attention,
                layers.MultiHeadAttention,
                layers.GroupQueryAttention,
            ): refusal.ATTENTION,
        }
        problems = [
            f"{type(layer).__name__} {layer.name!r}: {reason}"
            for layer in _all_layers(model)
            for kind, reason in kinds.items()
            if isinstance(layer, kind)
        ]
        if problems:
            raise refusal.UnsupportedModelError(problems)
        if not getattr(model, "inputs", None):
            raise InputError("The Keras model has no input shapes. Build it from keras.Input.")
        self.inputs = {tensor.name: tuple(tensor.shape) for tensor in model.inputs}

    def to_tflite(self, shapes: Mapping[str, Shape]) -> bytes:
        """Its ports have the names and order of the model's; the converter keeps neither."""
        import tensorflow as tf

        keras = self._keras
        inputs = [
            keras.Input(batch_shape=s, name=f"input_{i}") for i, s in enumerate(shapes.values())
        ]
        results = self._call(inputs)
        fixed = keras.Model(
            inputs, {f"output_{i}": tensor for i, tensor in enumerate(results.values())}
        )
        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                editor = ModelEditor(
                    parse(tf.lite.TFLiteConverter.from_keras_model(fixed).convert())
                )
        except Exception as error:  # The converter's own errors share no other base.
            raise InputError(
                f"TensorFlow cannot convert this model: {str(error)[-400:]} Replace that layer."
            ) from None
        signature, subgraph = editor.model.signatureDefs[0], editor.subgraph
        places = {e.name.decode(): e.tensorIndex for e in (*signature.inputs, *signature.outputs)}
        subgraph.inputs = [places[f"input_{i}"] for i in range(len(shapes))]
        subgraph.outputs = [places[f"output_{i}"] for i in range(len(results))]
        for place, index in enumerate(subgraph.outputs):
            if index in subgraph.inputs + subgraph.outputs[:place]:
                # The converter merges tensors that are equal, and each port needs its own name.
                shape = subgraph.tensors[index].shape
                subgraph.outputs[place] = editor.tensor("", shape, np.float32, None)
                editor.reshape(index, subgraph.outputs[place])
        for index, name in zip(
            subgraph.inputs + subgraph.outputs, [*shapes, *results], strict=True
        ):
            subgraph.tensors[index].name = name.encode()
        return editor.serialise()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.asarray(result) for result in self._call(inputs).values()]

    def _call(self, inputs: Sequence[Any]) -> dict[str, Any]:
        model, tree = self._model, self._keras.tree
        single = isinstance(model, self._keras.Sequential)
        given = inputs[0] if single else tree.pack_sequence_as(model.input, list(inputs))
        results = model(given, training=False)
        if isinstance(results, Mapping):
            return dict(results)
        flat = tree.flatten(results)
        names = [model.layers[-1].name] if single else model.output_names
        distinct = len(set(names)) == len(flat)
        return dict(
            zip(names if distinct else (f"output_{i}" for i in range(len(flat))), flat, strict=True)
        )


def _all_layers(model: Any) -> list[Any]:
    inner = [*getattr(model, "layers", ()), *filter(None, [getattr(model, "layer", None)])]
    return [model, *(layer for part in inner for layer in _all_layers(part))]
