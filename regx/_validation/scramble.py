"""y-scrambling: how good the whole procedure looks on responses that are in a random order."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Mesh, Ops, Seed, ops_of, stream
from regx._backend.ops import Tick
from regx._backend.options import whole, within_memory
from regx._backend.tree import Tree, map_leaves, static
from regx._display import Description, Table, progress_bar, to_frame
from regx._learning.data import MemoryData
from regx._learning.driver import fit_resamples, plan_for_responses
from regx._learning.errors import failures, inner_errors, own_rss, total_squares
from regx._learning.fitted import Fitted, Step
from regx._learning.in_memory import MemorySets
from regx._learning.least_squares import LeastSquares
from regx._learning.pipeline import in_a_row
from regx._learning.procedure import Procedure, base_of, onward_of, pipeline_of, steps_taken
from regx._linalg.limits import LIMITS
from regx._model.fit import Fit
from regx._model.result import Result, blank
from regx._model.statistics import ratio
from regx._resampling.batches import Batches
from regx._resampling.groups import Groups
from regx._resampling.loop import Collected, Responses
from regx._resampling.schemes import KFold
from regx._validation.nulls import Null, NullKind

# Where a learner has no closed form for leave-one-out, Q² is from this many folds.
_FOLDS = 5
# PRESS is worked out on at least this many rows at a time.
_LEAST_ROWS = 256
# The notes call a model better than chance at this p-value.
_LEVEL = 0.05
# Bytes that each permutation's results take, and each entry of its order.
_RESULT_BYTES, _ORDER_BYTES = 64, 24
# An R² within this many units in the last place of 0 is that of the intercept alone.
_ROUNDING_UNITS = 16
_DRAWS = {
    "permutations": "permutations",
    "shifts": "circular shifts",
    "signs": "signs of whole groups",
}


class Scramble(Result):
    """How good the final fit looks for each permutation of the response. `scramble` makes it.

    Attributes
    ----------
    r2, q2 : arrays of shape (permutations,)
        Each final fit's own R² and Q², which are as optimistic as the model's.
    observed_r2, observed_q2 : float
        The same for the response as it is.
    p_value : float
        (1 + the number with a Q² at least as high as that)/(permutations + 1).
    folds : int
        0 where Q² is by leave-one-out. For a model with no closed form for that, the folds used.
    null : {"permutations", "shifts", "signs"}
        What was drawn: by default; with `serial`; and with `groups`.
    procedure : str or None
        The steps that were repeated, in words.
    seed : int
        The one that gives these permutations.
    """

    _FIELDS: ClassVar = (
        "p_value",
        "observed_r2",
        "observed_q2",
        "seed",
        "null",
        "procedure",
        "r2",
        "q2",
    )

    r2: Array
    q2: Array
    observed_r2: Array
    observed_q2: Array
    p_value: Array
    _seed_words: Array
    _used: Array  #: the rows of positive weight, which are those that are permuted
    procedure: str | None = static()
    folds: int = static(default=0)
    null: NullKind = static(default="permutations")
    _groups: Groups | None = None

    @property
    def _ops(self) -> Ops:
        return ops_of(self.r2)

    @property
    def seed(self) -> int:
        """The integer seed that gives these permutations."""
        return stream.seed_number(self._ops, self._seed_words)

    def orders(self, start: int = 0, stop: int | None = None) -> Array:
        """Draw the permutations again: number b used the response `y[orders()[b]]`.

        Parameters
        ----------
        start, stop : int, optional
            A range of the permutations, as in a slice. By default all.

        Returns
        -------
        array of shape (permutations, n)
            Rows of weight 0 stay where they are.

        Examples
        --------
        >>> regx.scramble(regx.fit([1, 2, 3, 4], [1, 3, 2, 9]), 99).orders(0, 2).shape
        (2, 4)
        """
        if self.null == "signs":
            raise ValueError("with groups no row was moved: signs() gives what was drawn")
        return self._drawn(Null.orders, start, stop)

    def signs(self, start: int = 0, stop: int | None = None) -> Array:
        """With groups: number b mirrored the response about its mean where `signs()[b]` is −1.

        Parameters
        ----------
        start, stop : int, optional
            As for `orders`.

        Returns
        -------
        array of shape (permutations, n)
        """
        if self.null != "signs":
            raise ValueError("signs are drawn only for groups: orders() gives what was drawn")
        return self._drawn(Null.signs, start, stop)

    def _drawn(self, method: Any, start: int, stop: int | None) -> Array:
        ops, chosen = self._ops, range(self.r2.shape[0])[start:stop]
        within_memory("these draws", _ORDER_BYTES * len(chosen) * self._used.shape[0], ops.memory())
        null = Null(self._seed_words, self._used, self._groups, self.null)
        with ops.scope():
            return ops.run(_draw, null, ops.arange(len(chosen)) + chosen.start, method=method)

    def to_frame(self) -> Any:
        """Each permutation's R² and Q².

        Returns
        -------
        pandas.DataFrame
            `r2` and `q2`, with a row for each permutation.
        """
        host = self._single()
        return to_frame(Table("permutation", range(len(host.r2)), {"r2": host.r2, "q2": host.q2}))

    def _notes(self) -> list[str]:
        if np.isnan(self.p_value):
            return ["The model's own Q² is undefined, as with a leverage of 1, so there is no p."]
        notes = [
            "The model predicts better than those made from scrambled responses."
            if self.p_value <= _LEVEL
            else "Scrambled responses often give as good a model, so this one may be chance."
        ]
        if self.p_value > _LEVEL and self._groups is not None:
            count = len(np.unique(self._groups.of_row[self._used]))
            if 2.0 ** (1 - count) > _LEVEL:
                notes = [f"With only {count} groups, no model can stand out from chance."]
        elif self.p_value > _LEVEL and self.null == "shifts" and self._used.sum() * _LEVEL <= 1:
            notes = [
                f"With only {self._used.sum()} rows to shift, no model can stand out from chance."
            ]
        if self.folds:
            notes.append(
                f"Q² is from {self.folds} folds, since this model has no closed form for "
                "leave-one-out."
            )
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
            f"{len(self.r2):,} {_DRAWS[self.null]}, seed {self.seed}"
        )
        return Description(title, table, {"p": self.p_value}, self.notes)


def scramble(
    model: Fit | Procedure,
    permutations: int = 1000,
    *,
    groups: Any = None,
    serial: bool = False,
    seed: Seed = 0,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Mesh | None = None,
) -> Scramble:
    """Permute the response, repeat the whole procedure, and compare the final fits' own Q².

    The p-value is (1 + the number with a Q² at least as high as the model's)/(permutations + 1).
    Weights stay with their rows of X. Permuting assumes independent rows: for others, give `groups`
    or `serial`.

    Parameters
    ----------
    model : Fit or Procedure
        A fit, or a result of `boxcox`, `select`, `ridge`, `resistant` or `learn`.
    permutations : int, default 1000
    groups : array of shape (n,) or str, optional
        Labels, or a column of them. In place of a permutation, each group's responses are mirrored
        about the overall mean, or not, at random. After Box-Cox that is done to their logarithms.
    serial : bool, default False
        Shift the response round in a circle instead, which keeps neighbours together. With `groups`
        it changes nothing, since each group keeps its order.
    seed : int or jax key, default 0
        It gives the same permutations on every backend.
    batch : int, optional
        How many permutations are in memory at once. It changes nothing but rounding.
    progress : bool, optional
        Forces the progress bar on or off. By default a long run shows it on a terminal or in a
        notebook.
    mesh : jax mesh, list of devices or True, optional
        On jax, the devices that share the work. True is all of them.

    Returns
    -------
    Scramble

    References
    ----------
    Rücker, Rücker and Meringer (2007), "y-Randomization and its variants in QSPR/QSAR", *Journal of
    Chemical Information and Modeling* 47.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ .", regx.example("hospital")))
    >>> float(regx.scramble(best, 999).p_value)
    0.001
    """
    fit, total = base_of(model)._in_memory(), whole("permutations", permutations, 1)
    ops, (rows, slots) = model._ops.across(mesh), fit._factor.design.basis.shape
    within_memory(f"{total:,} permutations", _RESULT_BYTES * total, ops.memory())
    step, procedure, scoring = in_a_row(Step(LeastSquares())), None, 0
    if isinstance(model, Procedure):
        step, procedure = pipeline_of(model), steps_taken(model)
        scoring = 2 * slots * min(rows, _LEAST_ROWS)
    batches = plan_for_responses(ops, fit, step, total + 1, batch, scoring)
    with ops.scope():
        words, weights = stream.seed_words(ops, seed), fit._factor.design.weights
        used = ops.full(rows, True, ops.xp.bool) if weights is None else weights > 0
    if not isinstance(serial, bool | np.bool_):
        raise ValueError(f"serial is {serial!r}; it must be True or False")
    kind: NullKind = "signs" if groups is not None else "shifts" if serial else "permutations"
    whole_groups = None if groups is None else Groups.of_fit(fit, groups)
    null = Null(words, used, whole_groups, kind, onward_of(model).transformation is not None)
    with progress_bar("Scrambling", total + 1, ops, progress) as tick:
        arrays = model.status, MemoryData.of(fit), step, null
        values, folds = ops.run(_scramble, *arrays, total=total, batches=batches, tick=tick)
    values |= {"_seed_words": words, "_used": used}
    return Scramble(
        model.status,
        **values,
        _groups=whole_groups,
        procedure=procedure,
        folds=folds.count,
        null=kind,
    )


class _Folds(Tree):
    """How a kernel says which Q² it has found."""

    count: int = static()


def _draw(ops: Ops, null: Null, members: Array, *, method: Any) -> Array:
    return method(null, ops, members)


def _scramble(
    ops: Ops,
    status: Array,
    data: MemoryData,
    step: Step,
    null: Null,
    *,
    total: int,
    batches: Batches,
    tick: Tick | None,
) -> tuple[dict[str, Array], _Folds]:
    xp, y = ops.xp, data.factor.response.values

    def permuted(members: Array) -> Array:
        # The last member is the response as it is, so that it is scored in just the same way.
        return xp.where(members[:, None] == total, y, null.responses(ops, data, members))

    def collect(sets: MemorySets, fitted: Fitted, _: Array | None) -> Collected:
        failed = failures(sets, fitted)
        if fitted.loo is not None:
            tss = xp.where(failed, 0.0, total_squares(fitted._working))
            r2 = 1 - ratio(ops, fitted.rss, tss)
            return Collected((r2, 1 - ratio(ops, fitted.loo, tss), _Folds(0)))
        # Folds repeat every step, so their errors are on y's own scale. R² then is too.
        tss = xp.where(failed, 0.0, total_squares(sets))
        r2 = 1 - ratio(ops, own_rss(sets, Fitted(fitted.predictor)), tss)
        units = y if null.groups is None else null.groups.numbers
        order: Any = "blocks" if null.kind == "shifts" else "random"
        scheme = KFold(min(_FOLDS, units.shape[0]), order=order)
        by_fold = inner_errors(sets, step, scheme, 0, of_path=False)
        mse = map_leaves(lambda sums: xp.sum(sums[:, :, 0], axis=0), by_fold).mean(ops)
        q2 = 1 - ratio(ops, mse * sets.n, tss)
        return Collected((r2, q2, _Folds(scheme.k)))

    responses = Responses(permuted, total + 1, batches, null.groups)
    *found, folds = fit_resamples(ops, step, data, responses, collect, tick).by_resample
    r2, q2 = (xp.where(xp.isfinite(a), a, xp.nan) + blank(ops, status) for a in found)
    r2 = xp.where(abs(r2) < _ROUNDING_UNITS * ops.eps, 0.0, r2)
    as_high = xp.sum(ops.real(q2 >= q2[-1] - LIMITS[ops.bits].tie * (1 - q2[-1])))
    values = {"r2": r2[:-1], "q2": q2[:-1], "observed_r2": r2[-1], "observed_q2": q2[-1]}
    return values | {"p_value": ops.spoiled_by(q2[-1], as_high / (total + 1))}, folds
