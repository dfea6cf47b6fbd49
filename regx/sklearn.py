"""regx as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from regx._entry import fit
from regx._learning.procedure import Procedure
from regx._model.fit import Fit
from regx._procedures.boxcox.boxcox import boxcox
from regx._procedures.ridge.ridge import ridge
from regx._procedures.selection.select import CriterionName, Method, select

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "regx.sklearn needs scikit-learn 1.7 or later: pip install -U scikit-learn"
    ) from error

__all__ = ["Regressor", "SubsetSelector"]


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, or any part of the procedure `ridge(select(boxcox(fit)))`.

    Parameters
    ----------
    boxcox : bool, default False
        Whether to transform the response, which must then be positive.
    select : {"stepwise", "forward", "backward", "exhaustive"}, optional
        The method of `regx.select`. By default every column stays.
    criterion : str or None, default "aic"
    keep : str, int or sequence of them, optional
    max_terms : int, optional
        These three are those of `regx.select`. Each column is a term of its own.
    ridge : bool, default False
        Whether to shrink the coefficients, by the penalty that is best by leave-one-out.
    penalties : float or sequence of float, optional
        Those to choose from. By default they are those of `regx.ridge`.
    fit_intercept : bool, default True

    Attributes
    ----------
    result_ : Fit or Procedure
        The regx model, which `regx.validate` and `regx.scramble` take.
    coef_ : array of shape (columns,)
        0 for a column that is aliased or not selected. After Box-Cox, on the transformed scale.
    intercept_ : float
        On the same scale.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : array of str
        Their names, if they had any.

    Examples
    --------
    >>> table = regx.read(regx.example("hospital"))
    >>> X, y = table[["x1", "x2", "x3", "x4", "x5"]], table["y"]
    >>> regx.sklearn.Regressor(select="stepwise", criterion="bic").fit(X, y).result_.terms
    ('x2', 'x3', 'x5')
    """

    def __init__(
        self,
        *,
        boxcox: bool = False,
        select: Method | None = None,
        criterion: CriterionName | None = "aic",
        keep: Any = (),
        max_terms: int | None = None,
        ridge: bool = False,
        penalties: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        self.boxcox = boxcox
        self.select = select
        self.criterion = criterion
        self.keep = keep
        self.max_terms = max_terms
        self.ridge = ridge
        self.penalties = penalties
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make the model.

        Parameters
        ----------
        X : array or table of shape (n, columns)
            Dense numbers.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Precision weights, so they do not add to the number of rows.

        Returns
        -------
        Regressor
            Itself.
        """
        for name in ("boxcox", "ridge"):
            # Taken as true, ridge=0.5 would quietly use some other penalty.
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} is {value!r}; it must be True or False")
        model: Fit | Procedure
        model = full = _full_fit(self, X, y, sample_weight)
        if self.boxcox:
            model = boxcox(full)
        if self.select is not None:
            model = select(model, self.select, **_search_options(self))
        if self.ridge:
            model = ridge(model, self.penalties)
        self.result_: Any = model
        coef = np.where(np.isnan(self.result_.coef), 0, self.result_.coef)
        self.coef_ = coef[1:] if self.fit_intercept else coef
        self.intercept_ = coef[0] if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict on the response's own scale.

        Parameters
        ----------
        X : array or table of shape (rows, columns)

        Returns
        -------
        array of shape (rows,)
            NaN for a row that the training rows cannot estimate.
        """
        check_is_fitted(self)
        return np.asarray(self.result_.predict(validate_data(self, X, reset=False)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = bool(self.boxcox)
        return tags


class SubsetSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the columns that `regx.select` chooses.

    Parameters
    ----------
    method : {"stepwise", "forward", "backward", "exhaustive"}, default "stepwise"
    criterion : str or None, default "aic"
    keep : str, int or sequence of them, optional
    max_terms : int, optional
        These three are those of `regx.select`. Each column is a term of its own.
    fit_intercept : bool, default True

    Attributes
    ----------
    result_ : Selection
        What `regx.select` gave.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : array of str
        Their names, if they had any.

    Examples
    --------
    >>> table = regx.read(regx.example("hospital"))
    >>> X, y = table[["x1", "x2", "x3", "x4", "x5"]], table["y"]
    >>> selector = regx.sklearn.SubsetSelector("exhaustive", criterion="bic").fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['x2', 'x3', 'x5']
    """

    def __init__(
        self,
        method: Method = "stepwise",
        *,
        criterion: CriterionName | None = "aic",
        keep: Any = (),
        max_terms: int | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.method = method
        self.criterion = criterion
        self.keep = keep
        self.max_terms = max_terms
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array or table of shape (n, columns)
            Dense numbers.
        y : array of shape (n,)
        weights : array of shape (n,), optional
            Precision weights. A `sample_weight` would promise to repeat rows.

        Returns
        -------
        SubsetSelector
            Itself.
        """
        self.result_ = select(_full_fit(self, X, y, weights), self.method, **_search_options(self))
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.array(self.result_.selected)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _full_fit(estimator: Regressor | SubsetSelector, X: Any, y: Any, weights: Any) -> Fit:
    floats = [np.float64, np.float32]
    X, y = validate_data(estimator, X, y, dtype=floats, y_numeric=True, ensure_min_samples=2)
    if weights is not None:
        weights = np.asarray(weights, X.dtype)  # scikit-learn pairs rows by position.
        if not weights.any():
            raise ValueError("every weight is zero, so there is nothing to fit")
    if hasattr(estimator, "feature_names_in_"):
        X = dict(zip(estimator.feature_names_in_, X.T, strict=True))
    return fit(X, y, weights=weights, intercept=estimator.fit_intercept)


def _search_options(estimator: Regressor | SubsetSelector) -> dict[str, Any]:
    return {name: getattr(estimator, name) for name in ("criterion", "keep", "max_terms")}
