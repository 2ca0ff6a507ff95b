"""Every target gives the same bits, with either compiler and at each optimisation level.

RADARC_ALL_BUILDS=1 runs the whole product of these. Otherwise each instruction set meets both
compilers, and the levels take turns.
"""

import os
from functools import cache
from itertools import product

import numpy as np
import pytest

from radarc.dsp.spec import FrontEnd
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.recordings import read_recording
from radarc.runtime.build import Toolchain
from radarc.runtime.verify_pipeline import pipeline_fault, reference_decisions
from radarc.target import TARGETS
from tests.codegen.graphs import broad_layers, packed_layers, random_graph
from tests.formats.random_models import joined_graphs, side_by_side
from tests.support import built, few_inputs, frames_of, hood_sources, tool, unbuilt_bundle

EVERYTHING = "RADARC_ALL_BUILDS" in os.environ
LEVELS = ("-O0", "-O2", "-Os")
SAME_KERNELS_AS_ANOTHER = ("cortex-a72", "cortex-m7", "cortex-m33")
BUILDS = [
    pytest.param(
        (name, compiler, level),
        # Zig first builds its own libraries for each processor, and again for -O0.
        marks=[pytest.mark.slow]
        * ((compiler, level) == ("clang", "-O0") or name in SAME_KERNELS_AS_ANOTHER),
    )
    for (t, name), (c, compiler), (n, level) in product(
        *map(enumerate, (TARGETS, ("clang", "gcc"), LEVELS))
    )
    if EVERYTHING
    or ((t + c) % 3 == n and (compiler == "clang" or name not in SAME_KERNELS_AS_ANOTHER))
]
MEMCPY = """#include <stddef.h>
void *memcpy(void *to, const void *from, size_t size) {
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}
"""


@cache
def layers(many):
    parts = [
        side_by_side(range(40 if many else 4)),
        side_by_side(range(40, 70 if many else 42), 16),
        side_by_side(range(80, 120 if many else 84), "mixed"),
        packed_layers(),
        broad_layers(),
    ]
    graph = joined_graphs([random_graph(5, chains=14 if many else 5, awkward=True), *parts])
    return graph, few_inputs(graph)


@pytest.fixture(params=BUILDS, ids="-".join)
def tools(request):
    name, compiler, level = request.param
    target = TARGETS[name]
    return Toolchain(target, tool(target.gcc) if compiler == "gcc" else None, (level,))


def with_memcpy(folder, tools):
    """Unoptimised NEON code copies structs with it, and the emulator has no C library."""
    if tools.flags == ("-O0",) and tools.target.platform:
        (folder / "src/memcpy.c").write_text(MEMCPY)
    return folder


def test_random_layers_in_a_poisoned_scratch(tmp_path, tools):
    # Unoptimised, many layers would not fit the Cortex-M55 board's flash.
    graph, inputs = layers(
        EVERYTHING and (tools.target.name, tools.flags) != ("cortex-m55", ("-O0",))
    )
    unbuilt_bundle(tmp_path, graph, tools.target)
    model = built(with_memcpy(tmp_path, tools), tools)
    model.scratch[:] = np.random.default_rng(0).integers(2**63, size=len(model.scratch))
    np.testing.assert_equal(model.infer(inputs), graph.predict(inputs))


def recordings(request):
    if "RADARC_TEST_DATA" not in os.environ:
        return [(PAPER_RADAR, frames_of(PAPER_RADAR, 0.5, ("walking",)))]
    folder = request.getfixturevalue("outside_data") / "recordings"
    names = ("ifxdaq-3rx", "ifxdaq-walking", "fusion-gui-reflectors")
    found = [read_recording(folder / name) for name in names[: 3 if EVERYTHING else 1]]
    return [(r.radar, r.frames[: 30 if EVERYTHING else 10]) for r in found]


def test_the_pipeline_on_recordings(request, hood_bundle, tmp_path, tools):
    for index, (radar, frames) in enumerate(recordings(request)):
        spec, folder = FrontEnd(radar, 32, 5, len(frames) // 5), tmp_path / str(index)
        graph, head = hood_sources(hood_bundle, folder, tools.target, spec)
        expected = reference_decisions(spec, graph, head, frames)
        assert len(expected) == 1
        model = built(with_memcpy(folder, tools), tools, "hood")
        assert pipeline_fault(model, spec, head, frames, expected) is None
