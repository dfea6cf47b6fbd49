"""Branch and bound, for any terms and any data.

Terms are decided in one order, with the awkward ones first: factors, interactions and columns that
nearly depend on others. A node is cut off if even all its undecided terms could not help. Once
what remains is benign, it goes to the much faster two-sided search.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Ops
from regx._backend.ops import Tick
from regx._linalg.root import Root
from regx._linalg.tableau import SHADOW
from regx._linalg.tableau import squares as squares_of
from regx._selection.exhaustive import nodes as algebra
from regx._selection.exhaustive import two_sided
from regx._selection.exhaustive.ledger import Ledger
from regx._selection.exhaustive.nodes import Nodes, Ranking
from regx._selection.rule import Rule, Scales
from regx._selection.stepping import step_through

_BATCH_CELLS = 1 << 19
# The two-sided search works from Gram matrices, so its values are off by about this times eps.
_MOST_INFLATION = 1e6


class _Branch(NamedTuple):
    """Nodes that have decided the same terms."""

    vectors: Any
    rank: Any
    leverage: Any
    member: Any
    masks: Any

    @property
    def nodes(self) -> Nodes:
        return Nodes(*self[:3])

    def some(self, which: Any) -> "_Branch":
        return _Branch(*(a if a is None else a[which] for a in self))


def search_tree(
    ops: Ops, root: Root, scales: Scales, rule: Rule, tie: float, tick: Tick | None
) -> Ranking:
    started, batch = time.monotonic(), len(root.n)
    ledger = Ledger(rule, root.distinct - rule.intercept, scales.floor[:, 0], tie)
    if rule.criterion != "press":
        _seed(ops, root, rule, ledger)
    proven = True
    for _ in _Tree(ops, root, rule, ledger).work():
        spent = time.monotonic() - started
        if tick:
            tick(int(spent))
        if spent > rule.time_limit:
            proven = False
            break
    values, ranks, masks = (a[:, :, 0] for a in (ledger.values, ledger.ranks, ledger.masks))
    best = masks[np.arange(batch), algebra.best_of_all(ops, rule, scales, values, ranks, tie)]
    sizes = slice(rule.most + 1)
    return Ranking(ledger.masks[:, sizes], ledger.values[:, sizes], best, np.full(batch, proven))


def _seed(ops: Ops, root: Root, rule: Rule, ledger: Ledger) -> None:
    """Good subsets early let the bounds cut more."""
    both = rule.most == rule.terms and np.isinf(root.distinct).all()
    for method in ("forward", "backward")[: 1 + both]:
        path = step_through(ops, root, rule=replace(rule, method=method, criterion=None))
        reached = np.nonzero(np.isfinite(path.rss))
        ledger.offer(reached[0], path.rank[reached], path.rss[reached], path.chosen[reached])


class _Tree:
    def __init__(self, ops: Ops, root: Root, rule: Rule, ledger: Ledger) -> None:
        self.ops, self.rule, self.ledger = ops, rule, ledger
        self.order, self.awkward = _order(root, rule)
        self.widths = [len(rule.columns[term]) for term in self.order]
        members = np.flatnonzero(np.isfinite(root.vectors).all(axis=(1, 2)))
        nodes = algebra.first_nodes(ops, root, rule, self.order)
        masks = np.broadcast_to(rule.kept, (len(root.n), rule.terms))
        nodes = algebra.take_in(ops, nodes, sum(self.widths[: len(rule.keep)]))
        self.first = _Branch(*nodes, np.arange(len(root.n)), masks).some(members)

    def work(self) -> Iterator[None]:
        """Depth first, a batch at a time. It yields after each."""
        self._offer(self.first)
        stack = [(len(self.rule.keep), self.first)]
        while stack:
            at, branch = stack.pop()
            if at == len(self.order) or not len(branch.member):
                continue
            branch = branch.some(self._promising(branch))
            if at >= self.awkward:
                branch = yield from self._shortcuts(branch, self.order[at:])
            term, width = self.order[at], self.widths[at]
            grown = branch.some(self.rule.may_add(branch.masks, term))
            grown.masks[:, term] = True
            grown = _Branch(*algebra.take_in(self.ops, grown.nodes, width), *grown[3:])
            self._offer(grown)
            rest = _Branch(*algebra.leave_out(branch.nodes, width), *branch[3:])
            if rest.vectors.size + grown.vectors.size > _BATCH_CELLS:
                stack += [(at + 1, rest), (at + 1, grown)]
            else:
                pairs = zip(grown, rest, strict=True)
                stack.append(
                    (
                        at + 1,
                        _Branch(*(a if a is None else np.concatenate([a, b]) for a, b in pairs)),
                    )
                )
            yield

    def _offer(self, branch: _Branch) -> None:
        value = algebra.value_of(self.ops, branch.nodes)
        self.ledger.offer(branch.member, branch.rank, value, branch.masks)

    def _promising(self, branch: _Branch) -> Any:
        size, (_, columns, length) = branch.masks.sum(axis=1), branch.vectors.shape
        promising = (size < self.rule.most) & (branch.rank + 1 < self.ledger.room[branch.member])
        # With few terms left to add, the bound costs more than it saves.
        deep = np.flatnonzero(promising & (size + 3 < self.rule.most))
        if len(deep) and 4 < columns <= length - SHADOW:
            limit = self.ledger.limit_beyond(
                branch.member[deep], size[deep], branch.rank[deep].astype(np.intp)
            )
            # No subset's RSS is less than this, and no PRESS less than its RSS.
            least = self.ops.triangle(branch.vectors[deep, :, :-SHADOW].mT)[:, -1, -1] ** 2
            promising[deep] = least < limit
        return promising

    def _shortcuts(self, branch: _Branch, terms: Any) -> Any:
        """Finish the nodes that can be finished at once, and give back the others."""
        room = self.rule.most - branch.masks.sum(axis=1)
        done = room <= (1 if branch.leverage is not None else 2)
        if done.any():
            self._finish(branch.some(done), terms, room[done] == 2)
            branch = branch.some(~done)
        columns, length = branch.vectors.shape[1:]
        if (
            branch.leverage is not None
            or not 4 < columns <= length - SHADOW
            or not len(branch.rank)
        ):
            return branch
        vectors = np.roll(branch.vectors, 1, axis=1)  # The response first
        lengths = np.sqrt(squares_of(self.ops, vectors))
        unit = vectors[:, :, :-SHADOW] / lengths[:, :, None]
        gram = unit @ unit.mT
        inverse = self.ops.solve(gram, np.broadcast_to(np.eye(columns), gram.shape))
        inflation = np.linalg.diagonal(inverse)
        benign = ((inflation > 0) & (inflation < _MOST_INFLATION)).all(axis=1)
        if benign.any():
            some = branch.some(benign)
            sides = two_sided.sides_of(gram[benign], inverse[benign], lengths[benign, 0])
            yield from two_sided.search(
                self.ops, self.ledger, *sides, terms, some.member, some.rank, some.masks
            )
        return branch.some(~benign)

    def _finish(self, branch: _Branch, terms: Any, twice: Any) -> None:
        """Try each undecided column, and for the nodes marked `twice` each pair of them."""
        self._extend(branch, terms, *np.indices((len(branch.rank), len(terms))).reshape(2, -1))
        size = max(_BATCH_CELLS // len(terms) ** 2, 1)
        for start in range(0, twice.sum() * (len(terms) > 1), size):
            some = branch.some(np.flatnonzero(twice)[start : start + size])
            self._extend(some, terms, *self._likely_pairs(some))

    def _likely_pairs(self, branch: _Branch) -> Any:
        """Those that a Gram matrix, given its rounding, cannot rule out."""
        vectors = branch.vectors[:, :, :-SHADOW]
        gram = np.roll(vectors @ vectors.mT, 1, axis=(1, 2))
        rss, squares = gram[:, :1, :1], np.linalg.diagonal(gram)[:, 1:]
        alive = squares_of(self.ops, branch.vectors[:, :-1]) > 0
        scale = np.concatenate([np.ones((len(gram), 1)), alive / np.sqrt(squares + 1e-300)], axis=1)
        gram *= self.ops.outer(scale, scale)
        along, near = gram[:, 0, 1:], gram[:, 1:, 1:]
        apart = np.maximum(1 - near**2, 1e-30)
        second = (along[:, None, :] - near * along[:, :, None]) ** 2
        value, doubt = (
            rss - along[:, :, None] ** 2 - second / apart,
            64 * self.ops.eps * rss / apart,
        )
        size, rank = branch.masks.sum(axis=1) + 2, branch.rank.astype(np.intp)
        limit = self.ledger.limit(branch.member, size, rank)[:, None, None]
        later = np.triu(np.ones(near.shape[1:], bool), 1)
        likely = (value - doubt < limit) & later
        if likely.sum() > (most := 4 * self.rule.n_best) * len(gram) + 1000:
            worst = np.where(later, value + 2 * doubt, np.inf).reshape(len(gram), -1)
            likely &= value - doubt <= np.sort(worst)[:, :most][:, -1, None, None] * (
                1 + self.ledger.tie
            )
        return np.nonzero(likely)

    def _extend(self, branch: _Branch, terms: Any, which: Any, *places: Any) -> None:
        """Offer each of the nodes `which`, with the undecided columns at its `places` added."""
        columns = np.stack([*places, np.full(len(which), -1)], axis=1)
        size = max(_BATCH_CELLS // (columns.shape[1] * branch.vectors.shape[2]), 1)
        for start in range(0, len(which), size):
            nodes, added = which[start : start + size], columns[start : start + size]
            some = branch._replace(vectors=None).some(nodes)
            some.masks[np.arange(len(nodes))[:, None], terms[added[:, :-1]]] = True
            few = some.nodes._replace(vectors=branch.vectors[nodes[:, None], added])
            self._offer(_Branch(*algebra.take_in(self.ops, few, len(places)), *some[3:]))


def _order(root: Root, rule: Rule) -> tuple[Any, int]:
    """The terms in the order of deciding, and how many are kept or are not plain columns."""
    columns, y = np.nan_to_num(root.vectors[0, :-1]), np.nan_to_num(root.vectors[0, -1])
    strength, inflation = (columns @ y) ** 2, np.zeros(len(columns))
    if len(columns) < len(y):
        inverse = np.linalg.inv(columns @ columns.T + 1e-10 * np.eye(len(columns)))
        inflation = np.diag(inverse)
        strength = (inverse @ (columns @ y)) ** 2 / inflation
    needed = {term for needs in rule.needs for term in needs}

    def key(term: int) -> tuple[int, int, float]:
        own = list(rule.columns[term])
        plain = len(own) == 1 and not rule.needs[term] and term not in needed
        kind = (
            0
            if term in rule.keep
            else 1
            if not plain
            else 2 + (inflation[own[0]] < _MOST_INFLATION)
        )
        return kind, len(rule.needs[term]), -strength[own].sum()

    keys = [key(term) for term in range(rule.terms)]
    return np.array(sorted(range(rule.terms), key=keys.__getitem__)), sum(k[0] < 2 for k in keys)
