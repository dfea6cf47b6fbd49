"""Delimited text as a table of cells. The layout is found on a sample, and pandas parses once."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import pandas as pd

from regx._tables.layout import (
    HEADER_WITHIN,
    SEPARATORS,
    Layout,
    find_layout,
    split_lines,
    width_of,
)
from regx._tables.numbers import MISSING, NO_NUMBER, marks_shown, suggests_thousands
from regx._tables.origin import counted

PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_SAMPLE = 20_000  # cells


class Options(NamedTuple):
    """Those of `regx.read`, once they are checked."""

    sep: str | None
    decimal: str | None
    header: int | Sequence[str] | None  # a line from 0, or the names for a file that has none
    missing: tuple[str, ...] | None

    @property
    def codes(self) -> tuple[str, ...]:
        """What is missing in any column."""
        return ("",) if self.missing == () else (*MISSING, *(self.missing or ()))


class Cells(NamedTuple):
    table: pd.DataFrame  # with columns numbered from 0, and one to spare
    header: list[str]
    marks: set[str]
    notes: list[str]
    lone: int  # how many of the last lines have a single cell, as a remark has


def layout_of(text: str, names: Collection[str], options: Options) -> tuple[list[str], Layout]:
    """The text's first lines, and the table's place among them."""
    at = options.header if isinstance(options.header, int) else None
    count = min((at or 0) + 2 * HEADER_WITHIN, len(text))
    lines = text.split("\n", count)[:count]
    separators = [options.sep] if options.sep else SEPARATORS
    return lines, find_layout(lines, separators, names, options.codes, at)


def parse(file: str, text: str, names: Collection[str], options: Options) -> Cells:
    if not text or text.isspace():
        raise ValueError(f"{file} is empty")
    lines, layout = layout_of(text, names, options)
    header, start, stop = _header(file, layout, options)
    separator, top = layout.separator, "".join(f"{line}\n" for line in lines[:stop])
    notes = [f"The table starts on line {start + 1}; the lines above it were left out."] * any(
        line.strip(f"{separator} \t") for line in lines[:start]
    )
    body = _body(text, top, layout, header, notes)
    try:
        table, marks = _read(body.encode(), separator, len(header) + 1, options)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        lines = body.split("\n")[1:]
        _refuse_broken_rows(file, lines, separator, width_of(header), len(header), stop)
        raise ValueError(
            f"{file} has rows with more cells than its header, or an unclosed quote. "
            f"Counting from line {stop}: {str(error).strip()}"
        ) from None
    # R's write.table gives its row names no heading. Decimal commas also make an extra cell.
    may_have_names = stop > start and (separator != "," or body.startswith('\n"'))
    if may_have_names and table[len(header)].notna().mean() > 0.5 and _is_names(table[0]):
        header = ["", *header]
        notes.append("The header is one cell short, so the first column labels the rows.")
    width = max(width_of(header), 1)
    suspect = table[width - 1].isna() | table.loc[:, width:].notna().any(axis=1)
    if suspect.any() or '"' in body:
        lines = body.removesuffix("\n").split("\n")[1:]
        if len(lines) == len(table):  # Each line is a row, so the sound ones need no second look.
            lines = [line if doubt else "" for line, doubt in zip(lines, suspect, strict=True)]
        _refuse_broken_rows(file, lines, separator, width, len(header), stop)
    return Cells(table, header, marks, notes, _lone_lines(body, separator))


def _body(text: str, top: str, layout: Layout, header: list[str], notes: list[str]) -> str:
    """The lines below `top`, each after a line end. What is not data is emptied in its place."""
    body = text[len(top) - 1 :] if top else f"\n{text}"
    # Once parsed, a row of separators would look like a row of NA, which is data.
    body = re.sub(rf'(?m)\n(?:""|[ \t{re.escape(layout.separator)}])+$', "\n", body)
    if top and layout.numbers and (repeats := body.count(f"\n{top}")):
        body = body.replace(f"\n{top}", "\n" * (top.count("\n") + 1))
        notes.append(f"Left out {counted(repeats, 'repeat')} of the header.")
    if (trailing := layout.cells - len(header)) > 1 and layout.width <= len(header):
        body = f"{body}\n".replace(layout.separator * trailing + "\n", "\n")
    return body


def _lone_lines(body: str, separator: str) -> int:
    records = (next(split_lines([x], separator))[1] for x in body[-100_000:].split("\n")[::-1])
    filled = (sum(bool(cell.strip()) for cell in cells) for cells in records)
    return sum(takewhile(lambda count: count < 2, filled))


def _header(file: str, layout: Layout, options: Options) -> tuple[list[str], int, int]:
    """The headings, the table's first line, and the first line of its data."""
    if isinstance(options.header, Sequence):
        width = layout.width
        if options.header and len(options.header) < width:
            raise ValueError(
                f"header has {counted(len(options.header), 'name')}, but {file} has {width} columns"
            )
        # No line is skipped: one that is not plainly data may be data with gaps.
        return list(options.header) or [f"x{i + 1}" for i in range(width)], 0, 0
    if layout.header:
        return layout.header.cells, layout.header.start, layout.header.stop
    if options.header is not None:
        raise ValueError(f"header is {options.header + 1}, but that line of {file} is empty")
    where = f"line {layout.data.start + 1} looks like data" if layout.data else "no line has names"
    raise ValueError(
        f"{file} has no header in its first {HEADER_WITHIN} lines: {where}. Give the option "
        "header: the header's line number, the columns' names, or False to call them x1, x2, ..."
    )


