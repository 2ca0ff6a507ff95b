"""A .keras file runs no code and reads no other file, however it is damaged."""

import io
import json

import numpy as np
import pytest

from radarc.errors import InputError
from radarc.frameworks.keras import load_keras
from tests.fuzz.engine import memory_cap, run_cases
from tests.fuzz.model_subjects import keras_file, keras_model
from tests.fuzz.mutations import unzipped, zipped

keras = pytest.importorskip("keras")
h5py = pytest.importorskip("h5py")


def load_with(folder, name, change):
    members = unzipped(keras_file())
    (folder / "m.keras").write_bytes(zipped({**members, name: change(members[name])}))
    return load_keras(folder / "m.keras")


def with_last_layer(folder, change):
    def changed(text):
        config = json.loads(text)
        change(config["config"]["layers"][-1])
        return json.dumps(config)

    return load_with(folder, "config.json", changed)


def test_damaged_files(tmp_path):
    run_cases(keras_model, 100, tmp_path)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("os", "mkdir"),
        ("keras.utils", "save_img"),
        ("keras.config", "enable_unsafe_deserialization"),
        ("keras.layers", "TFSMLayer"),
        ("keras.layers", "TorchModuleWrapper"),
        ("keras.layers", "StringLookup"),
    ],
)
def test_only_layers_that_compute_are_made(tmp_path, module, name):
    marker = tmp_path / "marker"
    layer = {"module": module, "class_name": name, "config": {"path": str(marker)}}
    with pytest.raises(InputError, match=f"it has a {name}"):
        with_last_layer(tmp_path, lambda own: own.update(layer))
    assert not marker.exists()


def test_a_huge_layer_is_refused_before_it_is_made(tmp_path):
    with memory_cap(), pytest.raises(InputError, match="over the limit"):
        with_last_layer(tmp_path, lambda own: own["config"].update(units=1 << 27))


@pytest.mark.parametrize("is_link", [False, True])
def test_weights_come_from_no_other_file(tmp_path, is_link):
    (other := tmp_path / "other").write_bytes(bytes(12))

    def change(data):
        with h5py.File(stream := io.BytesIO(data), "r+") as file:
            del file[name := "layers/dense/vars/1"]
            if is_link:
                file[name] = h5py.ExternalLink(other, "x")
            else:
                file.create_dataset(name, (3,), "f4", external=[(str(other), 0, 12)])
        return stream.getvalue()

    with pytest.raises(InputError, match="refer to another file"):
        load_with(tmp_path, "model.weights.h5", change)


def test_a_trained_model_with_state_of_every_kind_loads(tmp_path):
    layers, data = keras.layers, np.arange(32.0).reshape(8, 4)
    (scaling := layers.Normalization()).adapt(data)
    dense = layers.Dense(2, keras.ops.silu, kernel_regularizer="l2", kernel_constraint="max_norm")
    parts = [scaling, layers.BatchNormalization(), layers.Dropout(0.5), layers.PReLU(), dense]
    model = keras.Sequential([keras.Input((4,)), *parts])
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(data, data[:, :2], verbose=0)
    model.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(load_keras(tmp_path / "m.keras")(data), model(data))
