"""Each training set's rows in a basis of its own, and steps of reweighted least squares on them."""

from typing import NamedTuple

from regx._backend import Array, Ops, stream
from regx._learning.in_memory import MemorySets
from regx._learning.least_squares import LeastSquares
from regx._linalg import subsets
from regx._model.statistics import root
from regx._procedures.resistant.bisquare import middle

# A value further than this many typical deviations from the origin is wild.
_WILD = 100
_ROWS_FOR_SPREAD = 64
# For each float type: a scale below this share of the response's spread is that of an exact fit.
_EXACT = {64: 1e-11, 32: 1e-5}
# A rejected row keeps up to this much weight, so that a level whose rows are all rejected is still
# drawn to one of them.
_LEAST_WEIGHT = {64: 1e-7, 32: 3e-5}
_ROUNDING_UNITS = 8


class Rows(NamedTuple):
    """Scaled by the roots of their precision weights."""

    basis: Array  # (B, rows, m) nearly orthonormal, with columns of zeros past the rank
    y: Array  # (B, rows) less its median, and over its typical deviation
    copies: Array  # (B, rows)

    def at(self, ops: Ops, places: Array) -> "Rows":
        """Each set's rows at its own places, (B, …)."""
        xp, (size, length) = ops.xp, self.y.shape
        flat = xp.reshape(
            xp.reshape(places, (size, -1)) + length * ops.arange(size)[:, None], (-1,)
        )

        def taken(array: Array) -> Array:
            found = xp.take(xp.reshape(array, (size * length, *array.shape[2:])), flat, axis=0)
            return xp.reshape(found, (*places.shape, *array.shape[2:]))

        return Rows(*map(taken, self))

    def residuals(self, coef: Array) -> Array:
        """(B, S, rows), from (B, S, m)."""
        return self.y[:, None, :] - coef @ self.basis.mT


class Problem(NamedTuple):
    rows: Rows
    rank: Array  # (B,)
    least: Array  # (B,) the scale of an exact fit
    unit: Array  # (B,) of y
    to_coef: Array | None  # (B, coefficients, m)

    def goal(self, ops: Ops) -> Array:
        """The losses must add up to half of the residuals' degrees of freedom."""
        return (ops.xp.sum(self.rows.copies, axis=1) + self.rank) / 2

    def first_rows(self, ops: Ops, length: int, order: Array) -> "Problem":
        """Each set's first rows in the `order`, or all if there are no more."""
        return self._replace(rows=self.rows.at(ops, order[:, : min(length, order.shape[1])]))


class _Basis(NamedTuple):
    rows: Array
    rank: Array
    to_coef: Array | None


def problem_of(sets: MemorySets, mapped: bool) -> Problem:
    ops, xp, block, shape = sets.ops, sets.xp, sets.whole_block, (sets.size, sets.data.length)
    copies = xp.broadcast_to(block.copies * ops.real(block.weights > 0), shape)
    is_used = copies > 0
    y = xp.where(is_used, block.y, 0.0)
    level = middle(ops, y, is_used)[:, None] if sets.intercept else ops.full((1, 1), 0.0)
    size, y, (basis, rank, to_coef) = abs(y), y - level, _basis(sets, mapped)
    if block.weights is not block.copies:
        scales = root(ops, block.weights / xp.where(is_used, copies, 1.0))
        size, y, basis = size * scales, y * scales, basis * scales[:, :, None]
    unit = middle(ops, abs(y), is_used & (y != 0))
    unit = xp.where(xp.isfinite(unit), unit, 1.0)
    rounding = _ROUNDING_UNITS * ops.eps * middle(ops, size, is_used) / unit
    rows = Rows(basis, xp.where(is_used, y, 0.0) / unit[:, None], copies)
    return Problem(rows, rank, _EXACT[ops.bits] + rounding, unit, to_coef)


def random_order(ops: Ops, problem: Problem, seed: Array) -> Array:
    """(B, rows), with each set's own rows first."""
    xp, copies = ops.xp, problem.rows.copies
    order = stream.permutation(ops, seed, ops.arange(1), copies.shape[1])[0, :]
    order = xp.astype(order, ops.integer)
    is_absent = xp.astype(xp.take(copies, order, axis=1) == 0, xp.int8)
    places = xp.reshape(xp.argsort(is_absent, axis=1, stable=True), (-1,))
    return xp.reshape(xp.take(order, places), copies.shape)


def weights_of(ops: Ops, residuals: Array, reach: Array) -> Array:
    far = (residuals * (1 / reach[..., None])) ** 2
    return ops.xp.maximum(1 - far, ops.full((), 0.0)) ** 2 + _LEAST_WEIGHT[ops.bits] / (1 + far)


