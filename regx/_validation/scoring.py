"""Held-out errors, added up by resample and by row. There is one route for each kind of plan."""

from functools import partial
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays, Tick
from regx._linalg.deletion import delete_rows
from regx._linalg.factor import Factor
from regx._linalg.reweight import Correction
from regx._linalg.rows import weigh
from regx._resampling.engine import Engine, Method, gather
from regx._resampling.plan import Draws, Plan, draw, draw_compactly, held_out, in_fold_order
from regx._resampling.schemes import Bootstrap, LeaveOneOut


class Tally(NamedTuple):
    # By resample
    error: Array  # the weighted sum of squared errors
    scored: Array  # the number of predictions in it
    unscored: Array  # held-out rows that it could not predict
    optimism: Array  # its MSE on all rows minus that on its own
    # By row, over the resamples that scored it
    times: Array
    residuals: Array
    squares: Array


def tally(
    ops: Ops,
    factor: Factor,
    copies: Array,
    draws: Draws,
    plan: Plan,
    method: Method,
    tick: Tick | None,
) -> Tally:
    """`copies` is how many rows each row stands for: 0 if it takes no part."""
    engine = Engine(ops, factor, method)
    weights = copies if factor.weights is None else factor.weights
    if isinstance(plan.scheme, LeaveOneOut) and draws.unit is None:
        return _each_row(engine, copies)
    if method.by_folds:
        return _each_fold(engine, weights, copies, draws, plan, tick)
    return _each_count(engine, weights, copies, draws, plan, tick)


def _each_row(engine: Engine, copies: Array) -> Tally:
    ops, xp, factor = engine.ops, engine.ops.xp, engine.factor
    deletion = delete_rows(ops, factor, factor.weights)

    def carefully(members: Array) -> Arrays:
        own = members[:, None] == ops.arange(copies.shape[0])
        refits = engine.refit(ops.real(~own))
        return xp.sum(xp.where(own, refits.residuals, 0.0), axis=1), xp.any(
            own & refits.predictable, axis=1
        )

    residuals, predictable = ops.redo(
        deletion.delicate & engine.sound,
        carefully,
        (deletion.residual, ~deletion.alone),
        size=engine.method.careful_batch,
        most=2 * factor.basis.shape[1] + 2,
    )
    return tally_rows(ops, factor, copies, residuals, predictable)


def tally_rows(
    ops: Ops, factor: Factor, copies: Array, residuals: Array, predictable: Array
) -> Tally:
    """Where each row is held out once, alone."""
    weights = copies if factor.weights is None else factor.weights
    times, squares = ops.real(predictable), residuals**2
    return Tally(
        weights * squares,
        copies * times,
        copies * (1 - times),
        0 * times,
        times,
        residuals,
        squares,
    )


def _each_fold(
    engine: Engine, weights: Array, copies: Array, draws: Draws, plan: Plan, tick: Tick | None
) -> Tally:
    ops, xp, method = engine.ops, engine.ops.xp, engine.method
    folds = method.stride

    def score(held: Array) -> Arrays:
        residuals, correction = engine.solve_folds(plan, held)

        def carefully(members: Array) -> Arrays:
            rows = xp.take(held, members, axis=0)
            refits = engine.refit(engine.fold_counts(rows))
            rows = xp.where(rows < plan.rows, rows, 0)
            return tuple(xp.take_along_axis(array, rows, axis=1) for array in refits[1:])

        residuals, predictable = ops.redo(
            engine.suspects(correction),
            carefully,
            (residuals, ops.full(held.shape, True, xp.bool)),
            size=method.careful_batch,
        )
        mask = ops.real(predictable)
        if engine.factor.weights is None:
            held_weights = held_copies = ops.real(held < plan.rows)
        else:
            held_weights, held_copies = (gather(ops, a, held, plan) for a in (weights, copies))
        error, scored = xp.vecdot(residuals**2, held_weights), xp.vecdot(mask, held_copies)
        return error, scored, xp.sum(held_copies, axis=1) - scored, held, mask, residuals

    def kernel(live: Array | None, rounds: Array) -> tuple[Arrays, Arrays]:
        shape = rounds.shape[0], -1
        parts = list(zip(*map(score, held_out(ops, plan, draws, rounds)), strict=True))
        by_fold = tuple(xp.reshape(in_fold_order(ops, draws, part), shape) for part in parts[:3])
        order, *found = (
            xp.concat([xp.reshape(a, shape) for a in part], axis=1) for part in parts[3:]
        )
        mask, residuals = (ops.unpermute(array, order, plan.rows) for array in found)
        return by_fold, tuple(add_up(ops, live, a) for a in (mask, residuals, residuals**2))

    by_fold, by_row = ops.over_resamples(
        kernel, plan.total // folds, max(method.batch // folds, 1), tick
    )
    error, scored, unscored = (xp.reshape(a, (-1,)) for a in by_fold)
    return Tally(error, scored, unscored, 0 * error, *by_row)


