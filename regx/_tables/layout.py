"""Where the table is in a text: its separator, and the line of its header.

The header is the line that holds the formula's names, or else words above columns of numbers.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import median_low
from typing import NamedTuple

from regx._tables.numbers import NO_NUMBER, SIGNS

# A comma is often a decimal mark, and a space is often padding, so those two come last.
SEPARATORS = ("\t", ";", "|", ",", " ")
HEADER_WITHIN = 100  # lines
YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_COLUMNS_SEEN = 100
_NUMBER = re.compile(rf"[-+\u2212<>{SIGNS} ]*[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[{SIGNS} ]*")
_UNIT = re.compile(
    r"(?:[(\[].*|.*[%\u00b0/^\u00b2\u00b3].*|[kcmnu\u00b5\u03bcM]?(?:m|g|s|[lL]|mol|Pa|Hz|W|J|V)"
    rf"[23]?|[{SIGNS}]|h|min|ha|pp[mb]|lbs?|ft|days?|years?)"
)
_MOST_UNIT_LINES = 3  # such as a description, a year and the units
_COMMENT = re.compile(r"#+\s*(?!\s|of )(?=.)")  # "# of cases" is a heading.


class Line(NamedTuple):
    start: int  # from 0
    stop: int  # A quoted cell may hold line ends.
    cells: list[str]
    kinds: str  # for each cell: n for a number, w for a word, a space if empty, or else ?

    @property
    def filled(self) -> int:
        return len(self.kinds) - self.kinds.count(" ")

    def over(self, columns: Sequence[int]) -> str:
        """The kinds of its cells in these columns."""
        return "".join(self.kinds[i : i + 1] for i in columns)


class Layout(NamedTuple):
    separator: str
    header: Line | None
    data: Line | None  # the first line that is plainly data
    numbers: list[int]  # which of the first columns hold numbers
    width: int  # how many columns are in use
    cells: int  # how many a row usually has, empty ones included
    merit: tuple[int, ...]
    units: Sequence[Line] = ()  # the header's further lines
    rows: Sequence[Line] = ()  # the first lines below those


def find_layout(
    lines: list[str],
    separators: Iterable[str],
    names: Collection[str],
    missing: Collection[str],
    at: int | None = None,
) -> Layout:
    """The best reading of a text's first lines. `at` is the header's line, if that is known."""
    wanted = {name.casefold() for name in names}
    layouts = (
        _layout(list(classified(lines, s, missing, at or 0)), lines, s, wanted, at)
        for s in separators
    )
    return max(layouts, key=lambda layout: layout.merit)


def is_prose(line: str, separator: str) -> bool:
    """Whether a line's commas are those of a sentence, each with a space after it."""
    words = line.rstrip(", ")
    return separator == "," and ", " in words and not re.search(r',\S|"', words)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, and the number of lines up to its end."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def width_of(cells: list[str]) -> int:
    """How many there are, up to the last that is filled."""
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def classified(
    lines: list[str], separator: str, missing: Collection[str], skip: int = 0
) -> Iterator[Line]:
    """The records that are not blank, from line `skip` on."""
    codes = {code.lower() for code in (*NO_NUMBER, *missing)}

    def kind(cell: str) -> str:
        if cell.lower() in codes or cell[0] in "([":  # Brackets hold units, not names.
            return "?" if cell else " "
        return "n" if _NUMBER.fullmatch(cell) else "w"

    start = skip
    with suppress(csv.Error):  # A cell past the reader's limit: this is not the separator.
        for count, cells in split_lines(lines[skip:], separator):
            if any(cells := [cell.strip().replace("\n", " ") for cell in cells]):
                yield Line(start, skip + count, cells, "".join(map(kind, cells[:_COLUMNS_SEEN])))
            start = skip + count


