"""What a fit remembers of its table, to encode new rows and to look up columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regx._backend.choice import to_host
from regx._model.labels import Grid, Labels, Rows, name_rows
from regx._pickling import stored
from regx._tables.cells import as_numbers, refuse_two_spellings
from regx._tables.code import factor_columns
from regx._tables.frames import as_frame, is_path, is_table
from regx._tables.grid import grid_of
from regx._tables.headings import case_notes, folded, matched, typed_as
from regx._tables.numbers import is_text, stripped
from regx._tables.origin import KEY
from regx._tables.pairing import paired
from regx._tables.recipe import Recipe, refuse_undefined
from regx._tables.row_notes import only_columns
from regx._tables.rowwise import refuse_unless_rowwise
from regx._tables.spellings import refuse_lost_spelling
from regx._tables.tokens import spelled


@stored
@dataclass(frozen=True, eq=False)
class TableSource:
    """A fit's table, and how to encode new rows the same way."""

    table: pd.DataFrame
    complete: Any  # which of its rows are in the fit
    recipe: Recipe
    response: Recipe
    offsets: Recipe
    offset: Any  # their sum for each row of the fit, or None
    numbers: frozenset[str]  # the used columns that hold numbers
    texts: frozenset[str]  # and those that hold text
    orders: dict[str, list[Any]]  # the levels of ordered categoricals
    twins: frozenset[str]  # headings that differ from a used one only in letter case
    losses: tuple[str, ...] = ()  # sentences on where the gaps are, and what went with them
    is_whole: bool = True  # False once a pickle has left out some of the table's columns

    @property
    def needed(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(self.recipe.needed + self.offsets.needed))

    @property
    def levels(self) -> dict[str, list[Any]]:
        return self.recipe.levels

    def encode(self, new: Any) -> tuple[Any, Rows] | None:
        if not (is_table(new) or isinstance(new, pd.Series)):
            if self._is_plain:
                return None
            raise TypeError(
                "this fit's terms are not plain columns, so new rows must come as a table "
                f"with the columns {', '.join(self.needed)}"
            )
        cells, notes = self._cells(new, self.needed)
        rows = Rows(cells.index, notes=tuple(notes))
        if self._is_plain and cells.notna().all(axis=None):
            design = cells.to_numpy(np.float64, copy=True)
            refuse_undefined(design, self.needed, cells.index)
            return design, rows
        return _with_gaps(self.recipe, cells), rows

    def observed(self, new: Any) -> Any:
        if not is_table(new):
            raise TypeError("give a table that holds the response, or both X_new and y_new")
        return _with_gaps(self.response, self._cells(new, self.response.needed)[0])[:, 0]

    def offset_of(self, new: Any) -> Any:
        return _with_gaps(self.offsets, self._cells(new, self.offsets.needed)[0]).sum(axis=1)

    def column_of(self, new: Any, name: str) -> Any:
        table = self._as_table(new, [name])
        return as_numbers(name, table[matched(table, [name], self.twins)[name]]).to_numpy()

    def design(self) -> Any:
        return self.recipe.design(self._own_cells(self.recipe.needed))

    def centred_design(self) -> Any:
        if all(len(term) == 1 for term in self.recipe.terms):
            return None
        return self.recipe.centred_design(self._own_cells(self.recipe.needed), self._flags)

    def grid(self, names: Sequence[str], at: Mapping[str, Any], counts: Any) -> Grid:
        recipes, cells = (self.recipe, self.offsets), self._own_cells(self.needed)
        return grid_of(recipes, cells, names, at, counts, self._flags)

    def narrowed(self, terms: Sequence[int]) -> tuple[Self, str]:
        recipe = self.recipe.narrowed(terms)
        formula = spelled(recipe.terms, recipe.intercept, self.offsets.learned)
        return replace(self, recipe=recipe), formula

    def widened(self, labels: Labels) -> tuple[Self, Labels] | None:
        if self.recipe.has_spares or not any(self.recipe.alternatives):
            return None
        recipe = self.recipe.widened()
        names = labels.names[: labels.intercept] + recipe.names
        return replace(self, recipe=recipe), replace(labels, names=names, grouping=recipe.grouping)

    def per_row(self, name: str, values: Any) -> Any:
        if isinstance(values, str):
            column = self._column(values)
            if is_text(column):
                column = stripped(column).astype(object)
                refuse_two_spellings(values, column.dropna().unique(), "pass them as an array")
            values = column.to_numpy()
        values = to_host(paired(name, values, self.table))
        if (missing := pd.isna(values).reshape(len(values), -1).any(axis=1) & self.complete).any():
            raise ValueError(f"{name} has no label in {name_rows(self.table.index[missing])}")
        return values[self.complete]

    def notes_on(self, name: str) -> list[str]:
        return case_notes(matched(self.table, [name], self.twins))

    def _for_pickle(self) -> Self:
        """A pickle travels, so it holds only the columns that the model uses."""
        used = matched(self.table, [*dict.fromkeys(self.response.needed + self.needed)]).values()
        is_whole = self.is_whole and len(used) == self.table.shape[1]
        return replace(self, table=only_columns(self.table, list(used)), is_whole=is_whole)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        """Nothing changes it, and a copy must not lose what a pickle leaves out."""
        return self

    @property
    def _is_plain(self) -> bool:
        """Whether the design is just some of the table's columns."""
        return self.offset is None and list(self.recipe.names) == self.needed

    @property
    def _flags(self) -> set[str]:
        """The columns of True and False. They are coded as numbers, but are factors at heart."""
        headings = matched(self.table, self.needed).items()
        return {n for n, h in headings if pd.api.types.infer_dtype(self.table[h]) == "boolean"}

    def _own_cells(self, names: list[str]) -> pd.DataFrame:
        """Of the fit's rows, with each column of the type that it had."""
        factors = factor_columns([*self.recipe.learned, *self.offsets.learned])
        return typed_as(self.table, matched(self.table, names), factors)[self.complete]

    def _column(self, name: str) -> pd.Series:
        try:
            return self.table[matched(self.table, [name], self.twins)[name]]
        except ValueError:
            if self.is_whole:
                raise
            raise ValueError(
                f"there is no column {name!r} here, since a pickle keeps only the columns in the "
                "formula: pass the column's values in place of its name, or fit again"
            ) from None

    def _as_table(self, new: Any, names: Collection[str]) -> pd.DataFrame:
        if isinstance(new, pd.Series):  # One row, or the only column
            only = self.needed[0] if len(self.needed) == 1 else None
            is_row = only is None or folded(only) in {folded(str(label)) for label in new.index}
            new = new.to_frame().T if is_row else new.to_frame(only)
        return as_frame(new, names)

    def _cells(self, new: Any, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
        """New rows' cells, with each column of the type that it had in the fit; and any notes."""
        table = self._as_table(new, names)
        headings = matched(table, names, self.twins)
        wrapped = factor_columns([*self.recipe.learned, *self.response.learned])
        cells = typed_as(table, headings, wrapped | dict.fromkeys(set(names) - self.numbers, True))
        for name, dtype in zip(names, cells.dtypes, strict=True):
            if name in self.texts and dtype.kind in "fiu":
                for cell in table[headings[name]].dropna().unique() if name in self.levels else ():
                    refuse_lost_spelling(name, cell, self.levels[name])
                cells[name] = _as_text(table[headings[name]]).where(cells[name].notna())
            elif name in self.numbers and dtype.kind not in "fiub" and name not in self.levels:
                cells[name] = as_numbers(name, cells[name])
            if name in self.orders:
                cells[name] = _in_order(name, cells[name], self.orders[name])
        left_out = table.attrs[KEY]["left_out"] if is_path(new) else []  # `read` would have warned.
        return cells, [*left_out, *case_notes(headings)]


def _with_gaps(recipe: Recipe, cells: pd.DataFrame) -> Any:
    """The design of new rows, with NaN where a cell is missing."""
    refuse_unless_rowwise(recipe.learned)
    complete = cells.notna().all(axis=1).to_numpy()
    if len(cells) and complete.all():
        return recipe.design(cells)
    design = np.full((len(cells), len(recipe.names)), np.nan)
    if complete.any():
        design[complete] = recipe.design(cells[complete])
    return design


def _as_text(column: pd.Series) -> pd.Series:
    """Cells that look like numbers, of a column that was text in the fit."""
    if is_text(column):
        return stripped(column).astype(object)
    return column.astype(object).map(lambda cell: str(cell).removesuffix(".0")).astype(object)


def _in_order(name: str, column: pd.Series, levels: list[Any]) -> pd.Series:
    """So that g > "low" means what it did in the fit."""
    column = column.astype(object)
    if len(unseen := column[column.notna() & ~column.isin(levels)]):
        raise ValueError(
            f"column {name!r} has the level {unseen.iloc[0]!r}, which the fit never saw"
        )
    return column.astype(pd.CategoricalDtype(levels, ordered=True))
