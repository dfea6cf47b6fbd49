"""A procedure is a fit, followed by steps that make choices from the data.

Each step can be repeated on a whole batch of training sets, which is how it is validated.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from regx._backend import Array, Ops
from regx._backend.record import static
from regx._linalg import tableau
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import Model, fit_columns
from regx._model.fit import Fit, require_fit
from regx._model.prediction import new_design
from regx._model.result import Result
from regx._model.sample import Sample, origin_of


class Line(NamedTuple):
    """Linear predictors, (…, q), of rows that are measured from the origin."""

    coef: Array  # NaN where aliased
    null: Array  # a row can be predicted if it is orthogonal to this


class Refit(NamedTuple):
    """A batch of training sets, and what the steps so far have made of each."""

    sample: Sample  # with the response as it has been transformed
    columns: Array  # (B, p) those in the model
    failed: Array  # (B,) a step would have refused this training set
    choices: Mapping[str, Array]  # by name, with a row for each member
    line: Line | None = None
    by_size: Line | None = None  # (B, sizes, q) the model that a selection had at each size
    undo: Callable[[Array], Array] = lambda values: values  # (B, …) back to y's own scale
    press: Callable[[], Array] | None = None  # if the line is not that of least squares


class Step(Protocol):
    """The part of a procedure that a compiler must know. It is hashable, and holds no arrays."""

    def apply(self, refit: Refit, given: Any) -> Refit:
        """Make the step's choice for each member. `given` holds its arrays."""

    def cells(self, rows: int, columns: int) -> int:
        """About how many numbers it holds at once for a member."""


class Procedure(Result):
    """What `boxcox`, `select` and `ridge` give."""

    #: Procedures compose in the order of this number.
    ORDER: ClassVar[int]

    inner: "Fit | Procedure"
    #: Whether `validate` keeps this step's choice, rather than making it afresh.
    is_frozen: bool = static()

    @property
    def ops(self) -> Ops:
        return self.inner.ops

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

    def predict(self, new: Any) -> Array:
        """Predictions on the response's own scale, from all the original columns."""
        base = base_of(self)
        design, _ = new_design(base.ops, new, base.labels, base.source)
        return self._predict(design)

    def _predict(self, design: Array) -> Array:
        base = self.base
        parts = base.factor, self._line(), design
        return self._undo(base.ops.run(_predict, *parts, intercept=base.labels.intercept))

    # What a subclass supplies

    def _step(self) -> tuple[Step, Any]:
        """How to repeat this step, and the arrays that it needs."""
        raise NotImplementedError

    def _line(self) -> Line:
        raise NotImplementedError

    def _recipe(self) -> str:
        """This step in a few words."""
        raise NotImplementedError

    def _title(self) -> str:
        steps = [p._recipe() + " (frozen)" * p.is_frozen for p in chain(self)]
        text = ", then ".join(steps)
        return text[0].upper() + text[1:]

    def _working(self) -> Fit:
        """The fit on all columns that a later step starts from."""
        return working_fit(self.inner)

    def _columns(self) -> Array | None:
        """The columns that a later step may use, or None for all."""
        return None

    def _log_jacobian(self) -> Array:
        """Of this step's transformation of the response."""
        return 0.0

    def _undo(self, values: Array) -> Array:
        return values if isinstance(self.inner, Fit) else self.inner._undo(values)


def base_of(model: Any) -> Fit:
    """The fit under a model. Anything but a single model is refused."""
    if isinstance(model, Procedure):
        return base_of(model.inner)
    if not isinstance(model, Fit):
        raise TypeError(
            f"got a {type(model).__name__} where a result of regx.fit, boxcox, select or ridge is "
            "needed"
        )
    return require_fit(model)


def working_fit(model: Fit | Procedure) -> Fit:
    return model._working() if isinstance(model, Procedure) else model


def chain(model: Fit | Procedure) -> list[Procedure]:
    """A model's procedures, first to last."""
    return [*chain(model.inner), model] if isinstance(model, Procedure) else []


def starting_fit(model: Any, kind: type[Procedure], name: str) -> Fit:
    """The fit that the procedure `name` works on, if it may follow `model`."""
    base_of(model)
    if isinstance(model, Procedure) and model.ORDER >= kind.ORDER:
        raise TypeError(
            f"{name} cannot follow a {type(model).__name__}: procedures compose once each, in the "
            "order ridge(select(boxcox(fit)))"
        )
    return working_fit(model)


def steps_of(model: Fit | Procedure) -> tuple[tuple[Step, ...], tuple[Any, ...]]:
    """The static and the array arguments of `repeat`."""
    pairs = [procedure._step() for procedure in chain(model)]
    return tuple(step for step, _ in pairs), tuple(given for _, given in pairs)


