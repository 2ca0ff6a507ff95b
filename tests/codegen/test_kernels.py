import platform
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from radarc.codegen.schedule import plan_network
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.writer import write_tflite
from radarc.ops import Conv
from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.cycles import block_cycles
from radarc.runtime.machines import running_builds
from radarc.runtime.verify_network import verify_network
from radarc.target import HOST, TARGETS
from tests.codegen.graphs import broad_layers, packed_layers, random_graph
from tests.formats.random_models import joined_graphs
from tests.support import Builder, autoencoder, built, few_inputs, unbuilt_bundle

GRAPHS = {f"random {seed}": lambda seed=seed: random_graph(seed) for seed in range(2)}
GRAPHS["awkward"] = lambda: random_graph(3, chains=1, awkward=True)


@pytest.mark.parametrize("target", ["host", "cortex-a53", "cortex-m4"])
@pytest.mark.parametrize("kind", GRAPHS)
def test_c_equals_numpy_and_both_interpreters(tmp_path, kind, target):
    graph, tools = GRAPHS[kind](), Toolchain(TARGETS[target])
    plan = unbuilt_bundle(tmp_path, graph, tools.target)
    compile_library(tmp_path, tools, tmp_path / "lib" / library_name("net", tools.target))
    checks = verify_network(graph, plan, running_builds(tmp_path, tools), few_inputs(graph))
    assert [check for check in checks if not check.passed] == []


@pytest.mark.parametrize(
    ("cpu", "feature"),
    [
        ("haswell", "avx2"),
        ("alderlake", "avx_vnni"),
        ("cascadelake", "avx512_vnni"),
        ("baseline", "sse2"),
    ],
)
def test_each_x86_kernel(tmp_path, cpu, feature):
    if platform.system() != "Linux" or feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {feature}")
    graph, target = (
        joined_graphs([random_graph(7), packed_layers(), broad_layers()]),
        replace(HOST, cpu=cpu),
    )
    unbuilt_bundle(tmp_path, graph, target)
    inputs = few_inputs(graph)
    np.testing.assert_equal(built(tmp_path, Toolchain(target)).infer(inputs), graph.predict(inputs))


def test_a_transposed_convolution_multiplies_no_zeros():
    b = Builder(0)
    graph = b.graph(b.conv(b.input(8, 8, 16), 16, stride=(2, 2), extra=(1, 1)))
    (_, step) = plan_network(graph, TARGETS["cortex-a53"].isa).steps
    assert step.constants["weights"].size == 16 * 9 * 16


@pytest.mark.parametrize("target", ["host", "cortex-a53", "cortex-m4", "riscv32"])
def test_int4_weights_take_half_the_bytes(target):
    graph = packed_layers()
    whole = graph.with_nodes(
        replace(n, op=replace(n.op, weight_bits=8)) if isinstance(n.op, Conv) else n
        for n in graph.nodes
    )
    sizes = (
        [s.constants["weights"].nbytes for s in plan_network(own, TARGETS[target].isa).steps[1:]]
        for own in (read_tflite(write_tflite(graph, "")), whole)
    )
    assert [2 * size for size in next(sizes)] == next(sizes)


def test_the_broad_layers_reach_the_special_paths():
    def values(target, field):
        steps = plan_network(broad_layers(), TARGETS[target].isa).steps
        return {step.kernel.fields.get(field) for step in steps if step.kernel}

    assert values("cortex-m4", "widened_pixels") == {1, 2, 4, None}
    assert values("cortex-a53", "joined_depth") == {3, 9, None}
    assert values("host", "plain_depth") == ({27, 72, None} if HOST.isa.lanes == 16 else {None})


def test_a_bound_call_keeps_its_arrays_for_a_thread_that_outlives_an_interrupt(tmp_path):
    unbuilt_bundle(tmp_path, autoencoder(), HOST)
    sides = [[np.zeros((1, 8, 8, 1), np.int8)] for _ in range(2)]
    watched = weakref.ref(sides[1][0])
    call = built(tmp_path, Toolchain(HOST)).machine.bind_rows("net_infer", sides)
    del sides
    assert watched() is not None
    del call
    assert watched() is None


def test_threads_change_nothing(tmp_path):
    graph = broad_layers()
    unbuilt_bundle(tmp_path, graph, HOST)
    model, inputs = built(tmp_path, Toolchain(HOST)), few_inputs(graph)
    assert model.manifest["parts"] == 10
    for count in (0, 1, 4):
        some = {name: values[:count] for name, values in inputs.items()}
        wanted = {name: values[:count] for name, values in graph.predict(inputs).items()}
        np.testing.assert_equal(model.infer(some, threads=3), wanted)


@pytest.mark.parametrize(
    ("code", "cycles"),
    [
        ("0868 1168 0844", 4),  # ldr r0, [r1]; ldr r1, [r2]; add r0, r1
        ("0868 0168", 4),  # ldr r0, [r1]; ldr r1, [r0]: the second waits for its address
        ("1860", 1),  # str r0, [r3]
        ("d2e9 0001 21fb 0200", 4),  # ldrd r0, r1, [r2]; smlad r0, r1, r2, r0
        ("0ec8 10b5", 7),  # ldm r0!, {r1-r3}; push {r4, lr}
        ("0431 0868", 4),  # adds r1, #4; ldr r0, [r1]: a stall
    ],
)
def test_cycles_follow_the_cortex_m4_manual(code, cycles):
    assert block_cycles(bytes.fromhex(code)) == cycles


def test_activations_are_fused():
    steps = plan_network(autoencoder(), HOST.isa).steps
    assert [step.kernel and step.kernel.name for step in steps] == [None] + 5 * ["convolution"]
    assert sum(step.table is not None for step in steps) == 3


def test_the_scratch_of_a_chain_does_not_grow_with_its_height():
    def scratch(height):
        b = Builder(0)
        x = b.conv(b.conv(b.input(height, 8, 4), 8, stride=(2, 2)), 4, stride=(2, 2), extra=(1, 1))
        return plan_network(b.graph(b.conv(x, 4)), HOST.isa).arena_bytes

    assert scratch(200) == scratch(16)
