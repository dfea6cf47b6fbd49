"""What a fit says of its table: the rows that it dropped, and the columns that it set aside."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from regx._backend.options import listing
from regx._model.labels import name_rows
from regx._tables.headings import case_notes, spellings
from regx._tables.numbers import is_text
from regx._tables.origin import KEY, counted, origin_of

_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)\1""")


def column_notes(
    table: pd.DataFrame,
    headings: dict[str, str],
    label_columns: list[str],
    levels: dict[str, list[Any]],
) -> list[str]:
    notes = case_notes(headings)
    for name in label_columns:
        most = "every row" if table[name].dropna().is_unique else "most rows"
        notes.append(f"Column {name!r} differs in {most}, so it is a label, not a term.")
    notes += [
        f"Column {name!r} has the one level {seen[0]!r}, so it explains nothing."
        for name, seen in levels.items()
        if len(seen) == 1
    ]
    used = set(headings.values())
    return notes + [
        f"Columns {' and '.join(map(repr, alike))} differ only in letter case, and are kept apart."
        for alike in spellings(table.columns).values()
        if len(alike) > 1 and used.intersection(alike)
    ]


def file_notes(table: pd.DataFrame, hidden: Collection[str] = ()) -> list[str]:
    """The reader's notes. They quote no cell of the columns `hidden`."""
    origin = origin_of(table)
    return _withheld(origin["notes"], table, hidden) if origin else []


def only_columns(table: pd.DataFrame, kept: list[str]) -> pd.DataFrame:
    """A copy in which nothing is left of the other columns, also in what it says of its file."""
    slim = table[kept].copy()
    slim.columns = kept  # or else they are a view of all the headings
    if origin := origin_of(table):
        hidden = [name for name in table.columns if name not in kept]
        slim.attrs[KEY] = {
            key: _withheld(value, table, hidden) if isinstance(value, list) else value
            for key, value in origin.items()
        } | {"codes": {name: code for name, code in origin["codes"].items() if name in kept}}
    return slim


def _withheld(notes: list[str], table: pd.DataFrame, hidden: Collection[str]) -> list[str]:
    if not any(map(_QUOTED.search, notes)):
        return list(notes)
    private = {cell for name in hidden if is_text(table[name]) for cell in table[name].tolist()}

    def shown(quoted: re.Match[str]) -> str:
        return "(withheld)" if quoted[2] in private else quoted[0]

    return [_QUOTED.sub(shown, note) for note in notes]


def size_notes(table: pd.DataFrame, dropped: pd.Index) -> list[str]:
    notes = []
    if origin := origin_of(table):
        size = f"{counted(origin['rows'], 'row')} and {counted(origin['columns'], 'column')}"
        notes.append(f"Read {size} from {origin['file']}.")
        if len(table) != origin["rows"]:
            notes[0] += f" The table given has {len(table):,}."
        if len(dropped) == 0:
            notes[0] += " Dropped no rows for missing cells."
    if len(dropped):
        notes.append(
            f"Dropped {len(dropped):,} of {len(table):,} for missing cells: {name_rows(dropped)}."
        )
    return notes


def losses_of(dropped: pd.DataFrame, levels: dict[str, list[Any]]) -> list[str]:
    """Which columns cost the dropped rows, and the levels that only those rows had."""
    if dropped.empty:
        return []
    gaps = dropped.isna().sum().sort_values(ascending=False, kind="stable")
    worst = listing((f"{name!r} ({count:,})" for name, count in gaps[gaps > 0].items()), 5)
    notes = [f"The gaps are in {worst}."]
    for name, seen in levels.items():
        column = dropped[name].dropna()
        if lost := column[~column.isin(seen)].drop_duplicates().tolist():
            noun = "levels" if len(lost) > 1 else "level"
            notes.append(f"No row is left with the {noun} {listing(map(repr, lost))} of {name!r}.")
    return notes
