"""What a table remembers of the file that it was read from."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    import pandas as pd

KEY = "regx"


class Origin(TypedDict):
    """Kept in a table's `attrs`. It holds plain values, since pandas saves those as JSON."""

    file: str
    identity: str | None  # so that nothing is saved over it; a path would travel with the table
    rows: int
    columns: int
    notes: list[str]  # what was left out
    marks: list[str]  # the decimal marks that the file may use
    unread: list[str]  # columns of numbers that stayed text, for a stray word or an unclear mark
    codes: dict[str, int]  # columns with a value that looks like a code for a missing cell


def origin_of(table: pd.DataFrame) -> Origin | None:
    return table.attrs.get(KEY)  # type: ignore[no-any-return]


def identity_of(data: Any) -> str | None:
    """Of the file that a path names, under any of its names, or that a table was read from."""
    if not isinstance(data, str | os.PathLike):
        return getattr(data, "attrs", {}).get(KEY, {}).get("identity")  # type: ignore[no-any-return]
    if not (path := Path(data).expanduser().resolve()).exists():
        return None
    found = path.stat()  # With the name, since a deleted file's number is used again.
    return f"{found.st_dev}:{found.st_ino}:{path.name.casefold()}"


def name_of(table: pd.DataFrame) -> str:
    return origin["file"] if (origin := origin_of(table)) else "the table"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
