"""The result of `select`."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, derived
from regx._backend.choice import is_array
from regx._backend.tree import static
from regx._display import Description, Table
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._model.fitting import with_terms
from regx._model.labels import Rows
from regx._model.lines import Line, coefficients
from regx._model.prediction import new_design
from regx._model.procedure import Estimators, Procedure, working_fit
from regx._model.refit import Step
from regx._selection.criteria import CRITERIA
from regx._selection.path import Path
from regx._selection.rule import Rule, Search
from regx._selection.steps import Keep, Select, estimators
from regx._selection.stop import REASONS, Stop


class Selection(Procedure):
    """Chosen terms, and how they were chosen. Make one with `regx.select`."""

    ORDER: ClassVar = 2
    COMPLEXITY: ClassVar = "size"
    FIELDS: ClassVar = (
        *("method", "criterion", "terms", "selected", "names", "coef", "score", "n_steps"),
        *("proven", "rss_by_size", "subsets", "subset_values"),
    )

    selected: Array  #: a mask over the terms, with the intercept left out
    line: Line
    root: Root
    search: Search
    #: For "exhaustive" only: (sizes, n_best, terms) masks, best first; all False past the last.
    subsets: Array | None
    #: Their RSS, or with that criterion their PRESS; NaN past the last.
    subset_values: Array | None
    #: Entry k is the least RSS of any k terms.
    rss_by_size: Array | None
    rule: Rule = static()

    @property
    def method(self) -> str:
        return self.rule.method

    @property
    def criterion(self) -> str | None:
        return self.rule.criterion

    @property
    def terms(self) -> tuple[str, ...]:
        """The selected terms' names. Eager only."""
        return tuple(self.base.labels.terms[term].name for term in self._chosen())

    @derived
    def coef(self) -> Array:
        """For every column, intercept first: 0 where it is not selected, and NaN where aliased."""
        return self.ops.run(
            coefficients, self.base.factor, self.line, intercept=self.rule.intercept
        )

    @derived
    def n_steps(self) -> Array:
        """The number of moves. For "exhaustive", the largest size."""
        return self.search.last[0] - (self.method == "exhaustive")

    @derived
    def proven(self) -> Array:
        """Whether an exhaustive search ran to its end. False for the other methods."""
        return (self.search.stop[0] == Stop.FINISHED.value) & (self.method == "exhaustive")

    @derived
    def score(self) -> Array:
        """The criterion of the selected model. Its RSS, where moves were not made by one."""
        return self._of_selected(self.criterion if self.criterion in CRITERIA else "rss")

    @derived
    def path(self) -> Path:
        """Every criterion at every step, or for the best subset of each size."""
        return Path(self.status, working_fit(self.inner), self.root, self.search, self.rule)

    @derived
    def fit(self) -> Fit:
        """An ordinary fit of the selected terms. Its tests and Q² are optimistic. Eager only."""
        return with_terms(working_fit(self.inner), self._chosen())

    @derived
    def full_fit(self) -> Fit:
        """The fit of all the candidates, with no spare columns."""
        fit = working_fit(self.inner)
        return with_terms(fit, list(range(self.rule.terms))) if self.rule.codings else fit

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"path": self.path.to_dict()}

    def to_frame(self) -> Any:
        """The path, with every criterion."""
        return self.path.to_frame()

    def _of_selected(self, name: Any) -> Array:
        return self.ops.xp.take(self.path.of_models(name), self.search.last)[0]

    def _chosen(self) -> list[int]:
        if not self._has_values():
            raise ValueError(
                "terms and fit depend on values, so a traced or batched selection has neither: "
                "use selected and coef"
            )
        return np.flatnonzero(self.ops.to_host(self.selected)).tolist()

    def _step(self) -> tuple[Step, Any]:
        rule = replace(self.rule, n_best=1)
        return (Keep(rule), self.selected) if self.is_frozen else (Select(rule), None)

    def _final(self) -> tuple[Line | None, Array | None]:
        return self.line, None

    def _along_path(self) -> Estimators | Step:
        if self.is_frozen:
            return self.ops.run(estimators, self.root, self.search, rule=self.rule)
        method = "forward" if self.method == "stepwise" else self.method
        criterion = self.criterion if self.criterion in CRITERIA else None
        most = self.rule.terms if method == "backward" else self.rule.most
        return Select(
            replace(self.rule, method=method, criterion=criterion, most=most, n_best=1, stops=False)
        )

    def _encoded(self, new: Any) -> tuple[Array, Rows | None]:
        """A table needs only the selected terms' columns."""
        base = self.base
        if (
            base.source is None
            or not self._has_values()
            or is_array(new)
            or isinstance(new, list | tuple)
        ):
            return super()._encoded(new)
        labels, places = base.labels.narrowed(self._chosen(), None)
        some, rows = new_design(self.ops, new, labels, base.source.narrowed(self._chosen())[0])
        source = np.full(len(base.names), len(places) - labels.intercept)
        source[places[labels.intercept :]] = np.arange(len(places) - labels.intercept)
        with self.ops.scope():
            ops, xp = self.ops, self.ops.xp
            padded = xp.concat([some, ops.full((some.shape[0], 1), 0.0)], axis=1)
            return xp.take(
                padded, ops.asarray(source[labels.intercept :], ops.integer), axis=1
            ), rows

    def _columns(self) -> Array:
        return self.rule.coded_columns(self.ops, self.selected)

    def _recipe(self) -> str:
        by = "p-values" if self.criterion == "p_value" else self.rule.judge.label
        limit = f", to {self.rule.most} terms" * (
            self.rule.most < min(self.rule.terms, self.base.length)
        )
        return f"{self.method} selection by {by}{limit}"

    def _notes(self) -> list[str]:
        base, stop = self.base, Stop(int(self.search.stop[0]))
        notes = list(base.labels.rows.notes) if base.labels.rows else []
        if base.labels.rows and base.labels.rows.dropped:
            notes.append("Every model uses the same rows, whichever terms it has.")
        if stop in REASONS:
            notes.append(REASONS[stop])
        if np.isnan(self._of_selected("press")):
            notes.append("A row's leverage is 1, or nearly, so the selected model has no Q² here.")
        if base.counts is not None and base.n != base.length:
            notes.append(
                "Here Q² leaves out every copy of a row together; that of a fit, one copy."
            )
        if base.has_constant and not self.rule.intercept:
            notes.append("R² and Q² are about the mean at every step, as for the full model.")
        if self.ops.bits == 32 and self.method == "exhaustive" and base.n > 100_000:
            notes.append("Over so many rows, float32 cannot rank close subsets: use float64.")
        if self.ops.bits == 32 and self.full_fit.aliased.any():
            notes.append("Some columns are aliased. Try float64: it tells more of them apart.")
        return [
            *notes,
            "These figures are optimistic, since the same rows chose the terms. Validating the "
            "selection repeats it in every resample, and gives the honest Q².",
        ]

    def _describe(self) -> Description:
        shown = {"size": "size", "rss": "RSS", "r2": "R²", "q2": "optimistic Q²"}
        figures = {"R²": self._of_selected("r2"), "optimistic Q²": self._of_selected("q2")}
        if self.criterion in CRITERIA:
            shown[self.criterion] = self.rule.judge.label
            figures[self.rule.judge.label] = self.score
        elif self.criterion == "p_value":
            shown["p_value"] = "p"
        title = f"{self._title()}: {' + '.join(self.terms) or 'no term'}"
        table = self.path.table(shown) if self.rule.n_best == 1 else self._runners_up()
        return Description(title, table, figures, self.notes)

    def _runners_up(self) -> Table:
        assert self.subsets is not None
        names = np.array([term.name for term in self.base.labels.terms], object)
        found = np.nonzero(np.isfinite(self.subset_values))  # type: ignore[arg-type]
        labels = [" + ".join(names[mask]) or "(none)" for mask in self.subsets[found]]
        value = "PRESS" if self.criterion == "press" else "RSS"
        columns = {"size": found[0], "place": found[1] + 1, value: self.subset_values[found]}  # type: ignore[index]
        return Table("terms", labels, columns, most=60)
