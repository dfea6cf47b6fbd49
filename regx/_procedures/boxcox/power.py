"""The transformation (y^λ − 1)/λ, from the logarithm of y, and its inverse."""

import math
from typing import Any, NamedTuple

from regx._backend import Array, Ops

# Dividing by this in place of 0 gives the limit to the last digit.
_NEARLY_ZERO = 1e-20


def power(ops: Ops, logs: Array, lam: Array) -> Array:
    lam = ops.xp.where(abs(lam) < _NEARLY_ZERO, _NEARLY_ZERO, lam)
    return ops.xp.expm1(lam * logs) / lam


def smooth_power(ops: Ops, logs: Array, lam: Array) -> Array:
    """The same, by a series near 0, so that its derivatives in λ are right there too."""
    xp, product = ops.xp, lam * logs
    small = abs(product) < 0.1
    near, far = xp.where(small, product, 0.0), xp.where(small, 1.0, product)
    series: Any = 0.0
    for order in range(11, 0, -1):
        series = series * near + 1 / math.factorial(order)
    return logs * xp.where(small, series, xp.expm1(far) / far)


def powers_on_grid(ops: Ops, logs: Array, grid: Any) -> Array:
    """(B, K, n) from (B, n), for an even grid on the host. It takes about 2√K exponentials."""
    xp, step, run = ops.xp, grid[1] - grid[0], math.isqrt(len(grid))
    logs, zero = logs[:, None, :], int(abs(grid).argmin())
    coarse = xp.expm1(ops.asarray(grid[::run])[:, None] * logs)[:, :, None, :]
    fine = xp.expm1(ops.real(ops.arange(run))[:, None] * float(step) * logs)[:, None, :, :]
    grown = (coarse + 1) * fine
    grown += coarse
    grown = xp.reshape(grown, (logs.shape[0], coarse.shape[1] * run, logs.shape[2]))[
        :, : len(grid), :
    ]
    grown *= ops.asarray(1 / (grid + (grid == grid[zero])))[:, None]
    # Next to 0 the sum cancels.
    exact = power(ops, logs[:, 0, :], ops.full((), float(grid[zero])))
    return xp.moveaxis(ops.store(xp.moveaxis(grown, 1, 0), zero, exact), 0, 1)


def inverse(ops: Ops, values: Array, lam: Array, scale: Array) -> Array:
    """Past the end of the range this is 0 for a positive λ. For a negative one it is NaN."""
    xp = ops.xp
    lam = xp.where(abs(lam) < _NEARLY_ZERO, _NEARLY_ZERO, lam)
    beyond = lam * values <= -1
    found = scale * xp.exp(xp.log1p(xp.where(beyond, 0.0, lam * values)) / lam)
    return xp.where(
        beyond, xp.where(lam > 0, ops.spoiled_by(found, xp.zeros_like(found)), xp.nan), found
    )


class Power(NamedTuple):
    """The `Transformation` ((y/scale)^λ − 1)/λ, for each training set."""

    lam: Array
    scale: Array

    def forward(self, ops: Ops, y: Array) -> Array:
        lam, scale = self._like(ops, y)
        return power(ops, logs_of(ops, y, scale), lam)

    def inverse(self, ops: Ops, values: Array) -> Array:
        return inverse(ops, values, *self._like(ops, values))

    def log_slope(self, ops: Ops, y: Array) -> Array:
        lam, scale = self._like(ops, y)
        return (lam - 1) * logs_of(ops, y, scale) - ops.xp.log(scale)

    def _like(self, ops: Ops, values: Array) -> tuple[Array, Array]:
        shape = (-1,) + (1,) * (values.ndim - 1)
        return ops.xp.reshape(self.lam, shape), ops.xp.reshape(self.scale, shape)


def logs_of(ops: Ops, y: Array, scale: Array) -> Array:
    """ln(y/scale). A row that is not in the fit may hold any response, and gets 0."""
    return ops.xp.log(ops.xp.where(y > 0, y / scale, 1.0))
