"""PlatformIO's own builder, on a local platform. `make compat` installs it."""

import json
import os
import shutil
import sys

import pytest

from radarc.target import TARGETS
from tests.integration.projects import HERE, boot, levels, run, two_bundles

M4 = TARGETS["cortex-m4"]
PIO = (sys.executable, "-m", "platformio")


def test_two_bundles_in_one_firmware(tmp_path):
    wanted = pytest.importorskip("platformio.dependencies").get_core_dependencies()["tool-scons"]
    environment = {
        **os.environ,
        "PLATFORMIO_CORE_DIR": str(tmp_path / "core"),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "false",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    }
    # PlatformIO runs SCons as one of its packages. This one starts the SCons that pip installed.
    (scons := tmp_path / "core/packages/tool-scons").mkdir(parents=True)
    (scons / "scons.py").write_text("from SCons.Script import main\nmain()\n")
    package = {"name": "tool-scons", "version": wanted.lstrip("~^")}
    spec = {"owner": "platformio", "name": "tool-scons"}
    (scons / "package.json").write_text(json.dumps(package))
    (scons / ".piopm").write_text(json.dumps({**package, "type": "tool", "spec": spec}))
    shutil.copytree(HERE / "platformio", tmp_path / "core/platforms/qemu")

    project = tmp_path / "project"
    two_bundles(project / "lib", M4, "platformio")
    (project / "src").mkdir()
    for source in (
        HERE / "app.c",
        project / "lib/net/example/startup.c",
        project / "lib/net/example/board.h",
    ):
        shutil.copy(source, project / "src")
    (project / "platformio.ini").write_text(
        "[env:m4]\nplatform = qemu\nbuild_flags = -Wl,-Tlib/net/example/board.ld\n"
    )
    log = run(*PIO, "run", "--verbose", cwd=project, env=environment)
    assert levels(log, "network.c") == ["-O2", "-O2"]
    assert levels(log, "app.c") == ["-Os"]
    assert boot(M4, project / ".pio/build/m4/firmware.elf") == "both passed\n"
    # Packing checks library.json against PlatformIO's schema.
    assert "net-1.0.0" in run(*PIO, "pkg", "pack", "lib/net", cwd=project, env=environment)
