"""A bundle's folder: its manifest, and putting it in place whole."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from radarc import __version__
from radarc.codegen.render import render_bundle, write_sources
from radarc.codegen.schedule import Plan, plan_network
from radarc.codegen.sections import Sections
from radarc.codegen.self_test import network_self_test, pipeline_self_test
from radarc.errors import InputError
from radarc.firmware_templates.harness import FORMAT_VERSION, platform_tag
from radarc.formats.tflite_reader import read_tflite
from radarc.passes import simplify
from radarc.pipeline.manifest import describe_pipeline
from radarc.pipeline.source import Source
from radarc.runtime.build import library_name
from radarc.target import Target

_MANIFEST = "manifest.json"
_REPORTS = ("report.html", "report.json")


def write_bundle(
    folder: Path, name: str, source: Source, target: Target, sections: Sections | None = None
) -> Plan:
    """All but the library and the report. The C is made from the .tflite that ships beside it."""
    plan = plan_network(simplify(read_tflite(source.tflite)), target.isa)
    if source.pipeline and source.pipeline.head:
        self_test = pipeline_self_test(
            source.pipeline.front_end, source.graph, source.pipeline.head
        )
    else:
        self_test = network_self_test(source.graph)
    sources = render_bundle(name, target, plan, source.pipeline, self_test, sections or Sections())
    write_sources(sources, folder)
    (folder / f"{name}.tflite").write_bytes(source.tflite)
    if source.onnx:
        (folder / f"{name}.onnx").write_bytes(source.onnx)
    library = f"lib/{library_name(name, target)}"
    written = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    manifest: dict[str, Any] = {
        "radarc": __version__,
        "name": name,
        "target": target.name,
        "platform": target.platform or platform_tag(),
        "library": library,
        "provenance": source.provenance,
        "pipeline": source.pipeline and describe_pipeline(source.pipeline),
    }
    for side, ports in (("inputs", plan.inputs), ("outputs", plan.outputs)):
        manifest[side] = [
            {
                "name": port.tensor.name,
                "field": port.field,
                "shape": port.tensor.shape,
                "channels_first": port.tensor.name in source.graph.channels_first,
                **asdict(port.tensor.q),
            }
            for port in ports
        ]
    _write_manifest(folder, manifest, [*written, library])
    return plan


def write_failure(folder: Path) -> None:
    """Empties the folder, and marks it as the place of a report."""
    shutil.rmtree(folder)
    folder.mkdir()
    _write_manifest(folder, {}, [])


def _write_manifest(folder: Path, fields: Mapping[str, Any], files: Iterable[str]) -> None:
    manifest = {
        "radarc_bundle": FORMAT_VERSION,
        **fields,
        "files": sorted([*files, *_REPORTS, _MANIFEST]),
    }
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def _own_files(folder: Path) -> set[str]:
    """What an earlier export wrote there. Any other folder with something in it is refused."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return set()
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["radarc_bundle"] == FORMAT_VERSION:
            return set(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{folder} exists and is not a bundle of this radarc. Choose another -o.")


def check_destination(folder: Path, inputs: Iterable[Path]) -> None:
    _own_files(folder)
    if Path.cwd().is_relative_to(folder):
        raise InputError(f"The export replaces {folder}, and you are in it. Choose another -o.")
    for path in inputs:
        if path.exists() and path.resolve().is_relative_to(folder):
            raise InputError(
                f"{path} is inside {folder}, which the export replaces. Choose another -o."
            )


def publish(draft: Path, folder: Path) -> Path | None:
    """Moves the draft into place. Files that the user added to an earlier bundle stay.

    A failed export sets a good bundle aside rather than lose it; its new place is returned.
    """
    own = _own_files(folder)
    if not folder.exists():
        draft.rename(folder)
        return None
    aside = None
    if (folder / "lib").exists() and not (draft / "lib").exists():
        names = (folder.with_name(f"{folder.name}.previous{n or ''}") for n in count())
        aside = next(name for name in names if not name.exists())
    else:

        def generated(parent: str, names: list[str]) -> list[str]:
            paths = {name: Path(parent, name).relative_to(folder).as_posix() for name in names}
            return [
                name
                for name, path in paths.items()
                if path in own or name == "__pycache__" or (draft / path).is_file()
            ]

        shutil.copytree(folder, draft, symlinks=True, ignore=generated, dirs_exist_ok=True)
    folder.rename(aside or draft.with_name(f"{draft.name}.replaced"))
    draft.rename(folder)
    return aside
