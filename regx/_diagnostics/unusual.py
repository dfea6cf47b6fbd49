"""The rows to look at, and why."""

import math
from functools import singledispatch
from numbers import Real
from typing import ClassVar, Literal, NamedTuple, get_args

import numpy as np

from regx._backend import Array, Ops, distributions
from regx._backend.options import choose
from regx._backend.tree import static
from regx._diagnostics.influence import Influence, influence
from regx._display import Description, Table
from regx._model.fit import Fit, require_fit
from regx._model.result import Result

RulesName = Literal["textbook", "minitab", "qsar"]
# The textbooks' rules of thumb: a Cook's distance above 1 is likely influential, and |DFFITS| is
# compared with 1 in a small data set, and with 2√(p/n) in a larger one.
_LIKELY_COOK, _SMALL_DATA = 1, 30


class Rules(NamedTuple):
    outlier: float  # |r| above this
    leverage_multiple: float  # h above this many times p/n...
    leverage_most: float  # ...or above this
    cook: float = 0.5


RULES: dict[str, Rules] = {
    "textbook": Rules(2.0, 2.0, math.inf),
    "minitab": Rules(2.0, 3.0, 0.99),
    "qsar": Rules(3.0, 3.0, math.inf),
}


class Unusual(Result):
    """Row masks, and the cut-offs that made them. It prints the flagged rows, worst first.

    Attributes
    ----------
    outlier : array of shape (n,)
        Where the standardized residual r is beyond ±`outlier_cutoff`.
    high_leverage : array of shape (n,)
        Where the leverage h is above `leverage_cutoff`, or is 1.
    influential : array of shape (n,)
        Where Cook's distance is above `cook_cutoff`.
    outlier_cutoff, leverage_cutoff, cook_cutoff : float
        Those of the rules, or those that were given.
    dffits_cutoff : float
        1 up to 30 rows, and 2√(p/n) above. It is shown for comparison, and flags nothing.
    fit : Fit
        The fit whose rows these are.
    influence : Influence
        The measures that were judged.
    rules : {"textbook", "minitab", "qsar"}
        Those that were asked for.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = (
        *("rules", "outlier", "high_leverage", "influential"),
        *("outlier_cutoff", "leverage_cutoff", "cook_cutoff", "dffits_cutoff"),
    )

    outlier: Array
    high_leverage: Array
    influential: Array
    outlier_cutoff: Array
    leverage_cutoff: Array
    cook_cutoff: Array
    dffits_cutoff: Array
    fit: Fit
    influence: Influence
    rules: RulesName = static()

    @property
    def _ops(self) -> Ops:
        return self.fit._ops

    def _notes(self) -> list[str]:
        expected = self.fit.n * math.erfc(self.outlier_cutoff / math.sqrt(2))
        leverage = f"h > {self.leverage_cutoff:.3g}" if self.leverage_cutoff < 1 else "h = 1"
        return [
            f"Outliers have |r| > {self.outlier_cutoff:.3g}: {self._counts()[1]:,} found, where "
            f"about {expected:,.1f} are expected of clean data.",
            f"High leverage is {leverage}. A row may be influential where "
            f"Cook > {self.cook_cutoff:.3g}, and likely is above 1. Compare |DFFITS| with "
            f"{self.dffits_cutoff:.3g}.",
            *self.influence.notes,
        ]

    def _describe(self) -> Description:
        title = f"Unusual rows by the {self.rules} rules: {self._counts()[0]:,} of {self.fit.n:,}"
        return Description(title, self._flagged(), notes=self.notes)

    def _counts(self) -> tuple[int, int]:
        """Of the flagged rows, and of the outliers."""
        flagged = self.outlier | self.high_leverage | self.influential
        return int(flagged.sum()), int(self.outlier.sum())

    def _flagged(self, most: int | None = None) -> Table:
        fit, measures = self.fit, self.influence
        rows = np.flatnonzero(self.outlier | self.high_leverage | self.influential)
        rows = rows[
            np.argsort(-np.nan_to_num(measures.cooks_distance[rows], nan=np.inf), kind="stable")
        ][:most]
        fitted = fit.fitted[rows]
        stderr = fit.sigma * np.linalg.norm(fit._factor.design.basis[rows], axis=1)
        margin = distributions.t_critical(fit._ops, 0.95, fit.df_resid) * stderr
        columns = {
            "y": fit._with_offset(fit._factor.response.values)[rows],
            "fit": fitted,
            "SE fit": stderr,
            "95% lower": fitted - margin,
            "95% upper": fitted + margin,
            "e": fit.residuals[rows],
            "r": measures.standardized[rows],
            "t": measures.studentized[rows],
            "h": measures.leverage[rows],
            "Cook": measures.cooks_distance[rows],
            "DFFITS": measures.dffits[rows],
            "why": [self._why(row) for row in rows.tolist()],
        }
        labels = fit._labels.of_rows(len(self.outlier))[rows]  # type: ignore[call-overload]
        return Table("row", labels, columns, most=20, digits=4)

    def _why(self, row: int) -> str:
        likely = self.influence.cooks_distance[row] > _LIKELY_COOK
        reasons = {
            "outlier": self.outlier[row],
            "leverage": self.high_leverage[row],
            "likely influential" if likely else "influential": self.influential[row],
        }
        return ", ".join(reason for reason, holds in reasons.items() if holds)


def unusual(
    fit: Fit,
    rules: RulesName = "textbook",
    *,
    outlier: float | None = None,
    leverage: float | None = None,
    cook: float | None = None,
) -> Unusual:
    """Flag outliers, rows of high leverage and influential rows.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        With r the standardized residual and h the leverage, "textbook" flags |r| > 2, h > 2p/n and
        a Cook's distance above 0.5. "minitab" has h > min(3p/n, 0.99) instead, and "qsar" has
        |r| > 3 and h > 3p/n. A row of leverage 1 is always flagged for it.
    outlier, leverage, cook : float, optional
        Cut-offs for |r|, h and Cook's distance, in place of those of the rules.

    Returns
    -------
    Unusual

    References
    ----------
    Hoaglin and Welsch (1978), "The hat matrix in regression and ANOVA", *The American
    Statistician* 32.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> regx.unusual(fit).to_frame()["why"].loc[[17, 14]].tolist()
    ['leverage, likely influential', 'outlier']
    """
    chosen = RULES[choose("rules", rules, get_args(RulesName))]
    for name, value in (("outlier", outlier), ("leverage", leverage), ("cook", cook)):
        if value is not None and not (isinstance(value, Real) and float(value) >= 0):
            raise ValueError(f"{name} is {value!r}; a cut-off must be a number, and not negative")
    if outlier is not None:
        chosen = chosen._replace(outlier=float(outlier))
    if leverage is not None:
        chosen = chosen._replace(leverage_multiple=math.inf, leverage_most=float(leverage))
    if cook is not None:
        chosen = chosen._replace(cook=float(cook))
    return unusual_of(require_fit(fit), rules, chosen)


@singledispatch
def unusual_of(fit: Fit, rules: RulesName, chosen: Rules) -> Unusual:
    ops, measures = fit._ops, influence(fit)
    values = measures.standardized, measures.leverage, measures.cooks_distance
    flags = ops.run(_flag, *values, fit.n, fit.rank, rules=chosen)
    return Unusual(fit.status, **flags._asdict(), fit=fit, influence=measures, rules=rules)


class _Flags(NamedTuple):
    outlier: Array
    high_leverage: Array
    influential: Array
    outlier_cutoff: Array
    leverage_cutoff: Array
    cook_cutoff: Array
    dffits_cutoff: Array


def _flag(ops: Ops, r: Array, h: Array, cook: Array, n: Array, p: Array, *, rules: Rules) -> _Flags:
    xp = ops.xp
    mean_leverage = ops.real(p) / ops.real(n)
    limit = xp.minimum(rules.leverage_multiple * mean_leverage, ops.full((), rules.leverage_most))
    return _Flags(
        outlier=abs(r) > rules.outlier,
        high_leverage=(h > limit) | (h >= 1),
        influential=cook > rules.cook,
        outlier_cutoff=ops.full((), rules.outlier),
        leverage_cutoff=limit,
        cook_cutoff=ops.full((), rules.cook),
        dffits_cutoff=xp.where(n <= _SMALL_DATA, 1.0, 2 * xp.sqrt(mean_leverage)),
    )
