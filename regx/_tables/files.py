"""`regx.read`: a file of any kind as a pandas table."""

import os
import threading
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from regx._tables import formats
from regx._tables.cells import from_text
from regx._tables.delimited import parse
from regx._tables.numbers import is_numbers, is_text, missing_code, stripped
from regx._tables.options import Options, checked
from regx._tables.origin import KEY, Origin, ReadWarning, identity_of
from regx._tables.spellings import SPELLINGS
from regx._tables.tidy import Tidy, distinct_headings, tidy, without_codes
from regx._tables.workbook import sheet_text

Code = str | float
_NEEDLESS_WITH_TYPES = ("sep", "decimal", "encoding", "sheet", "header", "summaries", "table")
_UNUSED = {
    "text": ("sheet",),
    "a workbook": ("sep", "encoding"),
    "parquet": _NEEDLESS_WITH_TYPES,
    "a Stata file": _NEEDLESS_WITH_TYPES,
}

# pandas saves and restores the process's warning filters in most of its conversions. Two threads
# that do so at once leave them changed, so files are parsed one at a time.
_parsing = threading.RLock()


def _renew_lock() -> None:
    """A forked child lacks the thread that may hold it."""
    global _parsing
    _parsing = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: int | Sequence[str] | None = None,
    missing: Code | Iterable[Code] | None = None,
    summaries: Literal["keep", "drop"] | Iterable[int] | None = None,
    table: int | Literal["all"] | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, parquet or a Stata file, as `fit` does with a path.

    Each option overrides what is found from the file. A column of numbers with a stray word stays
    text, and a fit that uses it is refused.

    Parameters
    ----------
    path : str or path
        Its kind is told from its first bytes. It may be compressed by gzip, bzip2 or xz.
    sep : str, optional
        One character, "tab" or "space".
    decimal : {".", ","}, optional
        It settles columns that could be read either way.
    encoding : str, optional
        A Python codec, such as "cp1250".
    sheet : str or int, optional
        A workbook's sheet: its name, or its number from 1.
    header : int, sequence of str or False, optional
        The header's line, from 1. For a file that has none, the columns' names, or False for x1, x2
        and so on.
    missing : str, float or iterable of them, optional
        More codes for a missing cell. An empty list keeps NA as a level.
    summaries : {"keep", "drop"} or iterable of int, optional
        By default a row is left out as a total or another summary only if its numbers prove it, and
        a file with a row in doubt is refused. "drop" leaves out the doubtful rows too, "keep"
        leaves out none, and a list of row numbers leaves out just those.
    table : int or "all", optional
        Which of the tables that stand one below another: a number from 1, or "all" to pool them.

    Returns
    -------
    pandas.DataFrame
        Its `attrs["regx"]["notes"]` say how it was read.

    Warns
    -----
    ReadWarning
        If anything is left out.

    Examples
    --------
    >>> regx.read(regx.example("hospital")).shape
    (17, 7)
    """
    found = File(path, sep, decimal, encoding, sheet, header, missing, summaries, table).read()
    origin = found.attrs[KEY]
    if origin["left_out"]:
        with _parsing:  # Or it would meet the filters that pandas has set for another thread.
            message = f"{origin['file']}: {' '.join(origin['left_out'])}"
            warnings.warn(message, ReadWarning, stacklevel=2)
    return found


@dataclass(frozen=True)
class File:
    """A path with the options of `read`. `fit` takes one, and helps with the formula's names."""

    path: str | os.PathLike[str]
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: int | Sequence[str] | None = None
    missing: Code | Iterable[Code] | None = None
    summaries: str | Iterable[int] | None = None
    table: int | str | None = None

    def read(self, names: Collection[str] = ()) -> pd.DataFrame:
        """`names` are columns that the table should have. It warns of nothing: a fit has notes."""
        path = Path(self.path).expanduser()
        options = checked(
            sep=self.sep,
            decimal=self.decimal,
            header=self.header,
            missing=self.missing,
            summaries=self.summaries,
            table=self.table,
        )
        content = formats.unpacked(path, path.read_bytes())
        kind = formats.kind_of(path, content)
        for option in _UNUSED[kind]:
            if getattr(self, option) is not None:
                raise ValueError(f"{path} is {kind}, so the option {option} does not apply")

        with _parsing:
            if kind in ("parquet", "a Stata file"):
                load = formats.from_parquet if kind == "parquet" else formats.from_stata
                return _with_origin(_typed(load(path, content), options), path, path.name, options)
            if kind == "text":
                file = path.name
                text, notes = formats.decoded(path, content, self.encoding)
            else:
                options = options._replace(sep=",", is_sheet=True)
                sheet, text = sheet_text(path, content, self.sheet, names, options)
                file, notes = f"sheet {sheet!r} of {path.name}", []
            del content
            found = tidy(file, parse(file, text, names, options), names, options)
            return _with_origin(found._replace(notes=notes + found.notes), path, file, options)


def _typed(table: pd.DataFrame, options: Options) -> Tidy:
    """A file whose columns have types has nothing around them, so it is like a table in memory."""
    table.attrs, table.columns = {}, distinct_headings([str(name) for name in table.columns])
    numbered = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    if numbered:
        table.index = pd.RangeIndex(1, len(table) + 1)
    for name in table.columns:
        if options.missing:
            table[name] = without_codes(table[name], options.missing)
        if is_text(table[name]) and is_numbers(stripped(table[name])):
            with suppress(ValueError):  # It is refused if a model uses it, and only then.
                if not is_text(column := from_text(table, name, is_factor=True)):
                    table[name] = column
    return Tidy(table, numbered, marks=set(), unread=[], spellings={}, notes=[], left_out=[])


def _with_origin(found: Tidy, path: Path, file: str, options: Options) -> pd.DataFrame:
    table = found.table
    settled = options.missing == () or "NA" in (options.missing or ())
    codes = {} if settled else {name: missing_code(column) for name, column in table.items()}
    table.attrs[KEY] = Origin(
        file=file,
        identity=identity_of(path),
        rows=len(table),
        columns=len(table.columns),
        notes=found.notes + found.left_out,
        left_out=found.left_out,
        numbered=found.numbered,
        marks=sorted(found.marks),
        unread=found.unread,
        codes={name: code for name, code in codes.items() if code},
    )
    if found.spellings:
        table.attrs[SPELLINGS] = found.spellings
    return table
