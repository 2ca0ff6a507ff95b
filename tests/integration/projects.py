"""Two small bundles, and what builds and boots firmware that holds both."""

import re
import subprocess
from pathlib import Path

from radarc.codegen.forms import Forms
from radarc.codegen.sections import Sections
from radarc.formats.tflite.reader import read_tflite
from radarc.formats.tflite.writer import write_tflite
from radarc.pipeline.bundle import write_bundle
from radarc.pipeline.source import Source
from tests.support import Builder, tool

HERE = Path(__file__).parent
SECTIONS = Sections(".external", ".dtcm")


def small_graph(channels):
    b = Builder(channels)
    return b.graph(b.conv(b.input(4, 4, 4), channels))


def two_bundles(folder, target, *systems):
    """Their sources have the same names and different contents."""
    for name, channels in (("net", 4), ("min", 8)):
        data = write_tflite(small_graph(channels), "test")
        source = Source("test", data, read_tflite(data))
        write_bundle(folder / name, name, source, target, SECTIONS, forms=Forms.of(systems, True))
    return folder


def run(program, *arguments, **options):
    done = subprocess.run(
        [tool(program), *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=200,
        **options,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def boot(target, firmware, **options):
    printed = run(*target.board.command, "-kernel", firmware, **options)
    return re.sub(r".*warning: nic .* has no peer\n", "", printed)


def levels(log, source):
    """The optimisation level that wins, in each command that compiles `source`."""
    commands = (line for line in log.splitlines() if " -c " in line and line.endswith(source))
    return [re.findall(r" (-O\w)", command)[-1] for command in commands]
