"""The result of `learn`."""

import re
import sys
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, static
from regx._backend.options import listing
from regx._display import Description, Table, to_frame, to_json_value
from regx._learning.fitted import Choice, ModelPath, Predictor, Step
from regx._learning.linear import coefficients, linear_part
from regx._learning.outline import Outline, OwnPath, entries_of, is_mask
from regx._learning.procedure import Procedure, Recipe, onward_of, title_of
from regx._learning.protocols import cells_of, name_of
from regx._model.statistics import ratio
from regx._procedures.learned.estimator import Estimators

# A `Learner` says only how many numbers it holds. Each is taken to cost this many nanoseconds, and
# more with each column, as in a factorisation. The floor allows for a learner that iterates.
_CELL_WORK, _COLUMN_WORK, _LEAST_WORK = 5, 0.1, 1e7
_MOST_TERMS, _MOST_LISTED = 200, 30  # that are printed in a table, and in a note


class Learned(Procedure):
    """A model from your own learner or estimator. Make one with `regx.learn`.

    An attribute is None where the learner gives no such thing.

    Attributes
    ----------
    choices : dict
        What the learner chose on all the rows, by name.
    rss, r2 : float
        RSS and 1 − RSS/TSS on its own rows. After Box-Cox, they are on the transformed scale.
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

    @property
    def _outline(self) -> Outline:
        return Outline("learned", "Learner", freezing_flatters=self._held is not None)

    def _work(self, rows: int, columns: int) -> float | None:
        if self.estimator is not None:
            return None
        each = _CELL_WORK + _COLUMN_WORK * min(rows, columns)
        return max(each * cells_of(self._afresh.learner, rows, columns), _LEAST_WORK)

    def _settings(self) -> dict[str, Any]:
        maker = self._afresh.learner if self.estimator is None else self.estimator
        # An address in memory would differ from one run to the next.
        settings = {"learner": re.sub(r" at 0x\w+", "", " ".join(repr(maker).split()))}
        package = type(maker).__module__.partition(".")[0]
        version = getattr(sys.modules.get(package), "__version__", None)
        if self.estimator is not None and version is not None:
            settings["library"] = f"{package} {version}"
        return settings

    def _own_r2(self) -> Array:
        return self.r2

    def _own_path(self) -> OwnPath | None:
        if (path := self._path) is None:
            return None
        complexity, mse, coef = (
            None if values is None else values[path.reached[0]]
            for values in (self.complexity, self.mse_path, self.coef_path)
        )
        chosen = self.choices.get(path.name)
        return OwnPath(path.name, complexity, path.larger_is_simpler, chosen, mse, coef)

    def _own_choices(self) -> dict[str, Choice]:
        return self._made

    def _notes(self) -> list[str]:
        rows = self.base._labels.rows
        notes = list(rows.notes) if rows else []
        notes += [
            f"{c.note[0].upper()}{c.note[1:]}."
            for c in self._made.values()
            if c.note and c.values.any()
        ]
        for name, choice in self._made.items():
            if is_mask(choice):
                entries = np.array(entries_of(choice, self.base._labels), object)[choice.values[0]]
                notes.append(f"{choice.label or name}: {listing(entries, _MOST_LISTED) or 'none'}.")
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
            table = Table("term", self.names, {"coef": self.coef}, most=_MOST_TERMS)
        if (path := self._path) is not None and path.measures:
            reached = np.flatnonzero(path.reached[0])
            columns = {name: values[0, reached] for name, values in path.measures.items()}
            tables.append(Table(path.name, [f"{v:.6g}" for v in path.values[0, reached]], columns))
        return Description(title_of(self), table, figures | {"R²": self.r2}, self.notes, tables)
