"""The names that a formula may use besides its table's columns."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import TreatmentContrasts

from regx._backend import ops_for
from regx._model.fitting import check_size
from regx._tables.splines import natural_spline

#: The most columns of one spline or polynomial. Some take the cube of that many steps to make.
MOST_BASIS = 1000


class Levels(NamedTuple):
    """What C() gives: values that are to be a factor."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


def as_factor(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Levels:
    if isinstance(data, Levels):
        data, levels = data.values, data.levels if levels is None else levels
    return Levels(data, contrasts, levels, spans_intercept)


def factor(data: Any, levels: Any = None) -> Levels:
    return as_factor(data, levels=levels)


def relevel(data: Any, ref: Any) -> Levels:
    return as_factor(data, TreatmentContrasts(base=ref))


def hashed(
    data: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False
) -> Levels:
    _check_width(len(data), levels)
    buckets = np.asarray(TRANSFORMS["hashed"](data, levels))
    return Levels(buckets, contrasts, range(levels), spans_intercept)


def cut(x: Any, breaks: Any, labels: Any = None, right: bool = True, **options: Any) -> Any:
    if np.ndim(breaks) == 0:
        _check_width(len(x), breaks)
    return pd.cut(x, breaks, right=right, labels=labels, **options)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    return np.where(test, yes, no)


def log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _limited(basis: Callable[..., Any]) -> Callable[..., Any]:
    """The same spline or polynomial, refused before it is made if it would be too wide."""
    signature = inspect.signature(basis)

    @wraps(basis)
    def limited(x: Any, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
        given = signature.bind(x, *args, **options).arguments
        if np.ndim(given.get("df", 0)) or np.ndim(given.get("degree", 0)):
            raise ValueError("it takes one column; for two, join two such terms with *")
        knots = np.size(given.get("knots", ()))
        _check_width(np.size(x), max(given.get("df") or 0, given.get("degree", 0), knots))
        return basis(x, *args, _state=_state, **options)

    return limited


def _poly(x: Any, degree: int = 1, raw: bool = False, *, _state: Any = None) -> Any:
    if not isinstance(degree, int | np.integer) or degree < 1:
        raise ValueError("its degree must be a whole number of at least 1")
    # Past this degree the columns would be rounding errors, scaled up to look like data.
    if not raw and not _state and degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"its degree must be below the number of different values, {distinct:,}")
    return TRANSFORMS["poly"](x, degree, raw, _state=_state)


def _check_width(rows: int, columns: int) -> None:
    if columns > MOST_BASIS:
        raise ValueError(f"it has {columns:,} columns, and the limit is {MOST_BASIS:,}")
    check_size(ops_for({}), rows, columns)


#: These give a factor.
FACTOR_MAKERS = {"C": as_factor, "factor": factor, "relevel": relevel, "hashed": hashed}
#: These keep what they learn from the fit's rows in the dict `_state`, and use it for new rows.
STATEFUL = {
    **{name: TRANSFORMS[name] for name in ("center", "scale", "standardize")},
    **{name: _limited(TRANSFORMS[name]) for name in ("bs", "cc", "cr", "cs")},
    "ns": _limited(natural_spline),
    "poly": _limited(_poly),
}
_OF_NUMPY = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc", "sign"),
)
#: These take numbers, and work on each row alone.
ELEMENTWISE = {
    **{name: getattr(np, name) for name in _OF_NUMPY},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh},
    **{"pmin": np.minimum, "pmax": np.maximum, "ceiling": np.ceil},
    **{"abs": np.abs, "round": np.round, "log": log, "exp10": lambda x: 10.0**x},
    "offset": lambda x: x,
}
NAMES: dict[str, Any] = {
    **TRANSFORMS,
    **FACTOR_MAKERS,
    **STATEFUL,
    **ELEMENTWISE,
    **{"cut": cut, "ifelse": ifelse, "c": lambda *items: list(items), "pd": pd},
    **{"mean": np.mean, "median": np.median, "TRUE": True, "FALSE": False, "pi": np.pi},
}
