"""Held-out errors of a procedure that makes every choice afresh in each resample."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays, Tick
from regx._linalg import reweight
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh
from regx._model.lines import Line, linear, predictable
from regx._model.refit import Refit, Step, repeat
from regx._model.sample import Sample
from regx._resampling.plan import Draws, Plan, draw
from regx._resampling.replay import Replay
from regx._validation.scoring import Tally, add_up


class Repeated(NamedTuple):
    tallies: list[Tally]  # one for each variant
    choices: dict[str, Array]  # the first variant's, by resample; with "failed"
    #: For each size of a selection: the errors' sum, their number, and the resamples with it.
    by_size: Arrays


def tally_repeated(
    ops: Ops,
    factor: Factor,
    counts: Array | None,
    draws: Draws,
    variants: list[tuple[tuple[Step, ...], tuple[Any, ...]]],
    plan: Plan,
    replay: Replay,
    tick: Tick | None,
) -> Repeated:
    """The variants are steps with their arrays. They share the resamples and their factors."""
    frame, names = replay.frame(ops, factor, counts), list[str]()
    rows = frame.rows()

    def kernel(live: Array | None, resamples: Array) -> tuple[Arrays, Arrays]:
        drawn, asked = draw(ops, plan, draws, resamples)
        sample = Sample(frame, drawn)
        refits = [repeat(sample, *variant) for variant in variants]
        scores = [_score(refit, rows, asked) for refit in refits]
        choices = {**refits[0].choices, "failed": refits[0].failed}
        names[:] = choices
        by_size = _by_size(refits[0], rows, asked) if refits[0].by_size else ()
        return (
            (*(a for by_resample, _ in scores for a in by_resample), *choices.values()),
            tuple(
                add_up(ops, live, a)
                for a in (*(a for _, by_row in scores for a in by_row), *by_size)
            ),
        )

    joined, sums = ops.blocks(kernel, None, ops.arange(plan.total), size=replay.batch, tick=tick)
    count = len(variants)
    return Repeated(
        [Tally(*joined[4 * i : 4 * i + 4], *sums[3 * i : 3 * i + 3]) for i in range(count)],
        dict(zip(names, joined[4 * count :], strict=True)),
        sums[3 * count :],
    )


def _errors(refit: Refit, line: Line, rows: Array, y: Array) -> tuple[Array, Array]:
    """Residuals on y's own scale, 0 where there is no prediction; and where there is one."""
    ops, xp = refit.sample.ops, refit.sample.ops.xp
    residuals = y - refit.undo(linear(ops, rows, line))
    known = predictable(ops, refit.sample.frame.factor, rows, line) & xp.isfinite(residuals)
    known = known & ~xp.reshape(refit.failed, (-1,) + (1,) * (known.ndim - 1))
    return xp.where(known, residuals, 0.0), known


def _score(refit: Refit, rows: Array, asked: Array) -> tuple[Arrays, Arrays]:
    """A `Tally`'s parts by resample, and those by row before they are added up."""
    sample, frame = refit.sample, refit.sample.frame
    ops, xp = sample.ops, sample.ops.xp
    residuals, known = _errors(refit, refit.fitted_line(), rows, frame.factor.data[:, -1])
    squares, known, asked = residuals**2, ops.real(known), ops.real(asked)

    def mean(times: Array) -> Array:
        number = (times * known) @ frame.copies
        return (times * squares) @ frame.weights / xp.where(number > 0, number, 1.0)

    scored, held = asked * known, asked * squares
    by_resample = held @ frame.weights, scored @ frame.copies, (asked - scored) @ frame.copies
    optimism = xp.where(refit.failed, xp.nan, mean(1.0) - mean(sample.counts))
    return (*by_resample, optimism), (scored, asked * residuals, held)


def _by_size(refit: Refit, rows: Array, asked: Array) -> Arrays:
    assert refit.by_size is not None
    ops, xp, frame = refit.sample.ops, refit.sample.ops.xp, refit.sample.frame
    line, reached = refit.by_size()
    reached, (batch, sizes, _) = reached & ~refit.failed[:, None], line.coef.shape
    weights, copies = (ops.real(asked) * each for each in (frame.weights, frame.copies))

    def from_rows() -> Arrays:
        def kernel(
            live: Array | None, rows: Array, y: Array, *times: Array
        ) -> tuple[Arrays, Arrays]:
            weights, copies = (weigh(a, live).T[:, :, None] for a in times)
            residuals, known = _errors(refit, line, rows, y)
            return (), ((residuals**2 @ weights)[:, :, 0], (ops.real(known) @ copies)[:, :, 0])

        size = max(ops.block_cells // (batch * sizes), 64)
        return ops.blocks(
            kernel, None, rows, frame.factor.data[:, -1], weights.T, copies.T, size=size
        )[1]

    if "lam" in refit.choices or frame.pairs is None:
        sums = from_rows()
    else:
        # Each model's residuals are a combination of [Q e], so their squares are a quadratic form.
        columns = frame.in_basis()
        design = xp.reshape(line.coef, (batch * sizes, -1)) @ columns[:-1, :]
        along = xp.reshape(columns[-1, :] - design, (batch, sizes, -1))
        direction = xp.concat([along, ops.full((batch, sizes, 1), 1.0)], axis=2)
        gram = reweight.grams(ops, frame.factor.basis, weights, frame.pairs)
        errors, number = xp.vecdot(direction @ gram, direction), xp.sum(copies, axis=1)[:, None]
        whole = (xp.vecdot(along, along) + frame.factor.rss) * number / xp.sum(frame.copies)
        # It cancels beside a wild value, and is NaN for a model with an aliased column.
        doubted = xp.any(reached & ~(errors * LIMITS[ops.bits].inflation ** 1.5 >= whole))
        sums = ops.rarely(doubted, from_rows, lambda: (errors, number + 0 * errors))
    return *(xp.where(reached, a, 0.0) for a in sums), ops.real(reached)
