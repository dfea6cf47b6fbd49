"""What a table remembers of the file that it was read from."""

from __future__ import annotations

import keyword
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

if TYPE_CHECKING:
    import pandas as pd

KEY = "regx"


class ReadWarning(UserWarning):
    """`read` left a part of a file out, such as a title, a row of totals or a remark."""


class Origin(TypedDict):
    """Kept in a table's `attrs`. It holds plain values, since pandas saves those as JSON."""

    file: str
    identity: str | None  # so that nothing is saved over it; a path would travel with the table
    rows: int
    columns: int
    notes: list[str]  # how it was read, and what was left out
    marks: list[str]  # the decimal marks that the file may use
    unread: list[str]  # columns of numbers that stayed text, for a stray word or an unclear mark
    codes: dict[str, int]  # columns with a value that looks like a code for a missing cell
    # Tables that were saved by release 0.1 lack the rest.
    left_out: NotRequired[list[str]]  # those of the notes that tell of a loss
    numbered: NotRequired[bool]  # whether the rows' labels are just their numbers in the file
    merged: NotRequired[list[str]]  # columns in which 1.1 and 1.10 can no longer be told apart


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
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def in_formula(heading: str) -> str:
    """A heading as a formula must spell it."""
    is_plain = heading.isidentifier() and not keyword.iskeyword(heading)
    return heading if is_plain else f"`{heading}`"
