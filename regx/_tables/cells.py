"""What a table's column is to a model: numbers, a factor, or the rows' labels."""

import re
import unicodedata
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from regx._tables.numbers import (
    EXACT_BELOW,
    all_numbers,
    is_numbers,
    is_text,
    marks_shown,
    stripped,
    to_numbers,
)
from regx._tables.origin import counted, in_formula, origin_of
from regx._tables.spellings import as_codes, merges_codes

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
    rf"|[0-9]{{1,4}}[-/. ]*{_MONTH}[-/, ]*[0-9]{{2,4}}"
    rf"|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})(?:[ T][0-9].*)?"
)
_DURATION = r"(?:[0-9]+ days?,? )?[0-9]+(?::[0-9]{2}){1,2}(?:[.,][0-9]+)?"
_UNIT = r"^[-+]?[0-9][0-9.,]* ?([^0-9.,].{0,9})$"
_MOST_DOSES = 12  # So few values such as 10 mg or 8:30 may well be meant as levels.
_DAY_OR_MONTH = r"(?:0?[1-9]|1[0-2])[-/.](?:0?[1-9]|1[0-2])[-/.]"


def typed(
    table: pd.DataFrame,
    names: Collection[str],
    factors: Mapping[str, bool],
    response: Collection[str] = (),
) -> pd.DataFrame:
    """The named columns, as floats or as levels. Those in `factors` are never refused.

    `factors` is True for a column whose own cells are the levels, so that 1.1 and 1.10 differ.
    """
    columns = {}
    for name in names:
        column = _in_plain_type(table[name])
        if is_text(column):
            column = from_text(
                table, name, name in factors, name in response, factors.get(name, False)
            )
        elif isinstance(column.dtype, pd.CategoricalDtype):
            column = _with_one_unicode_form(column)
        elif column.dtype.kind not in "fiub":
            if name not in factors:
                raise ValueError(
                    f"column {name!r} has type {column.dtype}: convert it to real numbers, "
                    f"or write C({in_formula(name)}) to make a factor of it"
                )
        elif name not in factors and column.dtype != np.float32:
            column = column.astype(np.float64)  # Integers would overflow in I(x**9).
        if name not in factors:
            _refuse_code(table, name)
        elif factors[name] and not is_text(table[name]):
            _refuse_merged(table, name)
        columns[name] = column
    return pd.DataFrame(columns, index=table.index)


def _in_plain_type(column: pd.Series) -> pd.Series:
    """In one of pandas' own types, and with no digit of a long id lost to a missing cell."""
    if isinstance(column.dtype, pd.ArrowDtype):
        if column.dtype.kind in "iub" and column.hasnans:
            return column.astype(object).where(column.notna(), None).convert_dtypes()
        column = column.array.__arrow_array__().to_pandas().set_axis(column.index)
    is_whole = column.dtype == object and pd.api.types.infer_dtype(column) == "integer"
    if is_whole and column.hasnans and column.dropna().abs().max() >= EXACT_BELOW:
        return pd.Series(pd.array(column.tolist()), column.index)
    return column.infer_objects()


def _with_one_unicode_form(column: pd.Series) -> pd.Series:
    levels = column.cat.categories
    if levels.inferred_type != "string":
        return column
    normal = levels.str.normalize("NFC")
    if normal.is_unique:
        return column
    cells = column.astype(object).str.normalize("NFC")
    return cells.astype(pd.CategoricalDtype(normal.unique(), column.cat.ordered))


def is_label(column: pd.Series) -> bool:
    """Whether a column is text or dates that most rows share with no other.

    As a factor it would give each of those rows a coefficient of its own.
    """
    if not (is_text(column) or column.dtype.kind == "M"):
        return False
    cells = column.dropna()
    alone = (~cells.duplicated(keep=False)).sum()
    if alone < 3 or 2 * alone <= len(cells) or 2 * len(cells) < len(column):
        return False
    return not is_numbers(stripped(cells))


