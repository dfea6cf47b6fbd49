"""Any kind of table as a pandas one, and values aligned with its rows."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regx._backend.choice import is_array, to_host
from regx._backend.options import listing, nearest
from regx._tables.files import PANDAS, read_file


def is_table(value: Any) -> bool:
    return isinstance(value, Mapping | str | os.PathLike) or hasattr(value, "columns")


def as_frame(data: Any, names: Collection[str] = ()) -> pd.DataFrame:
    """A table with text headings, which later changes to `data` do not reach."""
    if isinstance(data, str | os.PathLike):
        return read_file(Path(data).expanduser(), names)
    if isinstance(data, pd.DataFrame):
        table = data.copy(deep=PANDAS < (3, 0))  # Later ones copy on write.
        table.attrs = {}  # The caller's would pass for those of a file.
    elif isinstance(data, Mapping):
        table = _from_columns(data)
    elif hasattr(data, "column_names"):
        table = data.to_pandas()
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
            raise ValueError(
                f"there is no column {name!r} in {table.attrs.get('file', 'the table')}; its "
                f"columns are {listing(map(repr, table.columns), 20)}{nearest(name, table.columns)}"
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
    """A file's rows are numbered here, so no caller's labels could match them."""
    return "file" not in table.attrs
