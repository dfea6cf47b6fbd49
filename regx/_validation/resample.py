"""`resample`: each resample's coefficients, or the user's own statistic of its fit."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from regx._backend import Array, Mesh, Ops, Seed
from regx._backend.ops import Tick
from regx._backend.options import within_memory
from regx._backend.tree import map_leaves
from regx._display import progress_bar
from regx._learning.data import MemoryData
from regx._learning.driver import fit_resamples, plan_learner
from regx._learning.errors import failures
from regx._learning.fitted import Fitted, Step
from regx._learning.in_memory import MemorySets
from regx._learning.linear import coefficients, linear_part
from regx._learning.procedure import Procedure, base_of, pipeline_of
from regx._linalg.refit import LostCoef
from regx._model.fit import Fit
from regx._model.result import blank
from regx._resampling.batches import plan_batches
from regx._resampling.engine import Engine
from regx._resampling.loop import Collected, Resamples, plan_for
from regx._resampling.plan import counts_for, status_of
from regx._resampling.schemes import Scheme
from regx._resampling.splitter import CrossValidator

# Bytes that each resample's results take, and more for each coefficient.
_RESULT_BYTES, _COEF_BYTES = 64, 16


class Refitted(NamedTuple):
    """Each resample's model."""

    coef: Array | None
    rss: Array
    choices: dict[str, Array]


class Batch:
    """Some resamples' fits, one row each, on the fit's device. `resample` makes it.

    Attributes
    ----------
    coef : array of shape (resamples, coefficients)
        NaN where a column is aliased on the training rows. None if the model is not linear.
    rss : array of shape (resamples,)
        On the training rows.
    choices : dict of arrays
        What a procedure chose, by name.
    counts : array of shape (resamples, n)
        How often each row is in the training set, as floats. They are drawn only if used.
    selected, lam, penalty : arrays or None
        Those of `choices` that `select`, `boxcox` and `ridge` make.
    """

    def __init__(self, draw_counts: Callable[[], Array], found: Refitted) -> None:
        self.coef, self.rss, self.choices = found
        self.selected, self.lam, self.penalty = map(
            self.choices.get, ("selected", "lam", "penalty")
        )
        self._draw_counts = draw_counts

    @cached_property
    def counts(self) -> Array:
        """(resamples, n): how often each row is in the training set, as floats."""
        return self._draw_counts()


def resample(
    model: Fit | Procedure,
    scheme: Scheme | CrossValidator,
    statistic: Callable[[Batch], Array] | None = None,
    *,
    seed: Seed = 0,
    groups: Any = None,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Mesh | None = None,
) -> Array:
    """Refit on each resample, and give its coefficients or a statistic of your own.

    The resamples are those of `validate`. A procedure is repeated in each.

    Parameters
    ----------
    model : Fit or Procedure
        A fit, or a result of `boxcox`, `select`, `ridge` or `learn`.
    scheme : Scheme or scikit-learn splitter
        As for `validate`.
    statistic : callable, optional
        It gets a `Batch` of many resamples' fits, and returns an array with one row for each.
    seed : int or jax key, default 0
        It gives the same resamples on every backend.
    groups : array of shape (n,) or str, optional
        As for `validate`.
    batch : int, optional
        How many resamples are in memory at once. It changes nothing but rounding.
    progress : bool, optional
        Forces the progress bar on or off. By default a long run shows it on a terminal or in a
        notebook.
    mesh : jax mesh, list of devices or True, optional
        On jax, the devices that share the work. True is all of them.

    Returns
    -------
    array of shape (resamples, ...)
        The statistic's values. Without one, the coefficients, with NaN where a column is aliased on
        the training rows.

    References
    ----------
    Efron and Tibshirani (1993), *An Introduction to the Bootstrap*, chapter 9.

    Examples
    --------
    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
    >>> regx.resample(fit, regx.KFold(3, order="venetian"), lambda b: b.coef[:, 1]).round(2)
    array([0.95, 0.88, 1.01])
    """
    fit = base_of(model)._in_memory()
    ops, data = model._ops.across(mesh), MemoryData.of(fit)
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic is {statistic!r}; it must be a function of a batch")
    plan, draws = plan_for(fit, scheme, seed, groups)
    needed = plan.total * (_RESULT_BYTES + _COEF_BYTES * len(fit.names))
    within_memory(f"{plan.total:,} resamples", needed, ops.memory())
    if isinstance(model, Fit):
        resamples = Resamples(draws, plan, plan_batches(ops, fit._factor.design, plan, batch))
        kernel, arrays = refit_each, (data, resamples)
    else:
        step = pipeline_of(model)
        resamples = plan_learner(ops, fit, step, plan, draws, batch)
        kernel, arrays = _repeat, (model.status, data, resamples, step)  # type: ignore[assignment]
    with progress_bar("Resampling", resamples.ticks, ops, progress) as tick:
        found = ops.run(kernel, *arrays, tick=tick)
    if statistic is not None:
        return _of_batches(ops, statistic, found, resamples)
    if found.coef is None:
        raise TypeError(
            "this model is not linear, so it has no coefficients: pass a statistic of the batch's "
            "rss, choices or counts"
        )
    return found.coef


