"""The result of `learn`."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, static
from regx._display import Description, Table, to_frame, to_json_value
from regx._learning.fitted import Choice, ModelPath, Predictor, Step
from regx._learning.linear import coefficients, linear_part
from regx._learning.procedure import Procedure, Recipe, onward_of, title_of
from regx._learning.protocols import name_of
from regx._model.statistics import ratio
from regx._procedures.learned.estimator import Estimators


class Learned(Procedure):
    """A model from your own learner or estimator. Make one with `regx.learn`.

    An attribute is None where the learner gives no such thing.

    Attributes
    ----------
    choices : dict
        What the learner chose on all the rows, by name.
    r2 : float
        1 − RSS/TSS on its own rows. After Box-Cox, that is on the transformed scale.
    coef : array of shape (coefficients,)
        For a linear predictor: on the columns' own scales, intercept first.
    complexity : array of shape (K,)
        That of each model on the learner's path.
    mse_path : array of shape (K,)
        The held-out error by which `Tuned` chose among them.
    coef_path : array of shape (K, coefficients)
        Their coefficients.
    estimator : object
        For a scikit-learn estimator: its clone, fitted to all the rows.
    """

    _FIELDS: ClassVar = ("names", "coef", "r2", "complexity", "mse_path", "coef_path")

    # The arrays of `made`, `predictor` and `path` are a batch of one.
    rss: Array
    _made: dict[str, Choice]
    _predictor: Any
    _path: ModelPath | None
    _afresh: Step
    _held: Step | None
    _along_path: Step | None
    _has_smoother: bool = static()

    @property
    def _ops(self) -> Ops:
        # An estimator may have threads of its own, or may not be safe in ours.
        ops = self.inner._ops
        return ops.one_at_a_time() if isinstance(self._predictor, Estimators) else ops

    @derived
    def choices(self) -> dict[str, Array]:
        return {name: choice.values[0, ...] for name, choice in self._made.items()}

    @derived
    def r2(self) -> Array:
        return 1 - ratio(self._ops, self.rss, onward_of(self).fit.tss)

    @derived
    def coef(self) -> Array | None:
        return self._coefficients(self._predictor)

    @derived
    def complexity(self) -> Array | None:
        return self._path and self._path.values[0, :]

    @derived
    def mse_path(self) -> Array | None:
        measures = self._path.measures if self._path else None
        return measures["mse"][0, :] if measures and "mse" in measures else None

    @derived
    def coef_path(self) -> Array | None:
        return self._path and self._coefficients(self._path.predictor)

    @property
    def estimator(self) -> Any:
        return self._predictor.fitted[0] if isinstance(self._predictor, Estimators) else None

    def to_frame(self) -> Any:
        """The path, if there is one; and otherwise the coefficients."""
        description = self._description()
        return to_frame(description.more[0] if description.more else description.table)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"choices": to_json_value(self._single().choices)}

    def _coefficients(self, predictor: Predictor) -> Array | None:
        if (linear := linear_part(predictor)) is None:
            return None
        return coefficients(self._ops, linear, intercept=self.base._labels.intercept)[0, ...]

    @property
    def _recipe(self) -> Recipe:
        steps = self._afresh, self._held, self._along_path
        is_linear = self._has_smoother and self._along_path is not None
        return Recipe(name_of(self._afresh.learner), *steps, self._has_smoother, is_linear)

    @property
    def _own_predictor(self) -> Predictor:
        return self._predictor  # type: ignore[no-any-return]

    def _notes(self) -> list[str]:
        rows = self.base._labels.rows
        notes = list(rows.notes) if rows else []
        notes += [
            f"{c.note[0].upper()}{c.note[1:]}."
            for c in self._made.values()
            if c.note and c.values.any()
        ]
        return [
            *notes,
            "R² is of the rows that made the model: validate it to see how it predicts.",
        ]

    def _describe(self) -> Description:
        figures = {
            choice.label or name: choice.values[0]
            for name, choice in self._made.items()
            if choice.values.ndim == 1 and not choice.note
        }
        table, tables = Table("term", [], {}), []
        if self.coef is not None:
            table = Table("term", self.names, {"coef": self.coef}, most=200)
        if (path := self._path) is not None and path.measures:
            reached = np.flatnonzero(path.reached[0])
            columns = {name: values[0, reached] for name, values in path.measures.items()}
            tables.append(Table(path.name, [f"{v:.6g}" for v in path.values[0, reached]], columns))
        return Description(title_of(self), table, figures | {"R²": self.r2}, self.notes, tables)
