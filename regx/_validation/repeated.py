"""Held-out errors of a procedure that makes every choice afresh in each resample."""

from itertools import islice
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays, Tick
from regx._linalg.factor import Factor
from regx._model.refit import Step, repeat
from regx._model.sample import Sample
from regx._resampling.plan import Draws, Plan, draw
from regx._resampling.replay import Replay
from regx._validation.predictors import Predictors, score, score_sizes, tally_of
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
        scores = [score(sample, Predictors.final(refit), rows, asked) for refit in refits]
        choices = {**refits[0].choices, "failed": refits[0].failed}
        names[:] = choices
        added = [array for _, by_row in scores for array in by_row]
        if (sized := Predictors.by_size(refits[0])) is not None:
            added += [*score_sizes(sample, sized, rows, asked), ops.real(sized.usable)]
        joined = *(array for by_resample, _ in scores for array in by_resample), *choices.values()
        return joined, tuple(add_up(ops, live, array) for array in added)

    joined, sums = map(iter, replay.over(ops, kernel, plan.total, tick))
    tallies = [tally_of(ops.xp, (*islice(joined, 7),), (*islice(sums, 3),)) for _ in variants]
    return Repeated(tallies, dict(zip(names, joined, strict=True)), tuple(sums))