def _of_batches(
    ops: Ops, statistic: Callable[[Batch], Array], found: Refitted, resamples: Resamples
) -> Array:
    plan, batches = resamples.plan, resamples.batches
    # A batch of folds is planned without their counts, which the statistic may ask for.
    size = max(ops.batch_cells // plan.rows, 1) if batches.rounds else batches.size

    def apply(_: Array | None, members: Array, own: Refitted) -> tuple[Array, None]:
        value = statistic(
            Batch(lambda: ops.run(counts_for, resamples.draws, members, plan=plan), own)
        )
        if tuple(getattr(value, "shape", ()))[:1] != members.shape:
            got = f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
            raise ValueError(
                f"statistic gave {got} for a batch of {members.shape[0]} resamples; it must give "
                "an array with one row for each, such as batch.coef[:, 1]"
            )
        return value, None

    def of_slice(start: int) -> Array:
        cut = slice(start, min(start + size, plan.total))
        return apply(None, *map_leaves(lambda array: array[cut, ...], parts))[0]

    with ops.scope():
        parts = ops.arange(plan.total), found
        if ops.is_traced():
            return ops.blocks(apply, None, *parts, size=size)[0]
        # In order and on this thread, and never from a cache: the function is the user's own.
        return ops.xp.concat([of_slice(start) for start in range(0, plan.total, size)])


def refit_each(
    ops: Ops,
    data: MemoryData,
    resamples: Resamples,
    *,
    tick: Tick | None,
    lost: LostCoef = "aliased",
) -> Refitted:
    """For a plain fit. `lost` says which coefficients are NaN where a resample loses rank."""
    engine = Engine(ops, data.factor, resamples, data.intercept)
    found = resamples.each_batch(ops, lambda draw: Collected(engine.coefficients(draw, lost)), tick)
    (coef, rss), refused = found.by_resample, blank(ops, status_of(ops, resamples.draws))
    return Refitted(coef + refused, rss + refused, {})


def _repeat(
    ops: Ops,
    status: Array,
    data: MemoryData,
    resamples: Resamples,
    step: Step,
    *,
    tick: Tick | None,
) -> Refitted:
    refused = (status | status_of(ops, resamples.draws)) != 0

    def collect(sets: MemorySets, fitted: Fitted, _: Array | None) -> Collected:
        nan, coef = blank(ops, ops.real(failures(sets, fitted) | refused)), None
        if (linear := linear_part(fitted.predictor)) is not None:
            coef = coefficients(ops, linear, intercept=data.intercept) + nan[:, None]
        choices = {name: choice.values for name, choice in fitted.choices.items()}
        return Collected(Refitted(coef, fitted.rss + nan, choices))

    return fit_resamples(ops, step, data, resamples, collect, tick).by_resample  # type: ignore[no-any-return]
