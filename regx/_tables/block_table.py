"""A dask table's terms and levels. They are settled once, so that every block is read alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regx._backend import dask_blocks
from regx._backend.dask_blocks import Blocks
from regx._model.labels import Labels
from regx._tables import terms as formulas
from regx._tables.cells import as_numbers, typed
from regx._tables.formula import encode, terms_of
from regx._tables.numbers import is_text
from regx._tables.source import TableSource

_MOST_LEVELS = 5000
_SAMPLE_ROWS = 1000


class Encoded(NamedTuple):
    blocks: Blocks  # of the arguments of a fit, with NaN for missing cells; and the rows' labels
    example: dict[str, Any]
    labels: Labels
    source: TableSource


def encode_table(
    table: Any, formula: str | None, intercept: bool, given: dict[str, Any]
) -> Encoded:
    """`given` holds the weights, the counts and without a formula y: names, or dask columns."""
    table = table.rename(columns=str)
    columns = {name: value for name, value in given.items() if not isinstance(value, str)}
    for name, column in columns.items():
        if not hasattr(column, "npartitions") or column.ndim != 1 or not hasattr(column, "index"):
            raise TypeError(
                f"for a dask table, {name} must be one of its columns, or a column's name"
            )
        if name == "y" and column.name in table.columns:
            raise ValueError(f"X holds the response {column.name!r}: call fit(X, {column.name!r})")
        given[name] = str(column.name or name) if name == "y" else name
        while given[name] in table.columns:
            given[name] += "_"
    columns = {given[name]: column for name, column in columns.items()}

    def blocks_of(names: Sequence[str]) -> Blocks:
        own = table[[name for name in names if name not in columns]]
        return dask_blocks.of_table(own, columns).changed(_joined)

    y, head = given.pop("y", None), _first_rows(blocks_of(table.columns))
    parsed, used, unique = terms_of(formula, y, head, intercept, given)
    if doubtful := [name for name in unique if name not in formulas.mentioned(formula or "")]:
        raise ValueError(
            f"column {doubtful[0]!r} differs in most of the first rows, so it may be labels or a "
            "factor: leave it out, make it the index, or name it in the formula"
        )
    blocks, wrapped = blocks_of(used), formulas.variables(parsed[1], head.columns)[1]
    if text := [name for name in used if is_text(head[name])]:
        seen = blocks.reduce(partial(_texts, text), _merge_texts)
        meanings = {name: _meanings(name, seen[name], wrapped) for name in text}
        blocks = blocks.changed(partial(_retyped, meanings))
        head = _retyped(meanings, head, 0)
    sample = head[used]
    factors = [name for name in used if name in wrapped or sample[name].dtype.kind not in "fiub"]
    if factors or sample.dropna().empty:
        merge = partial(_each_level, factors)
        sample = blocks.reduce(lambda part, _: merge([part]), merge)
    if sample.empty:
        raise ValueError("every row has a missing cell")
    made = encode(sample.reset_index(drop=True), *parsed, dict(given), [], formula)
    source = made["source"]
    if states := [*source.recipe.transform_state, *source.response.recipe.transform_state]:
        raise ValueError(f"{states[0]} depends on all the rows: for dask, compute it beforehand")

    def encoded(part: pd.DataFrame, _: int) -> tuple[dict[str, Any], pd.Index]:
        arrays = {name: as_numbers(c, part[c]).to_numpy() for name, c in given.items()}
        return {"X": source.encode(part)[0], "y": source.observed(part), **arrays}, part.index

    example = {name: made[name] for name in "Xy"}
    return Encoded(blocks.changed(encoded), example, replace(made["labels"], rows=None), source)


def _joined(block: tuple[pd.DataFrame, dict[str, pd.Series]], _: int) -> pd.DataFrame:
    part, columns = block
    for name, column in columns.items():
        if not column.index.equals(part.index):
            raise ValueError(f"X and {name} have different indexes: take both from one table")
    return (
        pd.concat([part, *(c.rename(name) for name, c in columns.items())], axis=1)
        if columns
        else part
    )


def _first_rows(blocks: Blocks) -> pd.DataFrame:
    for place in range(len(blocks.parts)):
        if len(head := blocks.of_one(lambda part, _: part.iloc[:_SAMPLE_ROWS].copy(), place)):
            return head
    raise ValueError("the table has no rows")


def _texts(names: list[str], part: pd.DataFrame, _: int) -> dict[str, pd.Series]:
    """How often each text occurs in each of these columns."""
    return _merge_texts([{name: part[name].astype(object).value_counts() for name in names}])


def _merge_texts(found: Sequence[dict[str, pd.Series]]) -> dict[str, pd.Series]:
    merged = {}
    for name in found[0]:
        merged[name] = pd.concat([each[name] for each in found]).groupby(level=0, sort=False).sum()
        _limit_levels(name, len(merged[name]))
    return merged


def _meanings(name: str, counts: pd.Series, wrapped: set[str]) -> pd.Series:
    """Each text's number, level or gap, decided as for the whole column in memory."""
    times = np.ceil(counts.to_numpy() / max(counts.sum() / _SAMPLE_ROWS, 1)).astype(int)
    texts = pd.Series(counts.index, counts.index, object).repeat(times)
    values = typed(texts.reset_index(drop=True).to_frame(name), [name], wrapped)[name]
    values = values.set_axis(texts.index)[~texts.index.duplicated()]
    return values if values.dtype.kind == "f" else values.astype("category")


def _retyped(meanings: dict[str, pd.Series], part: pd.DataFrame, _: int) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, values in meanings.items():
        part[name] = values.reindex(part[name].astype(object)).set_axis(part.index)
    return part


def _each_level(factors: list[str], parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A few complete rows, with every level of the factors among them."""
    table = pd.concat([part for part in parts if len(part)] or parts[:1]).dropna()
    first = np.arange(len(table)) < 2
    for name in factors:
        first |= (new := ~table[name].duplicated().to_numpy())
        _limit_levels(name, new.sum())
    return table[first]


def _limit_levels(name: str, count: int) -> None:
    if count > _MOST_LEVELS:
        raise ValueError(
            f"column {name!r} has over {_MOST_LEVELS:,} different values, the limit for text or a "
            "factor on dask: convert it to numbers, or leave it out"
        )
