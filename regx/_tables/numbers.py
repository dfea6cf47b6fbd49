"""Numbers that arrive as text. A column of number-like cells is meant as numbers."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from regx._tables.origin import in_formula

MISSING = ("", "NA", "N/A", "#N/A", "NaN", "nan", "n/a")
#: Among numbers these are missing in any letter case. Elsewhere "Na" and "?" may be levels.
NO_NUMBER = (*MISSING, "?", ".")
SIGNS = "%$\u20ac\u00a3\u00a5"
_GAP = "[ '\u2019\u00a0\u202f]"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GAP})[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"[-+\u2212]?{digits}(?:[eE][-+]?[0-9]+)?"


_STYLES = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_MAY_BE_NUMBER = f"[-+\u2212<>\u2264\u2265{SIGNS} ]*[.,]?[0-9]"
#: From here on a float cannot hold every whole number.
EXACT_BELOW = 2**53


def is_text(column: pd.Series) -> bool:
    return (
        column.dtype == object
        or isinstance(column.dtype, pd.StringDtype)
        or "string" in str(column.dtype)
    )


def stripped(column: pd.Series) -> pd.Series:
    """Text without padding, and with each accent in one Unicode form."""
    text = column.astype("string").str.strip()
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFC")
    return text.mask(text.isin([""]))


def is_numbers(text: pd.Series) -> bool:
    """Whether stripped cells are meant as numbers, be it as 5%, $5 or, beside plain ones, <5."""
    if not text.str.match(_MAY_BE_NUMBER, na=False).any():
        return bool(_present(text.dropna().iloc[:1]).empty and _present(text.dropna()).empty)
    counts = _present(text.dropna()).value_counts()
    bare = counts.index.to_series().str.replace(f"[{SIGNS}]", "", regex=True).str.strip()
    numeric = _matches(bare).any(axis=1).to_numpy()
    return bool(
        2 * counts[numeric].sum() >= counts.sum()
        or numeric.sum() > max(3, (~numeric).sum())  # One word, such as ND, may fill most rows.
        or (numeric.any() and _matches(bare.str.lstrip("<>\u2264\u2265 ")).any(axis=1).all())
    )


def marks_of(cells: Iterable[str]) -> set[str]:
    """The decimal marks with which all the numbers among these cells can be read."""
    marks = set(_STYLES)
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = {m for m, style in _STYLES.items() if re.fullmatch(style, cell.strip())}
            marks &= fitting or marks
        if len(marks) == 1:  # A column that goes on to mix them is refused.
            break
    return marks


def marks_shown(columns: Iterable[pd.Series]) -> set[str]:
    """The decimal marks of those columns of stripped numbers that can be read in only one way."""
    found = (marks_of(text.dropna().unique()) for text in columns if is_numbers(text))
    return {mark for marks in found if len(marks) == 1 for mark in marks}


def suggests_thousands(cells: Collection[str], by_size: bool = True) -> bool:
    """Whether 650 stands beside 2.500. Whoever writes fractions gives 650.000, or else 2.5."""
    lines = "\n".join(cells)
    whole = [int(cell) for cell in re.findall(r"(?m)^-?([0-9]{1,3})$", lines)]
    marked = re.findall(r"(?m)^-?([0-9]{1,3}\.[0-9]{3})$", lines)
    if not whole or not marked:
        return False
    if any(cell.endswith("0") for cell in marked):
        return True
    return by_size and max(whole) > 10 * min(map(float, marked))


def missing_code(column: pd.Series) -> int | None:
    """A value such as -999 that stands apart from all the others."""
    if column.dtype.kind not in "fi" or column.empty:
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):  # Twice as quick as pandas
        if re.fullmatch(r"(?:-9{2,}|9{3,})(?:\.0)?", str(end)):
            others, repeated = column[column != end], (column == end).sum() > 1
            low, high = others.min(), others.max()
            far = min(abs(end - low), abs(end - high)) > 2 * (high - low) > 0
            if (far and (repeated or end < 0)) or (repeated and end < 0 <= low):
                return int(end)
    return None


def to_numbers(
    name: str, text: pd.Series, shown: Collection[str], is_response: bool = False
) -> pd.Series:
    """Stripped cells as floats. `shown` are the table's decimal marks, to settle 1,234."""
    codes, distinct = text.factorize()
    cells = _present(pd.Series(distinct))
    matches = _matches(cells)
    if not (numeric := matches.any(axis=1)).all():
        stray = numeric.idxmin()
        remedy = "mend or empty that cell" if numeric.any() else "save them as plain numbers"
        if numeric.any():
            remedy += ", or name it in the reader's option missing (--missing)"
        if not is_response:
            remedy += f", or write C({in_formula(name)}) for a factor"
        raise ValueError(
            f"column {name!r} holds numbers, but row {text.index[np.argmax(codes == stray)]} has "
            f"{cells[stray]!r}: {remedy}"
        )
    mark = _decimal_mark(name, cells, matches, shown)
    digits = cells.str.replace(f"{_GAP}|[{',' if mark == '.' else '.'}]", "", regex=True)
    digits = digits.str.replace(",", ".").str.replace("\u2212", "-")
    values = np.full(len(distinct) + 1, np.nan)  # The last is for the code of a missing cell, −1.
    values[cells.index] = digits.to_numpy(object).astype(np.float64)
    return pd.Series(values[codes], index=text.index)


def all_numbers(text: pd.Series) -> bool:
    return bool(_matches(_present(text.dropna().drop_duplicates())).any(axis=1).all())


def without_gaps(text: pd.Series) -> pd.Series:
    """Stripped cells that are meant as numbers, with the codes for no number made missing."""
    return text.mask(text.str.lower().isin([code.lower() for code in NO_NUMBER]))


def _present(cells: pd.Series) -> pd.Series:
    return without_gaps(cells).dropna()


def _matches(cells: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {mark: cells.str.fullmatch(style) for mark, style in _STYLES.items()}, dtype=bool
    )


def _decimal_mark(
    name: str, cells: pd.Series, matches: pd.DataFrame, shown: Collection[str]
) -> str:
    marks = [mark for mark in _STYLES if matches[mark].all()]
    if not marks:
        point, comma = (cells[~matches[mark]].iloc[0] for mark in ",.")
        raise ValueError(f"column {name!r} mixes decimal marks, as in {point!r} and {comma!r}")
    if len(marks) == 1 or (marked := cells[cells.str.contains("[.,]")]).empty:
        return marks[0]
    if len(shown) == 1:
        return next(iter(shown))
    if not shown and not marked.str.contains(",").any() and not suggests_thousands(cells):
        return "."
    raise ValueError(
        f"column {name!r} is ambiguous: in {marked.iloc[0]!r} the mark may be a decimal one or a "
        "thousands separator. Give the option decimal (--decimal) when reading the file"
    )
