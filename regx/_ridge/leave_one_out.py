"""Exact PRESS at every penalty.

Both a row's residual and its 1 − h are their least-squares values plus what the penalty gives back.
Written so, neither cancels at a small penalty.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._model.sample import Sample


class OnRows(NamedTuple):
    """The least-squares fit, on the weighted rows."""

    directions: Array  # (B or 1, k, n) an orthonormal basis of the centred columns
    constant: Array  # (B or 1, n) the intercept's direction, or 0
    residuals: Array  # (B, n)


def on_rows(sample: Sample, root: Root, directions: Array, residuals: Array) -> OnRows:
    """From the same in the root's coordinates."""
    xp, frame, factor = sample.ops.xp, sample.frame, sample.frame.factor
    if sample.counts is not None:
        return OnRows(directions, xp.sqrt(root.leverage), residuals)
    basis, beyond = factor.basis[:, :-1], factor.residuals[None, :]
    if sample.response is not None:
        centred = sample.y - root.mean[:, -1:]
        beyond = centred - ((centred * frame.weights) @ basis) @ basis.T
    within, scale = basis[:, frame.intercept :].T, xp.sqrt(frame.weights)
    directions = directions[:, :, :-1] @ within
    if factor.weights is not None:
        directions *= scale
    residuals = (residuals[:, :-1] @ within + beyond / root.scale[:, -1:]) * scale
    return OnRows(
        directions, int(frame.intercept) * scale[None, :] / xp.sqrt(factor.total), residuals
    )


def press(ops: Ops, fit: OnRows, lost: Array, along: Array) -> Array:
    """(B, K). Each penalty takes the share `lost` of the response's part `along` each direction."""
    xp, taken = ops.xp, lost * along
    remainder, residuals = _least_squares(ops, fit)

    def kernel(live: Array | None, directions: Array, *rows: Array) -> tuple[Arrays, Arrays]:
        directions = xp.moveaxis(directions, 0, 2)
        errors, remainders = taken @ directions, lost @ directions**2
        errors += rows[1].T[:, None, :]
        remainders += rows[0].T[:, None, :]
        errors /= remainders
        return (), (xp.vecdot(errors, errors if live is None else errors * live),)

    size = max(ops.block_cells // (2 * taken.shape[0] * max(lost.shape[1:])), 256)
    by_rows = xp.moveaxis(fit.directions, 2, 0), remainder.T, residuals.T
    (found,) = ops.blocks(kernel, None, *by_rows, size=size)[1]
    return xp.where(xp.isnan(found), xp.inf, found)


def _least_squares(ops: Ops, fit: OnRows) -> tuple[Array, Array]:
    """1 − h and the residuals, (B, n). Both are 0 for a row that no other can predict."""
    xp, (batch, rows) = ops.xp, fit.residuals.shape
    remainder = 1 - fit.constant**2 - xp.vecdot(fit.directions.mT, fit.directions.mT)
    remainder = xp.broadcast_to(remainder, (batch, rows))

    def from_other_rows() -> tuple[Array, Array]:
        # What the fit leaves of a row's own indicator has the square 1 − h, with no cancellation.
        # The leverages add up to the rank, so only that many can be near 1.
        shared = remainder[: fit.directions.shape[0], :]
        highest = xp.argsort(shared, axis=1)[:, : min(fit.directions.shape[1] + 2, rows)]
        own = ops.real(highest[:, :, None] == ops.arange(rows))
        basis = xp.concat([fit.directions, fit.constant[:, None, :] + 0 * own[:, :1, :]], axis=1)
        left = own - (own @ basis.mT) @ basis
        squares = xp.vecdot(left, left)[:, :, None]
        known = ops.real(squares > LIMITS[ops.bits].leverage_one ** 2)
        exact = ((known * a).mT @ own for a in (squares, left @ fit.residuals[:, :, None]))
        pairs = zip(exact, (remainder, fit.residuals), strict=True)
        return tuple(xp.where(high, a[:, 0, :], b) for a, b in pairs)

    high = remainder < 1e-2
    return ops.branch(xp.any(high), from_other_rows, lambda: (remainder, fit.residuals))
