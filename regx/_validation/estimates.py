"""From held-out errors to a validation's figures, by way of sums over blocks of rows."""

from typing import Any

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg.factor import Factor
from regx._model.statistics import Summary, ratio, root
from regx._resampling.plan import Plan
from regx._resampling.schemes import Bootstrap
from regx._validation.scoring import Tally


def estimates(
    ops: Ops,
    status: Array,
    factor: Factor,
    copies: Array,
    summary: Summary,
    residuals: Array,
    sums: Tally,
    plan: Plan,
) -> dict[str, Any]:
    """`residuals` are the model's own, on the rows that it was made from."""
    mse_by_row, predicted = by_row(ops, factor, copies, sums)
    totals = None
    if isinstance(plan.scheme, Bootstrap):
        totals = row_totals(ops, factor, copies, residuals, mse_by_row)
    arrays = ratio(ops, sums.error, sums.scored), mse_by_row, predicted
    arrays = tuple(ops.xp.where(status == 0, array, ops.xp.nan) for array in arrays)
    return figures(ops, status, summary, resample_totals(ops, sums, plan), totals, *arrays)


def by_row(ops: Ops, factor: Factor, copies: Array, sums: Tally) -> tuple[Array, Array]:
    """Each row's mean squared error and mean prediction."""
    xp, used = ops.xp, ops.real(copies > 0)
    weights = used if factor.weights is None else factor.weights / xp.where(copies > 0, copies, 1.0)
    predicted = factor.data[:, -1] - ratio(ops, sums.residuals, sums.times * used)
    return ratio(ops, weights * sums.squares, sums.times * used), predicted


def resample_totals(ops: Ops, sums: Tally, plan: Plan) -> Arrays:
    xp = ops.xp
    # 32-bit integers, which jax has by default, can be too few.
    whole = ops.whole if plan.most_predictions <= xp.iinfo(ops.whole).max else ops.dtype
    counts = (xp.where(a == a, a, 0.0) for a in (sums.scored, sums.unscored))
    return (
        xp.sum(sums.error),
        *(xp.sum(xp.astype(a, whole), dtype=whole) for a in counts),
        *_total(ops, ratio(ops, sums.error, sums.scored), ops.real(sums.scored > 0)),
        *_total(ops, sums.optimism, ops.real(sums.optimism == sums.optimism)),
    )


def row_totals(ops: Ops, factor: Factor, copies: Array, residuals: Array, by_row: Array) -> Arrays:
    """What the bootstrap's estimates need."""
    xp, out_of_bag = ops.xp, _total(ops, by_row, copies * ops.real(by_row == by_row))
    known = ops.real(residuals == residuals)  # A procedure may have no prediction for a row.
    weights = (copies if factor.weights is None else factor.weights) * known
    copies, residuals = copies * known, xp.where(known > 0, residuals, 0.0)
    y = factor.data[:, -1] - factor.centre[-1]
    fitted = y - residuals
    terms = (
        copies,
        weights * residuals**2,
        copies * fitted,
        copies * fitted**2,
        weights,
        weights * y,
        weights * y**2,
    )
    return *out_of_bag, *(xp.sum(term) for term in terms)


def figures(
    ops: Ops,
    status: Array,
    summary: Summary,
    resamples: Arrays,
    rows: Arrays | None,
    *arrays: Array,
) -> dict[str, Any]:
    """A validation's array fields. `arrays` are those by resample and by row."""
    xp, (error, scored, unscored, *means) = ops.xp, resamples
    mse = ratio(ops, error, ops.real(scored))
    values = {
        "mse": mse,
        "q2": 1 - ratio(ops, mse, summary.tss / ops.real(summary.n)),
        "sdep": root(ops, mse),
        "mse_resample_mean": ratio(ops, *means[:2]),
    }
    if rows is not None:
        values |= _bootstrap_estimates(ops, ratio(ops, *means[2:]), *rows)
    values = {name: xp.where(status == 0, value, xp.nan) for name, value in values.items()}
    for name, number in (("n_scored", scored), ("n_unscored", unscored)):
        values[name] = xp.where(status == 0, number, xp.zeros_like(number))
    values |= dict(zip(("mse_by_resample", "mse_by_row", "predicted_by_row"), arrays, strict=True))
    bootstrap = dict.fromkeys(("mse_632", "mse_632plus", "mse_optimism_corrected"))
    return bootstrap | values | {"status": status}


def _total(ops: Ops, values: Array, counts: Array) -> tuple[Array, Array]:
    xp = ops.xp
    return xp.sum(xp.where(counts > 0, values, 0.0) * counts), xp.sum(counts)


def _bootstrap_estimates(ops: Ops, optimism: Array, *totals: Array) -> dict[str, Array]:
    """Efron's .632 and optimism estimates, and Efron and Tibshirani's .632+."""
    xp, out_of_bag = ops.xp, ratio(ops, *totals[:2])
    apparent, fitted, fitted2, weight, y, y2 = (total / totals[2] for total in totals[3:])
    chance = y2 - 2 * y * fitted + weight * fitted2  # γ: responses and predictions paired at random
    capped = xp.minimum(out_of_bag, chance)
    overfit = capped > apparent
    rate = xp.where(overfit, (capped - apparent) / xp.where(overfit, chance - apparent, 1.0), 0.0)
    plain = 0.368 * apparent + 0.632 * out_of_bag
    return {
        "mse_632": plain,
        "mse_632plus": plain + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
        "mse_optimism_corrected": apparent + optimism,
    }
