"""The pipeline's section of a bundle's manifest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from radarc.codegen.render import Pipeline
from radarc.dsp.head import ClassifierHead, Head, ReconstructionHead
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.radar.config import RadarConfig


def describe_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    spec = pipeline.front_end
    assert pipeline.head is not None
    head = {
        "kind": pipeline.head.kind,
        **asdict(pipeline.head),
        "labels": pipeline.head.label_names,
    }
    head.pop("label_names", None)
    return {
        **asdict(spec),
        **head,
        "score_per_error": spec.score_per_error,
        "identity": f"{pipeline.identity:016x}",
    }


def read_pipeline(described: Mapping[str, Any]) -> tuple[FrontEnd, Head]:
    try:
        timing = (described[key] for key in ("size", "hop_frames", "window_hops"))
        spec = FrontEnd(RadarConfig(**described["radar"]), *timing)
        if described.get("kind") == ClassifierHead.kind:
            rest = (described[key] for key in ("output", "min_score", "min_contrast"))
            return spec, ClassifierHead(tuple(described["classes"]), *rest)
        return spec, ReconstructionHead(
            described["classes"],
            tuple(described["thresholds"]),
            described["min_contrast"],
            described["hold_frames"],
            tuple(described["labels"]),
        )
    except (KeyError, TypeError) as error:
        raise InputError(
            f"The bundle's manifest is damaged ({error!r}). Export it again."
        ) from None
