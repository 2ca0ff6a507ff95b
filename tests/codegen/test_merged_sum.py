import numpy as np
import pytest

from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import Add, Subtract
from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.machines import running_builds
from radarc.runtime.verify_network import verify_network
from radarc.target import TARGETS
from tests.support import unbuilt_bundle

SHAPE = (1, 256, 16, 16)


def sums(count):
    """Random scales, then scales that give ties, and last a gain too large for one rounding."""
    rng = np.random.default_rng(0)

    def tensor(name, scale):
        return Tensor(
            name, SHAPE, Quantization(float(np.float32(scale)), int(rng.integers(-128, 128)))
        )

    a, b = tensor("a", 0.03125), tensor("b", 0.0471)
    scales = [*np.exp(rng.uniform(np.log(0.01), np.log(0.3), count))]
    nodes = [
        Node((Add, Subtract)[i % 2](), (a, b), tensor(f"y{i}", scale))
        for i, scale in enumerate(scales)
    ]
    c = tensor("c", 0.03125)
    nodes.append(Node(Add(), (a, c), tensor("ties", 0.125)))
    nodes.append(Node(Add(), (a, b), tensor("fine", 3e-7)))
    return Graph((a, b, c), tuple(nodes), tuple(node.output for node in nodes))


@pytest.mark.parametrize("target", ["host", "cortex-a53"])
def test_every_pair_of_codes_equals_tflite(tmp_path, target):
    graph, tools = sums(10), Toolchain(TARGETS[target])
    plan = unbuilt_bundle(tmp_path, graph, tools.target)
    kernels = [step.kernel.name for step in plan.steps if step.kernel]
    assert kernels == 11 * ["merged_sum"] + ["binary"]

    a, b = (grid.astype(np.int8).reshape(SHAPE) for grid in np.mgrid[-128:128, -128:128])
    compile_library(tmp_path, tools, tmp_path / "lib" / library_name("net", tools.target))
    checks = verify_network(graph, plan, running_builds(tmp_path, tools), {"a": a, "b": b, "c": b})
    assert [check for check in checks if not check.passed] == []
