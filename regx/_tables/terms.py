"""A formula's terms as plain data, and how to write them down again."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple


class Variable(NamedTuple):
    """A column, or a piece of Python such as `log(x)`."""

    text: str
    is_code: bool
    columns: tuple[str, ...]  # those that it reads


#: The variables of an interaction, or one alone.
Term = tuple[Variable, ...]


class Formula(NamedTuple):
    response: Variable
    terms: tuple[Term, ...]  # main effects first
    intercept: bool
    offsets: tuple[Variable, ...] = ()

    @property
    def variables(self) -> list[Variable]:
        return [self.response, *variables_in(self.terms), *self.offsets]


def column(heading: str) -> Variable:
    """A heading is looked up, and never evaluated."""
    return Variable(heading, False, (heading,))


def variables_in(terms: Iterable[Term]) -> list[Variable]:
    return list(dict.fromkeys(variable for term in terms for variable in term))


def columns_in(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for variable in variables for name in variable.columns))


def term_name(term: Term) -> str:
    return ":".join(variable.text for variable in term)


def lower_terms(terms: Sequence[Term]) -> list[tuple[int, ...]]:
    """For each term, the places of the others that it is an interaction of."""
    places = {frozenset(term): place for place, term in enumerate(terms)}

    def below(term: Term) -> list[int]:
        if 2 ** len(term) > len(terms):  # It has more subsets than there are terms.
            return [place for other, place in places.items() if other < frozenset(term)]
        parts = (part for size in range(1, len(term)) for part in combinations(term, size))
        return [places[part] for part in map(frozenset, parts) if part in places]

    return [tuple(sorted(below(term))) for term in terms]


def in_backticks(heading: str) -> str:
    """A backtick inside a heading is doubled."""
    return "`" + heading.replace("`", "``") + "`"


def out_of_backticks(text: str) -> str:
    return text[1:-1].replace("``", "`")
