"""Models, checkpoints and bundles, each with what reads it."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

import radarc
from radarc.codegen.render import Pipeline
from radarc.data.split import TEST, THRESHOLDS
from radarc.dsp.head import ReconstructionHead
from radarc.dsp.parameters import encode_parameters
from radarc.dsp.spec import FrontEnd
from radarc.formats.tflite.writer import write_tflite
from radarc.frameworks.keras import KerasModel, load_keras
from radarc.frameworks.pt2 import load_pt2
from radarc.models import FAMILIES, find_family
from radarc.models.checkpoint import Checkpoint
from radarc.models.labelled import Labelled
from radarc.ops import Sigmoid
from radarc.pipeline.bundle import write_bundle
from radarc.pipeline.detector import bundle_detector, checkpoint_detector
from radarc.pipeline.model_kind import kind_of
from radarc.pipeline.network import IntegerFile, open_network
from radarc.pipeline.source import Source
from radarc.target import TARGETS
from tests.formats.random_models import integer_model
from tests.formats.random_onnx import RandomGraph
from tests.fuzz.data_subjects import FRAMES, RADAR, saved
from tests.fuzz.engine import Subject
from tests.fuzz.model_mutations import in_checkpoint, in_onnx, in_tflite
from tests.support import Builder, quantize, unbuilt_bundle

_GRAPHS = 300


def compile_model(path):
    """As an export does, short of the C compiler and of interpreters in other processes."""
    network = open_network(path, kind_of(path), None)
    if isinstance(network, IntegerFile):
        data, graph = network.tflite, network.graph
    else:
        samples = network.noise()
        runners = {name: own for name, own in network.runners.items() if name != "LiteRT"}
        checks = replace(network, runners=runners).check(samples)
        data = write_tflite(graph := quantize(network.graph, samples), "test")
        assert all(check.passed for check in checks), checks
    write_bundle(path.with_name("bundle"), "net", Source("test", data, graph), TARGETS["cortex-m4"])


@cache
def _onnx_files(seed):
    model = RandomGraph(seed).model()
    with tempfile.TemporaryDirectory() as folder:
        outside = {"save_as_external_data": seed % 4 == 0, "location": "w", "size_threshold": 100}
        onnx.save(model, Path(folder, "m.onnx"), **outside)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def onnx_model(rng):
    def mutate(data, rng):
        return in_onnx(data, rng) if data is files["m.onnx"] else data[:-1]

    files = _onnx_files(rng.randrange(_GRAPHS))
    return Subject(files, lambda folder: compile_model(folder / "m.onnx"), mutate=mutate)


def tflite_model(rng):
    data = write_tflite(integer_model(rng.randrange(_GRAPHS), rng.choice((8, 16, "mixed"))), "test")
    return Subject({"m.tflite": data}, lambda f: compile_model(f / "m.tflite"), mutate=in_tflite)


@cache
def pt2_file():
    torch.manual_seed(0)
    layers = (nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
    module = nn.Sequential(*layers, nn.Linear(8, 3)).eval()
    program = torch.export.export(module, (torch.zeros(1, 1, 6, 6),))
    return saved(lambda file: torch.export.save(program, file))


def pt2_model(rng):
    """PyTorch's exporter takes seconds, so this stops before it."""

    def read(folder):
        kind_of(folder / "m.pt2")
        load_pt2(folder / "m.pt2")

    return Subject({"m.pt2": pt2_file()}, read)


@cache
def keras_file():
    import keras

    keras.utils.set_random_seed(0)
    x = keras.Input((6, 6, 1))
    y = keras.layers.Flatten()(keras.layers.Conv2D(2, 3, activation="relu")(x))
    with tempfile.TemporaryDirectory() as folder:
        keras.Model(x, keras.layers.Dense(3)(y)).save(Path(folder, "m.keras"))
        return Path(folder, "m.keras").read_bytes()


def keras_model(rng):
    def read(folder):
        kind_of(folder / "m.keras")
        KerasModel(load_keras(folder / "m.keras"))

    return Subject({"m.keras": keras_file()}, read)


@cache
def checkpoint_of(name):
    """The shipped one, with a few stored windows."""
    family = find_family(name)
    shipped = Checkpoint.load(family.shipped)
    design = shipped.description.model_copy(update={"curve": [(1, 0.5, None)]})
    spec, labels = family.front_end(design), np.array([*design.classes, family.nobody] * 2)
    shape = (len(labels), len(spec.images), *spec.image_shape)
    images = np.random.default_rng(0).integers(-128, 128, shape, np.int8)
    numbers = np.arange(len(labels))
    windows = Labelled(images, 3000 + numbers, numbers, labels, labels, labels)
    return Checkpoint(design, shipped.weights, dict.fromkeys((THRESHOLDS, TEST), windows))


def checkpoint(rng):
    def read(folder):
        detector = checkpoint_detector(folder / "c.safetensors")
        assert np.isfinite(detector.head.limits).all()

    files = {"c.safetensors": checkpoint_of(rng.choice(FAMILIES)).to_bytes()}
    return Subject(files, read, mutate=in_checkpoint)


@cache
def bundle_files():
    """A small radar bundle with a parameter file, less what no command reads."""
    b = Builder(0)
    images = [b.input(16, 16, 1, name=name) for name in ("macro", "micro")]
    graph = b.graph(*(b.add(Sigmoid(), b.conv(own, 1), f"{own.name}_out") for own in images))
    pairs = {"macro_out": "macro", "micro_out": "micro"}
    head = ReconstructionHead({"normal": pairs}, (10**7,), 0, 2, ("a", "normal", "sensor_fault"))
    pipeline = Pipeline(FrontEnd(RADAR, 16, 4, 2), head, "test")
    with tempfile.TemporaryDirectory() as temporary:
        unbuilt_bundle(folder := Path(temporary), graph, TARGETS["host"], pipeline=pipeline)
        paths = [*folder.glob("*/*.[ch]"), folder / "manifest.json", folder / "net.tflite"]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    identity = int(json.loads(files["manifest.json"])["pipeline"]["identity"], 16)
    return files | {
        "lib/libnet.so": b"",
        "net.params": encode_parameters(head, identity, 0),
        "net.params.json": b'{"recordings": ["a"]}',
        "r.npy": saved(np.save, FRAMES),
    }


def use_bundle(folder):
    json.dumps(radarc.inspect(folder))
    model = radarc.load(folder)
    model.infer({name: np.zeros(port["shape"], np.int8) for name, port in model.inputs.items()})
    list(radarc.run(folder, folder / "r.npy"))
    detector = bundle_detector(folder, True)
    images = np.zeros((2, len(detector.spec.images), *detector.spec.image_shape), np.int8)
    detector.head.verdicts(detector.scorer.values(detector.head, images), 0)
    set(detector.roles.get(THRESHOLDS, ()))


def bundle(rng):
    victims = ("net.params", "net.params.json", *["manifest.json"] * 8)
    return Subject(bundle_files(), use_bundle, victims)
