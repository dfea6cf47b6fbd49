"""How much a report can afford.

Work is estimated from the model's shape, never from a clock, so that a report can be reproduced.
The unit is about a nanosecond on one core.
"""

from typing import Any

from regx._learning.procedure import Procedure, base_of, chain
from regx._model.fit import Fit
from regx._procedures.boxcox.result import BoxCox
from regx._procedures.selection.exhaustive import count_subsets
from regx._procedures.selection.selection import Selection
from regx._resampling.schemes import EvaluationSet, KFold, LeaveOneOut, Scheme

_VALIDATION, _EXTRA = 4e9, 1e9
_MOST_REPEATS, _MOST_CORRELATED = 20, 3000


def default_scheme(model: Fit | Procedure, units: int, groups: Any) -> Scheme:
    """`units` is the number of rows, or of groups."""
    if isinstance(model, Fit) or units <= 10:
        return LeaveOneOut(groups=groups)
    affordable = _VALIDATION / _work(model)
    if affordable >= 10:
        return KFold(10, repeats=min(int(affordable // 10), _MOST_REPEATS), groups=groups)
    # Every row is worth scoring once, even at three times the price.
    return KFold(5, groups=groups) if 3 * affordable >= 5 else EvaluationSet(0.3, groups=groups)


def affordable(model: Fit | Procedure, least: int, most: int, what: str) -> int:
    """The number of resamples for a check that the report can do without."""
    count = int(_EXTRA // _work(model))
    if count < least:
        raise _too_slow(what)
    return min(count, most)


def correlatable(fit: Fit) -> Fit:
    """A fit with few enough columns to correlate every pair."""
    if len(fit.names) > _MOST_CORRELATED:
        raise _too_slow("regx.collinearity")
    return fit


def _too_slow(what: str) -> ValueError:
    return ValueError(f"it would be slow for a model of this size. {what} makes it on request")


def _work(model: Fit | Procedure) -> float:
    """Of making the model once more."""
    n, p = base_of(model)._factor.design.columns.shape
    p += 1
    work = n * (50 + 0.1 * p * p)
    for step in chain(model):
        if isinstance(step, Selection):
            work += 15 * n * p + (0 if step.is_frozen else _search(step, n, p))
        elif isinstance(step, BoxCox):
            work += n * (1000 + 3 * p * min(n, p))
        else:
            work += 150 * n * p
    return float(work)


def _search(selection: Selection, n: int, p: int) -> float:
    rule, by_press = selection._rule, selection.criterion == "press"
    if rule.method != "exhaustive":
        steps = min(n, rule.widest + 1)
        return 20 * p * steps * (n if by_press else min(n, p))
    subsets = float(count_subsets(rule))
    # Branch and bound visits few of the subsets, but ever more with each term.
    return 25 * n * subsets if by_press else min(200 * subsets, 2e4 * 1.35 ** min(rule.terms, 99))
