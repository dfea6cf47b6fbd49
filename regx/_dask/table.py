"""A dask table's terms and levels. They are settled once, so that every block is read alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regx._backend import dask_blocks
from regx._backend.dask_blocks import Blocks
from regx._model.labels import Labels, Rows
from regx._tables import parser
from regx._tables.cells import as_numbers, typed
from regx._tables.code import factor_columns
from regx._tables.evaluation import evaluate
from regx._tables.formula import Request, all_but, encode, read_formula
from regx._tables.functions import Levels
from regx._tables.headings import case_notes
from regx._tables.numbers import is_text
from regx._tables.rowwise import is_rowwise, is_stateful
from regx._tables.source import TableSource
from regx._tables.terms import Variable, variables_in
from regx._tables.values import is_factor

_MOST_LEVELS = 5000
_SAMPLE_ROWS = 1000


class Encoded(NamedTuple):
    blocks: Blocks  # of the arguments of a fit, with NaN for missing cells; and their table
    dtype: str
    labels: Labels
    source: TableSource


def encode_table(
    table: Any, formula: str | None, intercept: bool, given: dict[str, Any]
) -> Encoded:
    """`given` holds the weights, the counts and without a formula y: names, or dask columns."""
    given_table, table = table, table.rename(columns=str)
    own_heading = dict(zip(table.columns, given_table.columns, strict=True))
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
        # Chosen before they are renamed, or dask would keep the others in its graph.
        own = given_table[[own_heading[name] for name in names if name not in columns]]
        own = own.rename(columns=str)
        return dask_blocks.of_table(own, columns).changed(_joined)

    y, head = given.pop("y", None), _first_rows(blocks_of(table.columns))
    if formula is None:
        request = all_but(y, head, intercept, given)
    else:
        request = read_formula(formula, head, intercept, given)
    _require_by_blocks(request)
    headings, used = request.headings, list(request.headings)
    head = _renamed(headings, head, 0)
    blocks = blocks_of(list(headings.values())).changed(partial(_renamed, headings))
    if text := [name for name in used if is_text(head[name])]:
        seen = blocks.reduce(partial(_texts, text), _merge_texts)
        wrapped = factor_columns(request.formula.variables)
        meanings = {name: _meanings(name, seen[name], wrapped) for name in text}
        blocks = blocks.changed(partial(_retyped, meanings))
        head = _retyped(meanings, head, 0)
    sample, variables = head.dropna(), variables_in(request.formula.terms)
    if sample.empty or _factors(variables, sample):
        merge = partial(_each_level, variables)
        sample = blocks.reduce(lambda part, _: merge([part]), merge)
    if sample.empty:
        raise ValueError("every row has a missing cell")
    request = request._replace(headings={name: name for name in used}, label_columns=[])
    made = encode(sample.reset_index(drop=True), request, dict(given))
    source = made["source"]

    def encoded(part: pd.DataFrame, _: int) -> tuple[dict[str, Any], pd.DataFrame]:
        arrays = {name: as_numbers(c, part[c]).to_numpy() for name, c in given.items()}
        return {"X": source.encode(part)[0], "y": source.observed(part), **arrays}, part

    labels = replace(made["labels"], rows=Rows((), notes=tuple(case_notes(headings))))
    return Encoded(blocks.changed(encoded), made["dtype"] or "float64", labels, source)


def _require_by_blocks(request: Request) -> None:
    """Refuse what a block cannot settle alone."""
    if request.text is None or parser.has_dot(request.text):
        named = parser.named_columns(request.text or "")
        if doubtful := [name for name in request.label_columns if name not in named]:
            raise ValueError(
                f"column {doubtful[0]!r} differs in most of the first rows, so it may be labels or "
                "a factor: leave it out, make it the index, or name it in the formula"
            )
    if offsets := request.formula.offsets:
        raise ValueError(
            f"dask cannot add {offsets[0].text} back to the fitted values: subtract it from the "
            "response, as in I(y - z) ~ x"
        )
    for variable in request.formula.variables:
        if is_stateful(variable) or not is_rowwise(variable):
            raise ValueError(
                f"{variable.text} depends on all the rows: for dask, compute it beforehand"
            )


def _renamed(headings: dict[str, str], part: pd.DataFrame, _: int) -> pd.DataFrame:
    """The used columns, under the formula's names for them."""
    return part[list(headings.values())].set_axis(list(headings), axis=1)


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


def _meanings(name: str, counts: pd.Series, wrapped: dict[str, bool]) -> pd.Series:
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


def _factors(variables: list[Variable], table: pd.DataFrame) -> dict[str, pd.Series]:
    """The values of those variables that are factors."""
    cells, found = dict(table.reset_index(drop=True).items()), {}
    for variable in variables:
        if is_factor(value := evaluate(variable, cells, {})):
            found[variable.text] = pd.Series(value.values if isinstance(value, Levels) else value)
    return found


def _each_level(variables: list[Variable], parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A few complete rows, with every level of the factors among them."""
    table = pd.concat([part for part in parts if len(part)] or parts[:1]).dropna()
    if table.empty:
        return table
    first = np.arange(len(table)) < 2
    for name, values in _factors(variables, table).items():
        first |= (new := ~values.duplicated().to_numpy())
        _limit_levels(name, new.sum())
    return table[first]


def _limit_levels(name: str, count: int) -> None:
    if count > _MOST_LEVELS:
        raise ValueError(
            f"column {name!r} has over {_MOST_LEVELS:,} different values, the limit for text or a "
            "factor on dask: convert it to numbers, or leave it out"
        )
