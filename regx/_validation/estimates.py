"""From held-out errors to a validation's figures."""

from typing import Any

from regx._backend import Array, Ops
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
    xp = ops.xp
    n, used = ops.real(summary.n), ops.real(copies > 0)
    weights = used if factor.weights is None else factor.weights / xp.where(copies > 0, copies, 1.0)
    mse = ratio(ops, xp.sum(sums.error), xp.sum(sums.scored))
    by_resample = ratio(ops, sums.error, sums.scored)
    by_row = ratio(ops, weights * sums.squares, sums.times * used)
    values = {
        "mse": mse,
        "q2": 1 - ratio(ops, mse, summary.tss / n),
        "sdep": root(ops, mse),
        "mse_by_resample": by_resample,
        "mse_resample_mean": _mean(ops, by_resample, ops.real(sums.scored > 0)),
        "mse_by_row": by_row,
        "predicted_by_row": factor.data[:, -1] - ratio(ops, sums.residuals, sums.times * used),
    }
    if isinstance(plan.scheme, Bootstrap):
        out_of_bag = _mean(ops, by_row, copies * ops.real(sums.times > 0))
        values |= _bootstrap_estimates(ops, factor, copies, residuals, out_of_bag, sums)

    values = {name: xp.where(status == 0, value, xp.nan) for name, value in values.items()}
    # 32-bit integers, which jax has by default, can be too few.
    whole = ops.whole if plan.most_predictions <= xp.iinfo(ops.whole).max else ops.dtype
    for name, number in (("n_scored", sums.scored), ("n_unscored", sums.unscored)):
        values[name] = xp.sum(xp.astype(xp.where(status == 0, number, 0.0), whole), dtype=whole)
    bootstrap = dict.fromkeys(("mse_632", "mse_632plus", "mse_optimism_corrected"))
    return bootstrap | values | {"status": status}


def _mean(ops: Ops, values: Array, counts: Array) -> Array:
    xp = ops.xp
    return ratio(ops, xp.sum(xp.where(counts > 0, values, 0.0) * counts), xp.sum(counts))


def _bootstrap_estimates(
    ops: Ops, factor: Factor, copies: Array, residuals: Array, out_of_bag: Array, sums: Tally
) -> dict[str, Array]:
    """Efron's .632 and optimism estimates, and Efron and Tibshirani's .632+."""
    xp = ops.xp
    known = ops.real(residuals == residuals)  # A procedure may have no prediction for a row.
    weights = (copies if factor.weights is None else factor.weights) * known
    copies, residuals = copies * known, xp.where(known > 0, residuals, 0.0)
    n = xp.sum(copies)
    apparent = xp.sum(weights * residuals**2) / n
    # γ, the error if responses and predictions were paired at random, is an O(n) sum.
    y = factor.data[:, -1] - factor.centre[-1]
    fitted = y - residuals
    middle = xp.sum(copies * fitted) / n
    variance = xp.sum(copies * (fitted - middle) ** 2) / n
    chance = xp.sum(weights * ((y - middle) ** 2 + variance)) / n

    capped = xp.minimum(out_of_bag, chance)
    overfit = capped > apparent
    rate = xp.where(overfit, (capped - apparent) / xp.where(overfit, chance - apparent, 1.0), 0.0)
    plain = 0.368 * apparent + 0.632 * out_of_bag
    optimism = _mean(ops, sums.optimism, ops.real(sums.optimism == sums.optimism))
    return {
        "mse_632": plain,
        "mse_632plus": plain + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
        "mse_optimism_corrected": apparent + optimism,
    }
