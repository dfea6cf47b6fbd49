"""What a fit remembers of its table, from the release's formulaic recipes."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from regx._model.labels import Rows, name_rows
from regx._storage.released.recipe import ALIAS_OF_1, ReleasedRecipe
from regx._tables import code
from regx._tables.formula import Request, encode
from regx._tables.recipe import Recipe
from regx._tables.rowwise import is_rowwise
from regx._tables.source import TableSource
from regx._tables.terms import Formula, Term, Variable, column, columns_in
from regx._tables.values import Learned

_COMPLETE = "\0complete"  # a heading that no table has
#: By the design's bytes to a number: how far a column may be from the stored one, for its size.
_SAME = {8: 1e-10, 4: 1e-5}


class OldSource:
    """Unpickling gives it the fields of the release's `TableSource`."""

    table: pd.DataFrame
    complete: Any
    recipe: Any  # formulaic's ModelSpec
    intercept: bool
    needed: list[str]
    factors: set[str]
    levels: dict[str, list[Any]]
    ends: tuple[pd.DataFrame, Any]  # the fit's first and last rows: their cells, and their design
    response: "OldSource"
    losses: tuple[str, ...]

    def source(self, design: Any) -> TableSource:
        """Today's reading of the formula if it gives the stored design, and else the release's."""
        if "_source" not in vars(self):
            self._source: TableSource = self._learned_again(design) or self.as_released
        return self._source

    @cached_property
    def as_released(self) -> TableSource:
        levels, needed = self.levels, {*self.needed, *self.response.needed}
        return TableSource(
            self.table,
            self.complete,
            self._released_recipe(),
            self.response._released_recipe(),
            offsets=Recipe((), False, {}),
            offset=None,
            numbers=frozenset(needed - self.factors - set(levels)),
            texts=frozenset(name for name in levels if isinstance(levels[name][0], str)),
            orders={},
            twins=frozenset(self.table.columns) - needed,
            losses=self.losses,
        )

    # The blocks of a fit on dask call these two.

    def encode(self, new: Any) -> Any:
        return self.as_released.encode(new)

    def observed(self, new: Any) -> Any:
        return self.as_released.observed(new)

    def mark_names(self, rows: Rows) -> None:
        """Where a column named the rows, say what a new pickle holds in place of the names.

        It changes `rows` itself, since the other results in the file share that object.
        """
        index, complete = self.table.index, self.complete
        if rows.unnamed is not None or index[complete].equals(rows.labels):
            return
        named, plain = name_rows(rows.dropped), name_rows(index[~complete])
        notes = tuple(note.replace(f": {named}.", f": {plain}.") for note in rows.notes)
        vars(rows)["unnamed"] = Rows(index[complete], tuple(index[~complete].tolist()), notes)

    def _learned_again(self, design: Any) -> TableSource | None:
        # Weights, or terms that a selection dropped, may have cost rows too.
        marked = self.table.assign(**{_COMPLETE: np.where(self.complete, 1.0, np.nan)})
        try:
            response = self.response._terms(self.response._parsed)[0][0]
            formula = Formula(response, self._terms(self._parsed), self.intercept)
            headings = {name: name for name in (*columns_in(formula.variables), _COMPLETE)}
            made = encode(marked, Request(None, formula, headings, []), {})
        except ValueError:  # Today's rules refuse what the release took.
            return None
        source: TableSource = made["source"]
        is_same = (
            all(map(is_rowwise, formula.variables))
            and _is_close(made["X"], design, design.itemsize)
            and _is_close(made["y"][[0, -1], None], self.response.ends[1], design.itemsize)
        )
        if not is_same:
            return None
        numbers = source.numbers - {_COMPLETE}
        return replace(source, table=self.table, numbers=numbers, losses=self.losses)

    def _released_recipe(self) -> ReleasedRecipe:
        cells, design = self.ends
        levels = {name: tuple(seen) for name, seen in self.levels.items()}
        recipe = ReleasedRecipe(
            self._terms(self._as_written),
            self.intercept,
            {column(name): Learned((), None, levels.get(name), {}) for name in self.needed},
            spec=self.recipe,
            types={name: cells[name].dtype for name in levels},
        )
        # A column such as I(x - x.mean()) is another when its row comes alone.
        try:
            alone = np.concatenate([recipe.evaluate(cells.iloc[[row]]) for row in (0, 1)])
        except ValueError:  # The release could predict no row with it either.
            return replace(recipe, moving=recipe.names)
        same = abs(alone - design) <= 1e-5 * abs(design).max(axis=0) + 1e-12
        moving = (name for name, kept in zip(recipe.names, same.T, strict=True) if not kept.all())
        return replace(recipe, moving=tuple(moving))

    def _terms(self, variable_of: Any) -> tuple[Term, ...]:
        """The intercept is left out. `variable_of` reads a piece of Python."""
        terms = []
        for term in self.recipe.formula:
            variables = tuple(
                variable_of(factor.expr)
                if factor.eval_method.value == "python"
                else column("1" if factor.expr == ALIAS_OF_1 else factor.expr)
                for factor in term.factors
                if factor.eval_method.value != "literal"
            )
            terms += [variables] if variables else []
        return tuple(terms)

    def _parsed(self, text: str) -> Variable:
        return code.variable_of(text.replace(f"`{ALIAS_OF_1}`", "`1`"), self.table.columns)

    def _as_written(self, text: str) -> Variable:
        columns = (n for n in self.needed if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", text))
        return Variable(text, True, tuple(columns))


#: The old source of each fit that has been read, for a selection that comes later in the file.
OF_FITS = WeakKeyDictionary[Any, OldSource]()


def recodes(source: Any) -> bool:
    """Whether a term would take other columns as others leave, as b does in 0 + a + b."""
    try:
        return any(source.recipe.alternatives)
    except ValueError:  # It has too many codings to list.
        return True


def _is_close(found: Any, stored: Any, itemsize: int) -> bool:
    if found.shape != stored.shape[-2:]:
        return False
    sizes = abs(found).max(axis=0, initial=0)
    return bool((abs(found - stored) <= _SAME[itemsize] * sizes).all())
