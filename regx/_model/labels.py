"""The names that go with a fit's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from regx._backend.options import listing


class Source(Protocol):
    """The table that a fit was made from."""

    def encode(self, new: Any) -> tuple[Any, Any] | None:
        """A new table's design, with NaN for missing cells, and its labels. None for an array."""

    def observed(self, new: Any) -> Any:
        """A new table's response, with NaN for missing cells."""

    def narrowed(self, terms: Sequence[int]) -> tuple["Source", str]:
        """The source of a fit with only these terms, and how a formula spells them."""

    def per_row(self, name: str, values: Any) -> Any:
        """A column's name, or values aligned with the table, as values for the rows in the fit."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The labels of a fit's rows, and of those dropped from its table."""

    labels: Any
    dropped: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()


class Term(NamedTuple):
    """What enters or leaves a model as one: a column, or a factor with all its columns."""

    name: str
    columns: tuple[int, ...]  # their places among the coefficients
    needs: tuple[int, ...] = ()  # the terms that it is an interaction of


@dataclass(frozen=True)
class Labels:
    """Hashable, so that it can be the static part of a result."""

    names: tuple[str, ...]
    intercept: bool
    formula: str | None = None
    rows: Rows | None = field(default=None, repr=False)
    response: str = "y"
    #: None where each column is a term of its own.
    grouping: tuple[Term, ...] | None = None

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms, with the intercept left out."""
        if self.grouping is not None:
            return self.grouping
        return _own_terms(self.names)[self.intercept :]

    def narrowed(self, terms: Sequence[int], spelled: str | None) -> tuple["Labels", list[int]]:
        """The labels of a fit with only these terms, and the places of its columns."""
        every, places = self.terms, {term: place for place, term in enumerate(terms)}
        columns, grouping = [0] * self.intercept, []
        for name, own, needs in map(every.__getitem__, terms):
            span = range(len(columns), len(columns) + len(own))
            grouping.append(Term(name, tuple(span), tuple(places[need] for need in needs)))
            columns += own
        formula = self.formula and f"{self.formula.partition('~')[0].strip()} ~ {spelled}"
        names = tuple(self.names[column] for column in columns)
        return replace(self, names=names, formula=formula, grouping=tuple(grouping)), columns

    def of_rows(self, count: int) -> Sequence[Any]:
        """Each row's label. Those of plain arrays are their positions, from 0."""
        return np.arange(count) if self.rows is None else self.rows.labels  # type: ignore[return-value]

    def name_rows(self, mask: Any) -> str:
        """'row 3' or 'rows 3, 5', for a message."""
        return name_rows(np.asarray(self.of_rows(len(mask)))[mask])


@cache
def plain_labels(columns: int, intercept: bool) -> Labels:
    """Those of an array's columns: x1, x2 and so on."""
    return Labels(
        ("Intercept",) * intercept + tuple(f"x{j + 1}" for j in range(columns)), intercept
    )


@lru_cache(maxsize=16)
def _own_terms(names: tuple[str, ...]) -> tuple[Term, ...]:
    return tuple(Term(name, (j,)) for j, name in enumerate(names))


def name_rows(labels: Any) -> str:
    return f"row{'s' * (len(labels) != 1)} {listing(labels)}"
