"""`boxcox`, and its result."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, distributions
from regx._backend.choice import move, to_host
from regx._backend.options import share, whole
from regx._backend.record import static
from regx._boxcox.power import inverse, smooth_power
from regx._boxcox.profile import Profile
from regx._boxcox.steps import Fixed, Transform
from regx._display import Description, Table, to_frame
from regx._linalg.factor import Factor
from regx._model.block_sample import BlockSample
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.inputs import as_array
from regx._model.labels import name_rows
from regx._model.procedure import Procedure, starting_fit
from regx._model.refit import Step
from regx._model.result import Status, blank, flag
from regx._model.sample import Sample
from regx._model.statistics import copies_of, log_weights

FAMILIAR = {
    -2.0: "the inverse square",
    -1.0: "the inverse",
    -0.5: "the inverse square root",
    0.0: "the logarithm",
    1 / 3: "the cube root",
    0.5: "the square root",
    1.0: "no transformation",
    2.0: "the square",
}
_MOST_POINTS = 10_000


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
        formula = labels.formula and f"{response} ~{labels.formula.partition('~')[2]}"
        labels = replace(labels, response=response, formula=formula)

        def transformed(data: Array) -> tuple[Array, Array]:
            return data[:, labels.intercept : -1], ops.run(_transform, data[:, -1], lam, scale)

        return base.with_data(transformed, labels, base.source)

    @property
    def coef(self) -> Array:
        """Those of `fit`."""
        return self.fit.coef

    @property
    def rounded_name(self) -> str | None:
        """The rounded power in words, such as "the cube root". Eager only."""
        rounded = float(self._single().rounded)
        return next((name for lam, name in FAMILIAR.items() if abs(lam - rounded) < 1e-6), None)

    def profile(self, lam: Any) -> Array:
        """The log-likelihood at any powers. Under jax it can be differentiated, at 0 too."""
        base, ops = self.base, self.ops
        with ops.scope():
            lam = move(ops, as_array("lam", lam))
        return ops.run(_profile, *_parts(base), lam, sampler=_sampler(base))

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
        return self.ops.run(_log_jacobian, base.factor, base.counts, self.lam, self.scale)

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
            f"The coefficients are those of ((y/scale)^λ − 1)/λ. Predictions are on the scale of "
            f"{base.labels.response}, and estimate its median.",
        ]

    def _describe(self) -> Description:
        base, (low, high) = self.base, self.interval
        figures = {
            "λ": self.lam,
            f"{100 * self.level:g}% interval": f"{low:.4g} to {high:.4g}",
            "rounded": self.rounded,
            "scale": self.scale,
            **{"R²": self.fit.r2, "Q²": self.fit.q2, "R² before": base.r2, "Q² before": base.q2},
        }
        title = f"Box-Cox transformation{f' for {base.formula}' if base.formula else ''}"
        return Description(title, self.fit.describe().table, figures, self.notes)


def boxcox(
    model: Fit,
    *,
    bounds: tuple[float, float] = (-2.0, 2.0),
    points: int | None = None,
    level: float = 0.95,
    lam: Any = None,
) -> BoxCox:
    """Find the power λ of a positive response that makes the regression's likelihood highest.

    The profile is computed at `points` powers within `bounds`, by default 101. The maximum and the
    ends of the interval are then refined between them. With `lam`, the model uses that power
    instead, and validation holds it fixed.

    >>> found = regx.boxcox(regx.fit([1, 2, 3, 4, 5, 6], [1.1, 3.8, 9.3, 15.7, 25.4, 35.5]))
    >>> found.rounded_name
    'the square root'
    """
    fit = starting_fit(model, BoxCox, "boxcox", by_blocks=True)
    ops, search, level = fit.ops, _search(bounds, points), share("level", level)
    with ops.scope():
        given = None if lam is None else move(ops, as_array("lam", lam))
    if given is not None and given.ndim:
        raise ValueError(f"lam has shape {tuple(given.shape)}; it must be one number")
    static = {"sampler": _sampler(fit), "search": search, "level": level}
    values = ops.run(_search_profile, fit.status, *_parts(fit), given, **static)
    if not ops.is_traced() and (status := Status(int(values["status"]))):
        raise ValueError(_why_refused(fit, status, lam))
    return BoxCox(inner=fit, is_frozen=lam is not None, level=level, search=search, **values)


def _search(bounds: Any, points: Any) -> Transform:
    ends = list(bounds) if np.iterable(bounds) else []
    if not (
        len(ends) == 2
        and all(isinstance(end, Real) for end in ends)
        and -20 <= ends[0] < ends[1] <= 20
    ):
        raise ValueError(f"bounds is {bounds!r}; it must be (low, high), from -20 to 20")
    least = math.ceil(4 * (ends[1] - ends[0])) + 1
    points = max(least, 101) if points is None else points
    if whole("points", points, max(least, 5)) > _MOST_POINTS:
        raise ValueError(f"points is {points:,}; the limit is {_MOST_POINTS:,}")
    return Transform(float(ends[0]), float(ends[1]), int(points))


def _why_refused(fit: Fit, status: Status, lam: Any) -> str:
    if Status.NOT_POSITIVE in status:
        (rows,) = fit.add_up(_not_positive)
        return (
            f"Box-Cox needs a positive response, but {fit.labels.response} is 0 or less in "
            f"{name_rows(rows)}: add a constant to it, or leave those rows out"
        )
    if Status.BAD_PARAMETER in status:
        return f"lam is {lam!r}; it must be finite"
    return (
        "the model fits every power of the response exactly, so no λ is better than another "
        f"(rank {int(fit.rank)} on {int(fit.n):,} rows): use fewer terms, or give lam="
    )


def _not_positive(fit: Fit) -> tuple[list[Any]]:
    bad = to_host(fit.factor.data)[:, -1] <= 0
    bad &= True if fit.factor.weights is None else to_host(fit.factor.weights) > 0
    return (
        np.asarray(fit.labels.of_rows(len(bad)))[bad][: None if type(fit) is Fit else 20].tolist(),
    )


def _sampler(fit: Any) -> Any:
    """What a kernel needs to make the fit's own sample."""
    return fit.labels.intercept if fit.IN_MEMORY else fit


