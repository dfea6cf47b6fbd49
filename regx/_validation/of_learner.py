"""Held-out errors of a procedure, which makes every choice afresh in each resample.

For each batch, the driver fits the learner to the training sets. Each set's predictor is then
given the rows that the set holds out, and its errors are added up by resample and by row.
"""

from functools import partial
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._backend.tree import map_leaves
from regx._learning.data import MemoryData
from regx._learning.driver import fit_resamples
from regx._learning.errors import Errors, failures, path_errors, path_of
from regx._learning.fitted import Fitted, ModelPath, Predictor, Step
from regx._learning.in_memory import MemorySets
from regx._learning.rows import HeldOut
from regx._learning.sets import Sets
from regx._resampling.loop import Collected, HeldErrors, Resamples, add_up
from regx._resampling.schemes import Bootstrap
from regx._validation.choices import Chosen, PathSums
from regx._validation.tally import ResampleSums, Tally

# Scoring holds about this many numbers for each resample and row.
SCORING_WIDTH = 6


class FinalModels(NamedTuple):
    """A batch's final models, and which of them exist."""

    predictor: Predictor
    usable: Array  # (B,)

    @classmethod
    def of(cls, sets: Sets, fitted: Fitted) -> "FinalModels":
        return cls(fitted.predictor, ~failures(sets, fitted))


class OptimismSums(NamedTuple):
    """For a bootstrap: each resample's squared errors and their number, twice over."""

    error_of_all: Array  # on all the fit's rows
    all_rows: Array
    error_of_drawn: Array  # on its own draw
    drawn_rows: Array


class RowTotals(NamedTuple):
    """For each resample, over some of the rows. Those of several blocks add up."""

    error: Array
    scored: Array
    unscored: Array
    optimism: OptimismSums | None

    def finished(self, ops: Ops) -> ResampleSums:
        if (sums := self.optimism) is None:
            return ResampleSums(self.error, self.scored, self.unscored)
        on_all = sums.error_of_all / sums.all_rows  # NaN with no model
        on_drawn = sums.error_of_drawn / ops.xp.where(sums.drawn_rows > 0, sums.drawn_rows, 1.0)
        return ResampleSums(self.error, self.scored, self.unscored, on_all - on_drawn)


def tally(
    ops: Ops,
    step: Step,
    frozen: Step | None,
    data: MemoryData,
    resamples: Resamples,
    tick: Tick | None,
) -> tuple[list[Tally], Chosen]:
    """The sums of `step`, and of its `frozen` twin on the same training sets; and its choices."""
    is_bootstrap = isinstance(resamples.plan.scheme, Bootstrap)

    def collect(sets: MemorySets, fitted: Fitted, live: Array | None) -> Collected:
        # These sets are from before any step, so their y is on its own scale.
        models = [fitted] if frozen is None else [fitted, frozen.fit(sets)]
        sums, by_row = zip(
            *(_score(sets, FinalModels.of(sets, each), live, is_bootstrap) for each in models),
            strict=True,
        )
        by_resample = sums, fitted.choices, failures(sets, fitted)
        path = path_to_score(sets, fitted)
        along_path = path and path_sums(ops, path, path_errors(sets, path), live)
        return Collected(by_resample, by_row, along_path)

    (sums, choices, failed), by_row, path = fit_resamples(ops, step, data, resamples, collect, tick)
    return list(map(Tally, sums, by_row)), Chosen(choices, failed, path)


def score_rows(
    ops: Ops, held: HeldOut, models: FinalModels, is_bootstrap: bool
) -> tuple[HeldErrors, RowTotals]:
    """Each set's errors on some rows, and their sums."""
    xp, (residuals, known) = ops.xp, held.residuals(ops, models.predictor, models.usable)
    errors = HeldErrors(held.asked * known, held.asked * residuals)
    scored = xp.vecdot(errors.scored, held.copies)
    error = xp.vecdot(errors.residuals * residuals, held.weights)
    optimism = None
    if is_bootstrap:
        squares = residuals**2
        optimism = OptimismSums(
            xp.vecdot(squares, held.weights),
            xp.vecdot(known, held.copies),
            xp.vecdot(held.trained * squares, held.weights),
            xp.vecdot(held.trained * known, held.copies),
        )
    return errors, RowTotals(error, scored, xp.vecdot(held.asked, held.copies) - scored, optimism)


def path_to_score(sets: Sets, fitted: Fitted) -> ModelPath | None:
    """Every model on it is scored on the held-out rows, unless the learner has tuned along it."""
    if fitted.path is None or "mse" in (fitted.path.measures or {}):
        return None
    return path_of(sets, fitted)


def path_sums(ops: Ops, path: ModelPath, errors: Errors, live: Array | None) -> PathSums:
    values = ops.xp.where(path.reached, path.values, 0.0)
    each = PathSums(errors.squares, errors.scored, ops.real(path.reached), values, path.name)
    return map_leaves(partial(add_up, ops, live), each)


def _score(
    sets: MemorySets, models: FinalModels, live: Array | None, is_bootstrap: bool
) -> tuple[ResampleSums, Any]:
    """By resample; and by row, which for folds means each fold's own rows."""
    ops, by_folds = sets.ops, sets.held is not None

    def of_block(held: HeldOut) -> tuple[Any, RowTotals]:
        errors, totals = score_rows(ops, held, models, is_bootstrap)
        by_row = _transposed(errors) if by_folds else errors.by_row(ops, live)
        return by_row, totals

    by_row, totals = sets.over_held_out(of_block, SCORING_WIDTH)
    return totals.finished(ops), (_transposed(by_row) if by_folds else by_row)


def _transposed(errors: HeldErrors) -> HeldErrors:
    """Blocks of rows are joined along the first axis."""
    return HeldErrors(errors.scored.T, errors.residuals.T)
