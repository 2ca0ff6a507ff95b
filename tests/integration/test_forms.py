"""Bundles in other people's build systems. Zephyr and ESP-IDF are stand-ins."""

import ctypes
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import radarc
from radarc.errors import InputError
from radarc.runtime.interpreters import MICRO, installed_oracles, interpret
from radarc.target import TARGETS
from tests.integration.projects import HERE, boot, levels, run, small_graph, two_bundles
from tests.support import few_inputs, save_model, tool

M4 = TARGETS["cortex-m4"]
AVR_CORE = Path("/usr/share/arduino/hardware")


def cmake(project, build, *options):
    run("cmake", "-S", project, "-B", build, *options)
    return run("cmake", "--build", build, "--verbose")


def section_of(firmware, symbol):
    with firmware.open("rb") as file:
        elf = ELFFile(file)
        (found,) = elf.get_section_by_name(".symtab").get_symbol_by_name(symbol)
        return elf.get_section(found["st_shndx"]).name


@pytest.mark.parametrize(
    ("project", "target", "systems", "instruction"),
    [
        ("cmake", "cortex-m4", (), "smlad"),
        ("zephyr", "cortex-m55", ("zephyr", "arduino"), "vqrdmulh"),
        ("esp_idf", "riscv32", ("esp-idf", "zephyr", "platformio", "arduino"), "mul"),
    ],
)
def test_two_bundles_in_one_firmware(tmp_path, project, target, systems, instruction):
    chip, firmware = TARGETS[target], tmp_path / "b/firmware.elf"
    tool(chip.gcc)
    bundles = two_bundles(tmp_path / "two words", chip, *systems)
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={bundles}/net/toolchain.cmake"
    log = cmake(HERE / project, firmware.parent, f"-DBUNDLES={bundles}", toolchain)
    assert levels(log, 'network.c"') == ["-O2", "-O2"]
    assert boot(chip, firmware) == "both passed\n"
    assert instruction in run(chip.gcc.replace("gcc", "objdump"), "-d", firmware)
    assert section_of(firmware, "net_tflite") == ".external"
    assert section_of(firmware, "net_memory") == ".dtcm"


def test_a_bundle_alone_cross_compiles_its_example(tmp_path):
    chip = TARGETS["cortex-a53-armhf"]
    tool(chip.gcc)
    bundle = two_bundles(tmp_path, chip) / "net"
    options = ("-DCMAKE_TOOLCHAIN_FILE=toolchain.cmake", "-DCMAKE_EXE_LINKER_FLAGS=-static")
    assert levels(cmake(bundle, tmp_path / "b", *options), "network.c") == ["-O2"]
    assert "vmull" in run("arm-linux-gnueabihf-objdump", "-d", tmp_path / "b/libnet.a")
    graph = small_graph(4)
    inputs = few_inputs(graph)
    ((data,), (expected,)) = inputs.values(), graph.predict(inputs).values()
    command = [tool("qemu-arm"), tmp_path / "b/net_example"]
    assert subprocess.check_output(command, input=data.tobytes()) == expected.tobytes()


def test_a_bare_metal_bundle_alone_makes_firmware(tmp_path):
    """This processor needs the compiler's own routines, which must follow the library."""
    chip = TARGETS["cortex-m0plus"]
    tool(chip.gcc)
    bundle = two_bundles(tmp_path, chip) / "net"
    cmake(bundle, tmp_path / "b", "-DCMAKE_TOOLCHAIN_FILE=toolchain.cmake")
    (tmp_path / "input.bin").touch()
    assert boot(chip, "b/net_example.elf", cwd=tmp_path) == "self-test passed\n"


def arduino_builder(libraries, sketch, hardware, board):
    (build := libraries.parent / sketch.stem).mkdir()
    return [
        tool("arduino-builder"),
        *("-compile", "-hardware", "/usr/share/arduino-builder", "-hardware", hardware),
        *("-tools", "/usr/share/arduino-builder", "-libraries", libraries, "-fqbn", board),
        *("-prefs", f"build.example={libraries}/net/example", "-build-path", build, sketch),
    ]


