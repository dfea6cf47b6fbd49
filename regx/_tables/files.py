"""Delimited text files. The header is the line that holds the formula's names."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from regx._backend.options import listing

MISSING = ("", "NA", "N/A", "#N/A", "NaN", "nan", "n/a")
PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 100  # lines
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def read_file(path: Path, names: Collection[str]) -> pd.DataFrame:
    """The file's rows, labelled from 1. `names` are columns that it should have."""
    decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise ValueError(
            f"{path} is not a text file in UTF-8, UTF-16 or Windows-1252: save it as CSV"
        )
    text = io.StringIO(str(decoded).lstrip("\ufeff"), newline=None)
    lines = list(islice(text, _HEADER_WITHIN))
    if not any(line.strip() for line in lines):
        raise ValueError(f"{path} is empty")

    def merit(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        cells = _cells(lines[choice[0]], choice[1])
        return (
            len(set(cells) & set(names)),
            choice[1] != " " and sum(map(bool, cells)) > 1,
            _width(cells),
            -choice[0],
        )

    at, separator = max(((i, s) for i in range(len(lines)) for s in _SEPARATORS), key=merit)
    header = _cells(lines[at], separator)
    start = text.seek(sum(map(len, lines[: at + 1])))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            table = pd.read_csv(
                text,
                sep=r"\s+" if separator == " " else separator,
                names=range(len(header) + 1),  # One to spare, for a trailing separator.
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=MISSING,
                low_memory=False,
                # Where semicolons separate, 1.234 may be a thousand and more.
                dtype=str if separator == ";" else None,
                **({"float_precision": "round_trip"} if PANDAS < (3, 1) else {}),  # Later ones do.
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise ValueError(
            f"{path} has rows with more cells than its header on line {at + 1}, or an unclosed "
            f"quote. Counting from the line after the header: {str(error).strip()}"
        ) from None
    body = text.getvalue()[start:].rstrip("\n")
    # R's write.table gives its row names no heading. Decimal commas also make an extra cell.
    may_have_names = separator != "," or body.startswith('"')
    if may_have_names and table[len(header)].notna().mean() > 0.5 and table[0].is_unique:
        header = ["", *header]
    width = max(_width(header), 1)
    if table[width - 1].isna().any() or len(table) <= body.count("\n"):
        _refuse_broken_rows(path, body, separator, width, at + 1)
    notes = [f"The header is on line {at + 1}; the lines above it were left out."] * (at > 0)
    return _tidy(path, table.dropna(how="all"), header, notes)


def _width(cells: list[str]) -> int:
    """How many there are, up to the last that is filled."""
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _refuse_broken_rows(path: Path, body: str, separator: str, width: int, above: int) -> None:
    """pandas pads a short row at its end, wherever the gap is, and lets a quote swallow rows."""
    lines = (" ".join(x.split()) if separator == " " else x for x in body.split("\n"))
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=separator, skipinitialspace=True)
    line = above + 1
    try:
        for cells in reader:
            where, line = f"in {path}, line {line}", above + reader.line_num + 1
            if len(cells) < width and sum(map(bool, cells)) > 1:
                raise ValueError(
                    f"{where} has {len(cells)} cells where {width} are expected: write NA for "
                    "each missing cell, or remove the line"
                )
            if width > 2 and any(
                "\n" in cell and cell.count(separator) == cell.count("\n") * (width - 1)
                for cell in cells
            ):
                raise ValueError(f"{where} opens a quote that takes in the rows below it")
    except csv.Error as error:
        raise ValueError(f"in {path}, line {line} cannot be read: {error}") from None


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line[:10_000_000]
    try:
        return [
            c.strip()
            for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:  # A cell past the reader's limit: this is not the separator.
        return []


def _tidy(path: Path, table: pd.DataFrame, header: list[str], notes: list[str]) -> pd.DataFrame:
    named = [i for i, name in enumerate(header) if name]
    if not any(table[i].dtype.kind in "fiub" for i in named):  # The header may come again.
        again = table
        for i in named:
            again = again[again[i].astype(str).str.strip() == header[i]]
        table = table.drop(again.index)
    while len(table) and (footer := _footer(table, len(named))):
        notes.append(f"Left out the line {footer!r} below the data, as a total or a remark.")
        table = table.iloc[:-1]
    table.index = pd.RangeIndex(1, len(table) + 1)
    if len(header) in table and (extra := table[len(header)].notna()).any():
        raise ValueError(f"in {path}, data row {extra.idxmax()} has more cells than the header")
    for i in (i for i, name in enumerate(header) if not name and table[i].notna().any()):
        if i == 0 and table[0].notna().all() and table[0].is_unique:
            table.index = pd.Index(table[0].to_numpy())
        else:
            notes.append(f"Left out column {i + 1} of the file, which has no heading.")
    table = table[named].set_axis([header[i] for i in named], axis=1)
    if table.columns.has_duplicates:
        twice = listing(map(repr, table.columns[table.columns.duplicated()].unique()))
        raise ValueError(f"{path} has more than one column named {twice}")
    table.attrs.update(file=path.name, notes=notes)
    return table


def _footer(table: pd.DataFrame, width: int) -> str | None:
    """How the last row starts, if it is a total, or a remark alone in the first column."""
    cells = table.iloc[-1].dropna()
    column, first = cells.index[0], cells.iloc[0]
    if not isinstance(first, str) or width < 2 or (table[column] == first).sum() > 1:
        return None
    is_remark = len(cells) == 1 and column == 0 and not re.fullmatch(r"[-+.,\d\s]+", first)
    return first if is_remark or _SUMMARY.fullmatch(first.strip()) else None
