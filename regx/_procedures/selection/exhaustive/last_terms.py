"""Nodes with room for only one or two more plain columns are finished without branching."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regx._backend import Ops
from regx._linalg import tableau
from regx._linalg.tableau import SHADOW
from regx._procedures.selection.exhaustive.branch import BATCH_CELLS, Branch
from regx._procedures.selection.exhaustive.ledger import Ledger


def finish(ops: Ops, ledger: Ledger, branch: Branch, terms: Any, twice: Any) -> Iterator[None]:
    """Try each undecided column, and for the nodes marked `twice` each pair. It yields often."""
    count = len(terms)
    yield from _extend(ops, ledger, branch, terms, *np.indices((len(twice), count)).reshape(2, -1))
    nodes, columns = max(BATCH_CELLS // count**2, 1), max(BATCH_CELLS // count, 1)
    for start in range(0, twice.sum(), nodes):
        some = branch.some(np.flatnonzero(twice)[start : start + nodes])
        squares = tableau.squares(ops, some.vectors[:, :-1])
        unit = (
            some.vectors[:, :-1, :-SHADOW] * np.sqrt(tableau.reciprocal(ops, squares))[:, :, None]
        )
        for first in range(0, count - 1, columns):
            which, i, j = _likely_pairs(ops, ledger, some, unit[:, first:], columns)
            yield from _extend(ops, ledger, some, terms, which, first + i, first + j)
            yield


def _likely_pairs(ops: Ops, ledger: Ledger, branch: Branch, unit: Any, leading: int) -> Any:
    """Those with one of the `leading` columns that correlations, given their rounding, let pass."""
    y = branch.vectors[:, -1, :-SHADOW]
    rss, along = np.vecdot(y, y)[:, None, None], tableau.times(unit, y)
    near, first = unit[:, :leading] @ unit.mT, along[:, :leading, None]
    apart = np.maximum(1 - near**2, 1e-30)
    doubt = 64 * ops.eps * rss / apart
    least = rss - first**2 - (along[:, None, :] - near * first) ** 2 / apart - doubt
    size, rank = branch.masks.sum(axis=1) + 2, branch.rank.astype(np.intp)
    later = np.triu(np.ones(near.shape[1:], bool), 1)
    likely = (least < ledger.limit(branch.member, size, rank)[:, None, None]) & later
    if likely.sum() > (most := 4 * ledger.values.shape[2]) * len(near) + 1000:
        worst = np.sort(np.where(later, least + 3 * doubt, np.inf).reshape(len(near), -1))
        likely &= least <= worst[:, :most][:, -1, None, None] * (1 + ledger.tie)
    return np.nonzero(likely)


def _extend(
    ops: Ops, ledger: Ledger, branch: Branch, terms: Any, which: Any, *places: Any
) -> Iterator[None]:
    """Offer each of the nodes `which`, with the undecided columns at its `places` added."""
    columns = np.stack([*places, np.full(len(which), -1)], axis=1)
    cells = columns.shape[1] * branch.vectors.shape[2] + branch.masks.shape[1] // 8
    for start in range(0, len(which), size := max(BATCH_CELLS // cells, 1)):
        nodes, added = which[start : start + size], columns[start : start + size]
        some = branch._replace(vectors=None).some(nodes)
        some.masks[np.arange(len(nodes))[:, None], terms[added[:, :-1]]] = True
        few = some._replace(vectors=branch.vectors[nodes[:, None], added])
        few.taking_in(ops, len(places)).offer_to(ops, ledger)
        yield