def _layout(
    lines: list[Line], text: list[str], separator: str, names: set[str], at: int | None
) -> Layout:
    if not lines:
        return Layout(separator, None, None, [], 1, 1, ())
    votes = Counter[int]()
    for line in lines:  # Lines of numbers outvote a long preamble.
        votes[len(line.cells)] += 1 + 10 * line.kinds.count("n")
    width = votes.most_common(1)[0][0]
    rows = [line for line in lines if len(line.cells) == width]
    lines = [_uncommented(line, separator, width, names) for line in lines]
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
        if header and numbers:
            header = _first_line_of(header, lines, text, separator, numbers)
        best = max(early, key=lambda x: (named(x), x is header, fits(x), x.filled), default=None)
        header = best if best and named(best) else header
    below = [line for line in lines if header and line.start > header.start]
    units = _further_lines(below, separator, numbers, width)
    below = below[len(units) :]
    sound = bool(header and fits(header) and all(len(x.cells) == width for x in below[:1]))
    merit = sound and bool(numbers), named(header) if header else 0, width > 1, bool(numbers), sound
    used = max(width_of(row.cells) for row in rows)
    return Layout(separator, header, data, numbers, used, width, merit, units, below)


def _uncommented(line: Line, separator: str, width: int, names: set[str]) -> Line:
    """A line of words without the # that numpy and gnuplot put before a header."""
    first, rest = line.cells[0], line.cells[1:]
    if "n" in line.kinds or first.casefold() in names:
        return line
    if separator == " " and first.strip("#") == "" and len(rest) == width:
        return line._replace(cells=rest, kinds=line.kinds[1:])
    if first.strip("#") and (marker := _COMMENT.match(first)):
        return line._replace(cells=[first[marker.end() :], *rest])
    return line


def _are_units(line: Line) -> bool:
    cells = [cell for cell in line.cells if cell.strip("-")]  # A dash stands for no unit.
    return not cells or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _first_line_of(
    header: Line, lines: list[Line], text: list[str], separator: str, numbers: list[int]
) -> Line:
    """Of two lines of words, the upper is a title, unless the lower is units or a row of data."""
    ending_at = {line.stop: line for line in lines}
    for _ in range(_MOST_UNIT_LINES):
        upper = ending_at.get(header.start)
        if upper is None or len(upper.cells) < len(header.cells) or "n" in upper.kinds:
            break
        words = {cell for cell in upper.cells if cell}
        if len(words) < header.filled or text[upper.start].startswith("#"):
            break
        below = [line for line in lines if line.start > header.start]
        # Between spaces any title has many cells, and so has a sentence between commas.
        # Settings such as "Operator,Smith" come in lists, or are as wide as two columns' names.
        is_in_list = upper.start in ending_at and ending_at[upper.start].filled == upper.filled
        is_setting = upper.filled == 2 == len(set(header.cells)) and header.over(numbers) == "ww"
        may_be_title = (
            is_in_list
            or is_setting
            or separator == " "
            or is_prose(text[upper.start], separator)
            or len(upper.cells) > len(header.cells)
            or len(words) == 1
            or upper.cells[0].endswith(":")
        )
        if may_be_title and not (_are_units(header) or _has_level(header, below, numbers)):
            break
        header = upper
    return header


def _has_level(line: Line, below: list[Line], numbers: list[int]) -> bool:
    """Whether one of a line's words comes again in its column, in a row of data."""
    rows = [row for row in below if "n" in row.over(numbers)]
    return any(
        kind == "w" and any(row.cells[i : i + 1] == [line.cells[i]] for row in rows)
        for i, kind in enumerate(line.kinds)
    )


def _further_lines(below: list[Line], separator: str, numbers: list[int], width: int) -> list[Line]:
    """The lines under a header, up to the last that has words and no number, such as units."""
    count = 0
    for place, line in enumerate(below[:_MOST_UNIT_LINES]):
        cells = [(cell, kind) for cell, kind in zip(line.cells, line.kinds, strict=False) if cell]
        is_labelled = line.filled > len(line.over(numbers).replace(" ", ""))
        if "n" in line.kinds:
            if is_labelled or not all(YEAR.fullmatch(cell) for cell, _ in cells):
                break
            continue
        words = {line.cells[i] for i in numbers if line.kinds[i : i + 1] == "w"}
        is_short = separator == " " and len(line.cells) < width
        # A row of data may have a word for each of its numbers too, as in "A,ND,ND".
        is_unlike_data = len(words) > 1 or (words and (is_short or not is_labelled))
        has_level = _has_level(line, below[place + 1 :], numbers)
        are_units = line.over(numbers).strip() and _are_units(line)
        if not (are_units or (is_unlike_data and not has_level)):
            break
        count = place + 1
    return below[:count] if len(below) > count else []
