"""Putting a bundle in place whole, without losing anything that was there."""

import json
import shutil
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from radarc.dsp.parameters import identity_in
from radarc.errors import InputError
from radarc.firmware_templates.harness import FORMAT_VERSION
from radarc.pipeline.bundle import MANIFEST
from radarc.progress import announce
from radarc.storage import digest, flush, lock_for


def _own_files(folder: Path) -> dict[str, str | None]:
    """What an earlier export wrote there. Any other folder with something in it is refused."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return {}
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["radarc_bundle"] == FORMAT_VERSION:
            return dict(manifest["files"])
    except OSError, ValueError, KeyError, TypeError:
        pass
    raise InputError(f"{folder} exists and is not a bundle of this radarc. Choose another -o.")


def check_destination(folder: Path, inputs: Iterable[Path]) -> None:
    _own_files(folder)
    if Path.cwd().is_relative_to(folder):
        raise InputError(f"The export replaces {folder}, and you are in it. Choose another -o.")
    for path in inputs:
        if path.exists() and path.resolve().is_relative_to(folder):
            raise InputError(
                f"{path} is inside {folder}, which the export replaces. Choose another -o."
            )


def _free_name(path: Path, suffix: str, *folders: Path) -> Path:
    names = (path.with_name(f"{path.name}.{suffix}{n or ''}") for n in count())
    return next(name for name in names if not any((folder / name).exists() for folder in folders))


def _suits(params: Path, bundle: Path) -> bool:
    pipeline = json.loads((bundle / MANIFEST).read_bytes())["pipeline"]
    return bool(pipeline) and identity_in(params.read_bytes()) == int(pipeline["identity"], 16)


def _carry_over(folder: Path, draft: Path, own: Mapping[str, str | None]) -> None:
    """Copies what the user added, and their versions of files that the export writes."""
    for path in sorted(folder.rglob("*")):
        name = place = path.relative_to(folder)
        is_file = path.is_symlink() or path.is_file()
        if not is_file or "__pycache__" in name.parts:
            continue
        generated = name.as_posix() in own
        if generated and not path.is_symlink() and own[name.as_posix()] in (None, digest(path)):
            continue
        if (
            name.suffix == ".params"
            and len(name.parts) == 1
            and (draft / name).with_suffix(".py").exists()
        ):
            if _suits(path, draft):
                announce(f"{name} is kept, and overrides this export's thresholds and hold time")
            else:
                place = _free_name(name, "previous", folder, draft)
                announce(
                    f"{name} was for the earlier model, and is kept as {place}. Calibrate again."
                )
        elif generated or (draft / name).exists():
            place = _free_name(name, "edited", folder, draft)
            announce(f"Your version of {name} is kept as {place}")
        (draft / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, draft / place, follow_symlinks=False)


def publish(draft: Path, folder: Path) -> Path | None:
    """Moves the draft into place.

    A failed export sets a good bundle aside rather than lose it; its new place is returned.
    """
    with lock_for(folder):
        own = _own_files(folder)
        keeps_old = (folder / "lib").exists() and not (draft / "lib").exists()
        if folder.exists() and not keeps_old:
            _carry_over(folder, draft, own)
        flush(draft)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # A process that is killed between the two moves leaves the old bundle in plain sight.
        aside = _free_name(folder, "previous", folder.parent)
        try:
            if folder.exists():
                folder.rename(aside)
            draft.rename(folder)
        finally:
            if aside.exists() and not folder.exists():
                aside.rename(folder)
        if aside.exists() and not keeps_old:
            aside.rename(draft)  # where it is cleared away
    return aside if keeps_old else None
