"""Matching the names in a formula to a table's headings, in another letter case if need be."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from regx._tables.cells import typed
from regx._tables.frames import require_columns


def matched(
    table: pd.DataFrame, names: Collection[str], barred: Collection[str] = ()
) -> dict[str, str]:
    """Each name's heading: itself, or else the only one that differs just in letter case.

    A heading that is `barred`, or is itself among the names, is known to be another column.
    """
    headings = set(table.columns)
    found = {name: name for name in names}
    if absent := [name for name in names if name not in headings]:
        alike = spellings(headings)
        for name in absent:
            others = alike.get(folded(name), [])
            if len(others) == 1 and others[0] not in barred and others[0] not in found.values():
                found[name] = others[0]
            else:
                require_columns(table, [name])
    return found


def typed_as(
    table: pd.DataFrame,
    headings: Mapping[str, str],
    factors: Mapping[str, bool],
    response: Collection[str] = (),
) -> pd.DataFrame:
    """The typed cells of the matched columns, under the formula's names for them."""
    factors = {headings[name]: whole for name, whole in factors.items() if name in headings}
    response = {headings[name] for name in response if name in headings}
    cells = typed(table, list(headings.values()), factors, response)
    cells.columns = list(headings)
    return cells


def case_notes(headings: Mapping[str, str]) -> list[str]:
    return [
        f"Took column {heading!r} for {name!r}, which differs only in letter case."
        for name, heading in headings.items()
        if name != heading
    ]


def spellings(headings: Iterable[str]) -> dict[str, list[str]]:
    """The headings, grouped where they differ only in letter case."""
    alike = defaultdict(list)
    for heading in headings:
        alike[folded(heading)].append(heading)
    return alike


def folded(name: str) -> str:
    # Python itself reads the micro sign in a name as a Greek mu.
    return unicodedata.normalize("NFKC", name).casefold()
