"""Tail areas and critical values, always in float64 on the host: no device has them all."""

from typing import Any

import numpy as np

from regx._backend.ops import Array, Ops


def t_two_sided(ops: Ops, t: Array, df: Array) -> Array:
    from scipy import special

    def slope(t: Any, df: Any) -> Any:
        density = np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - special.betaln(0.5, df / 2))
        return -2 * np.sign(t) * density / np.sqrt(df)

    return ops.on_host(lambda t, df: 2 * special.stdtr(df, -abs(t)), t, df, slope=slope)


def t_critical(ops: Ops, level: float, df: Array) -> Array:
    from scipy import special

    return ops.on_host(lambda df: -special.stdtrit(df, (1 - level) / 2), df)


def f_upper(ops: Ops, f: Array, df_above: Array, df_below: Array) -> Array:
    from scipy import special

    def slope(f: Any, above: Any, below: Any) -> Any:
        share = below / (below + above * f)
        return -np.exp(_log_beta_density(share, below / 2, above / 2)) * share**2 * above / below

    def upper(f: Any, above: Any, below: Any) -> Any:
        return special.fdtrc(above, below, f)

    return ops.on_host(upper, f, df_above, df_below, slope=slope)


def partial_f_upper(ops: Ops, share: Array, df_above: Array, df_below: Array) -> Array:
    """The p-value of a partial F test, where the larger model leaves `share` of the RSS."""
    from scipy import special

    def slope(x: Any, a: Any, b: Any) -> Any:
        return np.exp(_log_beta_density(x, a, b))

    def tail(x: Any, a: Any, b: Any) -> Any:
        return special.betainc(a, b, x)

    return ops.on_host(tail, share, df_below / 2, df_above / 2, slope=slope)


def f_log_upper(ops: Ops, share: Array, df_above: Array, df_below: Array) -> Array:
    """The logarithm of `partial_f_upper`. It never underflows."""
    from scipy import special

    def log_tail(x: Array, a: Array, b: Array) -> Array:
        tail = special.betainc(a, b, x)
        leading = a * np.log(x) + (b - 1) * np.log1p(-x) - np.log(a) - special.betaln(a, b)
        return np.where(tail < 1e-300, leading, np.log(tail))

    return ops.on_host(log_tail, share, df_below / 2, df_above / 2)


def _log_beta_density(x: Any, a: Any, b: Any) -> Any:
    from scipy import special

    return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)


def chi2_critical(level: float) -> float:
    """With one degree of freedom."""
    from statistics import NormalDist

    return NormalDist().inv_cdf((1 - level) / 2) ** 2


def chi2_upper(ops: Ops, statistic: Array, df: Array) -> Array:
    from scipy import special

    return ops.on_host(special.chdtrc, df, statistic)


def normal_two_sided(ops: Ops, z: Array) -> Array:
    from scipy import special

    return ops.on_host(lambda z: 2 * special.ndtr(-abs(z)), z)


def largest_t_two_sided(ops: Ops, t: Array, df: Array, count: Array) -> Array:
    """Bonferroni's bound on the chance that any of `count` values of Student's t is as large."""
    from scipy import special

    return ops.on_host(
        lambda t, df, count: np.minimum(2 * count * special.stdtr(df, -abs(t)), 1), t, df, count
    )


def largest_t_critical(ops: Ops, chance: float, df: Array, count: Array) -> Array:
    from scipy import special

    return ops.on_host(lambda df, count: -special.stdtrit(df, chance / (2 * count)), df, count)


def normal_score(ops: Ops, rank: Array, n: Array) -> Array:
    """About where the rank-th smallest of n normal values lies. NaN for a rank above n."""
    from scipy import special

    def score(rank: Any, n: Any) -> Any:
        offset = np.where(n <= 10, 3 / 8, 1 / 2)
        place = (rank - offset) / (n + 1 - 2 * offset)
        return special.ndtri(np.where(rank <= n, place, np.nan))

    return ops.on_host(score, rank, n)


def normal_order_quantile(ops: Ops, chance: float, rank: Array, n: Array) -> Array:
    """A quantile of the rank-th smallest of n normal values. NaN for a rank above n."""
    from scipy import special

    def quantile(rank: Any, n: Any) -> Any:
        above = np.where(rank <= n, n + 1 - rank, np.nan)
        return special.ndtri(special.betaincinv(rank, above, chance))

    return ops.on_host(quantile, rank, n)


def quadratic_form_two_sided(ops: Ops, matrix: Array) -> Array:
    """Twice the chance of the less likely sign of zᵀBz, for normal z. NaN where B is 0."""

    def two_sided(matrix: Any) -> float:
        if not (np.isfinite(matrix).all() and matrix.any()):
            return np.nan
        values = np.linalg.eigvalsh(matrix)
        tail = _chance_positive(values if values.sum() < 0 else -values)
        return 2 * min(tail, 1 - tail)

    def each(matrices: Any) -> Any:
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        return np.reshape([two_sided(matrix) for matrix in stack], matrices.shape[:-2])

    return ops.on_host(each, matrix, axes=2)


def _chance_positive(values: Any) -> float:
    """That Σ λχ²₁ > 0, as the integral of M(s)/(2πis) up a line of the complex plane.

    M is the moment generating function. The line passes near the saddle point, where nothing
    cancels, so a far tail keeps its digits.
    """
    if values.max() <= 0:
        return 0.0
    values = values / values.max()  # M now has its first pole at s = 1, with s for 2s.
    trials = np.linspace(0.05, 0.995, 40)
    heights = -np.log1p(-trials[:, None] * values).sum(axis=1) / 2 - np.log(trials)
    saddle = trials[heights.argmin()]
    rates = np.append(values / (1 - saddle * values), [-1 / saddle] * 2)  # 1/s is two factors.
    width, step = 1 / np.linalg.norm(rates), 1 / 10
    # With t = sinh u the integrand falls exponentially, and the trapezoid rule is exact enough.
    u = step * np.arange(1, 400)
    slopes = (width * np.sinh(u))[:, None] * rates
    size, angle = -np.log1p(slopes**2).sum(axis=1) / 4, np.arctan(slopes).sum(axis=1) / 2
    area = width * step * (0.5 + np.sum(np.exp(size) * np.cos(angle) * np.cosh(u)))
    return float(np.exp(heights.min()) * area / np.pi)


# These take and give numpy arrays, for the functions that other layers pass to `ops.on_host`.


def normal_cdf(z: Any) -> Any:
    from scipy import special

    return special.ndtr(z)


def normal_log_cdf(z: Any) -> Any:
    from scipy import special

    return special.log_ndtr(z)


def normal_quantile(chance: Any) -> Any:
    from scipy import special

    return special.ndtri(chance)
