"""A format's operators, each with the function that reads it."""

from collections.abc import Callable, Iterator, Sequence
from inspect import getdoc

from radarc.formats.builder import View

type Reader[Call] = Callable[[Call], View | Sequence[View]]


class Registry[Call]:
    """A reader's docstring gives its conditions, and goes into the manual."""

    def __init__(self) -> None:
        self.readers: dict[str, Reader[Call]] = {}

    def __call__(self, *names: str) -> Callable[[Reader[Call]], Reader[Call]]:
        def register(reader: Reader[Call]) -> Reader[Call]:
            self.readers.update(dict.fromkeys(names, reader))
            return reader

        return register

    def rows(self) -> Iterator[tuple[list[str], str]]:
        for reader in dict.fromkeys(self.readers.values()):
            names = [name for name, own in self.readers.items() if own is reader]
            yield names, " ".join((getdoc(reader) or "").split())
