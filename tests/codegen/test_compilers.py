"""The generated sources with other people's compilers."""

import json
import subprocess

import numpy as np
import pytest

import radarc
from radarc.models.hood.design import PAPER_RADAR
from radarc.runtime.features import in_sensor_order
from radarc.target import TARGETS
from tests.codegen.graphs import broad_layers, random_graph
from tests.formats.random_models import joined_graphs, side_by_side
from tests.support import few_inputs, frames_of, tool, unbuilt_bundle

STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
SANITIZE = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run_example(bundle, program, compiler, flags, data, runner=()):
    sources = [*sorted((bundle / "src").glob("*.c")), bundle / "example/main.c"]
    subprocess.run(
        [tool(compiler), *STRICT, *flags, f"-I{bundle}/include", *sources, "-o", program],
        check=True,
    )
    return subprocess.run(
        [*map(tool, runner), program], input=data, stdout=subprocess.PIPE, check=True
    ).stdout


@pytest.mark.parametrize(
    ("target", "compiler", "flags", "runner"),
    [
        ("host", "gcc", [*SANITIZE, "-march=native"], ()),
        ("generic", "gcc", SANITIZE, ()),
        ("cortex-a53", "aarch64-linux-gnu-gcc", ["-O2", "-static"], ("qemu-aarch64",)),
    ],
)
def test_random_layers(tmp_path, target, compiler, flags, runner):
    """The sanitizers also show that the scratch is as large as the code needs."""
    parts = (random_graph(11, chains=4), side_by_side(range(14)), side_by_side(range(40, 46), 16))
    graph = joined_graphs([*parts, broad_layers()])
    unbuilt_bundle(tmp_path, graph, TARGETS[target])
    inputs = few_inputs(graph)

    def joined(tensors):
        return b"".join(
            v.tobytes() for sample in zip(*tensors.values(), strict=True) for v in sample
        )

    output = run_example(tmp_path, tmp_path / "a.out", compiler, flags, joined(inputs), runner)
    assert output == joined(graph.predict(inputs))


@pytest.fixture(scope="module")
def stream(hood_bundle):
    frames = frames_of(PAPER_RADAR, 13, ("sitting",))
    frames[-20:] = 4095 * np.random.default_rng(0).integers(0, 2, frames[-20:].shape)
    lines = [f"frame {d.frame}: {d.label}" for d in radarc.load(hood_bundle).run(frames)]
    assert lines[-2:] == ["frame 239: presence", "frame 259: sensor_fault"]
    return in_sensor_order(frames).tobytes(), lines


@pytest.mark.parametrize(
    ("compiler", "flags", "runner"),
    [("gcc", SANITIZE, ()), ("aarch64-linux-gnu-gcc", ["-O2", "-static"], ("qemu-aarch64",))],
)
def test_the_pipeline(hood_bundle, stream, tmp_path, compiler, flags, runner):
    samples, lines = stream
    output = run_example(hood_bundle, tmp_path / "a.out", compiler, flags, samples, runner)
    assert output.decode().splitlines() == lines


def test_samples_beyond_12_bits_cannot_overflow(hood_bundle, tmp_path):
    samples = np.random.default_rng(0).integers(0, 2**16, 200 * 3 * 64 * 128, np.uint16)
    output = run_example(hood_bundle, tmp_path / "a.out", "gcc", SANITIZE, samples.tobytes())
    assert output == b"frame 199: sensor_fault\n"


def test_two_bundles_in_one_cpp_program_through_cmake(hood_bundle, tmp_path):
    unbuilt_bundle(tmp_path / "other", random_graph(0, chains=2), TARGETS["generic"], "other")
    (tmp_path / "main.cpp").write_text(
        '#include <cstdio>\n#include "hood.h"\n#include "other.h"\n'
        'int main() { std::printf("%d", hood_state_bytes == sizeof(hood_state) && '
        "other_scratch_bytes == sizeof(other_scratch) && hood_scratch_bytes); }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C CXX)\n"
        f"add_subdirectory({json.dumps(str(hood_bundle))} hood)\nadd_subdirectory(other)\n"
        "add_executable(app main.cpp)\ntarget_link_libraries(app hood other)\n"
    )
    for arguments in (["-S", tmp_path, "-B", tmp_path / "b"], ["--build", tmp_path / "b"]):
        subprocess.run([tool("cmake"), *arguments], check=True)
    assert subprocess.check_output([tmp_path / "b/app"]) == b"1"
