"""From a file's cells to its data: numbers as numbers, and nothing that stands around the table."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from regx._backend.options import listing
from regx._tables.cells import is_label
from regx._tables.delimited import Cells
from regx._tables.layout import YEAR
from regx._tables.numbers import EXACT_BELOW, is_numbers, is_text, to_numbers, without_gaps
from regx._tables.options import Options
from regx._tables.origin import counted
from regx._tables.spellings import has_long_ids, merges_codes, packed
from regx._tables.totals import find_summaries

_SIDE_TABLE = 0.2  # of the rows, at most
_FAR = 3  # times the range of a column's other values
_FEWEST_ROWS = 4  # to have such a range
_MOST_NAMED = 12  # rows in a message
_TEXT = pd.StringDtype()  # that of the cells that are still to be judged


class Tidy(NamedTuple):
    """A table, and what its `Origin` needs to know."""

    table: pd.DataFrame
    numbered: bool
    marks: set[str]
    unread: list[str]
    spellings: dict[str, str]
    notes: list[str]
    left_out: list[str]


def tidy(file: str, cells: Cells, names: Collection[str], options: Options) -> Tidy:
    """The rows of data, under their numbers in the file."""
    header, marks, left_out = cells.header, cells.marks, list(cells.left_out)
    text = _without_repeats(cells.table, header, left_out)
    text = _without_margins(text, header, names, left_out)
    text.index = pd.RangeIndex(1, len(text) + 1)

    table = _with_numbers(text, marks, options)
    has_labels = bool(table.shape[1]) and not header[table.columns[0]]
    if rows := _summaries(file, table, has_labels, options):
        count = counted(len(rows), "row")
        left_out.append(f"Left out {count} of totals or other summaries: {_named(table, rows)}.")
        text = text.drop(rows)
        table = _with_numbers(text, marks, options)

    numbered = True
    if has_labels:
        labels = table.pop(first := table.columns[0])
        if labels.notna().all() and (labels.is_unique or is_label(labels)):
            table.index, numbered = pd.Index(labels.to_numpy()), False
        else:
            left_out.append(f"Left out column {first + 1} of the file, which has no heading.")

    places = list(table.columns)
    table.columns = distinct_headings([header[i] for i in places], places)
    unread, spellings = [], {}
    for place, (name, column) in zip(places, table.items(), strict=True):
        if is_text(column) and is_numbers(column.astype("string")):
            unread.append(name)
        elif column.dtype.kind in "fi" and text[place].dtype == _TEXT:
            spelled = text[place].set_axis(table.index)
            if merges_codes(spelled, column):
                spellings[name] = packed(spelled, column)
    return Tidy(table, numbered, marks, unread, spellings, cells.notes, left_out)


def distinct_headings(headings: list[str], places: list[int] | None = None) -> list[str]:
    """A heading that comes twice gets its column's number, so that no model takes the wrong one."""
    times = Counter(headings)
    return [
        f"{heading} (column {place + 1})" if times[heading] > 1 else heading
        for place, heading in zip(places or range(len(headings)), headings, strict=True)
    ]


def without_codes(column: pd.Series, codes: Collection[str]) -> pd.Series:
    """With NaN for the user's codes. -999 is the same code as -999.0."""
    if column.dtype.kind in "fiu":
        codes = pd.to_numeric(pd.Series([c.replace(",", ".") for c in codes]), errors="coerce")
    found = column.isin(codes)
    return column.mask(found) if found.any() else column


def _summaries(file: str, table: pd.DataFrame, has_labels: bool, options: Options) -> list[int]:
    """The numbers of the rows to leave out."""
    if options.summaries == "keep":
        return []
    if isinstance(options.summaries, tuple):
        if beyond := [row for row in options.summaries if row > len(table)]:
            raise ValueError(f"summaries has row {beyond[0]}, but {file} has {len(table):,} rows")
        return sorted(set(options.summaries))
    if has_labels and not is_text(table.iloc[:, 0]):  # Row numbers are never summed.
        table = table.iloc[:, 1:]
    proven, doubtful = ([i + 1 for i in rows] for rows in find_summaries(table))
    what = "a total or another summary, but the numbers do not prove it"
    if 1 not in proven + doubtful and _starts_with_heading(table):
        what = "a second line of the header" + (", or a summary" if doubtful else "")
        doubtful = [1, *doubtful]
    if doubtful and options.summaries is None:
        raise ValueError(
            f"in {file}, {_named(table, doubtful)} may be data, or {what}. Give the option "
            "summaries (--summaries): 'drop' to leave out such rows, 'keep' to keep every row, "
            "or the numbers of the rows to leave out"
        )
    return sorted(proven + doubtful)


