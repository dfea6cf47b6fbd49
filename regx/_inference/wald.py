"""Standard errors along single directions, and F tests along several at once."""

from enum import IntEnum
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._inference.covariance import Covariance, FitParts, Reference, rows_in
from regx._inference.directions import in_basis, is_estimable, to_unit_length
from regx._linalg.limits import LIMITS
from regx._model.statistics import ratio, root

# A standard error of up to this many units in the last place of the usual one is rounding alone.
_ROUNDING_UNITS = 4


class Obstacle(IntEnum):
    """Why there is no test."""

    NONE = 0
    NOT_ESTIMABLE = 1
    HIDDEN = 2  # one row, or one group, alone determines a part of it
    SINGULAR = 3  # the estimate of its covariance has no inverse


class Singly(NamedTuple):
    """For each combination."""

    estimate: Array
    stderr: Array
    obstacle: Array
    reference: Reference | None


class Jointly(NamedTuple):
    """For each hypothesis."""

    df: Array
    f_statistic: Array
    obstacle: Array
    reference: Reference


def singly(
    ops: Ops, fit: FitParts, covariance: Covariance, combinations: Array, *, intercept: bool
) -> Singly:
    """`combinations` of the coefficients are (k, coefficients)."""
    xp, (design, response) = ops.xp, fit.factor
    directions = in_basis(ops, design, combinations, intercept=intercept)
    directions, lengths = to_unit_length(ops, directions[:, None, :])
    spread = spread_of(ops, covariance.of(directions)[:, 0, 0])
    known, hidden = is_estimable(ops, design, combinations), covariance.is_hidden(directions)[:, 0]
    obstacle = first_obstacle(ops, ~known, hidden)
    return Singly(
        xp.where(known, combinations @ response.coef, xp.nan),
        xp.where(obstacle == 0, spread * lengths[:, 0] * fit.summary.sigma, xp.nan),
        obstacle,
        covariance.reference(directions),
    )


def jointly(
    ops: Ops, fit: FitParts, covariance: Covariance, directions: Array, values: Array, given: int
) -> Jointly:
    """Wald's test that `values`, (H, q), along orthonormal `directions` are 0 but for error.

    The first `given` rows of each are taken to be 0, and the others are adjusted for them.
    """
    xp, is_row, eye = ops.xp, rows_in(ops, directions), ops.eye(directions.shape[1])
    matrix = covariance.of(directions) + eye * (1 - is_row[:, :, None])
    # With rounding's worth more on the diagonal, a singular matrix has a tiny pivot and no error.
    variances, rounding = ops.constant(xp.linalg.diagonal(matrix)), eye.shape[0] * ops.eps
    lower = ops.cholesky(matrix + eye * (rounding * variances + ops.tiny)[:, :, None])
    least = (
        max(LIMITS[ops.bits].ridge, 10 * rounding) * variances + (_ROUNDING_UNITS * ops.eps) ** 2
    )
    is_regular = xp.all(xp.linalg.diagonal(lower) ** 2 > least, axis=1)
    lower = xp.where(is_regular[:, None, None], lower, eye)
    solved = ops.solve(lower, xp.concat([values[:, :, None], directions], axis=2))[:, given:, :]
    df = xp.sum(is_row[:, given:], axis=1)
    hidden = xp.any(covariance.is_hidden(directions), axis=1)
    obstacle = first_obstacle(ops, df == 0, hidden, ~is_regular)
    unit = xp.where(fit.factor.response.perfect, 0.0, fit.summary.sigma)
    f = ratio(ops, xp.sum(ratio(ops, solved[:, :, 0], unit) ** 2, axis=1), df)
    reference = covariance.reference(to_unit_length(ops, solved[:, :, 1:])[0])
    ones = ops.full(df.shape[0], 1.0)
    reference = reference or Reference(ops.real(covariance.df) * ones, ones)
    return Jointly(
        xp.astype(df, ops.integer), xp.where(obstacle == 0, f, xp.nan), obstacle, reference
    )


def spread_of(ops: Ops, variances: Array) -> Array:
    """Their roots. What is left where every row that counts is fitted exactly is rounding."""
    return root(ops, ops.xp.where(variances <= (_ROUNDING_UNITS * ops.eps) ** 2, 0.0, variances))


def first_obstacle(ops: Ops, *found: Array) -> Array:
    """From a mask for each obstacle, in their order."""
    obstacle = ops.full(tuple(found[0].shape), 0, ops.integer)
    for number, mask in reversed(list(enumerate(found, 1))):
        obstacle = ops.xp.where(mask, number, obstacle)
    return obstacle
