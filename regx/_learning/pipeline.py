"""Learners in a row, each on the training sets that the one before it hands on."""

import operator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from regx._learning.errors import own_rss
from regx._learning.fitted import Fitted, ModelPath, Predictor, Step
from regx._learning.protocols import Learner, cells_of, name_of
from regx._pickling import stored


@stored
@dataclass(frozen=True, init=False)
class Pipeline:
    """A learner that runs several in turn. The last one makes the model.

    Each but the last must hand the training sets on, in `Fitted.onward`.

    Parameters
    ----------
    *steps : Learner
        If they need arrays, pass `learn` a tuple with an entry for each as `given`.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Clipped:
    ...     def fit(self, sets, given):
    ...         y = sets.rows().y
    ...         return regx.Fitted(onward=sets.with_response(sets.xp.clip(y, max=10_000)))
    >>> fit = regx.fit("y ~ x2 + x3", regx.example("hospital"))
    >>> regx.learn(fit, regx.Pipeline(Clipped(), regx.LeastSquares())).coef.round(2).tolist()
    [931.04, -0.01, 0.72]
    """

    steps: tuple[Learner, ...]

    def __init__(self, *steps: Learner) -> None:
        if not steps:
            raise ValueError("a pipeline needs at least one step")
        object.__setattr__(self, "steps", steps)

    @property
    def name(self) -> str:
        return ", then ".join(map(name_of, self.steps))

    def fit(self, sets: Any, given: tuple[Any, ...] | None) -> Fitted:
        given = (None,) * len(self.steps) if given is None else given
        done, first = list[Fitted](), sets
        for step, arrays in zip(self.steps, given, strict=True):
            if done and (sets := done[-1].onward) is None:
                raise TypeError(
                    f"{name_of(step)} cannot follow {name_of(self.steps[len(done) - 1])}, which "
                    "makes a final model and hands on no training sets"
                )
            done.append(_checked(step, step.fit(sets, arrays)))
        joined = _joined(done, sets, self._frozen(done, given))
        # The last step's smoother is of the response and the weights that it was handed.
        return joined if sets.has_data_of(first) else joined._replace(smoother=None)

    def cells(self, rows: int, columns: int) -> int:
        return max(cells_of(step, rows, columns) for step in self.steps)

    def _frozen(self, done: list[Fitted], given: tuple[Any, ...]) -> Step | None:
        if all(fitted.frozen is None for fitted in done):
            return None
        parts = zip(self.steps, given, done, strict=True)
        return in_a_row(*(fitted.frozen or Step(step, arrays) for step, arrays, fitted in parts))


def in_a_row(*steps: Step) -> Step:
    return Step(Pipeline(*(step.learner for step in steps)), tuple(step.given for step in steps))


def _checked(learner: Learner, fitted: Any) -> Fitted:
    if not isinstance(fitted, Fitted):
        raise TypeError(
            f"{name_of(learner)}.fit gave a {type(fitted).__name__}; it must give a regx.Fitted"
        )
    return fitted


def _joined(done: list[Fitted], sets: Any, frozen: Step | None) -> Fitted:
    """The last step's models, on the first step's response, with the choices of them all.

    `sets` are those that the last step was given.
    """
    *earlier, last = done
    if last._working is not None and not last._working.has_data_of(sets):
        # It has refitted to other weights or another response, whose errors are not those of y.
        last = last._replace(rss=None, loo=None, smoother=None, _working=None)

    def restored(predictor: Predictor | None, steps: list[Fitted] = earlier) -> Predictor | None:
        for step in reversed(steps):
            if predictor is not None and step.restore is not None:
                predictor = step.restore(predictor)
        return predictor

    def path() -> ModelPath | None:
        own: ModelPath | None = last.path
        return own and replace(own, predictor=restored(own.predictor))

    failures = [fitted.failed for fitted in done if fitted.failed is not None]
    return last._replace(
        predictor=lambda: restored(last.predictor),
        path=path,
        rss=lambda: own_rss(sets, last),
        _working=last._working or last.onward or sets,
        choices={name: choice for fitted in done for name, choice in fitted.choices.items()},
        failed=reduce(operator.or_, failures) if failures else None,
        frozen=frozen,
        restore=lambda predictor: restored(predictor, done),
    )
