"""The examples that no test of their own subject runs."""

import os
import shutil
import subprocess
import sys

import numpy as np

from radarc.models.hood.design import PAPER_RADAR
from tests.support import EXAMPLES, frames_of, tool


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
