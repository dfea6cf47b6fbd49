"""A progress bar that appears once a call has run for a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from regx._backend import Ops

_PATIENCE, _REDRAW = 1.0, 0.1  # seconds


class _Bar:
    def __init__(self, label: str, total: int | None, patience: float) -> None:
        self.label, self.total, self.due = label, total, time.monotonic() + patience
        self.shown: Any = None

    def advance(self, done: int) -> None:
        if self.shown is None and time.monotonic() >= self.due:
            from rich.console import Console
            from rich.progress import Progress

            # With no thread of its own, which would keep numpy's blocks from having theirs.
            console = Console(stderr=True)
            self.shown = Progress(console=console, redirect_stdout=False, auto_refresh=False)
            self.shown.add_task(self.label, total=self.total)
            self.shown.start()
        if self.shown is not None:
            self.shown.update(self.shown.task_ids[0], completed=done)
            if time.monotonic() >= self.due:
                self.shown.refresh()
                self.due = time.monotonic() + _REDRAW


_open: list[_Bar] = []


def _tick(done: Any) -> None:
    # One function for every bar, since a compiled loop is cached by the function that it calls.
    for bar in _open[-1:]:
        bar.advance(int(done))


@contextmanager
def progress_bar(
    label: str, total: int | None, ops: Ops, show: bool | None
) -> Iterator[Callable[[int], None] | None]:
    """Yields a function to call with the count so far, or None if nothing is to be shown.

    By default a bar is shown on a terminal or in a notebook, after a second.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if ops.is_traced() or not (watched if show is None else show):
        yield None
        return
    bar = _Bar(label, total, _PATIENCE if show is None else 0.0)
    _open.append(bar)
    try:
        yield _tick
        if show or bar.shown is not None:
            bar.advance(total or 0)
    finally:
        _open.remove(bar)
        if bar.shown is not None:
            bar.shown.stop()
