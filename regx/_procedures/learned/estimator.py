"""Anything with scikit-learn's `fit` and `predict`, as a learner. It works one set at a time."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from regx._backend import Array, Tree, static
from regx._display import named_columns
from regx._learning.fitted import Fitted
from regx._learning.protocols import TrainingSets

# A fitted estimator may be of any size. Counting so many numbers for each keeps a batch small.
_CELLS = 1 << 22


class Estimators(Tree):
    """Each set's fitted estimator; or a number if it has no columns, None if no rows."""

    fitted: Array  # (B,) of objects
    columns: Array  # (B, p) a mask of those that each was given
    names: tuple[str, ...] | None = static()

    def predict(self, X: Array) -> Array:
        found = np.full((len(self.fitted), X.shape[1]), np.nan, X.dtype)
        for place, (estimator, columns) in enumerate(zip(self.fitted, self.columns, strict=True)):
            rows = X[place % len(X)][:, columns]
            if isinstance(estimator, float):
                found[place] = estimator
            elif estimator is not None and (complete := np.isfinite(rows).all(axis=1)).any():
                given = _as_given(rows[complete], self.names, columns)
                found[place, complete] = np.reshape(estimator.predict(given), complete.sum())
        return found


@dataclass(frozen=True, eq=False)
class OfEstimator:
    """Fits a clone to each set's rows, each repeated as often as it was drawn."""

    estimator: Any
    names: tuple[str, ...] | None  # of the columns, if the estimator is to get a table
    weight_keyword: str | None  # how its `fit` takes weights, if the fit has any

    @property
    def name(self) -> str:
        steps = [step for _, step in getattr(self.estimator, "steps", ()) if hasattr(step, "fit")]
        return ", then ".join(type(step).__name__ for step in steps or [self.estimator])

    def fit(self, sets: TrainingSets, given: None) -> Fitted:
        X, responses, weights, counts = sets.rows(every_column=True)
        columns = np.ones((sets.size, X.shape[1]), bool) if sets.columns is None else sets.columns
        fitted = np.full(sets.size, None, object)
        for place in np.flatnonzero(weights.any(axis=1)):
            if not columns[place].any():  # A selection kept no term.
                mean = np.average(responses[place], weights=weights[place])
                fitted[place] = float(mean) if sets.intercept else 0.0
                continue
            rows = np.repeat(np.arange(len(X)), (counts[place] * (weights[place] > 0)).astype(int))
            options = {}
            if self.weight_keyword:
                options[self.weight_keyword] = weights[place, rows] / counts[place, rows]
            fitted[place] = estimator = clone(self.estimator)
            own = _as_given(X[np.ix_(rows, columns[place])], self.names, columns[place])
            estimator.fit(own, responses[place, rows], **options)
        failed = np.array([estimator is None for estimator in fitted])
        return Fitted(Estimators(fitted, columns, self.names), failed=failed)

    def cells(self, rows: int, columns: int) -> int:
        return max(rows * (columns + 4), _CELLS)


def clone(estimator: Any) -> Any:
    """An unfitted twin where scikit-learn knows how to make one, and otherwise a copy."""
    return getattr(estimator, "__sklearn_clone__", lambda: deepcopy(estimator))()


def weight_keyword(estimator: Any) -> str:
    """A pipeline hands the weights to its last step, and a search to the estimator inside it."""
    if steps := getattr(estimator, "steps", None):
        return f"{steps[-1][0]}__{weight_keyword(steps[-1][1])}"
    inner = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
    if "sample_weight" not in inspect.signature(estimator.fit).parameters and hasattr(inner, "fit"):
        return weight_keyword(inner)
    parameters = inspect.signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise TypeError(
            f"the fit has weights, but {type(estimator).__name__}.fit takes no sample_weight: fit "
            "without them, or choose an estimator that does"
        )
    return "sample_weight"


def _as_given(X: Array, names: tuple[str, ...] | None, columns: Array) -> Any:
    return X if names is None else named_columns(X, np.array(names, object)[columns])
