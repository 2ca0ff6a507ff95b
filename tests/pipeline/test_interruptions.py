"""Kills, full disks and rivals: the last good output survives, and the next run works."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import radarc
from radarc import storage
from radarc.pipeline.publish import publish
from radarc.runtime import build
from tests.support import autoencoder, save_model

# It dies, as by SIGKILL, just before its n-th change to a file's name.
DYING = """
import os, shutil, sys
from pathlib import Path
from radarc.pipeline.publish import publish
from radarc.storage import staging
new, folder, left = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
def audit(event, arguments):
    global left
    if event in ("os.rename", "shutil.rmtree") and (left := left - 1) < 0:
        os._exit(9)
with staging(folder) as draft:
    shutil.copytree(new, draft)
    sys.addaudithook(audit)
    publish(draft, folder)
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    models = [save_model(autoencoder(seed), root / f"{seed}.tflite") for seed in range(2)]
    return [radarc.export(m, "generic", m.with_suffix(""), name="net").folder for m in models]


@pytest.fixture
def deployed(exports, tmp_path):
    folder = shutil.copytree(exports[0], tmp_path / "b")
    (folder / "notes.txt").write_text("mine")
    return folder


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_kill_at_each_step_leaves_a_whole_bundle(exports, deployed, tmp_path):
    old = contents(deployed)
    new, outcomes = old | contents(exports[1]), []
    for step in count():
        folder = shutil.copytree(deployed, tmp_path / str(step) / "b")
        done = subprocess.run([sys.executable, "-c", DYING, exports[1], folder, str(step)])
        shown = contents(folder if folder.exists() else folder.with_suffix(".previous"))
        outcomes.append([old, new].index(shown))
        if not done.returncode:
            break
    assert outcomes == [0, 0, 1, 1, 1]

    (abandoned,) = (tmp_path / "0").glob(".radarc-*")
    os.utime(abandoned, (0, 0))
    radarc.export(exports[1].with_suffix(".tflite"), "generic", tmp_path / "0/b", name="net")
    assert [path.name for path in (tmp_path / "0").iterdir()] == ["b"]


def test_a_draft_in_use_is_not_cleared_away(tmp_path):
    with storage.staging(tmp_path / "a") as draft:
        os.utime(draft.parent, (0, 0))
        storage._remove_abandoned.__wrapped__(tmp_path)
        assert draft.parent.exists()


@pytest.mark.parametrize("says", ["LLVM ERROR: No space left on device", ""])
def test_a_compiler_without_room_is_no_failed_check(exports, deployed, monkeypatch, says):
    before = contents(deployed)
    compiler = f"import sys; sys.stderr.write({says!r}); sys.exit(1)"
    monkeypatch.setattr(build, "_ZIG", (sys.executable, "-c", compiler))
    with pytest.raises(OSError, match="full"):
        radarc.export(exports[1].with_suffix(".tflite"), "generic", deployed, name="net")
    assert contents(deployed) == before and list(deployed.parent.iterdir()) == [deployed]


def test_rivals_for_one_folder_take_turns(exports, deployed):
    def replace_with(source):
        with storage.staging(deployed) as draft:
            publish(shutil.copytree(source, draft), deployed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(replace_with, 6 * exports))
    found = contents(deployed)
    assert found.pop(Path("notes.txt")) == b"mine"
    assert found in map(contents, exports) and list(deployed.parent.iterdir()) == [deployed]
