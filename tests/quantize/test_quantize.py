import numpy as np
import pytest

from radarc.errors import InputError
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.writer import write_tflite
from radarc.ops import LeakyRelu
from radarc.quantize.calibrate import calibrate
from radarc.quantize.leaky import split_leaky
from tests.support import Builder, quantize, with_op

BEST = {"ranges": "least-error", "equalize": True, "rounding": "compensated"}


@pytest.fixture
def model():
    b = Builder(0)
    x = b.add(LeakyRelu(0.2), b.conv(b.input(20, 20, 3), 30))
    return b.float_graph(b.dense(x, 10)), b.samples(100)


def relative_error(graph, samples):
    integer = quantize(graph, samples)
    (source,), (result,) = integer.inputs, integer.outputs
    codes = read_tflite(write_tflite(integer, "")).predict(
        {source.name: source.q.encode(samples["in0"])}
    )
    exact = graph.predict(samples)[result.name]
    return np.std(result.q.decode(codes[result.name]) - exact) / np.std(exact)


def test_calibration_ignores_the_order_of_samples(model):
    graph, samples = model
    shuffled = {"in0": np.random.default_rng(1).permutation(samples["in0"])}
    first, second = (write_tflite(quantize(graph, s, **BEST), "") for s in (samples, shuffled))
    assert first == second


def test_int8_stays_close_to_float(model):
    assert relative_error(*model) < 0.03


def test_a_withered_channel_keeps_its_bias(model):
    graph, samples = model
    weights = graph.nodes[0].op.weights * np.float32([0, 1e-12, *[1] * 28])[:, None, None, None]
    assert (
        relative_error(with_op(graph, 0, weights=weights, bias=np.ones(30, np.float32)), samples)
        < 0.03
    )


def test_bias_correction_removes_most_of_the_mean_error(model):
    graph, samples = model
    (exact,) = graph.predict(samples).values()

    def mean_error(integer):
        (codes,) = integer.predict({"in0": integer.inputs[0].q.encode(samples["in0"])}).values()
        return np.abs((integer.outputs[0].q.decode(codes) - exact).mean(axis=0)).mean()

    plain = quantize(graph, samples, correct_bias=False)
    assert mean_error(quantize(graph, samples)) < mean_error(plain) / 2


def test_nan_is_refused(model):
    graph, samples = model
    samples["in0"][3, 0, 0, 0] = np.nan
    with pytest.raises(InputError, match="not finite"):
        calibrate(graph, samples)


def test_a_split_leaky_relu_is_the_same_in_float_and_finer_in_int8():
    b = Builder(0)
    x = b.add(LeakyRelu(0.2), b.conv(b.input(8, 8, 1), 8))
    plain = b.float_graph(b.dense(b.add(LeakyRelu(0.1), b.conv(x, 4)), 50))
    split, samples = split_leaky(plain, ["t0", "t2"]), b.samples(64)
    (wanted,) = plain.predict(samples).values()
    np.testing.assert_allclose(*split.predict(samples).values(), wanted, atol=1e-5)
    errors = []
    for graph in (quantize(g, samples) for g in (plain, split)):
        (codes,) = graph.predict(
            {t.name: t.q.encode(samples[t.name]) for t in graph.inputs}
        ).values()
        errors.append(np.var(graph.outputs[0].q.decode(codes) - wanted))
    assert errors[1] < 0.9 * errors[0]
