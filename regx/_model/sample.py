"""A batch of training sets of one fit. A procedure sees its data only through this."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg import reweight, tableau
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root, distinct_rows, normalised
from regx._model.frame import Frame


class Mixing(NamedTuple):
    """Each member's training rows in the fit's basis, where QᵀWQ = LLᵀ."""

    lower: Array  # (B, m, m) L
    shift: Array  # (B, m) L⁻¹QᵀWe
    rss: Array
    trusted: Array


class Sample:
    """`counts` and `response` have a row for each member. None stands for the fit's own."""

    def __init__(
        self, frame: Frame, counts: Array | None = None, response: Array | None = None
    ) -> None:
        ops = frame.ops
        self.ops, self.frame, self.counts, self.response = ops, frame, counts, response
        self.size = max(1 if a is None else a.shape[0] for a in (counts, response))
        self.weights = frame.weights[None, :] if counts is None else counts * frame.weights
        n = ops.xp.sum(frame.copies) if counts is None else counts @ frame.copies
        self.n = ops.xp.broadcast_to(n, (self.size,))

    @property
    def y(self) -> Array:
        """(B or 1, n)."""
        return self.frame.factor.data[None, :, -1] if self.response is None else self.response

    @property
    def is_wide(self) -> bool:
        """Whether the rows are no more than the small factor would be."""
        rows, width = self.frame.factor.data.shape
        return bool(rows < width)

    def rows(self) -> Root:
        """The root that has an entry for each row: needed for leverage, and right for any data."""
        return self._normalised(*self._from_rows(self.weights, self.y))

    def root(self) -> Root:
        """The small root. Under the fit's own counts, its entries are along Q and then e."""
        return self._root

    @cached_property
    def span(self) -> Array:
        """(B or 1, n, m): a basis of the design that is orthonormal under each member's weights."""
        ops, xp, basis = self.ops, self.ops.xp, self.frame.factor.basis[:, :-1]
        if self.counts is None:
            return basis[None, ...]

        def carefully(members: Array) -> Arrays:
            weights, y = (self.members(array, members) for array in (self.weights, self.y))
            rows = Sample(self.frame, self.members(self.counts, members), y).rows()
            vectors = tableau.with_shadows(ops, rows)[:, :-1, :]
            usable = rows.norms[:, :-1] > 0
            found = tableau.orthonormal(ops, vectors, rows.n < 0, usable)
            found = xp.concat(
                [xp.sqrt(rows.leverage)[:, None, :]] * self.frame.intercept + [found], axis=1
            )
            return (found.mT * xp.sqrt(tableau.reciprocal(ops, weights))[:, :, None],)

        if self.is_wide:
            return carefully(ops.arange(self.size))[0]
        lower, *_, trusted = self.mixing()
        eye = xp.broadcast_to(ops.eye(basis.shape[1]), lower.shape)
        inverse = ops.solve(xp.where(trusted[:, None, None], lower, eye).mT, eye)
        return ops.redo(~trusted, carefully, (basis @ inverse,), size=self.size)[0]

    @cached_property
    def _root(self) -> Root:
        if self.counts is not None and self.is_wide:
            return self.rows()
        ops, xp, frame = self.ops, self.ops.xp, self.frame
        found, trusted = self._from_basis()

        def carefully(members: Array) -> Arrays:
            weights, y = (self.members(array, members) for array in (self.weights, self.y))
            vectors, mean, _, distinct = self._from_rows(weights, y)
            return ops.triangle(vectors.mT).mT, mean, distinct

        if self.counts is not None:
            size = max(ops.batch_cells // (frame.factor.data.shape[0] * frame.unit.shape[0]), 1)
            found = ops.redo(~trusted, carefully, found, size=size)
        vectors, mean, distinct = found
        return self._normalised(vectors, mean, xp.zeros_like(vectors[:, 0, :]), distinct)

    def members(self, array: Array, members: Array) -> Array:
        """Some members' rows of an array that may have just one for them all."""
        return self.ops.xp.take(array, members % array.shape[0], axis=0)

    def mixing(self, residuals: Array | None = None) -> Mixing:
        """`residuals`, (B, n), stand in for the fit's own."""
        ops, xp, factor = self.ops, self.ops.xp, self.frame.factor
        slots, gram = factor.basis.shape[1] - 1, self._gram
        cross, squares, whole = gram[:, :-1, -1], gram[:, -1, -1], factor.rss
        if residuals is not None:
            weighted = self.weights * residuals
            cross, squares = weighted @ factor.basis[:, :-1], xp.vecdot(weighted, residuals)
            whole = residuals**2 @ self.frame.weights
        length = xp.sqrt(xp.where(squares > 0, squares, 1.0))[:, None]
        # A border makes the factorisation solve for e, and for the probes that notice lost rank.
        probes = xp.broadcast_to(reweight.probes(ops, factor), (self.size, slots, 2))
        border = xp.concat([(cross / length)[:, :, None], probes], axis=2)
        corner = xp.broadcast_to(ops.eye(3) / ops.eps, (self.size, 3, 3))
        matrix = xp.where(factor.span.filled, gram[:, :-1, :-1], ops.eye(slots))
        halves = xp.concat([matrix, border], axis=2), xp.concat([border.mT, corner], axis=2)
        lower = ops.cholesky(xp.concat(halves, axis=1))
        shift, grown = lower[:, slots, :slots] * length, lower[:, slots + 1 :, :slots]
        rss = squares - xp.vecdot(shift, shift)
        growth = xp.sum(grown**2, axis=(1, 2)) * xp.max(xp.linalg.diagonal(matrix), axis=1)
        steady = growth * ops.eps < LIMITS[ops.bits].error * (slots + 1) ** 0.5
        trusted = steady & (rss > 1e-3 * whole) & ~factor.perfect
        return Mixing(lower[:, :slots, :slots], shift, rss, trusted)

    @property
    def copies(self) -> Array:
        """(B or 1, n): how many rows each row stands for."""
        return (
            self.frame.copies[None, :] if self.counts is None else self.counts * self.frame.copies
        )

    # On dask, a function gets one block of rows and some members, with their rows of `arrays`.

    def add_up(self, function: Callable[..., Arrays], *arrays: Array) -> Arrays:
        """Each member's sums over the rows: `function(sample, *arrays)`."""
        return function(self, *arrays)

    def with_response(self, function: Callable[..., Array], *arrays: Array) -> "Sample":
        """The same training sets, with the response `function(sample, *arrays)`."""
        other = Sample(self.frame, self.counts, function(self, *arrays))
        if "_gram" in vars(self):
            other._gram = self._gram
        return other

    @cached_property
    def _gram(self) -> Array:
        return reweight.grams(self.ops, self.frame.factor.basis, self.weights, self.frame.pairs)

    def _from_basis(self) -> tuple[Arrays, Array]:
        ops, xp, frame, factor = self.ops, self.ops.xp, self.frame, self.frame.factor
        first, size = int(frame.intercept), self.size
        design, y = frame.coordinates[:-1, :], frame.coordinates[-1:, :]
        rss, residuals, trusted = factor.rss[None], None, None
        mean = xp.broadcast_to(frame.mean[first:], (size, frame.unit.shape[0]))
        if self.response is not None:
            level = first * (self.response @ frame.weights)[:, None] / factor.total
            centred = self.response - level
            y = (centred * frame.weights) @ factor.basis[:, :-1]
            residuals = centred - y @ factor.basis[:, :-1].T
            y, rss = y / self._unit[:, -1:], residuals**2 @ frame.weights
            mean = xp.concat([mean[:, :-1], level], axis=1)
        if self.counts is None:
            design = xp.broadcast_to(design, (size, *design.shape))
            distinct = ops.rarely(
                factor.perfect, lambda: self._distinct(self.weights), lambda: ops.full(1, xp.inf)
            ) + ops.full(size, 0.0)
        else:
            lower, shift, rss, trusted = self.mixing(residuals)
            design = design @ lower
            y = (y[:, None, :] @ lower)[:, 0, :] + shift / self._unit[:, -1:]
            distinct = ops.full(size, xp.inf)
        vectors = xp.concat([design, y[:, None, :]], axis=1)
        if first and self.counts is not None:
            mean = mean + vectors[:, :, 0] * self._unit / xp.sqrt(self._total)
        is_y = xp.flip(ops.eye(vectors.shape[1], 1), axis=0)
        last = is_y * (xp.sqrt(rss) / self._unit[:, -1])[:, None, None]
        return (xp.concat([vectors[:, :, first:], last], axis=2), mean + 0, distinct), trusted

    def _from_rows(self, weights: Array, y: Array) -> Arrays:
        xp, frame = self.ops.xp, self.frame
        size, first = max(weights.shape[0], y.shape[0]), int(frame.intercept)
        weights, y = (xp.broadcast_to(a, (size, a.shape[1])) for a in (weights, y))
        share = first * weights / xp.sum(weights, axis=1, keepdims=True)
        design = frame.rows()[:, first:]
        mean = xp.concat([share @ design, xp.vecdot(share, y)[:, None]], axis=1)
        design = xp.broadcast_to(design.T, (size, *design.T.shape))
        vectors = xp.concat([design, y[:, None, :]], axis=1)
        vectors -= mean[:, :, None]
        left = vectors @ share[:, :, None]  # What rounding left of the mean
        vectors -= left
        vectors *= xp.sqrt(weights)[:, None, :]
        vectors /= self._unit[:, :, None]
        mean = mean + left[:, :, 0]
        return vectors, mean, share, self._distinct(weights)

    def _distinct(self, weights: Array) -> Array:
        frame = self.frame
        ops, data = self.ops, frame.factor.data[:, frame.intercept :]
        exactly = partial(distinct_rows, ops, data, weights, frame.unit)
        if data.shape[0] < 64 * data.shape[1]:
            return exactly()
        # So many rows can hardly all be fitted, unless the whole fit does it.
        return ops.rarely(
            frame.factor.perfect, exactly, lambda: ops.xp.sum(ops.real(weights > 0), axis=1)
        )

    @property
    def _unit(self) -> Array:
        """(1, p + 1). Another response has its own scale, which is safe to square."""
        xp, unit = self.ops.xp, self.frame.unit
        if self.response is not None:
            unit = xp.concat([unit[:-1], self.ops.full(1, 1.0)])
        return unit[None, :]

    @cached_property
    def _total(self) -> Array:
        return self.ops.xp.sum(self.weights, axis=1, keepdims=True)

    def _normalised(self, vectors: Array, mean: Array, leverage: Array, distinct: Array) -> Root:
        origin = self.frame.origin[self.frame.intercept :]
        level = (abs(mean) + abs(origin)) * self.ops.xp.sqrt(self._total)
        return normalised(self.ops, vectors, self._unit, mean, level, leverage, self.n, distinct)


def own_root(
    ops: Ops, factor: Factor, counts: Array | None, *, intercept: bool, by_rows: bool = False
) -> Root:
    """The fit's own data, as a batch of one."""
    sample = Sample(Frame(ops, factor, counts, intercept))
    return sample.rows() if by_rows else sample.root()
