"""`boxcox`: checks its options, and names the cause of a refusal."""

import math
from numbers import Real
from typing import Any

import numpy as np

from regx._backend.choice import move, to_host
from regx._backend.options import share, whole
from regx._learning.data import data_of
from regx._learning.procedure import start_after
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.labels import name_rows
from regx._model.result import Status
from regx._procedures.boxcox import kernels
from regx._procedures.boxcox.result import BoxCox
from regx._procedures.boxcox.steps import BestPower

# Larger powers overflow on ordinary data.
_MOST_POWER = 20
# The maximum is refined between points of the grid, so they must be this dense for each unit of λ.
_POINTS_PER_UNIT = 4
_LEAST_POINTS, _USUAL_POINTS, _MOST_POINTS = 5, 101, 10_000


def boxcox(
    model: Fit,
    *,
    bounds: tuple[float, float] = (-2.0, 2.0),
    points: int | None = None,
    level: float = 0.95,
    lam: Any = None,
) -> BoxCox:
    """Find the power λ of a positive response that makes the regression's likelihood highest.

    The response becomes (y^λ − 1)/λ, or ln y at λ = 0. But for a constant, the profile
    log-likelihood is −(n/2) ln(RSS/n) + (λ − 1) Σ ln y. It is computed on a grid, and the maximum
    and the ends of the interval are then refined between its points.

    Parameters
    ----------
    model : Fit
        It must have no offset.
    bounds : (float, float), default (-2, 2)
        The least and greatest λ, within ±20.
    points : int, optional
        The size of the grid. By default it is 101, or more if it must be to have four for each unit
        of λ.
    level : float, default 0.95
        That of the likelihood-ratio interval for λ.
    lam : float, optional
        A power for the model to use in place of the maximum. Validation holds it fixed.

    Returns
    -------
    BoxCox

    References
    ----------
    Box and Cox (1964), "An analysis of transformations", *Journal of the Royal Statistical Society
    B* 26.

    Examples
    --------
    >>> found = regx.boxcox(regx.fit([1, 2, 3, 4, 5, 6], [1.1, 3.8, 9.3, 15.7, 25.4, 35.5]))
    >>> found.rounded_name
    'the square root'
    """
    fit = start_after(model, "boxcox", needs_all=("transformation", "columns")).fit
    if fit.has_offset:
        raise ValueError(
            "an offset is on the response's own scale, which Box-Cox would change: make it an "
            "ordinary term, or subtract it first, as in I(y - z) ~ x"
        )
    ops, search, level = fit._ops, _search(bounds, points), share("level", level)
    with ops.scope():
        given = None if lam is None else move(ops, as_array("lam", lam))
    if given is not None and given.ndim:
        raise ValueError(f"lam has shape {tuple(given.shape)}; it must be one number")
    arrays = fit.status, data_of(fit), fit.weights, given
    values = ops.run(kernels.search_profile, *arrays, search=search, level=level)
    if not ops.is_traced() and (status := Status(int(values["status"]))):
        raise ValueError(_why_refused(fit, status, lam))
    return BoxCox(inner=fit, is_frozen=lam is not None, level=level, _search=search, **values)


def _search(bounds: Any, points: Any) -> BestPower:
    ends = list(bounds) if np.iterable(bounds) else []
    if not (
        len(ends) == 2
        and all(isinstance(end, Real) for end in ends)
        and -_MOST_POWER <= ends[0] < ends[1] <= _MOST_POWER
    ):
        raise ValueError(
            f"bounds is {bounds!r}; it must be (low, high), from {-_MOST_POWER} to {_MOST_POWER}"
        )
    least = math.ceil(_POINTS_PER_UNIT * (ends[1] - ends[0])) + 1
    points = max(least, _USUAL_POINTS) if points is None else points
    if whole("points", points, max(least, _LEAST_POINTS)) > _MOST_POINTS:
        raise ValueError(f"points is {points:,}; the limit is {_MOST_POINTS:,}")
    return BestPower(float(ends[0]), float(ends[1]), int(points))


def _why_refused(fit: Fit, status: Status, lam: Any) -> str:
    if Status.NOT_POSITIVE in status:
        (rows,) = fit._add_up(_not_positive)
        return (
            f"Box-Cox needs a positive response, but {fit._labels.response} is 0 or less in "
            f"{name_rows(rows)}: add a constant to it, or leave those rows out"
        )
    if Status.BAD_PARAMETER in status:
        return f"lam is {lam!r}; it must be finite"
    return (
        "the model fits every power of the response exactly, so no λ is better than another "
        f"(rank {int(fit.rank)} on {int(fit.n):,} rows): use fewer terms, or give lam="
    )


def _not_positive(fit: Fit) -> tuple[list[Any]]:
    bad = to_host(fit._factor.response.values) <= 0
    bad &= True if fit._factor.design.weights is None else to_host(fit._factor.design.weights) > 0
    return (np.asarray(fit._labels.of_rows(len(bad)))[bad].tolist(),)
