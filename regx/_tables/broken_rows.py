"""Rows that pandas would misread: it pads a short one at its end, and lets a quote swallow some."""

import csv

from regx._tables.layout import Layout, Line, classified, split_lines, width_of


def refuse_broken_rows(
    file: str, lines: list[str], layout: Layout, width: int, most: int, above: int
) -> None:
    """A row needs `width` cells, and the header has `most`. `above` lines precede `lines`."""
    separator, start = layout.separator, 0
    try:
        for stop, cells in split_lines(lines, separator):
            where = f"in {file}, line {above + start + 1}"
            if stop - start > 1 and _are_rows(lines[start:stop], layout):
                raise ValueError(
                    f"{where} opens a quote that takes in the rows below it: remove that quote, "
                    'or write a cell that is just a quote as """"'
                )
            has_extra = width > 0 and width_of(cells) > width
            if len(cells) > most + 1 or (len(cells) > most and has_extra):
                raise ValueError(
                    f"{where} has more cells than the header: {len(cells)} against {most}. "
                    f"Put quotes around each cell that holds {separator!r}"
                )
            if len(cells) < width and sum(map(bool, cells)) > 1:
                raise ValueError(
                    f"{where} has {len(cells)} cells where {width} are expected: "
                    "write NA for each missing cell, or remove the line"
                )
            start = stop
    except csv.Error as error:
        raise ValueError(f"in {file}, line {above + start + 1} cannot be read: {error}") from None


def _are_rows(lines: list[str], layout: Layout) -> bool:
    """Whether, if quotes were plain characters, a record's first line and another would be rows."""
    plain = [line.replace('"', "0") for line in lines]  # A digit suits a column of any kind.
    rows = [x.start for x in classified(plain, layout.separator, ()) if _is_row(x, layout)]
    return len(rows) > 1 and rows[0] == 0


def _is_row(line: Line, layout: Layout) -> bool:
    if not layout.numbers:
        return len(line.cells) == layout.cells > 2
    kinds = line.over(layout.numbers)
    return len(line.cells) >= max(layout.width, 2) and kinds.count("n") > kinds.count("w")
