"""The cache, and writing files so that they appear whole or not at all."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_root() -> Path:
    return Path(os.environ.get("RADARC_CACHE") or user_cache_path("radarc")).absolute()


def digest(*parts: object) -> str:
    """A short key for values, bytes, and the contents of files."""
    state = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part
        state.update(
            hashlib.sha256(data if isinstance(data, bytes) else repr(data).encode()).digest()
        )
    return state.hexdigest()[:20]


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A free name near `path`, from which a rename is atomic. Leftovers are removed."""
    # The nearest folder that exists, so that a refusal leaves no empty new ones behind.
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".radarc-", dir=nearest) as folder:
        yield Path(folder) / path.name


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    with staging(path) as draft:
        write(draft)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The cache's file of this name, which `write` makes if it is not there."""
    path = cache_root() / name
    if not path.exists():
        write_whole(path, write)
    return path
