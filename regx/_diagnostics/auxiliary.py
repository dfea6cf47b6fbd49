"""Breusch-Pagan and RESET: two further regressions, each made in the fit's own basis."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._diagnostics.verdicts import ROUNDING_MARGIN, Obstacle, first_obstacle
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.statistics import Summary, copies_of

# RESET counts a power only if what it adds is this many times larger than rounding could leave.
_NOISE_MARGIN = 10
# A basis is unsound once its variance inflation has cost this share of the float type's digits.
_MOST_DIGITS_LOST = 0.6


class Measured(NamedTuple):
    statistic: Array
    df: Array
    effect: Array
    obstacle: Array


def breusch_pagan(
    ops: Ops,
    factor: Factor,
    weights: Array | None,
    counts: Array | None,
    summary: Summary,
    inflation: Array,
    *,
    intercept: bool,
) -> Measured:
    """Koenker's form: nR² of the squared residuals we² on the predictors and a constant."""
    xp, limits, n = ops.xp, LIMITS[ops.bits], ops.real(summary.n)
    copies = copies_of(ops, factor, counts)
    excess = (
        weigh(_in_fit(ops, factor, factor.response.residuals) ** 2, weights)
        / (factor.response.rss / n)
        - 1
    )
    total = xp.sum(weigh(excess * excess, copies))
    sound: Array | bool
    if weights is None and intercept:  # Q is orthonormal for this regression too.
        along, sound = _coordinates(ops, factor, excess[:, None])[:, 0], True
    else:
        spanned = intercept | (summary.df_model < summary.rank)
        along, sound = _unweighted_coordinates(ops, factor, copies, excess, spanned, intercept)
    statistic, df = n * (along @ along) / total, summary.df_model
    obstacles = {
        Obstacle.FEW_ROWS: summary.df_resid < 2,
        Obstacle.PERFECT: factor.response.perfect,
        Obstacle.NO_PREDICTORS: df == 0,
        Obstacle.ALIKE: total <= n * (ROUNDING_MARGIN * limits.error) ** 2,
        Obstacle.UNEVEN_WEIGHTS: ~(xp.isfinite(statistic) & sound),
    }
    effect = xp.sqrt(_beyond_chance(ops, statistic, ops.real(df) * inflation) / n * (total / n))
    return Measured(statistic, df, effect, first_obstacle(ops, obstacles))


def design_inflation(ops: Ops, leverage: Array, copies: Array | None, summary: Summary) -> Array:
    """At most how many times its degrees of freedom Breusch-Pagan's statistic averages, for
    normal errors of constant variance. It is 2 for a factor with two rows in each level.

    The squared residuals have mean 1 − h and covariance 2M∘M, with M = I − H. A projection keeps
    no more of H∘H than its trace, Σh², so the leverages are all that the bound needs.
    """
    xp, n = ops.xp, ops.real(summary.n)
    p, df = ops.real(summary.rank), ops.real(summary.df_model)
    squares, constant = xp.sum(weigh(leverage * leverage, copies)), 1 - p / n
    uneven = squares - p * p / n
    explained = 2 * (p - squares - (p - df) * constant) + uneven
    total = 2 * (n - 2 * p + squares - constant) + uneven
    inflation = n * explained / (total * df)
    return xp.where(inflation > 1, inflation, 1.0)


