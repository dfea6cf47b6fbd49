"""What a learner gives back for a batch of training sets."""

from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any, Protocol, TypeAlias, TypeVar

from regx._backend import Array, Tree, static

T = TypeVar("T")
#: A value, or a function of no arguments that is called only if the value is needed.
OnDemand: TypeAlias = T | Callable[[], T] | None


class Predictor(Protocol):
    """B fitted models: a named tuple whose arrays all have B as their first axis.

    On a path the first two axes are (B, K). Most learners need only `Linear`.
    """

    def predict(self, X: Array) -> Array:
        """The predictions, (B, n) or on a path (B, K, n), with NaN for a row that has none.

        X is (B, n, p), or (1, n, p) where the models share their rows. On a path it has a second
        axis of length 1, so that it broadcasts against the models' arrays.
        """


class Choice(Tree):
    """Something that a learner chose from the data, for each training set.

    Attributes
    ----------
    values : array
        Numbers, of shape (B,); flags, of shape (B,); or a mask of terms, of shape (B, terms).
    label : str, optional
        Its name in tables, if that is not its key.
    note : str, optional
        For flags: what happened where one is set, as in "the search reached its time limit".
    """

    values: Array
    label: str | None = static(default=None)
    note: str | None = static(default=None)


class ModelPath(Tree):
    """K models of growing complexity, for each training set.

    Attributes
    ----------
    name : str
        What grows along it, such as "components".
    values : sequence of K numbers, or array of shape (B, K)
        How much of that each model has.
    predictor : Predictor
        With the axes (B, K) first.
    reached : array of shape (B, K), optional
        False where a set has no such model.
    measures : dict of arrays of shape (B, K), optional
        Further figures to show. `Tuned` adds "mse", the held-out error by which it chose.
    larger_is_simpler : bool, default False
        True for a penalty.
    """

    name: str = static()
    values: Any
    predictor: Any
    reached: Array = None
    measures: dict[str, Array] | None = None
    larger_is_simpler: bool = static(default=False)


class Step(Tree):
    """A learner with the arrays that it is given."""

    learner: Any = static()
    given: Any = None

    def fit(self, sets: Any) -> "Fitted":
        return self.learner.fit(sets, self.given)  # type: ignore[no-any-return]


class _Field:
    """Calls a function that stands for the value, once."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, fitted: Any, owner: type) -> Any:
        if fitted is None:
            return self
        if isinstance(value := fitted._fields[self.name], FunctionType | MethodType | partial):
            value = fitted._fields[self.name] = value()
        return value


class Fitted:
    """What a learner made of B training sets.

    A field of None is unknown: whatever needs it is left out, and never taken from least squares.
    `predictor`, `path`, `loo` and `rss` may each be a function of no arguments, which is called
    only if it is needed.

    Parameters
    ----------
    predictor : Predictor, optional
        Each set's final model. A learner that leaves the choice to `Tuned` gives only `path`.
    choices : mapping of str to Choice or array, optional
        What it chose. A validation shows how each choice varies between resamples.
    path : ModelPath, optional
        A model at each complexity.
    loo : array of shape (B,), optional
        PRESS, the weighted sum of squared leave-one-out errors, where it has a closed form. With
        only a path, it is (B, K). Without it, regx cross-validates where it needs one.
    rss : array of shape (B,), optional
        The weighted sum of squared residuals; with only a path, (B, K).
    failed : array of shape (B,), optional
        True for a set from which no model could be made. Its held-out rows are not scored.
    frozen : Step, optional
        For a batch of one: the step that makes the same choices on any rows.
    smoother : function, optional
        For a model that is linear in y: gives its map from the root's response to the
        coefficients, (B, p, r). With only a path, it takes the models' places, (B, J), and gives
        (B, J, p, r). Leverage for new rows and closed forms of bias and variance come from it.
    onward : TrainingSets, optional
        The sets as the next step of a `Pipeline` should see them.
    restore : function, optional
        Turns a predictor of the response in `onward` into one of this step's own response.
    """

    predictor = _Field()
    path = _Field()
    loo = _Field()
    rss = _Field()

    def __init__(
        self,
        predictor: OnDemand[Predictor] = None,
        *,
        choices: Mapping[str, Choice | Array] | None = None,
        path: OnDemand[ModelPath] = None,
        loo: OnDemand[Array] = None,
        rss: OnDemand[Array] = None,
        failed: Array | None = None,
        frozen: Step | None = None,
        smoother: Callable[..., Array] | None = None,
        onward: Any = None,
        restore: Callable[[Predictor], Predictor] | None = None,
        _working: Any = None,
    ) -> None:
        self._fields: dict[str, Any] = {
            "predictor": predictor,
            "path": path,
            "loo": loo,
            "rss": rss,
        }
        self.choices = {
            name: choice if isinstance(choice, Choice) else Choice(choice)
            for name, choice in (choices or {}).items()
        }
        self.failed: Array = failed
        self.frozen = frozen
        self.smoother: Any = smoother
        self.onward, self.restore = onward, restore
        self._working = _working  # The sets that `rss` and `loo` are of, where that is known

    def _replace(self, **changes: Any) -> "Fitted":
        others = {name: value for name, value in vars(self).items() if name != "_fields"}
        return Fitted(**{**self._fields, **others, **changes})
