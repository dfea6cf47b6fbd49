"""The small factor that procedures work on: a square root of each training set's Gram matrix.

Here p is the number of columns besides the intercept, and the response comes after them.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import Augmented, block_rows, equal_rows_together, weigh
from regx._pickling import stored

# Past this amplification of rounding, the inverse of the fit's transform is not good enough.
_INVERTIBLE = 1e2


@stored
class Root(NamedTuple):
    """A square root of each training set's correlation matrix, with the response last.

    Its vectors have the same inner products as the weighted, standardised columns, so least squares
    on them gives the same coefficients. With an intercept, the columns are centred.

    Attributes
    ----------
    vectors : array of shape (B, p + 1, r)
        Each has length 1, or is 0 if its column is constant or not selected. r is at most p + 1.
    scale : array of shape (B, p + 1)
        The lengths that were divided out.
    norms : array of shape (B, p + 1)
        The uncentred lengths, over `scale`. They say how much rounding a vector carries.
    mean : array of shape (B, p + 1)
        The columns' means less a typical row, and the response's mean. 0 with no intercept.
    n, total : arrays of shape (B,)
        The number of rows, with their counts; and the sum of their weights.
    distinct : array of shape (B,)
        The number of different rows, or inf if no model can fit them all.
    independent : array of shape (B, p)
        False for a column that is aliased in the fit of all the rows.
    """

    vectors: Array
    scale: Array
    norms: Array
    mean: Array
    n: Array
    total: Array
    distinct: Array
    independent: Array


def coordinates(ops: Ops, factor: Factor, unit: Array, *, intercept: bool) -> Array:
    """(p + 1, m): each centred column in the basis Q, and then the response, over its `unit`."""
    xp, (design, response), first = ops.xp, factor, int(intercept)
    slots = design.basis.shape[1]

    def from_rows() -> Array:
        centre = xp.concat([design.centre, response.centre[None]])
        offset = xp.concat([design.excess, response.excess[None]]) * (first / design.total)

        def kernel(w: Array | None, rows: Augmented, basis: Array) -> tuple[None, Array]:
            centred = (rows.less(ops, centre) - offset)[:, first:] / unit
            return None, ops.cross(weigh(centred, w), basis)

        rows = Augmented(design.columns, response.values)
        _, found = ops.blocks(
            kernel, design.weights, rows, design.basis, size=block_rows(ops, rows)
        )
        return _with_exact_twins(ops, factor, found, unit, intercept)

    if slots < design.columns.shape[1] or slots == first:
        return from_rows()
    # Q is the columns times the transform, so its inverse holds the columns' coordinates.
    aliased = xp.any(design.span.aliased)
    transform = design.transform[first:, first:] * unit[:-1, None]
    transform = xp.where(aliased, ops.eye(slots - first), transform)
    inverse = ops.invert_upper(transform)
    fitted = inverse @ (response.coef[first:] * unit[:-1] / unit[-1])
    inverse = xp.concat([inverse, fitted[:, None]], axis=1)
    lengths = xp.sqrt(xp.sum(ops.constant(inverse) ** 2, axis=0))
    growth = lengths[:-1] @ abs(transform) @ abs(inverse)
    quick = xp.concat([ops.full((unit.shape[0], first), 0.0), inverse.T], axis=1)
    return ops.rarely(aliased | xp.any(growth > _INVERTIBLE * lengths), from_rows, lambda: quick)


def _with_exact_twins(
    ops: Ops, factor: Factor, found: Array, unit: Array, intercept: bool
) -> Array:
    """A column that is a multiple of an earlier one but for rounding is made so, and then ties."""
    xp, span, first = ops.xp, factor.design.span, int(intercept)
    columns = xp.concat([ops.full((first, found.shape[1]), 0.0), found * unit[:, None]])
    lengths = xp.concat([ops.full(first, 0.0), xp.sqrt(xp.vecdot(found, found)) * unit])
    counts = abs(span.combination) * xp.take(lengths, span.kept)[:, None] > span.slack
    twin = span.aliased & (xp.sum(ops.real(counts), axis=0) == 1)
    exact = xp.where(counts, span.combination, 0.0).T @ xp.take(columns, span.kept, axis=0)
    design = xp.where(twin[first:, None], exact[first:, :] / unit[:-1, None], found[:-1, :])
    return xp.concat([design, found[-1:, :]])


def normalised(ops: Ops, vectors: Array, unit: Array, level: Array) -> tuple[Array, Array, Array]:
    """A root's `vectors`, `scale` and `norms`, from vectors that are over their `unit`.

    Those may be overwritten. `level` is the length that centring took away.
    """
    xp, squares = ops.xp, ops.xp.vecdot(vectors, vectors)
    lengths = xp.sqrt(ops.constant(squares))
    norms = xp.hypot(lengths, ops.constant(level / unit))
    constant = lengths <= LIMITS[ops.bits].aliased * norms
    lengths = xp.sqrt(xp.where(constant, 1.0, squares))
    if ops.differentiates:  # torch needs the old values.
        vectors = ops.copy(vectors)
    vectors *= xp.where(constant, 0.0, 1 / lengths)[..., None]
    return vectors, lengths * unit, xp.where(constant, 1.0, norms / ops.constant(lengths))


def distinct_rows(ops: Ops, factor: Factor, weights: Array) -> Array:
    """For each row of `weights`, how many different rows of [X y] have a positive weight."""
    xp, (design, response) = ops.xp, ops.constant(factor)
    data, rows = Augmented(design.columns, response.values).joined(ops), weights.shape[1]
    norms = xp.concat([design.norms, response.norm[None]])
    order, kind = equal_rows_together(ops, data, norms)
    seen = ops.count(xp.where(xp.take(weights, order, axis=1) > 0, kind, rows), rows + 1)
    return xp.sum(ops.real(seen[:, :-1] > 0), axis=1)
