"""A procedure is a fit, followed by steps that make choices from the data.

Each step's result says three things: how to make the step again, how it predicts, and what a
later step may start from. Everything else is done here, the same way for every kind of step.
It may also say what it has to show in a report. What it does not say is unknown.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from regx._backend import Array, Ops, derived
from regx._backend.choice import is_array, to_host
from regx._backend.tree import map_leaves, static
from regx._learning.fitted import Choice, Fitted, Predictor, Step
from regx._learning.outline import Chart, Outline, OwnPath
from regx._learning.pipeline import in_a_row
from regx._learning.sets import Sets
from regx._learning.transformation import BackTransformed, Transformation
from regx._model.fit import Fit, intervals, require_fit
from regx._model.labels import Rows
from regx._model.prediction import Interval, IntervalKind, new_design, plus_offset, predict_rows
from regx._model.result import WithCoefficients, blank


class Recipe(NamedTuple):
    """How to make a step again, on any training sets."""

    name: str  # in a few words
    afresh: Step
    frozen: Step | None  # with its choices held; None if it makes none
    along_path: Step | None = None  # gives a model at every complexity
    has_smoother: bool = False  # once frozen, it is linear in y, and gives `Fitted.smoother`
    path_is_linear: bool = False  # so are all the models of `along_path`


class Onward(NamedTuple):
    """What the steps so far leave for the next one."""

    fit: Fit  # of every column, to the response as it has been transformed
    transformation: Transformation | None = None
    columns: Array | None = None  # (p,) a mask of those that may be used
    widest: int = 0  # the most that the mask could hold
    #: Gives the places of the terms that own those columns. It needs their values.
    terms: Callable[[], list[int]] | None = None

    def then(self, step: Step) -> Step:
        """`step` as it is run on the rows of `fit`."""
        if self.columns is None:
            return in_a_row(step)
        return in_a_row(Step(OnColumns(self.widest), self.columns), step)


@dataclass(frozen=True)
class OnColumns:
    """Hands on only the columns of a given mask."""

    widest: int

    def fit(self, sets: Sets, columns: Array) -> Fitted:
        columns = sets.xp.broadcast_to(columns, (sets.size, columns.shape[-1]))
        return Fitted(onward=sets.with_columns(columns, self.widest))

    def cells(self, rows: int, columns: int) -> int:
        return 0


class Procedure(WithCoefficients):
    """A fit, followed by steps that choose from the data: `boxcox`, `select`, `ridge` or `learn`.

    Choices flatter a model on the rows that made them. So `validate`, `resample` and `scramble`
    repeat every step in each resample. This is the base class of those steps' results; to add a
    kind of model, write a `Learner`.

    Attributes
    ----------
    inner : Fit or Procedure
        The model that this step was given.
    base : Fit
        The fit that the first step was given.
    names : tuple of str
        The coefficients' names, intercept first.
    fitted, residuals : arrays of shape (n,)
        On the response's own scale, whatever transformation there is.
    frozen : Procedure
        The same model with every choice held fixed.
    is_frozen : bool
        Whether resampling keeps this step's choice, rather than making it afresh.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.10.2.

    Examples
    --------
    Holding the selected terms fixed makes the model look better than it is:

    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")))
    >>> scores = regx.validate(best, regx.LeaveOneOut())
    >>> bool(scores.q2 < regx.validate(best.frozen, regx.LeaveOneOut()).q2)
    True
    """

    inner: "Fit | Procedure"
    is_frozen: bool = static()

    @property
    def _ops(self) -> Ops:
        return self.inner._ops

    @property
    def base(self) -> Fit:
        """The fit that the procedure started from."""
        return base_of(self.inner)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, intercept first."""
        return self.base.names

    @property
    def frozen(self) -> Self:
        """The same model with every choice held fixed, so that its validation is optimistic."""
        inner = self.inner if isinstance(self.inner, Fit) else self.inner.frozen
        return replace(self, inner=inner, is_frozen=True)

    @derived
    def fitted(self) -> Array:
        """The predictions of its own rows, on the response's own scale."""
        return self.base._with_offset(fitted_values(self))

    @derived
    def residuals(self) -> Array:
        """The response minus `fitted`."""
        response = self.base._each_row(lambda part: (part._factor.response.values,))[0]
        return self.base._with_offset(response) - self.fitted

    def predict(self, new: Any) -> Array:
        """Predictions on the response's own scale.

        Parameters
        ----------
        new : array or table
            An array has all the original columns. A table needs only those of the selected terms.

        Returns
        -------
        array of shape (rows,)
        """
        values = self._ops.run(predict_rows, predictor_of(self), encoded(self, new)[0])
        return plus_offset(self._ops, values, self.base._source, new)

    def predict_interval(
        self,
        new: Any,
        kind: IntervalKind = "prediction",
        level: float = 0.95,
        weights: Any = None,
    ) -> Interval:
        """Those of its `fit`, on the response's own scale. They ignore that choices were made.

        After Box-Cox, `mean` is a median, and `stderr` stays on the transformed scale.

        Parameters
        ----------
        new, kind, level, weights
            As for `Fit.predict_interval`.

        Returns
        -------
        Interval
        """
        ops, fit, onward = self._ops, final_fit(self, "has no intervals"), onward_of(self)
        design, rows = encoded(self, new)
        if onward.columns is not None:
            with ops.scope():
                design = ops.xp.take(design, ops.xp.nonzero(onward.columns)[0], axis=1)
        found = intervals(fit, design, rows, new, kind, level, weights)
        if onward.transformation is None:
            return found
        ends = {name: getattr(found, name) for name in ("mean", "lower", "upper")}
        back = ops.run(_back, ends, onward.transformation)
        return replace(found, mean=back["mean"], lower=back["lower"], upper=back["upper"])

    # What each kind of step supplies

    @property
    def _recipe(self) -> Recipe:
        raise NotImplementedError

    @property
    def _own_predictor(self) -> Predictor:
        """A batch of one, for the response that this step was given."""
        raise NotImplementedError

    @property
    def _onward(self) -> Onward | None:
        """None if no step can follow. Otherwise the step ends in least squares, and has a `fit`."""
        return None

    # What a step may say of itself, for the report and the plots. Its arrays are numpy's by then.
    # Each default means "unknown" or "none", and never "as least squares".

    @property
    def _outline(self) -> Outline:
        return Outline(type(self).__name__.lower(), type(self).__name__)

    def _work(self, rows: int, columns: int) -> float | None:
        """Of making this step once more, in about nanoseconds on one core."""
        return None

    def _settings(self) -> dict[str, Any]:
        """What it takes to make the step again, beyond its name."""
        return {}

    def _own_r2(self) -> Array | None:
        """On the rows that made it. A step that ends in a `fit` need not say."""
        return None

    def _own_path(self) -> OwnPath | None:
        return None

    def _own_choices(self) -> dict[str, Choice]:
        """As a batch of one, under the names that they have in a validation."""
        return {}

    def _allowing_for(self, groups: Any) -> "Procedure":
        """The same model, with any standard errors of its own made for rows in these groups."""
        return self

    def _set_aside(self) -> Array | None:
        """A mask of the rows that it does not try to fit, by whose errors it is not judged."""
        return None

    def _candidates(self) -> Fit | None:
        """For a step that chooses terms: the fit of all that it chose from."""
        return None

    def _charts(self, validation: Any, *, is_last: bool) -> Iterator[Chart]:
        """By default its path and its choices. `validation` is the whole model's, or None."""
        made = validation and validation.choices
        if (path := self._own_path()) is not None:
            is_scored = is_last and made is not None and made.mse_by_size is not None
            if is_scored or path.mse is not None:
                caption = "Where the curve is flat, the choice matters little."
                yield Chart("path", (self, validation if is_scored else None), caption)
            if path.coef is not None:
                yield Chart("coef_path", (self,), "How each coefficient changes along the path.")
        if made is not None and not (self.is_frozen and self._recipe.frozen is not None):
            caption = "A choice that varies widely is poorly settled by these rows."
            for name in filter(made.__contains__, self._own_choices()):
                yield Chart("choices", (validation, name, self), caption)


