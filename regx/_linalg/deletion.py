"""What deleting one row does, for every row, in closed form. Every PRESS is made here.

A row's leave-one-out residual is e/(1 − h). Near h = 1 that subtraction cancels, so for those few
rows both are found from the others. A row is *alone* if even then nothing is left of 1 − h.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.tree import map_leaves
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh

# The plain formulas subtract. They are not used where less than this share is left.
_LITTLE = 1e-2


class Deletion(NamedTuple):
    leverage: Array
    remainder: Array  # 1 − h, or 1 where the row is alone
    residual: Array  # from the fit without the row; 0 where it is alone
    rss: Array  # of that fit
    alone: Array  # no other row can predict this one: h = 1
    delicate: Array  # the plain formulas would have cancelled

    def remainder_or_zero(self, ops: Ops) -> Array:
        return ops.xp.where(self.alone, 0.0, self.remainder)


def delete_rows(ops: Ops, factor: Factor, own: Array | None, careful: bool = True) -> Deletion:
    """`own` is the weight that leaves with each row: one copy's, or that of all its copies.

    Unless `careful`, the delicate rows' values are wrong, and the caller must supply them.
    """
    xp, weights, residuals = ops.xp, factor.design.weights, factor.response.residuals
    basis = factor.design.basis
    rows, slots = basis.shape
    leverage = weigh(xp.vecdot(basis, basis), own)
    high = leverage > 1 - _LITTLE
    remainder = xp.where(high, 1.0, 1 - leverage)
    deleted = residuals / remainder
    rss = factor.response.rss - weigh(residuals * deleted, own)
    delicate = high | (rss < _LITTLE * factor.response.rss)

    def from_other_rows(members: Array) -> tuple[Array, Array, Array, Array]:
        # H is a projection with He = 0, so sums over the other rows give 1 − h and e.
        h, e, near_one = (xp.take(a, members) for a in (leverage, residuals, high))
        others = ops.real(members[:, None] != ops.arange(rows))
        others = others if weights is None else others * weights
        hat = xp.take(basis, members, axis=0) @ basis.T
        weight = ops.full(members.shape[0], 1.0) if own is None else xp.take(own, members)
        divisor = xp.where(near_one, h, 1.0)
        left = xp.where(near_one, remainder_from_others(ops, hat, others, weight, divisor), 1 - h)
        e = xp.where(near_one, -((others * hat) @ residuals) / divisor, e)
        alone = is_alone(ops, left)
        left = xp.where(alone, 1.0, left)
        deleted = xp.where(alone, 0.0, e / left)
        rss = xp.vecdot(others, (residuals + hat * (weight * deleted)[:, None]) ** 2)
        # Beside a wild enough response, the others' errors are lost in rounding: t is infinite.
        return (
            left,
            deleted,
            xp.where(rss < (4 * ops.eps) ** 2 * factor.response.rss, 0.0, rss),
            alone,
        )

    remainder, deleted, rss, alone = ops.redo(
        delicate & careful,
        from_other_rows,
        (remainder, deleted, rss, ops.full(rows, False, xp.bool)),
        size=max(ops.batch_cells // (rows + 1), 1),
        most=2 * slots + 4,  # As the leverages add up to the rank.
    )
    leverage = xp.where(alone, 1.0, xp.where(high, 1 - remainder, leverage))
    return Deletion(leverage, remainder, deleted, rss, alone, delicate)


def remainder_from_others(
    ops: Ops, hat: Array, others: Array, weight: Array, leverage: Array
) -> Array:
    """1 − hᵢ = wᵢ Σₖ≠ᵢ wₖHᵢₖ²/hᵢ, from some rows of H = QQᵀ and the other rows' weights."""
    return weight * ops.xp.vecdot(others * hat, hat) / leverage


def is_alone(ops: Ops, remainder: Array) -> Array:
    return remainder < LIMITS[ops.bits].leverage_one ** 2


def with_exact_remainders(
    ops: Ops,
    leverage: Array,
    residuals: Array | None,
    exactly: Callable[[Array, Array], tuple[Array, Array | None]],
    *,
    size: int,
    rank: int,
) -> tuple[Array, Array]:
    """1 − h and the residuals of several models, (models, rows). Both are 0 for a row alone.

    `exactly(models, rows)` gives them where h is near 1, for `size` places at a time. The
    `residuals` may be overwritten.
    """
    xp, (models, rows) = ops.xp, leverage.shape

    def carefully(places: Array) -> tuple[Array, Array | None]:
        found = exactly(places // rows, places % rows)
        return map_leaves(partial(xp.where, is_alone(ops, found[0]), 0.0), found)

    plain = map_leaves(lambda array: xp.reshape(array, (-1,)), (1 - leverage, residuals))
    most = models * min(rows, rank + 2)  # As the leverages add up to the rank.
    found = ops.redo(plain[0] < LIMITS[ops.bits].near_one, carefully, plain, size=size, most=most)
    return map_leaves(lambda array: xp.reshape(array, (models, rows)), found)


def press_of(
    ops: Ops, residuals: Array, remainder: Array, weighted: Callable[[Array], Array] | None = None
) -> Array:
    """Σw(e/(1 − h))² along the last axis. It is NaN where a row is alone, and both are 0."""
    deleted = residuals / remainder
    return ops.xp.vecdot(deleted if weighted is None else weighted(deleted), deleted)
