"""Damaged files are read or refused: no other exception, no warning, and 4 GiB at most.

RADARC_FUZZ_CASES=5000 runs that many of each kind. A case that fails leaves its files behind.
"""

import numpy as np
import pytest

from radarc.errors import InputError
from radarc.ops import Linear
from radarc.quantize.recipe import Recipe
from tests.fuzz import data_subjects as data
from tests.fuzz import model_subjects as models
from tests.fuzz.engine import run_cases
from tests.support import Builder, quantize

QUICK = {
    data.configuration: 30,
    data.infineon: 20,
    data.numpy_recording: 30,
    data.fifo: 20,
    data.deepcraft: 30,
    data.ancortek: 30,
    data.dca1000: 20,
    data.data_set: 20,
    data.imu: 10,
    data.typical_inputs: 30,
    data.recipe: 10,
    models.onnx_model: 25,
    models.tflite_model: 20,
    models.pt2_model: 30,
    models.checkpoint: 30,
    models.bundle: 30,
}


@pytest.mark.parametrize("subject", QUICK, ids=lambda subject: subject.__name__)
def test_damaged_files(tmp_path, subject):
    run_cases(subject, QUICK[subject], tmp_path)


def test_a_recipe_with_half_a_character(tmp_path):
    (tmp_path / "r.json").write_text('{"radarc_recipe": 1, "int4": ["\\ud800"]}')
    with pytest.raises(InputError, match="is not JSON"):
        Recipe.read(tmp_path / "r.json")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_scales_near_the_end_of_float32():
    b = Builder(0)
    exact = b.float_graph(b.dense(b.input(1, 1, 4), 3))
    samples = {name: np.float32(1e35) * own for name, own in b.samples(16).items()}
    (layer,) = (node.op for node in quantize(exact, samples).nodes if isinstance(node.op, Linear))
    assert np.isfinite(layer.weight_scales).all() and layer.weights.any()
