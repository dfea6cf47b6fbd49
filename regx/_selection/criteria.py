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


Formula = Callable[[Any, Models], Array]


class Criterion(NamedTuple):
    label: str
    #: Infinite where it is undefined.
    value: Formula
    #: What a search minimises, if not the value. Like AIC, it moves by about n·dRSS/RSS.
    own_loss: Formula | None = None

    def loss(self, xp: Any, models: Models) -> Array:
        return (self.own_loss or self.value)(xp, models)


def _deviance(xp: Any, m: Models) -> Array:
    return m.n * xp.log(m.rss / m.n)


def _aic(xp: Any, m: Models) -> Array:
    return _deviance(xp, m) + 2 * m.p


def _aicc(xp: Any, m: Models) -> Array:
    spare = m.n - m.p - 2
    return xp.where(spare > 0, _aic(xp, m) + 2 * (m.p + 1) * (m.p + 2) / spare, xp.inf)


def _bic(xp: Any, m: Models) -> Array:
    return _deviance(xp, m) + m.p * xp.log(m.n)


def _cp(xp: Any, m: Models) -> Array:
    return m.rss / m.variance + (2 * m.p - m.n)


def _unexplained(xp: Any, m: Models) -> Array:
    return xp.where(m.n > m.p, m.rss / (m.n - m.p) * (m.df_total / m.tss), xp.inf)


CRITERIA = {
    "aic": Criterion("AIC", _aic),
    "aicc": Criterion("AICc", _aicc),
    "bic": Criterion("BIC", _bic),
    "cp": Criterion("Cp", _cp),
    "r2_adj": Criterion(
        "adjusted R²",
        lambda xp, m: 1 - _unexplained(xp, m),
        lambda xp, m: m.n * xp.log(_unexplained(xp, m)),
    ),
    "press": Criterion("PRESS", lambda _, m: m.press, lambda xp, m: m.n * xp.log(m.press)),
}
#: Stands in where moves are not made by a criterion.
RSS = Criterion("RSS", lambda _, m: m.rss, lambda xp, m: m.n * xp.log(m.rss))


def every_criterion(xp: Any, models: Models) -> dict[str, Array]:
    """Their values with R² and Q², and NaN where they are undefined."""
    values = {name: criterion.value(xp, models) for name, criterion in CRITERIA.items()}
    values |= {"r2": 1 - models.rss / models.tss, "q2": 1 - values["press"] / models.tss}
    # Only a perfect fit's AIC and its like may be −∞.
    return {
        name: xp.where(xp.isfinite(value) | ((value < 0) & (models.rss == 0)), value, xp.nan)
        for name, value in values.items()
    }
