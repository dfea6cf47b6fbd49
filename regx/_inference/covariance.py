"""The covariance of the fit along any directions of its basis, in units of s².

Directions come as (H, q, m): H hypotheses of q rows each. A row has length 1, or is 0 as padding.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.statistics import Summary, ratio, root

# A row's error is its deleted residual, e/(1 − h), times 1 − h to this power.
_POWERS = {"hc0": 1, "hc1": 1, "hc2": 0.5, "hc3": 0}
# A direction is hidden if more than this many units in the last place of its square are.
_HIDDEN_UNITS = 1000


class FitParts(NamedTuple):
    """What a kernel needs of a fit."""

    factor: Factor
    weights: Array | None
    counts: Array | None
    summary: Summary
    deletion: Deletion | None  # None where no sandwich needs it

    def unit(self, ops: Ops) -> Array:
        """s, where that can be divided by."""
        return ops.xp.where(self.summary.sigma > 0, self.summary.sigma, 1.0)


class Reference(NamedTuple):
    """For each hypothesis: t/widening is Student's, and F/widening² is F, with df below."""

    df: Array
    widening: Array

    @classmethod
    def hotelling(cls, ops: Ops, df: Array, rows: Array, bias: Array | float = 1.0) -> "Reference":
        """Where the estimate of the covariance is Wishart's on `df`, and `bias` times too small."""
        below = ops.xp.where(df > rows - 1, df - rows + 1, ops.xp.nan)
        return cls(below, ops.xp.sqrt(bias * df / below))


class Covariance:
    """The usual one, for independent errors of one variance."""

    def __init__(self, ops: Ops, fit: FitParts) -> None:
        self.ops, self.df = ops, fit.summary.df_resid

    def of(self, directions: Array) -> Array:
        """(H, q, q)."""
        return directions @ directions.mT

    def is_hidden(self, directions: Array) -> Array:
        """(H, q): whether the residuals can show nothing of a part of the variance."""
        return self.ops.full(tuple(directions.shape[:2]), False, self.ops.xp.bool)

    def reference(self, directions: Array) -> Reference | None:
        """None where every test is on `df` degrees of freedom, with no widening."""
        return None


class Sandwich(Covariance):
    """The Gram matrix of some scores, which are `rows` times their `scales`.

    `hidden` projects on the directions that one row, or one group, alone determines.
    """

    def __init__(
        self, ops: Ops, fit: FitParts, rows: Array, scales: Array | None, hidden: Array
    ) -> None:
        super().__init__(ops, fit)
        self.rows, self.scales, self.hidden = rows, scales, hidden
        self.meat = gram_of(ops, rows, scales)

    def of(self, directions: Array) -> Array:
        ops, xp, (count, each, slots) = self.ops, self.ops.xp, directions.shape
        flat = xp.reshape(directions, (count * each, slots))

        def kernel(live: Array | None, rows: Array, scales: Array | None) -> tuple[None, Array]:
            scores = weigh(weigh(rows @ flat.T, scales), live)
            scores = xp.permute_dims(xp.reshape(scores, (-1, count, each)), (1, 0, 2))
            return None, scores.mT @ scores

        def from_scores() -> Array:
            size = max(ops.block_cells // (count * each), each)
            return ops.blocks(kernel, None, self.rows, self.scales, size=size)[1]

        quick = xp.reshape(flat @ self.meat, directions.shape) @ directions.mT
        # One huge error can swamp, in the basis, the variance along a direction that it misses.
        spread = xp.sqrt(xp.linalg.diagonal(ops.constant(self.meat)))
        rounding = ops.eps * (abs(directions) @ spread) ** 2
        swamped = xp.any(rounding > LIMITS[ops.bits].error * xp.linalg.diagonal(quick))
        found = ops.rarely(swamped, from_scores, lambda: quick)
        return (found + found.mT) / 2

    def is_hidden(self, directions: Array) -> Array:
        return is_hidden_by(self.ops, self.hidden, directions)


def is_hidden_by(ops: Ops, projection: Array, directions: Array) -> Array:
    return ops.xp.vecdot(directions @ projection, directions) > _HIDDEN_UNITS * ops.eps


def for_each_row(ops: Ops, fit: FitParts, kind: str) -> Sandwich:
    """HC0 to HC3."""
    design, deletion = fit.factor.design, fit.deletion
    assert deletion is not None
    # From the deleted residual, since e itself is mostly rounding where h is near 1.
    errors = deletion.residual * deletion.remainder ** _POWERS[kind] / fit.unit(ops)
    for weights in (design.weights, fit.weights):
        errors = errors if weights is None else errors * root(ops, weights)
    if kind == "hc1":
        errors = errors * ops.xp.sqrt(rows_over_df(ops, fit))
    return Sandwich(ops, fit, design.basis, errors, hidden_by_rows(ops, fit))


def rows_over_df(ops: Ops, fit: FitParts) -> Array:
    return ratio(ops, ops.real(fit.summary.n), ops.real(fit.summary.df_resid))


def hidden_by_rows(ops: Ops, fit: FitParts) -> Array:
    """The projection on the rows of leverage 1."""
    assert fit.deletion is not None
    design, alone = ops.constant(fit.factor.design), fit.deletion.alone

    def projection() -> Array:
        return gram_of(ops, design.basis, ops.xp.sqrt(weigh(ops.real(alone), design.weights)))

    nothing = ops.full((design.basis.shape[1],) * 2, 0.0)
    return ops.rarely(ops.xp.any(alone), projection, lambda: nothing)


def gram_of(ops: Ops, rows: Array, scales: Array | None) -> Array:
    def kernel(live: Array | None, rows: Array, scales: Array | None) -> tuple[None, Array]:
        scaled = weigh(weigh(rows, scales), live)
        return None, ops.cross(scaled, scaled)

    return ops.blocks(kernel, None, rows, scales, size=block_rows(ops, rows, 2))[1]


def rows_in(ops: Ops, directions: Array) -> Array:
    """(H, q): 1 for each row that is not padding."""
    return ops.real(ops.xp.any(directions != 0, axis=2))
