"""Runs a compiler or an interpreter, and tells the machine's troubles from the model's."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

_NO_ROOM = re.compile("No space left|NoSpaceLeft|not enough space|Disk ?quota|File too large", re.I)
# Killed from outside, or out of memory; and SIGBUS, which a linker gets when its disk is full.
_SIGNALS = (2, 7, 9, 15)


def run_process(
    command: Sequence[str | Path], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """A full disk raises OSError. As a failed check it would set a good bundle aside."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode and _NO_ROOM.search(done.stderr):
        raise OSError("The disk of the output, the temporary folder or a cache is full")
    if -done.returncode in _SIGNALS:
        raise OSError(
            f"A helper process was stopped by signal {-done.returncode}, perhaps for lack of "
            "memory or space"
        )
    return done
