"""A bundle's files and its manifest."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from radarc import __version__
from radarc.codegen.forms import Forms
from radarc.codegen.render import Sources, render_bundle, write_sources
from radarc.codegen.schedule import Plan, plan_network
from radarc.codegen.sections import Sections
from radarc.codegen.self_test import SelfTest, network_self_test, pipeline_self_test
from radarc.firmware_templates.harness import FORMAT_VERSION, platform_tag
from radarc.formats.tflite.reader import read_tflite
from radarc.passes import simplify
from radarc.pipeline.manifest import describe_pipeline
from radarc.pipeline.source import Source
from radarc.quantize.recipe import Recipe
from radarc.runtime.build import library_name
from radarc.storage import digest
from radarc.target import Target

MANIFEST = "manifest.json"
_REPORTS = ("report.html", "report.json")


def write_bundle(
    folder: Path,
    name: str,
    source: Source,
    target: Target,
    sections: Sections | None = None,
    options: Mapping[str, Any] | None = None,
    forms: Forms | None = None,
    self_tested: bool = True,
) -> Plan:
    """All but the library and the report. The C is made from the .tflite that ships beside it.

    `options` are those that another export for the same device would need. Unless it is
    `self_tested`, the self-test's results are not computed, and it would fail.
    """
    plan = plan_network(simplify(read_tflite(source.tflite)), target.isa)
    self_test = _self_test(source) if self_tested else SelfTest(0)
    pipeline = source.pipeline
    if pipeline:
        # Neither the target nor the hop changes what a threshold means.
        spec = pipeline.front_end
        identity = digest(source.tflite, spec.radar, spec.window_frames)
        pipeline = replace(pipeline, identity=int(identity[:16], 16))
    sources = render_bundle(
        name,
        target,
        plan,
        pipeline,
        self_test,
        sections or Sections(),
        forms or Forms(),
        source.tflite,
    )
    write_sources(sources, folder)
    (folder / f"{name}.tflite").write_bytes(source.tflite)
    if source.onnx:
        (folder / f"{name}.onnx").write_bytes(source.onnx)
    if source.quantization:
        (folder / "recipe.json").write_text(Recipe(**source.quantization["recipe"]).text())
    if source.checkpoint:
        (folder / f"{name}.safetensors").write_bytes(source.checkpoint)
    library = f"lib/{library_name(name, target)}"
    manifest: dict[str, Any] = {
        "radarc": __version__,
        "name": name,
        "target": target.name,
        "platform": target.platform if target.triple else platform_tag(),
        "library": library,
        "parts": len(plan.parts),
        "provenance": source.provenance,
        "pipeline": pipeline and describe_pipeline(pipeline),
        "family": source.family,
        "recordings": source.recordings,
        "options": options or {},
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
    _write_manifest(folder, manifest, [library])
    return plan


def _self_test(source: Source) -> SelfTest:
    if source.pipeline and source.pipeline.head:
        return pipeline_self_test(source.pipeline.front_end, source.graph, source.pipeline.head)
    return network_self_test(source.graph)


def write_failure(folder: Path, further: Sources) -> None:
    """Empties the folder, and marks it as the place of a report."""
    shutil.rmtree(folder)
    folder.mkdir()
    write_sources(further, folder)
    _write_manifest(folder, {}, [])


def _write_manifest(folder: Path, fields: Mapping[str, Any], later: Iterable[str]) -> None:
    """Files written so far get a digest, by which the next export can tell an edit."""
    files: dict[str, str | None] = dict.fromkeys([*later, *_REPORTS, MANIFEST])
    for path in filter(Path.is_file, folder.rglob("*")):
        files[path.relative_to(folder).as_posix()] = digest(path)
    manifest = {"radarc_bundle": FORMAT_VERSION, **fields, "files": dict(sorted(files.items()))}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
