"""Held-out errors of a plain fit, by its own fast routes. `of_learner.py` has the general one."""

from functools import partial
from typing import Any

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._linalg.deletion import delete_rows
from regx._linalg.factor import Factor
from regx._linalg.reweight import Correction
from regx._linalg.rows import Augmented, weigh
from regx._resampling.engine import Engine
from regx._resampling.loop import Collected, Draw, HeldErrors, Resamples, RowSums, add_up
from regx._resampling.plan import to_score
from regx._resampling.schemes import Bootstrap, LeaveOneOut
from regx._validation import crossed_folds
from regx._validation.tally import ResampleSums, Tally


def tally(
    ops: Ops,
    factor: Factor,
    copies: Array,
    resamples: Resamples,
    intercept: bool,
    tick: Tick | None,
) -> Tally:
    """`copies` is how many rows each row stands for: 0 if it takes no part."""
    engine, scheme = Engine(ops, factor, resamples, intercept), resamples.plan.scheme
    if isinstance(scheme, LeaveOneOut) and resamples.draws.unit is None:
        return _each_row(engine, copies)
    if resamples.batches.crossed and (
        quick := crossed_folds.tally(engine, copies, resamples, tick)
    ):
        return quick
    if resamples.batches.rounds:
        kernel = partial(_of_folds, engine, copies)
    else:
        scorer = _Scorer(engine, copies, grouped=resamples.draws.unit is not None)
        kernel = scorer.in_blocks if resamples.batches.fills_memory else scorer.at_once  # type: ignore[assignment]
    found = resamples.each_batch(ops, kernel, tick)
    return Tally(found.by_resample, *found.by_row)


def _each_row(engine: Engine, copies: Array) -> Tally:
    """Leave-one-out, in closed form."""
    ops, factor = engine.ops, engine.factor
    deletion = delete_rows(ops, factor, factor.design.weights)

    def carefully(rows: Array) -> tuple[Array, Array]:
        refits = engine.refit(ops.real(rows[:, None] != ops.arange(copies.shape[0])))
        return ops.pick(refits.residuals, rows), ops.pick(refits.predictable, rows)

    residuals, predictable = ops.redo(
        deletion.delicate & engine.sound,
        carefully,
        (deletion.residual, ~deletion.alone),
        size=engine.batches.careful_size,
        most=2 * factor.design.basis.shape[1] + 4,  # As the leverages add up to the rank.
    )
    return tally_rows(ops, factor, copies, residuals, predictable)


def tally_rows(
    ops: Ops, factor: Factor, copies: Array, residuals: Array, predictable: Array
) -> Tally:
    """Where each row is held out once, alone."""
    weights = copies if factor.design.weights is None else factor.design.weights
    times, squares = ops.real(predictable), residuals**2
    by_resample = ResampleSums(weights * squares, copies * times, copies * (1 - times))
    return Tally(by_resample, RowSums(times, residuals, squares))


def _of_folds(engine: Engine, copies: Array, draw: Draw) -> Collected:
    ops, xp, held, length = engine.ops, engine.ops.xp, draw.held, engine.plan.rows
    correction, residuals = engine.solve_folds(held)

    def carefully(members: Array) -> HeldErrors:
        refits, rows = engine.refit(engine.counts(draw, members)), ops.take(held, members)
        rows, found = (
            xp.where(rows < length, rows, 0),
            (ops.real(refits.predictable), refits.residuals),
        )
        return HeldErrors(*(xp.take_along_axis(each, rows, axis=1) for each in found))

    errors = HeldErrors(ops.full(held.shape, 1.0), residuals)
    size = engine.batches.careful_size
    errors = ops.redo(engine.suspects(correction), carefully, errors, size=size)
    if (weights := engine.factor.design.weights) is None:
        weights = copies = ops.real(held < length)
    else:
        weights, copies = engine.of_folds((weights, copies), held)
    error, scored = xp.vecdot(errors.residuals**2, weights), xp.vecdot(errors.scored, copies)
    return Collected(ResampleSums(error, scored, xp.sum(copies, axis=1) - scored), (errors,))


