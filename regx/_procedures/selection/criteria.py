"""The criteria. To add one, write its formula and list it in `CRITERIA`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from regx._backend import Array


class Models(NamedTuple):
    """Some models of one data set. The arrays broadcast against each other."""

    rss: Array
    p: Array  # the rank, intercept included
    press: Array | None
    n: Array
    tss: Array
    df_total: Array  # n − 1, or n where TSS is uncentred
    variance: Array | None  # the full model's s²


class Change(NamedTuple):
    """Some models, against a reference model."""

    rise: Array  # in RSS, or in PRESS for that criterion
    deviance: Array  # n ln(RSS/the reference's)
    p: Array
    n: Array
    variance: Array


class Criterion(NamedTuple):
    """Each function takes `xp` first, and is infinite where the criterion is undefined."""

    label: str
    value: Callable[[Any, Models], Array]
    #: What a search minimises. Like AIC, it moves by about n·dRSS/RSS.
    loss: Callable[[Any, Change], Array] = lambda _, change: change.deviance


def penalised(label: str, penalty: Callable[[Any, Array, Array], Array]) -> Criterion:
    """n ln(RSS/n) + penalty(xp, n, p)."""
    return Criterion(
        label,
        lambda xp, m: m.n * xp.log(m.rss / m.n) + penalty(xp, m.n, m.p),
        lambda xp, c: c.deviance + penalty(xp, c.n, c.p),
    )


def _corrected(xp: Any, n: Array, p: Array) -> Array:
    return xp.where(n > p + 2, 2 * p + 2 * (p + 1) * (p + 2) / (n - p - 2), xp.inf)


CRITERIA = {
    "aic": penalised("AIC", lambda xp, n, p: 2 * p),
    "aicc": penalised("AICc", _corrected),
    "bic": penalised("BIC", lambda xp, n, p: p * xp.log(n)),
    "cp": Criterion(
        "Cp",
        lambda _, m: m.rss / m.variance + (2 * m.p - m.n),
        lambda _, c: c.rise / c.variance + 2 * c.p,
    ),
    "r2_adj": Criterion(
        "adjusted R²",
        lambda xp, m: xp.where(m.n > m.p, 1 - m.rss / (m.n - m.p) * (m.df_total / m.tss), xp.inf),
        lambda xp, c: c.deviance - c.n * xp.log1p(-c.p / c.n),
    ),
    "press": Criterion("PRESS", lambda _, m: m.press),
}
#: Stands in where moves are not made by a criterion.
RSS = Criterion("RSS", lambda _, m: m.rss)


def every_criterion(xp: Any, models: Models) -> dict[str, Array]:
    """Their values with R² and Q², and NaN where they are undefined."""
    values = {name: criterion.value(xp, models) for name, criterion in CRITERIA.items()}
    values |= {"r2": 1 - models.rss / models.tss, "q2": 1 - values["press"] / models.tss}
    # Only a perfect fit's AIC and its like may be −∞.
    return {
        name: xp.where(xp.isfinite(value) | ((value < 0) & (models.rss == 0)), value, xp.nan)
        for name, value in values.items()
    }
