"""What a step of a procedure has to show. The report and the plots know a step only by these."""

from typing import Any, NamedTuple

from regx._backend import Array
from regx._learning.fitted import Choice
from regx._model.labels import Labels


class Outline(NamedTuple):
    """A step's place in a report."""

    section: str  # its section's name, which is also its key in JSON
    heading: str
    #: It shrinks the least-squares fit that it was given. That fit's checks are then shown, and
    #: its collinearity is no alarm. Without this, such checks need a step that ends in a `fit`.
    shrinks_least_squares: bool = False
    #: Whether a validation that holds its choice fixed is optimistic enough for a warning.
    freezing_flatters: bool = True
    #: Its main table tests the coefficients of its `fit`, and is left out if a learner follows.
    tests_coefficients: bool = False


class OwnPath(NamedTuple):
    """The K models that a step passed through on all the rows."""

    name: str  # what grows along it, as in its `ModelPath`
    complexity: Array  # (K,)
    larger_is_simpler: bool = False
    chosen: Array | None = None  # the complexity of the final model
    mse: Array | None = None  # (K,) from the step's own cross-validation
    coef: Array | None = None  # (K, coefficients), where the models are linear


class Chart(NamedTuple):
    """A call of `regx.plot`, and how to read what it draws."""

    plot: str
    arguments: tuple[Any, ...]
    caption: str
    rules: str | None = None


def is_mask(choice: Choice) -> bool:
    """Whether a choice, in numpy arrays, has a flag for each of several things, such as terms."""
    return bool(choice.values.ndim == 2 and choice.values.dtype == bool)


def entries_of(choice: Choice, labels: Labels) -> list[str]:
    """Names for a mask's entries: the terms', the columns', or else their places from 1."""
    count = choice.values.shape[1]
    for names in ([term.name for term in labels.terms], labels.names[labels.intercept :]):
        if len(names) == count:
            return list(names)
    return [str(place + 1) for place in range(count)]
