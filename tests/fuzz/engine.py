"""One case: damage one of a subject's files, and let radarc read them."""

import os
import random
import resource
import shutil
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from radarc.errors import InputError
from tests.fuzz.mutations import damaged

_SPARE_BYTES, _LONGEST_MESSAGE = 4 << 30, 20_000


@dataclass(frozen=True)
class Subject:
    files: dict[str, bytes]  # sound ones, by their path in a folder
    read: Callable[[Path], object]  # is given that folder
    victims: tuple[str, ...] = ()  # those to damage, if not all
    mutate: Callable | None = None  # for a format that its suffix does not tell


@contextmanager
def memory_cap():
    """Where the system says how much is in use."""
    before, status = resource.getrlimit(resource.RLIMIT_AS), Path("/proc/self/statm")
    if status.exists() and before[1] == resource.RLIM_INFINITY:
        used = int(status.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + _SPARE_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def run_case(make_subject, seed, folder):
    """The message of a refusal, or None. The files of a case that fails stay in `folder`."""
    rng = random.Random(seed)
    subject = make_subject(rng)
    name = rng.choice(subject.victims or sorted(subject.files))
    with warnings.catch_warnings(action="ignore"):
        data = damaged(name, subject.files[name], rng, subject.mutate)
    write_files(folder, {**subject.files, name: data})
    message = None
    with memory_cap(), warnings.catch_warnings(record=False):
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)
        try:
            subject.read(folder)
        except InputError as error:
            message = str(error)
    assert len(message or "") < _LONGEST_MESSAGE, message[:200]
    shutil.rmtree(folder)
    return message


def run_cases(make_subject, quick_count, folder):
    """Each must succeed or be refused, without a warning."""
    # A subject that is refused as it is would prove nothing.
    sound = make_subject(random.Random(0))
    sound.read(write_files(folder / "sound", sound.files))
    for seed in range(int(os.environ.get("RADARC_FUZZ_CASES", quick_count))):
        run_case(make_subject, seed, folder / f"seed {seed}")
