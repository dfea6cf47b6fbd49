"""Combinations of the coefficients, as directions in the fit's orthonormal basis.

There the usual covariance is σ²I, and a sandwich is as well conditioned as the errors allow.
"""

from regx._backend import Array, Ops
from regx._linalg.factor import Design
from regx._linalg.limits import LIMITS
from regx._linalg.project import null_vectors


def in_basis(ops: Ops, design: Design, combinations: Array, *, intercept: bool) -> Array:
    """From (k, coefficients) to (k, m). It works from the mean, so that offsets cost no digits."""
    if not intercept:
        return combinations @ design.transform
    level = combinations[:, :1]
    centred = (combinations - level * design.centre) - level * (design.excess / design.total)
    at_mean = ops.eye(1, design.basis.shape[1]) / ops.xp.sqrt(design.total)
    return level * at_mean + centred[:, 1:] @ design.transform[1:, :]


def to_unit_length(ops: Ops, rows: Array) -> tuple[Array, Array]:
    """The rows at length 1, or 0; and their lengths. No scale makes a square overflow."""
    xp = ops.xp
    largest = xp.max(abs(ops.constant(rows)), axis=-1)
    rows = rows / xp.where(largest > 0, largest, 1.0)[..., None]
    lengths = xp.sqrt(xp.where(largest > 0, xp.vecdot(rows, rows), 1.0))
    return rows / lengths[..., None], lengths * largest


def column_sizes(ops: Ops, design: Design) -> Array:
    """Their norms; or for a column of zeros, as of an empty cell, that of the intercept."""
    return ops.constant(ops.xp.where(design.norms > 0, design.norms, ops.xp.sqrt(design.total)))


def dependences(ops: Ops, design: Design) -> Array:
    """A row of length 1 for each aliased column, and 0 for the others, for columns of size 1."""
    rows = ops.constant(null_vectors(ops, design).T) * column_sizes(ops, design)
    return to_unit_length(ops, ops.xp.where(design.span.aliased[:, None], rows, 0.0))[0]


def is_estimable(ops: Ops, design: Design, combinations: Array) -> Array:
    """Whether each has the same value for every solution of the normal equations."""
    xp = ops.xp

    def checked() -> Array:
        rows = to_unit_length(ops, ops.constant(combinations) / column_sizes(ops, design))[0]
        return xp.all(abs(rows @ dependences(ops, design).T) <= LIMITS[ops.bits].outside, axis=1)

    everywhere = ops.full(combinations.shape[0], True, xp.bool)
    return ops.rarely(xp.any(design.span.aliased), checked, lambda: everywhere)
