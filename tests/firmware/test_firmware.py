"""Bare-metal bundles as firmware."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from radarc.codegen.sections import Sections
from radarc.dsp.spec import FrontEnd
from radarc.models.hood.design import PAPER_RADAR
from radarc.runtime.build import Toolchain
from radarc.runtime.features import in_sensor_order
from radarc.runtime.verify_pipeline import reference_decisions
from radarc.target import TARGETS
from tests.codegen.test_compilers import SANITIZE, STRICT
from tests.support import autoencoder, built, frames_of, hood_sources, tool, unbuilt_bundle

HERE = Path(__file__).parent
SHORT = FrontEnd(PAPER_RADAR, 32, 4, 2)
FRAMES = frames_of(PAPER_RADAR, 1.05, ("sitting",))
M4 = TARGETS["cortex-m4"]


def boot(folder, target, data, *options):
    tool(target.gcc)
    tool(target.board.qemu)
    (folder / "example/input.bin").write_bytes(data)
    command = [tool("make"), "-s", "-C", folder / "example", "run", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    done.stderr = re.sub(r".*warning: nic .* has no peer\n", "", done.stderr)
    return done


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


@pytest.mark.parametrize("target", [t for t in TARGETS.values() if t.board], ids=lambda t: t.name)
def test_the_example_boots_tests_itself_and_streams(hood_bundle, tmp_path, target):
    graph, head = hood_sources(hood_bundle, tmp_path, target, SHORT)
    done = boot(tmp_path, target, in_sensor_order(FRAMES).tobytes())
    expected = [
        f"frame {e.window.frame}: {e.label}"
        for e in reference_decisions(SHORT, graph, head, FRAMES)
    ]
    assert (done.returncode, done.stderr.splitlines()) == (0, ["self-test passed", *expected])

    with (tmp_path / "example/firmware.elf").open("rb") as file:
        names = [
            symbol.name for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        ]
    assert not [
        name
        for name in names
        if re.search(r"alloc|sbrk|__aeabi_(u?[il]2)?[fd](?!iv)|[sd]f[23]$", name)
    ]


def test_a_plain_network_boots_and_its_self_test_can_fail(tmp_path):
    graph = autoencoder()
    unbuilt_bundle(tmp_path, graph, M4)
    codes = np.random.default_rng(0).integers(-128, 128, (3, 8, 8, 1), np.int8)
    assert boot(tmp_path, M4, codes.tobytes()).returncode == 0
    assert (tmp_path / "example/output.bin").read_bytes() == graph.predict({"in0": codes})[
        "picture"
    ].tobytes()
    edit(tmp_path / "src/arm_dsp_product.h", "add r8, r8", "add r8, r9")
    done = boot(tmp_path, M4, b"", "-B")
    assert done.returncode and "self-test FAILED" in done.stderr


def test_named_sections(hood_bundle, tmp_path):
    hood_sources(hood_bundle, tmp_path, M4, SHORT, Sections(".external", ".dtcm"))
    assert boot(tmp_path, M4, b"").stderr == "self-test passed\n"
    with (tmp_path / "example/firmware.elf").open("rb") as file:
        sections = {section.name: section.header for section in ELFFile(file).iter_sections()}
    assert sections[".external"].sh_addr == M4.board.bulk[0]
    assert sections[".external"].sh_size > 20 * sections[".rodata"].sh_size
    assert sections[".dtcm"].sh_size == built(tmp_path, Toolchain(M4), "hood").scratch.nbytes


def test_the_library_links_with_gcc_beside_another_bundle(hood_bundle, tmp_path):
    hood_sources(hood_bundle, tmp_path, M4, SHORT)
    unbuilt_bundle(tmp_path / "other", autoencoder(), M4)
    built(tmp_path, Toolchain(M4), "hood")
    built(tmp_path / "other", Toolchain(M4))
    whole = "-Wl,--whole-archive ../lib/libhood.a ../other/lib/libnet.a -Wl,--no-whole-archive"
    edit(
        tmp_path / "example/Makefile",
        "$(SOURCES) -lgcc",
        f"main.c startup.c ../self_test/*.c {whole} -Wl,-z,noexecstack -lgcc",
    )
    done = boot(tmp_path, M4, b"")
    assert (done.returncode, done.stderr) == (0, "self-test passed\n")


@pytest.mark.parametrize("retries", [True, False])
def test_push_may_interrupt_decide(hood_bundle, tmp_path, retries):
    hood_sources(hood_bundle, tmp_path, M4, SHORT)
    shutil.copy(HERE / "interrupt_decide.c", tmp_path / "example/main.c")
    # Time then follows the instructions, so the interrupt comes at exact points.
    edit(tmp_path / "example/Makefile", "-kernel", "-icount shift=7,sleep=off -kernel")
    if not retries:
        edit(tmp_path / "src/head_window.h", "s->sequence != sequence", "0")
        edit(tmp_path / "example/main.c", "16000000", "30000")
    outcomes = Counter(boot(tmp_path, M4, in_sensor_order(FRAMES[:12]).tobytes()).stderr.split())
    if retries:
        assert set(outcomes) == {"both", "newer"} and min(outcomes.values()) > 30
    else:
        assert outcomes["wrong"] > 10


def test_the_sensor_example_recovers_from_an_overflow(hood_bundle, tmp_path):
    graph, head = hood_sources(hood_bundle, tmp_path, M4, SHORT)
    includes = [
        f"-I{path}" for path in (tmp_path / "include", tmp_path / "example", HERE / "fake_driver")
    ]
    sources = [
        *(tmp_path / "src").glob("*.c"),
        tmp_path / "example/sensor.c",
        HERE / "fake_driver/driver.c",
    ]
    subprocess.run(
        [tool("gcc"), *STRICT, *SANITIZE, *includes, *sources, "-o", tmp_path / "a.out"], check=True
    )
    output = subprocess.check_output([tmp_path / "a.out"], input=in_sensor_order(FRAMES).tobytes())
    expected = reference_decisions(SHORT, graph, head, np.delete(FRAMES, 3, axis=0))
    assert output.decode().splitlines() == [
        *(f"{e.window.frame} {e.errors[0]}" for e in expected),
        "2 restarts",
    ]