def base_of(model: Any) -> Fit:
    """The fit under a model. Anything but a single model is refused."""
    if isinstance(model, Procedure):
        return base_of(model.inner)
    if not isinstance(model, Fit):
        raise TypeError(
            f"got a {type(model).__name__} where a model is needed: a result of regx.fit, or of a "
            "procedure such as select"
        )
    return require_fit(model)


def chain(model: Fit | Procedure) -> list[Procedure]:
    """A model's steps, first to last."""
    return [*chain(model.inner), model] if isinstance(model, Procedure) else []


def with_base(model: Fit | Procedure, base: Fit) -> Fit | Procedure:
    """The same choices, on a fit whose columns span the same."""
    if isinstance(model, Fit):
        return base
    return replace(model, inner=with_base(model.inner, base))


def steps_taken(model: Procedure) -> str:
    """As in "Box-Cox, then ridge (frozen)"."""
    return ", then ".join(
        f"{step._recipe.name} (frozen)" if step.is_frozen else step._recipe.name
        for step in chain(model)
    )


def title_of(model: Procedure) -> str:
    text = steps_taken(model)
    return text[0].upper() + text[1:]


def held_step(model: Procedure) -> Step:
    """The model's last step, with its choices held."""
    return model._recipe.frozen or model._recipe.afresh


