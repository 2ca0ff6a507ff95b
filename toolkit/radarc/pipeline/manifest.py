"""The pipeline's section of a bundle's manifest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from radarc.codegen.render import Pipeline
from radarc.dsp.base import Spec
from radarc.dsp.frontend import SPECS
from radarc.dsp.head import ClassifierHead, Head, ReconstructionHead
from radarc.dsp.identity import Compared, IdentityHead
from radarc.errors import InputError
from radarc.radar.config import RadarConfig


def describe_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    spec, head = pipeline.front_end, pipeline.head
    assert head is not None
    described = {
        "front_end": spec.kind,
        **vars(spec),
        "radar": asdict(spec.radar),
        "kind": head.kind,
        **vars(head),
        "labels": head.label_names,
        "values": head.value_names,
        "score_per_error": head.score_unit(spec),
        "identity": f"{pipeline.identity:016x}",
    }
    described.pop("label_names", None)
    return described


def read_pipeline(described: Mapping[str, Any]) -> tuple[Spec, Head]:
    def made(kind: Any) -> Any:
        return kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values})

    values: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in described.items()
    }
    heads = {head.kind: head for head in (ClassifierHead, IdentityHead, ReconstructionHead)}
    try:
        values["radar"], values["label_names"] = RadarConfig(**values["radar"]), values["labels"]
        values["pairs"] = tuple((Compared(*a), Compared(*b)) for a, b in values.get("pairs", ()))
        spec = made(SPECS[values.get("front_end", "motion")])
        return spec, made(heads[values.get("kind", "reconstruction")])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The bundle's manifest is damaged ({error!r}). Export it again."
        ) from None
