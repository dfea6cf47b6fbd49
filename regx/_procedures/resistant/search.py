"""The MM estimate: the fit whose residuals have the least scale, and an efficient one from there.

That scale has many local minima. So many starts take a few steps on a few rows, the best of them
more on more rows, and only the winners go on to all the rows.
"""

from typing import Any, NamedTuple

from regx._backend import Array, Ops, stream
from regx._procedures.resistant.bisquare import FOR_FIT, FOR_SCALE, better_scale, loss_sums, middle
from regx._procedures.resistant.problem import (
    Problem,
    Rows,
    change,
    normal_equations,
    outer_products,
    random_order,
    weights_of,
)

# Enough starts for a dozen to be clean where 45% of the rows are bad, within these bounds. Past
# the width, hardly any is clean, and they thin out.
_CLEAN_STARTS, _CLEAN_SHARE = 12, 0.55
_FEWEST_STARTS, _USUAL_STARTS, _MOST_STARTS, _WIDE = 20, 100, 500, 32
# The rows of the two stages, at least; and for each column
_FEW_ROWS, _MORE_ROWS, _FEW_PER_COLUMN, _MORE_PER_COLUMN = 300, 1500, 5, 25
_FIRST_STEPS, _MORE_STEPS, _MEDIAN_STEPS, _MOST_STEPS = 2, 4, 8, 200
_SURVIVORS, _FINALISTS = 10, 3
# Fits are far apart if their fitted values typically differ by this many scales.
_APART = 1.0
# Reweighting takes steps that are too short, and any multiple below 2 still goes downhill.
_SCALE_STRETCH, _FIT_STRETCH = 1.75, 1.1
# A search ends when the fitted values move by less than these shares of the scale. The scale's own
# error is about the square of the first.
_SCALE_SETTLED, _FIT_SETTLED = 5e-4, {64: 1e-6, 32: 1e-4}
_MEDIAN_TO_SCALE = 1.4826


class Estimate(NamedTuple):
    """In the problem's units."""

    residuals: Array  # (B, rows)
    first_residuals: Array  # of the fit that gave the scale
    scale: Array  # (B,)
    converged: Array


class _Candidates(NamedTuple):
    coef: Array  # (B, S, m)
    scale: Array  # (B, S)


def cells_of_search(rows: int, width: int) -> int:
    few = min(rows, max(_FEW_ROWS, _FEW_PER_COLUMN * width))
    return _starts(width) * (6 * few + 3 * width**2) + few * width**2 + rows * (3 * width + 12)


def estimate(ops: Ops, problem: Problem, seed: Array) -> Estimate:
    (_, length, width), order = problem.rows.basis.shape, random_order(ops, problem, seed)
    few = problem.first_rows(ops, max(_FEW_ROWS, _FEW_PER_COLUMN * width), order)
    more = problem.first_rows(ops, max(_MORE_ROWS, _MORE_PER_COLUMN * width), order)
    steady = _by_absolute_errors(ops, more)
    found = _from_random_starts(ops, few, steady[:, :1, :], seed)
    # The steady starts have seen levels that the few rows may lack. The last is the median.
    starts = [_unlike(ops, found, problem), steady, ops.xp.zeros_like(steady[:, :1, :])]
    best = _improved(ops, more, ops.xp.concat(starts, axis=1), _MORE_STEPS)
    best = _best(ops, best, _FINALISTS if more.rows.y.shape[1] == length else 1)
    first = _best(ops, _settled(ops, problem, best, for_scale=True)[0], 1)
    last, converged = _settled(ops, problem, first, for_scale=False)
    of_last, of_first = (problem.rows.residuals(each.coef)[:, 0, :] for each in (last, first))
    return Estimate(of_last, of_first, first.scale[:, 0], converged[:, 0])


