"""How some terms become a design, for the fit's rows and in the same way for new ones."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from regx._backend import ops_for
from regx._model import labels
from regx._model.fitting import check_size
from regx._tables import coding, values
from regx._tables.code import whole_column
from regx._tables.coding import Alternative, Piece
from regx._tables.parser import MOST_COLUMNS
from regx._tables.terms import Term, Variable, columns_in, lower_terms, term_name, variables_in
from regx._tables.values import Codes, Learned, Numbers


@dataclass(frozen=True, eq=False)
class Recipe:
    """Its fields are text, levels and numbers. All else is worked out from them."""

    terms: tuple[Term, ...]
    intercept: bool
    learned: dict[Variable, Learned]
    #: Whether each term's columns are followed by those that it takes when other terms leave.
    has_spares: bool = False

    @cached_property
    def needed(self) -> list[str]:
        """The table's columns that it reads."""
        return columns_in(self.learned)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The design's columns, without the intercept."""
        return self._names_of(self._all_pieces())

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """Those of each column that is used whole as a factor."""
        found = {whole_column(v): each.levels for v, each in self.learned.items() if each.levels}
        return {name: list(levels) for name, levels in found.items() if name is not None}

    @cached_property
    def alternatives(self) -> list[list[Alternative]]:
        return coding.alternatives(self.terms, self.intercept, self._factors)

    @property
    def grouping(self) -> tuple[labels.Term, ...]:
        """Each term's places among the coefficients, and the lower terms that it is made of."""
        found, end = [], int(self.intercept)
        for term, needs, codings in zip(
            self.terms, lower_terms(self.terms), self._codings, strict=True
        ):
            start, placed = end, []
            for pieces, rivals in codings:
                width = sum(map(self._width, pieces))
                placed.append(labels.Coding(tuple(range(end, end + width)), rivals))
                end += width
            choices = (*placed[1:], placed[0]) if len(placed) > 1 else ()
            found.append(labels.Term(term_name(term), tuple(range(start, end)), needs, choices))
        return tuple(found)

    def narrowed(self, places: Iterable[int]) -> "Recipe":
        """For some of the terms, coded as in a formula of just those."""
        terms = tuple(self.terms[place] for place in places)
        return Recipe(terms, self.intercept, {v: self.learned[v] for v in variables_in(terms)})

    def widened(self) -> "Recipe":
        for term in (t for t, others in zip(self.terms, self.alternatives, strict=True) if others):
            for variable in self._factors.intersection(term):
                names, contrast_names = self.learned[variable][:2]
                if len(contrast_names or ()) < len(names) - 1:
                    raise ValueError(
                        f"{variable.text} has too few contrasts to span its levels, which it "
                        f"would span as other terms left: give it {len(names) - 1:,}, or add the "
                        f"intercept and the lower terms of {term_name(term)}"
                    )
        return Recipe(self.terms, self.intercept, self.learned, has_spares=True)

    def design(self, cells: pd.DataFrame) -> Any:
        """(rows, columns) in float64, without the intercept. No cell may be missing."""
        return self._filled(self._values(self.learned, cells), cells.index)

    def centred_design(self, cells: pd.DataFrame, flags: Collection[str]) -> Any:
        """The same span, with each contrast less its mean over the levels.

        The columns `flags` held True and False, and count as factors. So do comparisons.
        """
        found = self._values(self.learned, cells)
        present = {*map(frozenset, self.terms), *[frozenset[Variable]()] * self.intercept}
        for variable, made in found.items():
            lower = (frozenset(term) - {variable} for term in self.terms if variable in term)
            if isinstance(made, Codes):
                found[variable] = made._replace(centred=True)
            elif present.issuperset(lower) and _is_flag(variable, made, flags):
                found[variable] = Numbers([made.arrays[0] - 0.5])
        return self._filled(found, cells.index)

    def term_design(self, place: int, cells: pd.DataFrame) -> Any:
        """The columns of one term. They need only its own cells."""
        pieces = [piece for each in self._codings[place] for piece in each.pieces]
        return self._filled(self._values(self.terms[place], cells), cells.index, pieces)

    def _values(
        self, variables: Iterable[Variable], cells: pd.DataFrame
    ) -> dict[Variable, Numbers | Codes]:
        columns = _by_position(cells, columns_in(variables))
        return {v: values.repeat(v, self.learned[v], columns, cells.index) for v in variables}

    def _filled(
        self,
        found: Mapping[Variable, Numbers | Codes],
        rows: pd.Index,
        some: Sequence[Piece] | None = None,
    ) -> Any:
        pieces = list(self._all_pieces()) if some is None else some
        width = sum(map(self._width, pieces))
        check_size(ops_for({}), len(rows), width)
        design, place = np.empty((len(rows), width)), 0
        with np.errstate(all="ignore"):
            for piece in pieces:
                choices = [found[v].columns(v in piece.by_contrasts) for v in piece.variables]
                for first, *others in _combinations(choices):
                    column = np.asarray(first, np.float64)
                    design[:, place] = reduce(np.multiply, others, column)
                    place += 1
        refuse_undefined(design, self.names if some is None else self._names_of(some), rows)
        return design

    @cached_property
    def _factors(self) -> set[Variable]:
        return {v for v, each in self.learned.items() if each.contrast_names is not None}

    @cached_property
    def _codings(self) -> list[list[Alternative]]:
        """Each term's own coding, and then any spare ones."""
        own = coding.code_terms(self.terms, self.intercept, self._factors)
        codings = [[Alternative(pieces, ())] for pieces in own]
        if self.has_spares:
            return [a + b for a, b in zip(codings, self.alternatives, strict=True)]
        return codings

    def _all_pieces(self) -> Iterator[Piece]:
        return (piece for codings in self._codings for each in codings for piece in each.pieces)

    def _names_of(self, pieces: Iterable[Piece]) -> tuple[str, ...]:
        return tuple(
            ":".join(parts)
            for piece in pieces
            for parts in _combinations([self._names(v, piece) for v in piece.variables])
        )

    def _names(self, variable: Variable, piece: Piece) -> tuple[str, ...]:
        names, contrast_names = self.learned[variable][:2]
        return (contrast_names or ()) if variable in piece.by_contrasts else names

    def _width(self, piece: Piece) -> int:
        return math.prod(len(self._names(variable, piece)) for variable in piece.variables)


