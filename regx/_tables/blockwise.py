"""From dask's arrays and tables to blocks of checked rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regx._backend import Ops, dask_blocks, ops_for
from regx._backend.choice import is_dask
from regx._model.blockwise import Block, BlockFit, fit_blocks
from regx._model.fitting import refuse_values
from regx._model.inputs import as_array, as_column, as_design, is_count, is_weight
from regx._model.labels import Labels, Rows, plain_labels

_MOST_LEVELS = 5000
_SAMPLE_ROWS = 1000


def fit_on_dask(
    X: Any, y: Any, *, intercept: bool, backend: Any, dtype: Any, **extras: Any
) -> BlockFit:
    """X is a formula, an array or a table, and `extras` are the weights and the counts."""
    if backend not in (None, "numpy", "auto"):
        raise ValueError(f"backend is {backend!r}, but dask's blocks are worked on with numpy")
    extras = {name: value for name, value in extras.items() if value is not None}
    if isinstance(X, str):
        return _of_table(y, X, None, intercept, dtype, extras)
    if hasattr(X, "columns") and is_dask(X):
        return _of_table(X, None, y, intercept, dtype, extras)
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


def _block(ops: Ops, arrays: dict[str, Any], labels: Labels, rows: Any, dropped: int = 0) -> Block:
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
    return Block(data, weights, counts, rows, dropped)


def _of_table(
    table: Any, formula: str | None, y: Any, intercept: bool, dtype: Any, extras: dict[str, Any]
) -> BlockFit:
    from regx._tables.cells import as_numbers
    from regx._tables.formula import encode, terms_of

    if not (is_dask(table) and hasattr(table, "columns")):
        raise TypeError("with dask, a formula needs a dask table")
    named = {"y": y, **extras} if formula is None else extras
    for name, value in named.items():
        if not isinstance(value, str):
            if not (is_dask(value) and hasattr(value, "to_frame")):
                raise TypeError(
                    f"for a dask table, {name} must be a column of it, or a column's name"
                )
            if name == "y" and value.name in table.columns:
                raise ValueError(
                    f"X holds the response {value.name!r}: call fit(X, {value.name!r})"
                )
            named[name] = column = str(value.name if name == "y" and value.name else name)
            while column in table.columns:
                named[name] = column = column + "_"
            table = table.assign(**{column: value})
    y, table = named.pop("y", None), table.rename(columns=str)

    head = _first_rows(dask_blocks.of_table(table, table.columns))
    parsed, used, factors = terms_of(formula, y, head, intercept, named)
    blocks = dask_blocks.of_table(table, used)
    sample = head[used]
    if factors or sample.dropna().empty:
        sample = blocks.reduce(
            lambda part, _: _each_level([part], factors), partial(_each_level, factors=factors)
        )
    made = encode(sample.reset_index(drop=True), *parsed, dict(named), [], formula)
    source, labels = made["source"], replace(made["labels"], rows=None)
    if states := [*source.recipe.transform_state, *source.response.recipe.transform_state]:
        raise ValueError(
            f"{states[0]} depends on all the rows: for dask, compute the column beforehand"
        )
    ops = ops_for({"X": made["X"], "y": made["y"]}, None, dtype)

    def encoded(part: Any, _: int) -> Block:
        arrays = {"X": source.encode(part)[0], "y": source.observed(part)}
        arrays |= {k: as_numbers(c, part[c]).to_numpy() for k, c in named.items()}
        whole = ~np.isnan(arrays["X"].sum(axis=1) + sum(a for k, a in arrays.items() if k != "X"))
        if not whole.all():
            arrays = {name: array[whole] for name, array in arrays.items()}
        return _block(ops, arrays, labels, part.index[whole], int((~whole).sum()))

    return fit_blocks(ops, blocks.changed(encoded), labels, source)


def _first_rows(blocks: dask_blocks.Blocks) -> Any:
    for place in range(len(blocks.parts)):
        if len(head := blocks.of_one(lambda part, _: part.iloc[:_SAMPLE_ROWS].copy(), place)):
            return head
    raise ValueError("the table has no rows")


def _each_level(parts: Sequence[Any], factors: list[str]) -> Any:
    """A few complete rows, with every level of the factors among them."""
    import pandas as pd

    from regx._tables.cells import typed

    table = pd.concat([part for part in parts if len(part)] or parts[:1])
    table = table[typed(table, table.columns, factors).notna().all(axis=1).to_numpy()]
    first = np.arange(len(table)) < 2
    for name in factors:
        first |= (new := ~table[name].duplicated().to_numpy())
        if new.sum() > _MOST_LEVELS:
            raise ValueError(
                f"column {name!r} has over {_MOST_LEVELS:,} levels, the limit for dask"
            )
    return table[first]
