"""The result of `boxcox`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, derived
from regx._backend.choice import move
from regx._backend.tree import static
from regx._display import Description, Table, to_frame
from regx._learning.data import data_of
from regx._learning.fitted import Choice, Predictor, Step
from regx._learning.outline import Chart, Outline
from regx._learning.procedure import Onward, Procedure, Recipe
from regx._learning.transformation import BackTransformed
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.labels import sides_of
from regx._procedures.boxcox import kernels
from regx._procedures.boxcox.power import Power
from regx._procedures.boxcox.steps import BestPower, FixedPower

# Nanoseconds for each row: to search the powers, and for each product of two columns.
_SEARCH_WORK, _PRODUCT_WORK = 1000, 3
_SAME_POWER = 1e-6  # float32 holds 1/3 no better


class BoxCox(Procedure):
    """The power of the response that suits the model. Make one with `regx.boxcox`.

    The response y becomes ((y/scale)^λ − 1)/λ, or ln(y/scale) at λ = 0. Predictions are turned back
    to the scale of y, where they estimate its median. It also has all that a `Procedure` has.

    Attributes
    ----------
    lam : float
        λ: the maximum of the profile log-likelihood, unless it was given.
    interval : array of shape (2,)
        The powers that a likelihood-ratio test accepts, cut off at the bounds of the search.
    level : float
        That of the interval.
    rounded : float
        1 if that is in the interval; else the nearest familiar power in it; else NaN.
    rounded_name : str or None
        That power in words, such as "the cube root".
    at_edge : bool
        Whether the maximum lies at one of the bounds.
    scale : float
        What y is divided by before it is transformed.
    grid, loglik : arrays
        Some powers, and the profile at each, with the Jacobian included.
    cutoff : float
        The log-likelihood at the ends of the interval.
    fit : Fit
        The fit of the transformed response.
    coef : array of shape (coefficients,)
        Those of `fit`.

    References
    ----------
    Box and Cox (1964), "An analysis of transformations", *Journal of the Royal Statistical Society
    B* 26, 211-252.

    Examples
    --------
    >>> power = regx.boxcox(regx.fit([1, 2, 3, 4, 5, 6], [2.8, 7.1, 21.0, 53.0, 150.0, 400.0]))
    >>> float(power.rounded)
    0.0
    """

    _FIELDS: ClassVar = (
        *("lam", "interval", "level", "rounded", "scale", "at_edge"),
        *("names", "coef", "grid", "loglik"),
    )

    lam: Array
    interval: Array
    rounded: Array
    at_edge: Array
    scale: Array
    grid: Array
    loglik: Array
    cutoff: Array
    level: float = static()
    _search: BestPower = static()

    @derived
    def fit(self) -> Fit:
        """The fit of the transformed response."""
        base, ops, lam, scale = self.base, self._ops, self.lam, self.scale
        labels = base._labels
        response = f"boxcox({labels.response})"
        formula = labels.formula and f"{response} ~ {sides_of(labels.formula)[1]}"
        labels = replace(labels, response=response, formula=formula)

        def transformed(X: Array, y: Array) -> tuple[Array, Array]:
            return X, ops.run(kernels.transform, y, lam, scale)

        return base._with_data(transformed, labels, base._source)

    @property
    def coef(self) -> Array:
        """Those of `fit`."""
        return self.fit.coef

    @property
    def rounded_name(self) -> str | None:
        """The rounded power in words, such as "the cube root". Eager only."""
        rounded = float(self._single().rounded)
        return next(
            (name for lam, name in kernels.FAMILIAR.items() if abs(lam - rounded) < _SAME_POWER),
            None,
        )

    def profile(self, lam: Any) -> Array:
        """The log-likelihood at any powers. Under jax it can be differentiated, at 0 too.

        Parameters
        ----------
        lam : float or array

        Returns
        -------
        array of the same shape
        """
        base, ops = self.base, self._ops
        with ops.scope():
            lam = move(ops, as_array("lam", lam))
        return ops.run(kernels.profile_at, data_of(base), base.weights, lam)

    def to_frame(self) -> Any:
        """The profile."""
        host = self._single()
        return to_frame(Table("lam", host.grid, {"loglik": host.loglik}))

    @property
    def _power(self) -> Power:
        with self._ops.scope():
            return Power(self.lam[None], self.scale[None])

    @property
    def _recipe(self) -> Recipe:
        frozen = Step(FixedPower(), self._power)
        return Recipe("Box-Cox", Step(self._search), frozen, has_smoother=True)

    @property
    def _own_predictor(self) -> Predictor:
        return BackTransformed(self.fit._predictor, self._power)

    @property
    def _onward(self) -> Onward:
        return Onward(self.fit, self._power)

    @property
    def _outline(self) -> Outline:
        # A power is often given rather than chosen, and one number hardly overfits.
        return Outline("boxcox", "Box-Cox", freezing_flatters=False, tests_coefficients=True)

    def _work(self, rows: int, columns: int) -> float:
        return rows * (_SEARCH_WORK + _PRODUCT_WORK * columns * min(rows, columns))

    def _settings(self) -> dict[str, Any]:
        return {"lam": float(self.lam)}

    def _own_choices(self) -> dict[str, Choice]:
        return {"lam": Choice(self.lam[None])}

    def _charts(self, validation: Any, *, is_last: bool) -> Iterator[Chart]:
        yield Chart("boxcox", (self,), "Any power in the shaded interval suits the data.")

    def _notes(self) -> list[str]:
        base, (low, high) = self.base, self.interval
        notes = list(base._labels.rows.notes) if base._labels.rows else []
        if self.at_edge:
            notes.append(
                "The maximum lies at the edge of the range, so the best power may lie beyond it. "
                "Widen the bounds, and look for outliers first."
            )
        elif low == self.grid[0] or high == self.grid[-1]:
            notes.append("The interval is cut off at the edge of the range.")
        if np.isnan(low):
            notes.append("The model fits every power exactly, so there is no profile or interval.")
        elif self.rounded == 1:
            notes.append("1 is inside the interval, so no transformation is needed.")
        elif name := self.rounded_name:
            notes.append(f"The nearest familiar power inside the interval is {name}.")
        else:
            notes.append("No familiar power is inside the interval, so rounded is NaN.")
        return [
            *notes,
            f"The fit is that of ((y/scale)^λ − 1)/λ. Predictions are on the scale of "
            f"{base._labels.response}, and estimate its median.",
        ]

    def _describe(self) -> Description:
        base, (low, high) = self.base, self.interval
        figures = {
            "λ": self.lam,
            f"{100 * self.level:g}% interval": f"{low:.4g} to {high:.4g}",
            "rounded": self.rounded,
            "scale": self.scale,
            **{"R²": self.fit.r2, "Q²": self.fit.q2},
        }
        title = f"Box-Cox transformation{f' for {base.formula}' if base.formula else ''}"
        return Description(title, self.fit._description().table, figures, self.notes)
