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
from regx._learning.driver import over_resamples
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


class Scored(NamedTuple):
    """A batch's final models, and which of them exist."""

    predictor: Predictor
    usable: Array  # (B,)

    @classmethod
    def of(cls, sets: Sets, fitted: Fitted) -> "Scored":
        return cls(fitted.predictor, ~failures(sets, fitted))


class RowTotals(NamedTuple):
    """For each resample, over some of the rows. Those of several blocks add up."""

    error: Array
    scored: Array
    unscored: Array
    #: For a bootstrap's optimism: the error and the number of all rows, and of its own.
    apparent: tuple[Array, Array, Array, Array] | None

    def finished(self, ops: Ops) -> ResampleSums:
        if self.apparent is None:
            return ResampleSums(self.error, self.scored, self.unscored)
        overall, known, own, drawn = self.apparent
        optimism = overall / known - own / ops.xp.where(drawn > 0, drawn, 1.0)  # NaN with no model
        return ResampleSums(self.error, self.scored, self.unscored, optimism)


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
        models = [fitted] if frozen is None else [fitted, frozen.fit(sets)]
        sums, by_row = zip(
            *(_score(sets, Scored.of(sets, each), live, is_bootstrap) for each in models),
            strict=True,
        )
        by_resample = sums, fitted.choices, failures(sets, fitted)
        path = path_to_score(sets, fitted)
        along_path = path and path_sums(ops, path, path_errors(sets, path), live)
        return Collected(by_resample, by_row, along_path)

    (sums, choices, failed), by_row, path = over_resamples(
        ops, step, data, resamples, collect, tick
    )
    return list(map(Tally, sums, by_row)), Chosen(choices, failed, path)


def score_rows(
    ops: Ops, held: HeldOut, models: Scored, is_bootstrap: bool
) -> tuple[HeldErrors, RowTotals]:
    """Each set's errors on some rows, and their sums."""
    xp, (residuals, known) = ops.xp, held.residuals(ops, models.predictor, models.usable)
    errors = HeldErrors(held.asked * known, held.asked * residuals)
    scored = xp.vecdot(errors.scored, held.copies)
    error = xp.vecdot(errors.residuals * residuals, held.weights)
    apparent = None
    if is_bootstrap:
        squares = residuals**2
        apparent = (
            xp.vecdot(squares, held.weights),
            xp.vecdot(known, held.copies),
            xp.vecdot(held.trained * squares, held.weights),
            xp.vecdot(held.trained * known, held.copies),
        )
    return errors, RowTotals(error, scored, xp.vecdot(held.asked, held.copies) - scored, apparent)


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
    sets: MemorySets, models: Scored, live: Array | None, is_bootstrap: bool
) -> tuple[ResampleSums, Any]:
    """By resample; and by row, which for folds means each fold's own rows."""
    ops, by_folds = sets.ops, sets.held is not None

    def of_block(held: HeldOut) -> tuple[Any, RowTotals]:
        errors, totals = score_rows(ops, held, models, is_bootstrap)
        return _transposed(errors) if by_folds else errors.by_row(ops, live), totals

    by_row, totals = sets.over_held_out(of_block, SCORING_WIDTH)
    return totals.finished(ops), _transposed(by_row) if by_folds else by_row


def _transposed(errors: HeldErrors) -> HeldErrors:
    """Blocks of rows are joined along the first axis."""
    return HeldErrors(errors.scored.T, errors.residuals.T)
