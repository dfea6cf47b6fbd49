"""Blocks on several cores, for numpy.

BLAS gains little from threads on tall, thin matrices, and numpy's other loops have none. So
each core takes whole blocks, and BLAS is held to one thread meanwhile. There are as many workers
as BLAS had threads, so `OMP_NUM_THREADS` and threadpoolctl limit both.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Beyond this many, workers mostly wait for the interpreter's lock.
_MOST_WORKERS = 8
# One pool at a time: nested blocks and other threads' calls run in place.
_busy = threading.Lock()


class _SerialBlas:
    """A context in which BLAS has one thread. The last user to leave restores the others."""

    def __init__(self) -> None:
        self.lock, self.users, self.held = threading.Lock(), 0, list[int]()

    def threads(self) -> list[int]:
        """What each BLAS library has outside the context."""
        return self.held or [library.num_threads or 1 for library in _blas()]

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            if self.users == 1:
                self.held = self.threads()
                for library in _blas():
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                for library, count in zip(_blas(), self.held, strict=True):
                    library.set_num_threads(count)
                self.held = []


serial_blas = _SerialBlas()


def workers() -> int:
    return min(*serial_blas.threads() or [1], _MOST_WORKERS)


def ordered_map(function: Callable[[int], T], items: range) -> Generator[T]:
    count = 1 if _busy.locked() or len(items) < 2 else workers()
    if count < 2 or not _busy.acquire(blocking=False):
        yield from map(function, items)
        return
    pool, quiet = _pool(count, os.getpid()), np.errstate(all="ignore")(function)
    pending: deque[Any] = deque()
    try:
        with serial_blas:
            try:
                for item in items:
                    pending.append(pool.submit(quiet, item))
                    if len(pending) > 2 * count:  # Bounds the memory, and the wait after Ctrl-C.
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel() or future.exception()
    finally:
        _busy.release()


@cache
def _pool(count: int, process: int) -> Any:
    """Kept, since starting threads can take longer than the work. A forked child needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, thread_name_prefix="regx")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
