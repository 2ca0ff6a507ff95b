"""The text files of a bundle."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FunctionLoader, StrictUndefined

from radarc.codegen.filters import FILTERS
from radarc.codegen.forms import Forms
from radarc.codegen.frontend import front_end_context
from radarc.codegen.kernels.kernel import Input
from radarc.codegen.schedule import Plan
from radarc.codegen.sections import Sections
from radarc.codegen.self_test import SelfTest
from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.dsp.parameters import PARAMS_VERSION
from radarc.formats.tflite.schema import op_name, parse
from radarc.target import Target

type Sources = dict[str, str]  # text by path within the bundle
_TEMPLATES = files("radarc.firmware_templates")


@dataclass(frozen=True)
class Pipeline:
    """What a radar family puts around its network."""

    front_end: Spec
    head: Head | None
    provenance: str
    identity: int = 0  # what ties a parameter file to this model


def _text(*path: str) -> str:
    return _TEMPLATES.joinpath(*path).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: _text("bundle", name)),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(FILTERS)
    environment.tests["input"] = lambda value: isinstance(value, Input)
    environment.tests["list"] = lambda value: isinstance(value, list)
    return environment


def _with_kernels(sources: Sources) -> Sources:
    """Adds every kernel header that something includes."""
    available = {
        entry.name: folder
        for folder in ("kernels", "isa")
        for entry in _TEMPLATES.joinpath(folder).iterdir()
    }
    sources = dict(sources)
    wanted: list[str] = []
    for path, text in sources.items():
        if path != "src/weights.c":
            wanted += re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    while wanted:
        name = wanted.pop()
        if name in available and f"src/{name}" not in sources:
            text = sources[f"src/{name}"] = _text(available[name], name)
            wanted += re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    return dict(sorted(sources.items()))


def _render(templates: dict[str, str], context: dict[str, Any]) -> Sources:
    return {
        path: _environment().get_template(f"{template}.j2").render(context)
        for path, template in templates.items()
    }


def _in_src(*names: str) -> dict[str, str]:
    return {f"src/{name}": name for name in names}


def _context(
    name: str, target: Target, plan: Plan | None, pipeline: Pipeline | None
) -> dict[str, Any]:
    context = {"name": name, "NAME": name.upper(), "target": target, "isa": target.isa}
    front_end = front_end_context(pipeline.front_end) if pipeline else {}
    return {
        **context,
        **front_end,
        "plan": plan,
        "pipeline": pipeline,
        "params_version": PARAMS_VERSION,
    }


def render_front_end(name: str, target: Target, spec: Spec) -> Sources:
    """The front end alone, for extracting the device's exact features quickly."""
    templates = {
        f"include/{name}.h": "api.h",
        **_in_src("isa.h", "pipeline.h", "frontend_tables.h"),
    }
    context = _context(name, target, None, Pipeline(spec, None, ""))
    unit = "\n".join(_text("kernels", f"{part}.c") for part in (spec.kind, "recorded"))
    return _with_kernels({**_render(templates, context), "src/frontend.c": unit})


def render_bundle(
    name: str,
    target: Target,
    plan: Plan,
    pipeline: Pipeline | None,
    self_test: SelfTest,
    sections: Sections,
    forms: Forms,
    tflite: bytes,
) -> Sources:
    context = {
        **_context(name, target, plan, pipeline),
        "self_test": self_test,
        "sections": sections,
        "forms": forms,
        **(_array_context(tflite) if forms.tflite_array else {}),
    }
    templates = {
        f"include/{name}.h": "api.h",
        **_in_src("isa.h", "network.c", "weights.h", "weights.c"),
    }
    if pipeline:
        templates |= _in_src("pipeline.h", "frontend_tables.h", "params.c")
    sources = _render(templates, context)
    if pipeline and pipeline.head:
        sources["src/head.c"] = _text("kernels", f"{pipeline.head.kind}.c")
        sources["src/frontend.c"] = _text("kernels", f"{pipeline.front_end.kind}.c")
    sources = _with_kernels(sources)
    context["sources"] = [path for path in sources if path.endswith(".c")]

    around = {"README.md": "README.md", "example/main.c": "main.c", **forms.templates(name, target)}
    if target.board:
        around["example/Makefile"] = "Makefile"
        if pipeline and not pipeline.front_end.radar.iq:
            around |= {f"example/{file}": file for file in ("sensor.h", "sensor.c")}
        constants = sum(step.constant_bytes for step in plan.steps)
        in_bulk = not sections.weights and constants > target.board.code[1] // 2
        board = _board_files(target, sections, in_bulk)
        sources |= {f"example/{file}": text for file, text in board.items()}
    sources |= {**_render(around, context), f"{name}.py": _text("harness.py")}
    return forms.arranged(name, sources)


def _array_context(tflite: bytes) -> dict[str, Any]:
    model = parse(tflite)
    operators = {op_name(model, operator) for operator in model.subgraphs[0].operators}
    return {"tflite": np.frombuffer(tflite, np.uint8), "operators": sorted(operators)}


def _board_files(target: Target, sections: Sections, constants_in_bulk: bool) -> Sources:
    context = {"board": target.board, "sections": sections, "constants_in_bulk": constants_in_bulk}
    copied = {file: _text("boards", file) for file in ("board.h", "startup.c")}
    return {**copied, **_render({"board.ld": "board.ld"}, context)}


def render_monitor(target: Target) -> Sources:
    """The firmware through which QEMU calls a library."""
    return {**_board_files(target, Sections(), True), "monitor.c": _text("boards", "monitor.c")}


def write_sources(sources: Sources, folder: Path) -> None:
    for path, text in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="\n")
