"""What deleting one row does, for every row, in closed form."""

from typing import NamedTuple

from regx._backend import Array, Ops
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


def delete_rows(ops: Ops, factor: Factor, own: Array | None, careful: bool = True) -> Deletion:
    """`own` is the weight that leaves with each row: one copy's, or that of all its copies.

    Unless `careful`, the delicate rows' values are wrong, and the caller must supply them.
    """
    xp, weights, residuals = ops.xp, factor.weights, factor.residuals
    basis = factor.basis[:, :-1]
    rows, slots = basis.shape
    leverage = weigh(xp.vecdot(basis, basis), own)
    high = leverage > 1 - _LITTLE
    remainder = xp.where(high, 1.0, 1 - leverage)
    deleted = residuals / remainder
    rss = factor.rss - weigh(residuals * deleted, own)
    delicate = high | (rss < _LITTLE * factor.rss)

    def from_other_rows(members: Array) -> tuple[Array, ...]:
        # H is a projection with He = 0, so sums over the other rows give 1 − h and e.
        h, e, near_one = (xp.take(a, members) for a in (leverage, residuals, high))
        others = ops.real(members[:, None] != ops.arange(rows))
        others = others if weights is None else others * weights
        kernel = xp.take(basis, members, axis=0) @ basis.T
        weight = ops.full(members.shape[0], 1.0) if own is None else xp.take(own, members)
        divisor = xp.where(near_one, h, 1.0)
        pull = others * kernel
        left = xp.where(near_one, weight * xp.vecdot(pull, kernel) / divisor, 1 - h)
        e = xp.where(near_one, -(pull @ residuals) / divisor, e)
        alone = left < LIMITS[ops.bits].leverage_one ** 2
        left = xp.where(alone, 1.0, left)
        deleted = xp.where(alone, 0.0, e / left)
        rss = xp.vecdot(others, (residuals + kernel * (weight * deleted)[:, None]) ** 2)
        # Beside a wild enough response, the others' errors are lost in rounding: t is infinite.
        return left, deleted, xp.where(rss < (4 * ops.eps) ** 2 * factor.rss, 0.0, rss), alone

    remainder, deleted, rss, alone = ops.redo(
        delicate & careful,
        from_other_rows,
        (remainder, deleted, rss, ops.full(rows, False, xp.bool)),
        size=max(ops.batch_cells // (rows + 1), 1),
        most=2 * slots + 4,  # As the leverages add up to the rank.
    )
    leverage = xp.where(alone, 1.0, xp.where(high, 1 - remainder, leverage))
    return Deletion(leverage, remainder, deleted, rss, alone, delicate)
