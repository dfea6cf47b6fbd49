"""Tables that stand one below another in a text, each under its own title or header."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from regx._tables.layout import Layout, Line, classified, is_prose

_MOST_TITLES = 5  # lines
_LOOKAHEAD = 100_000  # characters, which hold the titles, the header and a row


class Start(NamedTuple):
    """Where a later table begins."""

    offset: int  # of its first title or its header, in the text of the rows
    titles: list[str]
    header: Line  # whose lines count from that offset


def later_tables(body: str, layout: Layout, top: str, missing: Collection[str]) -> list[Start]:
    """`body` has the lines below the first header, and `top` those up to its end.

    The same header with no new title is no new table: files were joined, or a page ended.
    """
    if layout.header is None or not layout.numbers:
        return []
    separator = re.escape(layout.separator)
    # A gap that a row of numbers follows is passed over here, since some files have one each line.
    numeric = rf"[^\n]*{separator}[ \"]*[-+]?[0-9.,]+[ \"{separator}]*(?:{separator}|\n)"
    after_gaps = r"\n\n(?=[^\n])" if layout.separator == " " else rf"\n\n(?=[^\n])(?!{numeric})"
    offsets = {gap.end() for gap in re.finditer(after_gaps, body)}
    header_line = top.split("\n")[layout.header.start]
    repeat = 0
    while (repeat := body.find(f"\n{header_line}\n", repeat + 1)) > 0:
        offsets.add(body.rfind("\n", 0, repeat) + 1)

    starts, passed = list[Start](), 0
    for offset in sorted(offsets):
        if offset >= passed and (start := _start_at(body, offset, layout, missing)):
            lines = body[offset : offset + _LOOKAHEAD].split("\n", start.header.stop)
            passed = offset + sum(len(line) + 1 for line in lines[: start.header.stop])
            is_new = any(title not in top for title in start.titles)
            if is_new or not has_same_headings(start.header, layout.header):
                starts.append(start)
    return starts


def has_same_headings(one: Line, other: Line) -> bool:
    def headings(line: Line) -> str:
        return "\n".join(line.cells).replace("\ufeff", "").rstrip("\n").casefold()

    return headings(one) == headings(other)


def _start_at(body: str, offset: int, layout: Layout, missing: Collection[str]) -> Start | None:
    """Titles if any, and then a line of words above a line of numbers."""
    assert layout.header is not None
    separator, end = layout.separator, offset
    for _ in range(2 * _MOST_TITLES):
        end = body.find("\n", end) + 1 or len(body)
    texts = body[offset:end].split("\n")
    lines = list(classified(texts, separator, missing))
    titles = list[str]()
    for line, below in pairwise(lines[: _MOST_TITLES + 2]):
        text = texts[line.start]
        words = {c for c, b in zip(line.cells, below.kinds, strict=False) if c and b == "n"}
        is_worded = (
            "n" not in line.kinds and line.filled > 1 and len(line.cells) <= len(below.cells)
        )
        if has_same_headings(line, layout.header) or (
            is_worded and len(words) > (0 if titles else 1)
        ):
            return Start(offset, titles, line)
        is_row = len(line.cells) == layout.cells and "w" not in line.over(layout.numbers)
        if line.filled > 1 and is_row and not is_prose(text, separator):
            return None
        titles.append(text.strip(f'{separator} "'))
    return None
