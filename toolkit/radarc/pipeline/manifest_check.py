"""Whether a manifest can be trusted: the harness sizes the buffers that the C fills by it."""

import re
from collections.abc import Mapping
from math import prod
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from radarc.containers import MAX_TEXT_BYTES, read_limited
from radarc.dsp.base import Spec
from radarc.dsp.head import ClassifierHead, Head, ReconstructionHead
from radarc.dsp.identity import IdentityHead
from radarc.errors import InputError
from radarc.models import FAMILIES
from radarc.pipeline.manifest import first_problem, read_pipeline

_HEAD_MARKS = {"classifier": r"^ +int32_t scores\[", "identity": r"^ +uint64_t main_limits\["}


def _within_bundle(name: str) -> str:
    path = PureWindowsPath(name)  # It takes either separator.
    if path.anchor or ".." in path.parts or not name.isprintable():
        raise ValueError("it names a file outside the bundle")
    return name


_Within = Annotated[str, AfterValidator(_within_bundle)]
_Positive = Annotated[float, Field(gt=1e-46, lt=3e38)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Port(_Strict):
    name: str
    shape: list[Annotated[int, Field(gt=0, lt=1 << 32)]] = Field(min_length=1, max_length=32)
    channels_first: bool
    scale: _Positive
    zero_point: int = Field(ge=-(1 << 15), lt=1 << 15)
    bits: Annotated[int, Field(multiple_of=8, ge=8, le=16)] = 8


class _Pipeline(_Strict):
    """What the harness reads, beside the fields of the front end and the head."""

    labels: list[str]
    values: list[str] = []
    score_per_error: _Positive
    identity: str = Field("0", pattern=r"^[0-9a-f]{1,16}$")


class _Options(_Strict):
    flash: int | float | str | None = None
    ram: int | float | str | None = None
    weights_section: str | None = None
    scratch_section: str | None = None
    precision: str = "auto"
    recipe: dict[str, Any] | None = None  # never a path
    fine_tune: int | None = None


class _Manifest(_Strict):
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")
    target: str
    library: _Within
    provenance: str
    parts: int = 1
    pipeline: _Pipeline | None
    family: Literal[FAMILIES] | None = None  # type: ignore[valid-type]
    recordings: dict[str, list[str]] = {}
    options: _Options = _Options()
    inputs: list[_Port] = Field(min_length=1)
    outputs: list[_Port] = Field(min_length=1)
    files: dict[_Within, str | None] | list[_Within]  # The oldest have no digests.


def check_manifest(bundle: Path, manifest: Mapping[str, Any]) -> None:
    try:
        _Manifest.model_validate(manifest)
        fault = _missing_file(bundle, manifest) or _disagreement(bundle, manifest)
    except ValidationError as error:
        fault = f"manifest.json has a bad {first_problem(error)}"
    if fault:
        raise InputError(f"The bundle {bundle} is damaged: {fault}. Export it again.")


def _missing_file(bundle: Path, manifest: Mapping[str, Any]) -> str | None:
    code = (name for name in manifest["files"] if name.startswith(("include/", "src/", "lib/")))
    for name in (*code, f"include/{manifest['name']}.h", manifest["library"]):
        if not (bundle / name).is_file():
            return f"it lacks {name}"
        if name.endswith(".c") and not (bundle / name).stat().st_size:
            return f"{name} is empty"
    return None


def _disagreement(bundle: Path, manifest: Mapping[str, Any]) -> str | None:
    """With the header, which is what the C itself goes by."""
    place, prefix = f"include/{manifest['name']}.h", manifest["name"].upper()
    header = read_limited(bundle / place, MAX_TEXT_BYTES, "a header").decode("latin-1")
    macros = {
        k: int(v) for k, v in re.findall(rf"(?m)^#define {prefix}_(\w+) (\d{{1,12}})\b", header)
    }
    declared = [
        (bool(const), int(bits), macros[f"{field.upper()}_SIZE"])
        for const, bits, field in re.findall(r"(?m)^ +(const )?int(8|16)_t \*(\w+);", header)
        if f"{field.upper()}_SIZE" in macros
    ]
    # By name, as the harness holds them.
    sides = [{port["name"]: port for port in manifest[side]} for side in ("inputs", "outputs")]
    listed = [
        (side is sides[0], port.get("bits", 8), port["shape"][0] == 1 and prod(port["shape"]))
        for side in sides
        for port in side.values()
    ]
    agreeing = {
        "inputs and outputs": listed == declared,
        "parts": manifest.get("parts", 1) in (1, macros.get("PARTS")),
        "pipeline": bool(manifest["pipeline"]) == ("RX" in macros),
    }
    if described := manifest["pipeline"]:
        spec, head = read_pipeline(described)
        # The manifest does not give a raw front end's window.
        window = macros.get("WINDOW_FRAMES") if spec.kind == "raw" else spec.window_frames
        sizes = (*spec.radar.frame_shape, window, spec.hop_frames)
        names = ("RX", "CHIRPS", "SAMPLES", "WINDOW_FRAMES", "HOP_FRAMES")
        classes = macros.get("CLASSES") or len(re.findall(rf"(?m)^ +{prefix}_CLASS_\w+,", header))
        kinds = (kind for kind, mark in _HEAD_MARKS.items() if re.search(f"(?m){mark}", header))
        agreeing |= {
            "front end": sizes == tuple(map(macros.get, names)) and _feeds(spec, sides[0]),
            "head": (head.kind, len(head.classes)) == (next(kinds, "reconstruction"), classes)
            and _judges(head, *sides),
            "labels": described["labels"] == list(head.label_names)
            and described.get("values", list(head.classes)) == head.value_names,
        }
    what = next((what for what, agrees in agreeing.items() if not agrees), None)
    return what and f"manifest.json and {place} disagree on its {what}"


def _feeds(spec: Spec, inputs: Mapping[str, Any]) -> bool:
    shape = [1, *spec.image_shape, 1]
    return all(name in spec.images and port["shape"] == shape for name, port in inputs.items())


def _judges(head: Head, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> bool:
    """Whether it has a limit for each class, and compares tensors that there are."""
    sizes = {name: prod(port["shape"]) for name, port in {**inputs, **outputs}.items()}
    count = len(head.classes)
    if isinstance(head, ClassifierHead):
        return list(outputs) == [head.output] and sizes[head.output] == count
    if isinstance(head, IdentityHead):
        pairs = [(a.name, b.name) for a, b in head.pairs]
        whole = len(pairs) == len(head.value_names) and len(head.main_limits) == count
    else:
        assert isinstance(head, ReconstructionHead)
        pairs = [pair for own in head.classes.values() for pair in own.items()]
        whole = all(head.classes.values()) and len(head.label_names) == 3
    alike = all(a in sizes and sizes[a] == sizes.get(b) for a, b in pairs)
    return whole and alike and len(head.limits) == count
