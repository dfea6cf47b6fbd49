"""The kernels of `bias_variance`: closed forms, and a simulation."""

import math
from functools import partial
from typing import Literal, NamedTuple

from regx._backend import Array, Ops, stream
from regx._backend.ops import Tick
from regx._backend.tree import Tree, map_leaves, static
from regx._learning.data import MemoryData
from regx._learning.dataset import Dataset
from regx._learning.driver import fit_resamples
from regx._learning.errors import path_of
from regx._learning.fitted import Fitted, Step
from regx._learning.in_memory import MemorySets
from regx._learning.linear import Linear
from regx._model.result import blank
from regx._resampling.batches import Batches
from regx._resampling.loop import Collected, Responses

Target = Literal["prediction", "coef"]
# A bias² below the variance by this share of the float type's digits is rounding alone.
_ZERO_DIGITS = 0.75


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
    bias2 = ops.xp.where(abs(bias2) < ops.eps**_ZERO_DIGITS * variance, 0.0, bias2)
    bias2, variance = bias2 + blank(ops, status), variance + blank(ops, status)
    values = {"complexity": complexity, "bias2": bias2, "variance": variance}
    return _Figures(values | {"status": status, "mse": bias2 + variance}, along)


def closed_form(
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


def simulate(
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
    sums = fit_resamples(ops, step, data, responses, collect, tick).sums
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
