"""Branch and bound on plain columns that are far from dependent.

A node looks at its m undecided columns from two sides. From below, it holds their Gram matrix
given the columns taken in; from above, their inverse Gram matrix given those left out. The response
is in front of both. Deciding a column is a Schur complement on one side, and a sub-block of the
other. The sizes next to either end have closed forms, and those between are bounded from above.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Ops
from regx._procedures.selection.exhaustive.ledger import Ledger

_BATCH_CELLS = 1 << 19


class _Batch(NamedTuple):
    below: Any  # (N, m + 1, m + 1); its corner is the RSS with none of the m
    above: Any  # its corner is minus the RSS with them all
    terms: Any  # (N, m)
    live: Any  # (N, m + 1) whether taking k more of them might still give a better subset
    member: Any
    size: Any
    rank: Any
    masks: Any  # (N, terms) those taken in


def sides_of(gram: Any, inverse: Any, length: Any) -> tuple[Any, Any]:
    """From the correlations of [y X], their inverse, and y's length."""
    share = 1 / inverse[:, 0, 0]
    coef = -inverse[:, 0] * share[:, None]
    above = inverse + inverse[:, 0, :, None] * coef[:, None, :]
    above[:, 0], above[:, :, 0], above[:, 0, 0] = coef, coef, -share
    for side in (gram, above):
        side[:, 0] *= length[:, None]
        side[:, :, 0] *= length[:, None]
    return gram, above


def search(
    ops: Ops, ledger: Ledger, below: Any, above: Any, terms: Any, member: Any, rank: Any, masks: Any
) -> Iterator[None]:
    """Depth first, a batch at a time. It yields after each."""
    terms, live = np.tile(terms.astype(np.int32), (len(member), 1)), np.ones(below.shape[:2], bool)
    first = _Batch(
        below, above, terms, live, member, masks.sum(axis=1), rank.astype(np.intp), masks
    )
    stack = _cut(first)
    while stack:
        stack += _visit(ops, ledger, stack.pop())
        yield


