"""The C over long and unruly streams.

RADARC_ENDURANCE_HOURS=24 runs that much sensor time, and as many hundred rounds of random calls.
RADARC_ENDURANCE_BUNDLE names a bundle to take instead of the main job's.
"""

import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import radarc
from radarc.dsp.frontend import windows
from radarc.dsp.head import measure_windows
from radarc.dsp.spec import FrontEnd
from radarc.firmware_templates.harness import read_manifest
from radarc.formats.tflite.reader import read_tflite
from radarc.models.hood.design import PAPER_RADAR
from radarc.pipeline.manifest import read_pipeline
from radarc.runtime.features import in_sensor_order, window_in
from radarc.runtime.verify_pipeline import exercise
from radarc.target import HOST
from tests.codegen.test_compilers import SANITIZE, STRICT
from tests.support import frames_of, hood_sources, tool

HOURS = float(os.environ.get("RADARC_ENDURANCE_HOURS", 0.1))
OTHER_BUNDLE = os.environ.get("RADARC_ENDURANCE_BUNDLE")
# The reference starts afresh this long before a window. Its clutter filter has then forgotten
# its start, to the last bit, so any difference is something that the C has gathered.
SETTLING_FRAMES = 500


@pytest.fixture
def bundle(request):
    return Path(OTHER_BUNDLE) if OTHER_BUNDLE else request.getfixturevalue("hood_bundle")


def material(spec):
    """Good frames, and then the indices of those that a broken sensor would give."""
    good = exercise(spec)[: -spec.hop_frames]
    if isinstance(spec, FrontEnd):
        good = np.concatenate([good, frames_of(spec.radar, spec.window_s * 1.5)])
    rails = np.random.default_rng(0).integers(0, 2, good[:1].shape, np.uint16) * np.uint16(4095)
    flat = np.full_like(rails, 2048)
    return np.concatenate([good, rails, flat]), len(good)


def stretches(rng, good, spec):
    """Endless runs of frame indices: mostly healthy, else saturated, dead or stuck."""
    while True:
        start = rng.integers(good)
        yield (start + np.arange(rng.integers(1, 4 * good))) % good
        if rng.random() < 0.4:
            broken = rng.choice([good, good + 1, start])
            yield np.full(rng.integers(1, 3 * spec.hop_frames + 2), broken)


def test_no_drift_over_gaps_resets_and_faults(bundle):
    model, rng = radarc.load(bundle), np.random.default_rng(0)
    spec, head = read_pipeline(model.manifest["pipeline"])
    graph = read_tflite((bundle / f"{model.manifest['name']}.tflite").read_bytes())
    frames, good = material(spec)
    samples, stream = in_sensor_order(frames).reshape(len(frames), -1), model.stream()
    total = round(HOURS * 3600 / spec.radar.frame_period_s)
    checks = 4 if HOURS < 1 else 96
    # The longest run without a reset is the second half.
    resets = sorted(rng.integers(total // 2, size=3))
    history, labels, seen, pushed = [], [], Counter(), 0

    def compare(decision):
        length = 2 * spec.window_frames + SETTLING_FRAMES + 100 * spec.hop_frames * (HOURS >= 1)
        skipped = max(len(history) - length, 0) // spec.hop_frames * spec.hop_frames
        found = list(windows(spec, frames[history[skipped:]]))[-40:]
        errors = measure_windows(spec, head, graph.predict, found)
        np.testing.assert_array_equal(window_in(stream.state, spec).images, found[-1].images)
        assert list(decision.errors.values()) == errors[-1].tolist()
        assert (decision.frame, decision.contrast) == (len(history) - 1, found[-1].contrast)
        assert labels[-1] == list(head.labels(found, errors))[-1]
        seen["compared"] += 1

    for stretch in stretches(rng, good, spec):
        if pushed >= total and seen["compared"] >= checks:
            break
        if resets and pushed >= resets[0]:
            stream.reset()
            history, resets, seen["resets"] = [], resets[1:], seen["resets"] + 1
        elif rng.random() < 0.5:  # Samples were lost within a frame.
            stream.push(samples[rng.integers(good)][: rng.integers(samples.shape[1])])
            stream.drop_frame()
            seen["gaps"] += 1
        for index in stretch.tolist():
            history.append(index)
            pushed += 1
            if stream.push(samples[index]):
                decision = stream.decide()
                labels.append(decision.label)
                if pushed >= total * (seen["compared"] + 1) / checks:
                    compare(decision)
    print(f"{pushed} frames, {dict(seen)}, {Counter(labels)}")
    assert seen["gaps"] and seen["resets"] == 3 and "sensor_fault" in labels
    assert len(set(labels)) >= (2 if OTHER_BUNDLE else 3)


def random_calls(bundle, program, rounds):
    manifest = read_manifest(bundle)
    name, pipeline = manifest["name"], manifest["pipeline"]
    defines = [f"-DNAME={name}", f"-DNAME_UPPER={name.upper()}", f'-DHEADER="{name}.h"']
    if pipeline["kind"] == "reconstruction":
        identity = ",".join(map(str, bytes.fromhex(pipeline["identity"])[::-1]))
        defines += ["-DHAS_PARAMETER_FILES", f"-DIDENTITY={identity}"]
    sources = [*bundle.glob("src/*.c"), Path(__file__).with_name("fuzz_calls.c")]
    flags = [*STRICT, *SANITIZE, "-march=native", f"-I{bundle}/include", *defines]
    subprocess.run([tool("gcc"), *flags, *sources, "-o", program], check=True)
    return subprocess.run([program, str(rounds)], capture_output=True, text=True)


@pytest.mark.parametrize("wraps_badly", [False] if OTHER_BUNDLE else [False, True])
def test_random_calls_across_the_wrap_of_every_counter(bundle, tmp_path, wraps_badly):
    if not OTHER_BUNDLE:
        hood_sources(bundle, bundle := tmp_path, HOST, FrontEnd(PAPER_RADAR, 32, 2, 2))
    if wraps_badly:
        header = bundle / "src/head_window.h"
        header.write_text(header.read_text().replace("== s->decided", "<= s->decided"))
    done = random_calls(bundle, tmp_path / "a.out", round(100 * HOURS))
    print(done.stdout)
    if wraps_badly:
        assert "Assertion" in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        assert min(map(int, done.stdout.split())) >= 2  # decisions, those after the wrap, labels


def test_the_harness_counts_frames_past_32_bits(hood_bundle):
    stream, frames = radarc.load(hood_bundle).stream(), frames_of(PAPER_RADAR, 0.5)
    counter = stream.state.view(np.uint32)[(2 * 32 * 32 + 12) // 4 + 2 :][:1]
    counter[:] = first = 2**32 - 208
    found = [stream.decide() for i in range(240) if stream.push_frame(frames[i % 10])]
    assert [decision.frame - first for decision in found] == [199, 219, 239]
