"""Validation of a model whose rows are in dask's blocks.

One pass gives every resample's Gram matrix, from which the procedure is repeated as usual. A second
scores the rows.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array
from regx._backend.ops import Arrays
from regx._backend.options import whole, within_memory
from regx._model.block_sample import BlockSample, Walker
from regx._model.blockwise import BlockFit, add_all
from regx._model.fit import Fit
from regx._model.procedure import Procedure, predictor, steps_of
from regx._model.refit import repeat
from regx._model.statistics import copies_of, ratio
from regx._resampling.plan import Draws, Plan
from regx._resampling.schemes import Bootstrap, LeaveOneOut
from regx._validation import estimates
from regx._validation.choices import choices_of
from regx._validation.predictors import Predictors, score, score_sizes, tally_of
from regx._validation.scoring import Tally, tally_rows
from regx._validation.validation import Validation


class BlockValidation(Validation):
    """Its arrays by row are lazy dask arrays."""

    FIELDS: ClassVar = tuple(name for name in Validation.FIELDS if "_by_" not in name)

    def to_frame(self) -> Any:
        names = ["mse_by_row", "predicted_by_row"]
        table: Any = np.stack([getattr(self, name) for name in names], axis=1)  # Still lazy
        return table.rechunk({1: -1}).to_dask_dataframe(columns=names)

    def _gaps(self) -> list[str]:
        return []


def validate_blocks(
    fit: BlockFit, variants: list[Any], plan: Plan, draws: Draws, batch: int | None
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """Each variant's figures, and what the first one chose."""
    ops, scheme, model = fit.ops, plan.scheme, variants[0]
    assert scheme is not None
    if isinstance(scheme, LeaveOneOut):
        if isinstance(model, Procedure):
            raise ValueError(
                f"on dask, a procedure cannot be repeated for each of {plan.rows:,} rows: use folds"
            )
        return [_leave_one_out(fit, plan)], None
    width = fit.factor.data.shape[1]
    within_memory(f"{plan.total:,} resamples", 256 * plan.total * width**2, ops.memory())
    counts = partial(scheme.draw_part, ops, draws.seed, plan.rows)
    sample = BlockSample(fit, counts, plan.total, batch and whole("batch", batch, 1))
    refits = [repeat(sample, *steps_of(variant)) for variant in variants]
    found, sized = [Predictors.final(refit) for refit in refits], Predictors.by_size(refits[0])
    own = predictor(model) if isinstance(scheme, Bootstrap) else None
    walker = sample.walker
    *sums, by_size = fit.gather(partial(_score_block, walker, found, sized, own), _add_nested)

    results = []
    for predictors, (by_resample, row_totals) in zip(found, sums, strict=True):
        tally = tally_of(np, by_resample, (None,) * 3)
        arrays = (
            ratio(ops, tally.error, tally.scored),
            *fit.lazily(partial(_rows_of, walker, predictors)),
        )
        totals = estimates.resample_totals(ops, tally, plan), row_totals or None
        results.append(estimates.figures(ops, fit.status, fit.summary, *totals, *arrays))
    if isinstance(model, Fit):
        return results, None
    if sized is not None:
        by_size = (tuple(ops.real(a).sum(axis=0) for a in (*by_size[0], sized.usable)),)
    chosen = {**refits[0].choices, "failed": refits[0].failed}
    return results, choices_of(ops, fit.status, fit.summary, chosen, by_size[0])


def _leave_one_out(fit: BlockFit, plan: Plan) -> dict[str, Any]:
    ops = fit.ops

    def arrays(part: Fit) -> Arrays:
        sums = _each_row(part)
        return ratio(ops, sums.error, sums.scored), *estimates.by_row(
            ops, part.factor, _copies(part), sums
        )

    totals = fit.add_up(lambda part: estimates.resample_totals(ops, _each_row(part), plan))
    return estimates.figures(ops, fit.status, fit.summary, totals, None, *fit.each_row(arrays))


def _each_row(part: Any) -> Tally:
    deletion = part.whole_deletion
    return tally_rows(part.ops, part.factor, _copies(part), deletion.residual, ~deletion.alone)


def _copies(part: Fit) -> Array:
    copies = copies_of(part.ops, part.factor, part.counts)
    return part.ops.full(part.length, 1.0) if copies is None else copies


def _scores(
    walker: Walker, found: list[Predictors], sized: Predictors | None, part: Fit, start: int
) -> tuple[list[Tally], list[Arrays], Arrays]:
    """For each variant its sums by row, and by resample; and the sums by size."""
    rows, batches = part.factor.data[:, :-1] - walker.frame.origin[:-1], []
    by_row: Arrays = ()
    for members, sample in walker.samples(part, start, 12):
        asked = sample.counts == 0
        scores = [score(sample, _some(each, members), rows, asked) for each in found]
        added = tuple(np.stack([a.sum(axis=0) for a in arrays]) for _, arrays in scores)
        by_row = add_all([by_row, added]) if by_row else added
        by_size = () if sized is None else score_sizes(sample, _some(sized, members), rows, asked)
        batches.append([*(sums for sums, _ in scores), by_size])
    *by_resample, by_size = (
        tuple(map(np.concatenate, zip(*each, strict=True))) for each in zip(*batches, strict=True)
    )
    return [Tally(None, None, None, None, *sums) for sums in by_row], by_resample, by_size


def _score_block(
    walker: Walker,
    found: list[Predictors],
    sized: Predictors | None,
    own: Callable[[Array], Array] | None,
    part: Fit,
    start: int,
) -> list[tuple[Arrays, ...]]:
    ops, factor, copies = part.ops, part.factor, _copies(part)
    tallies, by_resample, by_size = _scores(walker, found, sized, part, start)
    totals: list[Arrays] = [()] * len(found)
    if own is not None:
        residuals = factor.data[:, -1] - own(factor.data[:, part.labels.intercept : -1])
        by_row = (estimates.by_row(ops, factor, copies, tally)[0] for tally in tallies)
        totals = [estimates.row_totals(ops, factor, copies, residuals, each) for each in by_row]
    return [*zip(by_resample, totals, strict=True), (by_size,)]


def _rows_of(walker: Walker, found: Predictors, part: Fit, start: int) -> Arrays:
    tally = _scores(walker, [found], None, part, start)[0][0]
    return estimates.by_row(part.ops, part.factor, _copies(part), tally)


def _some(found: Predictors, members: Array) -> Predictors:
    return Predictors(*(a if a is None else a[members] for a in found))


def _add_nested(blocks: Any) -> Any:
    return [tuple(map(add_all, zip(*each, strict=True))) for each in zip(*blocks, strict=True)]