def _read(
    body: bytes, separator: str, width: int, options: Options
) -> tuple[pd.DataFrame, set[str]]:
    """The cells, and the decimal marks in use. pandas converts the columns that are plain."""

    def read(**more: Any) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                **more,
            )

    sample = read(nrows=max(_SAMPLE // width, 20), dtype=object, na_filter=False).to_numpy().T
    marks = {options.decimal} if options.decimal else marks_shown(sample)
    pointed = [i for i, cells in enumerate(sample) if any("." in cell for cell in cells)]
    decimal, unclear = "," if marks == {","} else ".", []
    if separator == "," and not options.decimal:
        decimal = "."  # Whoever separates by commas writes 25.461 for a fraction.
    elif len(marks) > 1 or (not marks and _may_group(separator, sample)):
        marks, unclear = {".", ","}, pointed  # Here 1.234 may be a thousand and more.
    gaps = {*options.codes, *NO_NUMBER}
    numeric = [all(c in gaps or c.strip("+-.,0123456789") == "" for c in cs) for cs in sample]
    table = read(
        decimal=decimal,
        dtype=dict.fromkeys(unclear, str),
        na_values={i: [*(gaps if yes else options.codes)] for i, yes in enumerate(numeric)},
        low_memory=False,  # Chunks could disagree on a column's type.
        **({"float_precision": "round_trip"} if PANDAS < (3, 1) else {}),  # Later ones do.
    )
    if decimal == "." and any(table[i].dtype.kind == "f" for i in pointed):
        marks.add(".")
    return table, marks


def _may_group(separator: str, sample: Any) -> bool:
    return separator == ";" or any(map(suggests_thousands, sample))


def _is_names(column: pd.Series) -> bool:
    cells = column.dropna()
    return bool(cells.is_unique and (cells.dtype.kind != "f" or (cells % 1 == 0).all()))


def _refuse_broken_rows(
    file: str, lines: list[str], separator: str, width: int, most: int, above: int
) -> None:
    """pandas pads a short row at its end, wherever the gap is, and lets a quote swallow rows."""
    line = above + 1
    try:
        for count, cells in split_lines(lines, separator):
            if len(cells) > most and (len(cells) > most + 1 or width_of(cells) > width):
                raise ValueError(
                    f"in {file}, line {line} has more cells than the header: {len(cells)} against "
                    f"{most}. Put quotes around each cell that holds {separator!r}"
                )
            if len(cells) < width and sum(map(bool, cells)) > 1:
                raise ValueError(
                    f"in {file}, line {line} has {len(cells)} cells where {width} are expected: "
                    "write NA for each missing cell, or remove the line"
                )
            if (
                width > 2
                and above + count > line
                and any(
                    "\n" in c and c.count(separator) == c.count("\n") * (width - 1) for c in cells
                )
            ):
                raise ValueError(
                    f"in {file}, line {line} opens a quote that takes in the rows below it"
                )
            line = above + count + 1
    except csv.Error as error:
        raise ValueError(f"in {file}, line {line} cannot be read: {error}") from None
