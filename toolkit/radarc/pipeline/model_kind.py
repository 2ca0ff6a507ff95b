"""What kind of thing a MODEL argument is. Files are told by their contents."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radarc.containers import open_archive
from radarc.errors import InputError
from radarc.formats.limits import check_model_size
from radarc.formats.tflite.schema import IDENTIFIER
from radarc.models import FAMILIES, find_family

if TYPE_CHECKING:
    from radarc.models.checkpoint import Checkpoint

_CHOICES = (
    "Give a family (`radarc models` lists them), a checkpoint from `radarc train`, or a .onnx, "
    ".tflite, .pt2 or .keras file."
)
_PICKLED = (
    "is a pickle or TorchScript file, and loading one can run code. In Python, pass the module to "
    "radarc.export, or save it with torch.export.save."
)


class Kind(Enum):
    FAMILY = "family"
    CHECKPOINT = "checkpoint"
    TFLITE = "TFLite"
    ONNX = "ONNX"
    PT2 = "PyTorch export"
    KERAS = "Keras"
    MODULE = "PyTorch module"

    @property
    def is_plain_network(self) -> bool:
        return self not in (Kind.FAMILY, Kind.CHECKPOINT)


def kind_of(model: Any) -> Kind:
    if isinstance(model, str) and model.lower() in FAMILIES:
        return Kind.FAMILY
    if isinstance(model, str | Path):
        return _kind_of_file(Path(model))
    # Going by names spares importing a framework that the model does not come from.
    bases = {(base.__module__.split(".")[0], base.__name__) for base in type(model).__mro__}
    if ("keras", "Model") in bases:
        return Kind.KERAS
    if ("torch", "Module") in bases:
        return Kind.MODULE
    raise InputError(
        f"A {type(model).__name__} is no model. Give a path, an nn.Module or a keras.Model."
    )


def is_model_file(path: str | Path) -> bool:
    """A checkpoint may have any suffix, even one of a recording's."""
    try:
        # An ONNX file is told by one byte, which raw samples may start with too.
        return kind_of(path) is not Kind.ONNX
    except InputError:
        return False


def open_checkpoint(model: str | Path) -> Checkpoint:
    """A family's name stands for its shipped weights."""
    from radarc.models.checkpoint import Checkpoint

    is_family = kind_of(model) is Kind.FAMILY
    return Checkpoint.load(find_family(str(model)).shipped if is_family else Path(model))


def family_of(model: str | Path) -> str:
    return (
        str(model).lower()
        if kind_of(model) is Kind.FAMILY
        else open_checkpoint(model).description.family
    )


def title_of(model: Any) -> str:
    return Path(model).name if isinstance(model, str | Path) else type(model).__name__


def _kind_of_file(path: Path) -> Kind:
    if not path.is_file():
        raise InputError(f"{path} is neither a model file nor a family. {_CHOICES}")
    check_model_size(path)
    with path.open("rb") as file:
        start = file.read(32)
    if start[4:8] == IDENTIFIER:
        return Kind.TFLITE
    if start[4:10] == b'\0\0\0\0{"':
        return Kind.CHECKPOINT
    if start.startswith(b"PK\x03\x04"):
        return _kind_of_archive(path)
    if start.startswith(b"\x08"):
        return Kind.ONNX
    if start.startswith(b"\x89HDF"):
        raise InputError(f"{path} is HDF5. Load it in Keras, and save it as .keras.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the model with `git lfs pull`.")
    if start.startswith(b"\x80"):
        raise InputError(f"{path} {_PICKLED}")
    raise InputError(f"{path} is damaged, or no kind of model that radarc knows. {_CHOICES}")


def _kind_of_archive(path: Path) -> Kind:
    with open_archive(path) as archive:
        names = {name.rsplit("/", 1)[-1] for name in archive.sizes}
    if "data.pkl" in names:
        raise InputError(f"{path} {_PICKLED}")
    if names & {"archive_format", "serialized_exported_program.json"}:
        return Kind.PT2
    if {"config.json", "metadata.json"} <= names:
        return Kind.KERAS
    raise InputError(f"{path} is an archive that holds no model. {_CHOICES}")