class _Scorer:
    """For resamples that come as counts."""

    def __init__(self, engine: Engine, copies: Array, grouped: bool) -> None:
        self.engine, self.ops, self.copies = engine, engine.ops, copies
        own, scheme = engine.factor.design.weights, engine.plan.scheme
        self.weights, self.n = copies if own is None else own, engine.ops.xp.sum(copies)
        self.is_bootstrap = isinstance(scheme, Bootstrap)
        self.draws_n = own is None and not grouped and type(scheme) is Bootstrap

    def at_once(self, draw: Draw) -> Collected:
        engine, ops, xp, copies = self.engine, self.ops, self.ops.xp, self.copies
        counts, asked = ops.real(draw.counts), to_score(ops, draw.counts, draw.scored)
        correction, drawn = engine.solve(counts), None
        if self.is_bootstrap:
            drawn = self._at_least_one(self.n if self.draws_n else counts @ copies, correction)

        def carefully(members: Array) -> tuple[Array, Array, Array, Array | None]:
            own, wanted, size = ops.take((counts, asked, drawn), members)
            refits, optimism = engine.refit(own), None
            if self.is_bootstrap:
                squares = refits.residuals**2 * self.weights
                known = ops.real(refits.predictable) @ copies
                overall = xp.sum(squares, axis=1) / xp.where(known > 0, known, 1.0)
                optimism = overall - xp.vecdot(own, squares) / size
            unscored = ops.real(wanted & ~refits.predictable) @ copies
            return refits.residuals, wanted & refits.predictable, unscored, optimism

        none = ops.full(counts.shape[0], 0.0)
        residuals, scored, unscored, optimism = ops.redo(
            engine.suspects(correction),
            carefully,
            (engine.residuals(correction), asked, none, self._optimism(correction, drawn)),
            size=engine.batches.careful_size,
        )
        by_row, error, scored = self._sums(draw.live, residuals, scored, self.weights, copies)
        return Collected(ResampleSums(error, scored, unscored, optimism), (by_row,))

    def in_blocks(self, draw: Draw) -> Collected:
        """Too few resamples fit whole to share the rows' products, so the rows go in blocks."""
        engine, ops, size = self.engine, self.ops, draw.counts.shape[0]
        correction = engine.solve_compact(draw.counts)

        def of_rows(
            live: Array | None, rows: Augmented, own: tuple[Array, Array], *each: Array
        ) -> Any:
            weights, copies = (weigh(array, live) for array in each)
            residuals, asked = engine.residuals(correction, rows), to_score(ops, own[0], own[1]).T
            by_row, error, scored = self._sums(draw.live, residuals, asked, weights, copies)
            counted = self.is_bootstrap and not self.draws_n
            return by_row, (error, scored, copies @ ops.real(own[0]) if counted else None)

        def usual() -> Collected:
            own = draw.counts.T, None if draw.scored is None else draw.scored.T
            arrays = engine.rows, own, self.weights, self.copies
            length = max(ops.block_cells // size, 1)
            by_row, (error, scored, drawn) = ops.blocks(of_rows, None, *arrays, size=length)
            if self.is_bootstrap:
                drawn = self._at_least_one(self.n if self.draws_n else drawn, correction)
            sums = ResampleSums(
                error, scored, ops.full(size, 0.0), self._optimism(correction, drawn)
            )
            return Collected(sums, (by_row,))

        def of_few(live: Array | None, counts: Array, scored: Array | None) -> tuple[Any, Any]:
            found = self.at_once(Draw(live, counts, scored))
            return found.by_resample, found.by_row

        def carefully() -> Collected:
            few = engine.batches.careful_size
            return Collected(*ops.blocks(of_few, draw.live, draw.counts, draw.scored, size=few))

        return ops.rarely(ops.xp.any(engine.suspects(correction)), carefully, usual)

    def _at_least_one(self, drawn: Array, correction: Correction) -> Array:
        xp = self.ops.xp
        return xp.broadcast_to(xp.where(drawn > 0, drawn, 1.0), correction.rss.shape)

    def _optimism(self, correction: Correction, drawn: Array | None) -> Array | None:
        """On all the rows, a refit's RSS is the fit's plus ‖δ‖²."""
        if drawn is None:
            return None
        shift, rss = correction.shift, self.engine.factor.response.rss
        return (rss + self.ops.xp.vecdot(shift, shift)) / self.n - correction.rss / drawn

    def _sums(
        self, live: Array | None, residuals: Array, scored: Array, weights: Array, copies: Array
    ) -> tuple[RowSums, Array, Array]:
        """By row; and for each resample its error, and the number scored."""
        ops, mask = self.ops, self.ops.real(scored)
        residuals, squares = ops.fused(_masked, residuals, mask)
        by_row = RowSums(*(add_up(ops, live, array) for array in (mask, residuals, squares)))
        return by_row, squares @ weights, mask @ copies


def _masked(residuals: Array, mask: Array) -> tuple[Array, Array]:
    residuals *= mask
    return residuals, residuals * residuals
