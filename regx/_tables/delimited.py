"""Delimited text as a table of cells. The layout is found on its first lines."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pandas as pd

from regx._backend.options import listing
from regx._tables.broken_rows import refuse_broken_rows
from regx._tables.columns import read_columns
from regx._tables.layout import HEADER_WITHIN, SEPARATORS, Layout, find_layout, width_of
from regx._tables.options import Options
from regx._tables.origin import counted
from regx._tables.remarks import without_remarks
from regx._tables.stacked import Start, has_same_headings, later_tables

_FEWEST_ROWS = 3  # for the lines above a header to be a table, and not a list of settings


class Cells(NamedTuple):
    table: pd.DataFrame  # with columns numbered from 0, and one to spare
    header: list[str]
    marks: set[str]
    notes: list[str]
    left_out: list[str]


class _Parts(NamedTuple):
    """A text, split where its rows begin."""

    layout: Layout
    header: list[str]
    top: str  # the lines above the rows
    body: str  # the rows, each after a line end. What is not data is emptied in its place.
    left_out: list[str]


def layout_of(text: str, names: Collection[str], options: Options) -> tuple[list[str], Layout]:
    """The text's first lines, and the table's place among them."""
    at = options.header if isinstance(options.header, int) else None
    count = (at or 0) + 2 * HEADER_WITHIN
    lines = text[: _end_of_line(text, count)].split("\n")[:count]
    separators = [options.sep] if options.sep else SEPARATORS
    return lines, find_layout(lines, separators, names, options.codes, at)


def parse(file: str, text: str, names: Collection[str], options: Options) -> Cells:
    if not text or text.isspace():
        raise ValueError(f"{file} is empty")
    layout, header, top, body, left_out = _chosen_table(file, text, names, options)
    separator, above = layout.separator, top.count("\n")
    if top and layout.numbers and (repeats := body.count(f"\n{top}")):
        body = body.replace(f"\n{top}", "\n" * (above + 1))
        left_out.append(f"Left out {counted(repeats, 'repeat')} of the header.")
    body, remarks = without_remarks(body, layout, options.codes)
    if remarks:
        lines_left = counted(len(remarks), "line")
        left_out.append(f"Left out {lines_left} below the data: {listing(map(repr, remarks), 3)}.")
    if (trailing := layout.cells - len(header)) > 1 and layout.width <= len(header):
        body = f"{body}\n".replace(separator * trailing + "\n", "\n")

    def check(lines: list[str], width: int) -> None:
        refuse_broken_rows(file, lines, layout, width, len(header), above)

    # pandas refuses a row with too many cells, but of the first it only warns.
    first = re.search(r'(?:"[^"]*"|[^\n])+', body)
    check(body[1 : first.end()].split("\n") if first else [], width=0)
    try:
        table, marks = read_columns(body.encode(), separator, len(header) + 1, options)
    except pd.errors.ParserError as error:
        check(body.split("\n")[1:], width_of(header))
        raise ValueError(
            f"{file} has rows with more cells than its header, or an unclosed quote. "
            f"Counting from line {above}: {str(error).strip()}"
        ) from None

    notes = []
    # R's write.table gives its row names no heading. Decimal commas also make an extra cell.
    may_have_names = bool(top) and (separator != "," or body.startswith('\n"'))
    if may_have_names and table[len(header)].notna().mean() > 0.5 and _is_names(table[0]):
        header = ["", *header]
        notes.append("The header is one cell short, so the first column labels the rows.")
    width = max(width_of(header), 1)
    suspect = table[width - 1].isna() | table.loc[:, width:].notna().any(axis=1)
    if suspect.any() or '"' in body:
        lines = body.rstrip("\n").split("\n")[1:]
        if len(lines) == len(table):  # Each line is a row, so the sound ones need no second look.
            lines = [line if doubt else "" for line, doubt in zip(lines, suspect, strict=True)]
        check(lines, width)
    return Cells(table, header, marks, notes, left_out)


def _end_of_line(text: str, count: int) -> int:
    """The offset after the first `count` lines."""
    end = 0
    for _ in range(min(count, len(text))):
        end = text.find("\n", end) + 1 or len(text)
    return end


def _split(file: str, text: str, names: Collection[str], options: Options) -> _Parts:
    lines, layout = layout_of(text, names, options)
    header, start, stop = _header(file, layout, options)
    separator, left_out = layout.separator, []
    if any(line.strip(f"{separator} \t") for line in lines[:start]):
        left_out.append(f"The table starts on line {start + 1}; the lines above it were left out.")
    if stop and layout.units:
        stop = layout.units[-1].stop
        cells = listing(repr(cell) for line in layout.units for cell in line.cells if cell)
        left_out.append(f"Left out {cells} under the headings, as units or the like.")
    top = "".join(f"{line}\n" for line in lines[:stop])
    body = text[len(top) - 1 :] if top else f"\n{text}"
    # Once parsed, a row of separators would look like a row of NA, which is data.
    body = re.sub(
        rf'(?m)\n(?=[" \t{re.escape(separator)}])(?:""|[ \t{re.escape(separator)}])+$', "\n", body
    )
    return _Parts(layout, header, top, body, left_out)


def _header(file: str, layout: Layout, options: Options) -> tuple[list[str], int, int]:
    """The headings, the table's first line, and the line after the headings."""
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


