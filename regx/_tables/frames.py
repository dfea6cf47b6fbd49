"""Any kind of table as a pandas one, and values aligned with its rows."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from regx._backend.choice import is_array, is_dask, to_host
from regx._backend.options import listing, nearest
from regx._tables.delimited import PANDAS
from regx._tables.files import File
from regx._tables.origin import KEY, name_of


def is_table(value: Any) -> bool:
    return isinstance(value, Mapping | str | os.PathLike | File) or hasattr(value, "columns")


def as_frame(data: Any, names: Collection[str] = ()) -> pd.DataFrame:
    """A table with text headings, which later changes to `data` do not reach."""
    if isinstance(data, str | os.PathLike):
        data = File(data)
    if isinstance(data, File):
        table = data.read(names)
        table.attrs["unseen"] = True
        return table
    if is_dask(data):
        raise TypeError("these rows must be in memory, not a dask table: call .compute() on them")
    if isinstance(data, pd.DataFrame):
        table = data.copy(deep=PANDAS < (3, 0))  # Later ones copy on write.
        table.attrs = {key: value for key, value in data.attrs.items() if key == KEY}
    elif isinstance(data, Mapping):
        table = _from_columns(data)
    elif hasattr(data, "column_names"):
        table = data.to_pandas()
        table.attrs = {}
    elif hasattr(data, "get_columns"):  # polars' own to_pandas needs pyarrow.
        table = _from_columns({column.name: _from_polars(column) for column in data.get_columns()})
    else:
        raise TypeError(
            f"data is a {type(data).__name__}; it must be a pandas, polars or Arrow table, "
            "a dict of columns or a path"
        )
    table.columns = [str(name) for name in table.columns]
    if table.columns.has_duplicates:
        twice = listing(map(repr, table.columns[table.columns.duplicated()].unique()))
        raise ValueError(f"the table has more than one column named {twice}")
    return table


def require_columns(table: pd.DataFrame, names: Collection[str]) -> None:
    for name in names:
        if name not in table.columns:
            cased = any(name.casefold() == other.casefold() for other in table.columns)
            raise ValueError(
                f"there is no column {name!r} in {name_of(table)}{' in that letter case' * cased}; "
                f"its columns are {listing(map(repr, table.columns), 20)}"
                f"{nearest(name, table.columns)}"
            )


def aligned(name: str, values: Any, index: pd.Index, labelled: bool = True) -> Any:
    """`values` as a plain array, once it is known to have one for each row."""
    if hasattr(values, "iloc") and labelled and not values.index.equals(index):
        raise ValueError(
            f"the row labels of {name} differ from the other data's, so their rows cannot be "
            "paired: reindex one by the other, or pass .to_numpy() to pair them by position"
        )
    if not is_array(values):
        values = np.asarray(values)
    if values.shape[:1] != (len(index),):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but the data have {len(index):,} rows"
        )
    return values


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: to_host(c) if is_array(c) else c for name, c in columns.items()}
    lengths = {name: len(c) for name, c in columns.items() if np.ndim(c)}
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"the columns differ in length: {listing(f'{k} has {v}' for k, v in lengths.items())}"
        )
    indexes = [(name, c) for name, c in columns.items() if isinstance(c, pd.Series)]
    for name, column in indexes:
        aligned(repr(name), column, indexes[0][1].index)
    return pd.DataFrame(columns, index=None if lengths else [0])


def _from_polars(column: Any) -> Any:
    if not str(column.dtype).startswith(("Categorical", "Enum")):
        return column.to_numpy()
    levels = (
        getattr(column.dtype, "categories", None) if str(column.dtype).startswith("Enum") else None
    )
    return pd.Categorical(column.to_list(), None if levels is None else levels.to_list())


def has_labels(table: pd.DataFrame) -> bool:
    """The rows of a file that the caller never saw are numbered here, so no labels match them."""
    return "unseen" not in table.attrs
