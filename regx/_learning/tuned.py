"""Choosing one model from a learner's path, by cross-validation inside each training set."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from regx._backend import Array, Ops
from regx._backend.options import choose, whole
from regx._backend.tree import map_leaves
from regx._learning.errors import FOLDS_AT_ONCE, Errors, inner_errors, path_of
from regx._learning.fitted import Fitted, ModelPath, Step
from regx._learning.protocols import Learner, cells_of, name_of
from regx._learning.sets import Sets
from regx._linalg.limits import LIMITS
from regx._pickling import stored
from regx._resampling.schemes import KFold, LeaveOneOut, Scheme

TuningRule = Literal["min", "1se"]


@stored
@dataclass(frozen=True)
class Tuned:
    """A learner that takes from another's path the model that predicts held-out rows best.

    The folds are drawn inside each training set, so validating the result is double
    cross-validation. The copies of a row stay together in them, and so do groups.

    Parameters
    ----------
    learner : Learner
        Its `Fitted` must have a `path`.
    scheme : KFold, EvaluationSet or LeaveOneOut, default KFold(10)
        The inner folds. Leave-one-out takes the learner's `loo`, if it has one. Give any groups to
        `learn`; without them, a validation's own groups are used.
    rule : {"min", "1se"}, default "min"
        The least mean squared error, or the simplest model within one standard error of it. That
        error is the standard deviation of the folds' errors over the root of their number.
    seed : int, default 0
        Chooses the inner folds.
    whole_groups : bool, default True
        If False, the inner folds are of rows, whatever groups there are.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.10.

    See Also
    --------
    learn : Has an example.
    """

    learner: Learner
    scheme: Scheme = field(default_factory=KFold)
    rule: TuningRule = "min"
    seed: int = 0
    whole_groups: bool = True

    def __post_init__(self) -> None:
        choose("rule", self.rule, get_args(TuningRule))
        whole("seed", self.seed, 0)
        if not isinstance(self.scheme, Scheme):
            raise TypeError(
                f"scheme is {self.scheme!r}; it must be one of regx's, such as KFold(5)"
            )
        if self.scheme.groups is not None:
            raise ValueError(
                "a learner holds no arrays: give the groups to learn, not to the scheme"
            )

    @property
    def name(self) -> str:
        return f"{name_of(self.learner)}, tuned by {self.scheme}"

    def fit(self, sets: Sets, given: Any) -> Fitted:
        sets = sets if self.whole_groups or sets.groups is None else sets.with_groups(None)
        ops, xp, fitted = sets.ops, sets.xp, self.learner.fit(sets, given)
        path = _required_path(self.learner, sets, fitted)
        is_exact = isinstance(self.scheme, LeaveOneOut) and sets.groups is None
        if is_exact and self.rule == "min" and fitted.loo is not None:
            mse, margin, untuned = fitted.loo / sets.n[:, None], None, False
        else:
            step = Step(self.learner, given)
            by_fold = inner_errors(sets, step, self.scheme, self.seed, of_path=True)
            mse = map_leaves(lambda sums: xp.sum(sums, axis=0), by_fold).mean(ops)
            margin = _standard_error(ops, by_fold) if self.rule == "1se" else None
            untuned = ~xp.any(xp.isfinite(mse), axis=1)  # No inner fold could be scored.
        mse = xp.where(path.reached, mse, xp.inf)
        best = _best(ops, path, ops.constant(mse), margin)
        path = replace(path, measures={**(path.measures or {}), "mse": mse})
        frozen = Step(AtPlace(self.learner), (best[0], given))
        chosen = _at(ops, fitted, path, best)
        return chosen._replace(path=path, frozen=frozen, failed=chosen.failed | untuned)

    def cells(self, rows: int, columns: int) -> int:
        each = cells_of(self.learner, rows, columns)
        if isinstance(self.scheme, LeaveOneOut) and getattr(self.learner, "has_loo", False):
            return each
        return each + FOLDS_AT_ONCE * (each + 4 * rows + 6 * columns * min(rows, columns))


@dataclass(frozen=True)
class AtPlace:
    """A frozen `Tuned`. It is given a place on the path, and the learner's own arrays."""

    learner: Learner

    @property
    def name(self) -> str:
        return name_of(self.learner)

    def fit(self, sets: Sets, given: tuple[Array, Any]) -> Fitted:
        fitted, place = (
            self.learner.fit(sets, given[1]),
            sets.xp.broadcast_to(given[0], (sets.size,)),
        )
        return _at(sets.ops, fitted, _required_path(self.learner, sets, fitted), place)

    def cells(self, rows: int, columns: int) -> int:
        return cells_of(self.learner, rows, columns)


def _required_path(learner: Learner, sets: Sets, fitted: Fitted) -> ModelPath:
    if fitted.path is None:
        raise TypeError(f"{name_of(learner)} gives no path, so there is nothing to tune")
    return path_of(sets, fitted)


def _at(ops: Ops, fitted: Fitted, path: ModelPath, places: Array) -> Fitted:
    """Each set's model at its own place on the path."""

    def picked(values: Any) -> Any:
        return map_leaves(lambda array: ops.pick(array, places), values)

    def smoother() -> Array:
        return fitted.smoother(places[:, None])[:, 0, ...]

    return Fitted(
        picked(path.predictor),
        choices={**fitted.choices, path.name: picked(path.values)},
        loo=lambda: picked(fitted.loo),
        rss=lambda: picked(fitted.rss),
        failed=~picked(path.reached),
        smoother=None if fitted.smoother is None else smoother,
        _working=fitted._working,
    )


def _best(ops: Ops, path: ModelPath, mse: Array, margin: Array | None) -> Array:
    xp, least = ops.xp, ops.xp.min(mse, axis=1, keepdims=True)
    best = ops.first(mse <= least * (1 + LIMITS[ops.bits].aliased))  # Rounding must not choose.
    if margin is None:
        return best
    near = mse <= (ops.pick(mse, best) + ops.pick(margin, best))[:, None]
    complexity = xp.where(near, -path.values if path.larger_is_simpler else path.values, xp.inf)
    return ops.first(complexity <= xp.min(complexity, axis=1, keepdims=True))


def _standard_error(ops: Ops, by_fold: Errors) -> Array:
    """(B, K) Of the mean of the folds' errors. A fold with nothing to score does not count."""
    xp, scored = ops.xp, by_fold.scored > 0
    errors, folds = xp.where(scored, by_fold.mean(ops), 0.0), xp.sum(ops.real(scored), axis=0)
    mean = xp.sum(errors, axis=0) / xp.where(folds > 0, folds, 1.0)
    squares = xp.sum(xp.where(scored, errors - mean, 0.0) ** 2, axis=0)
    return ops.constant(xp.sqrt(squares / xp.where(folds > 1, folds * (folds - 1), 1.0)))
