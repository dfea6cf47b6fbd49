"""Each training set's root: from its Gram matrix in the fit's basis, or else from its own rows.

QᵀWQ is near a multiple of I however collinear the design is, so its Cholesky factor L is accurate.
The fit's columns have known coordinates in Q, and times L those are the set's root. That fails
where a set loses rank, or holds out a wild value. Such a set is factored from its rows.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._learning.dataset import Dataset
from regx._learning.rows import RowBlock
from regx._linalg import reweight
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root, normalised


class Moments(NamedTuple):
    """Sums over each set's rows."""

    gram: Array  # (B, m + 1, m + 1) [Q e]ᵀW[Q e]
    n: Array  # (B,) of the counts
    total: Array  # (B,) of the weights


class Cholesky(NamedTuple):
    """Of each set's Gram matrix."""

    lower: Array  # (B, m, m) L, where QᵀWQ = LLᵀ
    shift: Array  # (B, m) L⁻¹QᵀWe: what the set's own fit takes from the fit's residuals
    rss: Array
    trusted: Array


class ResponsePart(NamedTuple):
    """Each set's response: its mean, its coordinates in the set's basis, and what is left."""

    mean: Array  # (B,)
    coordinates: Array  # (B, m)
    rss: Array  # (B,)


class Vectors(NamedTuple):
    """A root before its vectors are scaled to length 1."""

    vectors: Array  # (B, p + 1, r) over the columns' units
    mean: Array  # (B, p + 1)
    total: Array  # (B,) of the weights
    distinct: Array  # (B,)


def moments_of(block: RowBlock) -> Moments:
    ops, data, xp = block.ops, block.data, block.ops.xp
    gram = reweight.grams(ops, data.in_basis, block.weights, data.pairs)
    total = xp.sum(block.weights, axis=1)
    n = xp.sum(block.copies, axis=1) if block.copies is not block.weights else total
    return Moments(gram, xp.broadcast_to(n, total.shape), total)


def cholesky_of(data: Dataset, gram: Array, error: Array | float) -> Cholesky:
    """`error` is that of the Gram matrices' entries, relative to the largest."""
    ops, xp, (design, response) = data.ops, data.ops.xp, data.factor
    size, slots, squares = gram.shape[0], gram.shape[1] - 1, gram[:, -1, -1]
    length = xp.sqrt(xp.where(squares > 0, squares, 1.0))[:, None]
    # A border makes the factorisation solve for e, and for the probes that notice lost rank.
    probes = xp.broadcast_to(reweight.probes(ops, design), (size, slots, 2))
    border = xp.concat([(gram[:, :-1, -1] / length)[:, :, None], probes], axis=2)
    corner = xp.broadcast_to(ops.eye(3) / ops.eps, (size, 3, 3))
    matrix = xp.where(design.span.filled, gram[:, :-1, :-1], ops.eye(slots))
    halves = xp.concat([matrix, border], axis=2), xp.concat([border.mT, corner], axis=2)
    lower = ops.cholesky(xp.concat(halves, axis=1))
    shift, grown = lower[:, slots, :slots] * length, lower[:, slots + 1 :, :slots]
    rss = squares - xp.vecdot(shift, shift)
    growth = xp.sum(grown**2, axis=(1, 2)) * xp.max(xp.linalg.diagonal(matrix), axis=1)
    steady = growth * error < LIMITS[ops.bits].error * (slots + 1) ** 0.5
    trusted = steady & (rss > reweight.LEAST_RSS * response.rss) & ~response.perfect
    return Cholesky(lower[:, :slots, :slots], shift, rss, trusted)


def from_basis(
    data: Dataset,
    size: int,
    cholesky: Cholesky | None,
    total: Array,
    changed: ResponsePart | None,
) -> Vectors:
    """`cholesky` is None under the fit's own weights, and `changed` for its own response."""
    ops, xp, first = data.ops, data.ops.xp, int(data.intercept)
    columns, rss = data.coordinates, data.factor.response.rss[None]
    mean = xp.broadcast_to(data.mean, (size, data.mean.shape[0]))
    if cholesky is None:
        columns = xp.broadcast_to(columns, (size, *columns.shape))
    else:
        columns, rss = columns @ cholesky.lower, cholesky.rss
        y = columns[:, -1:, :] + cholesky.shift[:, None, :] / data.unit[-1]
        columns = xp.concat([columns[:, :-1, :], y], axis=1)
        if data.intercept:  # Q's first column is constant, so that coordinate is a mean.
            mean = mean + columns[:, :, 0] * data.unit / xp.sqrt(total)[:, None]
    left = xp.sqrt(rss) / data.unit[-1]
    if changed is not None:
        columns = xp.concat([columns[:, :-1, :], changed.coordinates[:, None, :]], axis=1)
        mean = xp.concat([mean[:, :-1], changed.mean[:, None]], axis=1)
        left = xp.sqrt(changed.rss)
    # One more coordinate holds the part of the response that no column explains.
    is_response = xp.flip(ops.eye(columns.shape[1], 1), axis=0)
    last = xp.broadcast_to(is_response * left[:, None, None], (*columns.shape[:2], 1))
    vectors = xp.concat([columns[:, :, first:], last], axis=2)
    totals = xp.broadcast_to(total, (size,))
    return Vectors(vectors, ops.copy(mean), ops.copy(totals), ops.full(size, xp.inf))


def from_rows(block: RowBlock, origin: Array, unit: Array, intercept: bool) -> Vectors:
    """Vectors with an entry for each row. `distinct` counts repeated rows as different."""
    ops, xp = block.ops, block.ops.xp
    weights, y = xp.broadcast_arrays(block.weights, block.y)
    total, design = xp.sum(weights, axis=1), block.X - origin
    share = weights * (int(intercept) / xp.where(total > 0, total, 1.0))[:, None]
    mean = xp.concat([share @ design, xp.vecdot(share, y)[:, None]], axis=1)
    design = xp.broadcast_to(design.T, (y.shape[0], *design.T.shape))
    vectors = xp.concat([design, y[:, None, :]], axis=1)
    vectors -= mean[:, :, None]
    left = vectors @ share[:, :, None]  # What rounding left of the mean
    vectors -= left
    vectors *= xp.sqrt(weights)[:, None, :]
    vectors /= unit[:, None]
    return Vectors(vectors, mean + left[:, :, 0], total, xp.sum(ops.real(weights > 0), axis=1))


def as_root(data: Dataset, found: Vectors, unit: Array, n: Array) -> Root:
    ops, xp = data.ops, data.ops.xp
    origin = xp.concat([data.origin, ops.full(1, 0.0)])
    level = (abs(found.mean) + abs(origin)) * xp.sqrt(found.total)[:, None]
    vectors, scale, norms = normalised(ops, found.vectors, unit, level)
    aliased = data.factor.design.span.aliased[int(data.intercept) :]
    independent = xp.broadcast_to(~aliased, (scale.shape[0], aliased.shape[0]))
    return Root(vectors, scale, norms, found.mean, n, found.total, found.distinct, independent)


def only(ops: Ops, root: Root, columns: Array) -> Root:
    """The root in which the columns outside the mask are 0, as constant ones are."""
    kept = ops.xp.concat([ops.real(columns), ops.full((columns.shape[0], 1), 1.0)], axis=1)
    return root._replace(vectors=root.vectors * kept[:, :, None])
