"""The slow twins: literal refits, which share no code with regx."""

import mpmath
import numpy as np

D8_X = np.arange(1.0, 9.0)
D8_Y = np.array([1.2, 1.9, 3.4, 3.8, 5.3, 5.7, 7.4, 9.9])


def problem(rows, columns, seed=0):
    """Correlated columns with offsets, and weights."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    X = X + 0.5 * X[:, :1] + np.arange(columns) % 3
    y = 2 + X @ generator.standard_normal(columns) + generator.standard_normal(rows)
    return X, y, generator.uniform(0.5, 2, rows)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def refit(design, y, weights):
    """Coefficients, NaN for each later dependent column, and which rows they can predict."""
    used = weights > 0
    rows = design[used] * np.sqrt(weights[used])[:, None]
    scale = np.linalg.norm(rows, axis=0)
    rows, scale = rows / np.where(scale > 0, scale, 1), np.where(scale > 0, scale, 1)
    kept = list(range(design.shape[1]))
    if not used.any() or np.linalg.matrix_rank(rows, 1e-10) < len(kept):
        kept = []
        for j in range(design.shape[1] if used.any() else 0):
            if np.linalg.matrix_rank(rows[:, [*kept, j]], 1e-10) > len(kept):
                kept.append(j)
    coef = np.full(design.shape[1], np.nan)
    coef[kept] = np.linalg.lstsq(rows[:, kept], (y * np.sqrt(weights))[used])[0] / scale[kept]
    scaled = design / scale
    excess = scaled - scaled[:, kept] @ np.linalg.lstsq(rows[:, kept], rows)[0]
    return coef, abs(excess).max(axis=1) <= 1e-7 * abs(scaled).max(axis=1)


def exact_refit(design, y, weights, digits=80):
    """Coefficients and residuals of a full-rank design, from arithmetic with many digits."""
    with mpmath.workdps(digits):
        A, b, w = (
            np.vectorize(mpmath.mpf, [object])(np.asarray(v, float)) for v in (design, y, weights)
        )
        coef = np.array(
            list(mpmath.lu_solve(mpmath.matrix(((A.T * w) @ A).tolist()), list((A.T * w) @ b)))
        )
        return coef.astype(float), (b - A @ coef).astype(float)


def validation(design, y, counts, weights=None, scored=None):
    """Every field of a validation, from one refit for each row of counts."""
    w = np.ones(len(y)) if weights is None else weights
    asked = (counts == 0 if scored is None else scored) & (w > 0)
    fits = [refit(design, y, w * row) for row in counts]
    coef, known = (np.array(part) for part in zip(*fits, strict=True))
    predicted = np.nan_to_num(coef) @ design.T
    squares, scored, n = w * (y - predicted) ** 2, asked & known, np.sum(w > 0)
    fitted = design @ np.nan_to_num(refit(design, y, w)[0])
    with np.errstate(all="ignore"):
        mse = squares[scored].sum() / scored.sum()
        by_resample = (squares * scored).sum(axis=1) / scored.sum(axis=1)
        by_row = (squares * scored).sum(axis=0) / scored.sum(axis=0)
        apparent, out_of_bag = w @ (y - fitted) ** 2 / n, np.nanmean(by_row)
        chance = (
            np.sum(w[:, None] * (y[:, None] - fitted[w > 0]) ** 2) / n**2 if n < 5000 else np.nan
        )
        capped = min(out_of_bag, chance)
        rate = (capped - apparent) / (chance - apparent) if capped > apparent else 0
        overall = (squares * known).sum(axis=1) / (known & (w > 0)).sum(axis=1)
        own = (squares * counts).sum(axis=1)
        plain = 0.368 * apparent + 0.632 * out_of_bag
        return {
            "mse": mse,
            "q2": 1 - mse / (w @ (y - np.average(y, weights=w)) ** 2 / n),
            "sdep": np.sqrt(mse),
            "mse_by_resample": by_resample,
            "mse_resample_mean": np.nanmean(by_resample),
            "mse_by_row": by_row,
            "predicted_by_row": (predicted * scored).sum(axis=0) / scored.sum(axis=0),
            "n_scored": scored.sum(),
            "n_unscored": (asked & ~known).sum(),
            "mse_632": plain,
            "mse_632plus": plain + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
            "mse_optimism_corrected": apparent + np.mean(overall - own / (counts @ (w > 0))),
            "coef": coef,
            "rss": own,
        }


def assert_close(found, expected, tolerance, name=""):
    """Equal to within `tolerance`, relative to each value or to the typical one; NaN as NaN."""
    expected = np.asarray(expected, float)
    finite = abs(expected[np.isfinite(expected)])
    typical = np.median(finite) if finite.size else 0
    assert np.shape(found) == expected.shape, name
    np.testing.assert_allclose(
        found, expected, rtol=tolerance, atol=tolerance * typical, err_msg=name
    )


def assert_validation(result, expected, tolerance):
    for name, value in expected.items():
        if (found := getattr(result, name, None)) is not None:
            assert_close(found, value, 0 if name.startswith("n_") else tolerance, name)


def data_of(fit):
    """The design, with any intercept's ones, and then the response."""
    design, response = fit.on_host()._factor
    return np.column_stack([design.columns, response.values])
