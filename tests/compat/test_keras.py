"""Keras models, and what TensorFlow's own converter makes of them. `make compat` runs these."""

import numpy as np
import pytest

import radarc
from radarc.errors import InputError

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
layers = keras.layers


def branches():
    zeta, alpha = keras.Input((8, 8, 3), name="zeta"), keras.Input((8, 8, 3), name="alpha")
    x, y = (
        layers.SeparableConv2D(8, 3, padding="same", depth_multiplier=2)(zeta),
        layers.Conv2D(8, 1)(alpha),
    )
    gate = layers.Dense(8, activation="sigmoid")(layers.GlobalAveragePooling2D()(x))
    z = layers.Concatenate()([x * layers.Reshape((1, 1, 8))(gate), layers.ReLU(6)(x - y)])
    scores = layers.Dense(3, activation="softmax", name="first")(layers.Flatten()(z))
    return keras.Model([zeta, alpha], [layers.Conv2D(2, 1, name="second")(z), scores])


def decoder():
    return keras.Sequential(
        [
            keras.Input((6, 5, 3), name="x"),
            layers.ZeroPadding2D(((1, 0), (2, 1))),
            layers.Conv2D(4, 3, dilation_rate=2, padding="same"),
            layers.LeakyReLU(0.2),
            layers.UpSampling2D(),
            layers.Conv2DTranspose(3, 3, 2, "same", use_bias=False),
            layers.Cropping2D(1),
            layers.AveragePooling2D(3, 2, "same", name="picture"),
        ]
    )


def sequence():
    return keras.Sequential(
        [
            keras.Input((4, 8, 8, 1), name="x"),
            layers.TimeDistributed(layers.Conv2D(4, 3, activation="relu")),
            layers.Reshape((4, -1)),
            layers.Conv1D(8, 2, padding="causal", activation="tanh"),
            layers.MaxPool1D(),
            layers.Dense(3, name="steps"),
        ]
    )


@pytest.fixture(scope="module", params=[branches, decoder, sequence])
def case(request):
    keras.utils.set_random_seed(0)
    model, rng = request.param(), np.random.default_rng(0)
    data = {t.name: rng.uniform(-1, 2, (16, *t.shape[1:])).astype("f4") for t in model.inputs}
    outputs = model(list(data.values()) if len(data) > 1 else data["x"])
    return model, data, [np.asarray(output) for output in keras.tree.flatten(outputs)]


def assert_close(found, expected):
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=0.04 * np.ptp(wanted))


def test_a_keras_file(case, tmp_path):
    model, data, expected = case
    model.save(tmp_path / "net.keras")
    radarc.export(tmp_path / "net.keras", "host", tmp_path / "b", data=data)
    bundle = radarc.load(tmp_path / "b")
    assert list(bundle.inputs) == list(data)
    assert list(bundle.outputs) in (["second", "first"], ["picture"], ["steps"])
    assert_close(bundle.predict(data).values(), expected)


@pytest.mark.parametrize("mode", ["float", "float16", "weights", "int8", "uint8 ports", "16x8"])
def test_the_converters_files(case, tmp_path, mode):
    model, data, expected = case
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [] if mode == "float" else [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode in ("int8", "uint8 ports", "16x8"):
        converter.representative_dataset = lambda: (
            {n: v[i : i + 1] for n, v in data.items()} for i in range(16)
        )
    if mode == "uint8 ports":
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    if mode == "16x8":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide]
    (tmp_path / "net.tflite").write_bytes(converter.convert())
    radarc.export(tmp_path / "net.tflite", "host", tmp_path / "b", data=data)
    bundle = radarc.load(tmp_path / "b")
    found = bundle.predict({f"serving_default_{name}:0": values for name, values in data.items()})
    assert_close((found[name] for name in sorted(found)), expected)


def test_a_lambda_layer_is_not_loaded(tmp_path):
    keras.Sequential([keras.Input((3,)), layers.Lambda(lambda x: 2 * x)]).save(
        tmp_path / "net.keras"
    )
    with pytest.raises(InputError, match="without running code"):
        radarc.inspect(tmp_path / "net.keras")


def test_a_recurrent_layer_is_named():
    model = keras.Sequential([keras.Input((5, 3)), layers.GRU(4, name="memory")])
    assert radarc.inspect(model)["unsupported"][0].startswith("GRU 'memory': recurrent")


def test_an_elu_of_its_own_alpha_under_two_names(tmp_path):
    x = keras.Input((8,), name="x")
    y = layers.ELU(0.5)(x)
    model = keras.Model(x, [layers.Activation("linear", name=name)(y) for name in "pq"])
    data = np.linspace(-3, 3, 64, dtype="f4").reshape(8, 8)
    radarc.export(model, "host", tmp_path / "b", data=data)
    found = radarc.load(tmp_path / "b").predict({"x": data})
    for name in "pq":
        np.testing.assert_allclose(
            found[name], np.where(data > 0, data, np.expm1(data) / 2), atol=0.03
        )
