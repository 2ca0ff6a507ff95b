"""The cache, and writing files so that they appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock
from platformdirs import user_cache_path

_DRAFT, _LOCK, _YOUNG_S = ".radarc-", ".radarc.lock", 10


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


@cache
def _remove_abandoned(folder: Path) -> None:
    """What a killed process was writing. Its lock went with it."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with suppress(OSError):  # A lock that is held times out, which is one of these.
            # A new one may not be locked yet.
            if (draft / _LOCK).exists() and time.time() - draft.stat().st_mtime > _YOUNG_S:
                with FileLock(draft / _LOCK, timeout=0):
                    pass
                shutil.rmtree(draft)


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A free name near `path`, from which a rename is atomic. Leftovers are removed."""
    # The nearest folder that exists, so that a refusal leaves no empty new ones behind.
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    _remove_abandoned(nearest)
    with (
        tempfile.TemporaryDirectory(prefix=_DRAFT, dir=nearest) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        yield Path(folder) / path.name


def flush(path: Path) -> None:
    """Puts a file, or a folder's files, on the disk, or a power cut could keep only the rename."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file() and not file.is_symlink() and os.access(file, os.W_OK):
            with file.open("rb+") as opened:
                os.fsync(opened)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    with staging(path) as draft:
        write(draft)
        flush(draft)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)


def write_bytes_whole(path: Path, data: bytes) -> None:
    """For libraries whose own writers would hide a full disk in an error of theirs."""
    write_whole(path, lambda draft: draft.write_bytes(data))


def lock_for(path: Path) -> BaseFileLock:
    """Keeps other radarc processes from replacing `path` at the same moment."""
    return FileLock(cache_root() / f"locks/{digest(str(path))}")


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The cache's file of this name, which `write` makes if it is not there."""
    path = cache_root() / name
    if not path.exists():
        write_whole(path, write)
    return path
