"""Validation of a model whose rows are in dask's blocks.

One pass gives every resample's Gram matrix, from which the model is made again as usual. A second
scores the rows.
"""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, stream
from regx._backend.ops import Arrays
from regx._backend.options import whole, within_memory
from regx._dask.fit import BlockFit, add_trees
from regx._dask.sets import BlockSets, Visitor, side_by_side
from regx._learning.errors import Errors, failures, held_out_errors
from regx._learning.fitted import Predictor, Step
from regx._learning.least_squares import LeastSquares
from regx._learning.procedure import Procedure, pipeline_of, predictor_of
from regx._learning.rows import HeldOut
from regx._model.fit import Fit
from regx._model.prediction import predict_rows
from regx._model.statistics import copies_of, ratio
from regx._resampling.loop import RowSums, plan_for
from regx._resampling.plan import Plan
from regx._resampling.schemes import Bootstrap, LeaveOneOut, Scheme
from regx._validation import estimates, of_learner
from regx._validation.choices import Chosen, choices_of
from regx._validation.of_learner import FinalModels, RowTotals
from regx._validation.of_least_squares import tally_rows
from regx._validation.tally import Tally
from regx._validation.validate import Figures, Run, run
from regx._validation.validation import Validation

# Bytes for each resample and pair of columns, in the Gram matrices and all that is made of them
_GRAM_BYTES = 256


class BlockValidation(Validation):
    """Its arrays by row are lazy dask arrays."""

    _FIELDS: ClassVar = tuple(name for name in Validation._FIELDS if "_by_" not in name)

    def to_frame(self) -> Any:
        names = ["mse_by_row", "predicted_by_row"]
        table: Any = np.stack([getattr(self, name) for name in names], axis=1)  # Still lazy
        return table.rechunk({1: -1}).to_dask_dataframe(columns=names)

    def _gaps(self) -> list[str]:
        return []


@plan_for.register(BlockFit)
def _plan(fit: BlockFit, scheme: Any, seed: Any, groups: Any) -> Any:
    """A scheme whose counts cannot be drawn for one block alone refuses to draw a part."""
    plain = isinstance(scheme, Scheme) and scheme.groups is None and groups is None
    if not (plain and isinstance(scheme, LeaveOneOut)):
        draw_part = type(scheme).draw_part if plain else Scheme.draw_part
        draw_part(scheme, fit._ops, stream.seed_words(fit._ops, 0), 1, np.arange(1), 0, 1)
    return plan_for.dispatch(Fit)(fit, scheme, seed, groups)


@run.register(BlockFit)
def _run(fit: BlockFit, asked: Run) -> Figures:
    with fit._ops.scope():
        if not isinstance(asked.plan.scheme, LeaveOneOut):
            return _resampled(fit, asked)
        if isinstance(asked.models[0], Procedure):
            raise ValueError(
                f"on dask, a procedure cannot be repeated for each of {fit._length:,} rows: "
                "use folds"
            )
        return Figures([_leave_one_out(fit, asked.plan)], None, BlockValidation)


def _resampled(fit: BlockFit, asked: Run) -> Figures:
    ops, (model, *_), plan, draws, batch, _ = asked
    needed = _GRAM_BYTES * plan.total * (len(fit.names) + 1) ** 2
    within_memory(f"{plan.total:,} resamples", needed, ops.memory())
    counts = partial(plan.scheme.draw_part, ops, draws.seed, plan.rows)
    sets = BlockSets(fit, counts, plan.total, batch and whole("batch", batch, 1))
    steps = [Step(LeastSquares())] if isinstance(model, Fit) else map(pipeline_of, asked.models)
    fitted = [step.fit(sets) for step in steps]
    models, path = (
        [FinalModels.of(sets, each) for each in fitted],
        of_learner.path_to_score(sets, fitted[0]),
    )
    own = predictor_of(model) if isinstance(plan.scheme, Bootstrap) else None
    along_path = None if path is None else (path.predictor, path.reached)
    scorer = _Scorer(sets.visitor, models, along_path, own)
    by_resample, by_model, path_errors = fit.gather(scorer.totals, add_trees)

    def figures(place: int) -> dict[str, Any]:
        sums = by_resample[place].finished(ops)
        by_row = fit.lazily(_Scorer(sets.visitor, [models[place]], None, None).by_row)
        totals = estimates.resample_totals(ops, sums, plan), by_model[place]
        mse = ratio(ops, sums.error, sums.scored)
        return estimates.figures(ops, fit.status, fit._summary, *totals, mse, *by_row)

    choices = None
    if isinstance(model, Procedure):
        sums = None if path is None else of_learner.path_sums(ops, path, path_errors, None)
        chosen = Chosen(fitted[0].choices, failures(sets, fitted[0]), sums)
        choices = choices_of(ops, fit.status, fit._summary, chosen)
    return Figures([figures(place) for place in range(len(models))], choices, BlockValidation)


