"""The result of `boxcox`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, derived
from regx._backend.choice import move
from regx._backend.tree import static
from regx._boxcox import kernels
from regx._boxcox.power import inverse
from regx._boxcox.steps import Fixed, Transform
from regx._display import Description, Table, to_frame
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.labels import sides_of
from regx._model.procedure import Procedure
from regx._model.refit import Step


class BoxCox(Procedure):
    """The power of the response that suits the model. Make one with `regx.boxcox`."""

    ORDER: ClassVar = 1
    FIELDS: ClassVar = (
        *("lam", "interval", "level", "rounded", "scale", "at_edge"),
        *("names", "coef", "grid", "loglik"),
    )

    lam: Array  #: λ: the maximum of the profile, unless it was given
    interval: Array  #: (2,) from the likelihood ratio, cut off at the bounds
    rounded: Array  #: 1 if that is in the interval, else the nearest familiar power in it, else NaN
    at_edge: Array  #: whether the maximum lies at one of the bounds
    scale: Array  #: what is transformed is y/scale
    grid: Array
    loglik: Array  #: the profile on `grid`, Jacobian included
    cutoff: Array  #: the log-likelihood at the ends of the interval
    level: float = static()
    search: Transform = static()

    @derived
    def fit(self) -> Fit:
        """The fit of the transformed response."""
        base, ops, lam, scale = self.base, self.ops, self.lam, self.scale
        labels = base.labels
        response = f"boxcox({labels.response})"
        formula = labels.formula and f"{response} ~ {sides_of(labels.formula)[1]}"
        labels = replace(labels, response=response, formula=formula)

        def transformed(data: Array) -> tuple[Array, Array]:
            return data[:, labels.intercept : -1], ops.run(
                kernels.transform, data[:, -1], lam, scale
            )

        return base.with_data(transformed, labels, base.source)

    @property
    def coef(self) -> Array:
        """Those of `fit`."""
        return self.fit.coef

    @property
    def rounded_name(self) -> str | None:
        """The rounded power in words, such as "the cube root". Eager only."""
        rounded = float(self._single().rounded)
        return next(
            (name for lam, name in kernels.FAMILIAR.items() if abs(lam - rounded) < 1e-6), None
        )

    def profile(self, lam: Any) -> Array:
        """The log-likelihood at any powers. Under jax it can be differentiated, at 0 too."""
        base, ops = self.base, self.ops
        with ops.scope():
            lam = move(ops, as_array("lam", lam))
        return ops.run(
            kernels.profile_at, *kernels.parts_of(base), lam, sampler=kernels.sampler_of(base)
        )

    def to_frame(self) -> Any:
        """The profile."""
        host = self._single()
        return to_frame(Table("lam", host.grid, {"loglik": host.loglik}))

    def _step(self) -> tuple[Step, Any]:
        if self.is_frozen:
            return Fixed(), (self.lam, self.scale)
        return self.search, self.base.has_constant

    def _working(self) -> Fit:
        return self.fit

    def _undo(self) -> Callable[[Array], Array]:
        ops, lam, scale = self.ops, self.lam, self.scale
        return lambda values: ops.run(inverse, values, lam, scale)

    def _log_jacobian(self) -> Array:
        base = self.base
        return self.ops.run(kernels.log_jacobian, base.factor, base.counts, self.lam, self.scale)

    def _recipe(self) -> str:
        return "Box-Cox"

    def _notes(self) -> list[str]:
        base, (low, high) = self.base, self.interval
        notes = list(base.labels.rows.notes) if base.labels.rows else []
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
            f"{base.labels.response}, and estimate its median.",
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
        return Description(title, self.fit.describe().table, figures, self.notes)
