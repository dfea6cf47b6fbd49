"""`validate`: the errors on held-out rows, of a fit or of a whole procedure."""

from typing import Any

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._backend.options import within_memory
from regx._display import progress_bar
from regx._linalg.factor import Factor
from regx._model.fit import Fit
from regx._model.procedure import Procedure, base_of, chain, fitted_values, steps_of
from regx._model.refit import Step
from regx._model.result import blank
from regx._model.statistics import Summary, copies_of, ratio
from regx._resampling.engine import Method, choose_method
from regx._resampling.plan import Draws, Plan, plan_for, status_of
from regx._resampling.replay import Replay, replay_of
from regx._validation.choices import Choices
from regx._validation.estimates import estimates
from regx._validation.repeated import Repeated, tally_repeated
from regx._validation.scoring import tally
from regx._validation.validation import Validation


def validate(
    model: Fit | Procedure,
    scheme: Any,
    *,
    seed: Any = 0,
    groups: Any = None,
    batch: int | None = None,
    progress: bool | None = None,
) -> Validation:
    """Refit on each resample of `scheme`, and measure the errors on the rows that it holds out.

    For a result of `boxcox`, `select` or `ridge`, every step is repeated in each resample, and
    errors are on the response's own scale.

    `scheme` is `LeaveOneOut`, `KFold`, `EvaluationSet`, `Bootstrap`, `Splits` or a scikit-learn
    splitter, to which `groups` is passed. `seed` is an integer or a jax key. `batch` is the number
    of resamples in memory at once, and does not change the answer. `progress` forces the bar on
    or off.

    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
    >>> round(float(regx.validate(fit, regx.KFold(3, order="venetian")).q2), 3)
    0.96
    """
    fit = base_of(model)
    ops, (plan, draws) = fit.ops, plan_for(fit, scheme, seed, groups)
    each = 96 + isinstance(model, Procedure) * (96 + 2 * len(fit.names))
    within_memory(f"{plan.total:,} resamples", each * plan.total, ops.memory())
    grouped = f" on {plan.units:,} groups" if draws.unit is not None else ""
    name = " ".join(repr(scheme).split()) + grouped
    shared = {"seed_words": draws.seed, "scheme": name, "labels": fit.labels}
    parts = model.status, fit.factor, fit.counts, fit.summary, draws
    if isinstance(model, Fit):
        method = choose_method(fit, plan, batch)
        with progress_bar("Resampling", plan.total // method.stride, ops, progress) as tick:
            values = ops.run(_of_fit, *parts, plan=plan, method=method, tick=tick)
        return Validation(**values, frozen=None, choices=None, procedure=None, **shared)

    replay, _ = replay_of(model, plan.total, batch)
    variants = [model] + [model.frozen] * any(not step.is_frozen for step in chain(model))
    steps, given = zip(*map(steps_of, variants), strict=True)
    with progress_bar("Resampling", plan.total, ops, progress) as tick:
        static = {"plan": plan, "replay": replay, "steps": steps, "tick": tick}
        figures, chosen = ops.run(_of_procedure, *parts, fitted_values(model), given, **static)
    frozen = None
    if len(variants) > 1:
        frozen = Validation(
            **figures[1], frozen=None, choices=None, procedure=variants[1]._steps_taken(), **shared
        )
    choices = Choices(**chosen, terms=tuple(term.name for term in fit.labels.terms))
    return Validation(
        **figures[0], frozen=frozen, choices=choices, procedure=model._steps_taken(), **shared
    )


def _copies(ops: Ops, factor: Factor, counts: Array | None) -> Array:
    copies = copies_of(ops, factor, counts)
    return ops.full(factor.data.shape[0], 1.0) if copies is None else copies


def _of_fit(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    summary: Summary,
    draws: Draws,
    *,
    plan: Plan,
    method: Method,
    tick: Tick | None,
) -> dict[str, Any]:
    copies, status = _copies(ops, factor, counts), status | status_of(ops, draws)
    sums = tally(ops, factor, copies, draws, plan, method, tick)
    return estimates(ops, status, factor, copies, summary, factor.residuals, sums, plan)


def _of_procedure(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    summary: Summary,
    draws: Draws,
    fitted: Array,
    given: tuple[tuple[Any, ...], ...],
    *,
    plan: Plan,
    replay: Replay,
    steps: tuple[tuple[Step, ...], ...],
    tick: Tick | None,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    copies, status = _copies(ops, factor, counts), status | status_of(ops, draws)
    variants = list(zip(steps, given, strict=True))
    found = tally_repeated(ops, factor, counts, draws, variants, plan, replay, tick)
    residuals = factor.data[:, -1] - fitted
    figures = [
        estimates(ops, status, factor, copies, summary, residuals, sums, plan)
        for sums in found.tallies
    ]
    return figures, _choices(ops, status, summary, found)


def _choices(ops: Ops, status: Array, summary: Summary, found: Repeated) -> dict[str, Any]:
    xp, chosen, nan = ops.xp, found.choices, blank(ops, status)
    sound = ops.real(~chosen["failed"])
    values = {name: chosen.get(name) for name in ("failed", "selected", "unproven")}
    values |= {"status": status, "failed_share": 1 - xp.mean(sound) + nan}
    values |= dict.fromkeys(("inclusion", "mse_by_size", "q2_by_size", "resamples_by_size"))
    for name in ("lam", "penalty"):
        values[name] = xp.where(sound > 0, chosen[name] + nan, xp.nan) if name in chosen else None
    if "selected" in chosen:
        values["inclusion"] = ratio(ops, sound @ ops.real(chosen["selected"]), xp.sum(sound)) + nan
    if found.by_size:
        errors, scored, resamples = found.by_size
        values["mse_by_size"] = mse = ratio(ops, errors, scored) + nan
        values["q2_by_size"] = 1 - ratio(ops, mse, summary.tss / ops.real(summary.n))
        values["resamples_by_size"] = xp.astype(resamples, ops.integer)
    return values