class _Scorer(NamedTuple):
    """Scores every resample's models on one block. It goes to the workers."""

    visitor: Visitor
    models: list[FinalModels]
    path: tuple[Predictor, Array] | None  # and which of its models each resample reached
    own: Predictor | None  # for a bootstrap: the model of all the rows

    def totals(self, part: Fit, start: int) -> tuple[list[RowTotals], list[Any], Errors]:
        """For each model its sums by resample, and a bootstrap's over the rows; and the path's."""
        ops, factor, (by_row, (by_resample, path)) = (
            part._ops,
            part._factor,
            self._sums(part, start),
        )
        if self.own is None:
            return by_resample, [None] * len(by_row), path
        X, copies = factor.design.columns[:, part._labels.intercept :], _copies(part)
        residuals = factor.response.values - predict_rows(ops, self.own, X)
        errors = (estimates.by_row(ops, factor, copies, sums)[0] for sums in by_row)
        return (
            by_resample,
            [estimates.row_totals(ops, factor, copies, residuals, e) for e in errors],
            path,
        )

    def by_row(self, part: Fit, start: int) -> Arrays:
        return estimates.by_row(
            part._ops, part._factor, _copies(part), self._sums(part, start)[0][0]
        )

    def _sums(self, part: Fit, start: int) -> tuple[list[RowSums], Any]:
        by_row, by_resample = list[Any](), list[Any]()
        width = of_learner.SCORING_WIDTH + (4 * self.path[1].shape[1] if self.path else 0)
        for sets, (models, path) in self.visitor.sets(part, start, (self.models, self.path)):
            rows, resamples = sets.over_held_out(
                partial(self._score, part._ops, models, path), width
            )
            by_row, by_resample = [add_trees([*by_row, rows])], [*by_resample, resamples]
        return by_row[0], side_by_side(by_resample)

    def _score(
        self, ops: Ops, models: list[FinalModels], path: Any, held: HeldOut
    ) -> tuple[Any, Any]:
        found = [of_learner.score_rows(ops, held, each, self.own is not None) for each in models]
        along_path = path and held_out_errors(ops, held, *path)
        by_row = [errors.by_row(ops, None) for errors, _ in found]
        return by_row, ([totals for _, totals in found], along_path)


def _leave_one_out(fit: BlockFit, plan: Plan) -> dict[str, Any]:
    ops = fit._ops

    def totals(part: Fit, _: int) -> estimates.ResampleTotals:
        return estimates.resample_totals(ops, _each_row(part).by_resample, plan)

    def arrays(part: Fit) -> Arrays:
        sums, by_row = _each_row(part)
        mse = ratio(ops, sums.error, sums.scored)
        return mse, *estimates.by_row(ops, part._factor, _copies(part), by_row)

    found = fit.gather(totals, add_trees)
    return estimates.figures(ops, fit.status, fit._summary, found, None, *fit._each_row(arrays))


def _each_row(part: Any) -> Tally:
    deletion = part.whole_deletion
    return tally_rows(part._ops, part._factor, _copies(part), deletion.residual, ~deletion.alone)


def _copies(part: Fit) -> Array:
    copies = copies_of(part._ops, part._factor, part.counts)
    return part._ops.full(part._length, 1.0) if copies is None else copies
