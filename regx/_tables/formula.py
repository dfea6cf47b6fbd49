"""From a formula and a table, or from labelled columns, to the arrays of a fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regx._backend.choice import to_host
from regx._model.labels import Labels, Rows, plain_labels
from regx._tables import parser, recipe
from regx._tables.cells import as_numbers, is_label
from regx._tables.code import factor_columns, whole_column
from regx._tables.frames import aligned, as_frame, is_numbered, is_table
from regx._tables.headings import folded, matched, typed_as
from regx._tables.origin import name_of
from regx._tables.pairing import paired, unmasked
from regx._tables.recipe import Recipe
from regx._tables.row_notes import column_notes, file_notes, losses_of, size_notes
from regx._tables.source import TableSource
from regx._tables.terms import Formula, Variable, column, columns_in
from regx._tables.tokens import quoting_headings


class Request(NamedTuple):
    """A model, once its names are matched to a table."""

    text: str | None  # the formula as it was given
    formula: Formula
    headings: dict[str, str]  # of the columns that it uses, by its own names for them
    label_columns: list[str]


def from_formula(text: str, data: Any, *, intercept: bool, **extras: Any) -> dict[str, Any]:
    """The arguments of `fit_arrays`. `extras` are the weights and the counts."""
    table = as_frame(data, parser.named_columns(text))
    return encode(table, read_formula(text, table, intercept, extras), extras)


def from_columns(X: Any, y: Any, *, intercept: bool, **extras: Any) -> dict[str, Any]:
    """The same, where X is a table, or y, the weights or the counts are pandas objects."""
    given = {"X": X, "y": y, **extras}
    index = next((value.index for value in given.values() if hasattr(value, "iloc")), None)
    if not (is_table(X) or isinstance(X, pd.Series)):
        if names := _column_names(given):
            raise ValueError(f"{names[0]!r} names a column, but X is not a table")
        for name, value in given.items():
            # A masked array goes on as it is, to be refused with the other arrays' faults.
            if value is not None and index is not None and not np.ma.is_masked(value):
                given[name] = aligned(name, value, index)
        columns = np.shape(X)[1] if np.ndim(X) == 2 else 1
        labels = replace(
            plain_labels(columns, intercept), rows=None if index is None else Rows(index)
        )
        return given | {"intercept": intercept, "labels": labels}

    table = as_frame(X.to_frame(X.name or "x1") if isinstance(X, pd.Series) else X)
    if index is not None and len(index) == len(table) and not hasattr(X, "iloc"):
        if isinstance(X, dict) and any(isinstance(c, pd.Series) for c in X.values()):
            index = table.index
        table.index = index
    if isinstance(y, str):
        name = y
        if "~" in name and name not in table.columns:
            raise TypeError("the formula comes first: fit(formula, data)")
    else:
        name = str(getattr(y, "name", None) or "y")
        if name in table.columns and table[name].equals(y):
            raise ValueError(f"X holds the response {name!r}: drop it, or call fit(X, {name!r})")
        while name in table.columns:
            name += "_"
        values = to_host(aligned("y", unmasked(y), table.index))
        if values.size != len(table):
            raise ValueError(f"y has shape {values.shape}; it must be one column")
        response = pd.Series(values.reshape(-1), table.index, name=name)
        attrs, table = table.attrs, pd.concat([table, response], axis=1)
        table.attrs = attrs
    return encode(table, all_but(name, table, intercept, extras), extras)


def read_formula(
    text: str, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]
) -> Request:
    """Where backticks are all that a refused formula lacks, the refusal shows it with them."""
    try:
        return _request(text, table, intercept, extras)
    except ValueError as error:
        if (quoted := quoting_headings(text, table.columns)) == text:
            raise
        try:
            _request(quoted, table, intercept, extras)
        except ValueError:
            raise error from None
        raise ValueError(
            f"in {text!r}, a heading that is not a plain name needs backticks. Write: {quoted}"
        ) from None


def all_but(y: str, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]) -> Request:
    """The model of `y` on every other column."""
    taken = matched(table, [y, *_column_names(extras)])
    labels = _label_columns(table, taken)
    others = [name for name in table.columns if name not in labels and name not in taken.values()]
    formula = Formula(column(y), tuple((column(name),) for name in others), intercept)
    return Request(None, formula, taken | {name: name for name in others}, labels)


def _request(text: str, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]) -> Request:
    columns, given = set(table.columns), _column_names(extras)
    formula = parser.parse(text, columns)
    named = matched(table, [*dict.fromkeys(parser.named_columns(text, columns) + given)])
    explicit = columns_in(formula.variables) + given
    labels = _label_columns(table, {name: named[name] for name in explicit})
    if parser.has_dot(text):
        taken = {named[name] for name in columns_in([formula.response, *formula.offsets]) + given}
        spelling = {heading: name for name, heading in named.items()}
        dot = [spelling.get(h, h) for h in table.columns if h not in labels and h not in taken]
        formula = parser.parse(text, columns, dot)
    headings = {name: named.get(name, name) for name in columns_in(formula.variables) + given}
    formula = formula._replace(intercept=intercept and formula.intercept)
    return Request(text, formula, headings, labels)


def encode(table: pd.DataFrame, request: Request, extras: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `fit_arrays`. X and y are in float64, and `dtype` is the table's own."""
    formula, headings = request.formula, request.headings
    if len(table) == 0:
        raise ValueError(f"{name_of(table)} has no rows")
    cells = typed_as(table, headings, factor_columns(formula.variables), formula.response.columns)
    if request.label_columns and is_numbered(table):
        label = table[request.label_columns[0]].astype(object)
        cells.index = pd.Index(label.where(label.notna(), table.index.to_numpy()))
    complete = cells.notna().all(axis=1).to_numpy()
    if not complete.any():
        raise ValueError(
            f"every row has a missing cell; column {cells.isna().sum().idxmax()!r} has the most"
        )
    index, gappy = cells.index, cells[~complete]
    cells = cells if complete.all() else cells[complete]

    response, y = _numbers([formula.response], cells, "the response")
    offsets, offset = _numbers(formula.offsets, cells, "the offset")
    terms, X = recipe.learn(formula.terms, formula.intercept, cells)
    losses = losses_of(gappy, terms.levels)
    about_columns = column_notes(table, headings, request.label_columns, terms.levels)

    def rows_by(index: pd.Index, hidden: list[str]) -> Rows:
        dropped = index[~complete]
        notes = file_notes(table, hidden) + about_columns + size_notes(table, dropped) + losses
        return Rows(index if complete.all() else index[complete], (*dropped.tolist(),), (*notes,))

    rows = rows_by(index, [])
    if request.label_columns:
        rows = replace(rows, unnamed=rows_by(table.index, request.label_columns))
    types = dict(zip(cells.columns, cells.dtypes, strict=True))
    used = set(map(folded, headings.values()))
    source = TableSource(
        table,
        complete,
        terms,
        response,
        offsets,
        offset if formula.offsets else None,
        numbers=frozenset(name for name, dtype in types.items() if dtype.kind in "fiub"),
        texts=frozenset(n for n, t in types.items() if t.kind == "O" and _holds_text(cells[n])),
        orders={n: t.categories.tolist() for n, t in types.items() if getattr(t, "ordered", False)},
        twins=frozenset(h for h in table.columns if folded(h) in used) - set(headings.values()),
        losses=tuple(losses),
    )
    for name, value in extras.items():
        if isinstance(value, str):
            extras[name] = as_numbers(value, cells[value]).to_numpy()
        elif value is not None:
            value = paired(name, value, table)
            extras[name] = value if complete.all() else value[np.flatnonzero(complete)]
    names = ("Intercept", *terms.names) if formula.intercept else terms.names
    labels = Labels(names, formula.intercept, request.text, rows, response.names[0], terms.grouping)
    floats = {dtype for dtype in types.values() if dtype.kind == "f"}
    return {
        **{"X": X, "y": y - offset, "intercept": formula.intercept, **extras},
        **{"labels": labels, "source": source},
        "dtype": "float32" if floats == {np.dtype(np.float32)} else None,
    }


def _numbers(variables: Any, cells: pd.DataFrame, role: str) -> tuple[Recipe, Any]:
    """The recipe of variables that must each be one column of numbers, and their sum."""

    def refusal(variable: Variable) -> ValueError:
        return ValueError(f"{role} {variable.text} must be one column of numbers")

    for variable in variables:
        if (name := whole_column(variable)) and cells[name].dtype.kind not in "fiub":
            raise refusal(variable)
    made, design = recipe.learn([(variable,) for variable in variables], False, cells)
    for variable, learned in made.learned.items():
        if learned.levels is not None or len(learned.names) != 1:
            raise refusal(variable)
    return made, design.sum(axis=1)


def _holds_text(cells: pd.Series) -> bool:
    """No cell is missing, and `typed` leaves no column partly text."""
    return isinstance(cells.iloc[0], str)


def _column_names(values: dict[str, Any]) -> list[str]:
    return [value for value in values.values() if isinstance(value, str)]


def _label_columns(table: pd.DataFrame, used: dict[str, str]) -> list[str]:
    headings = set(used.values())
    return [name for name in table.columns if name not in headings and is_label(table[name])]
