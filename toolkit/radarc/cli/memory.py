"""Memory settings for a process that is radarc's own. The Python API leaves them to its caller."""

import atexit
import ctypes
import gc
import os
import platform
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# glibc's variable, its number for `mallopt`, and the bytes.
_ALLOCATOR = (("MALLOC_MMAP_THRESHOLD_", -3, 32 << 20), ("MALLOC_TRIM_THRESHOLD_", -1, 256 << 20))


def tune_memory() -> None:
    # The collector would search PyTorch's many objects again and again, and once more at the exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # PyTorch's exporter would load this GPU compiler, which then reports frozen objects as leaks.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    # glibc returns freed arrays to the system, and faulting them in again can take a third of a
    # training step. The variables reach the workers; this process has read them already.
    for name, number, size in _ALLOCATOR if platform.libc_ver()[0] == "glibc" else ():
        if name not in os.environ:
            os.environ[name] = str(size)
            ctypes.CDLL(None).mallopt(number, size)