def from_text(
    table: pd.DataFrame,
    name: str,
    is_factor: bool,
    is_response: bool = False,
    are_codes: bool = True,
) -> pd.Series:
    """A text column as numbers, if it is meant so, or else as levels."""
    column, origin = table[name], origin_of(table)
    kind = pd.api.types.infer_dtype(column)
    if kind in ("boolean", "decimal", "empty"):
        return column.astype(np.float64)
    text = stripped(column)
    if origin and name in origin["unread"] and not is_factor:
        return to_numbers(name, text, origin["marks"], is_response)
    # In a table, digits that are held as text were made so on purpose.
    codes = kind == "string" and text.str.isdigit().all()
    if not codes and is_numbers(text) and (not is_factor or all_numbers(text)):
        try:
            numbers = to_numbers(name, text, _marks_for(table, text), is_response)
        except ValueError:
            if not is_factor:
                raise
        else:
            if not (are_codes and merges_codes(text, numbers)):
                return numbers
        text = as_codes(text)
    if not is_factor:
        levels = text.dropna().drop_duplicates()
        _refuse_dates(name, levels)
        _refuse_measures(name, levels)
        refuse_two_spellings(name, levels, f"write C({in_formula(name)})")
    return text.astype(object).where(text.notna(), None)


def _marks_for(table: pd.DataFrame, text: pd.Series) -> set[str]:
    """The decimal mark that a column shows, or else those that the table's other columns do."""
    return marks_shown([text]) or marks_shown(stripped(c) for _, c in table.items() if is_text(c))


def refuse_two_spellings(name: str, levels: Collection[str], remedy: str) -> None:
    spellings: dict[str, str] = {}
    for level in levels:
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        if (other := spellings.setdefault(key, level)) != level:
            how = "letter case" if other.casefold() == level.casefold() else "how they are typed"
            raise ValueError(
                f"column {name!r} has both {other!r} and {level!r}, which differ only in {how}: "
                f"spell them alike, or {remedy} to keep them apart"
            )


def _refuse_dates(name: str, levels: pd.Series) -> None:
    dates = levels[levels.str.fullmatch(_DATE)]
    if 2 * len(dates) > len(levels):
        is_unclear = all(re.match(_DAY_OR_MONTH, date) for date in dates)
        doubt = ", in which day and month are ambiguous" if is_unclear else ""
        raise ValueError(
            f"column {name!r} holds dates, such as {dates.iloc[0]!r}"
            f"{doubt}: convert them to numbers, "
            f"leave the column out, or write C({in_formula(name)}) to make a factor of it"
        )


def _refuse_measures(name: str, levels: pd.Series) -> None:
    if len(levels) <= _MOST_DOSES:
        return
    units = levels.str.extract(_UNIT)[0]
    for what, alike in (
        ("times", levels.str.fullmatch(_DURATION)),
        ("numbers with a unit", units.isin(units.mode().iloc[:1])),
    ):
        if alike.mean() > 0.8:
            raise ValueError(
                f"column {name!r} holds {what}, such as {levels[alike].iloc[0]!r}: convert them to "
                f"plain numbers, leave the column out, or write C({in_formula(name)}) for a factor"
            )


def _refuse_code(table: pd.DataFrame, name: str) -> None:
    code = (origin := origin_of(table)) and origin["codes"].get(name)
    if code and (count := int((table[name] == code).sum())):
        raise ValueError(
            f"column {name!r} has {code} in {counted(count, 'row')}, apart from its other values. "
            f"If that stands for a missing cell, read the file with missing={code} "
            f'(--missing={code}); if it is data, with missing="NA"'
        )


def _refuse_merged(table: pd.DataFrame, name: str) -> None:
    if (origin := origin_of(table)) and name in origin.get("merged", ()):
        raise ValueError(
            f"in {origin['file']}, column {name!r} spells one number in two ways, as 1.1 and 1.10, "
            "and the table's rows no longer match the file's: keep the row labels that read gave, "
            "or convert the column with .astype(str) if those are one level"
        )


def as_numbers(name: str, column: pd.Series) -> pd.Series:
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} must hold numbers ({error})") from None
