"""The names that go with a fit's arrays."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from regx._backend.options import listing
from regx._pickling import stored


class Grid(NamedTuple):
    """A design with a row for each combination of some columns' levels, the first's fastest."""

    levels: tuple[tuple[Any, ...], ...]  # of each of those columns
    design: Any  # with no intercept
    offset: Any
    legend: tuple[str, ...]  # what was done with the other columns


class Source(Protocol):
    """The table that a fit was made from."""

    @property
    def offset(self) -> Any:
        """The sum of the formula's offsets for each row of the fit, or None."""

    def encode(self, new: Any) -> "tuple[Any, Rows] | None":
        """A new table's design, with NaN for missing cells, and its labels. None for an array."""

    def observed(self, new: Any) -> Any:
        """A new table's response, with NaN for missing cells."""

    def offset_of(self, new: Any) -> Any:
        """The sum of a new table's offsets, with NaN for missing cells."""

    def column_of(self, new: Any, name: str) -> Any:
        """A new table's column, as numbers."""

    def design(self) -> Any:
        """That of the fit's own rows, with no intercept."""

    def centred_design(self) -> Any:
        """The same with contrasts that sum to 0, or None if there is no interaction."""

    def grid(self, names: Sequence[str], at: Mapping[str, Any], counts: Any) -> Grid:
        """For marginal means of these columns' levels. `at` gives some columns other values."""

    def narrowed(self, terms: Sequence[int]) -> tuple["Source", str]:
        """The source of a fit with only these terms, and how a formula spells them."""

    def widened(self, labels: "Labels") -> "tuple[Source, Labels] | None":
        """The source and labels with spare columns, if any term needs them. See `Term.codings`."""

    def per_row(self, name: str, values: Any) -> Any:
        """A column's name, or values aligned with the table, as values for the rows in the fit."""

    def notes_on(self, name: str) -> list[str]:
        """What a reader should know of how a name was matched to a column."""


@stored
@dataclass(frozen=True, eq=False)
class Rows:
    """The labels of a fit's rows, and of those dropped from its table."""

    labels: Any
    dropped: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()
    #: What a pickle holds instead, where the labels come from a column, such as people's names.
    unnamed: "Rows | None" = None

    def noting(self, notes: Sequence[str]) -> "Rows":
        unnamed = self.unnamed and self.unnamed.noting(notes)
        return replace(self, notes=(*self.notes, *notes), unnamed=unnamed)

    def without_names(self, text: str) -> str:
        """A message in which each list of rows has the labels that a pickle would hold."""
        if self.unnamed is None:
            return text
        names, plain = ([*rows.labels, *rows.dropped] for rows in (self, self.unnamed))
        found = {str(a): str(b) for a, b in zip(names, plain, strict=True) if str(a) in text}
        if not found:
            return text
        name = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))

        def relabelled(listed: re.Match[str]) -> str:
            return listed[1] + re.sub(name, lambda label: found[label[0]], listed[2])

        return re.sub(rf"\b([Rr]ows? )((?:{name})(?:, (?:{name}))*)(?!\w)", relabelled, text)

    def _for_pickle(self) -> "Rows":
        return self.unnamed or self

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        """Nothing changes it, and a copy must not lose what a pickle leaves out."""
        return self


class Coding(NamedTuple):
    """The columns that a term has in a model with none of the terms `rivals`."""

    columns: tuple[int, ...]
    rivals: tuple[int, ...]


class Term(NamedTuple):
    """What enters or leaves a model as one: a column, or a factor with all its columns."""

    name: str
    columns: tuple[int, ...]  # their places among the coefficients
    needs: tuple[int, ...] = ()  # the terms that it is an interaction of
    #: In `0 + a + b`, b has a column fewer than it has alone, since a spans the constant. For
    #: selection such a term has spare columns after its own, and a model takes the first of these
    #: codings that suits it.
    codings: tuple[Coding, ...] = ()

    def columns_among(self, terms: Collection[int]) -> tuple[int, ...]:
        """Its columns in a model of these terms."""
        for columns, rivals in self.codings:
            if not any(rival in terms for rival in rivals):
                return columns
        return self.columns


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
        for term in map(every.__getitem__, terms):
            own = term.columns_among(places)
            span = range(len(columns), len(columns) + len(own))
            grouping.append(Term(term.name, tuple(span), tuple(places[n] for n in term.needs)))
            columns += own
        formula = self.formula and f"{sides_of(self.formula)[0]} ~ {spelled}"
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


def sides_of(formula: str) -> tuple[str, str]:
    """A ~ in a heading, a string or a call does not part them."""
    depth = 0
    for found in re.finditer(r"""`[^`]*`|"[^"]*"|'[^']*'|[][(){}~]""", formula):
        if found[0] == "~" and depth == 0:
            break
        depth += (found[0] in "([{") - (found[0] in ")]}")
    return formula[: found.start()].strip(), formula[found.end() :].strip()


def name_rows(labels: Any) -> str:
    return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels)}"


def require_same_rows(name: str, values: Any, index: Any) -> None:
    """Refuse a pandas object whose rows are not known to be in the order of the pandas `index`.

    None stands for the rows of a file or a dict, whose numbers need not match, but do rise.
    """
    if not hasattr(values, "iloc"):
        return
    if index is None:
        same = values.index.dtype.kind not in "iu" or values.index.is_monotonic_increasing
    else:
        same = values.index.equals(index)
    if not same:
        raise ValueError(
            f"the row labels of {name} differ from the other data's, so their rows cannot be "
            "paired: reindex one by the other, or pass .to_numpy() to pair them by position"
        )
