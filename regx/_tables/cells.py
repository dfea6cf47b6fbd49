"""Text columns. One of number-like cells is meant as numbers, never as a factor."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from regx._tables.files import MISSING

_MISSING_NUMBER = (*MISSING, "?", ".")
_GAP = "[ '\u2019\u00a0\u202f]"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GAP})[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"[-+\u2212]?{digits}(?:[eE][-+]?[0-9]+)?"


_STYLES = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_SIGNS = "[%$\u20ac\u00a3\u00a5]"
_DATE = r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}(?:[ T][0-9].*)?"


def is_text(column: pd.Series) -> bool:
    return (
        column.dtype == object
        or isinstance(column.dtype, pd.StringDtype)
        or "string" in str(column.dtype)
    )


def typed(table: pd.DataFrame, names: Collection[str], factors: Collection[str]) -> pd.DataFrame:
    """The named columns, as floats or as levels. Those in `factors` are never refused."""
    columns = {}
    for name in names:
        column = table[name].infer_objects()
        if is_text(column):
            column = _from_text(table, name, name in factors)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            pass
        elif column.dtype.kind not in "fiub":
            if name not in factors:
                raise ValueError(
                    f"column {name!r} has type {column.dtype}: convert it to real numbers, "
                    f"or write C({name}) to make a factor of it"
                )
        elif name not in factors and column.dtype != np.float32:
            column = column.astype(np.float64)  # Integers would overflow in I(x**9).
        columns[name] = column
    return pd.DataFrame(columns, index=table.index)


def is_label(column: pd.Series) -> bool:
    """Whether a column is text that differs in every row that has it."""
    if not is_text(column):
        return False
    cells = column.dropna()
    if len(cells) < max(3, len(column) / 2) or not cells.is_unique:
        return False
    return not _is_numbers(cells.iloc[:1000].astype(str).str.strip())


def _is_numbers(cells: pd.Series) -> bool:
    """Whether the cells are meant as numbers, be it as 5%, $5 or, beside plain ones, <5."""
    bare = cells.str.replace(_SIGNS, "", regex=True).str.strip()
    numeric = _matches(bare).any(axis=1)
    if numeric.mean() < 0.5:
        return bool(numeric.any() and _matches(bare.str.lstrip("<> ")).any(axis=1).all())
    return True


def _refuse_false_levels(name: str, levels: pd.Series) -> None:
    if len(levels) and levels.str.fullmatch(_DATE).all():
        raise ValueError(
            f"column {name!r} holds dates, such as {levels.iloc[0]!r}: convert them to numbers, "
            f"leave the column out, or write C({name}) to make a factor of it"
        )
    spellings: dict[str, str] = {}
    for level in levels:
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        if (other := spellings.setdefault(key, level)) != level:
            raise ValueError(
                f"column {name!r} has both {other!r} and {level!r}: spell them alike, "
                f"or write C({name}) to keep them as two levels"
            )


def _matches(cells: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {mark: cells.str.fullmatch(style) for mark, style in _STYLES.items()}, dtype=bool
    )


def _from_text(table: pd.DataFrame, name: str, is_factor: bool) -> pd.Series:
    column, from_file = table[name], "file" in table.attrs
    if pd.api.types.infer_dtype(column) in ("boolean", "decimal", "empty"):
        return column.astype(np.float64)
    text = column.astype("string").str.strip()
    text = text.mask(text.isin(MISSING if from_file else [""]))
    present = ~(text.isna() | text.isin(_MISSING_NUMBER))
    cells = text[present]
    matches = _matches(cells)
    numeric = matches.any(axis=1)
    # In a table, digits that are held as text were made so on purpose.
    codes = (
        not from_file
        and pd.api.types.infer_dtype(column) == "string"
        and present.all()
        and cells.str.isdigit().all()
    )
    if codes or not (numeric.all() or (not is_factor and _is_numbers(cells))):
        if not is_factor:
            _refuse_false_levels(name, cells.drop_duplicates())
        return text.astype(object).where(text.notna(), None)
    if not numeric.all():
        first = int(np.argmin(numeric))
        remedy = "mend or empty that cell" if numeric.any() else "save them as plain numbers"
        raise ValueError(
            f"column {name!r} holds numbers, but row {cells.index[first]} has "
            f"{cells.iloc[first]!r}: {remedy}, or write C({name}) for a factor"
        )
    mark = _decimal_mark(table, name, cells, matches)
    digits = cells.str.replace(f"{_GAP}|[{',' if mark == '.' else '.'}]", "", regex=True)
    values = np.full(len(column), np.nan)
    values[present.to_numpy()] = [float(x.replace(",", ".").replace("\u2212", "-")) for x in digits]
    return pd.Series(values, index=column.index)


def _decimal_mark(table: pd.DataFrame, name: str, cells: pd.Series, matches: pd.DataFrame) -> str:
    marks = [mark for mark in _STYLES if matches[mark].all()]
    if not marks:
        point, comma = (cells[~matches[mark]].iloc[0] for mark in ",.")
        raise ValueError(f"column {name!r} mixes decimal marks, as in {point!r} and {comma!r}")
    marked = cells[cells.str.contains("[.,]")]
    if len(marks) == 1 or marked.empty:
        return marks[0]
    shown = set()  # What the other columns' decimal marks are
    for _, other in table.items():
        if is_text(other):
            sample = _matches(other.dropna().iloc[:1000].astype(str).str.strip())
            shown |= {m for m in _STYLES if sample[m].all() and not sample.all(axis=None)}
        elif other.dtype.kind == "f" and "file" in table.attrs and (other % 1 > 0).any():
            shown.add(".")
    if len(shown) == 1:
        return shown.pop()
    if not shown and not marked.str.contains(",").any():
        return "."
    raise ValueError(
        f"column {name!r} is ambiguous: in {marked.iloc[0]!r} the mark may be a decimal one or a "
        "thousands separator. Save the numbers with a decimal point and no separators"
    )


def as_numbers(name: str, column: pd.Series) -> pd.Series:
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} must hold numbers ({error})") from None
