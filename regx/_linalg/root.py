"""The small factor that procedures work on: a square root of each training set's Gram matrix.

Here p is the number of columns besides the intercept, and the response comes after them.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh

# Past this amplification of rounding, the inverse of the fit's transform is not good enough.
_INVERTIBLE = 1e2


class Root(NamedTuple):
    """Vectors with the same inner products as the weighted columns, for a batch of B members.

    With an intercept the columns are centred. Each has length 1, or 0 if it is constant.
    """

    vectors: Array  # (B, p + 1, r)
    scale: Array  # (B, p + 1) the lengths that were divided out
    norms: Array  # (B, p + 1) the uncentred lengths, over `scale`
    mean: Array  # (B, p + 1) from the origin; 0 with no intercept
    leverage: Array  # (B, r) the intercept's, where the vectors have an entry for each row
    n: Array  # (B,) the number of rows, with their counts
    distinct: Array  # (B,) the number of different rows, or inf if the design cannot fit them all


def coordinates(ops: Ops, factor: Factor, unit: Array, *, intercept: bool) -> Array:
    """(p + 1, m): each centred column in the basis Q, over its `unit`."""
    xp, slots = ops.xp, factor.basis.shape[1] - 1
    offset = factor.excess / factor.total if intercept else 0.0

    def from_rows() -> Array:
        def kernel(w: Array | None, data: Array, basis: Array) -> tuple[tuple[()], tuple[Array]]:
            centred = ((data - factor.centre) - offset)[:, intercept:] / unit
            return (), (ops.cross(weigh(centred, w), basis[:, :-1]),)

        size = block_rows(ops, factor.data)
        (found,) = ops.blocks(kernel, factor.weights, factor.data, factor.basis, size=size)[1]
        return _with_exact_twins(ops, factor, found, unit, intercept)

    if slots < factor.data.shape[1] - 1:
        return from_rows()
    aliased = xp.any(factor.span.aliased)
    transform = factor.transform[intercept:, intercept:] * unit[:, None]
    transform = xp.where(aliased, ops.eye(unit.shape[0]), transform)
    inverse = ops.invert_upper(transform)[:-1, :]
    lengths = xp.sqrt(xp.sum(inverse**2, axis=0))
    growth = lengths @ abs(transform[:, :-1]) @ abs(inverse)
    quick = xp.concat([ops.full((unit.shape[0], int(intercept)), 0.0), inverse.T], axis=1)
    return ops.rarely(aliased | xp.any(growth > _INVERTIBLE * lengths), from_rows, lambda: quick)


def _with_exact_twins(
    ops: Ops, factor: Factor, found: Array, unit: Array, intercept: bool
) -> Array:
    """A column that is a multiple of an earlier one but for rounding is made so, and then ties."""
    xp, span, first = ops.xp, factor.span, int(intercept)
    columns = xp.concat([ops.full((first, found.shape[1]), 0.0), found * unit[:, None]])
    lengths = xp.concat([ops.full(first, 0.0), xp.sqrt(xp.vecdot(found, found)) * unit])
    counts = abs(span.combination) * xp.take(lengths, span.kept)[:, None] > span.slack
    twin = span.aliased & (xp.sum(ops.real(counts), axis=0) == 1)
    exact = xp.where(counts, span.combination, 0.0).T @ xp.take(columns, span.kept, axis=0)
    design = xp.where(twin[first:, None], exact[first:, :] / unit[:-1, None], found[:-1, :])
    return xp.concat([design, found[-1:, :]])


def normalised(
    ops: Ops, vectors: Array, unit: Array, mean: Array, level: Array, *rest: Array
) -> Root:
    """From vectors that are over their `unit`. They may be overwritten.

    `level` is the length that centring took away.
    """
    xp = ops.xp
    lengths = xp.sqrt(xp.vecdot(vectors, vectors))
    norms = xp.hypot(lengths, level / unit)
    constant = lengths <= LIMITS[ops.bits].aliased * norms
    lengths = xp.where(constant, 1.0, lengths)
    vectors *= xp.where(constant, 0.0, 1 / lengths)[..., None]
    return Root(vectors, lengths * unit, xp.where(constant, 1.0, norms / lengths), mean, *rest)


def distinct_rows(ops: Ops, data: Array, weights: Array, unit: Array) -> Array:
    """For each row of `weights`, how many different rows of `data` have a positive weight."""
    xp, rows = ops.xp, data.shape[0]
    order = xp.argsort(data @ (xp.sin(ops.real(ops.arange(data.shape[1]) + 1) ** 2) / unit))
    ordered = xp.take(data, order, axis=0)
    changes = xp.astype(xp.any(ordered[1:, :] != ordered[:-1, :], axis=1), ops.integer)
    kind = xp.cumulative_sum(changes, include_initial=True, dtype=ops.integer)
    seen = ops.count(xp.where(xp.take(weights, order, axis=1) > 0, kind, rows), rows + 1)
    return xp.sum(ops.real(seen[:, :-1] > 0), axis=1)
