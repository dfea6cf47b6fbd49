"""Every allowed subset, by doubling a batch of nodes at each term. All shapes are static."""

from typing import Any

import numpy as np

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._procedures.selection.exhaustive import nodes as tree
from regx._procedures.selection.exhaustive.nodes import Nodes, Problem, Ranking
from regx._procedures.selection.rule import Rule


def enumerate_subsets(ops: Ops, problem: Problem, *, rule: Rule) -> Ranking:
    xp, tie, (root, scales, _) = ops.xp, LIMITS[ops.bits].tie, problem

    def take(array: Array, places: Any) -> Array:
        return array if array is None else xp.take(array, ops.asarray(places, ops.integer), axis=1)

    order = sorted(range(rule.terms), key=lambda t: (t not in rule.keep, len(rule.needs[t])))
    nodes = Nodes(
        *(a if a is None else a[:, None, ...] for a in tree.first_nodes(ops, problem, rule, order))
    )
    masks = np.zeros((1, rule.terms), bool)
    for term in order:
        width, places = len(rule.columns[term]), np.flatnonzero(rule.may_add(masks, term))
        some = nodes if len(places) == len(masks) else Nodes(*(take(a, places) for a in nodes))
        grown, grown_masks = tree.take_in(ops, some, width), masks[places]
        grown_masks[:, term] = True
        if term in rule.keep:
            nodes, masks = grown, grown_masks
        else:
            pairs = zip(tree.leave_out(nodes, width), grown, strict=True)
            nodes = Nodes(*(a if a is None else xp.concat([a, b], axis=1) for a, b in pairs))
            masks = np.concatenate([masks, grown_masks])

    # By size, and then with the earlier terms first, which is how ties are settled.
    sizes = masks.sum(axis=1)
    places = np.lexsort((*~masks.T[::-1], sizes))
    room = root.distinct[:, None] - int(rule.intercept)
    values = take(xp.where(nodes.rank < room, tree.value_of(ops, nodes), xp.inf), places)
    every = ops.asarray(masks[places], xp.bool)

    def subset_at(at: Array) -> tuple[Array, Array]:
        return at // len(masks), ops.take(every, at % len(masks))

    flat = tree.with_exact_press(ops, problem, rule, xp.reshape(values, (-1,)), subset_at)
    values = xp.reshape(flat, values.shape)
    best = tree.best_of_all(ops, rule, scales, values, take(nodes.rank, places), tie)

    counts = np.bincount(sizes, minlength=rule.most + 1)[:, None]
    starts, within = np.cumsum(counts)[:, None] - counts, np.arange(counts.max())
    by_size = np.where(within < counts, starts + within, 0)
    table = xp.reshape(take(values, by_size.ravel()), (-1, *by_size.shape))
    table = xp.where(ops.asarray(within < counts, xp.bool), table, xp.inf)
    found, values = _leaders(ops, table, rule.n_best, tie)
    found = xp.where(xp.isfinite(values), found + ops.asarray(starts, ops.integer), 0)
    subsets = xp.reshape(xp.take(every, xp.reshape(found, (-1,)), axis=0), (*found.shape, -1))
    subsets = subsets & xp.isfinite(values)[..., None]
    return Ranking(
        subsets, values, xp.take(every, best, axis=0), ops.full(root.n.shape, True, xp.bool)
    )


def _leaders(ops: Ops, values: Array, count: int, tie: float) -> tuple[Array, Array]:
    """The places and values of the `count` least along the last axis. The earlier wins a tie."""
    xp, index = ops.xp, ops.arange(values.shape[-1])

    def step(turn: Any, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        values, places, leaders = state
        least = xp.min(values, axis=-1)
        place = ops.first(values <= least[..., None] * (1 + tie))
        values = xp.where(index == place[..., None], xp.inf, values)
        return values, ops.store(places, turn, place), ops.store(leaders, turn, least)

    shape = count, *values.shape[:-1]
    start = values, ops.full(shape, 0, ops.integer), ops.full(shape, 0.0)
    _, places, leaders = ops.repeat(count, step, start)
    return xp.moveaxis(places, 0, -1), xp.moveaxis(leaders, 0, -1)
