"""What a table remembers of the file that it was read from."""

from typing import TypedDict

import pandas as pd

KEY = "regx"


class Origin(TypedDict):
    """Kept in a table's `attrs`. It holds plain values, since pandas saves those as JSON."""

    file: str
    rows: int
    columns: int
    notes: list[str]  # what was left out
    marks: list[str]  # the decimal marks that the file may use
    unread: list[str]  # columns of numbers that stayed text, for a stray word or an unclear mark


def origin_of(table: pd.DataFrame) -> Origin | None:
    return table.attrs.get(KEY)  # type: ignore[no-any-return]


def name_of(table: pd.DataFrame) -> str:
    return origin["file"] if (origin := origin_of(table)) else "the table"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
