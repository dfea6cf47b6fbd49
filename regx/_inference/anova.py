"""The analysis of variance: a test of each term."""

from typing import Any, ClassVar, Literal

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of, static
from regx._backend.choice import move
from regx._backend.options import listing
from regx._backend.tree import map_leaves
from regx._display import PAPER_DIGITS, Description, Table, to_json_value
from regx._inference.covariance import FitParts, Reference
from regx._inference.errors import Errors
from regx._inference.estimates import cautions, f_p_values, reasons
from regx._inference.lack_of_fit import LackOfFit, lack_of_fit
from regx._inference.robust import Robust, errors_given
from regx._inference.terms import Alike, Grouped, after_others, grouped, in_sequence
from regx._inference.wald import Jointly, Obstacle, jointly
from regx._linalg.rows import weigh
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.result import Result
from regx._model.statistics import ratio

_KINDS = {
    1: "each term after those before it",
    2: "each term after all that do not contain it",
    3: "each term after all the others",
}


class Anova(Result):
    """A test of each of a model's terms. `anova` makes it.

    Attributes
    ----------
    terms : tuple of str
        All but the intercept.
    df : array of shape (terms,)
        Each one's degrees of freedom, less any that aliased columns or empty cells take.
    sum_squares : array of shape (terms,)
        What it takes off the RSS. NaN where `df` is 0.
    f_statistic, p_values : arrays of shape (terms,)
        (sum_squares/df)/s², or with `errors` Wald's F; and their p-values.
    partial_eta2 : array of shape (terms,)
        sum_squares/(sum_squares + RSS).
    df_resid : int
        n − p.
    df_tests : array of shape (terms,)
        The degrees of freedom of the errors in each test. Only `errors` make them differ from that.
    rss : float
    lack_of_fit : LackOfFit or None
        The test against the means of rows with the same predictors. It assumes the usual errors,
        so with `errors` it is None.
    kind : {1, 2, 3}
    errors : str
        Their kind, in words.
    """

    _FIELDS: ClassVar = (
        *("kind", "terms", "df", "sum_squares", "f_statistic", "p_values", "partial_eta2"),
        *("df_tests", "df_resid", "rss", "errors"),
    )

    df: Array
    sum_squares: Array
    f_statistic: Array
    partial_eta2: Array
    df_tests: Array
    df_resid: Array
    rss: Array
    _widening: Array
    _obstacle: Array
    _perfect: Array
    _replicates: LackOfFit | None
    _errors: Errors
    kind: int = static()
    _labels: Labels = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.rss)

    @property
    def terms(self) -> tuple[str, ...]:
        """All but the intercept."""
        return tuple(term.name for term in self._labels.terms)

    @property
    def errors(self) -> str:
        """Their kind, in words."""
        return self._single()._errors.name

    @derived
    def p_values(self) -> Array:
        """From the F distribution."""
        reference = Reference(self.df_tests, self._widening)
        return f_p_values(self._ops, self.f_statistic, self.df, reference)

    @derived
    def lack_of_fit(self) -> LackOfFit | None:
        """The test against the means of repeated rows."""
        if (found := self._replicates) is None:
            return None
        p_value = distributions.f_upper(self._ops, found.f_statistic, found.df, found.df_pure)
        return found._replace(p_value=p_value)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with `lack_of_fit` as a dictionary."""
        found = self._single().lack_of_fit
        return super().to_dict() | {"lack_of_fit": found and to_json_value(found._asdict())}

    def _notes(self) -> list[str]:
        notes = list(self._labels.rows.notes) if self._labels.rows else []
        is_short = (self._obstacle == 0) & np.isnan(self.df_tests)
        obstacles = np.where(is_short, Obstacle.SINGULAR, self._obstacle)
        notes += reasons(self.terms, obstacles, self._errors, self._perfect)
        terms = zip(self._labels.terms, self.df, strict=True)
        if partly := [term.name for term, df in terms if 0 < df < len(term.columns)]:
            notes.append(
                "Empty cells or aliased columns leave only a part of these to be tested: "
                f"{listing(partly)}."
            )
        return notes + cautions(self._errors, self._widening)

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._FIELDS[2:7]}
        shown = {name: list(values) for name, values in columns.items()}
        if self._errors.kind is not None:
            shown["df_resid"] = list(self.df_tests)
        below: dict[str, tuple[Any, ...]] = {"residuals": (self.df_resid, self.rss)}
        if (test := self.lack_of_fit) is not None and np.isfinite(test.f_statistic):
            below["lack of fit"] = test.df, test.sum_squares, test.f_statistic, test.p_value
            below["pure error"] = test.df_pure, test.pure_error
        for place, values in enumerate(shown.values()):
            values += [row[place] if place < len(row) else None for row in below.values()]
        table = Table("term", self.terms, columns, 200, PAPER_DIGITS, shown, [*self.terms, *below])
        title = f"Analysis of variance of {self._labels.formula or 'the fit'}"
        how = f"Type {'I' * self.kind}: {_KINDS[self.kind]}, with {self._errors.name}."
        return Description(title, table, notes=self.notes, legend=[how])


def anova(
    fit: Fit, kind: Literal[1, 2, 3] = 2, *, errors: Robust | None = None, groups: Any = None
) -> Anova:
    """Test each term of a model, with all its columns at once.

    A term's sum of squares is the fall in RSS when it is added to some of the other terms.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    kind : {1, 2, 3}, default 2
        Which other terms: those before it; all but the interactions that contain it; or all. In
        kind 3 each factor's effects sum to 0, however it was coded.
    errors : Robust, optional
        A result of `robust` on this fit, whose kind of errors to use.
    groups : array of shape (n,) or str, optional
        Short for `errors=robust(fit, groups=groups)`.

    Returns
    -------
    Anova

    References
    ----------
    Fox and Weisberg (2019), *An R Companion to Applied Regression*, third edition, chapter 5.

    Examples
    --------
    >>> fit = regx.fit("y ~ x3 + poly(x5, 2)", regx.example("hospital"))
    >>> regx.anova(fit).df.tolist()
    [1, 2]
    """
    ops, labels = require_fit(fit)._in_memory()._ops, fit._labels
    if isinstance(kind, bool) or kind not in (1, 2, 3):
        raise ValueError(f"kind is {kind!r}; it must be 1, 2 or 3")
    if not labels.terms:
        raise ValueError("the model has no terms to test")
    chosen = errors_given(fit, errors, groups)
    if (
        kind == 3
        and fit._source is not None
        and (design := fit._source.centred_design()) is not None
    ):
        fit = fit._with_data(lambda _, y: (move(ops, design), y), labels, fit._source)
    terms = grouped(ops, labels.terms, with_relatives=kind == 2)
    values = ops.run(_test_terms, chosen.parts_of(fit), chosen, terms, in_order=kind == 1)
    return Anova(fit.status, **values, _errors=chosen, kind=int(kind), _labels=labels)


def _test_terms(
    ops: Ops, fit: FitParts, errors: Errors, terms: Grouped, *, in_order: bool
) -> dict[str, Any]:
    xp, (design, response), covariance = ops.xp, fit.factor, errors.covariance(ops, fit)
    # No term has a part along the intercept, which makes up for the centre.
    effects = weigh(response.values - response.centre, design.weights) @ design.basis

    def test(alike: Alike) -> tuple[Array, Jointly]:
        count, width = alike.columns.shape
        directions = ops.full((count, 1, effects.shape[0]), 0.0)  # for a factor of one level
        if width:
            directions = (in_sequence if in_order else after_others)(ops, design, alike)
        values = directions @ effects
        squares = xp.sum(values[:, alike.given :] ** 2, axis=1)
        return squares, jointly(ops, fit, covariance, directions, values, alike.given)

    def in_term_order(*parts: Array) -> Array:
        return xp.take(xp.concat(parts), terms.order)

    squares, found = map_leaves(in_term_order, *map(test, terms.alike))
    squares = ops.spoiled_by(response.rss, xp.where(found.df > 0, squares, xp.nan))
    share = ratio(ops, squares, xp.where(response.perfect, 0.0, squares + response.rss))
    return {
        **{"df": found.df, "sum_squares": squares, "f_statistic": found.f_statistic},
        **{"partial_eta2": share, "df_tests": found.reference.df},
        **{"df_resid": fit.summary.df_resid, "rss": response.rss, "_perfect": response.perfect},
        **{"_widening": found.reference.widening, "_obstacle": found.obstacle},
        "_replicates": lack_of_fit(ops, fit) if errors.kind is None else None,
    }