def pipeline_of(model: Procedure) -> Step:
    """All of a model's steps as one, to be repeated on other rows of its base."""
    return in_a_row(*(held_step(p) if p.is_frozen else p._recipe.afresh for p in chain(model)))


def makes_choices(model: Fit | Procedure) -> bool:
    return any(not step.is_frozen and step._recipe.frozen is not None for step in chain(model))


def onward_of(model: Any) -> Onward:
    """What the model leaves for a further step; or if none can follow, what it was itself given."""
    base_of(model)
    if isinstance(model, Fit):
        return Onward(model)
    return model._onward or onward_of(model.inner)


def columns_used(model: Fit | Procedure) -> list[int]:
    """The places of the coefficients that no selection has left out."""
    columns, first = onward_of(model).columns, int(base_of(model)._labels.intercept)
    if columns is None:
        return list(range(len(model.names)))
    return [0] * first + (first + np.flatnonzero(to_host(columns))).tolist()


def start_after(model: Any, name: str, *, needs_all: tuple[str, ...] = ()) -> Onward:
    """What the step `name` starts from. `needs_all` names the fields that it cannot have set."""
    onward = onward_of(model)
    is_last = isinstance(model, Procedure) and model._onward is None
    if is_last or any(getattr(onward, field) is not None for field in needs_all):
        raise TypeError(
            f"{name} cannot follow a {type(model).__name__}: procedures compose once each, in the "
            "order ridge(select(boxcox(fit))), and resistant or learn may take the place of ridge"
        )
    return onward


def ends_in_least_squares(model: Fit | Procedure) -> bool:
    return isinstance(model, Fit) or model._onward is not None


def final_fit(model: Fit | Procedure, otherwise: str) -> Fit:
    """The least-squares fit that a model ends with. `otherwise` says what is lacking if none."""
    if isinstance(model, Fit):
        return model
    if model._onward is None:
        raise TypeError(
            f"{model._recipe.name} is not least squares, so it {otherwise}: validate it instead"
        )
    return model.fit  # type: ignore[attr-defined,no-any-return]


def predictor_of(model: Fit | Procedure) -> Predictor:
    """For encoded rows. It gives the response on its own scale, less any offset."""
    if isinstance(model, Fit):
        return model._predictor
    transformation = onward_of(model.inner).transformation
    own = model._own_predictor
    return own if transformation is None else BackTransformed(own, transformation)


def fitted_values(model: Fit | Procedure) -> Array:
    """Less any offset."""
    ops, fit, predictor = model._ops, base_of(model), predictor_of(model)

    def of_rows(part: Fit) -> tuple[Array]:
        return (ops.run(_predict_columns, predictor, part._factor.design.columns, first=first),)

    first = int(fit._labels.intercept)
    return fit._each_row(of_rows)[0]


def encoded(model: Fit | Procedure, new: Any) -> tuple[Array, Rows | None]:
    """New rows in all the original columns, and their labels."""
    base, terms = base_of(model), onward_of(model).terms
    is_table = not (is_array(new) or isinstance(new, list | tuple))
    if terms is None or base._source is None or not is_table or not model._has_values():
        return new_design(base._ops, new, base._labels, base._source)
    # A table needs only the selected terms' columns. The others play no part, and are 0.
    ops, chosen = base._ops, terms()
    labels, places = base._labels.narrowed(chosen, None)
    some, rows = new_design(ops, new, labels, base._source.narrowed(chosen)[0])
    source = np.full(len(base.names), some.shape[1])
    source[places[labels.intercept :]] = np.arange(some.shape[1])
    with ops.scope():
        padded = ops.xp.concat([some, ops.full((some.shape[0], 1), 0.0)], axis=1)
        wanted = ops.asarray(source[labels.intercept :], ops.integer)
        return ops.xp.take(padded, wanted, axis=1), rows


def blanked(ops: Ops, status: Array, arrays: Any) -> Any:
    """With NaN in every array of floats, where the input was refused and nothing can be raised."""
    if not ops.is_traced():
        return arrays
    nan = blank(ops, status)
    return map_leaves(lambda array: array + nan if array.dtype == ops.dtype else array, arrays)


def _predict_columns(ops: Ops, predictor: Predictor, columns: Array, *, first: int) -> Array:
    return predict_rows(ops, predictor, columns[:, first:])


def _back(ops: Ops, values: dict[str, Array], transformation: Transformation) -> dict[str, Array]:
    return map_leaves(lambda each: transformation.inverse(ops, each[None, :])[0, :], values)