def repeat(sample: Sample, steps: tuple[Step, ...], given: tuple[Any, ...]) -> Refit:
    """Make every step on each member of `sample`."""
    ops = sample.ops
    columns = ops.full((sample.size, sample.frame.unit.shape[0] - 1), True, ops.xp.bool)
    refit = Refit(sample, columns, sample.n <= 0, {})
    for step, arrays in zip(steps, given, strict=True):
        refit = step.apply(refit, arrays)
    if refit.line is not None:
        return refit
    root = refit.sample.root()
    model = fit_columns(ops, root, refit.columns)
    return refit._replace(line=line_of(ops, root, model, sample.frame.intercept))


def own_press(refit: Refit) -> Array:
    """Each member's PRESS over its TSS. The members differ only in their response."""
    if refit.press is not None:
        return refit.press()
    sample, ops, xp = refit.sample, refit.sample.ops, refit.sample.ops.xp
    root, frame = sample.root(), sample.frame
    table = tableau.settle(ops, root, tableau.empty(ops, root), refit.columns)
    duals = xp.where(table.active[:, :, None], table.vectors[:, :, : -tableau.SHADOW - 1], 0.0)
    basis = frame.factor.basis[:, frame.intercept : -1]
    leverage = xp.vecdot(basis @ (root.vectors[:, :, :-1].mT @ duals), basis)
    leverage = (leverage + int(frame.intercept) / frame.factor.total) * frame.weights
    assert refit.line is not None
    residuals = sample.y - linear(ops, frame.factor.data[:, :-1] - frame.origin[:-1], refit.line)
    return tableau.deleted_squares(ops, residuals * xp.sqrt(frame.weights), leverage)


def line_of(ops: Ops, root: Root, model: Model, intercept: bool) -> Line:
    """From the root's units to the data's. The model may have a further axis after the batch's."""
    xp = ops.xp
    scale, mean = (a[:, None, :] if model.coef.ndim == 3 else a for a in (root.scale, root.mean))
    coef, null = model.coef * (scale[..., -1:] / scale[..., :-1]), model.null / scale[..., :-1]
    if not intercept:
        return Line(coef, null)
    slopes = xp.where(xp.isnan(coef), 0.0, coef)
    level = mean[..., -1] - xp.vecdot(slopes, mean[..., :-1])
    return Line(
        xp.concat([level[..., None], coef], axis=-1),
        xp.concat([-xp.vecdot(null, mean[..., :-1])[..., None], null], axis=-1),
    )


def coefficients(ops: Ops, factor: Factor, line: Line, *, intercept: bool) -> Array:
    """Those of rows that are measured from zero."""
    xp, origin = ops.xp, origin_of(ops, factor, intercept)[:-1]
    moved = xp.where(xp.isnan(line.coef), 0.0, line.coef) @ origin
    return line.coef - moved[..., None] * ops.eye(1, origin.shape[0])[0, :]


def linear(ops: Ops, rows: Array, line: Line) -> Array:
    """(…, n): the predictions of `rows`, which are measured from the origin."""
    return _each_row(ops, ops.xp.where(ops.xp.isnan(line.coef), 0.0, line.coef), rows)


def predictable(ops: Ops, factor: Factor, rows: Array, line: Line) -> Array:
    """(…, n): whether each of `rows` keeps the dependences among the model's columns."""
    xp, limits = ops.xp, LIMITS[ops.bits]

    def inside() -> Array:
        norms = xp.where(factor.norms > 0, factor.norms, 1.0)[:-1]
        centred = (factor.data - factor.centre)[:, :-1] / norms
        spread = xp.max(abs(centred), axis=0)
        spread = xp.where(spread > limits.aliased, spread, 1.0) * norms
        size = xp.max(abs(line.null) * spread, axis=-1, keepdims=True)
        rounding = (abs(line.null) @ norms)[..., None] * (limits.aliased / xp.sqrt(factor.total))
        reach = 1 + xp.max(abs(rows) / spread, axis=1)
        return abs(_each_row(ops, line.null, rows)) <= (limits.outside * size + rounding) * reach

    everywhere = ops.full((*line.null.shape[:-1], rows.shape[0]), True, xp.bool)
    return ops.rarely(xp.any(line.null != 0), inside, lambda: everywhere)


def _each_row(ops: Ops, vectors: Array, rows: Array) -> Array:
    """One matrix product, however many leading axes `vectors` has."""
    flat = ops.xp.reshape(vectors, (-1, vectors.shape[-1])) @ rows.T
    return ops.xp.reshape(flat, (*vectors.shape[:-1], rows.shape[0]))


def _predict(ops: Ops, factor: Factor, line: Line, design: Array, *, intercept: bool) -> Array:
    xp = ops.xp
    rows = xp.concat([ops.full((design.shape[0], 1), 1.0)] * intercept + [design], axis=1)
    rows = rows - origin_of(ops, factor, intercept)[:-1]
    known = predictable(ops, factor, rows, line)
    return xp.where(known, linear(ops, rows, line) + 0 * factor.rss, xp.nan)
