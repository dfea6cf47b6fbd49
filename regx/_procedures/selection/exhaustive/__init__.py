"""The best subsets of each size: enumerated where they are few, and else by branch and bound."""

import math
from functools import partial
from typing import Any

from regx._backend import Array, Ops, ops_for
from regx._backend.ops import Tick
from regx._backend.tree import leaves, map_leaves, with_leaves
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import Solution, by_sweeps, either_way, one_from_another
from regx._procedures.selection.exhaustive.enumeration import enumerate_subsets
from regx._procedures.selection.exhaustive.nodes import Problem, Ranking
from regx._procedures.selection.exhaustive.tree import search_tree
from regx._procedures.selection.rule import Rule, Search, scales_of
from regx._procedures.selection.stop import Stop

_MOST_ENUMERATED_TERMS = 12
# Up to so many columns, each size's best subset is fitted afresh. A larger one is reached faster
# from the size before it.
_WIDEST_APART, _WIDEST_APART_IF_WIDE = 100, 8


def count_subsets(rule: Rule) -> int:
    """At most this many subsets are allowed."""
    free = rule.terms - len(rule.keep)
    return sum(math.comb(free, k) for k in range(min(rule.most - len(rule.keep), 64) + 1))


def rank_subsets(
    ops: Ops, root: Root, leverage: Array | None, rule: Rule, tick: Tick | None = None
) -> Ranking:
    """The tree's shape depends on values, so it is searched on the host, from the small root.

    For PRESS, the root has an entry for each row, and `leverage` is the intercept's.
    """
    batch, _, length = root.vectors.shape
    problem = Problem(root, ops.run(scales_of, root, rule=rule), leverage)
    if rule.terms <= _MOST_ENUMERATED_TERMS and (
        batch * count_subsets(rule) * length <= ops.batch_cells * (8 if ops.is_traced() else 1)
    ):
        return ops.run(enumerate_subsets, problem, rule=rule)
    table = batch, rule.most + 1, rule.n_best
    shapes = (*table, rule.terms), table, (batch, rule.terms), (batch,)
    form = map_leaves(lambda _: 0, problem)
    on_host = partial(_on_host, form, rule=rule, bits=ops.bits, tick=tick)
    with ops.scope():
        subsets, values, best, proven = ops.host_call(on_host, shapes, *leaves(problem))
        return Ranking(subsets > 0, values, best > 0, proven > 0)


def _on_host(form: Problem, *arrays: Any, rule: Rule, bits: int, tick: Tick | None) -> Ranking:
    """The arrays arrive as float64, in the order of `form`."""
    problem = with_leaves(form, arrays)
    # The host works in float64, but the data were rounded to their own type.
    norms = problem.root.norms * (LIMITS[bits].aliased / LIMITS[64].aliased)
    root = problem.root._replace(norms=norms, independent=problem.root.independent > 0)
    return search_tree(ops_for({}), problem._replace(root=root), rule, LIMITS[bits].tie, tick)


def as_search(ops: Ops, root: Root, ranking: Ranking, *, rule: Rule) -> Search:
    """Fit the best subset of each size, and after them the best of all."""
    xp, batch = ops.xp, root.n.shape[0]
    chosen = xp.concat([ranking.subsets[:, :, 0, :], ranking.best[:, None, :]], axis=1)
    found = xp.isfinite(ranking.values[:, :, 0])
    found = xp.concat([found, xp.any(found, axis=1, keepdims=True)], axis=1)
    models = found.shape[1]

    wanted = rule.columns_of(ops, chosen) & found[:, :, None]

    def quickly() -> tuple[Solution, Array]:
        def kernel(_: Array | None, wanted: Array, members: Array) -> tuple[Any, None]:
            return by_sweeps(ops, ops.take(root, members), wanted, rule.widest), None

        flat, members = (
            xp.reshape(wanted, (batch * models, -1)),
            ops.arange(batch * models) // models,
        )
        size = max(4 * ops.batch_cells // math.prod(root.vectors.shape[1:]), 1)
        solution, doubted = map_leaves(
            lambda array: xp.reshape(array, (batch, models, *array.shape[1:])),
            ops.blocks(kernel, None, flat, members, size=size)[0],
        )
        return solution, xp.any(doubted, axis=1)

    _, columns, length = root.vectors.shape
    narrow = rule.widest <= (_WIDEST_APART if columns <= length else _WIDEST_APART_IF_WIDE)
    rss, *rest = either_way(
        ops,
        quickly if rule.single and narrow else None,
        partial(one_from_another, ops),
        root,
        wanted,
    )
    last = ops.full(batch, models - 1, ops.integer)
    stop = xp.where(ranking.proven, xp.zeros_like(last), Stop.TIME_LIMIT.value)
    refused = ~found[:, -1] | xp.isnan(scales_of(ops, root, rule).variance[:, 0])
    rank, coef, null = rest
    rss, stop = xp.where(found, rss, xp.nan), xp.where(refused, Stop.REFUSED.value, stop)
    return Search(chosen, rss, rank, coef, null, last, stop)
