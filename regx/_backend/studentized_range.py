"""The distribution of the range of k normal values over an estimate of their standard deviation.

scipy integrates it adaptively, in milliseconds for each value. Here the tail of the plain range is
tabulated once for each k, and the trapezoid rule averages it over the logarithm of the estimate.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from regx._backend.ops import Array, Ops

# The tail is below 1e-250 at the end.
_RANGES = np.linspace(0, 50, 1001)
_NODES, _AT_ONCE = np.linspace(0, 1, 240), 2048
_BISECTIONS, _LARGEST_CRITICAL = 44, 1e12


def range_upper(ops: Ops, q: Array, count: int, df: Array) -> Array:
    return ops.on_host(partial(_upper, count), q, df)


def range_critical(ops: Ops, level: float, count: int, df: Array) -> Array:
    def critical(df: Any) -> Any:
        cases, places = np.unique(df, return_inverse=True)
        high = np.full(cases.shape, np.log(_LARGEST_CRITICAL))
        low = -high
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            tail = _upper(count, np.exp(middle), cases)
            low, high = np.where(tail > 1 - level, (middle, high), (low, middle))
        return (np.exp(middle) + 0 * tail)[places].reshape(df.shape)

    return ops.on_host(critical, df)


def _upper(count: int, q: Any, df: Any) -> Any:
    q, df = np.broadcast_arrays(q, df)
    tail, places = np.where(q == np.inf, 0, np.nan), np.flatnonzero(np.isfinite(q) & (df > 0))
    for some in np.split(places, range(_AT_ONCE, len(places), _AT_ONCE)):
        tail.flat[some] = _averaged(q.flat[some][:, None], count, df.flat[some][:, None])
    return tail


def _averaged(q: Any, count: int, df: Any) -> Any:
    from scipy import special

    # The integrand is largest between where the density of ln s is, and where it would be if the
    # range's tail were the normal one of two values.
    width, peak = 8 / np.sqrt(2 * df), np.log(df / (df + q * q / 2)) / 2
    low = peak - np.maximum(width, 20 / df)
    high = np.minimum(peak + np.log1p(8 * np.log(count) / df) / 2, 0) + np.minimum(width, 2.5)
    u, half = low + (high - low) * _NODES, df / 2
    log_density = np.log(2) + half * np.log(half) - special.gammaln(half) - half
    log_density = log_density + df * (u - np.expm1(2 * u) / 2)
    ranges = q * np.exp(u)
    log_tail = np.where(ranges < _RANGES[-1], _log_tail(count)(ranges), -np.inf)
    area = np.exp(log_density + log_tail).sum(axis=1) * (high - low)[:, 0] * _NODES[1]
    return np.minimum(area, 1)


@lru_cache(maxsize=16)
def _log_tail(count: int) -> Any:
    """Of the range of so many standard normal values, as a function."""
    from scipy import special
    from scipy.interpolate import CubicSpline

    step = 0.125
    largest = _RANGES[:, None] / 2 + np.arange(-9, 9, step)
    below = special.log_ndtr(largest)
    # The chance that another value is further below the largest than the range
    share = np.exp(special.log_ndtr(largest - _RANGES[:, None]) - below)
    further = -np.expm1((count - 1) * np.log1p(-share))
    density = count * np.exp((count - 1) * below - largest**2 / 2) / np.sqrt(2 * np.pi)
    return CubicSpline(_RANGES, np.log((density * further).sum(axis=1) * step))
