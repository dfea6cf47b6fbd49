"""Several models' coefficients in one table, as papers show them."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of, static
from regx._backend.choice import to_host
from regx._backend.options import listing
from regx._display import PAPER_DIGITS, Description, Table, numbers
from regx._inference.robust import Robust
from regx._learning.procedure import (
    Procedure,
    base_of,
    columns_used,
    ends_in_least_squares,
    final_fit,
    onward_of,
    steps_taken,
)
from regx._model.result import Result

_STARS = (0.05, 0.01, 0.001)
_FIGURES = {"n": "rows", "r2": "R²", "r2_adj": "adjusted R²", "sigma": "s"}


class Coefficients(Result):
    """Several models' coefficients, side by side. `compare(..., of="coef")` makes it.

    Attributes
    ----------
    models : tuple of str
        Each one's formula, steps and kind of errors.
    names : tuple of str
        All the coefficients that any has, in the order in which they first come.
    coef, stderr, p_values : arrays of shape (models, coefficients)
        NaN where a model lacks the coefficient, or has no such figure.
    n, r2, r2_adj, sigma : arrays of shape (models,)
        Those of a least-squares fit. Any other model has only n.
    """

    _FIELDS: ClassVar = ("models", "names", "coef", "stderr", "p_values", *_FIGURES)

    coef: Array
    stderr: Array
    p_values: Array
    n: Array
    r2: Array
    r2_adj: Array
    sigma: Array
    models: tuple[str, ...] = static()
    names: tuple[str, ...] = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.coef)

    def _describe(self) -> Description:
        columns, shown = dict[str, Any](), dict[str, Any]()
        for place, model in enumerate(zip(self.coef, self.stderr, self.p_values, strict=True)):
            columns |= {
                f"{name} {place + 1}": a for name, a in zip(self._FIELDS[2:], model, strict=False)
            }
            cells = [cell for row in zip(*model, strict=True) for cell in _two_cells(*row)]
            figures = [getattr(self, name)[place] for name in _FIGURES]
            shown[f"({place + 1})"] = [*cells, *(None if np.isnan(v) else v for v in figures)]
        labels = [*(label for name in self.names for label in (name, "")), *_FIGURES.values()]
        table = Table("term", self.names, columns, 400, PAPER_DIGITS, shown, labels)
        stars = ", ".join(f"{'*' * count} p < {p:g}" for count, p in enumerate(_STARS, 1))
        legend = [f"({place}) {model}" for place, model in enumerate(self.models, 1)]
        legend.append(f"Standard errors are in parentheses. {stars}.")
        return Description("Coefficients compared", table, legend=legend)


def side_by_side(models: tuple[Any, ...]) -> Coefficients:
    titles, entries, figures = zip(*map(_entries, models), strict=True)
    names = tuple(dict.fromkeys(name for each in entries for name in each))
    table = np.array([[each.get(name, [np.nan] * 3) for name in names] for each in entries], float)
    fields = dict(
        zip(
            Coefficients._FIELDS[2:],
            (*np.moveaxis(table, 2, 0), *np.array(figures, float).T),
            strict=True,
        )
    )
    fields["n"] = np.nan_to_num(fields["n"]).astype(int)
    return Coefficients(np.zeros((), int), **fields, models=titles, names=names)


def _entries(model: Any) -> tuple[str, dict[str, Any], list[Any]]:
    """Its title; each coefficient with its error and p-value; and its figures."""
    tested: Any = model
    if isinstance(model, Robust):
        host = model._single()
        title = f"{model._labels.formula or 'least squares'}, with {host._errors.name}"
        figures = list(host._figures if host._figures is not None else [np.nan] * len(_FIGURES))
    else:
        base = base_of(model)
        title, figures = base.formula or "least squares", [base.n, np.nan, np.nan, np.nan]
        if ends_in_least_squares(model):
            tested = final_fit(model, "")
            title, figures = tested.formula or title, [getattr(tested, name) for name in _FIGURES]
        if isinstance(model, Procedure):
            title += f", by {steps_taken(model)}"
            title += ", which its tests ignore" * (onward_of(model).terms is not None)
    if tested.coef is None:
        raise ValueError(f"{steps_taken(model)} is not linear, so it has no coefficients")
    arrays = (
        getattr(tested, name, np.full(len(tested.names), np.nan))
        for name in Coefficients._FIELDS[2:5]
    )
    rows = zip(*map(to_host, arrays), strict=True)
    entries = list(zip(tested.names, rows, strict=True))
    if isinstance(tested, Procedure):
        entries = [entries[place] for place in columns_used(tested)]
    if aliased := [name for name, row in entries if np.isnan(row[0])]:
        title += f"; aliased: {listing(aliased)}"
    return title, dict(entries), [to_host(v) for v in figures]


def _two_cells(coef: float, stderr: float, p_value: float) -> tuple[str | None, str | None]:
    if np.isnan(coef):
        return None, None
    if not stderr > 0:
        return numbers.significant(coef, PAPER_DIGITS), None
    stars = "*" * sum(p_value < level for level in _STARS)
    return numbers.to_error(coef, stderr) + stars, f"({numbers.to_error(stderr, stderr)})"
