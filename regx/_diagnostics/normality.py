"""The Anderson-Darling test and the points of a Q-Q plot, from the residuals in order."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of
from regx._diagnostics.verdicts import ROUNDING_MARGIN, Obstacle, first_obstacle
from regx._display import Description, Table
from regx._linalg.limits import LIMITS
from regx._model.result import Result
from regx._model.statistics import Summary

# A plot can show no more than about this many apart.
_MOST_POINTS = 500
# The p-value's approximation is meant for 8 independent values or more.
_LEAST_DF = 7
# Its last parabola would turn upward again, so it stops here, at a chance of 4e-24.
_MOST_DISTANCE = 10


class QQ(Result):
    """Points of a normal Q-Q plot of the standardized residuals, with a pointwise 95% envelope.

    Of more than 500 residuals, 500 are kept: the most extreme, and ever fewer toward the middle.
    Where weights, counts or a leverage of 1 leave fewer residuals than entries, the last are NaN.

    Attributes
    ----------
    n : int
        The number of residuals.
    rank : array of shape (points,)
        Each point's place among them, from 1.
    observed : array of shape (points,)
        The standardized residual of that rank.
    theoretical : array of shape (points,)
        The normal quantile of (rank − a)/(n + 1 − 2a), where a is 3/8 up to n = 10, and then 1/2.
    lower, upper : arrays of shape (points,)
        The 2.5% and 97.5% points of that rank's value among n independent normal ones.

    Examples
    --------
    >>> regx.assumptions(regx.fit([1, 2, 3, 4], [1, 3, 2, 9])).qq.theoretical.round(2)
    array([-1.05, -0.3 ,  0.3 ,  1.05])
    """

    _FIELDS: ClassVar = ("n", "rank", "theoretical", "observed", "lower", "upper")

    n: Array
    rank: Array
    observed: Array

    @property
    def _ops(self) -> Ops:
        return ops_of(self.observed)

    @derived
    def theoretical(self) -> Array:
        """The normal quantile of each rank."""
        return distributions.normal_score(self._ops, self.rank, self.n)

    @derived
    def lower(self) -> Array:
        """The 2.5% point of each rank's value among n independent normal ones."""
        return distributions.normal_order_quantile(self._ops, 0.025, self.rank, self.n)

    @derived
    def upper(self) -> Array:
        """The 97.5% point."""
        return distributions.normal_order_quantile(self._ops, 0.975, self.rank, self.n)

    def _notes(self) -> list[str]:
        if self.n == 0:
            return ["The fit is perfect to within rounding, so there are no points."]
        if self.n < len(self.rank):
            return [f"There are {self.n} standardized residuals, so later entries are NaN."]
        return []

    def _describe(self) -> Description:
        real = ~np.isnan(self.observed)
        columns = {name: getattr(self, name)[real] for name in self._FIELDS[2:]}
        title = f"Normal Q-Q points: {real.sum():,} of {self.n:,} standardized residuals"
        return Description(title, Table("rank", self.rank[real], columns), notes=self.notes)


class Ordered(NamedTuple):
    scores: Array  # sorted, with mean 0 and variance 1
    copies: Array
    n: Array
    rank: Array
    observed: Array
    obstacle: Array


def order_residuals(
    ops: Ops, standardized: Array, counts: Array | None, summary: Summary, perfect: Array
) -> Ordered:
    """Rows with no standardized residual come last, with no copies."""
    xp, rows = ops.xp, standardized.shape[0]
    values = xp.where(xp.isnan(standardized), xp.inf, standardized)
    if counts is None:
        values = xp.sort(values, stable=False)
        copies = ops.real(values < xp.inf)
    else:
        order = xp.argsort(values, stable=False)
        values = xp.take(values, order)
        copies = xp.where(values < xp.inf, xp.take(counts, order), 0.0)
    whole = xp.astype(copies, ops.whole)
    n = xp.sum(whole, dtype=ops.whole)

    rank = _ranks(ops, n, min(rows, _MOST_POINTS) if counts is None else _MOST_POINTS)
    places = rank - 1
    if counts is not None:
        places = _first_reaching(ops, xp.cumulative_sum(whole, dtype=ops.whole), rank)
    observed = xp.where(rank <= n, xp.take(values, places), xp.nan)

    values = xp.where(copies > 0, values, 0.0)
    values = values - xp.sum(copies * values) / ops.real(n)
    spread = xp.sqrt(xp.sum(copies * values * values) / ops.real(n - 1))
    obstacles = {
        Obstacle.FEW_ROWS: summary.df_resid < _LEAST_DF,
        Obstacle.PERFECT: perfect,
        Obstacle.ALIKE: spread <= ROUNDING_MARGIN * LIMITS[ops.bits].error,
    }
    return Ordered(values / spread, copies, n, rank, observed, first_obstacle(ops, obstacles))


def _ranks(ops: Ops, n: Array, points: int) -> Array:
    """1 … points if that is all of them. If not, the skipped ranks go mostly to the middle."""
    xp, index = ops.xp, ops.arange(points, ops.whole)
    # Counted from the nearer end, so that float32 keeps the extremes of both.
    depth = ops.real(xp.minimum(index, points - 1 - index)) / max(points - 1, 1)
    spare = xp.where(n > points, n - points, 0)
    skipped = xp.astype(ops.real(spare) * depth**4 / (depth**4 + (1 - depth) ** 4), ops.whole)
    return index + 1 + xp.where(2 * index < points, skipped, spare - skipped)


def _first_reaching(ops: Ops, rising: Array, targets: Array) -> Array:
    """By bisection, the first place where `rising` reaches each target, or else the last."""
    xp, last = ops.xp, rising.shape[0] - 1

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        short = (xp.take(rising, middle) < targets) & (middle < high)
        return xp.where(short, middle + 1, low), xp.where(short, high, middle)

    low = ops.full(targets.shape[0], 0, ops.integer)
    return ops.repeat(last.bit_length(), halve, (low, low + last))[0]


def anderson_darling(ops: Ops, ordered: Array, copies: Array) -> Array:
    """The distance A² of sorted values, each with its copies, from the standard normal.

    It is what remains of a sum of size n, so float32 could not hold it.
    """

    def distance(z: Any, copies: Any) -> Any:
        passed = np.cumsum(copies, axis=-1)
        n = passed[..., -1:]
        below = (passed - copies / 2) / n
        tail = distributions.normal_log_cdf(-abs(z))
        beyond = np.where(z < 0, below, 1 - below)
        terms = 1 + 2 * (beyond * tail + (1 - beyond) * np.log1p(-np.exp(tail)))
        return -np.sum(copies * terms, axis=-1)

    return ops.on_host(distance, ordered, copies, axes=1)


def anderson_darling_upper(ops: Ops, distance: Array, n: Array) -> Array:
    """D'Agostino and Stephens' approximation, for an estimated mean and variance."""

    def upper(distance: Any, n: Any) -> Any:
        a = np.minimum(distance * (1 + 0.75 / n + 2.25 / n**2), _MOST_DISTANCE)
        pieces = [
            -np.expm1(-13.436 + 101.14 * a - 223.73 * a**2),
            -np.expm1(-8.318 + 42.796 * a - 59.938 * a**2),
            np.exp(0.9177 - 4.279 * a - 1.38 * a**2),
            np.exp(1.2937 - 5.709 * a + 0.0186 * a**2),
        ]
        return np.select([a < 0.2, a < 0.34, a < 0.6, a <= _MOST_DISTANCE], pieces, np.nan)

    return ops.on_host(upper, distance, n)
