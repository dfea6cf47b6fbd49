"""`resample`: each resample's coefficients, or the user's own statistic of its fit."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from regx._backend import Array, Ops
from regx._backend.ops import Arrays, Tick
from regx._backend.options import within_memory
from regx._display import progress_bar
from regx._linalg.factor import Factor
from regx._linalg.reweight import Correction
from regx._model.fit import Fit
from regx._model.lines import coefficients, linear
from regx._model.procedure import Procedure, base_of
from regx._model.refit import repeat
from regx._model.result import blank
from regx._model.sample import Sample
from regx._resampling.engine import Engine, Method, choose_method
from regx._resampling.plan import (
    Draws,
    Plan,
    counts_for,
    draw,
    draw_compactly,
    held_out,
    in_fold_order,
    plan_for,
    status_of,
)
from regx._resampling.replay import Replay, replay_of


class Batch:
    """Some resamples' fits, one row each, on the fit's device."""

    def __init__(
        self, draw_counts: Callable[[], Array], coef: Array, rss: Array, **choices: Array
    ) -> None:
        #: (resamples, coefficients); NaN where a column is aliased on the training rows.
        self.coef = coef
        #: (resamples,) on the training rows.
        self.rss = rss
        #: A procedure's choices, or None: (resamples, terms), (resamples,) and (resamples,).
        self.selected, self.lam, self.penalty = map(choices.get, ("selected", "lam", "penalty"))
        self._draw_counts = draw_counts

    @cached_property
    def counts(self) -> Array:
        """(resamples, n): how often each row is in the training set, as floats."""
        return self._draw_counts()


def resample(
    model: Fit | Procedure,
    scheme: Any,
    statistic: Callable[[Batch], Array] | None = None,
    *,
    seed: Any = 0,
    groups: Any = None,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Any = None,
) -> Array:
    """Refit on each resample, and give its coefficients: (resamples, coefficients).

    With `statistic`, give `statistic(batch)` instead. It gets the `coef`, `rss` and `counts` of
    many resamples at once, and returns an array with one row for each. The other arguments, and
    the resamples, are those of `validate`. A procedure is repeated in each resample, and the
    batch has its `selected`, `lam` and `penalty` too.

    Examples:
        >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
        >>> regx.resample(fit, regx.KFold(3, order="venetian"), lambda b: b.coef[:, 1]).round(2)
        array([0.95, 0.88, 1.01])
    """
    fit = base_of(model)
    ops = fit.ops.across(mesh)
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic is {statistic!r}; it must be a function of a batch")
    plan, draws = plan_for(fit, scheme, seed, groups)
    within_memory(f"{plan.total:,} resamples", 16 * plan.total * (len(fit.names) + 4), ops.memory())
    if isinstance(model, Fit):
        method = choose_method(model, plan, batch)
        size = max(method.batch // method.stride, 1)
        with progress_bar("Resampling", plan.total // method.stride, ops, progress) as tick:
            coef, rss = ops.run(
                refit_each, model.factor, draws, plan=plan, method=method, tick=tick
            )
        found = {"coef": coef, "rss": rss}
    else:
        replay, given = replay_of(model, plan.total, batch)
        size, arrays = replay.batch, (model.status, fit.factor, fit.counts, draws, given)
        with progress_bar("Resampling", plan.total, ops, progress) as tick:
            found = ops.run(_repeat, *arrays, plan=plan, replay=replay, tick=tick)
    if statistic is None:
        return found["coef"]

    def apply(_: Array | None, members: Array, *values: Array) -> tuple[Arrays, Arrays]:
        fields = dict(zip(found, values, strict=True))
        value = statistic(Batch(lambda: ops.run(counts_for, draws, members, plan=plan), **fields))
        if tuple(getattr(value, "shape", ()))[:1] != members.shape:
            got = f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
            raise ValueError(
                f"statistic gave {got} for a batch of {members.shape[0]} resamples; it must give "
                "an array with one row for each, such as batch.coef[:, 1]"
            )
        return (value,), ()

    with ops.scope():
        parts = ops.arange(plan.total), *found.values()
        if ops.is_traced():
            return ops.blocks(apply, None, *parts, size=size)[0][0]
        # In order and on this thread, and never from a cache: the function is the user's own.
        cuts = (slice(at, min(at + size, plan.total)) for at in range(0, plan.total, size))
        return ops.xp.concat([apply(None, *(a[cut, ...] for a in parts))[0][0] for cut in cuts])


def refit_each(
    ops: Ops,
    factor: Factor,
    draws: Draws,
    *,
    plan: Plan,
    method: Method,
    tick: Tick | None,
    lost: str = "aliased",
) -> Arrays:
    """Each resample's coefficients and RSS. `lost` says which are NaN where it loses rank."""
    xp, engine, tall = ops.xp, Engine(ops, factor, method), method.tall_batch

    def finish(correction: Correction, counts_of: Callable[[Array], Array]) -> Arrays:
        def carefully(members: Array) -> Arrays:
            counts = ops.real(counts_of(members))
            refits = engine.refit(counts, want_coef=lost)
            return refits.coef, xp.vecdot(engine.weights(counts), refits.residuals**2)

        coef = xp.where(
            factor.span.aliased, xp.nan, -correction.direction @ factor.transform[:-1, :].T
        )
        rss = abs(correction.rss)  # A perfect fit's is round-off, of either sign.
        return ops.redo(
            engine.suspects(correction), carefully, (coef, rss), size=method.careful_batch
        )

    def of_folds(held: Array) -> Arrays:
        _, correction = engine.solve_folds(plan, held)
        return finish(correction, lambda some: engine.fold_counts(xp.take(held, some, axis=0)))

    def kernel(_: Array | None, members: Array) -> tuple[Arrays, Arrays]:
        if method.by_folds:
            bands = map(of_folds, held_out(ops, plan, draws, members))
            found = tuple(in_fold_order(ops, draws, parts) for parts in zip(*bands, strict=True))
        else:
            counts, _ = draw_compactly(ops, plan, draws, members)
            correction = engine.solve_compact(counts) if tall else engine.solve(ops.real(counts))
            found = finish(correction, lambda some: xp.take(counts, some, axis=0))
        return tuple(xp.reshape(a, (members.shape[0], -1)) for a in found), ()

    size, outer = (
        tall or max(method.batch // method.stride, 1),
        ops.one_at_a_time() if tall else ops,
    )
    (coef, rss), _ = outer.over_resamples(kernel, plan.total // method.stride, size, tick)
    refused = blank(ops, status_of(ops, draws))
    return xp.reshape(coef, (plan.total, -1)) + refused, xp.reshape(rss, (-1,)) + refused


def _repeat(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    draws: Draws,
    given: tuple[Any, ...],
    *,
    plan: Plan,
    replay: Replay,
    tick: Tick | None,
) -> dict[str, Array]:
    xp, frame, names = ops.xp, replay.frame(ops, factor, counts), list[str]()
    rows, refused = frame.rows(), (status | status_of(ops, draws)) != 0

    def kernel(_: Array | None, members: Array) -> tuple[Arrays, Arrays]:
        refit = repeat(Sample(frame, draw(ops, plan, draws, members)[0]), replay.steps, given)
        line, nan = refit.fitted_line(), blank(ops, ops.real(refit.failed | refused))
        residuals = refit.sample.y - linear(ops, rows, line)
        found = {
            "coef": coefficients(ops, factor, line, intercept=replay.intercept) + nan[:, None],
            "rss": xp.vecdot(refit.sample.weights * residuals, residuals) + nan,
            **refit.choices,
        }
        names[:] = found
        return tuple(found.values()), ()

    joined, _ = replay.over(ops, kernel, plan.total, tick)
    return dict(zip(names, joined, strict=True))
