"""NumPy work on every core, with the same bits as on one."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context

import numpy as np  # noqa: F401 (loads the BLAS that is looked for below)
from threadpoolctl import ThreadpoolController

_BLAS = ThreadpoolController().select(user_api="blas")
# BLAS's own count follows OMP_NUM_THREADS and joblib's limits. Beyond four the GIL is the limit.
THREADS = min(max((own["num_threads"] for own in _BLAS.info()), default=1), 4)


class _SharedLimit:
    """BLAS has one setting for the process, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_BLAS.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.close()


one_blas_thread = _SharedLimit()


def side_by_side[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` in threads. BLAS's own gain little on small products, and stall on a busy machine."""
    items = list(items)
    with one_blas_thread():
        if min(THREADS, len(items)) < 2:
            yield from map(function, items)
            return
        # Few are started ahead, which bounds both the memory and the wait after an interrupt.
        started: deque[Future[R]] = deque()
        with ThreadPoolExecutor(THREADS) as pool:
            for item in items:
                # The context holds NumPy's `errstate`.
                started.append(pool.submit(copy_context().run, function, item))
                if len(started) > 2 * THREADS:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
