"""Squared bias and variance against a model's complexity."""

import math
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from regx._backend import Array, Ops, ops_of, stream
from regx._backend.choice import move
from regx._backend.ops import Tick
from regx._backend.options import choose, whole
from regx._backend.tree import Tree, map_leaves, static
from regx._display import Description, Table, progress_bar
from regx._learning.data import MemoryData
from regx._learning.dataset import Dataset
from regx._learning.driver import over_resamples, plan_for_responses
from regx._learning.errors import path_of
from regx._learning.fitted import Fitted, Step
from regx._learning.in_memory import MemorySets
from regx._learning.linear import Linear
from regx._learning.procedure import Procedure, base_of, onward_of
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.result import Result, Status, blank, flag
from regx._resampling.batches import Batches
from regx._resampling.loop import Collected, Responses

Target = Literal["prediction", "coef"]


class BiasVariance(Result):
    """One entry for each complexity; NaN for a size that a selection did not pass through."""

    _FIELDS: ClassVar = (
        "of",
        "against",
        "simulated",
        "along",
        "complexity",
        "bias2",
        "variance",
        "mse",
    )

    complexity: Array  #: the number of terms, or the penalty
    bias2: Array
    variance: Array
    mse: Array  #: their sum
    of: str = static()
    against: str = static()  #: "truth" or "full fit"
    simulated: int = static()  #: the number of simulated responses, or 0 for a closed form
    along: str = static()  #: what `complexity` is

    @property
    def _ops(self) -> Ops:
        return ops_of(self.mse)

    def _notes(self) -> list[str]:
        notes = [
            f"The path was made afresh on {self.simulated:,} simulated responses."
            if self.simulated
            else "Each model's terms and penalty are held fixed, so these are closed forms."
        ]
        if self.against != "truth":
            notes.append(
                "The full fit stands in for the truth. Its own variance is taken off bias², which "
                "can therefore come out below 0."
            )
        if not np.isnan(self.mse).all():
            notes.append(
                f"The MSE is least at {self.along} {self.complexity[np.nanargmin(self.mse)]:.4g}."
            )
        return notes

    def _describe(self) -> Description:
        known = np.flatnonzero(~np.isnan(self.mse))
        columns = {name: getattr(self, name)[known] for name in ("bias2", "variance", "mse")}
        is_whole = (self.complexity[known] == np.arange(len(self.mse))[known]).all()
        labels = [(int if is_whole else float)(f"{v:.6g}") for v in self.complexity[known]]
        what = "fitted means" if self.of == "prediction" else "coefficients"
        title = f"Bias and variance of the {what}, against the {self.against}"
        return Description(title, Table(self.along, labels, columns, most=100), notes=self.notes)


def bias_variance(
    model: Procedure,
    *,
    of: Target = "prediction",
    truth: Any = None,
    sigma: Any = None,
    simulations: int = 1000,
    seed: Any = 0,
    batch: int | None = None,
    progress: bool | None = None,
) -> BiasVariance:
    """Squared bias, variance and their sum along the path of a selection or a ridge.

    They are `of` the fitted means, averaged over the rows, or of the coefficients ("coef"), summed.
    `truth` holds the true coefficients, intercept first; without it the full fit stands in. The
    noise is `sigma`, by default the full fit's s.

    A ridge and a frozen selection have closed forms. Any other selection is made afresh on each of
    `simulations` responses with normal noise, and is taken through every size.

    Examples:
        >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
        >>> int(regx.bias_variance(best.frozen).mse.argmin())
        3
    """
    of, total = choose("of", of, get_args(Target)), whole("simulations", simulations, 2)
    base_of(model)._in_memory()
    if isinstance(model, Fit) or (along_path := model._recipe.along_path) is None:
        raise TypeError(
            f"this {type(model).__name__} has no path of linear models: pass a result of select or "
            "ridge, or of a tuned learner"
        )
    onward = onward_of(model.inner)
    fit, step = onward.fit, onward.then(along_path)
    ops, against = fit._ops, "full fit" if truth is None else "truth"
    if of == "coef" and (recoded := [term.name for term in fit._labels.terms if term.codings]):
        raise ValueError(
            f"the coefficients of {recoded[0]} change their meaning as other terms leave: use "
            'of="prediction", or add the intercept and its lower terms to the formula'
        )
    truth, sigma = _given(fit, truth, sigma)
    status = ops.run(_status, model.status, fit._factor.response.perfect, truth, sigma)
    if not ops.is_traced() and int(status):
        raise ValueError(
            "the full fit leaves no residual, so it can stand in for neither the truth nor its "
            "noise: pass truth= and sigma="
            if Status.NO_RESIDUAL in Status(int(status))
            else "truth and sigma must be finite, and sigma not negative"
        )
    arrays = status, MemoryData.of(fit), step, truth, sigma
    if model._recipe.path_is_linear:
        found, total = ops.run(_closed_form, *arrays, of=of), 0
    else:
        rows, columns = fit._factor.design.columns.shape
        batches = plan_for_responses(ops, fit, step, total, batch, 6 * columns * min(rows, columns))
        with progress_bar("Simulating", total, ops, progress) as tick, ops.scope():
            options = {"of": of, "total": total, "batches": batches, "tick": tick}
            found = ops.run(_simulate, *arrays, stream.seed_words(ops, seed), **options)
    return BiasVariance(**found.values, of=of, against=against, simulated=total, along=found.along)


