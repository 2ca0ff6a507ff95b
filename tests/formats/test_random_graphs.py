"""ONNX Runtime = float graph, and integer graph = both interpreters = C, on random graphs.

RADARC_RANDOM_GRAPHS=4000 runs that many of each precision, not the quick set.
"""

import os

import pytest

from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.machines import running_builds
from radarc.runtime.verify_network import verify_network
from radarc.target import TARGETS
from tests.formats.random_models import side_by_side
from tests.support import few_inputs, tool, unbuilt_bundle

AT_ONCE = 40
COUNT = int(os.environ.get("RADARC_RANDOM_GRAPHS", 0))
ISAS = (
    "host",
    "cortex-a53",
    "cortex-m4",
    "cortex-m55",
    "cortex-a53-armhf",
    "riscv32",
    "cortex-a76",
)
QUICK = [(8, 0), (8, 2), *((16, i) for i in range(1, 4)), *(("mixed", i) for i in range(4))]
SLOW = [(16, 1), (16, 3), ("mixed", 1), ("mixed", 3)]
BATCHES = [(bits, index) for bits in (8, 16, "mixed") for index in range(COUNT // AT_ONCE)] or [
    pytest.param(*own, marks=[pytest.mark.slow] * (own in SLOW)) for own in QUICK
]


def seeds(index):
    return range(index * AT_ONCE, (index + 1) * AT_ONCE)


@pytest.mark.parametrize(("bits", "index"), BATCHES)
def test_every_link(tmp_path, bits, index):
    graph = side_by_side(seeds(index), bits)
    tools = Toolchain(TARGETS[ISAS[index % len(ISAS)]], flags=("-Werror",))
    if tools.target.board and not tools.target.unicorn_cpu:
        tool(tools.target.board.qemu)
    plan = unbuilt_bundle(tmp_path, graph, tools.target)
    compile_library(tmp_path, tools, tmp_path / "lib" / library_name("net", tools.target))
    checks = verify_network(graph, plan, running_builds(tmp_path, tools), few_inputs(graph))
    assert [check for check in checks if not check.passed] == []


def test_the_quick_set_has_every_integer_op():
    found = {type(n.op).__name__ for bits, i in QUICK for n in side_by_side(seeds(i), bits).nodes}
    wanted = """Add AveragePool Bilinear Clip Concat Constant Conv HardSwish LeakyRelu MaxPool
    Maximum Mean Minimum Multiply PRelu ReduceMax Reshape Select Sigmoid Softmax Subtract Sum Table
    Tanh Transpose TransposedConv"""
    assert found == set(wanted.split())
