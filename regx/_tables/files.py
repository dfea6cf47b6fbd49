"""Delimited text files. The header is the line that holds the formula's names."""

import csv
import io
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
        cells = [cell for cell in _cells(lines[choice[0]], choice[1]) if cell]
        return (
            len(set(cells) & set(names)),
            choice[1] != " " and len(cells) > 1,
            len(cells),
            -choice[0],
        )

    at, separator = max(((i, s) for i in range(len(lines)) for s in _SEPARATORS), key=merit)
    header = _cells(lines[at], separator)
    text.seek(sum(map(len, lines[: at + 1])))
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
    return _tidy(path, table.dropna(how="all"), header)


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line[:10_000_000]
    try:
        return [
            c.strip()
            for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:  # A cell past the reader's limit: this is not the separator.
        return []


def _tidy(path: Path, table: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    table.index = pd.RangeIndex(1, len(table) + 1)
    extra = table[len(header)].notna()
    if len(table) and extra.mean() > 0.5 and table[0].is_unique:
        header = ["", *header]  # R's write.table gives its row names no heading.
    elif extra.any():
        raise ValueError(f"in {path}, data row {extra.idxmax()} has more cells than the header")
    if not header[0] and table[0].notna().all() and table[0].is_unique:
        table.index = pd.Index(table[0].to_numpy())
    named = [i for i, name in enumerate(header) if name]
    table = table[named].set_axis([header[i] for i in named], axis=1)
    if table.columns.has_duplicates:
        twice = listing(map(repr, table.columns[table.columns.duplicated()].unique()))
        raise ValueError(f"{path} has more than one column named {twice}")
    table.attrs["file"] = path.name
    return table
