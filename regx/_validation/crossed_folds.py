"""Repeated folds of a large plain fit, for half the arithmetic.

Two rounds of k folds cross in k² cells. A fold's Gram matrix is the sum of its cells', so each row
is read once for both rounds. One more pass then predicts every row in every round. The cells' sizes
depend on the draw, so this route is for numpy alone.
"""

from itertools import pairwise
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._linalg.rows import Augmented, weigh
from regx._resampling.engine import Engine
from regx._resampling.loop import Resamples, RowSums
from regx._resampling.plan import held_out
from regx._validation.tally import ResampleSums, Tally


class _Rounds(NamedTuple):
    fold: Array  # (rounds, n) each row's
    shift: Array  # (rounds, k, m) δ
    suspect: Array  # (rounds, k), as are the others
    error: Array
    scored: Array


def tally(engine: Engine, copies: Array, resamples: Resamples, tick: Tick | None) -> Tally | None:
    """None if any fold needs the careful route."""
    ops, xp, plan = engine.ops, engine.ops.xp, resamples.plan
    rounds = plan.total // plan.folds

    def of_two(_: Array | None, numbers: Array) -> tuple[_Rounds, None]:
        (held,) = held_out(ops, plan, resamples.draws, numbers)
        return _solve(engine, copies, held), None

    found, _ = ops.blocks(of_two, None, ops.arange(rounds), size=2, tick=tick)
    if xp.any(found.suspect):
        return None
    shifts, firsts = xp.reshape(found.shift, (plan.total, -1)), plan.folds * ops.arange(rounds)
    ones = ops.full(rounds, 1.0)

    def of_rows(_: Array | None, rows: Augmented, fold: Array) -> tuple[Any, None]:
        places = fold + firsts + plan.total * ops.arange(fold.shape[0])[:, None]
        residuals = rows.y[:, None] - xp.take(rows.columns @ shifts.T, places)
        return (residuals @ ones, xp.vecdot(residuals, residuals)), None

    size = max(ops.chain_cells // plan.total, 1)
    by_row, _ = ops.blocks(of_rows, None, engine.rows, found.fold.T, size=size)
    error, scored = (xp.reshape(each, (-1,)) for each in (found.error, found.scored))
    by_resample = ResampleSums(error, scored, xp.zeros_like(scored))
    return Tally(by_resample, RowSums(ops.full(plan.rows, rounds), *by_row))


def _solve(engine: Engine, copies: Array, held: Array) -> _Rounds:
    """For one round or two, whose folds are padded lists of rows."""
    ops, xp, folds = engine.ops, engine.ops.xp, engine.plan.folds
    rounds = held.shape[0] // folds
    numbers = xp.tile(xp.repeat(ops.arange(folds, xp.uint8), held.shape[1]), (rounds, 1))
    fold = ops.unpermute(numbers, xp.reshape(held, (rounds, -1)), engine.plan.rows)
    grams = _grams(ops, engine.rows, engine.factor.design.weights, fold, folds)
    correction = engine.without(grams)
    # A fold's errors are [Q e][−δ 1]ᵀ. No term of their sum of squares is negative.
    along = xp.concat([-correction.shift, ops.full((held.shape[0], 1), 1.0)], axis=1)
    error = xp.vecdot(along, (grams @ along[:, :, None])[:, :, 0])
    scored = xp.sum(engine.of_folds(copies, held), axis=1)
    by_fold = correction.shift, engine.suspects(correction), error, scored
    return _Rounds(fold, *(xp.reshape(a, (rounds, folds, *a.shape[1:])) for a in by_fold))


def _grams(ops: Ops, rows: Augmented, weights: Array | None, fold: Array, folds: int) -> Array:
    """Of each fold's own rows, for the first round and then for the second, if there is one."""
    xp, (rounds, width) = ops.xp, (fold.shape[0], rows.shape[1])
    cell = fold[0, :] * folds + fold[-1, :]
    order = xp.argsort(cell, stable=True)
    edges = xp.searchsorted(xp.take(cell, order), ops.arange(folds**2 + 1, xp.uint8))
    residuals, weights = ops.take((rows.y, weights), order)
    grams, gram = ops.full((2, folds, width, width), 0.0), ops.full((width, width), 0.0)
    for number, (start, stop) in enumerate(pairwise(edges.tolist())):
        basis, e = rows.columns.take(order[start:stop], axis=0), residuals[start:stop]
        if weights is not None:
            basis, e = (weigh(each, xp.sqrt(weights[start:stop])) for each in (basis, e))
        gram[:-1, :-1], gram[-1, -1] = ops.cross(basis, basis), e @ e
        gram[-1, :-1] = gram[:-1, -1] = e @ basis
        grams[0, number // folds] += gram
        grams[1, number % folds] += gram
    return xp.reshape(grams[:rounds], (-1, width, width))
