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

_lock = threading.Lock()
_holders = set[object]()  # the calls that hold BLAS to one thread
_usual = list[int]()  # each BLAS library's threads before they did
_pool_user = list[object]()  # One at a time: nested blocks and other threads' calls run in place.


def workers() -> int:
    return min(*_threads() or [1], _MOST_WORKERS)


def with_serial_blas(job: Callable[[], T]) -> T:
    token = object()
    try:
        _hold(token)
        return job()
    finally:
        try:
            _release(token)
        finally:  # Ctrl-C may have cut it short.
            _release(token)


def ordered_map(function: Callable[[int], T], items: range) -> Generator[T]:
    count = 1 if _pool_user or len(items) < 2 else workers()
    token, pending = object(), deque[Any]()
    try:
        if count < 2 or not _hold(token, pool=True):
            yield from map(function, items)
            return
        pool, quiet = _pool(count, os.getpid()), np.errstate(all="ignore")(function)
        for item in items:
            pending.append(pool.submit(quiet, item))
            if len(pending) > 2 * count:  # Bounds the memory, and the wait after Ctrl-C.
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        try:
            for future in pending:
                future.cancel() or future.exception()
            _release(token)
        finally:
            _release(token)


def _threads() -> list[int]:
    return _usual[:] or [library.num_threads or 1 for library in _blas()]


def _hold(token: object, pool: bool = False) -> bool:
    """Hold BLAS to one thread. Gives whether the pool is now this caller's."""
    with _lock:
        _holders.add(token)
        if not _usual:
            _usual.extend(_threads())
            for library in _blas():
                library.set_num_threads(1)
        if pool and not _pool_user:
            _pool_user.append(token)
        return token in _pool_user


def _release(token: object) -> None:
    """The last holder restores BLAS's threads. It is safe to repeat."""
    with _lock:
        _holders.discard(token)
        if token in _pool_user:
            _pool_user.clear()
        if _usual and not _holders:
            for library, count in zip(_blas(), _usual, strict=True):
                library.set_num_threads(count)
            _usual.clear()


@cache
def _pool(count: int, process: int) -> Any:
    """Kept, since starting threads can take longer than the work. A forked child needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, thread_name_prefix="regx")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
