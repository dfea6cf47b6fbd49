"""Slow twins of the assumption tests, VIF and the sandwich: literal, on the repeated table."""

import mpmath
import numpy as np
from scipy import integrate, stats

from tests.oracle import assert_close, refit, with_ones


def repeated(design, y, weights=None, counts=None):
    """The table that weights and counts stand for, with its aliased columns left out."""
    w = np.ones(len(y)) if weights is None else weights
    rows = np.repeat(np.arange(len(y)), (w > 0) * (1 if counts is None else counts.astype(int)))
    kept = ~np.isnan(refit(design[rows], y[rows], w[rows])[0])
    return design[rows][:, kept], y[rows], w[rows], kept


def regress(design, y, w):
    """The residuals of the rows scaled by √w, and the rank."""
    coef = refit(design, y, w)[0]
    return np.sqrt(w) * (y - design @ np.nan_to_num(coef)), np.sum(~np.isnan(coef))


def assumptions(design, y, weights=None, counts=None):
    """Each test's statistic and p-value, and the sorted standardized residuals."""
    design, y, w, _ = repeated(design, y, weights, counts)
    (n, p), (e, _) = design.shape, regress(design, y, w)
    full = np.linalg.qr(design * np.sqrt(w)[:, None], "complete")[0]
    remainder, df = np.sum(full[:, p:] ** 2, axis=1), n - p

    left, rank = regress(with_ones(design), e**2, np.ones(n))
    variance = n - left @ left / np.var(e**2)

    fitted = y - e / np.sqrt(w)
    left, wider = regress(np.column_stack([design, fitted**2, fitted**3]), y, w)
    curve = (e @ e / (left @ left) - 1) * (n - wider) / (wider - p)

    rows = np.flatnonzero(remainder > 1e-20)
    r, m = np.sort(e[rows] / np.sqrt(e @ e / df * remainder[rows])), len(rows)
    z = stats.zscore(r, ddof=1)
    distance = -m - np.mean(
        np.arange(1, 2 * m, 2) * (stats.norm.logcdf(z) + stats.norm.logsf(z)[::-1])
    )

    d, steps = np.sum(np.diff(e) ** 2) / (e @ e), np.diff(full[:, p:], axis=0)
    roots = np.linalg.eigvalsh(steps.T @ steps)
    if n < 100:
        below = chance_negative(roots - d)
    else:
        below = stats.norm.cdf(d, roots.mean(), np.sqrt(2 * roots.var() / (df + 2)))

    worst = rows[np.argmax(e[rows] ** 2 / remainder[rows])]
    without = regress(design, y, w * (np.arange(n) != worst))[0]
    t = e[worst] / np.sqrt(without @ without / (df - 1) * remainder[worst])
    return {
        "constant_variance": (variance, stats.chi2.sf(variance, rank - 1)),
        "normality": (distance, None),
        "linearity": (curve, stats.f.sf(curve, wider - p, n - wider)),
        "independence": (d, 2 * min(below, 1 - below)),
        "outliers": (t, min(2 * m * stats.t.sf(abs(t), df - 1), 1)),
    }, r


def chance_negative(values):
    """That Σ λχ²₁ < 0, by Imhof's integral."""

    def integrand(u):
        angle = np.arctan(values * u).sum() / 2
        return np.sin(angle) / u * np.exp(-np.log1p((values * u) ** 2).sum() / 4)

    return 0.5 - integrate.quad(integrand, 0, np.inf, epsabs=1e-13, epsrel=1e-12)[0] / np.pi


def assert_assumptions(result, twin, tolerance):
    tests, r = twin
    for check in result.checks:
        statistic, p_value = tests[check.name]
        assert_close(check.statistic, statistic, tolerance, check.name)
        if p_value is not None:
            assert_close(check.p_value, p_value, 10 * tolerance, check.name)
    assert result.qq.n == len(r)
    real = result.qq.rank <= len(r)
    assert real.sum() == min(len(r), 500)
    assert_close(result.qq.observed[real], r[result.qq.rank[real] - 1], tolerance)
    assert np.isnan(result.qq.observed[~real]).all()


def sandwich(design, y, weights=None, counts=None, kind="hc3"):
    """The covariance of the kept columns' coefficients, from arithmetic with many digits."""
    w = np.ones(len(y)) if weights is None else weights
    rows = np.repeat(np.arange(len(y)), (w > 0) * (1 if counts is None else counts.astype(int)))
    with mpmath.workdps(80):
        X, y, w = (np.vectorize(mpmath.mpf, [object])(v[rows]) for v in (design, y, w))
        (n, p), weighted = X.shape, X.T * w
        to_coef = np.array((mpmath.matrix((weighted @ X).tolist()) ** -1).tolist()) @ weighted
        squares, left = (y - X @ (to_coef @ y)) ** 2, 1 - np.sum(X * to_coef.T, axis=1)
        divisor = {"hc0": 1, "hc1": (n - p) / n, "hc2": left, "hc3": left**2}[kind]
        return ((to_coef * (squares / divisor)) @ to_coef.T).astype(float)


def vif(design, w, columns):
    """How much smaller the other columns leave the volume of these than the intercept does."""

    def volume(given):
        left = np.column_stack([regress(given, design[:, j], w)[0] for j in columns])
        return np.linalg.det(left.T @ left)

    return volume(design[:, :1]) / volume(np.delete(design, columns, axis=1))
