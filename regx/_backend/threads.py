"""Blocks on several cores, for numpy.

BLAS gains little from threads on tall, thin matrices, and numpy's other loops have none. So each
core takes whole blocks, and BLAS is held to one thread meanwhile. There are as many workers as BLAS
had threads, so `OMP_NUM_THREADS` and threadpoolctl limit both.

OpenBLAS has one such limit for the whole process, and no lock of ours can stop another thread from
saving the held value and putting it back later. So BLAS is held only while the caller is the
program's one thread. Otherwise blocks run in turn, on BLAS's own threads, and nothing is set.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Beyond this many, workers mostly wait for the interpreter's lock.
_MOST_WORKERS = 8


class _Crew:
    """The workers of one call. They start when first needed, and end with the call."""

    def __init__(self, size: int) -> None:
        self.size, self.busy = size, False
        self._pool: Any = None

    def submit(self, function: Callable[[int], T], item: int) -> Any:
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            # MKL and OpenMP keep a limit for each thread, so each worker sets its own.
            self._pool = ThreadPoolExecutor(self.size, "regx", initializer=_limit_blas)
        return self._pool.submit(function, item)

    def dismiss(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


class _Caller(threading.local):
    crew: _Crew | None = None


_caller = _Caller()


def workers() -> int:
    """How many blocks a call from this thread works on at once."""
    if _caller.crew is not None:
        return _caller.crew.size
    if not _is_only_thread():
        return 1
    # Apple's Accelerate has no limit that can be read, and its threads do not spin.
    limits = [library.num_threads or 1 for library in _blas().lib_controllers]
    return min(*limits or [_cores()], _MOST_WORKERS)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, where that is safe."""
    if _caller.crew is not None or (size := workers()) == 1:
        yield
        return
    crew = _Crew(size)
    # Leaving this puts the limits back, and lets threadpoolctl take them from another thread again.
    with _blas().limit() as saved:
        try:
            _caller.crew = crew
            _limit_blas()
            yield
        finally:
            _caller.crew = None
            crew.dismiss()
            saved.restore_original_limits()  # So twice, since Ctrl-C may cut one short.


def ordered_map(function: Callable[[int], T], items: range) -> Generator[T]:
    """The results in order. Blocks within a block run in place."""
    with serial_blas():
        crew, pending = _caller.crew, deque[Any]()
        if crew is None or crew.busy:
            yield from map(function, items)
            return
        quiet = np.errstate(all="ignore")(function)
        try:
            crew.busy = True
            for item in items:
                pending.append(crew.submit(quiet, item))
                if len(pending) > 2 * crew.size:  # Bounds the memory, and the wait after Ctrl-C.
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            crew.busy = False
            for future in pending:
                future.cancel()


def _is_only_thread() -> bool:
    main = threading.main_thread()
    # The main thread counts as ended while Python shuts down, and can then start no other.
    if threading.current_thread() is not main or not main.is_alive():
        return False
    # A notebook's kernel has threads that only pass messages.
    in_notebook = "ipykernel" in sys.modules
    return all(t is main or (in_notebook and t.daemon) for t in threading.enumerate())


def _limit_blas() -> None:
    for library in _blas().lib_controllers:
        library.set_num_threads(1)


def _cores() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else os.cpu_count() or 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
