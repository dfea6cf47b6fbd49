"""The kernels of a plain call: the profile of one fit, and its transformed response."""

import math
from typing import Any

import numpy as np

from regx._backend import Array, Ops, distributions
from regx._learning.data import Data
from regx._model.result import Status, blank, flag
from regx._model.statistics import log_weights
from regx._procedures.boxcox.power import logs_of, smooth_power
from regx._procedures.boxcox.profile import Profile
from regx._procedures.boxcox.steps import BestPower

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


def _own_profile(ops: Ops, data: Data, weights: Array | None) -> tuple[Profile, Any]:
    """The fit's profile, and the function from its misfit to the log-likelihood."""
    xp, sets = ops.xp, data.sets(ops)
    profile, n = Profile(sets), sets.n[0]
    of_weights = log_weights(ops, sets.data.factor, weights, sets.data.counts)
    level = of_weights / 2 - n * xp.log(profile.scale[0])
    return profile, lambda misfit: level - n / 2 * (xp.log(2 * math.pi * misfit / n) + 1)


def profile_at(ops: Ops, data: Data, weights: Array | None, lam: Array) -> Array:
    profile, loglik = _own_profile(ops, data, weights)
    misfit = profile.at(ops.xp.reshape(lam, (1, -1)), smooth_power)
    return ops.xp.reshape(
        loglik(ops.xp.where(ops.xp.isfinite(misfit), misfit, ops.xp.nan)), lam.shape
    )


def search_profile(
    ops: Ops,
    status: Array,
    data: Data,
    weights: Array | None,
    given: Array | None,
    *,
    search: BestPower,
    level: float,
) -> dict[str, Any]:
    xp, grid = ops.xp, search.grid
    profile, loglik = _own_profile(ops, data, weights)
    misfit, perfect = profile.on_grid(grid)
    best, least = profile.maximum(grid, misfit)
    limit = least * xp.exp(distributions.chi2_critical(level) / profile.sets.n)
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


def transform(ops: Ops, y: Array, lam: Array, scale: Array) -> Array:
    """By the form whose derivative in λ is right at 0 too."""
    return smooth_power(ops, logs_of(ops, y, scale), lam)
