"""Terms that formulaic evaluates, as in the release, for a model that today's rules would change.

Those are such as I((x > 0) + (z > 0)), which was a logical or; and what a selection left of
0 + a + b, where b kept the columns that it had beside a.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError

from regx._tables import values
from regx._tables.cells import as_numbers
from regx._tables.coding import Alternative
from regx._tables.numbers import is_text
from regx._tables.recipe import Recipe, refuse_undefined
from regx._tables.terms import column, columns_in, variables_in

#: formulaic would have taken a column headed 1 for the intercept.
ALIAS_OF_1 = "1 "
_FIT_AGAIN = "this stored fit has the columns that release 0.1 gave its formula: fit it again"
_FUNCTIONS = {name: getattr(np, name) for name in ("sqrt", "cbrt", "log1p", "sin", "cos")}


@dataclass(frozen=True, eq=False)
class ReleasedRecipe(Recipe):
    """Its `learned` has an entry for each of the table's columns that it reads, with any levels."""

    spec: Any = None  # formulaic's ModelSpec
    types: dict[str, Any] = field(default_factory=dict)  # of the columns that have levels
    moving: tuple[str, ...] = ()  # the design's columns that depend on other rows

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = self.spec.column_names[int(self.intercept) :]
        return tuple("1" if name == ALIAS_OF_1 else str(name) for name in names)

    @cached_property
    def alternatives(self) -> list[list[Alternative]]:
        return [[] for _ in self.terms]

    def narrowed(self, places: Iterable[int]) -> "ReleasedRecipe":
        """For some of the terms, each coded as it was."""
        places, first = list(places), int(self.intercept)
        # By position, since formulaic's terms keep the hashes of the process that made them.
        structure = self.spec.structure[:first] + [self.spec.structure[first + p] for p in places]
        formula = SimpleFormula([each.term for each in structure])
        terms = tuple(self.terms[place] for place in places)
        needed = columns_in(variables_in(terms))
        return replace(
            self,
            terms=terms,
            learned={column(name): self.learned[column(name)] for name in needed},
            spec=self.spec.update(formula=formula, structure=structure),
            types={name: dtype for name, dtype in self.types.items() if name in needed},
        )

    def design(self, cells: pd.DataFrame) -> Any:
        if moving := [name for name in self.moving if name in self.names]:
            raise ValueError(
                f"{moving[0]} depends on other rows, so it would mean something else for new "
                "ones: use center() or scale(), or compute the column beforehand"
            )
        cells = cells.copy()
        for name, dtype in self.types.items():
            given, learned = cells[name], self.learned[column(name)]
            if dtype.kind in "fiu" and is_text(
                given
            ):  # The release took 1.1 and 1.10 as one level.
                given = as_numbers(name, given)
            codes: Any = values.repeat(column(name), learned, {name: given}, cells.index)
            cells[name] = pd.Series([codes.levels[i] for i in codes.places], cells.index, dtype)
        design = self.evaluate(cells)
        refuse_undefined(design, self.names, cells.index)
        return design

    def centred_design(self, cells: pd.DataFrame, flags: Any) -> Any:
        raise ValueError(_FIT_AGAIN)

    def term_design(self, place: int, cells: pd.DataFrame) -> Any:
        raise ValueError(_FIT_AGAIN)

    def evaluate(self, cells: pd.DataFrame) -> Any:
        """Each column must have the type that it had in the fit."""
        table = cells.reset_index(drop=True).rename(columns={"1": ALIAS_OF_1})
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error", DataMismatchWarning)
                matrix = self.spec.get_model_matrix(table, context=_FUNCTIONS)
        except (FormulaicError, DataMismatchWarning) as error:
            raise ValueError(str(error).strip().partition("\n")[0]) from error
        return np.asarray(matrix, np.float64)[:, int(self.intercept) :]