def _starts_with_heading(table: pd.DataFrame) -> bool:
    """Whether the first row has years, or no label, above numbers that are nothing like its own."""
    if len(table) <= _FEWEST_ROWS:
        return False
    columns = [c for _, c in table.items() if c.dtype.kind in "fiu" and pd.notna(c.iat[0])]
    years = [YEAR.fullmatch(f"{column.iat[0]:g}") for column in columns]
    labels = (column for _, column in table.items() if is_text(column))
    unlabelled = any(pd.isna(c.iat[0]) and c.iloc[1:].notna().all() for c in labels)
    if all(years) and (unlabelled or len(columns) > 1):
        return any(map(_starts_far_off, columns))
    return unlabelled and len(columns) > 1 and all(map(_starts_far_off, columns))


def _starts_far_off(column: pd.Series) -> bool:
    first, low, high = map(float, (column.iat[0], column.iloc[1:].min(), column.iloc[1:].max()))
    return max(low - first, first - high) > _FAR * (high - low)


def _named(table: pd.DataFrame, rows: list[int]) -> str:
    """Rows by their numbers, each with its first word."""

    def name(row: int) -> str:
        word = next((cell for cell in table.loc[row] if isinstance(cell, str)), None)
        return f"{row} ({word!r})" if word else str(row)

    shown = [name(row) for row in rows[:_MOST_NAMED]] + rows[_MOST_NAMED:]
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(shown, _MOST_NAMED)} below the header"


def _without_repeats(table: pd.DataFrame, header: list[str], left_out: list[str]) -> pd.DataFrame:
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
    left_out.append(f"Left out {counted(len(again), 'repeat')} of the header.")
    return table.drop(again.index)


def _without_margins(
    table: pd.DataFrame, header: list[str], names: Collection[str], left_out: list[str]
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
            left_out.append(f"Left out column {i + 1} of the file, which has no heading.")
        if _starts_side_table(table, header, i, names):
            beyond = listing(repr(heading) for heading in header[i:] if heading)
            left_out.append(f"Left out a side table, headed {beyond}.")
            break
    if (aside := table.drop(columns=kept).notna().any(axis=1)).any():
        table = table[~aside | table[kept].notna().any(axis=1)]
    return table[kept]


def _starts_side_table(
    table: pd.DataFrame, header: list[str], gap: int, names: Collection[str]
) -> bool:
    """A few rows beyond a column with no heading, with labels of their own or the same headings."""
    before, beyond = set(header[:gap]) - {""}, set(header[gap:]) - {""}
    if not before or not beyond or (beyond - before) & set(names):
        return False
    lower = table.iloc[int(_SIDE_TABLE * len(table)) :, gap:]
    is_apart = table[gap].notna().any() or beyond <= before
    return bool(is_apart and len(lower) and lower.isna().all(axis=None))


def _with_numbers(table: pd.DataFrame, marks: set[str], options: Options) -> pd.DataFrame:
    columns = {}
    for i, column in table.items():
        if column.dtype == _TEXT:
            column = _from_text(column, marks)
        elif column.dtype == object:
            column = column.infer_objects()
        if options.missing:
            column = without_codes(column, options.missing)
        # A total or a remark makes floats of whole numbers, which would show in labels and levels.
        if column.dtype.kind == "f" and all(map(_is_whole, (column.iloc[:20], column))):
            column = column.astype(np.int64)
        columns[i] = column
    return pd.DataFrame(columns, index=table.index, copy=False)


def _from_text(text: pd.Series, marks: set[str]) -> pd.Series:
    """Numbers where nothing is lost by that, and otherwise pandas' usual type for text."""
    if is_numbers(text):
        with suppress(ValueError):  # It is refused if a model uses it, and only then.
            numbers = to_numbers("", text, marks)
            if not has_long_ids(text, numbers):
                return numbers
            text = without_gaps(text)
            if (
                not text.hasnans
                and (exact := pd.to_numeric(text.astype(object))).dtype.kind in "iu"
            ):
                return exact
    return text.astype(str).mask(text.isna())


def _is_whole(column: pd.Series) -> bool:
    values = column.to_numpy()
    return bool(((np.rint(values) == values) & (abs(values) < EXACT_BELOW)).all())
