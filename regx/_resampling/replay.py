"""How a procedure is repeated on many resamples: its steps, and how many at a time."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._backend.options import whole, within_memory
from regx._linalg import reweight
from regx._linalg.factor import Factor
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.procedure import Procedure, base_of, steps_of
from regx._model.refit import Step


class Replay(NamedTuple):
    """It depends on shapes alone."""

    steps: tuple[Step, ...]
    batch: int
    keep_pairs: bool
    intercept: bool
    in_turn: bool  # one member fills the memory that is allowed

    def over(self, ops: Ops, kernel: Callable[..., Any], total: int, tick: Tick | None) -> Any:
        return (ops.one_at_a_time() if self.in_turn else ops).over_resamples(
            kernel, total, self.batch, tick
        )

    def frame(self, ops: Ops, factor: Factor, counts: Array | None) -> Frame:
        frame = Frame(ops, factor, counts, self.intercept)
        if self.keep_pairs:
            frame.pairs = reweight.pair_products(ops, factor.basis)
        return frame


def replay_of(
    model: Fit | Procedure,
    total: int,
    batch: int | None,
    *,
    reweighted: bool = True,
    extra: int = 0,
) -> tuple[Replay, tuple[Any, ...]]:
    """For `total` members, each of which holds `extra` more numbers; and the steps' arrays."""
    fit, (steps, given) = base_of(model), steps_of(model)
    ops, (rows, columns) = fit.ops, fit.factor.data.shape
    item, width = ops.bits // 8, fit.factor.basis.shape[1]
    space = ops.workspace(rows * columns * item)
    pair_bytes = rows * width * (width + 1) // 2 * item
    keep_pairs = reweighted and rows >= columns and pair_bytes < space // 2 and total > width
    cells = 12 * rows + extra + max((step.cells(rows, columns) for step in steps), default=0)
    if batch is None:
        workers = ops.workers() if total * cells > ops.batch_cells else 1
        room = (space - keep_pairs * pair_bytes) // (item * cells * workers)
        # Pairwise products that are formed afresh must be shared among many resamples.
        afresh = reweighted and rows >= columns and not keep_pairs
        wanted = max(6 * ops.batch_cells // cells, 64 if afresh else 4)
        turns = math.ceil(total / (workers * max(min(wanted, room), 1)))
        batch = math.ceil(total / (workers * turns))  # No worker is left idle.
    else:
        batch = min(whole("batch", batch, 1), total)
    within_memory(f"a batch of {batch:,} resamples", batch * cells * item, ops.memory())
    return Replay(steps, batch, keep_pairs, fit.labels.intercept, 2 * cells * item > space), given
