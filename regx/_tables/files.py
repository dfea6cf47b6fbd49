"""`regx.read`: a file of any kind as a pandas table."""

import math
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from regx._backend.options import choose, listing, whole
from regx._tables.cells import from_text
from regx._tables.delimited import Options, parse
from regx._tables.numbers import is_numbers, is_text, missing_code, stripped
from regx._tables.origin import KEY, Origin, identity_of
from regx._tables.tidy import tidy, without_codes
from regx._tables.workbook import sheet_text

Code = str | float
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", r"\s+": " "}
# A file's first bytes tell its kind, whatever its suffix.
_KINDS = {b"PAR1": "parquet", b"PK\x03\x04": "a workbook", b"\xd0\xcf\x11\xe0": "a workbook"}
# Each encoding must decode every byte. Only one character is judged for looking like language,
# since rare but valid UTF-8 would otherwise lose to its own mojibake.
_DETECTION: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
}
_UNUSED = {
    "text": ("sheet",),
    "a workbook": ("sep", "encoding"),
    "parquet": ("sep", "decimal", "encoding", "sheet", "header"),
}


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: int | Sequence[str] | None = None,
    missing: Code | Iterable[Code] | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook or a parquet file, as `fit` does when it is given a path.

    The options override what is found from the file. `sep` is one character, "tab" or "space",
    and `decimal` is "." or ",". `sheet` is a name, or a number from 1. `header` is the header's
    line, from 1; for a file that has none, it is the columns' names, or False for x1, x2 and so
    on. `missing` adds codes for a missing cell, and an empty list keeps NA as a level.

    Titles, totals and remarks are left out, and `table.attrs["regx"]["notes"]` lists them. A
    column of numbers with a stray word stays text, and a fit that uses it is refused.

    Examples:
        >>> regx.read(regx.example("hospital")).shape
        (17, 7)
    """
    return File(path, sep, decimal, encoding, sheet, header, missing).read()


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

    def read(self, names: Collection[str] = ()) -> pd.DataFrame:
        """`names` are columns that the table should have."""
        path, options = Path(self.path).expanduser(), self._options()
        content, file = path.read_bytes(), path.name
        kind = _KINDS.get(content[:4], "text")
        for option in _UNUSED[kind]:
            if getattr(self, option) is not None:
                raise ValueError(f"{path} is {kind}, so the option {option} does not apply")
        marks, notes = set[str](), list[str]()
        if kind == "parquet":
            table = _parquet(path, options)
        else:
            if kind == "text":
                text = _decoded(path, content, self.encoding, notes)
            else:
                options = options._replace(sep=",")
                sheet, text = sheet_text(path, self.sheet, names, options)
                file = f"sheet {sheet!r} of {file}"
            del content
            cells = parse(file, text, names, options)
            table, marks, notes = tidy(cells, names, options), cells.marks, notes + cells.notes
        if table.columns.has_duplicates:
            twice = listing(map(repr, table.columns[table.columns.duplicated()].unique()))
            raise ValueError(f"{file} has more than one column named {twice}")
        unread = [name for name in table if kind != "parquet" and _is_unread(table[name])]
        settled = options.missing == () or "NA" in (options.missing or ())
        codes = {} if settled else {name: missing_code(table[name]) for name in table}
        rows, columns = table.shape
        table.attrs[KEY] = Origin(
            file=file,
            identity=identity_of(path),
            rows=rows,
            columns=columns,
            notes=notes,
            marks=sorted(marks),
            unread=unread,
            codes={name: code for name, code in codes.items() if code},
        )
        return table

    def _options(self) -> Options:
        sep, decimal, header, missing = self.sep, self.decimal, self.header, self.missing
        if sep is not None:
            sep = _SEPARATORS.get(sep, sep)
            if not isinstance(sep, str) or len(sep.encode()) != 1 or sep in '"\r\n':
                raise ValueError(
                    f"sep is {sep!r}; it must be one ASCII character, 'tab' or 'space'"
                )
        if decimal is not None:
            choose("decimal", decimal, (".", ","))
        if header is False:
            header = ()
        elif isinstance(header, Iterable) and not isinstance(header, str):
            header = [str(name) for name in header]
        elif header is not None:
            header = whole("header, a line counted from 1,", 1 if header is True else header, 1) - 1
        if missing is None:
            return Options(sep, decimal, header, None)
        codes = (
            [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
        )
        return Options(sep, decimal, header, tuple(filter(None, (str(c).strip() for c in codes))))


def _decoded(path: Path, content: bytes, encoding: str | None, notes: list[str]) -> str:
    if encoding is not None:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"{path} cannot be read in the encoding {encoding!r}: {error}"
            ) from None
    elif (found := from_bytes(content, **_DETECTION).best()) is None:
        raise ValueError(
            f"{path} is not a workbook, parquet, or text in UTF-8, UTF-16 or Windows-1252: "
            "save it as CSV, or give the option encoding"
        )
    else:
        text = str(found)
        if found.encoding == "cp1252":  # Other code pages decode as this one too.
            notes.append("Read as Windows-1252. If letters look wrong, give the option encoding.")
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _parquet(path: Path, options: Options) -> pd.DataFrame:
    """Its columns have types and nothing stands around them, so it is like a table in memory."""
    if find_spec("pyarrow") is None:
        raise ValueError(
            f"{path} is parquet, which needs pyarrow: install regx with its extra 'parquet', "
            "or run pip install pyarrow"
        )
    try:
        table = pd.read_parquet(path, engine="pyarrow")
    except (ValueError, OSError, NotImplementedError) as error:
        raise ValueError(f"{path} cannot be read as parquet: {error}") from None
    table.attrs, table.columns = {}, [str(name) for name in table.columns]
    if table.index.name is None and table.index.equals(pd.RangeIndex(len(table))):
        table.index = pd.RangeIndex(1, len(table) + 1)
    for name in table.columns:
        if options.missing:
            table[name] = without_codes(table[name], options.missing)
        if _is_unread(table[name]):
            with suppress(ValueError):  # It is refused if a model uses it, and only then.
                if not is_text(column := from_text(table, name, is_factor=False)):
                    table[name] = column
    return table


def _is_unread(column: pd.Series) -> bool:
    return is_text(column) and is_numbers(stripped(column))
