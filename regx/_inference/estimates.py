"""What every table of estimates has: tests, intervals, and the reasons for any that are missing."""

from typing import Any

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of
from regx._backend.options import listing
from regx._display import Table, table_of_estimates
from regx._inference.covariance import Covariance, FitParts, Reference
from regx._inference.errors import Errors
from regx._inference.wald import Obstacle, Singly
from regx._model.prediction import t_intervals
from regx._model.result import Result
from regx._model.statistics import ratio

# With fewer groups than this, CR1's tests reject too often.
_FEW_GROUPS = 50
_WORTH_TELLING = 1.02  # a widening


class Estimates(Result):
    """Combinations of a fit's coefficients. A subclass has `names` for them."""

    estimate: Array
    stderr: Array
    df_resid: Array
    _widening: Array | None
    _obstacle: Array
    _perfect: Array
    _errors: Errors

    @property
    def _ops(self) -> Ops:
        return ops_of(self.estimate)

    @property
    def errors(self) -> str:
        """Their kind, in words."""
        return self._single()._errors.name

    @property
    def _null(self) -> Array | float:
        """The values that `t_values` test."""
        return 0.0

    @derived
    def t_values(self) -> Array:
        """How many standard errors each estimate is from its null value."""
        stderr = self._ops.xp.where(self._perfect, 0.0, self.stderr)
        return ratio(self._ops, self.estimate - self._null, stderr)

    @derived
    def p_values(self) -> Array:
        """Two-sided, from Student's t."""
        t = narrowed(self.t_values, self._widening)
        return distributions.t_two_sided(self._ops, t, self.df_resid)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals, from Student's t on `df_resid` degrees of freedom.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        array of shape (estimates, 2)
            The lower and upper ends.
        """
        return intervals(
            self._ops, self.estimate, self.stderr, self.df_resid, self._widening, level
        )

    def _table(self, heading: str, names: Any, *fields: str) -> Table:
        columns = {name: getattr(self, name) for name in fields}
        return estimates_table(heading, names, columns, self.conf_int(), self.df_resid)

    def _reasons(self, names: Any) -> list[str]:
        return [
            *reasons(names, self._obstacle, self._errors, self._perfect),
            *cautions(self._errors, self._widening),
        ]


def fields_of(found: Singly, fit: FitParts, covariance: Covariance) -> dict[str, Any]:
    """Those of `Estimates`, but for its errors."""
    df, widening = found.reference or (covariance.df, None)
    return {
        **{"estimate": found.estimate, "stderr": found.stderr, "df_resid": df},
        **{"_widening": widening, "_obstacle": found.obstacle},
        "_perfect": fit.factor.response.perfect,
    }


def narrowed(statistic: Array, widening: Array | None) -> Array:
    return statistic if widening is None else statistic / widening


def intervals(
    ops: Ops, estimate: Array, stderr: Array, df: Array, widening: Array | None, level: float
) -> Array:
    with ops.scope():
        return t_intervals(
            ops, estimate, stderr if widening is None else stderr * widening, df, level
        )


def f_p_values(ops: Ops, f_statistic: Array, df: Array, reference: Reference) -> Array:
    return distributions.f_upper(ops, f_statistic / reference.widening**2, df, reference.df)


def estimates_table(heading: str, names: Any, columns: dict[str, Any], ends: Any, df: Any) -> Table:
    """With the degrees of freedom, where each row has its own."""
    own = {"df_resid": df} if np.ndim(df) else {}
    return table_of_estimates(heading, names, columns | own, ends)


def reasons(names: Any, obstacles: Any, errors: Errors, perfect: Any) -> list[str]:
    unit = "group" if errors.bands else "row"
    sentences = {
        Obstacle.NOT_ESTIMABLE: "Not estimable, since a cell is empty or a column is aliased: {}.",
        Obstacle.HIDDEN: f"These rest in part on a single {unit}, whose residuals then "
        "show nothing of its variance, so they have no test: {}.",
        Obstacle.SINGULAR: f"Too few {unit}s have residuals that bear on these, so they have no "
        "joint test: {}.",
    }
    notes = ["The fit leaves no residuals beyond rounding, so all tests are undefined."] * bool(
        perfect
    )
    for obstacle, sentence in sentences.items():
        places = np.flatnonzero(np.atleast_1d(obstacles) == obstacle)
        if len(places) and not (perfect and obstacle != Obstacle.NOT_ESTIMABLE):
            notes.append(sentence.format(listing(names[place] for place in places)))
    return notes


def cautions(errors: Errors, widening: Any) -> list[str]:
    if errors.kind == "cr1" and errors.n_groups < _FEW_GROUPS:
        return ["With so few groups, CR1 errors are often too small: prefer cr2 or cr3."]
    if errors.widened and (most := np.fmax.reduce(np.ravel(widening), initial=1)) > _WORTH_TELLING:
        return [
            "HAC errors miss some of the correlation, so the tests and intervals take them as up "
            f"to {most:.2f} times as large."
        ]
    if errors.kind == "hac" and not errors.widened:
        return ["The tests take the correlation to end within the given lags."]
    return []
