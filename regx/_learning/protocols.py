"""What a learner sees, and what it must be."""

from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from regx._backend import Array
from regx._learning.fitted import Fitted
from regx._learning.linear import Linear
from regx._linalg.root import Root
from regx._pickling import stored
from regx._resampling.schemes import Scheme


@stored
class TrainingRows(NamedTuple):
    """The rows of a batch of training sets. They share X, and differ in their weights.

    Attributes
    ----------
    X : array of shape (n, p)
        The design, with no column for the intercept.
    y : array of shape (B, n)
        Each set's response.
    weights : array of shape (B, n)
        Each row's precision weight times its count. It is 0 for a row that is not in the set.
    counts : array of shape (B, n)
        How often each row is in each set.
    """

    X: Array
    y: Array
    weights: Array
    counts: Array


class TrainingSets(Protocol):
    """B training sets from the rows of one fit. A `Learner` sees its data only through this.

    A plain call is a batch of one, so a learner is written once, for both.

    Attributes
    ----------
    xp : module
        The Array API namespace of the fit's backend.
    size : int
        B, the number of sets.
    intercept : bool
        Whether the model has an intercept.
    columns : array of shape (B, p), or None
        After a selection, a mask of the columns that each set's model may use.

    See Also
    --------
    Learner : Has an example.
    """

    @property
    def xp(self) -> Any: ...
    @property
    def size(self) -> int: ...
    @property
    def intercept(self) -> bool: ...
    @property
    def columns(self) -> Array | None: ...

    def asarray(self, values: Any) -> Array:
        """Numbers as an array of the fit's float type, on its device."""

    def root(self) -> Root:
        """Each set's standardised columns and response, as short vectors with the same products.

        It is all that a method built on sums of squares needs, and its size does not grow with n.
        """

    def linear(self, coef: Array) -> Linear:
        """The predictor with these coefficients of the root's columns: (B, p), or (B, K, p)."""

    def rows(self, *, every_column: bool = False) -> TrainingRows:
        """The rows themselves. After a selection, pass `every_column=True` and heed `columns`."""

    def reweighted(self, weights: Array) -> Self:
        """The same sets, with each row's weight multiplied by its entry of `weights`, (B, n)."""

    def with_response(self, response: Array) -> Self:
        """The same sets, with another response, (B, n)."""

    def split(self, scheme: Scheme, seed: int = 0) -> tuple[Self, Array]:
        """Each set's own F folds, as F·B sets with fold 0 first; and their held-out rows' mask.

        The folds are those that `scheme` draws on just the rows, or the groups, that the set has.
        The copies of a row stay together.
        """


@runtime_checkable
class Learner(Protocol):
    """A way to make a model from training rows, which regx can repeat in every resample.

    It is frozen and hashable and holds no arrays, so that jax can compile it: a frozen dataclass
    is one. It may also have a `name` for titles, and a method ``cells(rows, columns)`` that says
    about how many numbers it holds at once for each training set.

    See Also
    --------
    learn : Makes a model from a learner.
    Tuned : Chooses among the models on a learner's path.

    Examples
    --------
    Shrink every coefficient of the standardised columns by one fixed penalty:

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Shrunk:
    ...     penalty: float
    ...     def fit(self, sets, given):
    ...         xp, root = sets.xp, sets.root()
    ...         X, y = root.vectors[:, :-1, :], root.vectors[:, -1:, :]
    ...         ridge = self.penalty * sets.asarray(xp.eye(X.shape[1]))
    ...         coef = xp.linalg.solve(X @ X.mT + ridge, X @ y.mT)[:, :, 0]
    ...         return regx.Fitted(sets.linear(coef))
    >>> fit = regx.fit("y ~ x1 + x2 + x3", regx.example("hospital"))
    >>> model = regx.learn(fit, Shrunk(0.05))
    >>> round(float(regx.validate(model, regx.LeaveOneOut()).q2), 3)
    0.969
    """

    def fit(self, sets: Any, given: Any) -> Fitted:
        """Fit each of the `TrainingSets`. `given` is what was passed to `learn`, or None."""


def name_of(learner: Any) -> str:
    return str(getattr(learner, "name", type(learner).__name__))


def cells_of(learner: Any, rows: int, columns: int) -> int:
    """About how many numbers it holds for one set. One that does not say may copy all the rows."""
    if hasattr(learner, "cells"):
        return int(learner.cells(rows, columns))
    return 2 * rows * (columns + 4) + 8 * columns * min(rows, columns)
