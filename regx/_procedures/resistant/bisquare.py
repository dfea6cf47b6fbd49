"""Tukey's bisquare loss, and the scale that it gives to residuals.

Residuals are (B, S, rows): S candidate fits for each of B training sets.
"""

from regx._backend import Array, Ops

#: Residuals beyond this many scales count as wholly wrong: for a breakdown point of 50%, and for
#: an efficiency of 95% with normal errors.
FOR_SCALE, FOR_FIT = 1.54764, 4.685061
# A step may change the logarithm of a scale by this much.
_LONGEST_STEP = 0.7


def closeness(ops: Ops, residuals: Array, reach: Array) -> Array:
    """1 − (r/reach)², or 0 beyond. The loss is 1 less its cube, and a weight is its square."""
    near = residuals * (1 / reach[..., None])
    return ops.xp.maximum(1 - near * near, ops.full((), 0.0))


def loss_sums(ops: Ops, residuals: Array, copies: Array, scale: Array) -> tuple[Array, Array]:
    """The sum of 1 − loss over the rows' `copies`, and its derivative in the log of the scale."""
    near = closeness(ops, residuals, FOR_SCALE * scale)
    squares = near * near
    kept, weight = ((each @ copies[:, :, None])[:, :, 0] for each in (squares * near, squares))
    return kept, 6 * (weight - kept)


def better_scale(ops: Ops, scale: Array, sums: tuple[Array, Array], goal: Array) -> Array:
    """Newton's step towards the scale at which the first of the `loss_sums` is the `goal`."""
    xp, (kept, slope), most = ops.xp, sums, ops.full((), _LONGEST_STEP)
    step = (goal[:, None] - kept) / (slope + ops.eps)
    return scale * xp.exp(xp.minimum(xp.maximum(step, -most), most))


def middle(ops: Ops, values: Array, among: Array) -> Array:
    """The upper median along the last axis, of the values that the mask marks. inf if none."""
    xp = ops.xp
    ordered = xp.sort(xp.where(among, values, xp.inf), axis=-1, stable=False)
    count = xp.sum(xp.astype(among, ops.integer), axis=-1, keepdims=True, dtype=ops.integer)
    place = xp.broadcast_to(count // 2, (*ordered.shape[:-1], 1))
    return xp.take_along_axis(ordered, place, axis=-1)[..., 0]