def outer_products(ops: Ops, rows: Rows) -> Array:
    """(B, rows, m²), from which one product gives the Gram matrices of many candidates."""
    return ops.xp.reshape(ops.outer(rows.basis, rows.basis), (*rows.y.shape, -1))


def normal_equations(
    ops: Ops, rows: Rows, weights: Array, residuals: Array, products: Array | None = None
) -> tuple[Array, Array]:
    """For the change in each candidate's coefficients: (B, S, m, m), and (B, S, m)."""
    xp, (size, _, width), count = ops.xp, rows.basis.shape, weights.shape[1]
    weights = weights * rows.copies[:, None, :]
    if products is not None:
        grams = xp.reshape(weights @ products, (size, count, width, width))
    else:
        scaled = xp.sqrt(weights)[..., None] * rows.basis[:, None, :, :]
        grams = scaled.mT @ scaled
    return grams, (weights * residuals) @ rows.basis


def change(ops: Ops, grams: Array, right: Array) -> Array:
    """Their solution. A direction that the weighted rows leave open does not change."""
    xp, width = ops.xp, grams.shape[-1]
    largest = xp.max(xp.linalg.diagonal(grams), axis=-1)[..., None, None]
    grams = grams + ops.eye(width) * (_ROUNDING_UNITS * width * ops.eps * largest + ops.tiny)
    flat = xp.reshape(grams, (-1, width, width)), xp.reshape(right, (-1, width, 1))
    found = xp.reshape(ops.solve_definite(*flat), right.shape)
    return xp.where(xp.isfinite(found), found, 0.0)


def _basis(sets: MemorySets, mapped: bool) -> _Basis:
    """(B, rows, m). Wild rows must not leave the others too small a part of any direction."""
    ops, xp, X = sets.ops, sets.xp, sets.whole_block.X
    if not X.shape[1]:
        return _own_basis(sets, mapped)
    sample = abs(X[:: max(X.shape[0] // _ROWS_FOR_SPREAD, 1), :] - sets.data.origin).T
    reach = _WILD * middle(ops, sample, sample > 0)

    def tamed() -> _Basis:
        excess = xp.max(abs(X - sets.data.origin) / reach, axis=1)
        weights = 1 / xp.maximum(excess, ops.full((), 1.0)) ** 2
        return _own_basis(
            sets.reweighted(xp.broadcast_to(weights, (sets.size, X.shape[0]))), mapped
        )

    is_wild = xp.any(sets.data.spread > reach)
    return ops.rarely(is_wild, tamed, lambda: _own_basis(sets, mapped))


def _own_basis(sets: MemorySets, mapped: bool) -> _Basis:
    """With the map from it to the coefficients, if that is asked for."""
    ops, xp, first, (shared, matrix) = sets.ops, sets.xp, int(sets.intercept), sets.projection
    length = matrix.shape[2] - first
    if sets.columns is not None:
        directions = subsets.directions_of(ops, sets.whole_root, sets.columns, sets.widest)
    else:  # Where the root is short, its last direction is the response's own.
        directions = ops.eye(sets.data.rows.basis.shape[1] - first, length)[None, ...]
        if not (sets.has_fit_weights or sets.is_tall):
            directions = ops.eye(length)[None, ...]
    if sets.has_fit_weights and sets.columns is None:
        basis = sets.data.rows.basis[None, ...]
        rank = xp.sum(ops.real(sets.data.factor.design.span.filled))
    else:
        slopes = matrix[:, :, first:] @ directions.mT
        constant = xp.broadcast_to(matrix[:, :, :first], (*slopes.shape[:2], first))
        matrix = xp.concat([constant, slopes], axis=2)
        basis = shared.of(sets.whole_block)[None, ...] @ matrix
        leverages = xp.vecdot(basis, basis) * sets.whole_block.weights
        rank = xp.round(xp.sum(leverages, axis=1))
    basis = xp.broadcast_to(basis, (sets.size, *basis.shape[1:]))
    rank = rank + ops.full(sets.size, 0.0)
    if not mapped:
        return _Basis(basis, rank, None)
    whole = sets.whole_root
    slopes = LeastSquares().fit(sets, None).smoother() @ directions.mT / whole.scale[:, :-1, None]
    if not sets.intercept:
        return _Basis(basis, rank, slopes)
    at_zero = -(whole.mean[:, None, :-1] + sets.data.origin) @ slopes
    top = xp.concat([1 / xp.sqrt(whole.total)[:, None, None], at_zero], axis=2)
    none = ops.full((*slopes.shape[:2], 1), 0.0)
    return _Basis(basis, rank, xp.concat([top, xp.concat([none, slopes], axis=2)], axis=1))
