"""The kernels of a plain call: the profile of one fit, and its transformed response."""

import math
from typing import Any

import numpy as np

from regx._backend import Array, Ops, distributions
from regx._boxcox.power import smooth_power
from regx._boxcox.profile import Profile
from regx._boxcox.steps import Transform
from regx._linalg.factor import Factor
from regx._model.block_sample import BlockSample
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.result import Status, blank, flag
from regx._model.sample import Sample
from regx._model.statistics import copies_of, log_weights

FAMILIAR = {
    -2.0: "the inverse square",
    -1.0: "the inverse",
    -0.5: "the inverse square root",
    0.0: "the logarithm",
    1 / 3: "the cube root",
    0.5: "the square root",
    1.0: "no transformation",
    2.0: "the square",
}


def sampler_of(fit: Any) -> Any:
    """What a kernel needs to make the fit's own sample."""
    return fit.labels.intercept if fit.IN_MEMORY else fit


def parts_of(fit: Fit) -> tuple[Any, ...]:
    return fit.factor, fit.weights, fit.counts, fit.has_constant


def _own_profile(
    ops: Ops,
    factor: Factor,
    weights: Array | None,
    counts: Array | None,
    constant: Array,
    sampler: Any,
) -> tuple[Profile, Any]:
    """The fit's profile, and the function from its misfit to the log-likelihood."""
    xp, in_memory = ops.xp, isinstance(sampler, bool)
    sample = Sample(Frame(ops, factor, counts, sampler)) if in_memory else BlockSample(sampler)
    profile, n = Profile(sample, constant), sample.n[0]
    level = log_weights(ops, factor, weights, counts) / 2 - n * xp.log(profile.scale[0])
    return profile, lambda misfit: level - n / 2 * (xp.log(2 * math.pi * misfit / n) + 1)


def profile_at(ops: Ops, *arrays: Any, sampler: Any) -> Array:
    factor, weights, counts, constant, lam = arrays
    profile, loglik = _own_profile(ops, factor, weights, counts, constant, sampler)
    misfit = profile.at(ops.xp.reshape(lam, (1, -1)), smooth_power)
    return ops.xp.reshape(
        loglik(ops.xp.where(ops.xp.isfinite(misfit), misfit, ops.xp.nan)), lam.shape
    )


def search_profile(
    ops: Ops, status: Array, *arrays: Any, sampler: Any, search: Transform, level: float
) -> dict[str, Any]:
    xp, grid = ops.xp, search.grid
    factor, weights, counts, constant, given = arrays
    profile, loglik = _own_profile(ops, factor, weights, counts, constant, sampler)
    misfit, perfect = profile.on_grid(grid)
    best, least = profile.maximum(grid, misfit)
    limit = least * xp.exp(distributions.chi2_critical(level) / profile.sample.n)
    best, interval = best[0, 0], profile.interval(grid, misfit, best, limit)[0, :]

    familiar = ops.asarray(np.array(list(FAMILIAR)))
    # Where the fit is perfect at one power, the interval is no wider than its rounding.
    inside = (familiar >= interval[0] - ops.eps**0.5) & (familiar <= interval[1] + ops.eps**0.5)
    distance = xp.where(inside, xp.where(familiar == 1, -1.0, abs(familiar - best)), xp.inf)
    nearest = xp.take(familiar, ops.first(distance <= xp.min(distance))[None])[0]

    status = status | flag(ops, Status.NOT_POSITIVE, profile.negatives[0] > 0)
    if given is not None:
        status = status | flag(ops, Status.BAD_PARAMETER, ~xp.isfinite(given))
    status = status | flag(ops, Status.NO_RESIDUAL, perfect[0] & (status == 0) & (given is None))
    values = {
        "lam": best if given is None else given,
        "interval": interval,
        "rounded": xp.where(xp.any(inside), nearest, xp.nan),
        "scale": profile.scale[0],
        "loglik": loglik(misfit[0, :]),
        "cutoff": loglik(limit[0, 0]),
    }
    for name in ("interval", "rounded", "loglik", "cutoff"):  # With λ given, it goes on.
        values[name] = xp.where(perfect[0], xp.nan, values[name])
    return {name: value + blank(ops, status) for name, value in values.items()} | {
        "status": status,
        "grid": ops.asarray(grid),
        "at_edge": ((best <= search.low) | (best >= search.high)) & (status == 0) & ~perfect[0],
    }


def _logs(ops: Ops, y: Array, scale: Array) -> Array:
    """A row that is not in the fit may hold any response."""
    return ops.xp.log(ops.xp.where(y > 0, y / scale, 1.0))


def transform(ops: Ops, y: Array, lam: Array, scale: Array) -> Array:
    return smooth_power(ops, _logs(ops, y, scale), lam)


def log_jacobian(ops: Ops, factor: Factor, counts: Array | None, lam: Array, scale: Array) -> Array:
    terms = (lam - 1) * _logs(ops, factor.data[:, -1], scale) - ops.xp.log(scale)
    copies = copies_of(ops, factor, counts)
    return ops.xp.sum(terms if copies is None else terms * copies)
