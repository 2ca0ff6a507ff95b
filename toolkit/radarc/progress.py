"""Progress on standard error, so that standard output holds results alone."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TextColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def announce(message: str) -> None:
    console.print(message, style="dim")


@contextmanager
def without_logs(level: int) -> Iterator[None]:
    """Drops what libraries log, up to this level."""
    before = logging.root.manager.disable
    logging.disable(level)
    try:
        yield
    finally:
        logging.disable(before)


def tracked[T](
    items: Iterable[T], description: str, total: int, status: Callable[[], str] = str
) -> Iterator[T]:
    """A bar on a terminal; in a log, a line for each fifth."""
    if console.is_terminal:
        figures = TextColumn("{task.fields[status]}", markup=False)
        with Progress(*Progress.get_default_columns(), figures, console=console) as bar:
            task = bar.add_task(description, total=total, status="")
            for item in items:
                yield item
                bar.update(task, advance=1, status=status())
        return
    announce(description)
    for done, item in enumerate(items, 1):
        yield item
        if 5 * done // total > 5 * (done - 1) // total:
            announce(f"  {done} of {total}  {status()}".rstrip())
