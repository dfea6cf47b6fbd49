"""Rows of text as columns. pandas converts the plain numbers, and the rest stay text.

A sample of the rows only chooses the quickest way to parse a column. What the column holds is
judged by all of its cells.
"""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regx._tables.numbers import (
    EXACT_BELOW,
    NO_NUMBER,
    is_numbers,
    is_text,
    marks_of,
    stripped,
    suggests_thousands,
)
from regx._tables.options import Options
from regx._tables.spellings import merges

PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_SAMPLE_ROWS = 1000
_MOST_LEVELS = 500  # With more different values, only the sample can show that they are codes.
_CHANCE_OF_WHOLE = 0.005  # One in a thousand numbers with three decimals ends in .000.
_CHUNK = 1 << 18  # bytes, which stay in the cache


class _Spelled(NamedTuple):
    """A column of numbers that is still text."""

    cells: list[str]  # the different ones
    places: Any  # of each row's cell among them, or −1 for a missing one


def read_columns(
    body: bytes, separator: str, width: int, options: Options
) -> tuple[pd.DataFrame, set[str]]:
    """Columns of numbers or of stripped text, and the decimal marks that the text may use."""
    columns, decimal, shown, numeric = _parsed(body, separator, width, options)
    spelled = {}
    for i, column in columns.items():
        if not is_text(column) or pd.api.types.infer_dtype(column) == "boolean":
            continue
        if i not in numeric:
            columns[i] = column = _as_text(column, options)
        if i in numeric or is_numbers(column):
            places, cells = column.factorize()
            spelled[i] = _Spelled([str(cell).strip() for cell in cells.tolist()], places)
            shown[i] = marks_of(spelled[i].cells)

    marks = {options.decimal} if options.decimal else _settled(shown.values())
    undecided = [i for i in spelled if len(shown[i]) > 1 and "." in "".join(spelled[i].cells)]
    unclear = [i for i in undecided if _is_unclear(spelled[i].cells, marks, separator, options)]
    if unclear:
        marks = marks or {".", ","}
    elif undecided:
        marks.add(".")

    for i in spelled:
        is_open = i in unclear or (decimal == "," and marks != {","})
        numbers = None if is_open else _plain_numbers(spelled[i], decimal)
        columns[i] = _as_text(columns[i], options) if numbers is None else pd.Series(numbers)
    return pd.DataFrame(columns, copy=False), marks


def _parsed(
    body: bytes, separator: str, width: int, options: Options
) -> tuple[dict[int, pd.Series], str, dict[int, set[str]], set[int]]:
    """The columns, as text wherever numbers would hide something.

    Then the decimal mark that was used, the marks that suit each column's first cells, and the
    columns that were kept as text on purpose.
    """
    read = partial(
        pd.read_csv,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        keep_default_na=False,
        low_memory=False,  # Chunks could disagree on a column's type.
        **({"float_precision": "round_trip"} if PANDAS < (3, 1) else {}),  # Later ones do.
    )
    sample = read(io.BytesIO(body), nrows=_SAMPLE_ROWS, dtype=object, na_filter=False).to_numpy().T
    gaps = {*options.codes, *NO_NUMBER}
    seen = {i: set(cells) - gaps for i, cells in enumerate(sample)}
    shown = {i: marks_of(seen[i]) for i in seen if _are_plain(seen[i])}
    is_comma = separator != "," and _settled(shown.values()) == {","}
    decimal = options.decimal or ("," if is_comma else ".")

    def columns_with(text: Collection[int]) -> dict[int, pd.Series]:
        missing = {i: [*(gaps if i in shown else options.codes)] for i in seen}
        types = dict.fromkeys(text, object)
        return dict(read(io.BytesIO(body), decimal=decimal, dtype=types, na_values=missing).items())

    zeros = _Zeros(body, separator, decimal)
    is_small = sample.shape[1] < _SAMPLE_ROWS
    kept = {i for i in shown if is_small or _may_be_codes(seen[i], zeros)}
    columns = columns_with(kept)
    numbers = {i: c.to_numpy() for i, c in columns.items() if c.dtype.kind in "fiu" and c.count()}
    is_explained = any(_has_leading_zero(seen[i]) for i in kept)
    again = {i for i in numbers if _hides_codes(numbers[i], zeros, is_explained)}
    if not options.decimal:
        has_commas = separator != "," and b"," in body
        is_settled = _settled(shown.values()) == {decimal} and (decimal == "," or not has_commas)
        undecided = [i for i in numbers if len(shown.get(i, ())) != 1 and not is_settled]
        is_likely = separator == ";" or has_commas
        again |= {i for i in undecided if _may_be_thousands(numbers[i], is_likely)}
    if again:
        columns = columns_with(kept | again)
    return columns, decimal, shown, kept | again


def _are_plain(cells: set[str]) -> bool:
    """Whether cells have the characters of plain numbers."""
    lines = "\n".join(cells)
    return not re.search(r"[^-+.,0-9eE \n]", lines) and not re.search(r"(?m)^[-+.,eE ]+$", lines)


