"""From a file's cells to its data: numbers as numbers, and nothing that stands around the table."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from regx._backend.options import listing
from regx._tables.cells import is_label
from regx._tables.delimited import Cells, Options
from regx._tables.footer import find_footer
from regx._tables.numbers import is_numbers, is_text, stripped, to_numbers
from regx._tables.origin import counted
from regx._tables.totals import find_totals


def tidy(cells: Cells, names: Collection[str], options: Options) -> pd.DataFrame:
    """The rows of data, labelled from 1. What is left out is added to the cells' notes."""
    table, header, marks, notes, lone = cells
    for i in [i for i, column in table.items() if is_text(column)]:
        if pd.api.types.infer_dtype(table[i]) != "boolean":
            text = table[i].astype(str).str.strip()
            table[i] = text.mask(table[i].isna() | text.isin(options.codes))
    table = _without_repeats(table, header, notes)
    table = _without_margins(table, header, names, notes)
    rows = len(table)
    while len(table) > max(rows - lone, 0) and (remark := _remark(table)):
        notes.append(f"Left out the line {remark!r} below the data, as a remark.")
        table = table.iloc[:-1]

    table = _with_numbers(table, marks, options)
    totals = find_totals(table)
    if totals := totals | find_footer(table, totals):
        places = listing(
            f"{i + 1}{f' ({word!r})' * bool(word)}" for i, word in sorted(totals.items())
        )
        notes.append(
            f"Left out {counted(len(totals), 'row')} of totals or other summaries: "
            f"number {places} below the header."
        )
        table = _with_numbers(table.drop(table.index[list(totals)]), marks, options)

    table.index = pd.RangeIndex(1, len(table) + 1)
    if table.shape[1] and not header[first := table.columns[0]]:
        labels = table.pop(first)
        if labels.notna().all() and (labels.is_unique or is_label(labels)):
            table.index = pd.Index(labels.to_numpy())
        else:
            notes.append(f"Left out column {first + 1} of the file, which has no heading.")
    table.columns = [header[i] for i in table.columns]
    return table


def without_codes(column: pd.Series, codes: Collection[str]) -> pd.Series:
    """With NaN for the user's codes. -999 is the same code as -999.0."""
    if column.dtype.kind in "fiu":
        codes = pd.to_numeric(pd.Series([c.replace(",", ".") for c in codes]), errors="coerce")
    found = column.isin(codes)
    return column.mask(found) if found.any() else column


def _without_repeats(table: pd.DataFrame, header: list[str], notes: list[str]) -> pd.DataFrame:
    again = table
    for i, name in enumerate(header):
        if name and not again.empty:
            if is_text(again[i]):  # Files that were joined keep their byte order marks.
                same = again[i].astype(str).str.strip('\ufeff"').str.lower() == name.lower()
            else:
                same = again[i] == pd.to_numeric(name, errors="coerce")
            again = again[same]
    if again.empty or sum(map(bool, header)) < 2:
        return table
    notes.append(f"Left out {counted(len(again), 'repeat')} of the header.")
    return table.drop(again.index)


def _without_margins(
    table: pd.DataFrame, header: list[str], names: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """The columns that have a heading, after that of the row names if there is one."""
    kept = list[int]()
    for i, name in enumerate(header):
        if name:
            kept.append(i)
            continue
        if (filled := table[i].notna().any()) and not kept:
            kept.append(i)
        elif filled:
            notes.append(f"Left out column {i + 1} of the file, which has no heading.")
        beyond = [h for h in header[i:] if h]
        if any(header[:i]) and beyond and not set(beyond) & (set(names) - set(header[:i])):
            lower = table.iloc[len(table) // 2 :, i:]
            if len(lower) and lower.isna().all(axis=None):
                notes.append(f"Left out a side table, headed {listing(map(repr, beyond))}.")
                break
    if (aside := table.drop(columns=kept).notna().any(axis=1)).any():
        table = table[~aside | table[kept].notna().any(axis=1)]
    return table[kept]


def _remark(table: pd.DataFrame) -> str | None:
    """The last row's text, if it is alone in the first column."""
    first = table.iat[-1, 0]
    if not isinstance(first, str) or table.shape[1] < 2 or table.iloc[-1, 1:].notna().any():
        return None
    is_data = re.fullmatch(r"[-+.,\d\s]+", first) or (table.iloc[:, 0] == first).sum() > 1
    return None if is_data else first


def _with_numbers(table: pd.DataFrame, marks: set[str], options: Options) -> pd.DataFrame:
    columns = {}
    for i, column in table.items():
        if column.dtype == object:
            column = column.infer_objects()
        if is_text(column) and is_numbers(text := stripped(column)):
            with suppress(ValueError):  # It is refused if a model uses it, and only then.
                column = to_numbers("", text, marks)
        if options.missing:
            column = without_codes(column, options.missing)
        # A total or a remark makes floats of whole numbers, which would show in labels and levels.
        if column.dtype.kind == "f" and all(map(_is_whole, (column.iloc[:20], column))):
            column = column.astype(np.int64)
        columns[i] = column
    return pd.DataFrame(columns, index=table.index, copy=False)


def _is_whole(column: pd.Series) -> bool:
    values = column.to_numpy()
    return bool(((np.rint(values) == values) & (abs(values) < 2**53)).all())
