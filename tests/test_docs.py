"""The manual is true to the code.

The tutorial runs, shortened, in test_own_detector.py. RADARC_ALL_DOCS=1 runs every page's commands
as they stand; otherwise the slow pages' are only parsed.
"""

import inspect
import os
import re
import shlex

import numpy as np
import pytest
import typer

import radarc
from radarc.cli.main import app
from radarc.formats.onnx.writer import write_onnx
from radarc.formats.operator_table import operator_tables
from radarc.ops import Sigmoid
from radarc.target import TARGETS
from tests.manual import PAGES, ROOT, commands, run
from tests.support import Builder

CLI = typer.main.get_command(app).commands
QUICK = () if "RADARC_ALL_DOCS" in os.environ else ("models.md",)
WITH_COMMANDS = [page for page in PAGES if commands(page) and page.name in (QUICK or [page.name])]


def text(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_operator_tables_are_those_of_the_code():
    assert text("ops.md").endswith(operator_tables())


def test_every_command_parses():
    lines = [line for page in PAGES for line in commands(page) if line.startswith("radarc")]
    assert len(lines) > 25
    for _, name, *words in map(shlex.split, lines):
        target = CLI[name].make_context(name, words).params.get("target")
        assert not isinstance(target, str) or target in TARGETS


def test_every_option_is_documented_and_every_documented_option_exists():
    every = " ".join(page.read_text("utf-8") for page in PAGES)
    spellings = [{*own.opts, *own.secondary_opts} for c in CLI.values() for own in c.params]
    options = [own for own in spellings if all(word.startswith("-") for word in own)]
    written = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", every))
    assert [own for own in options if not own & written] == []
    in_code = set(re.findall(r"`(?:radarc [^`]*?)?(--[a-z-]+)", every))
    assert in_code - set().union(*options) == {"--help"}


def test_the_python_page_has_every_function_and_its_parameters():
    for name in set(radarc.__all__) - {"models"}:
        (row,) = re.findall(rf"^\| `{name}\((.*?)\)`", text("python.md"), re.M)
        parameters = inspect.signature(getattr(radarc, name)).parameters
        assert re.findall(r"\w+", row) == list(parameters)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def make_network(folder):
    b = Builder(0)
    graph = b.float_graph(b.add(Sigmoid(), b.conv(b.input(8, 8, 2), 4)))
    (folder / "net.onnx").write_bytes(write_onnx(graph).SerializeToString())
    np.save(folder / "typical.npy", b.samples(64)["in0"])


def make_faces(folder):
    radarc.simulate("food", folder / "faces")
    (folder / "faces/person_2").rename(folder / "ada")
    (folder / "faces/labels.csv").unlink()


def make_rooms(folder):
    radarc.simulate("hood", folder / "ROOMS")
    (folder / "RECORDING").symlink_to(folder / "ROOMS/ood/004_fan")


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for word, make in (("net.onnx", make_network), ("faces", make_faces), ("ROOMS", make_rooms)):
        if any(word in command for command in commands(page)):
            make(tmp_path)
    for command in commands(page):
        # Adapting may rightly keep the old bundle.
        run(command + " || test $? = 1" * command.startswith("radarc adapt"), tmp_path)
