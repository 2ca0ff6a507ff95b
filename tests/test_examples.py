"""The examples that no test of their own subject runs."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np

from radarc.dsp.spec import FrontEnd
from radarc.models.hood.design import PAPER_RADAR
from radarc.runtime.features import in_sensor_order
from radarc.runtime.verify_pipeline import reference_decisions
from radarc.target import TARGETS
from tests.manual import run
from tests.support import EXAMPLES, frames_of, hood_sources, tool


def test_a_firmware_build_is_tested_through_the_harness(hood_bundle, tmp_path):
    np.save(tmp_path / "radar.npy", frames_of(PAPER_RADAR, 11, ("sitting",)))
    sources = shutil.copytree(hood_bundle / "src", tmp_path / "src")
    script = shutil.copy(EXAMPLES / "test_firmware_build.py", tmp_path)
    settings = {"BUNDLE": hood_bundle, "FRAMES": "radar.npy", "SOURCES": sources, "CC": tool("gcc")}
    settings |= {"CFLAGS": "-O1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTHONDONTWRITEBYTECODE": 1}

    def outcome(*options):
        command = [sys.executable, "-m", "pytest", "-q", script, *options]
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        return done.stdout.splitlines()[-1].decode().partition(" in ")[0]

    assert outcome() == "4 passed"
    unit = sources / "frontend.c"
    unit.write_text(unit.read_text().replace(">> MTI_SHIFT", ">> (MTI_SHIFT + 1)"))
    assert outcome("-k", "self_test") == "1 failed, 3 deselected"


def test_the_bare_metal_example_follows_its_own_instructions(hood_bundle, tmp_path):
    spec, frames = FrontEnd(PAPER_RADAR, 32, 4, 2), frames_of(PAPER_RADAR, 1.2, ("sitting",))
    frames[-4:] = 0
    graph, head = hood_sources(hood_bundle, tmp_path / "hood", TARGETS["cortex-m4"], spec)
    (tmp_path / "input.bin").write_bytes(in_sensor_order(frames).tobytes())
    (tmp_path / "examples").symlink_to(EXAMPLES)
    _export, *commands = re.findall(
        r"^ \*   (.*)", (EXAMPLES / "cortex_m/main.c").read_text(), re.M
    )
    for command in commands:
        tool(command.split()[0])
        done = run(f"{command} </dev/null", tmp_path)
    shown = {"presence": "light on", "no_presence": "light off", "sensor_fault": "check the sensor"}
    wanted = [shown[own.label] for own in reference_decisions(spec, graph, head, frames)]
    assert done.stderr.splitlines()[-5:] == wanted and len(set(wanted)) > 1
