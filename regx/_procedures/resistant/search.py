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
# Reweighting takes steps that are too short, and any multiple below 2 still goes downhill.
_STRETCH = 1.5
# A search ends when the fitted values move by less than these shares of the scale. The scale's own
# error is about the square of the first.
_SCALE_SETTLED, _FIT_SETTLED = 3e-4, {64: 1e-8, 32: 1e-4}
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
    few = problem.at_most(ops, max(_FEW_ROWS, _FEW_PER_COLUMN * width), order)
    more = problem.at_most(ops, max(_MORE_ROWS, _MORE_PER_COLUMN * width), order)
    steady = _by_absolute_errors(ops, more)
    starts = ops.xp.concat([steady, _through_few_rows(ops, few, steady, seed)], axis=1)
    best = _best(ops, _improved(ops, few, starts, _FIRST_STEPS), _SURVIVORS)
    # The steady start has seen levels that the few rows may lack.
    best = _improved(ops, more, ops.xp.concat([best.coef, steady], axis=1), _MORE_STEPS)
    best = _best(ops, best, _FINALISTS if more.rows.y.shape[1] == length else 1)
    first = _best(ops, _settled(ops, problem, best, for_scale=True)[0], 1)
    last, converged = _settled(ops, problem, first, for_scale=False)
    residuals = (problem.rows.residuals(each.coef)[:, 0, :] for each in (last, first))
    return Estimate(*residuals, first.scale[:, 0], converged[:, 0])


def _starts(width: int) -> int:
    if width > _WIDE:
        return max(_MOST_STARTS * _WIDE**2 // width**2, _FEWEST_STARTS)
    return min(max(int(_CLEAN_STARTS / _CLEAN_SHARE**width), _USUAL_STARTS), _MOST_STARTS)


def _by_absolute_errors(ops: Ops, problem: Problem) -> Array:
    """(B, 1, m): near the fit of least absolute errors, with less weight for remote rows.

    It needs no luck with factors, and no bad response can pull it far.
    """
    xp, rows = ops.xp, problem.rows
    is_used = rows.copies[:, None, :] > 0
    remoteness = xp.vecdot(rows.basis, rows.basis)[:, None, :]
    usual = middle(ops, remoteness, is_used)[..., None] + ops.tiny
    trust = usual / xp.maximum(remoteness, usual)

    def step(_: Any, coef: Array) -> Array:
        residuals = rows.residuals(coef)
        small = middle(ops, abs(residuals), is_used) / 4 + problem.least[:, None]
        weights = trust / xp.maximum(abs(residuals), small[..., None])
        return coef + change(ops, *normal_equations(ops, rows, weights, residuals))

    return ops.repeat(_MEDIAN_STEPS, step, xp.zeros_like(rows.basis[:, :1, :]))


def _through_few_rows(ops: Ops, problem: Problem, steady: Array, seed: Array) -> Array:
    """Fits through m random rows each. What those leave open, as of a level, is as in `steady`."""
    xp, rows, (size, length, width) = ops.xp, problem.rows, problem.rows.basis.shape
    count, chosen = _starts(width), min(width, length)
    keys = stream.permutation(ops, seed, ops.arange(count) + 1, length)[None, ...]
    keys = xp.reshape(xp.where(rows.copies[:, None, :] > 0, keys, length), (-1, length))
    drawn = xp.reshape(ops.real(keys <= ops.kth_smallest(keys, chosen - 1)), (size, count, length))
    return steady + change(ops, *normal_equations(ops, rows, drawn, rows.residuals(steady)))


def _improved(ops: Ops, problem: Problem, coef: Array, steps: int) -> _Candidates:
    xp, rows, goal, least = ops.xp, problem.rows, problem.goal(ops), problem.least[:, None]

    def rescaled(residuals: Array, scale: Array) -> Array:
        for _ in range(2):
            sums = loss_sums(ops, residuals, rows.copies, scale)
            scale = xp.maximum(better_scale(ops, scale, sums, goal), least)
        return scale

    def step(_: Any, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        coef, residuals, scale = state
        weights = weights_of(ops, residuals, FOR_SCALE * scale)
        coef = coef + change(ops, *normal_equations(ops, rows, weights, residuals))
        residuals = rows.residuals(coef)
        return coef, residuals, rescaled(residuals, scale)

    residuals = rows.residuals(coef)
    scale = _MEDIAN_TO_SCALE * middle(ops, abs(residuals), rows.copies[:, None, :] > 0) + least
    coef, _, scale = ops.repeat(steps, step, (coef, residuals, rescaled(residuals, scale)))
    return _Candidates(coef, scale)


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
    length = max(ops.chain_cells // (size * start.scale.shape[1] * width), 4 * width)
    reach, stretch = (FOR_SCALE, _STRETCH) if for_scale else (FOR_FIT, 1.0)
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