def _given(fit: Fit, truth: Any, sigma: Any) -> tuple[Array | None, Array]:
    ops, own = fit._ops, fit._labels.narrowed(range(len(fit._labels.terms)), None)[1]
    count = len(own)  # A selection's spare columns have no part in the truth.
    with ops.scope():
        if truth is not None:
            truth = move(ops, as_array("truth", truth))
            if tuple(truth.shape) != (count,):
                raise ValueError(
                    f"truth has shape {tuple(truth.shape)}; it must be the {count} coefficients"
                    + ", intercept first" * fit._labels.intercept
                )
            if count < len(fit.names):
                truth = truth @ ops.asarray(np.eye(len(fit.names))[own])
        sigma = fit.sigma if sigma is None else move(ops, as_array("sigma", sigma))
    if sigma.ndim:
        raise ValueError(f"sigma has shape {tuple(sigma.shape)}; it must be one number")
    return truth, sigma


def _status(ops: Ops, status: Array, perfect: Array, truth: Array | None, sigma: Array) -> Array:
    xp = ops.xp
    unknown = (xp.isnan(sigma) | (truth is None)) & perfect
    status = status | flag(ops, Status.NO_RESIDUAL, unknown & (status == 0))
    sound = xp.isfinite(sigma) & (sigma >= 0) & (truth is None or xp.all(xp.isfinite(truth)))
    return status | flag(ops, Status.BAD_PARAMETER, ~sound & (status == 0))


class _Figures(Tree):
    values: dict[str, Array]
    along: str = static()


class _Truth(NamedTuple):
    """Coefficients here start with the prediction at the origin, which is 0 with no intercept."""

    coef: Array  # (1 + p,) the truth, or the full fit's
    along: Array  # (m,) its means, in the basis Q
    full: Array  # (m, 1 + p) the full fit's coefficients for each direction of Q
    origin: Array  # (1 + p,) with 0 first
    to_means: Array | None  # (1 + p, m), where the loss is that of the fitted means


def _truth(data: Dataset, truth: Array | None, of: Target) -> _Truth:
    ops, xp, (design, response) = data.ops, data.ops.xp, data.factor
    origin, to_basis = xp.concat([ops.full(1, 0.0), data.origin]), data.in_basis()[:-1, :]

    def at_origin(coef: Array) -> Array:
        if not data.intercept:
            return xp.concat([xp.zeros_like(coef[..., :1]), coef], axis=-1)
        return coef + (coef @ origin)[..., None] * ops.eye(1, origin.shape[0])[0, :]

    coef = at_origin(response.coef if truth is None else truth)
    to_means = to_basis / xp.sqrt(data.n) if of == "prediction" else None
    return _Truth(coef, coef @ to_basis, at_origin(design.transform.T), origin, to_means)


def _measured(ops: Ops, errors: Array, target: _Truth) -> Array:
    """Errors in coefficients, as vectors whose squared length is the loss."""
    if target.to_means is not None:
        return errors @ target.to_means
    return errors - (errors @ target.origin)[..., None] * ops.eye(1, errors.shape[-1])[0, :]


def _figures(
    ops: Ops, status: Array, along: str, complexity: Array, bias2: Array, variance: Array
) -> _Figures:
    bias2 = ops.xp.where(abs(bias2) < ops.eps**0.75 * variance, 0.0, bias2)  # Rounding alone
    bias2, variance = bias2 + blank(ops, status), variance + blank(ops, status)
    values = {"complexity": complexity, "bias2": bias2, "variance": variance}
    return _Figures(values | {"status": status, "mse": bias2 + variance}, along)


