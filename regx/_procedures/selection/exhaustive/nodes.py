"""A node has decided the first terms of an order, and holds the residuals of all the others."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._linalg import tableau
from regx._linalg.deletion import press_of, remainder_from_others, with_exact_remainders
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import directions_of
from regx._linalg.tableau import SHADOW
from regx._procedures.selection.rule import Rule, Scales


class Problem(NamedTuple):
    root: Root
    scales: Scales
    leverage: Array | None  # (B, n) the intercept's, for PRESS; the root is then on the rows


class Nodes(NamedTuple):
    vectors: Array  # (…, undecided columns + 1, r + SHADOW), with the response last
    rank: Array  # (…)
    leverage: Array | None  # (…, r) for PRESS


class Ranking(NamedTuple):
    subsets: Array  # (B, sizes, n_best, terms) masks
    values: Array  # (B, sizes, n_best) RSS or PRESS; inf where there is no such subset
    best: Array  # (B, terms) by the criterion
    proven: Array  # (B,)


def first_nodes(ops: Ops, problem: Problem, rule: Rule, order: Sequence[int]) -> Nodes:
    columns = [column for term in order for column in rule.columns[term]]
    places = ops.asarray([*columns, len(columns)], ops.integer)
    vectors = ops.xp.take(tableau.with_shadows(ops, problem.root), places, axis=1)
    return Nodes(vectors, ops.xp.zeros_like(problem.root.n), problem.leverage)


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
    """The RSS of each node's own model, or its PRESS. That is NaN if it needs `exact_press`."""
    residuals = nodes.vectors[..., -1, :]
    if nodes.leverage is None:
        return tableau.squares(ops, residuals)
    xp, remainder = ops.xp, 1 - nodes.leverage
    near_one = xp.any(remainder < LIMITS[ops.bits].near_one, axis=-1)
    return xp.where(near_one, xp.nan, press_of(ops, residuals[..., :-SHADOW], remainder))


def exact_press(ops: Ops, problem: Problem, rule: Rule, members: Array, chosen: Array) -> Array:
    """Of some members' subsets, in which a row's leverage is near 1. inf if it is 1."""
    xp, (root, leverage) = ops.xp, ops.take((problem.root, problem.leverage), members)
    assert leverage is not None
    directions = directions_of(ops, root, rule.columns_of(ops, chosen), rule.widest)
    basis = xp.concat([xp.sqrt(leverage)[:, None, :], directions], axis=1)
    residuals, rows = root.vectors[:, -1:, :], ops.arange(leverage.shape[1])
    for _ in range(2):  # The second takes out what rounding left.
        residuals = residuals - (residuals @ basis.mT) @ basis

    def exactly(subsets: Array, places: Array) -> tuple[Array, Array]:
        own, errors = ops.take((basis, residuals[:, 0, :]), subsets)
        hat = (ops.pick(own.mT, places)[:, None, :] @ own)[:, 0, :]
        others, leverage = ops.real(places[:, None] != rows), ops.pick(hat, places)
        remainder = remainder_from_others(ops, hat, others, 1.0, leverage)
        return remainder, -xp.vecdot(others * hat, errors) / leverage

    size, plain = (
        max(ops.batch_cells // math.prod(basis.shape[1:]), 1),
        ops.copy(residuals[:, 0, :]),
    )
    remainder, plain = with_exact_remainders(
        ops, xp.sum(basis**2, axis=1), plain, exactly, size=size, rank=basis.shape[1]
    )
    found = press_of(ops, plain, remainder)
    return xp.where(xp.isnan(found), xp.inf, found)


def with_exact_press(
    ops: Ops, problem: Problem, rule: Rule, values: Array, subset_at: Callable[[Array], Any]
) -> Array:
    """`values` with its NaNs settled. `subset_at(places)` gives their members and terms."""
    if problem.leverage is None:
        return values
    size = max(ops.batch_cells // math.prod(problem.root.vectors.shape[1:]), 1)

    def exactly(places: Array) -> Array:
        return exact_press(ops, problem, rule, *subset_at(places))

    return ops.redo(ops.xp.isnan(values), exactly, values, size=size)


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
