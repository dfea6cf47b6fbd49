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

    The coefficients b minimise Σw(y − xb)². A column that is a combination of earlier ones is
    `aliased`, and its coefficient is NaN.

    Parameters
    ----------
    X : array of shape (n,) or (n, columns), table or str
        The predictors, with no column for the intercept; or a formula, as in R. A formula is Python
        code, so never take one from someone that you do not trust.
    y : array of shape (n,), optional
        The response. After a formula it stands for `data`.
    data : table, dict or path, optional
        For a formula: a pandas, polars, Arrow or dask table, a dict of columns, or a path that
        `read` takes. Its rows with missing cells are dropped.
    weights : array of shape (n,) or str, optional
        Precision weights w, or their column's name. A row of weight 0 keeps its place in the row
        arrays, but is not in the fit.
    counts : array of shape (n,) or str, optional
        How often each row is repeated, or that column's name.
    intercept : bool, default True
        False leaves it out, as does `- 1` in a formula.
    backend : {"numpy", "jax", "cupy", "auto"}, optional
        By default that of the arrays. "auto" is cupy where a GPU works, and numpy elsewhere.
    dtype : {"float32", "float64"} or dtype, optional
        By default the wider of X's and y's. Integers count as float64, or as jax's default float.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        For NaN or infinity in an array, or a bad weight or count. Inside a jax transformation the
        result is NaN instead, and its `status` says why.

    References
    ----------
    Seber and Lee (2003), *Linear Regression Analysis*, second edition, chapter 3.

    Examples
    --------
    >>> regx.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9]).coef
    array([1.1 , 1.96])
    >>> regx.fit("y ~ x3 + log(x5)", regx.example("hospital")).names
    ('Intercept', 'x3', 'log(x5)')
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

    Parameters
    ----------
    name : {"hospital"}, default "hospital"
        The monthly labour hours y of 17 US naval hospitals, with five measures of their workload.

    Returns
    -------
    pathlib.Path
        A file for `fit` or `read`.

    References
    ----------
    Myers (1990), *Classical and Modern Regression with Applications*, second edition.

    Examples
    --------
    >>> regx.example("hospital").name
    'hospital.csv'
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
