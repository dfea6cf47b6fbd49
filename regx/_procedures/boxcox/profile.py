"""The profile likelihood of λ, its maximum and its interval, for a batch of training sets.

Many powers of the response are one matrix product with the design's basis. Between the points of
the grid, the RSS is interpolated: unlike its logarithm, it is smooth however good the fit.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._learning.projection import SharedColumns, across_rows, on_rows
from regx._learning.rows import RowBlock
from regx._learning.sets import Sets
from regx._linalg.limits import LIMITS
from regx._procedures.boxcox.power import power, powers_on_grid

_NODES = np.cos(np.linspace(np.pi, 0, 7))
_FINE = np.linspace(-1, 1, 65)
# An RSS below this share of the sum of squares is found from residuals, and not by subtraction.
_LEAST_SHARE = {64: 1e-3, 32: 0.1}


class Profile:
    """Its `misfit` is the RSS times the Jacobian's share, so the likelihood is −(n/2)·ln of it."""

    def __init__(self, sets: Sets) -> None:
        self.ops, self.sets, xp = sets.ops, sets, sets.ops.xp
        self.projection, has_constant = sets.projection, sets.data.has_constant
        total, self.negatives = sets.add_up(_log_sums)
        self.scale = xp.where(has_constant, xp.exp(total / sets.n), 1.0)
        self.drift = xp.where(has_constant, 0.0, total / sets.n)[:, None]

    def on_grid(self, grid: Any) -> tuple[Array, Array]:
        """The misfit, (B, K), and which members are fitted perfectly at every power."""
        ops, xp = self.ops, self.ops.xp
        rss, squares = self._rss(lambda logs, _: powers_on_grid(ops, logs, grid), None, len(grid))
        perfect = xp.all(~(rss > (30 * LIMITS[ops.bits].aliased) ** 2 * squares), axis=1)
        return self._misfit(rss, squares, ops.asarray(grid)), perfect

    def at(self, lam: Array, transform: Callable[..., Array] = power) -> Array:
        """The misfit at each member's own powers, (B, K)."""
        ops = self.ops

        def powers(logs: Array, lam: Array) -> Array:
            return transform(ops, logs[:, None, :], lam[:, :, None])

        rss, squares = self._rss(powers, lam, lam.shape[1])
        return self._misfit(rss, squares, lam)

    def maximum(self, grid: Any, misfit: Array) -> tuple[Array, Array]:
        """λ and its misfit, (B, 1), from the misfit on the grid."""
        ops, xp = self.ops, self.ops.xp
        first, last, step = float(grid[0]), float(grid[-1]), float(grid[1] - grid[0])
        best = ops.first(misfit <= xp.min(misfit, axis=1, keepdims=True))
        lam = xp.take(ops.asarray(grid), best)[:, None]

        def closer(turn: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            lam, reach = ops.constant(state[0]), step / 16 ** ops.asarray(turn)
            low = xp.where(lam - reach < first, first, lam - reach)
            high = xp.where(lam + reach > last, last, lam + reach)
            lam, least = self._solve(low, high, None)
            return lam, least

        # In float32 a closer look would see only rounding.
        return ops.repeat(2 if ops.bits == 64 else 1, closer, (lam, lam))

    def interval(self, grid: Any, misfit: Array, lam: Array, limit: Array) -> Array:
        """(B, 2): the outermost powers whose misfit is `limit`, or the ends of the grid."""
        ops, xp = self.ops, self.ops.xp
        points, step, fixed = ops.asarray(grid), float(grid[1] - grid[0]), ops.constant(lam)
        inside = xp.where(misfit <= limit, points, fixed)
        inner = xp.stack(
            [
                xp.minimum(xp.min(inside, axis=1), fixed[:, 0]),
                xp.maximum(xp.max(inside, axis=1), fixed[:, 0]),
            ],
            axis=1,
        )
        ends, ways = ops.asarray(grid[[0, -1]]), ops.asarray(np.array([-step, step]))
        outer = xp.minimum(xp.maximum(inner + ways, points[0]), points[-1])
        found, _ = self._solve(inner, outer, limit)
        return xp.where(inner == ends, ends, found)

    def _solve(self, start: Array, stop: Array, target: Array | None) -> tuple[Array, Array]:
        """In each bracket, (B, J), where the misfit is least or is `target`; and its value."""
        ops, xp = self.ops, self.ops.xp
        middle, half = (start + stop) / 2, (stop - start) / 2
        nodes = middle[:, :, None] + half[:, :, None] * ops.asarray(_NODES)
        values = xp.reshape(self.at(xp.reshape(nodes, (nodes.shape[0], -1))), nodes.shape)
        level = ops.constant(values[:, :, 3:4])
        series = ((values - level) / level) @ ops.asarray(_to_series())
        goal = 0.0 if target is None else target[:, :, None] / level - 1
        fine = series @ ops.asarray(_FINE ** np.arange(7)[:, None])
        away = fine if target is None else abs(fine - goal)
        best = ops.first(away <= xp.min(away, axis=2, keepdims=True))
        place = xp.reshape(xp.take(ops.asarray(_FINE), xp.reshape(best, (-1,))), (*best.shape, 1))
        derive = ops.asarray(np.diag(np.arange(1.0, 7), -1))
        function = series @ derive if target is None else series - goal * ops.eye(1, 7)

        def newton(_: Any, place: Array) -> Array:
            terms = _monomials(ops, place)
            slope = xp.vecdot(function @ derive, terms)
            sound = slope > 0 if target is None else slope != 0
            move = xp.where(sound, xp.vecdot(function, terms) / xp.where(sound, slope, 1.0), 0.0)
            place = place - move[:, :, None]
            return xp.where(place > 1, 1.0, xp.where(place < -1, -1.0, place))

        place = ops.repeat(5, newton, place)
        value = level[:, :, 0] * (1 + xp.vecdot(series, _monomials(ops, place)))
        place = place[:, :, 0]
        return xp.where(
            place == 1, stop, xp.where(place == -1, start, middle + half * place)
        ), value

    def _misfit(self, rss: Array, squares: Array, lam: Array) -> Array:
        xp = self.ops.xp
        misfit = xp.maximum(rss, self.ops.eps**2 * squares) * xp.exp(-2 * (lam - 1) * self.drift)
        return xp.where(misfit > 0, misfit, xp.inf)

    def _rss(self, powers: Callable[..., Array], lam: Array | None, count: int) -> Arrays:
        """The RSS and the sum of squares of each of `count` transformations."""
        ops, xp, projection = self.ops, self.ops.xp, self.projection
        of_block = partial(_power_sums, powers, projection.shared)

        def sums(coef: Array | None) -> tuple[Array, Array]:
            squares, cross = self.sets.add_up(of_block, self.scale, lam, coef, width=4 * count)
            return squares, projection.from_cross(cross)

        def from_residuals() -> Array:
            left, again = sums(projection.to_coef(along))
            return left - xp.vecdot(again, again)

        squares, along = sums(None)
        rss = squares - xp.vecdot(along, along)
        cancels = xp.any(rss < squares * _LEAST_SHARE[ops.bits])
        # The design's own columns round more than Q's do.
        cancels = cancels | ~ops.asarray(projection.shared.on_basis, xp.bool)
        return ops.branch(cancels, from_residuals, lambda: rss), squares


def _log_sums(block: RowBlock) -> tuple[Array, Array]:
    """The sum of ln y, and the number of rows where it is undefined."""
    ops, xp, used = block.ops, block.ops.xp, block.weights > 0
    logs = xp.log(xp.where(used, block.y, 1.0))
    return xp.vecdot(logs, block.copies), xp.sum(ops.real(used & (block.y <= 0)), axis=1)


def _power_sums(
    powers: Callable[..., Array],
    shared: SharedColumns,
    block: RowBlock,
    scale: Array,
    lam: Array | None,
    coef: Array | None,
) -> tuple[Array, Array]:
    """The powers less `coef` times the shared columns: their squares, and products with those."""
    ops, xp, columns = block.ops, block.ops.xp, shared.of(block)
    values = powers(xp.log(xp.where(block.weights > 0, block.y / scale[:, None], 1.0)), lam)
    if coef is not None:
        values = values - on_rows(ops, coef, columns)
    weighted = block.weigh(values)
    return xp.vecdot(weighted, values), across_rows(ops, weighted, columns)


def _monomials(ops: Ops, place: Array) -> Array:
    terms = [ops.xp.ones_like(place)]
    for _ in range(6):
        terms.append(terms[-1] * place)
    return ops.xp.concat(terms, axis=2)


@cache
def _to_series() -> Any:
    """From a polynomial's values at the nodes to its coefficients."""
    return np.linalg.inv(_NODES ** np.arange(7)[:, None])
