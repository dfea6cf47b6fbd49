"""Which columns each term gets, so that no term repeats what an earlier one spans.

A factor spans the constant and its contrasts. So `a:x` spans two effects, `x` and `a:x` by
contrasts, and `a:b` four: the constant, `a`, `b` and `a:b`. A term is given those of its effects
that no earlier term has, and where it has an effect both with and without a factor, that factor
gets a column for every level. This is the rule of patsy and formulaic.
"""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

from regx._tables.terms import Term, Variable, lower_terms, term_name

#: An interaction has 2 to the power of its factors effects, and each is looked at.
MOST_FACTORS = 10
#: Each coding that selection may need is one more copy of a term's columns.
_MOST_CODINGS = 64

#: The variables of one effect. The constant has none.
Effect = frozenset[Variable]


class Piece(NamedTuple):
    """Some of a term's columns: the products of those of `variables`."""

    variables: Term
    by_contrasts: frozenset[Variable]  # those that lose a column


class Alternative(NamedTuple):
    """How a term is coded in a model that has none of the terms `rivals`."""

    pieces: tuple[Piece, ...]
    rivals: tuple[int, ...]


def code_terms(
    terms: Sequence[Term], intercept: bool, factors: Collection[Variable]
) -> list[tuple[Piece, ...]]:
    """Each term's pieces. `factors` are the variables that span the constant."""
    for term in terms:
        if (count := sum(variable in factors for variable in term)) > MOST_FACTORS:
            raise ValueError(
                f"{term_name(term)} crosses {count} factors, and the limit is {MOST_FACTORS}: "
                "join some of them in one column"
            )
    spanned: set[Effect] = {frozenset()} if intercept else set()
    coded = []
    for term in terms:
        own = [effect for effect in _effects(term, factors) if effect not in spanned]
        coded.append(_pieces(term, own, factors))
        spanned.update(own)
    return coded


def alternatives(
    terms: Sequence[Term], intercept: bool, factors: Collection[Variable]
) -> list[list[Alternative]]:
    """For each term, the wider codings that it takes as other terms leave, the widest first.

    There are some only if a term that it does not need has taken one of its effects, as `a` takes
    the constant from `b` in `0 + a + b`.
    """
    holders: dict[Effect, list[int]] = {}
    found = []
    for place, (term, needs) in enumerate(zip(terms, lower_terms(terms), strict=True)):
        effects = [effect for effect in _effects(term, factors) if effect or not intercept]
        free = [effect for effect in effects if set(needs).isdisjoint(holders.get(effect, ()))]
        taken: dict[int, frozenset[Effect]] = {}
        for effect in free:
            for rival in holders.get(effect, ()):
                taken[rival] = taken.get(rival, frozenset()) | {effect}
        codings = []
        for lost in _unions(term, taken.values())[:-1]:  # With all of them, it is as in the fit.
            own = [effect for effect in free if effect not in lost]
            rivals = sorted(rival for rival, its in taken.items() if not its <= lost)
            codings.append(Alternative(_pieces(term, own, factors), tuple(rivals)))
        found.append(codings)
        for effect in effects:
            holders.setdefault(effect, []).append(place)
    return found


def _unions(term: Term, sets: Collection[frozenset[Effect]]) -> list[frozenset[Effect]]:
    """Every union of some of the sets, the smallest first."""
    unions: dict[frozenset[Effect], None] = {frozenset(): None}
    for each in dict.fromkeys(sets):
        unions |= dict.fromkeys([union | each for union in unions])
        if len(unions) > _MOST_CODINGS:
            raise ValueError(
                f"the columns of {term_name(term)} depend on too many other terms to select "
                "among them: add its lower terms to the formula, by writing * for :"
            )
    return sorted(unions, key=len)


def _effects(term: Term, factors: Collection[Variable]) -> list[Effect]:
    own = [variable for variable in term if variable in factors]
    left_out = product(*(((), (variable,)) for variable in own))
    return [frozenset(term).difference(*absent) for absent in left_out]


def _pieces(term: Term, effects: list[Effect], factors: Collection[Variable]) -> tuple[Piece, ...]:
    pieces = []
    for effect in effects:
        variables = tuple(variable for variable in term if variable in effect)
        pieces.append(Piece(variables, frozenset(v for v in variables if v in factors)))
    return tuple(_merged(pieces))


def _merged(pieces: list[Piece]) -> list[Piece]:
    """Join each piece that has a factor by contrasts to the piece that lacks only that factor."""
    kept: dict[Piece, int] = {}  # and their order
    for piece in sorted(pieces, key=lambda piece: len(piece.variables)):
        partners = [_without(piece, factor) for factor in piece.by_contrasts]
        if found := [partner for partner in partners if partner in kept]:
            partner = min(found, key=kept.__getitem__)
            joined = Piece(piece.variables, partner.by_contrasts)
            others = [other for other in kept if other != partner]
            kept = {other: place for place, other in enumerate(_merged([*others, joined]))}
        else:
            kept[piece] = len(kept)
    return list(kept)


def _without(piece: Piece, factor: Variable) -> Piece:
    return Piece(tuple(v for v in piece.variables if v != factor), piece.by_contrasts - {factor})
