"""A node has decided the first terms of an order, and holds the residuals of all the others."""

from collections.abc import Sequence
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg import tableau
from regx._linalg.root import Root
from regx._linalg.tableau import SHADOW
from regx._selection.rule import Rule, Scales


class Nodes(NamedTuple):
    vectors: Array  # (…, undecided columns + 1, r + SHADOW), with the response last
    rank: Array  # (…)
    leverage: Array | None  # (…, r) for PRESS


class Ranking(NamedTuple):
    subsets: Array  # (B, sizes, n_best, terms) masks
    values: Array  # (B, sizes, n_best) RSS or PRESS; inf where there is no such subset
    best: Array  # (B, terms) by the criterion
    proven: Array  # (B,)


def first_nodes(ops: Ops, root: Root, rule: Rule, order: Sequence[int]) -> Nodes:
    columns = [column for term in order for column in rule.columns[term]]
    places = ops.asarray([*columns, len(columns)], ops.integer)
    vectors = ops.xp.take(tableau.with_shadows(ops, root), places, axis=1)
    return Nodes(vectors, root.n * 0, root.leverage if rule.criterion == "press" else None)


def take_in(ops: Ops, nodes: Nodes, width: int) -> Nodes:
    """Put the next `width` columns into the model."""
    vectors, rank, leverage = nodes
    for _ in range(width):
        first, rest = vectors[..., 0, :], vectors[..., 1:, :]
        inverse = tableau.reciprocal(ops, tableau.squares(ops, first))[..., None]
        vectors = ops.outer(
            tableau.times(rest[..., :-SHADOW], first[..., :-SHADOW]) * -inverse, first
        )
        vectors += rest
        rank = rank + ops.real(inverse[..., 0] > 0)
        if leverage is not None:
            leverage = leverage + first[..., :-SHADOW] ** 2 * inverse
    return Nodes(vectors, rank, leverage)


def leave_out(nodes: Nodes, width: int) -> Nodes:
    return nodes._replace(vectors=nodes.vectors[..., width:, :])


def value_of(ops: Ops, nodes: Nodes) -> Array:
    """The RSS of each node's own model, or its PRESS."""
    residuals = nodes.vectors[..., -1, :]
    if nodes.leverage is None:
        return tableau.squares(ops, residuals)
    return tableau.deleted_squares(ops, residuals[..., :-SHADOW], nodes.leverage)


def best_of_all(
    ops: Ops, rule: Rule, scales: Scales, values: Array, ranks: Array, tie: float
) -> Array:
    """The place of each member's best candidate. They come smallest first."""
    xp = ops.xp
    lowest = xp.min(values, axis=1, keepdims=True)
    loss = scales.loss(xp, rule, lowest, lowest - values, ranks)
    loss = xp.where(xp.isfinite(values), loss, xp.inf)
    least = xp.min(loss, axis=1, keepdims=True)
    return ops.first((loss <= least + scales.slack(xp, tie, least)) & xp.isfinite(values))
