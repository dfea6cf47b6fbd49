"""y-scrambling: how good the whole procedure looks on responses that are in a random order."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of, stream
from regx._backend.ops import Arrays, Tick
from regx._backend.options import whole, within_memory
from regx._backend.tree import static
from regx._display import Description, Table, progress_bar, to_frame
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._model.fit import Fit
from regx._model.procedure import Procedure, base_of
from regx._model.refit import own_errors, repeat
from regx._model.result import Result, blank
from regx._model.sample import Sample
from regx._model.statistics import ratio
from regx._resampling.replay import Replay, replay_of


class Scramble(Result):
    """The R² and leave-one-out Q² of the final fit, for each permutation of the response."""

    FIELDS: ClassVar = ("p_value", "observed_r2", "observed_q2", "seed", "procedure", "r2", "q2")

    r2: Array
    q2: Array
    observed_r2: Array
    observed_q2: Array
    p_value: Array  #: (1 + the number with a Q² at least as high)/(permutations + 1)
    seed_words: Array
    used: Array  #: the rows of positive weight, which are those that are permuted
    procedure: str | None = static()

    @property
    def ops(self) -> Ops:
        return ops_of(self.r2)

    @property
    def seed(self) -> int:
        return stream.seed_number(self.ops, self.seed_words)

    def orders(self, start: int = 0, stop: int | None = None) -> Array:
        """(permutations, n): permutation b used the response `y[orders()[b]]`."""
        ops, chosen = self.ops, range(self.r2.shape[0])[start:stop]
        within_memory("these orders", 24 * len(chosen) * self.used.shape[0], ops.memory())
        with ops.scope():
            return ops.run(
                _orders, self.seed_words, ops.arange(len(chosen)) + chosen.start, self.used
            )

    def to_frame(self) -> Any:
        """Each permutation's R² and Q²."""
        host = self._single()
        return to_frame(Table("permutation", range(len(host.r2)), {"r2": host.r2, "q2": host.q2}))

    def _notes(self) -> list[str]:
        if np.isnan(self.p_value):
            return ["The model's own Q² is undefined, as with a leverage of 1, so there is no p."]
        notes = [
            "The model predicts better than those made from scrambled responses."
            if self.p_value <= 0.05
            else "Scrambled responses often give as good a model, so this one may be chance."
        ]
        if undefined := np.isnan(self.q2).sum():
            notes.append(f"Q² is undefined for {undefined:,} permutations, which count as lower.")
        return notes

    def _describe(self) -> Description:
        def summary(observed: Any, values: Any) -> list[Any]:
            values = values[np.isfinite(values)]
            return [
                observed,
                *(np.quantile(values, [0.5, 0.95, 1]) if len(values) else [np.nan] * 3),
            ]

        columns = {
            "R²": summary(self.observed_r2, self.r2),
            "Q²": summary(self.observed_q2, self.q2),
        }
        table = Table("", ["observed", "scrambled: median", "95th percentile", "highest"], columns)
        title = (
            f"y-scrambling{f' of {self.procedure}' if self.procedure else ''}: "
            f"{len(self.r2):,} permutations, seed {self.seed}"
        )
        return Description(title, table, {"p": self.p_value}, self.notes)


def scramble(
    model: Fit | Procedure,
    permutations: int = 1000,
    *,
    seed: Any = 0,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Any = None,
) -> Scramble:
    """Permute the response, repeat the whole procedure, and compare the final fits' own Q².

    Weights stay with their rows of X. The options are those of `validate`.

    Examples:
        >>> best = regx.select(regx.fit("y ~ .", regx.example("hospital")))
        >>> float(regx.scramble(best, 999).p_value)
        0.001
    """
    fit, total = base_of(model), whole("permutations", permutations, 1)
    ops, (rows, width) = fit.ops.across(mesh), fit.factor.basis.shape
    within_memory(f"{total:,} permutations", 64 * total, ops.memory())
    procedure = model._steps_taken() if isinstance(model, Procedure) else None
    extra = 2 * rows * width * (isinstance(model, Procedure) and model._columns() is not None)
    replay, given = replay_of(model, total + 1, batch, reweighted=False, extra=extra)
    with ops.scope():
        words = stream.seed_words(ops, seed)
    parts = model.status, fit.factor, fit.counts, fit.has_constant, words, given
    with progress_bar("Scrambling", total + 1, ops, progress) as tick:
        values = ops.run(_scramble, *parts, total=total, replay=replay, tick=tick)
    return Scramble(model.status, **values, seed_words=words, procedure=procedure)


def _orders(ops: Ops, seed: Array, members: Array, used: Array, every: bool = False) -> Array:
    """Unless `every` row is used, the others stay where they are."""
    xp, rows = ops.xp, used.shape[0]
    order = xp.astype(stream.permutation(ops, seed, members, rows), ops.integer)
    if every:
        return order
    idle = xp.astype(~used, xp.int8)
    drawn = xp.reshape(xp.take(idle, xp.reshape(order, (-1,))), order.shape)
    order = xp.take_along_axis(order, xp.argsort(drawn, axis=1, stable=True), axis=1)
    order = xp.take(order, xp.argsort(xp.argsort(idle, stable=True)), axis=1)
    return xp.where(used, order, ops.arange(rows))


def _scramble(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    has_constant: Array,
    seed: Array,
    given: tuple[Any, ...],
    *,
    total: int,
    replay: Replay,
    tick: Tick | None,
) -> dict[str, Array]:
    xp, frame = ops.xp, replay.frame(ops, factor, counts)
    used, y = frame.weights > 0, factor.data[:, -1] + 0

    def kernel(_: Array | None, members: Array) -> tuple[Arrays, Arrays]:
        # The last member is the response as it is, so that it is scored in just the same way.
        order = _orders(ops, seed, members, used, factor.weights is None)
        response = xp.reshape(xp.take(y, xp.reshape(order, (-1,))), order.shape)
        response = xp.where(members[:, None] == total, y, response)
        refit = repeat(Sample(frame, None, response), replay.steps, given)
        mean = ops.real(has_constant) * (refit.sample.y @ frame.weights) / factor.total
        tss = (refit.sample.y - mean[:, None]) ** 2 @ frame.weights
        tss = xp.where(refit.failed | (tss <= (ops.eps * mean) ** 2 * 100 * factor.total), 0.0, tss)
        return tuple(1 - ratio(ops, errors, tss) for errors in own_errors(refit)), ()

    found, _ = replay.over(ops, kernel, total + 1, tick)
    r2, q2 = (xp.where(xp.isfinite(a), a, xp.nan) + blank(ops, status) for a in found)
    r2 = xp.where(abs(r2) < 16 * ops.eps, 0.0, r2)  # That of the intercept alone
    as_high = xp.sum(ops.real(q2 >= q2[-1] - LIMITS[ops.bits].tie * (1 - q2[-1])))
    return {
        **{"r2": r2[:-1], "q2": q2[:-1], "observed_r2": r2[-1], "observed_q2": q2[-1]},
        **{"p_value": as_high / (total + 1) + 0 * q2[-1], "used": used},
    }
