"""Holds the compiled front end and head against their NumPy twins."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.base import Spec, Window
from radarc.dsp.frontend import windows
from radarc.dsp.head import Head, ReconstructionHead, measure_windows, within_range
from radarc.dsp.range_doppler import RangeDoppler
from radarc.dsp.raw import RawFrames
from radarc.firmware_templates.harness import Decision, Model
from radarc.ir.graph import Graph
from radarc.radar.config import ADC_MAX
from radarc.radar.recordings import Recording
from radarc.radar.simulator import Drive, Face, Scene, simulate
from radarc.runtime.build import Toolchain
from radarc.runtime.checks import Check, attempt
from radarc.runtime.features import in_sensor_order, window_in
from radarc.runtime.machines import describe

type Frames = NDArray[np.uint16] | Recording  # both give an array for a slice


@dataclass(frozen=True)
class Expected:
    window: Window
    errors: list[int]
    label: str


def reference_decisions(spec: Spec, graph: Graph, head: Head, frames: Frames) -> list[Expected]:
    """The whole pipeline in NumPy."""
    found = list(windows(spec, frames))
    if not found:
        return []
    errors = measure_windows(spec, head, graph.predict, found)
    return list(map(Expected, found, errors.tolist(), head.labels(found, errors), strict=True))


def exercise(spec: Spec) -> NDArray[np.uint16]:
    """A typical scene, then a hop of full-scale noise, which also reads as a fault."""
    duration = (spec.window_frames + 2 * spec.hop_frames) * spec.radar.frame_period_s
    scene: Scene | Face | Drive = Scene(0, 0, duration, people=("sitting",), disturbers=("fan",))
    if isinstance(spec, RawFrames):
        scene = Face(0, 0, 3 * duration, person=0)  # long enough for a vote
    elif isinstance(spec, RangeDoppler):
        scene = Drive(0, 0, duration)
    shape = (spec.hop_frames, *spec.radar.frame_shape)
    extreme = np.random.default_rng(0).integers(0, 2, shape, np.uint16) * np.uint16(ADC_MAX)
    return np.concatenate([*simulate(scene, spec.radar), extreme])


def compiled_decisions(
    model: Model, spec: Spec, frames: Frames
) -> Iterator[tuple[Window, Decision]]:
    """The samples for each decision are pushed in a few pieces of seeded random length."""
    stream, rng = model.stream(), np.random.default_rng(0)
    ends = range(spec.window_frames, len(frames) + 1, spec.hop_frames)
    for start, end in pairwise([0, *ends]):
        samples = in_sensor_order(frames[start:end]).ravel()
        due = [
            stream.push(piece)
            for piece in np.split(samples, np.sort(rng.integers(len(samples), size=3)))
        ]
        if due[-1] and (decision := stream.decide()):
            yield window_in(stream.state, spec), decision


def pipeline_fault(
    model: Model, spec: Spec, head: Head, frames: Frames, expected: list[Expected]
) -> str | None:
    found = list(compiled_decisions(model, spec, frames))
    if len(found) != len(expected):
        return f"{len(found)} decisions, not {len(expected)}"
    for want, (window, decision) in zip(expected, found, strict=True):
        pairs = {
            **{
                f"front end's {name} image": (want.window.images[index], window.images[index])
                for index, name in enumerate(spec.images)
            },
            "front end's contrast": (want.window.contrast, decision.contrast),
            "front end's fault flag": (want.window.fault, window.fault),
            "frame number": (want.window.frame, decision.frame),
            "score" if head.measures == "scores" else "error sum": (
                want.errors,
                list(decision.errors.values()),
            ),
            "label": (want.label, decision.label),
        }
        for what, (wanted, got) in pairs.items():
            if not np.array_equal(wanted, got):
                return f"the {what} differs first, at frame {want.window.frame}"
    params = model.stream().params[0]
    for name, value in head.params.items():
        if not np.array_equal(params[name], value):
            return f"the library's {name}: {params[name].tolist()}, not {value}"
    return None


def _threshold_fault(
    model: Model, spec: Spec, head: Head, frames: Frames, first: Expected
) -> str | None:
    """A recording seldom lands on a threshold, so each one is moved onto a known error."""
    stream = model.stream()
    stream.push(in_sensor_order(frames[: spec.window_frames]))
    ready = stream.state.copy()
    stream.params["min_contrast"] = 0
    for params, label in head.edge_cases(first.errors):
        stream.state[:] = ready
        for name, value in params.items():
            stream.params[name] = value
        decision = stream.decide()
        if not decision or decision.label != label:
            return f"the head misjudges {head.measures} {first.errors} with {params}"
    return None


def _range_fault(
    model: Model, spec: Spec, graph: Graph, head: Head, frames: Frames, window: Window
) -> str | None:
    if not isinstance(head, ReconstructionHead):
        return None
    stream, rows = model.stream(), spec.image_shape[0] // 8
    stream.params["range_rows"] = rows
    stream.push(in_sensor_order(frames[: spec.window_frames]))
    images, contrast = within_range(window.images, window.contrast, rows)
    (errors,) = measure_windows(
        spec, head, graph.predict, [replace(window, images=images)]
    ).tolist()
    found = stream.decide()
    agrees = found and (found.contrast, list(found.errors.values())) == (int(contrast), errors)
    return None if agrees else "the errors or the contrast differ with a maximum range"


def verify_pipeline(
    spec: Spec,
    graph: Graph,
    head: Head,
    builds: Mapping[Toolchain, Model],
    frames: Frames,
    what: str,
) -> list[Check]:
    expected = reference_decisions(spec, graph, head, frames)

    def fault(model: Model) -> str | None:
        found = pipeline_fault(model, spec, head, frames, expected)
        if found or not expected or expected[0].window.fault:
            return found
        return _threshold_fault(model, spec, head, frames, expected[0]) or _range_fault(
            model, spec, graph, head, frames, expected[0].window
        )

    success = f"every bit, {len(expected)} decisions on {what}"
    return [
        attempt(f"NumPy pipeline = {describe(tools)}", success, partial(fault, model))
        for tools, model in builds.items()
    ]
