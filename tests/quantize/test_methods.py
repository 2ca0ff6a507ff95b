"""Each method gains where it should, on samples that it was not fitted to."""

import numpy as np
import pytest
import torch

from radarc.errors import InputError
from radarc.formats.tflite.writer import write_tflite
from radarc.models.tuning import Student, fine_tune
from radarc.ops import Clip, HardSwish, Linear
from radarc.ops.limits import RELU
from radarc.pipeline.float_model import from_onnx
from radarc.quantize.calibrate import calibrate
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe
from radarc.runtime.interpreters import LITERT, interpret
from tests.formats.random_onnx import RandomGraph
from tests.support import Builder, quantize, with_op


def error(graph, exact, samples):
    (wanted,) = exact.predict(samples).values()
    is_float = graph.inputs[0].quantization is None
    (found,) = (
        graph.predict(samples) if is_float else graph.decode(graph.predict(graph.encode(samples)))
    ).values()
    return np.mean((found - wanted) ** 2) / np.var(wanted)


def correlated(count, shape=(1, 1, 64), rank=6, seed=0):
    mixing = np.random.default_rng(99).normal(size=(rank, np.prod(shape)))
    values = np.random.default_rng(seed).normal(size=(count, rank)) @ mixing
    return {"in0": values.reshape(count, *shape).astype(np.float32)}


def two_layers(activation=None):
    b = Builder(0)
    first = b.conv(b.input(1, 1, 64), 48, (1, 1), padding=(0, 0))
    return b.float_graph(b.conv(b.add(activation or Clip(RELU), first), 32, (1, 1), padding=(0, 0)))


FITTING, UNSEEN = correlated(400), correlated(400, seed=1)


def test_ranges_of_a_known_distribution():
    """For 8 bits, a Laplace distribution's least squared error is at about 9.9 times its scale."""
    b = Builder(0)
    b.input(100, 100, 1)
    values = np.random.default_rng(0).laplace(size=(300, 100, 100, 1)).astype(np.float32)
    values[0, 0, 0, 0] = 40
    spread = calibrate(b.float_graph(b.add(Clip(), b.inputs[0])), {"in0": values})["in0"]
    assert spread.high == 40
    np.testing.assert_allclose(
        spread.percentiles(), np.percentile(values, (0.001, 99.999)), rtol=0.02
    )
    low, high = spread.least_error(lambda x: x)
    assert -14 < low < -9.9 and 9.9 < high < 20
    assert spread.least_error(lambda x: np.maximum(x, 0))[0] > -1


def test_equalisation_rescues_weak_channels():
    graph, gains = two_layers(), np.geomspace(1, 0.01, 48, dtype=np.float32)
    first, last = graph.nodes[0].op, graph.nodes[2].op
    graph = with_op(
        graph, 0, weights=first.weights * gains[:, None, None, None], bias=first.bias * gains
    )
    graph = with_op(graph, 2, weights=last.weights / gains)
    plain, equal = (quantize(graph, FITTING, equalize=own) for own in (False, True))
    assert error(equal, graph, UNSEEN) < error(plain, graph, UNSEEN) / 10


@pytest.mark.parametrize("extra", [None, (1, 1)], ids=["conv", "transposed"])
def test_compensated_rounding_uses_correlations(extra):
    b = Builder(0)
    graph = b.float_graph(b.conv(b.input(4, 4, 24), 8, stride=(2, 2), extra=extra))
    fitting, unseen = (correlated(300, (4, 4, 24), 2, seed) for seed in (0, 1))
    nearest, compensated = (
        error(quantize(graph, fitting, int16=("*",), int16_ports=True, rounding=own), graph, unseen)
        for own in ("nearest", "compensated")
    )
    assert compensated < nearest / 3


