"""Blocks on several cores, for numpy.

BLAS gains little from threads on tall, thin matrices, and numpy's other loops have none. So
each core takes whole blocks, and BLAS is held to one thread until they are done. There are as
many workers as BLAS had threads, so `OMP_NUM_THREADS` and threadpoolctl limit both.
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


def workers() -> int:
    threads = [library.num_threads or 1 for library in _blas().lib_controllers]
    return int(min(*threads, _MOST_WORKERS)) if threads else 1


def ordered_map(function: Callable[[int], T], items: range) -> Generator[T]:
    count = 1 if _busy.locked() or len(items) < 2 else workers()
    if count < 2 or not _busy.acquire(blocking=False):
        yield from map(function, items)
        return
    pool, quiet = _pool(count, os.getpid()), np.errstate(all="ignore")(function)
    pending: deque[Any] = deque()
    try:
        with _blas().limit(limits=1):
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

    return ThreadpoolController().select(user_api="blas")
