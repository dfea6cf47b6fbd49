"""From dask's arrays and tables to blocks of checked rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from regx._backend import Ops, dask_blocks, ops_for
from regx._backend.choice import is_dask
from regx._dask.fit import Block, BlockFit, fit_blocks
from regx._model.fitting import refuse_values
from regx._model.inputs import as_array, as_column, as_design, is_count, is_weight
from regx._model.labels import Labels, Rows, plain_labels


def fit_on_dask(
    X: Any, y: Any, *, intercept: bool, backend: Any, dtype: Any, **extras: Any
) -> BlockFit:
    """X is a formula, an array or a table, and `extras` are the weights and the counts."""
    if backend not in (None, "numpy", "auto"):
        raise ValueError(f"backend is {backend!r}, but dask's blocks are worked on with numpy")
    extras = {name: value for name, value in extras.items() if value is not None}
    if isinstance(X, str):
        return _of_table(y, X, intercept, dtype, extras)
    if hasattr(X, "to_frame"):
        X = X.to_frame(X.name or "x1")
    if hasattr(X, "columns"):
        return _of_table(X, None, intercept, dtype, {"y": y, **extras})
    given = {"X": X, "y": y, **extras}
    for name, value in given.items():
        if hasattr(value, "to_dask_array"):
            given[name] = value.to_dask_array()
        elif not is_dask(value):
            given[name] = as_array(name, value)
    blocks, starts = dask_blocks.of_arrays(given)
    empty = {name: np.empty((0, *a.shape[1:]), a.dtype) for name, a in given.items()}
    ops, columns = ops_for(empty, None, dtype), as_design("X", empty["X"]).shape[1]
    if columns == 0 and not intercept:
        raise ValueError("the model has no columns and no intercept")
    labels = plain_labels(columns, intercept)

    def checked(arrays: dict[str, Any], place: int) -> Block:
        return _block(ops, arrays, labels, np.arange(starts[place], starts[place + 1]))

    _block(ops, empty, labels, np.arange(0))  # Wrong shapes and types are refused before any work.
    return fit_blocks(ops, blocks.changed(checked), labels, None)


def _block(ops: Ops, arrays: dict[str, Any], labels: Labels, rows: Any) -> Block:
    X = as_design("X", arrays["X"])
    given = {"X": X} | {k: as_column(k, a, len(X)) for k, a in arrays.items() if k != "X"}
    data = np.empty((len(X), X.shape[1] + 1), ops.dtype)
    data[:, :-1], data[:, -1] = X, given["y"]
    weights, counts = (ops.asarray(given[k]) if k in given else None for k in ("weights", "counts"))
    sound = (
        weights is None or is_weight(np, weights).all(),
        counts is None or is_count(np, counts).all(),
    )
    if not (np.isfinite(data.sum()) and all(sound)):
        refuse_values(given, replace(labels, rows=Rows(rows)))
    return Block(data, weights, counts, rows)


def _of_table(
    table: Any, formula: str | None, intercept: bool, dtype: Any, given: dict[str, Any]
) -> BlockFit:
    from regx._dask.table import encode_table

    if not is_dask(table) or not hasattr(table, "columns"):
        raise TypeError("with a dask y, weights or counts, the table must be a dask table too")
    blocks, own_dtype, labels, source = encode_table(table, formula, intercept, given)
    ops, known = ops_for({}, None, own_dtype if dtype is None else dtype), table.known_divisions

    def complete(encoded: tuple[dict[str, Any], Any], _: int) -> Block:
        arrays, cells = encoded
        index = cells.index
        whole = ~np.isnan(arrays["X"].sum(axis=1) + sum(a for k, a in arrays.items() if k != "X"))
        if not whole.all():
            arrays = {name: array[whole] for name, array in arrays.items()}
            cells = cells[whole]
        # Each file of a data set numbers its own rows from 0.
        own = not known and index.name is None and np.array_equal(index, np.arange(len(index)))
        block = _block(ops, arrays, labels, index[whole])
        return block._replace(dropped=int((~whole).sum()), counts_from_zero=own, cells=cells)

    return fit_blocks(ops, blocks.changed(complete), labels, source)
