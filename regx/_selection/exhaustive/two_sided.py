"""Branch and bound on plain columns that are far from dependent.

A node looks at its m undecided columns from two sides. From below, it holds their Gram matrix
given the columns taken in; from above, their inverse Gram matrix given those left out. The response
is in front of both. Deciding a column is a Schur complement on one side, and a sub-block of the
other. The sizes next to either end have closed forms, and those between are bounded from above.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Ops
from regx._selection.exhaustive.ledger import Ledger

_BATCH_CELLS = 1 << 18
STATS = [0, 0]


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
    terms = np.tile(terms.astype(np.int32), (len(member), 1))
    live = np.ones(below.shape[:2], bool)
    stack = [
        _Batch(below, above, terms, live, member, masks.sum(axis=1), rank.astype(np.intp), masks)
    ]
    while stack:
        batch = stack.pop()
        STATS[0] += len(batch.member)
        STATS[1] += 1
        live = _bound(ledger, batch)
        m = live.shape[1] - 1
        for picks in range(3):
            for k in (picks, m - picks)[: 1 + (picks < 2)]:
                if 0 <= k <= m and live[:, k].any():
                    _closed_form(ops, ledger, batch, np.flatnonzero(live[:, k]), picks, k != picks)
                    live[:, k] = False
        if live.any():
            children = _branch(ops, batch._replace(live=live))
            parts = -(-children.below.size // _BATCH_CELLS)
            edges = np.linspace(0, len(children.member), parts + 1).astype(int)
            stack += [
                _Batch(*(a[i:j] for a in children))
                for i, j in zip(edges[-2::-1], edges[:0:-1], strict=True)
                if i < j
            ]
        yield


def _bound(ledger: Ledger, batch: _Batch) -> Any:
    """Which sizes are still live.

    With V the inverse and b the coefficients, leaving out the set D raises the RSS by the largest
    2z·b − zᵀVz over z on D. For the direction z = b/diag(V), the products zᵢzⱼVᵢⱼ that are negative
    only help. So each column has a least cost, whatever leaves with it, and these costs add up.
    """
    above = batch.above
    coef, inverse = above[:, 0, 1:], above[:, 1:, 1:]
    z = above[:, 0] / np.linalg.diagonal(above)
    z[:, 0] = 0
    alone = z[:, 1:] * coef
    crowd = (
        z * (above @ z[:, :, None])[:, :, 0] + abs(z) * (abs(above) @ abs(z)[:, :, None])[:, :, 0]
    )
    together = np.cumsum(np.sort(2 * alone**2 / (crowd[:, 1:] + 1e-300), axis=1), axis=1)
    rise = np.maximum(together, np.sort(alone, axis=1))
    more = np.arange(above.shape[1])
    limit = ledger.limit(
        batch.member[:, None], batch.size[:, None] + more, batch.rank[:, None] + more
    )
    limit += above[:, :1, 0]
    limit[:, :-1] -= rise[:, ::-1]
    return batch.live & (limit > 0)


def _closed_form(
    ops: Ops, ledger: Ledger, batch: _Batch, nodes: Any, picks: int, from_above: bool
) -> None:
    """Offer every subset that is `picks` columns from one end."""
    side, m = batch.above if from_above else batch.below, batch.terms.shape[1]
    sign, more = (-1, m - picks) if from_above else (1, picks)
    cross, squares = side[nodes, 0], np.linalg.diagonal(side)[nodes]
    left = squares[:, :1]
    if picks:
        slope = cross / squares
        left = left - slope * cross
        left[:, 0] = sign * np.inf
    limit = ledger.limit(batch.member[nodes], batch.size[nodes] + more, batch.rank[nodes] + more)
    if picks < 2:
        found = np.nonzero(sign * left < limit[:, None])
        value = sign * left[found]
    else:
        found, value = _pairs(ops, side[nodes], cross, squares, left, limit)
    if len(value):
        nodes, row = nodes[found[0]], np.arange(len(value))
        masks = batch.masks[nodes]
        masks[row[:, None], batch.terms[nodes]] = from_above
        for place in found[1 : 1 + picks]:
            masks[row, batch.terms[nodes, place - 1]] = not from_above
        ledger.offer(batch.member[nodes], batch.rank[nodes] + more, value, masks)


def _pairs(ops: Ops, gram: Any, cross: Any, squares: Any, left: Any, limit: Any) -> tuple[Any, Any]:
    """The pairs whose RSS is below `limit`, and that RSS. `left` is the RSS with one column."""
    gap = left - limit[:, None]
    slope = cross / squares
    # With i in, j gains (cⱼ − Gᵢⱼsᵢ)²/(dⱼ − Gᵢⱼ²/dᵢ). Its beating i's gap is a quadratic in Gᵢⱼ.
    need = (squares[:, :1] - limit[:, None]) * np.ones_like(gap)
    need = np.maximum(need, 0)
    test = gram * (need / squares)[:, :, None]
    test -= ops.outer(2 * slope, cross)
    test *= gram
    test += np.stack([np.ones_like(gap), slope * cross - need], axis=2) @ np.stack(
        [cross**2, squares], axis=1
    )
    m = gram.shape[1]
    hit = (test >= 0) & np.triu(np.ones((m, m), bool), 1) & (np.arange(m) > 0)[:, None]
    node, i, j = np.unravel_index(np.flatnonzero(hit), hit.shape)
    near = gram[node, i, j]
    gain = (cross[node, j] - near * slope[node, i]) ** 2 / (
        squares[node, j] - near**2 / squares[node, i]
    )
    return (node, i, j), left[node, i] - gain


def _branch(ops: Ops, batch: _Batch) -> _Batch:
    """Take in, and leave out, the column that matters most from both sides."""
    below, above, terms, live = batch[:4]
    nodes, m = np.arange(len(live)), terms.shape[1]
    place = abs(below[:, 0, 1:] * above[:, 0, 1:]).argmax(axis=1) + 1
    term = terms[nodes, place - 1]
    terms[nodes, place - 1] = terms[:, -1]
    taken, left = np.flatnonzero(live[:, 1:].any(axis=1)), np.flatnonzero(live[:, :-1].any(axis=1))
    both, sides = np.concatenate([taken, left]), []
    for side, moved, part in (
        (below, taken, slice(len(taken))),
        (above, left, slice(len(taken), None)),
    ):
        # The last column takes the decided one's place.
        row = side[nodes, place]
        pivot = row[nodes, place]
        row[nodes, place] = row[:, -1]
        last = side[:, -1].copy()
        last[nodes, place] = last[:, -1]
        side[nodes, place], side[nodes, :, place] = last, last
        smaller, row = side[both, :m, :m], row[moved, :m]
        smaller[part] -= ops.outer(row / pivot[moved, None], row)
        sides.append(smaller)
    member, size, rank, masks = (a[both] for a in batch[4:])
    size[: len(taken)] += 1
    rank[: len(taken)] += 1
    masks[nodes[: len(taken)], term[taken]] = True
    live = np.concatenate([live[taken, 1:], live[left, :-1]])
    return _Batch(*sides, terms[both, :-1], live, member, size, rank, masks)