def _cut(batch: _Batch) -> list[_Batch]:
    """Into parts that stay in cache, with the first last."""
    parts = min(-(-batch.below.size // _BATCH_CELLS), len(batch.member))
    edges = [len(batch.member) * part // parts for part in range(parts + 1)]
    return [_Batch(*(a[start:stop] for a in batch)) for start, stop in pairwise(edges)][::-1]


def _visit(ops: Ops, ledger: Ledger, batch: _Batch) -> list[_Batch]:
    """Offer what has a closed form, and give the children."""
    m = batch.terms.shape[1]
    more = np.arange(m + 1)
    limit = ledger.limit(
        batch.member[:, None], batch.size[:, None] + more, batch.rank[:, None] + more
    )
    live = batch.live & (_least_rss(batch.above) < limit)
    for taken in dict.fromkeys([0, 1, 2, m, m - 1]):
        if 0 <= taken <= m and len(nodes := np.flatnonzero(live[:, taken])):
            _closed_form(ops, ledger, batch, nodes, taken, limit[nodes, taken])
            live[:, taken] = False
    return _cut(_branch(ops, batch._replace(live=live))) if live.any() else []


def _least_rss(above: Any) -> Any:
    """(N, m + 1): a bound for each number of columns taken.

    With V the inverse and b the coefficients, leaving out the set D raises the RSS by the largest
    2z·b − zᵀVz over z on D. For the direction z = b/diag(V), the products zᵢzⱼVᵢⱼ that are negative
    only help. So each column has a least cost, whatever leaves with it, and these costs add up.
    """
    z = above[:, 0] / np.linalg.diagonal(above)
    z[:, 0] = 0
    alone, size = z * above[:, 0], abs(z)
    twice = z * (above @ z[:, :, None])[:, :, 0] + size * (abs(above) @ size[:, :, None])[:, :, 0]
    together = np.cumsum(np.sort(2 * alone**2 / (twice + 1e-300)), axis=1)
    return np.maximum(together, np.sort(alone))[:, ::-1] - above[:, :1, 0]


def _closed_form(
    ops: Ops, ledger: Ledger, batch: _Batch, nodes: Any, taken: int, limit: Any
) -> None:
    """Offer the subsets below `limit` that take up to two columns, or leave up to one."""
    from_above = taken > 2
    picks = batch.terms.shape[1] - taken if from_above else taken
    side, sign = (batch.above, -1) if from_above else (batch.below, 1)
    cross, squares = side[nodes, 0], np.linalg.diagonal(side)[nodes]
    if picks == 2:
        which, *places, value = _pairs(ops, side[nodes], cross, squares, limit)
    else:
        left = squares[:, :1] - cross[:, 1:] ** 2 / squares[:, 1:] if picks else squares[:, :1]
        which, place = np.nonzero(sign * left < limit[:, None])
        places, value = [place + 1] * picks, sign * left[which, place]
    if not len(value):
        return
    nodes, row = nodes[which], np.arange(len(value))
    masks = batch.masks[nodes]
    masks[row[:, None], batch.terms[nodes]] = from_above
    for place in places:
        masks[row, batch.terms[nodes, place - 1]] = not from_above
    ledger.offer(batch.member[nodes], batch.rank[nodes] + taken, value, masks)


def _pairs(ops: Ops, gram: Any, cross: Any, squares: Any, limit: Any) -> tuple[Any, ...]:
    """The node, the two columns and the RSS of each pair that beats `limit`."""
    need, slope = np.maximum(squares[:, :1] - limit[:, None], 0), cross / squares
    # With i in, j gains (cⱼ − Gᵢⱼsᵢ)²/(dⱼ − Gᵢⱼ²/dᵢ). That the two gain enough is quadratic in Gᵢⱼ.
    test = gram * (need / squares)[:, :, None]
    test -= ops.outer(2 * slope, cross)
    test *= gram
    rest = np.stack([np.full_like(slope, -1), need - slope * cross], axis=2)
    rest = rest @ np.stack([cross**2, squares], axis=1)
    hit = (test >= rest) & _later(len(gram[0]))
    node, i, j = np.unravel_index(np.flatnonzero(hit), hit.shape)
    near, first = gram[node, i, j], slope[node, i]
    second = (cross[node, j] - near * first) ** 2 / (squares[node, j] - near**2 / squares[node, i])
    return node, i, j, squares[node, 0] - first * cross[node, i] - second


@cache
def _later(size: int) -> Any:
    """Each pair of columns once, and not the response."""
    return np.triu(np.ones((size, size), bool), 1) & (np.arange(size) > 0)[:, None]


def _branch(ops: Ops, batch: _Batch) -> _Batch:
    """Take in, and leave out, the column that matters most from both sides."""
    below, above, terms, live = batch[:4]
    nodes, m = np.arange(len(live)), terms.shape[1]
    weight = (below[:, 0] * above[:, 0]) ** 2 / (
        np.linalg.diagonal(below) * np.linalg.diagonal(above)
    )
    place = weight[:, 1:].argmax(axis=1) + 1
    term = terms[nodes, place - 1]
    terms[nodes, place - 1] = terms[:, -1]
    taken, left = np.flatnonzero(live[:, 1:].any(axis=1)), np.flatnonzero(live[:, :-1].any(axis=1))
    both, split, sides = np.concatenate([taken, left]), len(taken), []
    for side, moved, part in ((below, taken, slice(split)), (above, left, slice(split, None))):
        # The last column takes the decided one's place.
        row, last = side[nodes, place], side[:, -1].copy()
        pivot = row[nodes, place]
        row[nodes, place], last[nodes, place] = row[:, -1], last[:, -1]
        side[nodes, place], side[nodes, :, place] = last, last
        smaller, row = side[both, :m, :m], row[moved, :m]
        smaller[part] -= ops.outer(row / pivot[moved, None], row)
        sides.append(smaller)
    member, size, rank, masks = (a[both] for a in batch[4:])
    size[:split] += 1
    rank[:split] += 1
    masks[nodes[:split], term[taken]] = True
    live = np.concatenate([live[taken, 1:], live[left, :-1]])
    return _Batch(sides[0], sides[1], terms[both, :-1], live, member, size, rank, masks)
