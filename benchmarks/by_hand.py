"""Each job as an expert would write it in numpy: no checks, no rank handling and no careful route.

Each starts from raw arrays, as regx's time does. `w` is None or the weights.
"""

import numpy as np
from scipy import linalg, stats

from benchmarks import peers


def _scaled(X, y, w):
    design = np.column_stack([np.ones(len(y), X.dtype), X])
    return (design, y) if w is None else (design * np.sqrt(w)[:, None], y * np.sqrt(w))


def _qr(X, y, w):
    design, y = _scaled(X, y, w)
    Q, R = linalg.qr(design, mode="economic", check_finite=False)
    return Q, R, y - Q @ (Q.T @ y), np.einsum("ij,ij->i", Q, Q)


def fit(X, y, w):
    return np.linalg.lstsq(*_scaled(X, y, w))[0]


def influence(X, y, w):
    Q, _, e, h = _qr(X, y, w)
    n, p = Q.shape
    r = e / np.sqrt(e @ e / (n - p) * (1 - h))
    t = r * np.sqrt((n - p - 1) / (n - p - r**2))
    return t * np.sqrt(h / (1 - h)), r**2 * h / (p * (1 - h)), (r / t) ** (2 * p) / (1 - h)


def dfbetas(X, y, w):
    Q, R, e, h = _qr(X, y, w)
    inverse = np.linalg.pinv(R)
    s = np.sqrt((e @ e - e**2 / (1 - h)) / (len(e) - len(R) - 1))
    return Q @ (inverse.T / np.linalg.norm(inverse, axis=1)) * (e / (1 - h) / s)[:, None]


def robust(X, y, w):
    Q, R, e, h = _qr(X, y, w)
    half = (Q * (e / (1 - h))[:, None]) @ np.linalg.pinv(R).T
    return half.T @ half


def collinearity(X, y, w):
    design = _scaled(X, y, w)[0]
    values = np.linalg.svd(design / np.linalg.norm(design, axis=0), compute_uv=False)
    return np.diag(np.linalg.pinv(np.corrcoef(X.T))), values[0] / values


def assumptions(X, y, w):
    Q, _, e, h = _qr(X, y, w)
    powers = np.column_stack([(y - e) ** 2, (y - e) ** 3])
    reset = np.linalg.lstsq(powers - Q @ (Q.T @ powers), e)[1]
    spread = stats.chi2.sf(np.sum((Q.T @ e**2)[1:] ** 2) / np.var(e**2), Q.shape[1] - 1)
    r = np.sort(e / np.sqrt(1 - h)) / e.std()
    normal = np.mean(
        (2 * np.arange(len(r)) + 1) * (stats.norm.logcdf(r) + stats.norm.logsf(r[::-1]))
    )
    return (
        reset,
        spread,
        normal,
        np.sum(np.diff(e) ** 2) / (e @ e),
        stats.t.sf(abs(r).max(), len(r)),
    )


def validate(splits, scheme, X, y, w):
    return peers.hand_loop(X, y, splits(len(y), scheme))


def bootstrap_coef(X, y, w, draws=200):
    data, generator, found = np.column_stack(_scaled(X, y, w)), np.random.default_rng(0), []
    for _ in range(draws):
        rows = data.take(generator.integers(len(y), size=len(y)), axis=0)
        gram = rows.T @ rows
        found.append(np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]))
    return np.quantile(found, [0.025, 0.975], axis=0)


def select(X, y, w, most=5):
    """Forward to `most` terms, by Gram-Schmidt."""
    rest, e, chosen = X - X.mean(axis=0), y - y.mean(), []
    for _ in range(min(most, X.shape[1])):
        squares = np.einsum("ij,ij->j", rest, rest)
        gain = (e @ rest) ** 2 / (squares + 1e-20)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        u = rest[:, chosen[-1]] / np.sqrt(squares[chosen[-1]])
        rest -= np.outer(u, u @ rest)
        e = e - u * (u @ e)
    return chosen


def validate_selection(X, y, w, draws=50):
    generator, errors = np.random.default_rng(0), 0.0
    for _ in range(draws):
        rows = generator.integers(len(y), size=len(y))
        columns = X[:, select(X[rows], y[rows], None)]
        coef = fit(columns[rows], y[rows], None)
        errors += np.sum(np.delete(y - coef[0] - columns @ coef[1:], rows) ** 2)
    return errors


def scramble(X, y, w, permutations=50):
    generator, found = np.random.default_rng(0), []
    for _ in range(permutations):
        shuffled = generator.permutation(y)
        *_, e, h = _qr(X[:, select(X, shuffled, None)], shuffled, w)
        found.append(np.sum((e / (1 - h)) ** 2))
    return found


def boxcox(X, y, w):
    Q, logs, rss = _qr(X, y, w)[0], np.log(y) - np.log(y).mean(), []
    for powers in np.split(np.linspace(-2, 2, 100, dtype=y.dtype), 1 if len(y) < 5000 else 10):
        z = np.expm1(powers[:, None] * logs) / powers[:, None]
        rss.append(np.sum(z**2, axis=1) - np.sum((z @ Q) ** 2, axis=1))
    return rss


def ridge(X, y, w):
    U, s, _ = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), full_matrices=False)
    kept, y = s**2 / (s**2 + np.logspace(-6, 6, 100, dtype=s.dtype)[:, None]), y - y.mean()
    return np.sum(((y - (kept * (y @ U)) @ U.T) / (1 - 1 / len(y) - kept @ (U**2).T)) ** 2, axis=1)


def external(X, y, w):
    Q, R, *_ = _qr(X, y, w)
    spread = _scaled(X, y, None)[0] @ np.linalg.pinv(R)
    predicted = spread @ (Q.T @ y)
    return (
        np.einsum("ij,ij->i", spread, spread),
        np.corrcoef(y, predicted),
        np.mean((y - predicted) ** 2),
    )
