"""`validate`: the errors on held-out rows, of a fit or of a whole procedure."""

from typing import Any

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._backend.options import within_memory
from regx._display import progress_bar
from regx._linalg.factor import Factor
from regx._model.blockwise import BlockFit
from regx._model.fit import Fit
from regx._model.procedure import Procedure, base_of, chain, fitted_values, steps_of
from regx._model.refit import Step
from regx._model.statistics import Summary, copies_of
from regx._resampling.engine import Method, choose_method
from regx._resampling.plan import Draws, Plan, plan_for, status_of
from regx._resampling.replay import Replay, replay_of
from regx._validation.blockwise import BlockValidation, validate_blocks
from regx._validation.choices import Choices, choices_of
from regx._validation.estimates import estimates
from regx._validation.repeated import tally_repeated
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
    mesh: Any = None,
) -> Validation:
    """Refit on each resample of `scheme`, and measure the errors on the rows that it holds out.

    For a result of `boxcox`, `select` or `ridge`, every step is repeated in each resample, and
    errors are on the response's own scale.

    `scheme` is `LeaveOneOut`, `KFold`, `EvaluationSet`, `Bootstrap`, `Splits` or a scikit-learn
    splitter, to which `groups` is passed. `seed` is an integer or a jax key. `batch` is the number
    of resamples in memory at once, and does not change the answer. `progress` forces the bar on
    or off. On jax, `mesh` spreads the resamples over devices: a mesh, a list, or True for all.

    Examples:
        >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
        >>> round(float(regx.validate(fit, regx.KFold(3, order="venetian")).q2), 3)
        0.96
    """
    fit = base_of(model, by_blocks=True)
    ops, (plan, draws) = fit.ops.across(mesh), plan_for(fit, scheme, seed, groups)
    variants: list[Any] = [model]
    if isinstance(model, Procedure) and not all(step.is_frozen for step in chain(model)):
        variants.append(model.frozen)
    kind = Validation
    if isinstance(fit, BlockFit):
        with ops.scope():
            kind, (figures, chosen) = (
                BlockValidation,
                validate_blocks(fit, variants, plan, draws, batch),
            )
    else:
        figures, chosen = _in_memory(ops, fit, variants, plan, draws, batch, progress)

    for each in figures:
        each["predicted_by_row"] = fit.with_offset(each["predicted_by_row"])
    grouped = f" on {plan.units:,} groups" if draws.unit is not None else ""
    name = " ".join(repr(scheme).split()) + grouped

    def result(place: int, frozen: Validation | None, choices: Choices | None) -> Validation:
        steps = variants[place]._steps_taken() if isinstance(model, Procedure) else None
        shared = {"seed_words": draws.seed, "scheme": name, "labels": fit.labels}
        return kind(**figures[place], frozen=frozen, choices=choices, procedure=steps, **shared)

    choices = None
    if chosen is not None:
        choices = Choices(**chosen, terms=tuple(term.name for term in fit.labels.terms))
    return result(0, result(1, None, None) if len(variants) > 1 else None, choices)


def _in_memory(
    ops: Ops,
    fit: Fit,
    variants: list[Any],
    plan: Plan,
    draws: Draws,
    batch: int | None,
    progress: bool | None,
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """Each variant's figures, and what the first one chose."""
    model = variants[0]
    each = 96 + isinstance(model, Procedure) * (192 + 2 * len(fit.names))
    within_memory(f"{plan.total:,} resamples", each * plan.total, ops.memory())
    parts = model.status, fit.factor, fit.counts, fit.summary, draws
    if isinstance(model, Fit):
        method = choose_method(fit, plan, batch)
        with progress_bar("Resampling", plan.total // method.stride, ops, progress) as tick:
            return [ops.run(_of_fit, *parts, plan=plan, method=method, tick=tick)], None
    replay, _ = replay_of(model, plan.total, batch)
    steps, given = zip(*map(steps_of, variants), strict=True)
    with progress_bar("Resampling", plan.total, ops, progress) as tick:
        static = {"plan": plan, "replay": replay, "steps": steps, "tick": tick}
        return ops.run(_of_procedure, *parts, fitted_values(model), given, **static)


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
    return figures, choices_of(ops, status, summary, found.choices, found.by_size)
