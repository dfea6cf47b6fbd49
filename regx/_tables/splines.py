"""Natural cubic splines, with the columns of R's ns()."""

from typing import Any

import numpy as np

_DEGREE = 3


def natural_spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    _state: Any = None,
) -> dict[int, Any]:
    """Cubic between the knots, and straight beyond the bounds. The columns are numbered from 1."""
    x = np.asarray(x, np.float64)
    if "knots" not in _state:
        _state["knots"] = _place_knots(x, df, knots, lower_bound, upper_bound)
    knots = np.pad(_state["knots"], _DEGREE, mode="edge")
    bounds = knots[[0, -1]]
    inside = np.clip(x, *bounds)
    basis = _b_splines(inside, knots, 0) + (x - inside)[:, None] * _b_splines(inside, knots, 1)
    # Without the first B-spline the columns span no constant. Of the rest, keep the combinations
    # whose second derivative is 0 at both bounds.
    curvature = _b_splines(bounds, knots, 2)[:, 1:]
    straight = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return dict(enumerate((basis[:, 1:] @ straight).T, start=1))


def _place_knots(x: Any, df: Any, knots: Any, low: Any, high: Any) -> list[float]:
    """The bounds, and between them the given knots or df − 1 quantiles."""
    low, high = x.min() if low is None else low, x.max() if high is None else high
    if knots is not None and df is not None:
        raise ValueError("give df or knots, not both")
    if knots is None:
        if df is not None and (df < 1 or df != int(df)):
            raise ValueError("df must be a whole number of at least 1")
        shares = np.linspace(0, 1, int(df or 1) + 1)[1:-1]
        knots = np.quantile(x[(x >= low) & (x <= high)], shares)
    inner = np.sort(np.ravel(knots))
    if not (low < high and (inner > low).all() and (inner < high).all()):
        raise ValueError(
            f"its knots must lie strictly between {low:g} and {high:g}: lower df, or give knots="
        )
    return [float(knot) for knot in (low, *inner, high)]


def _b_splines(x: Any, knots: Any, derivative: int) -> Any:
    """(rows, splines) by the Cox-de Boor recursion, whose last steps differentiate."""
    last = len(knots) - _DEGREE - 2  # The last interval holds its upper end too.
    interval = np.minimum(np.searchsorted(knots, x, side="right") - 1, last)
    values = (interval[:, None] == np.arange(len(knots) - 1)).astype(np.float64)
    for degree in range(1, _DEGREE + 1):
        starts, ends = knots[:-degree], knots[degree:]
        scaled = values / np.where(ends > starts, ends - starts, np.inf)
        if degree > _DEGREE - derivative:
            values = degree * (scaled[:, :-1] - scaled[:, 1:])
        else:
            rising, falling = (x[:, None] - starts) * scaled, (ends - x[:, None]) * scaled
            values = rising[:, :-1] + falling[:, 1:]
    return values
