"""Lines of text below a table, such as a source or a footnote."""

import re
from collections.abc import Collection

from regx._tables.layout import Layout, Line, classified, is_prose

_MOST_CHARACTERS = 100_000  # of remarks
_MARKED = re.compile(r"[*#\u2020\u2021]|\w+:(?: |$)")
_SENTENCE = 3  # words


def without_remarks(body: str, layout: Layout, missing: Collection[str]) -> tuple[str, list[str]]:
    """The rows, and the remarks that followed them."""
    if layout.width < 2:
        return body, []
    lines = body[-_MOST_CHARACTERS:].split("\n")[1:]
    end, remarks = len(lines), list[str]()
    for place in reversed(range(len(lines))):
        text = lines[place]
        if not text:
            continue
        line = next(classified([text], layout.separator, missing), None)
        # An odd quote closes a cell of several lines.
        if line is None or text.count('"') % 2:
            break
        after_gap = place > 0 and not lines[place - 1]
        if not _is_remark(line, text, after_gap, layout, body):
            break
        remarks.insert(0, text.strip(f'{layout.separator} "'))
        end = place
    if not remarks:
        return body, []
    return body[: -len("\n".join(lines[end:]))], remarks


def _is_remark(line: Line, text: str, after_gap: bool, layout: Layout, body: str) -> bool:
    """A row that only lacks its numbers is data, so a remark must differ from the rows in more."""
    separator = layout.separator
    place = len(line.kinds) - len(line.kinds.lstrip())
    first = line.cells[place]
    if line.kinds[place : place + 1] != "w" and not first.startswith(("(", "[")):
        return False
    is_marked = bool(_MARKED.match(first))
    is_sentence = len(first.split()) >= _SENTENCE
    is_misshapen = len(line.cells) != layout.cells
    if separator == " ":
        has_words = "w" in line.over(layout.numbers)
        is_sentence = (
            line.kinds.count("w") >= _SENTENCE and line.over(layout.numbers).count("w") > 1
        )
        return (is_marked and has_words) or (is_misshapen and (is_sentence or line.filled == 1))
    if line.filled == 1:
        is_level = f"\n{first}{separator}" in body[: body.rfind(f"\n{text}")]
        labels = [row.cells[0] for row in layout.rows if row.filled > 1]
        is_long = is_sentence and len(first) > max(map(len, labels), default=0)
        is_odd = is_marked or is_long or is_misshapen or after_gap or place in layout.numbers
        is_first = all(not "".join(row.cells[:place]) for row in layout.rows)
        return is_odd and is_first and not is_level
    first_row = body[:_MOST_CHARACTERS].lstrip("\n").partition("\n")[0]
    if is_prose(text, separator) and not is_prose(first_row, separator):
        return is_marked or is_sentence
    has_numbers = bool(line.over(layout.numbers).strip("w "))  # or codes for missing ones
    return bool(layout.numbers) and not has_numbers and (is_marked or (is_misshapen and after_gap))
