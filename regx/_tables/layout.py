"""Where the table is in a text: its separator, and the line of its header.

The header is the line that holds the formula's names, or else words above columns of numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from statistics import median_low
from typing import NamedTuple

from regx._tables.numbers import NO_NUMBER, SIGNS

# A comma is often a decimal mark, and a space is often padding, so those two come last.
SEPARATORS = ("\t", ";", "|", ",", " ")
HEADER_WITHIN = 100  # lines
_COLUMNS_SEEN = 100
_NUMBER = re.compile(rf"[-+\u2212<>{SIGNS} ]*[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[{SIGNS} ]*")


class Line(NamedTuple):
    start: int  # from 0
    stop: int  # A quoted cell may hold line ends.
    cells: list[str]
    kinds: str  # for each cell: n for a number, w for a word, a space if empty, or else ?

    @property
    def filled(self) -> int:
        return len(self.kinds) - self.kinds.count(" ")


class Layout(NamedTuple):
    separator: str
    header: Line | None
    data: Line | None  # the first line that is plainly data
    numbers: list[int]  # which of the first columns hold numbers
    width: int  # how many columns are in use
    cells: int  # how many a row usually has, empty ones included
    merit: tuple[int, ...]


def find_layout(
    lines: list[str],
    separators: Iterable[str],
    names: Collection[str],
    missing: Collection[str],
    at: int | None = None,
) -> Layout:
    """The best reading of a text's first lines. `at` is the header's line, if that is known."""
    codes, wanted = {c.lower() for c in (*NO_NUMBER, *missing)}, {n.casefold() for n in names}
    layouts = (_layout(list(_split(lines, s, codes, at or 0)), s, wanted, at) for s in separators)
    return max(layouts, key=lambda layout: layout.merit)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, and the number of lines up to its end."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def width_of(cells: list[str]) -> int:
    """How many there are, up to the last that is filled."""
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _split(lines: list[str], separator: str, missing: set[str], skip: int) -> Iterator[Line]:
    def kind(cell: str) -> str:
        if cell.lower() in missing or cell[0] in "([":  # Brackets hold units, not names.
            return "?" if cell else " "
        return "n" if _NUMBER.fullmatch(cell) else "w"

    start = skip
    with suppress(csv.Error):  # A cell past the reader's limit: this is not the separator.
        for count, cells in split_lines(lines[skip:], separator):
            if any(cells := [cell.strip().replace("\n", " ") for cell in cells]):
                yield Line(start, skip + count, cells, "".join(map(kind, cells[:_COLUMNS_SEEN])))
            start = skip + count


def _layout(lines: list[Line], separator: str, names: set[str], at: int | None) -> Layout:
    if not lines:
        return Layout(separator, None, None, [], 1, 1, ())
    votes = Counter[int]()
    for line in lines:  # Lines of numbers outvote a long preamble.
        votes[len(line.cells)] += 1 + 10 * line.kinds.count("n")
    width = votes.most_common(1)[0][0]
    rows = [line for line in lines if len(line.cells) == width]
    columns = zip(*(row.kinds for row in rows), strict=True)
    numbers = [i for i, kinds in enumerate(columns) if kinds.count("n") >= max(kinds.count("w"), 1)]
    usual = median_low(row.filled for row in rows)

    def over_numbers(line: Line) -> str:
        # A header that is one short may stand over the last columns, as R writes it.
        shifts = (0, 1) if len(line.cells) == width - 1 else (0,)
        return "".join(line.kinds[i - s : i - s + 1] for i in numbers for s in shifts)

    def fits(line: Line) -> bool:
        return width_of(line.cells) <= width <= len(line.cells) + 1 and line.filled > 1

    def looks(line: Line) -> tuple[int, ...]:
        words = len({c for c, kind in zip(line.cells, line.kinds, strict=False) if kind == "w"})
        words -= line.kinds.count("n")
        # A title stands above the header, and between spaces it may have as many words.
        return fits(line), min(words, width - (separator == " ")), line.start

    def named(line: Line) -> int:
        return len(names & {cell.casefold() for cell in line.cells})

    full = [row for row in rows if row.filled >= usual]
    data = next((row for row in full if numbers and "w" not in over_numbers(row)), None)
    early = [line for line in lines if line.start < HEADER_WITHIN]
    header: Line | None
    if at is not None:
        header = lines[0] if lines[0].start == at else None
    else:
        above = [line for line in early if data is None or line.start < data.start]
        worded = [x for x in above if "w" in over_numbers(x) and 2 * x.filled >= usual]
        header = max(worded, key=looks, default=None) if numbers else full[0]
        best = max(early, key=lambda x: (named(x), x is header, fits(x), x.filled), default=None)
        header = best if best and named(best) else header
    below = [line for line in lines if header and line.start > header.start][:1]
    sound = bool(header and fits(header) and all(len(x.cells) == width for x in below))
    merit = sound and bool(numbers), named(header) if header else 0, width > 1, bool(numbers), sound
    return Layout(
        separator, header, data, numbers, max(width_of(x.cells) for x in rows), width, merit
    )