def _closed_form(
    ops: Ops,
    status: Array,
    data: MemoryData,
    step: Step,
    truth: Array | None,
    sigma: Array,
    *,
    of: Target,
) -> _Figures:
    xp, sets = ops.xp, data.sets(ops)
    fitted, root, target = step.fit(sets), sets.root(), _truth(sets.data, truth, of)
    path = path_of(sets, fitted)

    def of_models(_: Array | None, places: Array) -> tuple[tuple[Array, Array], None]:
        # Each model's coefficients for each direction of Q, in which the noise is σ²I.
        slopes = fitted.smoother(places[None, :])[0, :, :, :-1].mT / root.scale[0, :-1]
        maps = xp.concat([-(slopes @ root.mean[0, :-1])[:, :, None], slopes], axis=2)
        if data.intercept:
            first = ops.eye(1, maps.shape[2]) / xp.sqrt(root.total[0])
            maps = xp.concat([xp.broadcast_to(first, (maps.shape[0], *first.shape)), maps], axis=1)

        def loss(errors: Array) -> Array:
            flat = xp.reshape(_measured(ops, errors, target), (maps.shape[0], -1))
            return xp.vecdot(flat, flat)

        bias2 = loss(target.along @ maps - target.coef)
        if truth is None:
            bias2 = bias2 - sigma**2 * loss(maps - target.full)
        return (bias2, sigma**2 * loss(maps)), None

    size = max(4 * ops.batch_cells // math.prod(root.vectors.shape), 1)
    found, _ = ops.blocks(of_models, None, ops.arange(path.values.shape[1]), size=size)
    bias2, variance = (xp.where(path.reached[0, :], each, xp.nan) for each in found)
    return _figures(ops, status, path.name, path.values[0, :], bias2, variance)


class _Sums(Tree):
    """For each model on the path, over the simulations that reached it."""

    count: Array
    complexity: Array
    errors: Array  # of the vectors whose squared length is the loss
    squares: Array
    apart: Array  # the same two, of the errors less the full fit's own
    apart_squares: Array
    along: str = static()


def _simulate(
    ops: Ops,
    status: Array,
    data: MemoryData,
    step: Step,
    truth: Array | None,
    sigma: Array,
    seed: Array,
    *,
    of: Target,
    total: int,
    batches: Batches,
    tick: Tick | None,
) -> _Figures:
    xp, dataset, design = ops.xp, data.dataset(ops), data.factor.design
    target, rows = _truth(dataset, truth, of), dataset.length
    means = (
        target.coef[0]
        + (design.columns[:, int(data.intercept) :] - dataset.origin) @ target.coef[1:]
    )
    weights = ops.full(rows, 1.0) if design.weights is None else design.weights
    spread = xp.where(weights > 0, sigma / xp.sqrt(xp.where(weights > 0, weights, 1.0)), 0.0)

    def collect(sets: MemorySets, fitted: Fitted, live: Array | None) -> Collected:
        path = path_of(sets, fitted)
        share = ops.real(path.reached) if live is None else ops.real(path.reached) * live[:, None]
        errors = _at_origin(ops, path.predictor, dataset.origin) - target.coef
        apart = errors
        if truth is None:
            noise = sets.by_row.response - means
            apart = errors - (((noise * weights) @ design.basis) @ target.full)[:, None, :]

        def weighted(errors: Array) -> tuple[Array, Array]:
            vectors = _measured(ops, errors, target)
            return vectors * share[:, :, None], xp.vecdot(vectors, vectors) * share

        each = _Sums(share, share * path.values, *weighted(errors), *weighted(apart), path.name)
        return Collected(None, sums=map_leaves(partial(xp.sum, axis=0), each))

    responses = Responses(
        lambda members: means + spread * stream.normal(ops, seed, members, rows), total, batches
    )
    sums = over_resamples(ops, step, data, responses, collect, tick).sums
    count = xp.where(sums.count > 1, sums.count, xp.nan)
    length, apart_length = (xp.vecdot(a, a) / count for a in (sums.errors, sums.apart))
    variance = (sums.squares - length) / (count - 1)
    apart = (sums.apart_squares - apart_length) / (count - 1)
    # The square of a simulated mean is too large by that mean's variance.
    bias2 = (apart_length - apart) / count - (apart if truth is None else 0)
    places = ops.real(ops.arange(count.shape[0]))
    complexity = xp.where(
        sums.count > 0, sums.complexity / xp.where(sums.count > 0, sums.count, 1.0), places
    )
    return _figures(ops, status, sums.along, complexity, bias2, variance)


def _at_origin(ops: Ops, models: Linear, origin: Array) -> Array:
    """(B, K, 1 + p), with 0 for an aliased column or a model that does not exist."""
    xp, slopes = ops.xp, ops.xp.where(ops.xp.isfinite(models.slopes), models.slopes, 0.0)
    moved = origin if models.origin is None else origin - models.origin
    level = models.intercept + xp.vecdot(slopes, moved)
    return xp.concat([xp.where(xp.isfinite(level), level, 0.0)[..., None], slopes], axis=2)
