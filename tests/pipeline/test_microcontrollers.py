import json
import re
import subprocess
from dataclasses import replace

import pytest

import radarc
from radarc.codegen.frontend import state_consumers
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.pipeline import family_source
from radarc.pipeline.budget import parse_size
from radarc.runtime.build import Toolchain, compile_library
from radarc.runtime.emulator import Emulator
from radarc.runtime.link import monitor_image
from radarc.runtime.machines import target_build
from radarc.runtime.qemu import Qemu
from radarc.runtime.resources import instruction_counts, memory_figures
from radarc.runtime.verify_network import verification_inputs
from radarc.target import TARGETS
from tests.support import (
    autoencoder,
    built,
    cli,
    frames_of,
    hood_sources,
    save_model,
    tool,
    unbuilt_bundle,
)


@pytest.mark.usefixtures("hood_bundle")
@pytest.mark.slow
def test_compact_hood_on_a_cortex_m4(tmp_path):
    result = radarc.export("hood", "cortex-m4", tmp_path / "b", flash="256K", ram="128K")
    figures = result.report["resources"]
    assert figures["instructions"]["per_second"] <= 25e6
    assert figures["ram_bytes"] <= 128 << 10 and figures["flash_bytes"] <= 256 << 10
    estimate = sum(state_consumers(FrontEnd.timed(PAPER_RADAR, 32, 10)).values())
    assert 0 < figures["state_bytes"] - estimate < 100
    sizes = subprocess.check_output(
        [tool("arm-none-eabi-size"), "-t", tmp_path / "b/lib/libhood.a"]
    )
    code, data, bss = map(int, sizes.splitlines()[-1].split()[:3])
    assert (data, bss) == (0, 0) and abs(code - figures["flash_bytes"]) < 1024


@pytest.mark.slow
def test_the_paper_sized_network_on_a_cortex_m4(outside_data):
    (figures,) = radarc.bench(outside_data / "tflite/hood_random_int8.tflite", ["cortex-m4"])[
        "results"
    ].values()
    assert 95e6 / 2 < figures["instructions"] <= 210e6 and figures["scratch_bytes"] <= 32 << 10


@pytest.mark.parametrize("name", ["cortex-m0plus", "cortex-m4", "riscv32", "cortex-a53"])
def test_the_worst_stack_bounds_what_is_used(hood_bundle, tmp_path, name):
    tools = Toolchain(TARGETS[name])
    hood_sources(hood_bundle, tmp_path, tools.target, FrontEnd(PAPER_RADAR, 32, 1, 2))
    library = tmp_path / json.loads((tmp_path / "manifest.json").read_text())["library"]
    worst = compile_library(tmp_path, tools, library)
    model = target_build(tmp_path, tools)
    assert len(list(model.run(frames_of(PAPER_RADAR, 0.1)))) == 1
    assert 0 <= max(worst["hood_push"], worst["hood_decide"]) - model.machine.deepest_stack() < 200


def test_unicorn_and_qemu_count_the_same_instructions(tmp_path):
    """Cortex-M4 code also runs on the Cortex-M55's board."""
    m55, graph = TARGETS["cortex-m55"], autoencoder()
    tool(m55.board.qemu)
    tools = Toolchain(TARGETS["cortex-m4"])
    unbuilt_bundle(tmp_path, graph, tools.target)
    model, inputs = built(tmp_path, tools), verification_inputs(graph, None)
    assert isinstance(model.machine, Emulator)
    by_unicorn = instruction_counts(model, inputs, None)["infer"]
    on_board = Toolchain(replace(tools.target, board=m55.board))
    model.machine = Qemu(monitor_image(tmp_path / "lib/libnet.a", "net", on_board), m55.board)
    assert 0 <= instruction_counts(model, inputs, None)["infer"] - by_unicorn < 10


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"size": "paper"}, ["at least 12.19 MiB of flash", "dense", "--size compact"]),
        ({"ram": "64K"}, ["40.0 KiB  sliding sum", "--hop 2.5;", "--window 4 --hop 1"]),
    ],
)
def test_a_family_that_cannot_fit_is_refused_before_any_work(monkeypatch, tmp_path, options, texts):
    monkeypatch.delattr(family_source, "checkpoint_for")
    with pytest.raises(InputError) as refusal:
        radarc.export("hood", "cortex-m4", tmp_path / "b", **options)
    assert [text for text in texts if text not in str(refusal.value)] == []


def test_the_suggested_hop_fits(hood_bundle, tmp_path):
    tools = Toolchain(TARGETS["cortex-m4"])
    hood_sources(hood_bundle, tmp_path, tools.target, FrontEnd.timed(PAPER_RADAR, 32, 10, 2.5))
    stacks = compile_library(tmp_path, tools, tmp_path / "lib/libhood.a")
    assert memory_figures(target_build(tmp_path, tools), tools, stacks)["ram_bytes"] <= 64 << 10


def test_the_suggested_budget_is_the_least_that_fits(tmp_path):
    model = save_model(autoencoder(), tmp_path / "small.tflite")
    with pytest.raises(InputError, match="network's scratch") as refusal:
        radarc.export(model, "cortex-m4", tmp_path / "b", flash=1000, ram=100)
    flash, ram = re.search(r"--flash (\S+) --ram (\w+)", str(refusal.value)).groups()
    figures = radarc.export(model, "cortex-m4", tmp_path / "b", flash=flash, ram=ram).report[
        "resources"
    ]
    with pytest.raises(InputError, match="of RAM"):
        radarc.export(model, "cortex-m4", tmp_path / "b", ram=figures["ram_bytes"] - 1)
    assert (tmp_path / "b/lib/libsmall.a").exists()


@pytest.mark.parametrize("text", ["1.5M", "1536k", "1536 KiB", "1536KB", "1572864"])
def test_sizes(text):
    assert parse_size(text, "--flash") == 1572864


@pytest.mark.slow
def test_without_qemu_the_summary_says_what_was_not_run(monkeypatch, tmp_path):
    model = save_model(autoencoder(), tmp_path / "small.tflite")
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("export", model, "--target", "cortex-m55", "-o", tmp_path / "b")
    assert done.returncode == 0 and "verified" not in done.stdout
    assert (
        "its own code was NOT run" in done.stdout and "apt install qemu-system-arm" in done.stdout
    )
    assert re.search(r"cortex-m55 .* QEMU \(not installed\)", cli("targets").stdout)


def test_targets_lists_them_all():
    assert [target["name"] for target in json.loads(cli("targets", "--json").stdout)] == list(
        TARGETS
    )
