"""Checks at the door, so that kernels get clean arrays."""

from typing import Any

import array_api_compat as compat
import numpy as np

from regx._backend import Array
from regx._backend.choice import is_array, to_host
from regx._model.labels import Labels


def as_array(name: str, value: Any) -> Array:
    """An array of real numbers, in the library that it came in."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} is a masked array with masked cells: drop those rows first")
    if hasattr(value, "toarray") or getattr(value, "is_sparse", False):
        raise TypeError(f"{name} is a sparse matrix: pass a dense one, such as {name}.toarray()")
    if isinstance(value, np.ndarray | np.generic) or not is_array(value):
        try:
            value = np.asarray(value)
            value = value.astype(np.float64) if value.dtype == object else value
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} is not a rectangular array of numbers ({error})") from None
    if not compat.array_namespace(value).isdtype(
        value.dtype, ("bool", "integral", "real floating")
    ):
        hint = "; for text columns, use a formula" if "U" in str(value.dtype) else ""
        raise TypeError(f"{name} has type {value.dtype}; it must hold real numbers{hint}")
    return value


def as_column(name: str, value: Any, rows: int) -> Array:
    """One number for each of `rows` rows."""
    array = as_array(name, value)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}; it must be one column, of shape ({rows},). "
            "For several, call once for each, or use jax.vmap"
        )
    if array.shape[0] != rows:
        raise ValueError(f"X has {rows:,} rows but {name} has {array.shape[0]:,}")
    return array


def as_design(name: str, value: Any) -> Array:
    array = as_array(name, value)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}; it must be (rows,) or (rows, columns). "
            "For several data sets, call once for each, or use jax.vmap"
        )
    return array[:, None] if array.ndim == 1 else array


def is_count(xp: Any, values: Array) -> Array:
    return is_weight(xp, values) & (values == xp.round(values))


def is_weight(xp: Any, values: Array) -> Array:
    return xp.isfinite(values) & (values >= 0)


def refuse_first(name: str, values: Array, good: Any, needed: str, labels: Labels) -> None:
    """Raise for the first cell of `values` that fails the numpy test `good`, if there is one."""
    host = to_host(values)
    bad = np.argwhere(~good(host))
    if not len(bad):
        return
    row, *column = bad[0]
    place = f"row {labels.of_rows(len(host))[row]}"
    if column:
        place += f", column {column[0]} ({labels.names[column[0] + labels.intercept]})"
    others = f", and {len(bad) - 1:,} more such" if len(bad) > 1 else ""
    value = host[tuple(bad[0])]
    raise ValueError(
        f"{name} has {'NaN' if np.isnan(value) else value} at {place}{others}; {needed}"
    )
