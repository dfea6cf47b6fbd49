"""The result of `select`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, derived
from regx._backend.tree import static
from regx._display import Description, Table
from regx._learning.fitted import Choice, Predictor, Step
from regx._learning.linear import Linear, coefficients
from regx._learning.outline import Chart, Outline, OwnPath
from regx._learning.procedure import Onward, Procedure, Recipe, onward_of, title_of
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._model.fitting import with_terms
from regx._procedures.selection.criteria import CRITERIA
from regx._procedures.selection.exhaustive import count_subsets
from regx._procedures.selection.path import Path
from regx._procedures.selection.rule import Rule, Search
from regx._procedures.selection.steps import Keep, KeepEachSize, Select
from regx._procedures.selection.stop import REASONS, Stop

# Nanoseconds: for each cell of the design, for each cell that a step touches, for each row of a
# subset that PRESS scores, and for each subset that RSS scores.
_CELL_WORK, _STEP_WORK, _PRESS_WORK, _SUBSET_WORK = 15, 20, 25, 200
# Branch and bound visits few of the subsets, but this many times more with each term.
_BOUND_WORK, _BOUND_GROWTH, _BOUND_TERMS = 2e4, 1.35, 99
_MOST_FLOAT32_ROWS = 100_000  # Beyond this, rounding is as large as the gaps between subsets.
_MOST_RUNNERS_UP = 60


class Selection(Procedure):
    """Chosen terms, and how they were chosen. Make one with `regx.select`.

    Its own figures are optimistic, since the same rows chose the terms: `validate` gives honest
    ones. It also has all that a `Procedure` has.

    Attributes
    ----------
    terms : tuple of str
        The selected terms' names.
    selected : array of shape (terms,)
        The same as a mask over all the terms, with the intercept left out.
    coef : array of shape (coefficients,)
        For every column, intercept first: 0 where it is not selected, and NaN where aliased.
    fit, full_fit : Fit
        The ordinary fits of the selected terms, and of all the candidates.
    method, criterion : str
        As given to `select`.
    score : float
        The criterion of the selected model; or its RSS, where no criterion made the moves.
    path : Path
        Every criterion at every step, or for the best subset of each size.
    n_steps : int
        The number of moves. For "exhaustive", the largest size.
    proven : bool
        Whether an exhaustive search ran to its end.
    subsets : array of shape (sizes, n_best, terms), or None
        For "exhaustive": masks of the best subsets of each size, best first; all False past the
        last.
    subset_values : array of shape (sizes, n_best), or None
        Their RSS, or with that criterion their PRESS; NaN past the last.
    rss_by_size : array of shape (sizes,), or None
        For "exhaustive": entry k is the least RSS of any k terms.

    References
    ----------
    Miller (2002), *Subset Selection in Regression*, second edition.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")))
    >>> best.terms
    ('x2', 'x3', 'x5')
    """

    _FIELDS: ClassVar = (
        *("method", "criterion", "terms", "selected", "names", "coef", "score", "n_steps"),
        *("proven", "rss_by_size", "subsets", "subset_values"),
    )

    selected: Array
    _predictor: Linear
    _root: Root
    _search: Search
    subsets: Array | None
    subset_values: Array | None
    rss_by_size: Array | None
    _rule: Rule = static()

    @property
    def method(self) -> str:
        return self._rule.method

    @property
    def criterion(self) -> str | None:
        return self._rule.criterion

    @property
    def terms(self) -> tuple[str, ...]:
        """The selected terms' names. Eager only."""
        return tuple(self.base._labels.terms[term].name for term in self._chosen())

    @derived
    def coef(self) -> Array:
        """For every column, intercept first: 0 where it is not selected, and NaN where aliased."""
        return self._ops.run(coefficients, self._predictor, intercept=self._rule.intercept)[0, :]

    @derived
    def n_steps(self) -> Array:
        """The number of moves. For "exhaustive", the largest size."""
        return self._search.last[0] - (self.method == "exhaustive")

    @derived
    def proven(self) -> Array:
        """Whether an exhaustive search ran to its end. False for the other methods."""
        return (self._search.stop[0] == Stop.FINISHED.value) & (self.method == "exhaustive")

    @derived
    def score(self) -> Array:
        """The criterion of the selected model. Its RSS, where moves were not made by one."""
        return self._of_selected(self.criterion if self.criterion in CRITERIA else "rss")

    @derived
    def path(self) -> Path:
        """Every criterion at every step, or for the best subset of each size."""
        return Path(self.status, onward_of(self.inner).fit, self._root, self._search, self._rule)

    @derived
    def fit(self) -> Fit:
        """An ordinary fit of the selected terms. Its tests and Q² are optimistic. Eager only."""
        return with_terms(onward_of(self.inner).fit, self._chosen())

    @derived
    def full_fit(self) -> Fit:
        """The fit of all the candidates, with no spare columns."""
        fit = onward_of(self.inner).fit
        return with_terms(fit, list(range(self._rule.terms))) if self._rule.codings else fit

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"path": self.path.to_dict()}

    def to_frame(self) -> Any:
        """The path, with every criterion."""
        return self.path.to_frame()

    def _of_selected(self, name: Any) -> Array:
        return self._ops.xp.take(self.path._of_models(name), self._search.last)[0]

    def _chosen(self) -> list[int]:
        if not self._has_values():
            raise ValueError(
                "terms and fit depend on values, so a traced or batched selection has neither: "
                "use selected and coef"
            )
        return np.flatnonzero(self._ops.to_host(self.selected)).tolist()

    @property
    def _recipe(self) -> Recipe:
        rule = replace(self._rule, n_best=1)
        along_path = Step(Select(_through_every_size(rule)))
        if self.is_frozen:
            along_path = Step(KeepEachSize(rule), self._search)
        steps = Step(Select(rule)), Step(Keep(rule), self.selected), along_path
        return Recipe(self._name, *steps, has_smoother=True, path_is_linear=self.is_frozen)

    @property
    def _own_predictor(self) -> Predictor:
        return self._predictor

    @property
    def _onward(self) -> Onward:
        with self._ops.scope():
            columns = self._rule.coded_columns(self._ops, self.selected)
        onward = onward_of(self.inner)
        return onward._replace(columns=columns, widest=self._rule.widest, terms=self._chosen)

    @property
    def _name(self) -> str:
        by = "p-values" if self.criterion == "p_value" else self._rule.judge.label
        name = f"{self.method} selection by {by}"
        is_limited = self._rule.most < min(self._rule.terms, self.base._length)
        return f"{name}, to {self._rule.most} terms" if is_limited else name

    @property
    def _outline(self) -> Outline:
        return Outline("selection", "Selection")

    def _work(self, rows: int, columns: int) -> float:
        search = 0 if self.is_frozen else _work_of_search(self._rule, rows, columns)
        return _CELL_WORK * rows * columns + search

    def _settings(self) -> dict[str, Any]:
        rule, terms, settings = self._rule, self.base._labels.terms, dict[str, Any]()
        if rule.keep:
            settings["keep"] = ", ".join(terms[term].name for term in rule.keep)
        if self.criterion == "p_value":
            settings |= {"p_enter": rule.enter, "p_leave": rule.leave}
        return settings

    def _own_path(self) -> OwnPath:
        path, reached = self.path, self.path.reached
        mse = path.press[reached] / self.base.n
        return OwnPath("size", path.size[reached], chosen=self._of_selected("size"), mse=mse)

    def _own_choices(self) -> dict[str, Choice]:
        return {"selected": Choice(self.selected[None, :])}

    def _candidates(self) -> Fit:
        return self.full_fit

    def _charts(self, validation: Any, *, is_last: bool) -> Iterator[Chart]:
        if self.criterion != "cp":
            yield Chart("criterion", (self,), "Each model that the search passed through.")
        yield Chart("cp", (self,), "A model that lacks nothing lies near the line.")
        # A validation scores the last step's path, and on the response's own scale.
        is_scored = is_last and validation is not None and validation.mse_by_size is not None
        honest = validation if is_scored and onward_of(self).transformation is None else None
        yield Chart("r2_q2", (self, honest), "R² always rises. Q² need not.")
        if validation is not None and validation.inclusion is not None and not self.is_frozen:
            caption = "A term that matters is chosen nearly every time."
            yield Chart("inclusion", (validation,), caption)

    def _notes(self) -> list[str]:
        base, stop = self.base, Stop(int(self._search.stop[0]))
        notes = list(base._labels.rows.notes) if base._labels.rows else []
        if base._labels.rows and base._labels.rows.dropped:
            notes.append("Every model uses the same rows, whichever terms it has.")
        if stop in REASONS:
            notes.append(REASONS[stop])
        if np.isnan(self._of_selected("press")):
            notes.append("A row's leverage is 1, so the selected model has no Q².")
        if base.counts is not None and base.n != base._length:
            notes.append(
                "Here Q² leaves out every copy of a row together; that of a fit, one copy."
            )
        if base.has_constant and not self._rule.intercept:
            notes.append("R² and Q² are about the mean at every step, as for the full model.")
        if self._ops.bits == 32 and self.method == "exhaustive" and base.n > _MOST_FLOAT32_ROWS:
            notes.append("Over so many rows, float32 cannot rank close subsets: use float64.")
        if self._ops.bits == 32 and self.full_fit.aliased.any():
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
            shown[self.criterion] = self._rule.judge.label
            figures[self._rule.judge.label] = self.score
        elif self.criterion == "p_value":
            shown["p_value"] = "p"
        title = f"{title_of(self)}: {' + '.join(self.terms) or 'no term'}"
        table = self.path._table(shown) if self._rule.n_best == 1 else self._runners_up()
        return Description(title, table, figures, self.notes)

    def _runners_up(self) -> Table:
        assert self.subsets is not None
        names = np.array([term.name for term in self.base._labels.terms], object)
        found = np.nonzero(np.isfinite(self.subset_values))  # type: ignore[arg-type]
        labels = [" + ".join(names[mask]) or "(none)" for mask in self.subsets[found]]
        value = "PRESS" if self.criterion == "press" else "RSS"
        columns = {"size": found[0], "place": found[1] + 1, value: self.subset_values[found]}  # type: ignore[index]
        return Table("terms", labels, columns, most=_MOST_RUNNERS_UP)


def _work_of_search(rule: Rule, rows: int, columns: int) -> float:
    by_press = rule.criterion == "press"
    if rule.method != "exhaustive":
        steps = min(rows, rule.widest + 1)
        return _STEP_WORK * columns * steps * (rows if by_press else min(rows, columns))
    subsets = float(count_subsets(rule))
    if by_press:
        return _PRESS_WORK * rows * subsets
    return min(_SUBSET_WORK * subsets, _BOUND_WORK * _BOUND_GROWTH ** min(rule.terms, _BOUND_TERMS))


def _through_every_size(rule: Rule) -> Rule:
    """The same search, with nothing to stop it. Stepwise goes forward."""
    method = "forward" if rule.method == "stepwise" else rule.method
    criterion = rule.criterion if rule.criterion in CRITERIA else None
    most = rule.terms if method == "backward" else rule.most
    return replace(rule, method=method, criterion=criterion, most=most, stops=False)
