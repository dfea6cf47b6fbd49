"""Predictions for new rows, and intervals from Student's t."""

from typing import Any, ClassVar, Literal

import numpy as np

from regx._backend import Array, Ops, distributions, ops_of
from regx._backend.choice import move
from regx._backend.options import share
from regx._backend.tree import Tree, static
from regx._display import Description, Table
from regx._linalg.factor import Design, Factor
from regx._linalg.project import in_span, project, residuals_of
from regx._linalg.rows import block_rows
from regx._model.inputs import as_array, as_column, refuse_first
from regx._model.labels import Labels, Rows, Source, name_rows, require_same_rows
from regx._model.result import Result

IntervalKind = Literal["prediction", "confidence"]
# Predicting holds about this many arrays the size of a block of rows.
_BLOCK_ARRAYS = 4


class Interval(Result):
    """Predictions with their intervals. `predict_interval` makes it.

    Attributes
    ----------
    mean : array of shape (rows,)
        The predictions.
    stderr : array of shape (rows,)
        That of the fitted mean, s√(x(XᵀWX)⁻¹xᵀ), for both kinds.
    lower, upper : arrays of shape (rows,)
        The intervals' ends.
    kind : {"prediction", "confidence"}
        Whether they are for new responses, or for their means.
    level : float
        The chance that each covers its target.
    rows : object or None
        For a table, its `labels` are those of the new rows. `to_frame()` is indexed by them.
    """

    _FIELDS: ClassVar = ("mean", "stderr", "lower", "upper", "kind", "level")

    mean: Array
    stderr: Array
    lower: Array
    upper: Array
    kind: IntervalKind = static()
    level: float = static()
    rows: Rows | None = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.mean)

    def _labels(self) -> Any:
        return np.arange(len(self.mean)) if self.rows is None else self.rows.labels

    def _notes(self) -> list[str]:
        return [*(self.rows.notes if self.rows else ()), *self._gaps()]

    def _gaps(self) -> list[str]:
        if (lost := np.isnan(self.mean)).any():
            rows = name_rows(np.asarray(self._labels())[lost])
            return [f"No prediction for {rows}: a cell is missing, or the fit cannot estimate it."]
        if np.isnan(self.stderr).any():
            return ["The fit has no residual degrees of freedom, so there are no intervals."]
        return []

    def _describe(self) -> Description:
        table = Table(
            "row", self._labels(), {name: getattr(self, name) for name in self._FIELDS[:4]}
        )
        return Description(f"{100 * self.level:g}% {self.kind} intervals", table, notes=self.notes)


def new_design(
    ops: Ops, new: Any, labels: Labels, source: Source | None
) -> tuple[Array, Rows | None]:
    """New rows as a checked design on the fit's device, and their labels if they have any."""
    if source is not None and (encoded := source.encode(new)):
        with ops.scope():
            return move(ops, encoded[0]), encoded[1]
    columns = len(labels.names) - labels.intercept
    design = as_array("new", new)
    shape = tuple(design.shape)
    if design.ndim == 0:
        design = design[None]
    if design.ndim == 1:
        design = design[:, None] if columns == 1 else design[None, :]
    if design.ndim != 2 or design.shape[1] != columns:
        raise ValueError(
            f"new has shape {shape}; it must be (rows, {columns}), like the fit's X"
            + (", with no column for the intercept" if labels.intercept else "")
        )
    with ops.scope():
        design = move(ops, design)
        if not ops.is_traced() and not bool(ops.xp.all(ops.xp.isfinite(design))):
            unlabelled = Labels(labels.names, labels.intercept)
            refuse_first("new", design, np.isfinite, "every value must be finite", unlabelled)
    return design, None


def new_weights(
    ops: Ops, source: Source | None, weights: Any, new: Any, rows: Rows | None, count: int
) -> Array:
    """The precision weights of `count` new responses, checked and on the fit's device."""
    columns = new.values() if isinstance(new, dict) else [new]
    if any(hasattr(column, "iloc") for column in columns):
        require_same_rows("weights", weights, rows.labels if rows else getattr(new, "index", None))
    elif rows is not None:
        require_same_rows("weights", weights, None)
    if isinstance(weights, str) and rows is not None and source is not None:
        weights = source.column_of(new, weights)
    elif isinstance(weights, str):
        try:
            weights = new[weights]
        except Exception as error:  # Each table library has its own kind.
            raise ValueError(f"weights names {weights!r}, which is not a column of new") from error
    weights = as_array("weights", 1.0 if weights is None else weights)
    weights = weights[None] if weights.ndim == 0 else as_column("weights", weights, count)
    if not ops.is_traced():
        refuse_first(
            "weights", weights, lambda w: w > 0, "they must be positive", Labels((), False)
        )
    return move(ops, weights)


def t_intervals(ops: Ops, coef: Array, stderr: Array, df: Array, level: float) -> Array:
    critical = distributions.t_critical(ops, share("level", level), df)
    with ops.scope():
        margin = (critical if critical.ndim == stderr.ndim else critical[..., None]) * stderr
        return ops.xp.stack([coef - margin, coef + margin], axis=-1)


def plus_offset(ops: Ops, values: Array, source: Source | None, new: Any) -> Array:
    """From the terms' share of the predictions for `new` to the response's own scale."""
    if source is None or source.offset is None:
        return values
    with ops.scope():
        return values + move(ops, source.offset_of(new))


def predict_rows(ops: Ops, predictor: Any, X: Array) -> Array:
    """Every model's predictions come this way. `predictor` is a batch of one."""

    def kernel(_: Array | None, X: Array) -> tuple[Array, None]:
        return predictor.predict(X[None, ...])[0, :], None

    return ops.blocks(kernel, None, X, size=block_rows(ops, X, _BLOCK_ARRAYS))[0]


class FitPredictor(Tree):
    """A fit's own `Predictor`. Its factor tells exactly which rows are estimable."""

    factor: Factor
    intercept: bool = static()

    def predict(self, X: Array) -> Array:
        ops, (design, response) = ops_of(X), self.factor
        xp, rows = ops.xp, _with_ones(ops, X[0, ...], self.intercept)
        level, coef = response.centre, response.coef
        from_centre = level - residuals_of(self.factor, rows, level, intercept=self.intercept)
        # The centre saves digits where there are offsets, and costs them if a wild row moved it.
        direct = abs(rows) @ abs(coef) < abs(rows - design.centre) @ abs(coef) + abs(level)
        mean = xp.where(direct, rows @ coef, from_centre)
        return xp.where(in_span(ops, design, rows, intercept=self.intercept), mean, xp.nan)[None, :]


def variance_of_means(ops: Ops, design: Design, X: Array, *, intercept: bool) -> Array:
    """Of a fit's predictions, over s²: x(XᵀWX)⁻¹xᵀ. It has no meaning where they are NaN."""

    def kernel(_: Array | None, X: Array) -> tuple[Array, None]:
        basis = project(ops, design, _with_ones(ops, X, intercept), intercept=intercept)
        return ops.xp.vecdot(basis, basis), None

    return ops.blocks(kernel, None, X, size=block_rows(ops, X, _BLOCK_ARRAYS))[0]


def _with_ones(ops: Ops, X: Array, intercept: bool) -> Array:
    return ops.xp.concat([ops.full((X.shape[0], 1), 1.0), X], axis=1) if intercept else X
