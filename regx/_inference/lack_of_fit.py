"""The test of a model against the means of its repeated rows."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._inference.covariance import FitParts
from regx._linalg.limits import LIMITS
from regx._linalg.rows import equal_rows_together, weigh
from regx._model.statistics import ratio
from regx._pickling import stored


@stored
class LackOfFit(NamedTuple):
    """The residuals' sum of squares in two parts. Without both, the test is NaN.

    Attributes
    ----------
    df, sum_squares : int and float
        Of the part by which the model misses the means of rows with the same predictors.
    df_pure, pure_error : int and float
        Of the part by which those rows differ from their means.
    f_statistic, p_value : float
        The ratio of the two mean squares, and its p-value.
    """

    df: Array
    sum_squares: Array
    df_pure: Array
    pure_error: Array
    f_statistic: Array
    p_value: Array


def lack_of_fit(ops: Ops, fit: FitParts) -> LackOfFit:
    """Without its p-value, which is for the host."""
    xp, (design, response), length = ops.xp, fit.factor, fit.factor.design.columns.shape[0]
    order, run = equal_rows_together(ops, *ops.constant((design.columns, design.norms)))
    weights = weigh(ops.full(length, 1.0), design.weights)
    weights, errors = ops.take((weights, response.residuals), order)
    places = ops.arange(length)

    # Each row gathers the sums of the rows after it in its run, from twice as far at each step.
    def step(number: Any, sums: Array) -> Array:
        later = places + (1 << number)
        ahead = xp.where(later < length, later, places)
        is_same = (later < length) & (xp.take(run, ahead) == run)
        return sums + weigh(xp.take(sums, ahead, axis=0), ops.real(is_same))

    sums = xp.stack([weights, weights * errors], axis=1)
    sums = ops.branch(
        run[-1] < length - 1, lambda: ops.repeat(length.bit_length(), step, sums), lambda: sums
    )
    sizes = ops.count(run[None, :], length)[0, :]
    first = xp.take(xp.cumulative_sum(sizes, include_initial=True, dtype=ops.integer), run)
    total = xp.take(sums[:, 0], first)
    means = xp.take(sums[:, 1], first) / xp.where(total > 0, total, 1.0)
    missed, pure = weights @ means**2, weights @ (errors - means) ** 2
    distinct = xp.sum(xp.astype((first == places) & (total > 0), ops.whole), dtype=ops.whole)
    df, df_pure = distinct - xp.astype(fit.summary.rank, ops.whole), fit.summary.n - distinct
    # Rows that are copies of each other, response and all, show no error.
    is_exact = pure <= (LIMITS[ops.bits].aliased * response.norm) ** 2
    f = ratio(ops, missed * ops.real(df_pure), xp.where(is_exact, 0.0, pure) * ops.real(df))
    return LackOfFit(df, missed, df_pure, pure, f, f)