def test_arduino_builds_and_boots(tmp_path):
    tool(M4.gcc)
    libraries = two_bundles(tmp_path / "libraries", M4, "arduino")
    (sketch := tmp_path / "sketches/Both/Both.ino").parent.mkdir(parents=True)
    shutil.copy(HERE / "app.c", sketch)
    example = libraries / "net/examples/SelfTest/SelfTest.ino"
    for ino, printed in ((sketch, "both passed\n"), (example, "self-test passed in some ms\n")):
        log = run(*arduino_builder(libraries, ino, HERE / "arduino", "radarc:qemu:m4"))
        assert "warning" not in log.lower()
        assert boot(M4, tmp_path / ino.stem / "firmware.elf") == printed
    listing = run("arm-none-eabi-objdump", "-d", "-t", tmp_path / "SelfTest/firmware.elf")
    assert "smlad" in listing
    assert "net_tflite" not in listing

    text = run(M4.gcc, "-E", "-DARDUINO", f"-I{libraries}/net/src", libraries / "net/src/network.c")
    assert text.index('#pragma GCC optimize("O2"') < text.index("static ")


def test_an_8_bit_arduino_is_told_why_not(tmp_path):
    tool("avr-gcc")
    libraries = two_bundles(tmp_path / "libraries", TARGETS["generic"], "arduino")
    example = libraries / "net/examples/SelfTest/SelfTest.ino"
    command = arduino_builder(libraries, example, AVR_CORE, "arduino:avr:uno")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert "net needs a 32-bit processor" in done.stderr


def test_an_export_in_every_form_carries_its_tflite_as_an_array(tmp_path):
    graph, bundle = small_graph(4), tmp_path / "b"
    systems = ["zephyr", "esp-idf", "platformio", "arduino"]
    model = save_model(graph, tmp_path / "net.tflite")
    radarc.export(model, "generic", bundle, build_systems=systems, tflite_array=True)
    assert json.loads((bundle / "manifest.json").read_text())["options"]["build_systems"] == systems
    assert json.loads((bundle / "library.json").read_text())["headers"] == "net.h"

    # The odd byte ahead of it would misalign an array that asked for no alignment.
    (tmp_path / "odd.c").write_text(
        'const char odd = 1;\n#include "b/tflite/net_tflite.c"\nint size = NET_TFLITE_BYTES;\n'
    )
    flags = ("-shared", "-fPIC", "-fno-toplevel-reorder", "-Os")
    run("gcc", *flags, tmp_path / "odd.c", "-o", tmp_path / "array.so")
    library = ctypes.CDLL(tmp_path / "array.so")
    array = (ctypes.c_ubyte * ctypes.c_int.in_dll(library, "size").value).in_dll(
        library, "net_tflite"
    )
    assert ctypes.addressof(array) % 16 == 0
    assert bytes(array) == (bundle / "net.tflite").read_bytes()
    assert " *   CONV_2D\n" in (bundle / "tflite/net_tflite.h").read_text()
    if MICRO in installed_oracles():
        inputs = few_inputs(graph)
        (found,) = interpret(MICRO, bytes(array), list(inputs.values())).values()
        (expected,) = graph.predict(inputs).values()
        assert np.array_equal(found.ravel(), expected.ravel())


@pytest.mark.parametrize(
    ("system", "target", "name", "message"),
    [
        ("mbed", "cortex-m4", "net", "Unknown build system 'mbed'"),
        ("esp-idf", "cortex-m4", "net", "Choose from: riscv32, generic"),
        ("arduino", "cortex-a53", "net", "does not suit --target cortex-a53"),
        ("zephyr", "host", "net", "does not suit --target host"),
        ("arduino", "cortex-m4", "SPI", "--name model_spi"),
        ("esp-idf", "riscv32", "main", "--name model_main"),
        ((), "cortex-m4", "debug", "Try 'model_debug'"),
    ],
)
def test_what_makes_no_sense_is_refused(tmp_path, system, target, name, message):
    with pytest.raises(InputError, match=message):
        radarc.export("hood", target, tmp_path / "b", name=name, build_systems=system)
    assert not (tmp_path / "b").exists()
