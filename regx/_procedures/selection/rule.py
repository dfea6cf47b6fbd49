"""What a search is asked to do. It is hashable and holds no arrays, so a compiler can know it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import fit_columns
from regx._procedures.selection.criteria import CRITERIA, RSS, Change, Criterion


class TermCoding(NamedTuple):
    """One of `labels.Term.codings`, with the intercept not counted among the columns."""

    term: int
    columns: tuple[int, ...]
    rivals: tuple[int, ...]


@dataclass(frozen=True)
class Rule:
    method: str
    criterion: str | None
    columns: tuple[tuple[int, ...], ...]  # each term's, with the intercept not counted
    needs: tuple[tuple[int, ...], ...]  # each term's lower terms
    keep: tuple[int, ...]
    most: int  # terms
    intercept: bool
    n_best: int = 1
    enter: float = 0.05
    leave: float = 0.10
    time_limit: float = 60.0
    stops: bool = True  # when no move improves the criterion
    codings: tuple[TermCoding, ...] = ()  # of the terms that have spare columns

    @property
    def terms(self) -> int:
        return len(self.columns)

    @property
    def judge(self) -> Criterion:
        return CRITERIA.get(self.criterion or "", RSS)

    @cached_property
    def single(self) -> bool:
        """Whether every term is one column."""
        return set(map(len, self.columns)) <= {1}

    @property
    def may_alias(self) -> bool:
        """Whether a model on the way can hold a column that depends on its others."""
        grows = self.method in ("forward", "stepwise")
        return not (grows and self.single and not self.keep)

    @cached_property
    def widest(self) -> int:
        """The most columns that the selected terms can have."""
        return sum(sorted(map(len, self.columns), reverse=True)[: self.most])

    @cached_property
    def hierarchy(self) -> Any:
        """(terms, terms): 1 where the row needs the column. None if no term needs another."""
        if not any(self.needs):
            return None
        matrix = np.zeros((self.terms, self.terms))
        for term, needs in enumerate(self.needs):
            matrix[term, list(needs)] = 1
        return matrix

    @cached_property
    def kept(self) -> Any:
        mask = np.zeros(self.terms, bool)
        mask[list(self.keep)] = True
        return mask

    @cached_property
    def owner(self) -> Any:
        """Each column's term."""
        return np.repeat(np.arange(self.terms), [len(columns) for columns in self.columns])

    @cached_property
    def bands(self) -> list[tuple[Any, Any]]:
        """Terms of about one width, and their columns padded with −1."""

        def band(term: int) -> int:
            return (2 * max(len(self.columns[term]), 1) - 1).bit_length()

        found = []
        for _, group in groupby(sorted(range(self.terms), key=band), band):
            terms = list(group)
            width = max(1, *(len(self.columns[term]) for term in terms))
            padded = [(self.columns[term] + (-1,) * width)[:width] for term in terms]
            found.append((np.array(terms), np.array(padded)))
        return found

    def sizes(self, rows: int) -> int:
        """How many sizes of model, from 0, a search of so many rows can pass through."""
        if self.method == "backward":
            return self.terms + 1
        return min(self.most, len(self.keep) + rows) + 1

    def may_add(self, masks: Any, term: int) -> Any:
        """Which of some subsets, on the host, have room for `term` and have all that it needs."""
        return (masks.sum(axis=1) < self.most) & masks[:, list(self.needs[term])].all(axis=1)

    def columns_of(self, ops: Ops, chosen: Array) -> Array:
        """From a mask of terms to one of all their columns, spare ones too."""
        if self.single:
            return chosen
        return ops.xp.take(chosen, ops.asarray(self.owner, ops.integer), axis=chosen.ndim - 1)

    def coded_columns(self, ops: Ops, chosen: Array) -> Array:
        """The same span, by just the columns that a formula of the chosen terms would have."""
        columns = self.columns_of(ops, chosen)
        if not self.codings:
            return columns
        rivals, earlier, owned = map(ops.asarray, self._coding_matrices)
        suits = ops.real(chosen) @ rivals == 0
        passed_over = ~suits | (ops.real(suits) @ earlier > 0)
        return columns & (ops.real(passed_over) @ owned == 0)

    @cached_property
    def _coding_matrices(self) -> tuple[Any, Any, Any]:
        """0 or 1: (terms, codings) its rivals; (codings, codings) where the row comes before the
        column in one term; and (codings, columns) its columns."""
        rivals = np.zeros((self.terms, len(self.codings)))
        owned = np.zeros((len(self.codings), len(self.owner)))
        for place, coding in enumerate(self.codings):
            rivals[list(coding.rivals), place] = owned[place, list(coding.columns)] = 1
        terms = np.array([coding.term for coding in self.codings])
        return rivals, np.triu(terms[:, None] == terms, 1).astype(float), owned


class Scales(NamedTuple):
    """What the loss needs to know of each member, as (B, 1) arrays in the root's units."""

    n: Array
    floor: Array  # an RSS below this is rounding
    variance: Array  # the full model's s² if the criterion needs it, and NaN if it has none
    least_share: Array  # eps

    def loss(self, xp: Any, rule: Rule, old: Array, fall: Array, rank: Array) -> Array:
        """Of models whose RSS, or PRESS, is `fall` below `old`.

        It is measured from `old`, so that float32 can tell small changes apart over many rows.
        """
        old = xp.maximum(old, self.floor)
        fall = xp.minimum(fall, old - self.floor)
        # Near 1, the fall itself has lost its digits.
        deviance = self.n * xp.log1p(xp.maximum(-fall / old, self.least_share - 1))
        return rule.judge.loss(
            xp, Change(-fall, deviance, rank + int(rule.intercept), self.n, self.variance)
        )

    def slack(self, xp: Any, tie: float, loss: Array) -> Array:
        """Losses this close are equal."""
        return tie * xp.sqrt(self.n * (abs(loss) + 1))


def scales_of(ops: Ops, root: Root, rule: Rule) -> Scales:
    xp, n = ops.xp, root.n[:, None]
    variance = xp.ones_like(n)
    if rule.criterion == "cp":
        full = fit_columns(ops, root, root.independent)
        df = n - full.rank[:, None] - int(rule.intercept)
        variance = xp.where((full.rss[:, None] > 0) & (df > 0), full.rss[:, None] / df, xp.nan)
    return Scales(
        n,
        (4 * LIMITS[ops.bits].aliased * root.norms[:, -1:]) ** 2,
        variance,
        xp.full_like(n, ops.eps),
    )


class Search(NamedTuple):
    """The models that a search passed through, (B, models, …), in the root's units."""

    chosen: Array  # masks of terms
    rss: Array  # NaN for padding
    rank: Array
    coef: Array
    null: Array
    last: Array  # (B,) the one selected
    stop: Array  # (B,) a `Stop`
