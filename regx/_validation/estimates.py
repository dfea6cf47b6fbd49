"""From held-out errors to a validation's figures, by way of sums over blocks of rows."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.tree import map_leaves
from regx._linalg.factor import Factor
from regx._model.statistics import Summary, ratio, root
from regx._resampling.loop import RowSums
from regx._resampling.plan import Plan
from regx._resampling.schemes import Bootstrap
from regx._validation.tally import ResampleSums, Tally


class Mean(NamedTuple):
    """As two sums, so that those of several blocks add up."""

    total: Array
    number: Array


class ResampleTotals(NamedTuple):
    error: Array
    scored: Array
    unscored: Array
    mse: Mean  # of the resamples' own
    optimism: Mean | None


class BootstrapTotals(NamedTuple):
    """Sums over the rows. y and the fitted values are centred, and y's sums are weighted."""

    out_of_bag: Mean
    n: Array
    rss: Array
    fitted: Array
    fitted_squares: Array
    weight: Array
    y: Array
    y_squares: Array


def estimates(
    ops: Ops,
    status: Array,
    factor: Factor,
    copies: Array,
    summary: Summary,
    residuals: Array,
    tally: Tally,
    plan: Plan,
) -> dict[str, Any]:
    """`residuals` are the model's own, on the rows that it was made from."""
    sums = tally.by_resample
    mse_by_row, predicted = by_row(ops, factor, copies, tally.by_row)
    totals = None
    if isinstance(plan.scheme, Bootstrap):
        totals = row_totals(ops, factor, copies, residuals, mse_by_row)
    arrays = ratio(ops, sums.error, sums.scored), mse_by_row, predicted
    arrays = map_leaves(lambda array: ops.xp.where(status == 0, array, ops.xp.nan), arrays)
    return figures(ops, status, summary, resample_totals(ops, sums, plan), totals, *arrays)


def by_row(ops: Ops, factor: Factor, copies: Array, sums: RowSums) -> tuple[Array, Array]:
    """Each row's mean squared error and mean prediction."""
    xp, used = ops.xp, ops.real(copies > 0)
    weights = (
        used
        if factor.design.weights is None
        else factor.design.weights / xp.where(copies > 0, copies, 1.0)
    )
    predicted = factor.response.values - ratio(ops, sums.residuals, sums.times * used)
    return ratio(ops, weights * sums.squares, sums.times * used), predicted


def resample_totals(ops: Ops, sums: ResampleSums, plan: Plan) -> ResampleTotals:
    xp, optimism = ops.xp, None
    # 32-bit integers, which jax has by default, can be too few.
    whole = ops.whole if plan.most_predictions <= xp.iinfo(ops.whole).max else ops.dtype
    scored, unscored = (
        xp.sum(xp.astype(xp.where(xp.isnan(count), 0.0, count), whole), dtype=whole)
        for count in (sums.scored, sums.unscored)
    )
    if sums.optimism is not None:
        optimism = _mean(ops, sums.optimism, ops.real(~xp.isnan(sums.optimism)))
    mse = _mean(ops, ratio(ops, sums.error, sums.scored), ops.real(sums.scored > 0))
    return ResampleTotals(xp.sum(sums.error), scored, unscored, mse, optimism)


def row_totals(
    ops: Ops, factor: Factor, copies: Array, residuals: Array, by_row: Array
) -> BootstrapTotals:
    """`by_row` is each row's mean squared error while it is held out."""
    xp, (design, response) = ops.xp, factor
    out_of_bag = _mean(ops, by_row, copies * ops.real(~xp.isnan(by_row)))
    known = ops.real(~xp.isnan(residuals))  # A procedure may have no prediction for a row.
    weights = (copies if design.weights is None else design.weights) * known
    copies, residuals = copies * known, xp.where(known > 0, residuals, 0.0)
    y = response.values - response.centre
    fitted = y - residuals
    return BootstrapTotals(
        out_of_bag=out_of_bag,
        n=xp.sum(copies),
        rss=xp.sum(weights * residuals**2),
        fitted=xp.sum(copies * fitted),
        fitted_squares=xp.sum(copies * fitted**2),
        weight=xp.sum(weights),
        y=xp.sum(weights * y),
        y_squares=xp.sum(weights * y**2),
    )


def figures(
    ops: Ops,
    status: Array,
    summary: Summary,
    resamples: ResampleTotals,
    rows: BootstrapTotals | None,
    *arrays: Array,
) -> dict[str, Any]:
    """A validation's array fields. `arrays` are those by resample and by row."""
    xp, scored, unscored = ops.xp, resamples.scored, resamples.unscored
    mse = ratio(ops, resamples.error, ops.real(scored))
    values = {
        "mse": mse,
        "q2": 1 - ratio(ops, mse, summary.tss / ops.real(summary.n)),
        "sdep": root(ops, mse),
        "mse_resample_mean": ratio(ops, *resamples.mse),
    }
    if rows is not None and resamples.optimism is not None:
        values |= _bootstrap_estimates(ops, ratio(ops, *resamples.optimism), rows)
    values = {name: xp.where(status == 0, value, xp.nan) for name, value in values.items()}
    for name, number in (("n_scored", scored), ("n_unscored", unscored)):
        values[name] = xp.where(status == 0, number, xp.zeros_like(number))
    values |= dict(zip(("mse_by_resample", "mse_by_row", "predicted_by_row"), arrays, strict=True))
    bootstrap = dict.fromkeys(("mse_632", "mse_632plus", "mse_optimism_corrected"))
    return bootstrap | values | {"status": status}


def _mean(ops: Ops, values: Array, counts: Array) -> Mean:
    xp = ops.xp
    return Mean(xp.sum(xp.where(counts > 0, values, 0.0) * counts), xp.sum(counts))


def _bootstrap_estimates(ops: Ops, optimism: Array, totals: BootstrapTotals) -> dict[str, Array]:
    """Efron's .632 and optimism estimates, and Efron and Tibshirani's .632+."""
    xp, out_of_bag, apparent = ops.xp, ratio(ops, *totals.out_of_bag), totals.rss / totals.n
    # γ: the error of responses and predictions that are paired at random
    fitted, fitted_squares = totals.fitted / totals.n, totals.fitted_squares / totals.n
    chance = (totals.y_squares - 2 * totals.y * fitted + totals.weight * fitted_squares) / totals.n
    capped = xp.minimum(out_of_bag, chance)
    overfit = capped > apparent
    rate = xp.where(overfit, (capped - apparent) / xp.where(overfit, chance - apparent, 1.0), 0.0)
    plain = 0.368 * apparent + 0.632 * out_of_bag
    return {
        "mse_632": plain,
        "mse_632plus": plain + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
        "mse_optimism_corrected": apparent + optimism,
    }
