"""Branch and bound, for any terms and any data.

Terms are decided in one order, with the awkward ones first: factors, interactions and columns that
nearly depend on others. A node is cut off if even all its undecided terms could not help. Once
what remains is benign, it goes to the much faster two-sided search.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from regx._backend import Ops
from regx._backend.ops import Tick
from regx._linalg.root import Root
from regx._linalg.tableau import SHADOW
from regx._linalg.tableau import squares as squares_of
from regx._procedures.selection.exhaustive import nodes as algebra
from regx._procedures.selection.exhaustive import two_sided
from regx._procedures.selection.exhaustive.branch import BATCH_CELLS, Branch
from regx._procedures.selection.exhaustive.last_terms import finish
from regx._procedures.selection.exhaustive.ledger import Ledger
from regx._procedures.selection.exhaustive.nodes import Problem, Ranking
from regx._procedures.selection.rule import Rule
from regx._procedures.selection.stepping import step_through

# The two-sided search works from Gram matrices, so its values are off by about this times eps.
_MOST_INFLATION = 1e6
# Fitting the best subset of each size afterwards takes about this many times as long as the seeds.
_FINISHING = 3


def search_tree(ops: Ops, problem: Problem, rule: Rule, tie: float, tick: Tick | None) -> Ranking:
    root, scales, _ = problem
    started, batch = time.monotonic(), len(root.n)
    ledger = Ledger(problem, rule, tie)
    # Good subsets early let the bounds cut more.
    both = rule.most == rule.terms and np.isinf(root.distinct).all()
    for method in ("forward", "backward")[: 1 + both]:
        _seed(ops, root, replace(rule, method=method, stops=False), ledger)
    proven, reserve = True, _FINISHING * (time.monotonic() - started)
    for _ in _Tree(ops, problem, rule, ledger).work():
        spent = time.monotonic() - started
        if tick:
            tick(int(spent))
        if spent + reserve > rule.time_limit:
            proven = False
            _seed(ops, root, replace(rule, method="stepwise"), ledger)
            break
    values, ranks, masks = (a[:, :, 0] for a in (ledger.values, ledger.ranks, ledger.masks))
    best = masks[np.arange(batch), algebra.best_of_all(ops, rule, scales, values, ranks, tie)]
    sizes = slice(rule.most + 1)
    return Ranking(ledger.masks[:, sizes], ledger.values[:, sizes], best, np.full(batch, proven))


def _seed(ops: Ops, root: Root, rule: Rule, ledger: Ledger) -> None:
    if rule.criterion == "press" or (rule.method, rule.criterion) == ("stepwise", None):
        return
    if rule.single and not rule.stops:  # Every criterion then takes the same steps.
        rule = replace(rule, criterion=None)
    path = step_through(ops, root, rule)
    reached = np.nonzero(np.isfinite(path.rss))
    ledger.offer(reached[0], path.rank[reached], path.rss[reached], path.chosen[reached])


class _Tree:
    def __init__(self, ops: Ops, problem: Problem, rule: Rule, ledger: Ledger) -> None:
        self.ops, self.rule, self.ledger, root = ops, rule, ledger, problem.root
        self.order, self.awkward = _order(root, rule)
        self.widths = [len(rule.columns[term]) for term in self.order]
        members = np.flatnonzero(np.isfinite(root.vectors).all(axis=(1, 2)))
        nodes = algebra.first_nodes(ops, problem, rule, self.order)
        masks = np.broadcast_to(rule.kept, (len(root.n), rule.terms))
        nodes = algebra.take_in(ops, nodes, sum(self.widths[: len(rule.keep)]))
        self.first = Branch(*nodes, np.arange(len(root.n)), masks).some(members)

    def work(self) -> Iterator[None]:
        """Depth first, a batch at a time. It yields after each."""
        self.first.offer_to(self.ops, self.ledger)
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
            grown = grown.taking_in(self.ops, width)
            grown.offer_to(self.ops, self.ledger)
            rest = branch._replace(vectors=branch.vectors[:, width:])
            if rest.vectors.size + grown.vectors.size > BATCH_CELLS:
                stack += [(at + 1, rest), (at + 1, grown)]
            else:
                stack.append((at + 1, grown.joined(rest)))
            yield

    def _promising(self, branch: Branch) -> Any:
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

    def _shortcuts(self, branch: Branch, terms: Any) -> Any:
        """Finish the nodes that can be finished at once, and give back the others."""
        room = self.rule.most - branch.masks.sum(axis=1)
        done = room <= (1 if branch.leverage is not None else 2)
        if done.any():
            yield from finish(self.ops, self.ledger, branch.some(done), terms, room[done] == 2)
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
