"""What a fit remembers of its table, to encode new rows and to look up columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regx._backend.choice import to_host
from regx._model.labels import name_rows
from regx._tables import terms as formulas
from regx._tables.cells import as_numbers, refuse_two_spellings, typed
from regx._tables.frames import aligned, as_frame, has_labels, is_table, require_columns
from regx._tables.numbers import is_text, stripped


@dataclass(frozen=True, eq=False)
class TableSource:
    """A fit's table, and how to encode new rows the same way."""

    table: pd.DataFrame
    complete: Any  # which of its rows are in the fit
    recipe: Any  # formulaic's
    intercept: bool
    needed: list[str]
    factors: set[str]
    levels: dict[str, list[Any]]
    ends: tuple[pd.DataFrame, Any]  # the fit's first and last rows: their cells, and their design
    response: "TableSource | None" = None  # the same, for the left side of the formula
    losses: tuple[str, ...] = ()  # sentences on where the gaps are, and what went with them

    def encode(self, new: Any) -> tuple[Any, Any] | None:
        if isinstance(new, pd.Series):  # One row, or the only column
            one_row = set(self.needed) <= set(new.index) or len(self.needed) != 1
            new = new.to_frame().T if one_row else new.to_frame(self.needed[0])
        if not is_table(new):
            if self._is_plain:
                return None
            raise TypeError(
                "this fit's terms are not plain columns, so new rows must come as a table "
                f"with the columns {', '.join(self.needed)}"
            )
        table = as_frame(new, self.needed)
        require_columns(table, self.needed)
        text = [name for name, seen in self.levels.items() if isinstance(seen[0], str)]
        cells = typed(table, self.needed, self.factors | set(self.levels))
        for name in self.needed:
            if name in text and cells[name].dtype.kind in "fiu":
                cells[name] = table[name].astype(object).where(cells[name].notna())
            elif cells[name].dtype.kind != "f" and self._is_number(name):
                cells[name] = as_numbers(name, cells[name])
        complete = cells.notna().all(axis=1).to_numpy()
        if self._is_plain and complete.all():  # formulaic would only copy them, three times.
            design = cells.to_numpy(np.float64, copy=True)
            refuse_undefined(design, self.needed, cells.index)
            return design, table.index
        design = np.full((len(table), len(self.recipe.column_names) - self.intercept), np.nan)
        if complete.any():
            if self._moving_column is not None:
                raise ValueError(
                    f"{self._moving_column} depends on other rows, so it would mean something else "
                    "for new ones: use center() or scale(), or compute the column beforehand"
                )
            cells = cells[complete].copy()
            for name, seen in self.levels.items():
                values = formulas.as_levels(name, cells[name], seen)
                cells[name] = pd.Series(values, cells.index, self.ends[0][name].dtype)
            design[complete] = formulas.model_matrix_like(self.recipe, self.intercept, cells)
            refuse_undefined(
                design[complete], self.recipe.column_names[self.intercept :], cells.index
            )
        return design, table.index

    def observed(self, new: Any) -> Any:
        assert self.response is not None
        if not is_table(new) or not (encoded := self.response.encode(new)):
            raise TypeError("give a table that holds the response, or both X_new and y_new")
        return encoded[0][:, 0]

    def narrowed(self, terms: Sequence[int]) -> tuple["TableSource", str]:
        recipe, kept, columns = formulas.narrowed(self.recipe, terms)
        needed, factors = formulas.variables(kept, self.table.columns)
        levels = {name: seen for name, seen in self.levels.items() if name in needed}
        ends = self.ends[0], self.ends[1][:, [column - self.intercept for column in columns]]
        source = replace(
            self, recipe=recipe, needed=needed, factors=factors, levels=levels, ends=ends
        )
        return source, formulas.spelled(kept, self.intercept)

    def per_row(self, name: str, values: Any) -> Any:
        if isinstance(values, str):
            require_columns(self.table, [values])
            column = self.table[values]
            if is_text(column):
                column = stripped(column).astype(object)
                refuse_two_spellings(values, column.dropna().unique(), "pass them as an array")
            values = column
        values = to_host(aligned(name, values, self.table.index, has_labels(self.table)))
        if (missing := pd.isna(values).reshape(len(values), -1).any(axis=1) & self.complete).any():
            raise ValueError(f"{name} has no label in {name_rows(self.table.index[missing])}")
        return values[self.complete]

    @property
    def _is_plain(self) -> bool:
        """Whether the design is just some of the table's columns."""
        return [*map(formulas.heading, self.recipe.column_names[self.intercept :])] == self.needed

    @cached_property
    def _moving_column(self) -> str | None:
        """A column such as I(x - x.mean()), which a row does not give when it comes alone."""
        cells, design = self.ends
        for row, expected in enumerate(design):
            alone = formulas.model_matrix_like(self.recipe, self.intercept, cells.iloc[[row]])[0]
            same = np.abs(alone - expected) <= 1e-5 * np.abs(design).max(axis=0) + 1e-12
            if not same.all():
                return str(self.recipe.column_names[self.intercept + int(np.argmin(same))])
        return None

    def _is_number(self, name: str) -> bool:
        if name in self.levels or name in self.factors:
            return False
        return bool(typed(self.table.iloc[:1000], [name], ())[name].dtype.kind == "f")


def refuse_undefined(matrix: Any, names: Any, labels: pd.Index) -> None:
    if not (finite := np.isfinite(matrix)).all():
        column = int(np.argmin(finite.all(axis=0)))
        hint = ": a logarithm needs positive values" if "log" in names[column] else ""
        raise ValueError(
            f"{names[column]} is not finite in {name_rows(labels[~finite[:, column]])}{hint}"
        )