def test_compensated_rounding_does_no_harm_with_few_samples_of_noise():
    b = Builder(0)
    graph = b.float_graph(b.dense(b.input(1, 1, 500), 30))
    fitting, unseen = b.samples(40), b.samples(200)
    nearest, compensated = (
        error(quantize(graph, fitting, int16=("*",), int16_ports=True, rounding=own), graph, unseen)
        for own in ("nearest", "compensated")
    )
    assert compensated < 1.2 * nearest


def test_int16_goes_through_hard_swish_and_leaves_the_ports_alone():
    graph = two_layers(HardSwish())
    wide = quantize(graph, FITTING, int16=("*",))
    narrow = [t for t in (*wide.inputs, *wide.producers) if t.q.bits == 8]
    assert narrow == [*wide.inputs, *wide.outputs]
    whole = quantize(graph, FITTING, int16=("*",), int16_ports=True, rounding="compensated")
    assert error(whole, graph, UNSEEN) < error(quantize(graph, FITTING), graph, UNSEEN) / 20


def test_factors_of_the_data_s_rank_lose_nothing():
    graph = two_layers()
    exact, short = (
        Quantizer(graph, FITTING, {}).reshaped(Recipe(ranks={"t0": rank}), lambda own: own)
        for rank in (6, 4)
    )
    assert [n.op.weights.size for n in exact.nodes[:2]] == [6 * 64, 48 * 6]
    assert error(exact, graph, UNSEEN) < 1e-6 and error(short, graph, UNSEEN) > 1e-2


def test_the_student_computes_every_op_as_the_graph_does():
    for seed in range(60):
        model = from_onnx(RandomGraph(seed).model(), None)
        samples = model.noise()
        found = Student(model.graph, model.graph, samples)(samples)
        for name, wanted in model.graph.predict(samples).items():
            np.testing.assert_allclose(found[name].detach(), wanted, rtol=1e-3, atol=1e-3)


def test_training_in_integers_sees_the_interpreter_s_very_outputs():
    graph = two_layers(HardSwish())
    quantizer, recipe = Quantizer(graph, FITTING, {}), Recipe(int4=("t2",))

    def train_a_little(integer, twin):
        student = Student(integer, twin, FITTING)
        optimizer = torch.optim.Adam(student.parameters(), 0.5)
        student(FITTING)["t2"].square().mean().backward()
        optimizer.step()
        moved, seen["values"] = student.state()[0], student(UNSEEN)["t2"].detach().numpy()
        pairs = zip(moved.nodes, integer.nodes, strict=True)
        assert all(
            np.any(a.op.weights != b.op.weights) for a, b in pairs if isinstance(a.op, Linear)
        )
        return moved

    seen = {}
    trained = quantizer.of(quantizer.reshaped(recipe, lambda own: own)).integer(
        recipe, train_a_little
    )
    codes = interpret(LITERT, write_tflite(trained, ""), [trained.encode(UNSEEN)["in0"]])["t2"]
    np.testing.assert_array_equal(
        trained.outputs[0].q.encode(seen["values"]).ravel(), codes.ravel()
    )


@pytest.mark.parametrize("in_integers", [False, True])
def test_fine_tuning_mends_damage_and_never_adds_any(in_integers):
    graph = two_layers()
    damaged = with_op(graph, 2, bias=graph.nodes[2].op.bias + np.float32(0.05))
    student = quantize(damaged, FITTING) if in_integers else damaged
    tuned = fine_tune(student, damaged, graph, FITTING, 120, f"test{in_integers}")
    assert error(tuned, graph, UNSEEN) < error(student, graph, UNSEEN) / 2
    assert fine_tune(graph, graph, graph, FITTING, 8, "perfect") is graph


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"int16": ["nowhere"]}, "no layer of that name .* 't0', 't2'"),
        ({"int16": ["t0"], "int4": ["t*"]}, "no int4 weights with int16"),
        ({"ranks": {"t2": 32}}, "rank of 32 at most"),
    ],
)
def test_a_recipe_that_does_not_suit_is_refused(recipe, cause):
    with pytest.raises(InputError, match=cause):
        quantize(two_layers(), FITTING, **recipe)
