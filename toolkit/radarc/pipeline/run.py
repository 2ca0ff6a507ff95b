"""`radarc run`: a bundle's decisions on a recording or a live stream."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.errors import GateError, InputError
from radarc.firmware_templates.harness import Decision, Model, read_frames
from radarc.pipeline.load import load, open_manifest, open_stream
from radarc.pipeline.manifest import read_pipeline
from radarc.progress import announce
from radarc.radar.recordings import Recording, read_recording
from radarc.runtime.build import Toolchain
from radarc.target import find_target


def run(
    bundle: str | Path,
    source: str | Path | BinaryIO,
    *,
    verify: bool = False,
    radar: str | Path | None = None,
    params: str | Path | None = None,
    packed: bool = False,
) -> Iterator[Decision]:
    """Runs the bundle's C on a recording, a binary file object, or with "-" standard input.

    A stream holds 16-bit samples in the sensor's order, or with `packed` the FIFO's own bytes.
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
    source = sys.stdin.buffer if str(source) == "-" else source
    recording = None
    if isinstance(source, str | Path):
        recording = _suitable(
            read_recording(Path(source), Path(radar) if radar else spec.radar), spec, source
        )
    elif verify or radar:
        raise InputError("--verify and --radar are for a recording, not a stream. Leave them out.")
    announce(f"Weights: {manifest['provenance']}")
    model = load(folder, params or True)
    open_stream(model)  # A parameter file that does not load shows before any decision.
    if model.params_file:
        announce(f"Parameters: {model.params_file}")
    if recording is None:
        assert not isinstance(source, str | Path)
        return _from_stream(model, source, packed, spec)
    if verify:
        _verify(folder, manifest, spec, head, recording)
    return _from_recording(model, recording, spec)


def score_limits(bundle: str | Path, params: str | Path | None) -> dict[str, float]:
    """The thresholds that `run` applies, as scores. A classifier has none."""
    model = load(bundle, params or True)
    (settings,), pipeline = open_stream(model).params, model.manifest["pipeline"]
    if "thresholds" not in settings.dtype.names:
        return {}
    limits = (settings["thresholds"] * pipeline["score_per_error"]).tolist()
    return dict(zip(pipeline["classes"], limits, strict=True))


def _suitable(recording: Recording, spec: Spec, source: str | Path) -> Recording:
    if differences := spec.radar.differences(recording.radar):
        raise InputError(
            f"{source} does not suit this bundle. It has {'; '.join(differences)}. "
            f"Export again with --radar {source}."
        )
    if (longest := max(map(len, recording.segments()))) < spec.window_frames:
        raise InputError(
            f"{source} has {longest} frames in a row, and the first decision needs "
            f"{spec.window_frames} ({spec.window_s:.3g} s). Record for longer, or export with a "
            "shorter --window."
        )
    for note in recording.notes:
        announce(note)
    if recording.gaps:
        announce(
            f"{sum(recording.gaps.values())} frames were dropped, in {len(recording.gaps)} places."
        )
    return recording


def _from_recording(model: Model, recording: Recording, spec: Spec) -> Iterator[Decision]:
    for part in recording.segments():
        for decision in model.run(chain.from_iterable(recording.blocks(part))):
            frame = part.start + decision.frame
            time_s = (int(recording.ticks(frame)) + 1) * spec.radar.frame_period_s
            yield decision._replace(frame=frame, time_s=round(time_s, 6))


def _from_stream(model: Model, file: BinaryIO, packed: bool, spec: Spec) -> Iterator[Decision]:
    if file.isatty():
        raise InputError("Standard input is a terminal. Pipe the sensor's samples into it.")
    decision = None
    try:
        for decision in model.run(read_frames(file, model.frame_shape, packed)):
            yield decision
    except ValueError as error:
        raise InputError(str(error)) from None
    if decision is None:
        raise InputError(
            f"The stream ended before the first decision, which needs {spec.window_frames} frames."
        )


def _verify(
    folder: Path, manifest: dict[str, Any], spec: Spec, head: Head, recording: Recording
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
    for check in verify_pipeline(spec, graph, head, builds, recording, "the recording"):
        if not check.passed:
            raise GateError(f"Check failed: {check.name}: {check.detail}.")
        announce(f"{check.name}: {check.detail}")
