"""`validate`: the errors on held-out rows, of a fit or of a whole procedure."""

from functools import singledispatch
from typing import Any, NamedTuple

from regx._backend import Array, Mesh, Ops, Seed
from regx._backend.ops import Tick
from regx._backend.options import within_memory
from regx._display import progress_bar
from regx._learning.data import MemoryData
from regx._learning.driver import plan_learner
from regx._learning.fitted import Step
from regx._learning.procedure import (
    Procedure,
    base_of,
    fitted_values,
    makes_choices,
    onward_of,
    pipeline_of,
    steps_taken,
)
from regx._model.fit import Fit
from regx._model.statistics import Summary, copies_of
from regx._resampling.batches import plan_batches
from regx._resampling.groups import noting_groups
from regx._resampling.loop import Resamples, plan_for
from regx._resampling.plan import Draws, Plan, status_of
from regx._resampling.schemes import Scheme
from regx._resampling.splitter import CrossValidator
from regx._validation import of_learner, of_least_squares
from regx._validation.choices import Choices, choices_of
from regx._validation.estimates import estimates
from regx._validation.validation import Validation

# Bytes that each resample's results take: for a fit, and more for a procedure and each column.
_RESULT_BYTES, _PROCEDURE_BYTES, _COLUMN_BYTES = 96, 192, 2


class Run(NamedTuple):
    """What is asked of `run`."""

    ops: Ops
    models: list[Any]  # the model, and after it any frozen twin
    plan: Plan
    draws: Draws
    batch: int | None
    progress: bool | None


class Figures(NamedTuple):
    """What `run` gives."""

    fields: list[dict[str, Any]]  # the arrays of each model's validation
    choices: dict[str, Any] | None  # those of the first one's `Choices`
    kind: type[Validation] = Validation


def validate(
    model: Fit | Procedure,
    scheme: Scheme | CrossValidator,
    *,
    seed: Seed = 0,
    groups: Any = None,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Mesh | None = None,
) -> Validation:
    """Refit on each resample of `scheme`, and measure the errors on the rows that it holds out.

    The MSE is the mean of w(y − ŷ)² over every held-out prediction, and Q² is 1 − MSE/(TSS/n).
    Every step of a procedure is repeated in each resample, from its training rows alone, and errors
    are on the response's own scale.

    Parameters
    ----------
    model : Fit or Procedure
        A fit, or a result of `boxcox`, `select`, `ridge` or `learn`.
    scheme : Scheme or scikit-learn splitter
        `LeaveOneOut`, `KFold`, `EvaluationSet`, `Bootstrap`, `PoissonBootstrap`, `Splits`, or a
        `Scheme` of your own.
    seed : int or jax key, default 0
        It gives the same resamples on every backend.
    groups : array of shape (n,) or str, optional
        A label for each row, or their column's name. A scheme then moves whole groups, and a
        scikit-learn splitter is passed them.
    batch : int, optional
        How many resamples are in memory at once. It changes nothing but rounding.
    progress : bool, optional
        Forces the progress bar on or off. By default a long run shows it on a terminal or in a
        notebook.
    mesh : jax mesh, list of devices or True, optional
        On jax, the devices that share the work. True is all of them.

    Returns
    -------
    Validation

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, sections 7.10
    and 7.11.

    Examples
    --------
    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
    >>> round(float(regx.validate(fit, regx.KFold(3, order="venetian")).q2), 3)
    0.96
    """
    fit = base_of(model)
    ops, (plan, draws) = model._ops.across(mesh), plan_for(fit, scheme, seed, groups)
    models = [model, model.frozen] if makes_choices(model) else [model]  # type: ignore[union-attr]
    found = run(fit, Run(ops, models, plan, draws, batch, progress))

    labels = noting_groups(fit, getattr(scheme, "groups", None) if groups is None else groups)
    name = " ".join(repr(scheme).split())
    if draws.unit is not None:
        name += f" on {plan.units:,} groups"

    def result(place: int, frozen: Validation | None, choices: Choices | None) -> Validation:
        fields, own = found.fields[place], models[place]
        return found.kind(
            **fields | {"predicted_by_row": fit._with_offset(fields["predicted_by_row"])},
            _seed_words=draws.seed,
            frozen=frozen,
            choices=choices,
            procedure=steps_taken(own) if isinstance(own, Procedure) else None,
            scheme=name,
            _labels=labels,
            _is_transformed=onward_of(model).transformation is not None,
        )

    terms = tuple(term.name for term in fit._labels.terms)
    choices = None if found.choices is None else Choices(**found.choices, terms=terms)
    return result(0, result(1, None, None) if len(models) > 1 else None, choices)


@singledispatch
def run(fit: Fit, asked: Run) -> Figures:
    """For a fit in memory. One whose rows are kept elsewhere registers its own way."""
    ops, (model, *twin), plan, draws, batch, progress = asked
    each = _RESULT_BYTES
    if isinstance(model, Procedure):
        each += _PROCEDURE_BYTES + _COLUMN_BYTES * len(fit.names)
    within_memory(f"{plan.total:,} resamples", each * plan.total, ops.memory())
    shared = model.status, MemoryData.of(fit), fit._summary
    if isinstance(model, Fit):
        resamples = Resamples(draws, plan, plan_batches(ops, fit._factor.design, plan, batch))
        with progress_bar("Resampling", resamples.ticks, ops, progress) as tick:
            return Figures([ops.run(_of_fit, *shared, resamples, tick=tick)], None)

    step, frozen = pipeline_of(model), pipeline_of(twin[0]) if twin else None
    resamples = plan_learner(ops, fit, step, plan, draws, batch)
    with progress_bar("Resampling", resamples.ticks, ops, progress) as tick:
        arrays = resamples, fitted_values(model), step, frozen
        return Figures(*ops.run(_of_procedure, *shared, *arrays, tick=tick))


def _copies(ops: Ops, data: MemoryData) -> Array:
    copies = copies_of(ops, data.factor, data.counts)
    return ops.full(data.factor.response.values.shape[0], 1.0) if copies is None else copies


def _of_fit(
    ops: Ops,
    status: Array,
    data: MemoryData,
    summary: Summary,
    resamples: Resamples,
    *,
    tick: Tick | None,
) -> dict[str, Any]:
    factor, copies = data.factor, _copies(ops, data)
    status, residuals = status | status_of(ops, resamples.draws), factor.response.residuals
    tally = of_least_squares.tally(ops, factor, copies, resamples, data.intercept, tick)
    return estimates(ops, status, factor, copies, summary, residuals, tally, resamples.plan)


def _of_procedure(
    ops: Ops,
    status: Array,
    data: MemoryData,
    summary: Summary,
    resamples: Resamples,
    fitted: Array,
    step: Step,
    frozen: Step | None,
    *,
    tick: Tick | None,
) -> tuple[list[dict[str, Any]], Any]:
    factor, copies = data.factor, _copies(ops, data)
    status, residuals = status | status_of(ops, resamples.draws), factor.response.values - fitted
    tallies, chosen = of_learner.tally(ops, step, frozen, data, resamples, tick)
    fields = [
        estimates(ops, status, factor, copies, summary, residuals, tally, resamples.plan)
        for tally in tallies
    ]
    return fields, choices_of(ops, status, summary, chosen)