def _settled(marks_of_columns: Collection[set[str]]) -> set[str]:
    return {mark for marks in marks_of_columns if len(marks) == 1 for mark in marks}


def _as_text(column: pd.Series, options: Options) -> pd.Series:
    text = stripped(column)
    return text.mask(text.isin(options.codes))


def _has_leading_zero(cells: set[str]) -> bool:
    return bool(re.search(r"\n0[0-9]", "\n" + "\n".join(cells)))


def _may_be_codes(cells: set[str], zeros: "_Zeros") -> bool:
    """Whether a sample has a zero that no fixed format explains, or so few values that one may."""
    lines, mark = "\n".join(cells) + "\n", re.escape(zeros.decimal)
    if _has_leading_zero(cells):
        return True
    if 0 < 2 * len(cells) <= _MOST_LEVELS and (
        zeros.trailing if zeros.decimal in lines else zeros.leading
    ):
        return True
    padded = re.search(rf"{mark}(0*[1-9][0-9]*0)\n", lines) if "0\n" in lines else None
    return bool(padded and re.search(rf"{mark}(?![0-9]{{{len(padded[1])}}}\n)", lines))


def _hides_codes(values: Any, zeros: "_Zeros", is_explained: bool) -> bool:
    """Whether different cells may have become one of these numbers.

    `is_explained` if another column is known to have the text's leading zeros.
    """
    if values.dtype.kind == "f" and max(np.nanmax(values), -np.nanmin(values)) >= EXACT_BELOW:
        return True
    spaced = values[:: len(values) // (4 * _MOST_LEVELS) + 1]  # These rule out most columns.
    is_whole = not (spaced % 1 > 0).any()
    if is_whole and not is_explained and zeros.leading:
        return True
    has_few = all(len(pd.unique(some)) <= _MOST_LEVELS for some in (spaced, values))
    return has_few and (zeros.leading or (values.dtype.kind == "f" and zeros.trailing))


@dataclass
class _Zeros:
    """Whether a text has zeros that a number does not need. Without any, no two codes merge.

    It is searched as an array, since a regular expression takes ten times as long.
    """

    body: bytes
    separator: str
    decimal: str

    @cached_property
    def leading(self) -> bool:
        """As in 01."""
        for chunk, is_digit in self._chunks():
            # Line ends, tabs, spaces and the quote all have codes up to that of the quote.
            ends_cell = (chunk == ord(self.separator)) | (chunk <= ord('"'))
            is_no_date = np.append((ends_cell | is_digit)[3:], True)
            if (ends_cell[:-2] & (chunk[1:-1] == ord("0")) & is_digit[2:] & is_no_date).any():
                return True
        return False

    @cached_property
    def trailing(self) -> bool:
        """As in 1.10 or 1.100."""
        for chunk, is_digit in self._chunks():
            is_last_zero = (chunk == ord("0")) & np.append(~is_digit[1:], True)
            opens = (chunk[:-1] == ord(self.decimal)) & is_digit[1:]
            second, third = is_last_zero[2:], is_digit[2:-1] & is_last_zero[3:]
            if (opens[:-1] & second).any() or (opens[:-2] & third).any():
                return True
        return False

    def _chunks(self) -> Iterator[tuple[Any, Any]]:
        """Whole lines, each after a line end; and which of their characters are digits."""
        start = 0
        while start < len(self.body):
            stop = self.body.find(b"\n", start + _CHUNK) + 1 or len(self.body) + 1
            chunk = np.frombuffer(self.body[start:stop], np.uint8)
            yield chunk, (chunk >= ord("0")) & (chunk <= ord("9"))
            start = stop - 1


def _may_be_thousands(values: Any, is_likely: bool) -> bool:
    """Whether numbers that pandas took for fractions need a look at their cells."""
    if values.dtype.kind != "f":
        return False
    sizes = abs(values[~np.isnan(values)])
    is_whole = np.rint(sizes) == sizes
    if is_likely:
        return True
    return bool(is_whole.mean() > _CHANCE_OF_WHOLE or is_whole[sizes.argmax()])


def _is_unclear(cells: list[str], marks: set[str], separator: str, options: Options) -> bool:
    """Whether the point may group thousands, in a column whose cells are all like 1.234 or 650."""
    if marks == {"."}:
        return False
    # Whoever separates by commas writes 25.461 for a fraction, even beside a quoted "27,3".
    if options.decimal or separator == ";" or (marks and separator != ","):
        return True
    return suggests_thousands(cells, by_size=not options.is_sheet)


def _plain_numbers(column: _Spelled, decimal: str) -> Any:
    """The numbers, or None if a cell needs more than its decimal mark, or a code would be lost."""
    if re.search(rf"[^-+0-9eE{decimal}]", "".join(column.cells)):
        return None
    try:
        numbers = np.array([float(cell.replace(",", ".")) for cell in column.cells])
    except ValueError:
        return None
    if (abs(numbers) >= EXACT_BELOW).any() or merges(column.cells, numbers):
        return None
    return np.append(numbers, np.nan)[column.places]
