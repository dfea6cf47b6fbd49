"""A procedure is a fit, followed by steps that make choices from the data.

Each step can be repeated on a whole batch of training sets, which is how it is validated.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

from regx._backend import Array, Ops, derived
from regx._backend.tree import static
from regx._model.fit import Fit, intervals, require_fit
from regx._model.labels import Rows
from regx._model.lines import Line, predict_by_line
from regx._model.prediction import Interval, new_design, plus_offset, predict_rows
from regx._model.refit import Step
from regx._model.result import Result


class Estimators(NamedTuple):
    """Linear maps from the response to the coefficients, both in the units of the fit's root."""

    complexity: Array  # (K,)
    maps: Array  # (K, p, r)


class Procedure(Result):
    """What `boxcox`, `select` and `ridge` give."""

    #: Procedures compose in the order of this number.
    ORDER: ClassVar[int]
    #: What grows along its path, if it has one.
    COMPLEXITY: ClassVar[str | None] = None

    inner: "Fit | Procedure"
    #: Whether `validate` keeps this step's choice, rather than making it afresh.
    is_frozen: bool = static()

    @property
    def ops(self) -> Ops:
        return self.inner.ops

    @property
    def base(self) -> Fit:
        """The fit that the procedure started from."""
        return base_of(self.inner, by_blocks=True)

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
        return self.base.with_offset(fitted_values(self))

    @derived
    def residuals(self) -> Array:
        """The response minus `fitted`."""
        response = self.base.each_row(lambda part: (part.factor.data[:, -1],))[0]
        return self.base.with_offset(response) - self.fitted

    def predict(self, new: Any) -> Array:
        """Predictions on the response's own scale.

        An array has all the original columns. A table needs only those of the selected terms.
        """
        values = predictor(self)(encoded(self, new)[0])
        return plus_offset(self.ops, values, self.base.source, new)

    def predict_interval(
        self, new: Any, kind: str = "prediction", level: float = 0.95, weights: Any = None
    ) -> Interval:
        """Those of its `fit`, on the response's own scale. They ignore that choices were made.

        After Box-Cox, `mean` is a median, and `stderr` stays on the transformed scale.
        """
        if not hasattr(type(self), "fit"):
            raise TypeError("a ridge is biased, so it has no intervals: use its validation's SDEP")
        fit, columns, undo = self.fit, self._columns(), self._undo()  # type: ignore[attr-defined]
        design, rows = encoded(self, new)
        if columns is not None:
            with self.ops.scope():
                design = self.ops.xp.take(design, self.ops.xp.nonzero(columns)[0], axis=1)
        found = intervals(fit, design, rows, new, kind, level, weights)
        if undo is None:
            return found
        return replace(
            found, **{name: undo(getattr(found, name)) for name in ("mean", "lower", "upper")}
        )

    # What a subclass supplies

    def _step(self) -> tuple[Step, Any]:
        """How to repeat this step, and the arrays that it needs."""
        raise NotImplementedError

    def _final(self) -> tuple[Line | None, Array | None]:
        """Its line, unless that is its working fit's; and its map, unless by least squares."""
        return None, None

    def _along_path(self) -> Estimators | Step:
        """Its estimator at each complexity, or if they are not linear a step that gives them."""
        raise NotImplementedError

    def _recipe(self) -> str:
        """This step in a few words."""
        raise NotImplementedError

    def _steps_taken(self) -> str:
        return ", then ".join(p._recipe() + " (frozen)" * p.is_frozen for p in chain(self))

    def _title(self) -> str:
        text = self._steps_taken()
        return text[0].upper() + text[1:]

    def _working(self) -> Fit:
        """The fit on all columns that a later step starts from."""
        return working_fit(self.inner)

    def _columns(self) -> Array | None:
        """The columns that a later step may use, or None for all."""
        return None if isinstance(self.inner, Fit) else self.inner._columns()

    def _encoded(self, new: Any) -> tuple[Array, Rows | None]:
        """New rows in all the original columns, and their labels."""
        return encoded(self.inner, new)

    def _log_jacobian(self) -> Array:
        """Of this step's transformation of the response."""
        return 0.0

    def _undo(self) -> Callable[[Array], Array] | None:
        """From the working response to the original one, if they differ."""
        return None if isinstance(self.inner, Fit) else self.inner._undo()


def base_of(model: Any, by_blocks: bool = False) -> Fit:
    """The fit under a model. Anything but a single model is refused."""
    if isinstance(model, Procedure):
        return base_of(model.inner, by_blocks)
    if not isinstance(model, Fit):
        raise TypeError(
            f"got a {type(model).__name__} where a result of regx.fit, boxcox, select or ridge is "
            "needed"
        )
    return require_fit(model, by_blocks)


def with_base(model: Fit | Procedure, base: Fit) -> Fit | Procedure:
    """The same choices, on a fit whose columns span the same."""
    if isinstance(model, Fit):
        return base
    return replace(model, inner=with_base(model.inner, base))


def working_fit(model: Fit | Procedure) -> Fit:
    return model._working() if isinstance(model, Procedure) else model


def encoded(model: Fit | Procedure, new: Any) -> tuple[Array, Rows | None]:
    if isinstance(model, Procedure):
        return model._encoded(new)
    return new_design(require_fit(model, by_blocks=True).ops, new, model.labels, model.source)


def predictor(model: Fit | Procedure) -> Callable[[Array], Array]:
    """From encoded rows to predictions, less any offset. It holds only the factor."""
    fit, undo, line = model, None, None
    if isinstance(model, Procedure):
        line, undo = model._final()[0], model._undo()
        fit = model.base if line is not None else model._working()
    assert isinstance(fit, Fit)
    ops, factor, intercept = fit.ops, fit.factor, fit.labels.intercept

    def predict(design: Array) -> Array:
        if line is None:
            values = ops.run(predict_rows, factor, design, intercept=intercept)[0]
        else:
            values = ops.run(predict_by_line, factor, line, design, intercept=intercept)
        return values if undo is None else undo(values)

    return predict


def fitted_values(model: Fit | Procedure) -> Array:
    """Less any offset."""
    fit, predict = base_of(model, by_blocks=True), predictor(model)
    with fit.ops.scope():
        return fit.each_row(
            lambda part: (predict(part.factor.data[:, part.labels.intercept : -1]),)
        )[0]


def chain(model: Fit | Procedure) -> list[Procedure]:
    """A model's procedures, first to last."""
    return [*chain(model.inner), model] if isinstance(model, Procedure) else []


def starting_fit(model: Any, kind: type[Procedure], name: str, by_blocks: bool = False) -> Fit:
    """The fit that the procedure `name` works on, if it may follow `model`."""
    base_of(model, by_blocks)
    if isinstance(model, Procedure) and model.ORDER >= kind.ORDER:
        raise TypeError(
            f"{name} cannot follow a {type(model).__name__}: procedures compose once each, in the "
            "order ridge(select(boxcox(fit)))"
        )
    return working_fit(model)


def steps_of(model: Fit | Procedure) -> tuple[tuple[Step, ...], tuple[Any, ...]]:
    """The static and the array arguments of `refit.repeat`."""
    pairs = [procedure._step() for procedure in chain(model)]
    return tuple(step for step, _ in pairs), tuple(given for _, given in pairs)