def _starts(width: int) -> int:
    if width > _WIDE:
        return max(_MOST_STARTS * _WIDE**2 // width**2, _FEWEST_STARTS)
    return min(max(int(_CLEAN_STARTS / _CLEAN_SHARE**width), _USUAL_STARTS), _MOST_STARTS)


def _by_absolute_errors(ops: Ops, problem: Problem) -> Array:
    """(B, 2, m): near the fit of least absolute errors, and the same almost without remote rows.

    These need no luck with factors, and no bad response can pull them far.
    """
    xp, rows = ops.xp, problem.rows
    is_used = rows.copies[:, None, :] > 0
    deviations = abs(rows.basis.mT - middle(ops, rows.basis.mT, is_used)[..., None])
    spread = middle(ops, deviations, is_used)[..., None]
    deviations = deviations / xp.where(
        spread > ops.eps * xp.max(spread, axis=1, keepdims=True), spread, xp.inf
    )
    remoteness = xp.sum(deviations**2, axis=1, keepdims=True)
    usual = middle(ops, remoteness, is_used)[..., None] + ops.tiny
    trust = usual / xp.maximum(remoteness, usual)
    trust = xp.concat([xp.sqrt(xp.sqrt(trust)), trust**4 + ops.eps**0.5], axis=1)

    def step(_: Any, coef: Array) -> Array:
        residuals = rows.residuals(coef)
        small = middle(ops, abs(residuals), is_used) / 4 + problem.least[:, None]
        weights = trust / xp.maximum(abs(residuals), small[..., None])
        return coef + change(ops, *normal_equations(ops, rows, weights, residuals))

    return ops.repeat(_MEDIAN_STEPS, step, ops.full((trust.shape[0], 2, rows.basis.shape[2]), 0.0))


def _from_random_starts(ops: Ops, problem: Problem, steady: Array, seed: Array) -> _Candidates:
    """Fits through about m rows each. What those leave open, as of a level, is as in `steady`."""
    xp, rows, (size, length, width) = ops.xp, problem.rows, problem.rows.basis.shape
    drawn = width + width**2 // (2 * length)  # Some are drawn twice.
    present = xp.sum(ops.real(rows.copies > 0), axis=1)[:, None, None]
    products = outer_products(ops, rows) if _starts(width) > width else None

    def kernel(_: Array | None, numbers: Array) -> tuple[_Candidates, None]:
        places = xp.astype(stream.uniform(ops, seed, numbers + 1, drawn) * present, ops.integer)
        basis, y, _ = rows.at(ops, places)
        left = y[..., None] - basis @ steady[..., None]
        coef = steady + change(ops, basis.mT @ basis, (basis.mT @ left)[..., 0])
        coef, scale = _improved(ops, problem, coef, _FIRST_STEPS, products)
        return _Candidates(xp.moveaxis(coef, 1, 0), scale.T), None

    each = max(ops.chain_cells // (3 * size * length), _FEWEST_STARTS)
    found, _ = ops.blocks(kernel, None, ops.arange(_starts(width)), size=each)
    return _Candidates(xp.moveaxis(found.coef, 0, 1), found.scale.T)


def _improved(
    ops: Ops, problem: Problem, coef: Array, steps: int, products: Array | None = None
) -> _Candidates:
    xp, rows, goal, least = ops.xp, problem.rows, problem.goal(ops), problem.least[:, None]

    def rescaled(residuals: Array, scale: Array) -> Array:
        for _ in range(2):
            sums = loss_sums(ops, residuals, rows.copies, scale)
            scale = xp.maximum(better_scale(ops, scale, sums, goal), least)
        return scale

    def step(_: Any, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        coef, residuals, scale = state
        weights = weights_of(ops, residuals, FOR_SCALE * scale)
        coef = coef + change(ops, *normal_equations(ops, rows, weights, residuals, products))
        residuals = rows.residuals(coef)
        return coef, residuals, rescaled(residuals, scale)

    residuals = rows.residuals(coef)
    scale = _MEDIAN_TO_SCALE * middle(ops, abs(residuals), rows.copies[:, None, :] > 0) + least
    coef, _, scale = ops.repeat(steps, step, (coef, residuals, rescaled(residuals, scale)))
    return _Candidates(coef, scale)


def _unlike(ops: Ops, found: _Candidates, problem: Problem) -> Array:
    """The coefficients of the best few, and of the best that are far from all those before.

    Most starts end near one minimum, which need not be the lowest.
    """
    xp, best = ops.xp, _best(ops, found, _SURVIVORS // 2)
    rows = xp.sum(problem.rows.copies, axis=1)[:, None]
    near = _APART**2 * rows * best.scale[:, :1] ** 2
    kept, last, scale = [best.coef], best.coef[:, :1, :], found.scale
    for _ in range(_SURVIVORS // 2):
        scale = xp.where(xp.sum((found.coef - last) ** 2, axis=2) < near, xp.inf, scale)
        last = ops.pick(found.coef, xp.argmin(scale, axis=1))[:, None, :]
        kept.append(last)
    return xp.concat(kept, axis=1)


def _best(ops: Ops, found: _Candidates, count: int) -> _Candidates:
    xp = ops.xp
    places = xp.argsort(found.scale, axis=1, stable=True)[:, : min(count, found.scale.shape[1])]
    coef = xp.take_along_axis(found.coef, places[:, :, None], axis=1)
    return _Candidates(coef, xp.take_along_axis(found.scale, places, axis=1))


def _settled(
    ops: Ops, problem: Problem, start: _Candidates, *, for_scale: bool
) -> tuple[_Candidates, Array]:
    """Steps on all the rows: to the least scale, or with the scale held. Also which converged."""
    xp, goal, least = ops.xp, problem.goal(ops), problem.least[:, None]
    size, _, width = problem.rows.basis.shape
    by_row = Rows(xp.permute_dims(problem.rows.basis, (1, 0, 2)), *(a.T for a in problem.rows[1:]))
    length = max(ops.block_cells // (size * start.scale.shape[1] * width), 4 * width)
    reach, stretch = (FOR_SCALE, _SCALE_STRETCH) if for_scale else (FOR_FIT, _FIT_STRETCH)
    settled = _SCALE_SETTLED if for_scale else _FIT_SETTLED[ops.bits]

    def step(_: Any, state: tuple[_Candidates, Array]) -> tuple[_Candidates, Array]:
        (coef, scale), is_done = state

        def kernel(live: Array | None, block: Rows) -> tuple[None, Any]:
            copies = block.copies.T if live is None else block.copies.T * live
            rows = Rows(xp.permute_dims(block.basis, (1, 0, 2)), block.y.T, copies)
            residuals = rows.residuals(coef)
            weights = weights_of(ops, residuals, reach * scale)
            sums = loss_sums(ops, residuals, copies, scale) if for_scale else None
            return None, (normal_equations(ops, rows, weights, residuals), sums)

        (grams, right), sums = ops.blocks(kernel, None, by_row, size=length)[1]
        move = change(ops, grams, right)
        better = xp.maximum(better_scale(ops, scale, sums, goal), least) if for_scale else scale
        # An exact fit is reached in one step, which must not be overshot.
        move = move * xp.where(better > 0.6 * scale, stretch, xp.ones_like(scale))[..., None]
        moved = xp.sqrt(abs(xp.vecdot(move, right)) / goal[:, None]) + abs(better - scale)
        # One that is done stands still, so that its answer ignores its batch.
        coef = xp.where(is_done[..., None], coef, coef + move)
        is_small = ~(moved > settled * scale + least)
        return _Candidates(coef, xp.where(is_done, scale, better)), is_done | is_small

    state = start, xp.zeros_like(start.scale, dtype=xp.bool)
    return ops.loop(lambda state: ~xp.all(state[1]), step, state, _MOST_STEPS)
