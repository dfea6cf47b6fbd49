"""Codes that look like numbers. 1.1 and 1.10 are one number, but as versions they are two levels.

`read` gives such a column as numbers, and notes its cells beside the table. A model gets the
cells back, and makes numbers or levels of them as the formula says.
"""

import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from regx._tables.numbers import EXACT_BELOW, without_gaps
from regx._tables.origin import KEY

#: In `attrs`, apart from the table's origin, since a fit keeps that and must not keep these.
SPELLINGS = "regx spellings"
_SAME_CODE = r"^\+|[.,]0*$"  # 2, +2 and 2.0 are one level.


def as_codes(text: pd.Series) -> pd.Series:
    return without_gaps(text).str.replace(_SAME_CODE, "", regex=True).replace("-0", "0")


def merges_codes(text: pd.Series, numbers: pd.Series) -> bool:
    """Whether a column has fewer different numbers than it had codes."""
    first = ~text.duplicated() & numbers.notna()
    return merges(text[first].tolist(), numbers[first].to_numpy())


def merges(cells: Collection[str], numbers: Any) -> bool:
    """The same for a column's different cells, and their numbers."""
    count = len(np.unique(numbers))
    if count == len(cells):
        return False
    return count < len({re.sub(_SAME_CODE, "", cell) for cell in cells} - {"-0"})


def has_long_ids(text: pd.Series, numbers: pd.Series) -> bool:
    """Whether a column has whole numbers with more digits than a float holds."""
    long = text[(numbers.abs() >= EXACT_BELOW).to_numpy()]
    return any(re.fullmatch(r"-?[0-9]+", cell) and int(cell) != float(cell) for cell in long)


def refuse_lost_spelling(name: str, cell: Any, levels: Collection[Any]) -> None:
    """A new row's number cannot choose between the levels 1.1 and 1.10."""
    if isinstance(cell, str):
        return
    numbers = pd.to_numeric(pd.Series(list(levels), dtype=object), errors="coerce")
    alike = [level for level, number in zip(levels, numbers, strict=True) if number == cell]
    if len(alike) > 1:
        raise ValueError(
            f"column {name!r} has the number {cell}, which may be the level "
            f"{' or '.join(map(repr, alike))}: give new rows in a table with that column as text"
        )


def packed(text: pd.Series, numbers: pd.Series) -> str:
    """As one string, since pandas copies `attrs` deeply at every step, and saves them as JSON."""
    columns = numbers.index, as_codes(text).fillna(""), numbers
    return json.dumps([column.tolist() for column in columns])


def restore_spellings(table: pd.DataFrame, spellings: dict[str, str]) -> None:
    """Put the cells back, in each column whose rows still have the numbers that were read."""
    for name, saved in spellings.items():
        if KEY not in table.attrs or list(table.columns).count(name) != 1:
            continue
        if table[name].dtype.kind not in "fiu":
            continue
        cells = _cells_of(table[name], *json.loads(saved))
        origin = dict(table.attrs[KEY])
        if cells is None:
            origin["merged"] = [*origin.get("merged", ()), name]
        else:
            table[name] = cells
            origin["unread"] = [*origin["unread"], name]
        table.attrs[KEY] = origin


def _cells_of(
    column: pd.Series, labels: list[Any], cells: list[str], numbers: list[float]
) -> pd.Series | None:
    """The rows are found by their labels, or else by their places."""
    values, rows = column.to_numpy(np.float64, na_value=np.nan), pd.Index(labels)
    pairings = [rows.get_indexer(column.index)] if rows.is_unique else []
    if len(column) == len(rows):
        pairings.append(np.arange(len(rows)))
    for places in pairings:
        same = (np.array(numbers)[places] == values) & (places >= 0)
        if (same | np.isnan(values)).all():
            return pd.Series(np.array(cells, object)[places], column.index, object).where(same)
    return None
