"""How much a report can afford.

Work is estimated from the model's shape, never from a clock, so that a report can be reproduced.
The unit is about a nanosecond on one core.
"""

from typing import Any

from regx._learning.procedure import Procedure, base_of, chain
from regx._model.fit import Fit
from regx._resampling.schemes import EvaluationSet, KFold, LeaveOneOut, Scheme

_VALIDATION, _EXTRA = 4e9, 1e9  # for the validation, and for each further check
_MOST_REPEATS, _MOST_CORRELATED = 20, 3000
_FOLDS, _FEWER_FOLDS, _HELD_OUT = 10, 5, 0.3
_STRETCH = 3  # Every row is worth scoring once, even at this many times the price.
_ROW_WORK, _PRODUCT_WORK = 50, 0.1  # of least squares: for a row, and for each pair of its columns
# A step that does not know its work is taken to be as slow as a random forest: so much for each
# fit, and for each cell of the design. That allows one round of folds, and no further check.
_UNKNOWN_WORK, _UNKNOWN_CELL_WORK = 2.5e8, 1e4


def default_scheme(model: Fit | Procedure, units: int, groups: Any) -> Scheme:
    """`units` is the number of rows, or of groups."""
    if isinstance(model, Fit) or units <= _FOLDS:
        return LeaveOneOut(groups=groups)
    affordable = _VALIDATION / _work(model)
    if affordable >= _FOLDS:
        return KFold(_FOLDS, repeats=min(int(affordable // _FOLDS), _MOST_REPEATS), groups=groups)
    if _STRETCH * affordable >= _FEWER_FOLDS:
        return KFold(_FEWER_FOLDS, groups=groups)
    return EvaluationSet(_HELD_OUT, groups=groups)


def affordable(model: Fit | Procedure, least: int, most: int, what: str) -> int:
    """The number of resamples for a check that the report can do without."""
    count = int(_EXTRA // _work(model))
    if count < least:
        if any(step._work(*_shape(model)) is None for step in chain(model)):
            raise ValueError(
                f"it refits the model many times, at a cost that is unknown. {what} makes it on "
                "request"
            )
        raise _too_slow(what)
    return min(count, most)


def correlatable(fit: Fit) -> Fit:
    """A fit with few enough columns to correlate every pair."""
    if len(fit.names) > _MOST_CORRELATED:
        raise _too_slow("regx.collinearity")
    return fit


def _too_slow(what: str) -> ValueError:
    return ValueError(f"it would be slow for a model of this size. {what} makes it on request")


def _shape(model: Fit | Procedure) -> tuple[int, int]:
    """The rows, and the columns with the response."""
    rows, columns = base_of(model)._factor.design.columns.shape
    return rows, columns + 1


def _work(model: Fit | Procedure) -> float:
    """Of making the model once more."""
    rows, columns = _shape(model)
    work = rows * (_ROW_WORK + _PRODUCT_WORK * columns * columns)
    for step in chain(model):
        own = step._work(rows, columns)
        work += _UNKNOWN_WORK + _UNKNOWN_CELL_WORK * rows * columns if own is None else own
    return float(work)
