"""The pipeline's section of a bundle's manifest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from radarc.codegen.render import Pipeline
from radarc.dsp.head import LABELS, Head
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.radar.config import RadarConfig


def describe_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    spec = pipeline.front_end
    assert pipeline.head is not None
    extra = {"labels": LABELS, "score_per_error": spec.score_per_error}
    return {**asdict(spec), **asdict(pipeline.head), **extra}


def read_pipeline(described: Mapping[str, Any]) -> tuple[FrontEnd, Head]:
    try:
        timing = (described[key] for key in ("size", "hop_frames", "window_hops"))
        limits = (described[key] for key in ("min_contrast", "hold_frames"))
        return (
            FrontEnd(RadarConfig(**described["radar"]), *timing),
            Head(described["classes"], tuple(described["thresholds"]), *limits),
        )
    except (KeyError, TypeError) as error:
        raise InputError(
            f"The bundle's manifest is damaged ({error!r}). Export it again."
        ) from None