def learn(terms: Sequence[Term], intercept: bool, cells: pd.DataFrame) -> tuple[Recipe, Any]:
    """The recipe that these rows settle, and their design."""
    variables = variables_in(terms)
    columns = _by_position(cells, columns_in(variables))
    learned, found, sizes = {}, {}, dict[Term, int]()
    for variable in variables:
        learned[variable], found[variable] = values.learn(variable, columns, cells.index)
        if variable.is_code and isinstance(made := found[variable], Numbers):
            sizes[(variable,)] = len(made.arrays)  # These take their memory already.
            _check_widths(len(cells), sizes, len(variables))
    recipe = Recipe(tuple(terms), intercept, learned)
    # A term has at least its highest effect, and to count that takes no time.
    highest = (Piece(term, frozenset(recipe._factors.intersection(term))) for term in terms)
    least = {piece.variables: recipe._width(piece) for piece in highest}
    _check_widths(len(cells), least, len(variables))
    own = (sum(map(recipe._width, codings[0].pieces)) for codings in recipe._codings)
    _check_widths(len(cells), dict(zip(terms, own, strict=True)), len(variables))
    return recipe, recipe._filled(found, cells.index)


def refuse_undefined(matrix: Any, names: Sequence[str], rows: pd.Index) -> None:
    if not (finite := np.isfinite(matrix)).all():
        column = int(np.argmin(finite.all(axis=0)))
        hint = ": a logarithm needs positive values" if "log" in names[column] else ""
        where = labels.name_rows(rows[~finite[:, column]])
        raise ValueError(f"{names[column]} is not finite in {where}{hint}")


def _check_widths(rows: int, widths: Mapping[Term, int], variables: int) -> None:
    """`widths` are the numbers of columns that terms have, or have at least."""
    if (columns := sum(widths.values())) > MOST_COLUMNS + variables:
        widest = max(widths, key=widths.__getitem__)
        raise ValueError(
            f"the design would have {columns:,} columns or more, {widths[widest]:,} of them in "
            f"{term_name(widest)}, and the limit for a formula is {MOST_COLUMNS:,}: use fewer "
            "levels or interactions"
        )
    check_size(ops_for({}), rows, columns)


def _is_flag(variable: Variable, made: Numbers, flags: Collection[str]) -> bool:
    is_logical = variable.text in flags or (
        variable.is_code and re.search("[<>~&|]|[=!]=", variable.text)
    )
    return bool(is_logical and len(made.arrays) == 1 and np.isin(made.arrays[0], (0, 1)).all())


def _by_position(cells: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """pandas pairs rows by their labels, and these may repeat."""
    plain = cells.set_axis(pd.RangeIndex(len(cells)))
    return {name: plain[name] for name in names}


def _combinations(choices: Sequence[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """One of each, with the first changing fastest, as in R."""
    return (picked[::-1] for picked in product(*reversed(choices)))