def _each_count(
    engine: Engine, weights: Array, copies: Array, draws: Draws, plan: Plan, tick: Tick | None
) -> Tally:
    ops, xp, factor, method = engine.ops, engine.ops.xp, engine.factor, engine.method
    n = xp.sum(copies)
    plain = factor.weights is None and draws.unit is None and type(plan.scheme) is Bootstrap
    # Only a bootstrap reports optimism, and a plain one draws n rows.
    draws_n = plain or not isinstance(plan.scheme, Bootstrap)

    def optimism_of(correction: Correction, drawn: Array) -> tuple[Array, Array]:
        shift = correction.direction[:, :-1]
        drawn = xp.broadcast_to(xp.where(drawn > 0, drawn, 1.0), correction.rss.shape)
        return (factor.rss + xp.vecdot(shift, shift)) / n - correction.rss / drawn, drawn

    def score(live: Array | None, residuals: Array, scored: Array, *each: Array) -> Any:
        """By row, and by resample. `each` is the rows' weights and copies."""
        mask = ops.real(scored)
        residuals, squares = ops.fused(_masked, residuals, mask)
        by_row = tuple(add_up(ops, live, array) for array in (mask, residuals, squares))
        return by_row, (squares @ each[0], mask @ each[1])

    def whole(live: Array | None, resamples: Array) -> tuple[Arrays, Arrays]:
        counts, asked = draw(ops, plan, draws, resamples)
        correction = engine.solve(counts)
        optimism, drawn = optimism_of(correction, n if draws_n else counts @ copies)

        def carefully(members: Array) -> Arrays:
            own, wanted, size = (xp.take(a, members, axis=0) for a in (counts, asked, drawn))
            refits = engine.refit(own)
            squares, known = refits.residuals**2 * weights, ops.real(refits.predictable) @ copies
            overall = xp.sum(squares, axis=1) / xp.where(known > 0, known, 1.0)
            return (
                refits.residuals,
                wanted & refits.predictable,
                ops.real(wanted & ~refits.predictable) @ copies,
                overall - xp.vecdot(own, squares) / size,
            )

        residuals, scored, unscored, optimism = ops.redo(
            engine.suspects(correction),
            carefully,
            (correction.direction @ factor.basis.T, asked, 0 * drawn, optimism),
            size=engine.method.careful_batch,
        )
        by_row, errors = score(live, residuals, scored, weights, copies)
        return (*errors, unscored, optimism), by_row

    def in_blocks(live: Array | None, resamples: Array) -> tuple[Arrays, Arrays]:
        """Too few resamples fit whole to share the rows' products, so the rows go in blocks."""
        counts, asked = draw_compactly(ops, plan, draws, resamples)
        correction = engine.solve_compact(counts)

        def kernel(
            own: Array | None, basis: Array, counts: Array, asked: Array, *each: Array
        ) -> Any:
            each = tuple(weigh(array, own) for array in each)
            by_row, errors = score(live, correction.direction @ basis.T, asked.T, *each)
            return by_row, (*errors, *(() if draws_n else (each[1] @ ops.real(counts),)))

        def usual() -> tuple[Arrays, Arrays]:
            arrays = factor.basis, counts.T, asked.T, weights, copies
            size = max(ops.block_cells // resamples.shape[0], 1)
            by_row, (error, scored, *drawn) = ops.blocks(kernel, None, *arrays, size=size)
            optimism, _ = optimism_of(correction, n if draws_n else drawn[0])
            return (error, scored, 0 * scored, optimism), by_row

        carefully = partial(ops.blocks, whole, live, resamples, size=max(method.batch // 2, 1))
        return ops.rarely(xp.any(engine.suspects(correction)), carefully, usual)

    if method.tall_batch:
        found = ops.one_at_a_time().over_resamples(in_blocks, plan.total, method.tall_batch, tick)
    else:
        found = ops.over_resamples(whole, plan.total, method.batch, tick)
    return Tally(*found[0], *found[1])


def _masked(residuals: Array, mask: Array) -> tuple[Array, Array]:
    residuals *= mask
    return residuals, residuals * residuals


def add_up(ops: Ops, live: Array | None, rows: Array) -> Array:
    return (ops.full(rows.shape[0], 1.0) if live is None else live) @ rows