def reset(ops: Ops, factor: Factor, summary: Summary) -> Measured:
    """The F of adding the fitted values' square and cube. One that adds nothing is not counted."""
    xp, limits, w = ops.xp, LIMITS[ops.bits], factor.design.weights

    def dot(a: Array, b: Array) -> Array:
        return xp.sum(weigh(a, w) * b)

    def centred(values: Array, share: Array | float) -> Array:
        for _ in range(2):  # The second pass removes what rounding left of the mean.
            values = values - share * xp.sum(weigh(values, w)) / factor.design.total
        return values

    # As Qc and not y − e, so that equal rows of the design get equal fitted values.
    y = centred(factor.response.values, ops.real(summary.rank - summary.df_model))
    along = _coordinates(ops, factor, y[:, None])
    length = xp.sqrt(xp.sum(along * along))
    fitted = _in_fit(ops, factor, _combined(ops, factor, along / length)[:, 0])
    # Beside f, the columns fz and fz² span what f² and f³ do, and no offset makes them collinear.
    z = centred(fitted, 1.0)
    spread = xp.sqrt(dot(z, z))
    z = z * (xp.sqrt(factor.design.total) / spread)
    powers = xp.stack([fitted * z, fitted * z * z], axis=1)
    fresh = powers - _combined(ops, factor, _coordinates(ops, factor, powers))

    noise = _NOISE_MARGIN * (limits.error + limits.aliased / spread)
    varies = length > limits.error * xp.sqrt(factor.response.rss)
    left, cube = factor.response.residuals / xp.sqrt(factor.response.rss), fresh[:, 1]
    explained, df = ops.full((), 0.0), ops.full((), 0, ops.integer)
    reach = ops.full((), 0.0)  # The size of what the column was left over from
    for j in range(2):
        column = cube if j else fresh[:, 0]
        size, reach = xp.sqrt(dot(column, column)), reach + xp.sqrt(dot(powers[:, j], powers[:, j]))
        kept = varies & (size > noise * reach)
        unit = xp.where(kept, column / size, 0.0)
        part = dot(unit, left)
        left, explained = left - part * unit, explained + part * part
        df = df + xp.astype(kept, ops.integer)
        if j == 0:
            overlap = dot(unit, cube)
            cube, reach = cube - overlap * unit, xp.where(kept, reach * abs(overlap) / size, 0.0)

    spare = ops.real(summary.df_resid - df)
    statistic = explained / ops.real(df) / (dot(left, left) / spare)
    obstacles = {
        Obstacle.FEW_ROWS: spare < 1,
        Obstacle.PERFECT: factor.response.perfect,
        Obstacle.NO_PREDICTORS: summary.df_model == 0,
        Obstacle.NO_CURVE: df == 0,
    }
    residual_df = ops.real(summary.df_resid)
    effect = xp.sqrt(_beyond_chance(ops, explained * residual_df, df) / residual_df)
    return Measured(statistic, df, effect, first_obstacle(ops, obstacles))


def _beyond_chance(ops: Ops, chi_square: Array, df: Array) -> Array:
    return ops.xp.maximum(chi_square - ops.real(df), ops.full((), 0.0))


def _in_fit(ops: Ops, factor: Factor, values: Array) -> Array:
    """0 for the rows of weight 0, whose powers might overflow."""
    return (
        values
        if factor.design.weights is None
        else ops.xp.where(factor.design.weights > 0, values, 0.0)
    )


def _coordinates(ops: Ops, factor: Factor, columns: Array) -> Array:
    """QᵀW times the columns."""

    def kernel(w: Array | None, basis: Array, columns: Array) -> tuple[Any, Any]:
        return (), (ops.cross(weigh(columns, w), basis),)

    size = block_rows(ops, factor.design.basis)
    return ops.blocks(kernel, factor.design.weights, factor.design.basis, columns, size=size)[1][
        0
    ].T


def _combined(ops: Ops, factor: Factor, along: Array) -> Array:
    """Q times the coordinates."""
    size = block_rows(ops, factor.design.basis)
    (columns,), _ = ops.blocks(
        lambda _, basis: ((basis @ along,), ()), None, factor.design.basis, size=size
    )
    return columns


def _unweighted_coordinates(
    ops: Ops, factor: Factor, copies: Array | None, values: Array, spanned: Array, intercept: bool
) -> tuple[Array, Array]:
    """`values` in an unweighted orthonormal basis of the design and a constant, and whether
    rounding has left that basis sound.
    """
    xp = ops.xp
    rest = ops.full((values.shape[0], 1), 1.0)
    if not intercept:
        rest = rest - _combined(ops, factor, _coordinates(ops, factor, rest))

    def kernel(c: Array | None, basis: Array, rest: Array, values: Array) -> tuple[Any, Any]:
        rows = xp.concat([basis * scale, rest, values[:, None]], axis=1)
        rows = rows if c is None else rows * xp.sqrt(c)[:, None]
        return (), (ops.cross(rows, rows),)

    scale, size = xp.sqrt(factor.design.total), block_rows(ops, factor.design.basis)
    _, (gram,) = ops.blocks(kernel, copies, factor.design.basis, rest, values, size=size)
    filled = xp.concat([factor.design.span.filled, ~spanned[None]])
    inner = xp.where(filled & filled[:, None], gram[:-1, :-1], ops.eye(filled.shape[0]))
    to_basis = ops.whitener(inner)
    inflation = xp.linalg.diagonal(inner) * xp.vecdot(to_basis, to_basis)
    sound = xp.all((inflation > 0) & (inflation < ops.eps**-_MOST_DIGITS_LOST))
    return xp.where(filled, gram[-1, :-1], 0.0) @ to_basis, sound
