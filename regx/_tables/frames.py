"""Any kind of table as a pandas one, and values aligned with its rows."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from regx._backend.choice import is_array, is_dask, to_host
from regx._backend.options import listing, nearest
from regx._tables.columns import PANDAS
from regx._tables.files import File
from regx._tables.formats import GUESSED_ENCODING
from regx._tables.numbers import EXACT_BELOW
from regx._tables.origin import KEY, in_formula, name_of, origin_of
from regx._tables.spellings import SPELLINGS, restore_spellings
from regx._tables.tidy import distinct_headings


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | File)


def is_table(value: Any) -> bool:
    return is_path(value) or isinstance(value, Mapping) or hasattr(value, "columns")


def as_frame(data: Any, names: Collection[str] = ()) -> pd.DataFrame:
    """A table with text headings, which later changes to `data` do not reach."""
    if isinstance(data, str | os.PathLike):
        data = File(data)
    if isinstance(data, File):
        table = data.read(names)
        restore_spellings(table, table.attrs.pop(SPELLINGS, {}))
        table.attrs["unseen"] = True
        return table
    if is_dask(data):
        raise TypeError("these rows must be in memory, not a dask table: call .compute() on them")
    if isinstance(data, pd.DataFrame):
        table = data.copy(deep=PANDAS < (3, 0))  # Later ones copy on write.
        table.attrs = {key: value for key, value in data.attrs.items() if key == KEY}
        restore_spellings(table, data.attrs.get(SPELLINGS, {}))
    elif isinstance(data, Mapping):
        table = _from_columns(data)
    elif hasattr(data, "column_names"):
        table = data.to_pandas()
        table.attrs = {}
        for name in _rounded_columns(table):
            table[name] = pd.Series(data[name].to_pylist(), table.index, object)
    elif hasattr(data, "get_columns"):  # polars' own to_pandas needs pyarrow.
        table = _from_columns({column.name: _from_polars(column) for column in data.get_columns()})
    else:
        raise TypeError(
            f"data is a {type(data).__name__}; it must be a pandas, polars or Arrow table, "
            "a dict of columns or a path"
        )
    table.columns = distinct_headings([str(name) for name in table.columns])
    return table


def require_columns(table: pd.DataFrame, names: Collection[str]) -> None:
    for name in names:
        if name not in table.columns:
            raise ValueError(_why_absent(table, name))


def _why_absent(table: pd.DataFrame, name: str) -> str:
    if twins := [c for c in table if re.fullmatch(rf"{re.escape(name)} \(column \d+\)", c)]:
        return (
            f"{name_of(table)} has more than one column named {name!r}: "
            f"write {' or '.join(map(in_formula, twins))}"
        )
    is_cased = any(name.casefold() == other.casefold() for other in table.columns)
    message = (
        f"there is no column {name!r} in {name_of(table)}"
        f"{' in that letter case' if is_cased else ''}; "
        f"its columns are {listing(map(repr, table.columns), 20)}{nearest(name, table.columns)}"
    )
    origin = origin_of(table)
    if origin and GUESSED_ENCODING in origin["notes"] and not name.isascii():
        return f"{message.rstrip('?')}. {GUESSED_ENCODING}"
    return message


def aligned(name: str, values: Any, index: pd.Index, labelled: bool = True) -> Any:
    """`values` as a plain array, once it is known to have one for each row.

    Masked cells come back as missing ones.
    """
    if hasattr(values, "iloc") and labelled and not values.index.equals(index):
        raise ValueError(
            f"the row labels of {name} differ from the other data's, so their rows cannot be "
            "paired: reindex one by the other, or pass .to_numpy() to pair them by position"
        )
    values = _unmasked(values)
    if not is_array(values):
        values = np.asarray(values)
    if values.shape[:1] != (len(index),):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but the data have {len(index):,} rows"
        )
    return values


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _unmasked(c) for name, c in columns.items()}
    columns = {name: _on_host(c) for name, c in columns.items()}
    lengths = {name: len(c) for name, c in columns.items() if np.ndim(c)}
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"the columns differ in length: {listing(f'{k} has {v}' for k, v in lengths.items())}"
        )
    indexes = [(name, c) for name, c in columns.items() if isinstance(c, pd.Series)]
    for name, column in indexes:
        aligned(repr(name), column, indexes[0][1].index)
    table = pd.DataFrame(columns, index=None if lengths else [0])
    for name in _rounded_columns(table):
        if isinstance(columns[name], list | tuple):
            table[name] = pd.Series(columns[name], table.index, object)
    return table


def _on_host(column: Any) -> Any:
    return to_host(column) if is_array(column) and not isinstance(column, np.ndarray) else column


def _unmasked(values: Any) -> Any:
    """With NaN or None for masked cells, where numpy would give what lies under the mask."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    cells, mask = np.ma.getdata(values), np.ma.getmaskarray(values)
    if not mask.any():
        return cells
    is_long = cells.dtype.kind in "iu" and abs(values).max() >= EXACT_BELOW
    if cells.dtype.kind in "fiub" and not is_long:
        return np.where(mask, np.nan, cells)
    plain = cells.astype(object)
    plain[mask] = None
    return plain


def _rounded_columns(table: pd.DataFrame) -> list[Any]:
    """Those that may be long ids, which a missing cell has turned into floats."""
    gappy = ((name, c) for name, c in table.items() if c.dtype == np.float64 and c.hasnans)
    return [name for name, column in gappy if column.abs().max() >= EXACT_BELOW]


def _from_polars(column: Any) -> Any:
    if column.dtype.is_integer() and column.null_count() and (column.abs() >= EXACT_BELOW).any():
        return column.to_list()
    if not str(column.dtype).startswith(("Categorical", "Enum")):
        return column.to_numpy()
    levels = (
        getattr(column.dtype, "categories", None) if str(column.dtype).startswith("Enum") else None
    )
    return pd.Categorical(column.to_list(), None if levels is None else levels.to_list())


def is_numbered(table: pd.DataFrame) -> bool:
    """Whether the rows' labels are only their numbers. Rows that `read` left out make gaps."""
    if isinstance(table.index, pd.RangeIndex):
        return True
    origin = origin_of(table)
    is_plain = table.index.dtype.kind == "i" and table.index.name is None
    return bool(origin and origin.get("numbered") and is_plain)


def has_labels(table: pd.DataFrame) -> bool:
    """The rows of a file that the caller never saw are numbered here, so no labels match them."""
    return "unseen" not in table.attrs
