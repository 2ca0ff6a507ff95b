"""Promotion, budgets, sweeps and their report, on a small network of a user's."""

import json
import re
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from distributed import LocalCluster
from joblib import parallel_config
from onnx import numpy_helper, parser
from playwright.sync_api import sync_playwright

import radarc
from radarc.errors import GateError, InputError
from radarc.pipeline import family_source, trials
from radarc.pipeline.choose import default_choice
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.quantize.recipe import Recipe
from radarc.report.front import undominated
from radarc.storage import cache_root
from tests.support import autoencoder, cli, save_model, tool

HOSTILE = "</script><img src=x onerror=alert(1)>"
MIXING = np.random.default_rng(0).normal(size=(10, 256)) * 0.7 ** np.arange(10)[:, None]


def inputs(count, seed):
    return (np.random.default_rng(seed).normal(size=(count, 10)) @ MIXING).astype(np.float32)


def save_network(path, offset=0):
    """`offset` drowns the first layer's outputs, and the second layer takes it off again."""
    rng = np.random.default_rng(1)
    first, second = rng.normal(size=(256, 96)) / 16, rng.normal(size=(96, 24)) / 10
    third = rng.normal(size=(24, 5)) / 5
    values = {
        f"{HOSTILE}.weight": first,
        "b1": np.full(96, offset),
        "middle.weight": second,
        "b2": -offset * second.sum(axis=0),
        "last.weight": third,
    }
    model = parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        net (float[1, 256] x) => (float[1, 5] y) {
            a = Gemm(x, w, b1)  b = Relu(a)  c = Gemm(b, w, b2)  d = Tanh(c)  y = MatMul(d, w) }""")
    weighted = (node for node in model.graph.node if "w" in node.input)
    for node, name in zip(weighted, (n for n in values if n.endswith("weight")), strict=True):
        node.input[1] = name
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(v), n) for n, v in values.items()
    )
    onnx.save(model, path)
    return path


def snr_db(bundle, model):
    session, unseen = onnxruntime.InferenceSession(model), inputs(200, 5)
    wanted = np.concatenate([session.run(None, {"x": row[None]})[0] for row in unseen])
    found = radarc.load(bundle).predict({"x": unseen})["y"]
    return 10 * np.log10(np.mean(wanted**2) / np.mean((found - wanted) ** 2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    own = tmp_path_factory.mktemp("search")
    save_network(own / "net.onnx")
    np.save(own / "x.npy", inputs(200, 2))
    return own


@pytest.fixture(scope="module")
def swept(folder):
    """Its trials run on a Dask cluster."""
    with LocalCluster(
        n_workers=2, processes=True, host="127.0.0.1", dashboard_address=None, threads_per_worker=1
    ) as cluster:
        done = cli(
            *("sweep", folder / "net.onnx", "--target", "cortex-m4", "--data", folder / "x.npy"),
            *(
                "-o",
                folder / "sweep",
                "--fine-tune",
                0,
                "--json",
                "--dask",
                cluster.scheduler_address,
            ),
        )
        assert done.returncode == 0, done.stderr
        assert cluster.scheduler.n_tasks > 5
    return json.loads(done.stdout)


def export(folder, output, model="net.onnx", **options):
    return radarc.export(folder / model, "cortex-m4", output, data=folder / "x.npy", **options)


def test_int16_is_the_default_only_where_int8_falls_short(folder, swept, tmp_path):
    assert next(point for point in swept["points"] if point["chosen"])["label"] == "int8"
    model = save_network(folder / "hard.onnx", offset=150)
    result = export(folder, tmp_path / "auto", model)
    assert "last" not in result.report["quantization"]["recipe"]["int16"]
    assert re.search("int16 in .*middle(.|\n)*plain int8 fell short", str(result))
    assert "const int8_t *x;" in (tmp_path / "auto/include/hard.h").read_text()
    export(folder, tmp_path / "int8", model, precision="int8")
    assert snr_db(tmp_path / "int8", model) < 20 < snr_db(tmp_path / "auto", model)


def test_a_point_s_recipe_gives_that_point(folder, swept, tmp_path):
    point = next(p for p in swept["points"] if p["recipe"]["ranks"] and p["quality"]["snr_db"] > 15)
    result = export(folder, tmp_path / "b", recipe=folder / "sweep" / point["file"])
    found = result.report["resources"]
    assert (found["flash_bytes"], found["ram_bytes"]) == (point["flash_bytes"], point["ram_bytes"])
    assert found["instructions"]["infer"] == point["instructions"]
    assert snr_db(tmp_path / "b", folder / "net.onnx") == pytest.approx(
        point["quality"]["snr_db"], abs=2.5
    )
    assert Recipe.read(tmp_path / "b/recipe.json").fields == point["recipe"]


def test_a_sweep_resumes(folder, swept, monkeypatch, tmp_path):
    last, measured, measure = swept["points"][-1], [], trials._measure
    stored = (
        path for path in cache_root().glob("searches/*/*.json") if "flash_bytes" in path.read_text()
    )
    next(p for p in stored if json.loads(p.read_text())["recipe"] == last["recipe"]).unlink()
    monkeypatch.setattr(
        trials, "_measure", lambda *given: measured.append(given[1]) or measure(*given)
    )
    again = radarc.sweep(
        folder / "net.onnx", "cortex-m4", tmp_path / "s", data=folder / "x.npy", fine_tune=0
    )
    assert [recipe.fields for recipe in measured] == [last["recipe"]]
    assert again.figures == swept and "int4 in" in str(again)


def test_the_front():
    assert undominated([[1, 3], [2, 2], [2, 3], [1, 3]]) == [True, True, False, True]


def test_a_budget_reshapes_and_says_what_that_cost(folder, swept, tmp_path):
    with parallel_config("sequential"):
        result = export(folder, tmp_path / "b", flash="14K", fine_tune=0)
    assert result.report["resources"]["flash_bytes"] <= 14 << 10
    stated = result.report["reshaping"]["outputs"]["y"]["snr_db"]
    assert (
        snr_db(tmp_path / "b", folder / "net.onnx") == pytest.approx(stated, abs=2) and stated > 15
    )
    assert (result.report["reshaping"]["data"], result.report["reshaping"]["samples"]) == (
        "held-out",
        25,
    )
    assert "the default does not fit" in str(result) and "Against the original" in str(result)
    with pytest.raises(InputError, match="Even with int4 weights"):
        export(folder, tmp_path / "b", flash="1K")


def test_few_samples_are_not_learnt_by_heart(folder, tmp_path):
    with pytest.raises(InputError, match="by heart"):
        radarc.export(
            folder / "net.onnx",
            "host",
            tmp_path / "b",
            data=inputs(16, 0),
            recipe={"ranks": {"middle": 8}},
        )


def test_a_model_reshaped_beyond_use_fails(folder, tmp_path):
    with pytest.raises(GateError, match=r"still of use.*more flash"):
        export(folder, tmp_path / "b", recipe={"ranks": {"*": 1}})


@pytest.mark.usefixtures("hood_bundle")
def test_choosing_never_sees_the_held_out_windows(monkeypatch):
    def problem():
        return open_source("hood", FamilyOptions(), NetworkOptions())

    def without_test_windows(*arguments):
        windows, record = real(*arguments)
        return {**windows, "test": windows["test"].at_most(0)}, record

    real, usual = family_source.role_windows, problem()
    monkeypatch.setattr(family_source, "role_windows", without_test_windows)
    blind = problem()
    assert blind.key == usual.key and default_choice(blind) == default_choice(usual)
    np.testing.assert_equal(blind.quantizer.samples, usual.quantizer.samples)
    np.testing.assert_equal(blind.judge.probe, usual.judge.probe)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"radarc_recipe": 2}', "radarc_recipe"),
        ('{"int16": []}', "no format version"),
        ('{"radarc_recipe": 1, "int12": []}', "'int12': Extra"),
        ('{"radarc_recipe": 1, "ranks": {"a": 0}}', "'ranks'"),
        ('{"radarc_recipe": 1,', "not JSON"),
    ],
)
def test_bad_recipe_files(tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        radarc.export("hood", "host", tmp_path / "b", recipe=tmp_path / "r.json")


def test_an_integer_model_takes_no_precision(tmp_path):
    model = save_model(autoencoder(), tmp_path / "small.tflite")
    with pytest.raises(InputError, match="quantized already"):
        radarc.export(model, "host", tmp_path / "b", precision="int16")


def test_the_report_in_a_browser(folder, swept, hood_bundle):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which(tool("chromium")))
        page, faults, requests = browser.new_context(offline=True).new_page(), [], []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda own: faults.append(own))
        page.on("request", lambda request: requests.append(request.url))
        for bundle in (hood_bundle, folder / "sweep"):
            page.goto((bundle / "report.html").as_uri())
            assert "bit for bit" in page.inner_text("h1 + p")
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.locator("#changed tbody tr").count() > 0
            page.click("#layers th:text('MACs')")
            macs = [
                int(text.replace(",", ""))
                for text in page.locator("#layers td:nth-child(3)").all_inner_texts()
            ]
            assert macs == sorted(macs, reverse=True) and macs[0] > 0
        assert HOSTILE in page.inner_text("#sensitivity")
        last = swept["points"][-1]
        page.click(f"#point-{last['number']}-0-0")
        with page.expect_download() as saved:
            page.click("#download")
        assert Recipe.read(saved.value.path()).fields == last["recipe"]
    assert not faults and all(url.startswith(("file:", "data:")) for url in requests)
