"""The one loop that repeats a learner: on resampled rows, or on other responses."""

from collections.abc import Callable

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._learning.data import MemoryData
from regx._learning.fitted import Fitted, Step
from regx._learning.in_memory import MemorySets
from regx._learning.protocols import cells_of
from regx._learning.rows import ByRow
from regx._model.fit import Fit
from regx._resampling.batches import Batches, plan_batches, plan_responses
from regx._resampling.loop import Collected, Draw, Resamples, Responses
from regx._resampling.plan import Draws, Plan


def fit_resamples(
    ops: Ops,
    step: Step,
    data: MemoryData,
    resamples: Resamples | Responses,
    collect: Callable[[MemorySets, Fitted, Array | None], Collected],
    tick: Tick | None,
) -> Collected:
    """Fit `step` on every resample, a batch at a time, and put together what `collect` takes.

    `collect(sets, fitted, live)` gets one batch. `live` is 0 for a resample that only pads the
    batch to its size, and so must add nothing to a sum.
    """
    dataset = data.dataset(ops, resamples.batches.keep_pairs)

    def of_batch(draw: Draw) -> Collected:
        by_row = ByRow(counts=draw.counts, scored=draw.scored, response=draw.response)
        sets = MemorySets(dataset, by_row, draw.held, resamples.groups)
        return collect(sets, step.fit(sets), draw.live)

    return resamples.each_batch(ops, of_batch, tick)


def plan_learner(
    ops: Ops, fit: Fit, step: Step, plan: Plan, draws: Draws, batch: int | None
) -> Resamples:
    """The plan's resamples, in batches that suit the step."""
    return Resamples(
        draws, plan, plan_batches(ops, fit._factor.design, plan, batch, _cells(fit, step))
    )


def plan_for_responses(
    ops: Ops, fit: Fit, step: Step, total: int, batch: int | None, more_cells: int = 0
) -> Batches:
    """The same for other responses, where what is collected takes `more_cells` for each."""
    return plan_responses(ops, fit._factor.design, total, batch, _cells(fit, step) + more_cells)


def _cells(fit: Fit, step: Step) -> int:
    rows, columns = fit._factor.design.columns.shape
    return cells_of(step.learner, rows, columns + 1)
