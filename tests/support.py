"""Small models, recordings and tools for the tests."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import radarc
from radarc.codegen.render import Pipeline
from radarc.firmware_templates.harness import read_manifest
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import Conv, LeakyRelu, Reshape, Sigmoid, TransposedConv
from radarc.pipeline import bundle, family_source
from radarc.pipeline.bundle import write_bundle
from radarc.pipeline.manifest import read_pipeline
from radarc.pipeline.source import Source
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import Recipe
from radarc.radar.settings import infineon_document
from radarc.radar.simulator import Scene, simulate
from radarc.runtime.build import compile_library, library_name
from radarc.runtime.machines import target_build
from radarc.runtime.verify_network import verification_inputs

EXAMPLES = Path(__file__).parents[1] / "examples"


def tool(name):
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("RADARC_REQUIRE_TOOLS") else pytest.skip)(f"{name} is missing")
    return None


def cli(*arguments, **options):
    command = [sys.executable, "-m", "radarc", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def example(name, *arguments):
    script = EXAMPLES / f"{name}.py"
    return subprocess.check_output([sys.executable, script, *arguments], text=True).splitlines()


def packed(samples):
    """As the FIFO holds them: three bytes for two samples."""
    first, second = samples.reshape(-1, 2).T
    return np.stack([first >> 4, first << 4 | second >> 8, second], axis=1).astype(np.uint8).ravel()


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Builder:
    """A float graph with random weights, quantized on random inputs so that nothing saturates."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.inputs, self.nodes = [], []

    def input(self, *shape, name=None):
        self.inputs.append(Tensor(name or f"in{len(self.inputs)}", (1, *shape)))
        return self.inputs[-1]

    def add(self, op, source, name=None):
        self.nodes.append(Node.of(op, name or f"t{len(self.nodes)}", source))
        return self.nodes[-1].output

    def conv(self, source, channels, kernel=(3, 3), stride=(1, 1), padding=(1, 1), extra=None):
        """With `extra`, the output padding, it is a transposed convolution."""
        axes = zip(source.shape[1:3], kernel, stride, padding, extra or (0, 0), strict=True)
        size = tuple(
            (n - 1) * s + k - 2 * p + e if extra else (n + 2 * p - k) // s + 1
            for n, k, s, p, e in axes
        )
        weights = self.rng.normal(size=(channels, *kernel, source.shape[3]))
        weights *= self.rng.uniform(0.2, 1, (channels, 1, 1, 1)) / np.sqrt(weights[0].size)
        bias = self.rng.normal(0, 0.2, channels).astype(np.float32)
        kind = TransposedConv if extra else Conv
        return self.add(kind(weights.astype(np.float32), bias, stride, padding, size), source)

    def dense(self, source, *shape):
        flat = self.add(Reshape((1, 1, 1, source.size)), source)
        sums = self.conv(flat, int(np.prod(shape)), (1, 1), padding=(0, 0))
        return self.add(Reshape((1, *shape)), sums)

    def float_graph(self, *outputs):
        return Graph(tuple(self.inputs), (), outputs).with_nodes(self.nodes)

    def samples(self, count=16):
        shapes = {t.name: (count, *t.shape[1:]) for t in self.inputs}
        return {
            name: self.rng.uniform(-1, 2, shape).astype(np.float32)
            for name, shape in shapes.items()
        }

    def graph(self, *outputs, **recipe):
        return quantize(self.float_graph(*outputs), self.samples(), **recipe)


def quantize(graph, samples, **choices):
    quantizer, recipe = Quantizer(graph, samples, {}), Recipe(**choices)
    return quantizer.of(quantizer.reshaped(recipe, lambda own: own)).integer(recipe)


def autoencoder(seed=0):
    b = Builder(seed)
    x = b.add(LeakyRelu(0.25), b.conv(b.input(8, 8, 1), 8, stride=(2, 2)))
    x = b.dense(b.dense(x, 12), 4, 4, 8)
    x = b.add(LeakyRelu(0.25), b.conv(x, 16, stride=(2, 2), extra=(1, 1)))
    return b.graph(b.add(Sigmoid(), b.conv(x, 1), "picture"))


def few_inputs(graph):
    inputs = {name: codes[[0, 1, -1]] for name, codes in verification_inputs(graph, None).items()}
    return {
        n: np.concatenate([v, np.full_like(v[:1], np.iinfo(v.dtype).min)])
        for n, v in inputs.items()
    }


def plant(monkeypatch, path, pattern, replacement):
    render = bundle.render_bundle

    def faulty(*arguments):
        sources = render(*arguments)
        changed = re.sub(pattern, replacement, sources[path], count=1)
        assert changed != sources[path]
        return {**sources, path: changed}

    monkeypatch.setattr(bundle, "render_bundle", faulty)


def with_op(graph, index, **changes):
    nodes = list(graph.nodes)
    nodes[index] = replace(nodes[index], op=replace(nodes[index].op, **changes))
    return graph.with_nodes(nodes)


def save_model(graph, path):
    path.write_bytes(write_tflite(graph, "test"))
    return path


def unbuilt_bundle(folder, graph, target, name="net", pipeline=None):
    data = write_tflite(graph, "test")
    return write_bundle(
        folder, name, Source("test", data, read_tflite(data), pipeline=pipeline), target
    )


def built(folder, tools, name="net"):
    """The bundle's own code, built with warnings as errors."""
    if tools.target.board and not tools.target.unicorn_cpu:
        tool(tools.target.board.qemu)
    strict = replace(tools, flags=(*tools.flags, "-Werror"))
    compile_library(folder, strict, folder / "lib" / library_name(name, tools.target))
    return target_build(folder, tools)


def hood_sources(hood_bundle, folder, target, spec, sections=None):
    """The main job's network and head behind any front end, without a whole export."""
    data = (hood_bundle / "hood.tflite").read_bytes()
    _, head = read_pipeline(read_manifest(hood_bundle)["pipeline"])
    graph = read_tflite(data)
    source = Source("test", data, graph, pipeline=Pipeline(spec, head, "test"))
    write_bundle(folder, "hood", source, target, sections)
    return graph, head


def frames_of(radar, seconds, people=(), disturbers=(), room=11, seed=0):
    return np.concatenate(list(simulate(Scene(room, seed, seconds, people, disturbers), radar)))


def save_recording(folder, radar, frames, sensor="RadarIfxAvian_00"):
    (folder / sensor).mkdir(parents=True)
    np.save(folder / sensor / "radar.npy", frames)
    (folder / sensor / "config.json").write_text(json.dumps(infineon_document(radar)))
    return folder


def short_export(family, target, folder):
    """With a quarter of the simulated recordings."""
    whole = family_source.simulated_set
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            family_source, "simulated_set", lambda *given, share=1: whole(*given, share=share / 4)
        )
        return radarc.export(family, target, folder)
