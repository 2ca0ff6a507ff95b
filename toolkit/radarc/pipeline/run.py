"""`radarc run`: a bundle's decisions on a recording."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from radarc.dsp.head import Head
from radarc.dsp.spec import FrontEnd
from radarc.errors import GateError, InputError
from radarc.firmware_templates.harness import Decision
from radarc.pipeline.load import load, open_manifest
from radarc.pipeline.manifest import read_pipeline
from radarc.progress import announce
from radarc.radar.infineon import Recording, read_recording
from radarc.runtime.build import Toolchain
from radarc.target import find_target


def run(bundle: str | Path, source: str | Path, *, verify: bool = False) -> Iterator[Decision]:
    """Streams a recording through the bundle's C.

    With `verify`, the target's own code, the host's and NumPy must first agree on every bit.
    """
    folder = Path(bundle)
    manifest = open_manifest(folder)
    if not manifest["pipeline"]:
        raise InputError(
            f"{folder} holds a plain network, which takes no recordings. "
            "Call radarc.load(...).predict, or export a family such as `hood`."
        )
    spec, head = read_pipeline(manifest["pipeline"])
    recording = read_recording(Path(source))
    if differences := spec.radar.differences(recording.radar):
        raise InputError(
            f"{source} does not suit this bundle. It has {'; '.join(differences)}. "
            f"Export again with --radar {source}."
        )
    if len(recording.frames) < spec.window_frames:
        raise InputError(
            f"{source} has {len(recording.frames)} frames, and the first decision needs "
            f"{spec.window_frames} ({spec.window_s:.3g} s). Record for longer, or export with a "
            "shorter --window."
        )
    announce(f"Weights: {manifest['provenance']}")
    if verify:
        _verify(folder, manifest, spec, head, recording)
    return load(folder).run(chain.from_iterable(recording.blocks()))


def _verify(
    folder: Path, manifest: dict[str, Any], spec: FrontEnd, head: Head, recording: Recording
) -> None:
    # Imported here so that a plain run starts quickly.
    from radarc.formats.tflite.reader import read_tflite
    from radarc.runtime.machines import running_builds, why_not_run
    from radarc.runtime.verify_pipeline import verify_pipeline

    graph = read_tflite((folder / f"{manifest['name']}.tflite").read_bytes())
    target = find_target(manifest["target"])
    if reason := why_not_run(target):
        announce(f"Not run: {reason}")
    builds = running_builds(folder, Toolchain(target))
    for _ in recording.blocks():
        pass  # Bad samples are an input error, not a difference.
    for check in verify_pipeline(spec, graph, head, builds, recording.frames, "the recording"):
        if not check.passed:
            raise GateError(f"Check failed: {check.name}: {check.detail}.")
        announce(f"{check.name}: {check.detail}")