def _chosen_table(file: str, text: str, names: Collection[str], options: Options) -> _Parts:
    """The only table, or what the option `table` asks for."""
    first = _split(file, text, names, options)
    options = options._replace(sep=first.layout.separator)
    if options.header is None and (upper := _header_above(first, options)) is not None:
        earlier = _split(file, text, (), options._replace(header=upper))
        if later_tables(earlier.body, earlier.layout, earlier.top, options.codes):
            first = earlier
    later = later_tables(first.body, first.layout, first.top, options.codes) if first.top else []
    count, chosen = len(later) + 1, options.table
    if isinstance(chosen, int) and chosen > count:
        raise ValueError(f"table is {chosen}, but {file} has {counted(count, 'table')}")
    if not later:
        return first

    above = first.top.count("\n") - 1
    first_lines = [above + first.body.count("\n", 0, start.offset) for start in later]
    assert first.layout.header is not None
    can_pool = all(has_same_headings(start.header, first.layout.header) for start in later)
    if chosen is None or (chosen == "all" and not can_pool):
        others = listing(line + 1 for line in first_lines)
        pooling = ", or 'all' to pool them" if can_pool else ", since their headings differ"
        raise ValueError(
            f"{file} has {count} tables, one below another; a new one starts on line {others}. "
            f"Give the option table (--table): a number from 1 to {count}{pooling}"
        )
    if isinstance(chosen, str):
        note = f"Pooled {count} tables, and left out their titles and the later headers."
        return first._replace(body=_pooled(first, later), left_out=[*first.left_out, note])

    ends = [*(start.offset for start in later), len(first.body)]
    note = f"Read table {chosen} of the {count} in the file, and left out the rest."
    if chosen == 1:
        return first._replace(body=first.body[: ends[0]], left_out=[*first.left_out, note])
    start, line = later[chosen - 2], first_lines[chosen - 2]
    own = "\n" * line + first.body[start.offset : ends[chosen - 1]]  # Lines keep their numbers.
    parts = _split(file, own, names, options._replace(header=line + start.header.start))
    return parts._replace(left_out=[*parts.left_out, note])


def _header_above(parts: _Parts, options: Options) -> int | None:
    """The line of a smaller table's header, among those above the header that was found."""
    if parts.layout.header is None or parts.layout.header.start <= _FEWEST_ROWS:
        return None
    lines = parts.top.split("\n")[: parts.layout.header.start]
    upper = find_layout(lines, [parts.layout.separator], (), options.codes)
    rows = [row for row in upper.rows if row.kinds.count("n") > 1 and len(row.cells) == upper.cells]
    if upper.header is None or len(rows) < _FEWEST_ROWS or len(upper.numbers) < 2:
        return None
    return upper.header.start


def _pooled(first: _Parts, later: list[Start]) -> str:
    """The rows of all the tables."""
    pieces, end = [], 0
    for start in later:
        heading = "\n".join(first.body[start.offset :].split("\n", start.header.stop)[:-1])
        pieces += [first.body[end : start.offset], "\n" * heading.count("\n")]
        end = start.offset + len(heading)
    body = "".join([*pieces, first.body[end:]])
    for line in first.layout.units:
        units = first.top.split("\n")[line.start]
        body = body.replace(f"\n{units}\n", "\n\n")
    return body


def _is_names(column: pd.Series) -> bool:
    cells = column.dropna()
    return bool(cells.is_unique and (cells.dtype.kind != "f" or (cells % 1 == 0).all()))
