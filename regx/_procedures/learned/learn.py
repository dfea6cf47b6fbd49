"""`learn`: checks what it is given, and fits it to all the rows."""

from dataclasses import dataclass
from typing import Any

from regx._backend import Array, Ops, Tree, static
from regx._backend.choice import move
from regx._backend.tree import map_leaves
from regx._learning.data import Data, data_of
from regx._learning.errors import failures, own_rss, path_of
from regx._learning.fitted import Fitted, Step
from regx._learning.linear import Linear
from regx._learning.procedure import Procedure, base_of, blanked, start_after
from regx._learning.protocols import Learner, cells_of, name_of
from regx._learning.sets import Sets
from regx._learning.tuned import Tuned
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.result import Status, flag
from regx._procedures.learned.estimator import OfEstimator, clone, weight_keyword
from regx._procedures.learned.result import Learned
from regx._resampling.groups import Groups, groups_of


def learn(
    model: Fit | Procedure, estimator: Learner | Any, *, given: Any = None, groups: Any = None
) -> Learned:
    """Make a procedure from your own kind of model, which regx can then validate and report on.

    Parameters
    ----------
    model : Fit, BoxCox or Selection
        Supplies the columns, the response and the weights. Its own steps come first, and are
        repeated in each resample too.
    estimator : Learner, or an object with scikit-learn's `fit` and `predict`
        A `Learner` runs in batches, on any backend. An estimator is cloned for each resample, and
        given that resample's rows as numpy arrays, each as often as it was drawn. After a formula
        or a table it gets a pandas table of the design's columns, with no intercept.
    given : arrays, optional
        For a `Learner`: an array, or a tuple or dict of them, which its `fit` gets.
    groups : array of shape (n,) or str, optional
        For a `Learner`: rows that its inner folds must keep together.

    Returns
    -------
    Learned

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> model = regx.learn(fit, make_pipeline(StandardScaler(), Lasso(100.0)))
    >>> round(float(regx.validate(model, regx.LeaveOneOut()).q2), 3)
    0.965
    """
    learner: Learner
    if isinstance(estimator, type):
        raise TypeError(f"estimator is the class {estimator.__name__}: pass {estimator.__name__}()")
    if hasattr(estimator, "fit") and hasattr(estimator, "predict"):
        if given is not None or groups is not None:
            raise TypeError("given and groups are for a regx.Learner, not a scikit-learn estimator")
        model, learner = _on_host(model), _of_estimator(base_of(model), estimator)
    else:
        learner = _checked(estimator)
    onward = start_after(model, "learn")
    fit, ops = onward.fit, onward.fit._ops
    if len(fit.names) == fit._labels.intercept:
        raise ValueError("the fit has no columns to learn from")
    with ops.scope():
        given = map_leaves(
            lambda array: ops.copy(move(ops, as_array("given", array))), _whole(given)
        )
    step = Step(learner, given)
    if groups is not None:
        labels = groups_of(base_of(model)._in_memory(), groups)
        step = Step(InGroups(learner), (Groups.of(ops, labels, fit._length), given))
    made = ops.run(_learn, model.status, data_of(fit), onward.then(step), name=name_of(learner))
    if not ops.is_traced() and int(made.status):
        raise ValueError(f"{name_of(learner)} could make no model from these rows")
    along_path = None
    if (path := made.values["_path"]) is not None and isinstance(path.predictor, Linear):
        along_path = Step(learner.learner, given) if isinstance(learner, Tuned) else step
    # Earlier steps have been joined to the learner's, and are held by their own results.
    held = made.frozen and Step(made.frozen.learner.steps[-1], made.frozen.given[-1])
    fields: dict[str, Any] = made.values | {
        "_afresh": step,
        "_held": held,
        "_along_path": along_path,
    }
    return Learned(made.status, model, False, **fields, _has_smoother=made.has_smoother)


@dataclass(frozen=True)
class InGroups:
    """A learner whose inner folds keep groups whole. It is given those, and then its own arrays."""

    learner: Learner

    @property
    def name(self) -> str:
        return name_of(self.learner)

    def fit(self, sets: Sets, given: tuple[Groups, Any]) -> Fitted:
        return self.learner.fit(sets.with_groups(given[0]), given[1])

    def cells(self, rows: int, columns: int) -> int:
        return cells_of(self.learner, rows, columns)


class _Made(Tree):
    status: Array
    values: dict[str, Any]
    frozen: Any
    has_smoother: bool = static()


def _learn(ops: Ops, status: Array, data: Data, step: Step, *, name: str) -> _Made:
    sets = data.sets(ops)
    fitted = step.fit(sets)
    if fitted.predictor is None:
        advice = ": wrap it in regx.Tuned, to choose one from its path" if fitted.path else ""
        raise TypeError(f"{name} gives no final predictor{advice}")
    status = status | flag(ops, Status.NO_MODEL, failures(sets, fitted)[0])
    values = {
        # The learner's own RSS may be that of a response which it has transformed.
        "rss": own_rss(sets, Fitted(fitted.predictor))[0],
        "_made": fitted.choices,
        "_predictor": fitted.predictor,
        "_path": fitted.path and path_of(sets, fitted),
    }
    return _Made(status, blanked(ops, status, values), fitted.frozen, fitted.smoother is not None)


def _on_host(model: Any) -> Any:
    if base_of(model)._in_memory()._ops.is_traced():
        raise TypeError(
            "jax cannot trace a scikit-learn estimator: write the model as a regx.Learner"
        )
    return model.on_host()


def _of_estimator(fit: Fit, estimator: Any) -> OfEstimator:
    has_names = fit._source is not None or fit._labels.rows is not None
    names = fit.names[fit._labels.intercept :] if has_names else None
    keyword = None if fit.weights is None else weight_keyword(estimator)
    return OfEstimator(clone(estimator), names, keyword)


def _checked(learner: Any) -> Learner:
    kind = type(learner).__name__
    if not isinstance(learner, Learner) or hasattr(learner, "get_params"):
        raise TypeError(
            f"got a {kind} where an estimator with fit and predict, or a regx.Learner, is needed"
        )
    try:
        hash(learner)
    except TypeError:
        raise TypeError(
            f"a learner must be hashable, and {kind} is not: make it a dataclass(frozen=True), and "
            "pass any arrays as given="
        ) from None
    return learner


def _whole(given: Any) -> Any:
    """A list of numbers is one array, and not a tree of them."""
    if isinstance(given, dict):
        return {name: _whole(value) for name, value in given.items()}
    if isinstance(given, tuple):
        return tuple(map(_whole, given))
    return as_array("given", given) if isinstance(given, list) else given
