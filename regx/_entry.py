"""`regx.fit`: sorts out what kind of input has arrived."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from regx._backend.choice import BackendName, is_dask
from regx._backend.options import choose
from regx._model.fit import Fit
from regx._model.fitting import fit_arrays

if TYPE_CHECKING:
    from pathlib import Path


def fit(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    counts: Any = None,
    intercept: bool = True,
    backend: BackendName | None = None,
    dtype: Any = None,
) -> Fit:
    """Fit a linear model by least squares: `fit(X, y)`, or `fit(formula, data)`.

    X is an array of shape (n,) or (n, columns), or a table. `data` is a pandas, polars or Arrow
    table, a dict of columns or a path that `read` takes; its rows with missing cells are dropped.
    A formula is Python code, so never take one from someone that you do not trust.

    `weights` are precision weights, and `counts` repeat rows; either may name a column. A column
    that is a combination of earlier ones is `aliased`, and its coefficient is NaN.

    `backend` is None to follow the arrays, "numpy", "jax", "cupy", or "auto" for cupy where a
    GPU works and numpy elsewhere. `dtype` is "float32" or "float64"; by default the data's.

    Examples:
        >>> regx.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9]).coef
        array([1.1 , 1.96])
    """
    if not isinstance(intercept, bool | np.bool_):
        raise ValueError(f"intercept is {intercept!r}; it must be True or False")
    given = {"weights": weights, "counts": counts, "intercept": bool(intercept)}
    if any(map(is_dask, (X, y, data, weights, counts))):
        from regx._dask import fit_on_dask

        return fit_on_dask(X, data if y is None else y, **given, backend=backend, dtype=dtype)
    if isinstance(X, str):
        if (y is None) == (data is None):
            raise TypeError("a formula needs one table or path: fit(formula, data)")
        from regx._tables.formula import from_formula

        given = from_formula(X, data if y is None else y, **given)
    elif y is None or data is not None:
        raise TypeError("call fit(X, y) with arrays, or fit(formula, data) with a formula")
    elif any(map(_is_labelled, (X, y, weights, counts))):
        from regx._tables.formula import from_columns

        given = from_columns(X, y, **given)
    else:
        given |= {"X": X, "y": y}
    if dtype is not None or "dtype" not in given:  # A table may have suggested its own.
        given["dtype"] = dtype
    return fit_arrays(**given, backend=backend)


def example(name: str = "hospital") -> "Path":
    """The path of a data set that ships with regx.

    "hospital" is the monthly labour hours y of 17 US naval hospitals, with five measures of
    their workload, from Myers, Classical and Modern Regression with Applications (1990).
    """
    from pathlib import Path

    return Path(__file__).parent / "examples" / f"{choose('example', name, ('hospital',))}.csv"


def _is_labelled(value: Any) -> bool:
    if value is None or type(value) is np.ndarray:
        return False
    return (
        isinstance(value, dict | str | os.PathLike)
        or hasattr(value, "columns")
        or hasattr(value, "iloc")
    )
