"""The pipeline's section of a bundle's manifest."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from radarc.dsp.base import Spec
from radarc.dsp.frontend import SPECS
from radarc.dsp.head import ClassifierHead, Head, ReconstructionHead
from radarc.dsp.identity import Compared, IdentityHead
from radarc.errors import InputError
from radarc.radar.config import RadarConfig

if TYPE_CHECKING:
    from radarc.codegen.render import Pipeline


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


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))!r} ({first['msg']})"


def _within_64_bits(digits: str) -> None:
    if int(digits).bit_length() > 64:
        raise ValueError("a number is too large for the C")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _made(kind: Any, values: Mapping[str, Any]) -> Any:
    """Of the values as they are, once their types are known to be right."""
    own = {f.name: values[f.name] for f in fields(kind) if f.name in values}
    text = json.dumps(own, default=asdict, allow_nan=False)
    _adapter(kind).validate_json(text, strict=True)
    json.loads(text, parse_int=_within_64_bits)
    return kind(**own)


def read_pipeline(described: Mapping[str, Any]) -> tuple[Spec, Head]:
    values: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in described.items()
    }
    heads = {head.kind: head for head in (ClassifierHead, IdentityHead, ReconstructionHead)}
    try:
        radar = {**values["radar"], "iq": int(values["radar"].get("iq", 0))}
        values["radar"], values["label_names"] = _made(RadarConfig, radar), values["labels"]
        values["pairs"] = tuple((Compared(*a), Compared(*b)) for a, b in values.get("pairs", ()))
        spec = _made(SPECS[values.get("front_end", "motion")], values)
        return spec, _made(heads[values.get("kind", "reconstruction")], values)
    except ValidationError as error:
        fault = first_problem(error)
    except (KeyError, TypeError, ValueError, OverflowError, InputError) as error:
        fault = repr(error)
    raise InputError(f"The bundle's manifest is damaged: {fault}. Export it again.")