def _parts(fit: Fit) -> tuple[Any, ...]:
    return fit.factor, fit.weights, fit.counts, fit.has_constant


def _own_profile(
    ops: Ops,
    factor: Factor,
    weights: Array | None,
    counts: Array | None,
    constant: Array,
    sampler: Any,
) -> tuple[Profile, Any]:
    """The fit's profile, and the function from its misfit to the log-likelihood."""
    xp, in_memory = ops.xp, isinstance(sampler, bool)
    sample = Sample(Frame(ops, factor, counts, sampler)) if in_memory else BlockSample(sampler)
    profile, n = Profile(sample, constant), sample.n[0]
    level = log_weights(ops, factor, weights, counts) / 2 - n * xp.log(profile.scale[0])
    return profile, lambda misfit: level - n / 2 * (xp.log(2 * math.pi * misfit / n) + 1)


def _profile(ops: Ops, *arrays: Any, sampler: Any) -> Array:
    factor, weights, counts, constant, lam = arrays
    profile, loglik = _own_profile(ops, factor, weights, counts, constant, sampler)
    misfit = profile.at(ops.xp.reshape(lam, (1, -1)), smooth_power)
    return ops.xp.reshape(
        loglik(ops.xp.where(ops.xp.isfinite(misfit), misfit, ops.xp.nan)), lam.shape
    )


def _search_profile(
    ops: Ops, status: Array, *arrays: Any, sampler: Any, search: Transform, level: float
) -> dict[str, Any]:
    xp, grid = ops.xp, search.grid
    factor, weights, counts, constant, given = arrays
    profile, loglik = _own_profile(ops, factor, weights, counts, constant, sampler)
    misfit, perfect = profile.on_grid(grid)
    best, least = profile.maximum(grid, misfit)
    limit = least * xp.exp(distributions.chi2_critical(level) / profile.sample.n)
    best, interval = best[0, 0], profile.interval(grid, misfit, best, limit)[0, :]

    familiar = ops.asarray(np.array(list(FAMILIAR)))
    # Where the fit is perfect at one power, the interval is no wider than its rounding.
    inside = (familiar >= interval[0] - ops.eps**0.5) & (familiar <= interval[1] + ops.eps**0.5)
    distance = xp.where(inside, xp.where(familiar == 1, -1.0, abs(familiar - best)), xp.inf)
    nearest = xp.take(familiar, ops.first(distance <= xp.min(distance))[None])[0]

    status = status | flag(ops, Status.NOT_POSITIVE, profile.negatives[0] > 0)
    if given is not None:
        status = status | flag(ops, Status.BAD_PARAMETER, ~xp.isfinite(given))
    status = status | flag(ops, Status.NO_RESIDUAL, perfect[0] & (status == 0) & (given is None))
    values = {
        "lam": best if given is None else given,
        "interval": interval,
        "rounded": xp.where(xp.any(inside), nearest, xp.nan),
        "scale": profile.scale[0],
        "loglik": loglik(misfit[0, :]),
        "cutoff": loglik(limit[0, 0]),
    }
    for name in ("interval", "rounded", "loglik", "cutoff"):  # With λ given, it goes on.
        values[name] = xp.where(perfect[0], xp.nan, values[name])
    return {name: value + blank(ops, status) for name, value in values.items()} | {
        "status": status,
        "grid": ops.asarray(grid),
        "at_edge": ((best <= search.low) | (best >= search.high)) & (status == 0) & ~perfect[0],
    }


def _logs(ops: Ops, y: Array, scale: Array) -> Array:
    """A row that is not in the fit may hold any response."""
    return ops.xp.log(ops.xp.where(y > 0, y / scale, 1.0))


def _transform(ops: Ops, y: Array, lam: Array, scale: Array) -> Array:
    return smooth_power(ops, _logs(ops, y, scale), lam)


def _log_jacobian(
    ops: Ops, factor: Factor, counts: Array | None, lam: Array, scale: Array
) -> Array:
    terms = (lam - 1) * _logs(ops, factor.data[:, -1], scale) - ops.xp.log(scale)
    copies = copies_of(ops, factor, counts)
    return ops.xp.sum(terms if copies is None else terms * copies)
