"""Pictures that are files of their own."""

from functools import partial
from pathlib import Path
from typing import BinaryIO

from matplotlib.figure import Figure

from radarc.errors import InputError
from radarc.storage import cache_root, digest, write_whole


def picture_path(kind: str, *subjects: Path) -> Path:
    """Where one goes unless the user says otherwise: not among their own files."""
    return cache_root() / f"pictures/{kind}-{digest(*(str(s.resolve()) for s in subjects))[:8]}.png"


def check_picture_path(output: str | Path) -> Path:
    path = Path(output)
    if path.suffix.lower() != ".png" or path.is_dir():
        raise InputError(f"-o names the picture, and {path} is no .png file. Choose another.")
    return path


def write_png(figure: Figure, file: Path | BinaryIO) -> None:
    figure.savefig(file, format="png", dpi=110, metadata={"Software": None})


def save_picture(figure: Figure, path: Path) -> None:
    write_whole(path, partial(write_png, figure))
