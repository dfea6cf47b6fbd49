"""From a formula and a table, or from labelled columns, to the arrays of a fit."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from regx._backend import ops_for
from regx._backend.choice import to_host
from regx._backend.options import listing
from regx._model.fitting import check_size
from regx._model.labels import Labels, Rows, name_rows, plain_labels
from regx._tables import terms as formulas
from regx._tables.cells import as_numbers, is_label, typed
from regx._tables.frames import (
    aligned,
    as_frame,
    has_labels,
    is_numbered,
    is_table,
    require_columns,
)
from regx._tables.origin import counted, name_of, origin_of
from regx._tables.source import TableSource, refuse_undefined

#: The response's terms, the others, and whether there is an intercept.
Parsed = tuple[list[Any], list[Any], bool]


def from_formula(formula: str, data: Any, *, intercept: bool, **extras: Any) -> dict[str, Any]:
    """The arguments of `fit_arrays`. `extras` are the weights and the counts."""
    response, explicit, _ = formulas.parse(formula, ())
    table = as_frame(data, formulas.variables(response + explicit)[0] + formulas.mentioned(formula))
    parsed, labels = _parse(formula, table, intercept, extras)
    return encode(table, *parsed, extras, labels, formula)


def terms_of(
    formula: str | None, y: str | None, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]
) -> tuple[Parsed, list[str], list[str]]:
    """The terms of a formula, or of every column but `y`; their columns; and those of labels."""
    if y is None:
        parsed, labels = _parse(formula, table, intercept, extras)
    else:
        parsed, labels = _all_but(y, table, intercept, extras)
    formula = formula and formulas.with_backticks(formula, table.columns)
    dotted = formula is None or parsed[1] != formulas.parse(formula, ())[1]
    return parsed, _used(table, *parsed[:2], extras), labels if dotted else []


def _parse(
    formula: Any, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]
) -> tuple[Parsed, list[str]]:
    """Also gives the columns that are labels."""
    formula = formulas.with_backticks(formula, table.columns)
    response, explicit, _ = formulas.parse(formula, ())
    require_columns(table, formulas.mentioned(formula))
    taken = formulas.variables(response, table.columns)[0] + _column_names(extras)
    labels = _label_columns(table, formulas.variables(response + explicit)[0] + taken)
    available = [name for name in table.columns if name not in labels and name not in taken]
    _, terms, has_one = formulas.parse(formula, available)
    return (response, terms, intercept and has_one), labels


def _all_but(
    y: str, table: pd.DataFrame, intercept: bool, extras: dict[str, Any]
) -> tuple[Parsed, list[str]]:
    taken = [y, *_column_names(extras)]
    labels = _label_columns(table, taken)
    terms = formulas.column_terms(c for c in table.columns if c not in labels and c not in taken)
    return (formulas.column_terms([y]), terms, intercept), labels


def _used(
    table: pd.DataFrame, response: list[Any], terms: list[Any], extras: dict[str, Any]
) -> list[str]:
    sides = (formulas.variables(side, table.columns)[0] for side in (response, terms))
    used = [*dict.fromkeys([*chain(*sides), *_column_names(extras)])]
    require_columns(table, used)
    return used


def from_columns(X: Any, y: Any, *, intercept: bool, **extras: Any) -> dict[str, Any]:
    """The same, where X is a table, or y, the weights or the counts are pandas objects."""
    given = {"X": X, "y": y, **extras}
    index = next((value.index for value in given.values() if hasattr(value, "iloc")), None)
    if not (is_table(X) or isinstance(X, pd.Series)):
        if names := _column_names(given):
            raise ValueError(f"{names[0]!r} names a column, but X is not a table")
        for name, value in given.items():
            given[name] = value if value is None or index is None else aligned(name, value, index)
        columns = np.shape(X)[1] if np.ndim(X) == 2 else 1
        labels = replace(
            plain_labels(columns, intercept), rows=None if index is None else Rows(index)
        )
        return given | {"intercept": intercept, "labels": labels}

    table = as_frame(X.to_frame(X.name or "x1") if isinstance(X, pd.Series) else X)
    if index is not None and len(index) == len(table) and not hasattr(X, "iloc"):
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
        values = to_host(aligned("y", y, table.index))
        if values.size != len(table):
            raise ValueError(f"y has shape {values.shape}; it must be one column")
        column = pd.Series(values.reshape(-1), table.index, name=name)
        attrs, table = table.attrs, pd.concat([table, column], axis=1)
        table.attrs = attrs
    parsed, unique = _all_but(name, table, intercept, extras)
    return encode(table, *parsed, extras, unique, None)


def encode(
    table: pd.DataFrame,
    response: list[Any],
    terms: list[Any],
    intercept: bool,
    extras: dict[str, Any],
    label_columns: list[str],
    formula: str | None,
) -> dict[str, Any]:
    needed, factors = formulas.variables(terms, table.columns)
    used = _used(table, response, terms, extras)
    if len(table) == 0:
        raise ValueError(f"{name_of(table)} has no rows")
    y_needed = formulas.variables(response, table.columns)[0]
    cells = typed(table, used, factors, y_needed)
    if label_columns and is_numbered(table):
        label = table[label_columns[0]].astype(object)
        cells.index = pd.Index(label.where(label.notna(), table.index.to_numpy()))
    complete = cells.notna().all(axis=1).to_numpy()
    if not complete.any():
        raise ValueError(
            f"every row has a missing cell; column {cells.isna().sum().idxmax()!r} has the most"
        )
    dropped, gappy = cells.index[~complete], cells[~complete]
    cells = cells if complete.all() else cells[complete]

    width = 0
    for name in used:
        if cells[name].dtype.kind not in "fiub":
            cells[name] = cells[name].astype("category").cat.remove_unused_categories()
        if cells[name].dtype.kind == "O" or name in factors:
            width += cells[name].nunique()
    check_size(ops_for({}), len(cells), width + len(terms))
    y, y_recipe = formulas.model_matrix(response, False, cells)
    if y.shape[1] != 1 or formulas.levels_of(y_recipe, used):
        raise ValueError(f"the response {response[0]} must be one column of numbers")
    X, recipe = formulas.model_matrix(terms, intercept, cells)
    names = tuple(map(formulas.heading, recipe.column_names))
    refuse_undefined(y, y_recipe.column_names, cells.index)
    refuse_undefined(X, names[intercept:], cells.index)
    if all(dtype == np.float32 for dtype in cells.dtypes if dtype.kind == "f"):
        X = X.astype(y.dtype, copy=False)

    levels = formulas.levels_of(recipe, used)
    losses = _losses(gappy, levels)
    notes = _notes(table, used, label_columns, levels, dropped) + losses
    rows = Rows(cells.index, tuple(dropped.tolist()), tuple(notes))
    ends = cells.iloc[[0, -1]]
    left = TableSource(table, complete, y_recipe, False, y_needed, set(), {}, (ends, y[[0, -1]]))
    source = TableSource(
        table,
        complete,
        recipe,
        intercept,
        needed,
        factors,
        levels,
        (ends, X[[0, -1]]),
        left,
        tuple(losses),
    )
    for name, value in extras.items():
        if isinstance(value, str):
            extras[name] = as_numbers(value, cells[value]).to_numpy()
        elif value is not None:
            value = aligned(name, value, table.index, has_labels(table))
            extras[name] = value if complete.all() else value[np.flatnonzero(complete)]
    response_name = formulas.heading(y_recipe.column_names[0])
    labels = Labels(names, intercept, formula, rows, response_name, formulas.grouping_of(recipe))
    return {"X": X, "y": y, "intercept": intercept, "labels": labels, "source": source, **extras}


def _notes(
    table: pd.DataFrame,
    used: list[str],
    label_columns: list[str],
    levels: dict[str, Any],
    dropped: pd.Index,
) -> list[str]:
    origin = origin_of(table)
    notes = list(origin["notes"]) if origin else []
    for name in label_columns:
        most = "every row" if table[name].dropna().is_unique else "most rows"
        notes.append(f"Column {name!r} differs in {most}, so it is a label, not a term.")
    notes += [
        f"Column {name!r} has the one level {seen[0]!r}, so it explains nothing."
        for name, seen in levels.items()
        if len(seen) == 1
    ]
    spellings = defaultdict[str, list[str]](list)
    for name in table.columns:
        spellings[name.casefold()].append(name)
    notes += [
        f"Columns {' and '.join(map(repr, alike))} differ only in letter case, and are kept apart."
        for alike in spellings.values()
        if len(alike) > 1 and set(alike) & set(used)
    ]
    if origin:
        size = f"{counted(origin['rows'], 'row')} and {counted(origin['columns'], 'column')}"
        changed = f" The table given has {len(table):,}." * (len(table) != origin["rows"])
        whole = " Dropped no rows for missing cells." * (len(dropped) == 0)
        notes.append(f"Read {size} from {origin['file']}.{changed}{whole}")
    if len(dropped):
        notes.append(
            f"Dropped {len(dropped):,} of {len(table):,} for missing cells: {name_rows(dropped)}."
        )
    return notes


def _losses(dropped: pd.DataFrame, levels: dict[str, Any]) -> list[str]:
    """Which columns cost the dropped rows, and the levels that only those rows had."""
    if dropped.empty:
        return []
    gaps = dropped.isna().sum().sort_values(ascending=False, kind="stable")
    worst = listing((f"{name!r} ({count:,})" for name, count in gaps[gaps > 0].items()), 5)
    notes = [f"The gaps are in {worst}."]
    for name, seen in levels.items():
        column = dropped[name].dropna()
        if lost := column[~column.isin(seen)].drop_duplicates().tolist():
            which = f"level{'s' * (len(lost) > 1)} {listing(map(repr, lost))}"
            notes.append(f"No row is left with the {which} of {name!r}.")
    return notes


def _column_names(values: dict[str, Any]) -> list[str]:
    return [value for value in values.values() if isinstance(value, str)]


def _label_columns(table: pd.DataFrame, used: list[str]) -> list[str]:
    return [name for name in table.columns if name not in used and is_label(table[name])]
