"""Forward, backward and stepwise selection, for a batch of training sets at once."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg import sweep
from regx._linalg.root import Root
from regx._linalg.subsets import either_way
from regx._procedures.selection.judge import HUGE, Greedy, Judge
from regx._procedures.selection.moves import BySweeps, OnTableau, PressOf
from regx._procedures.selection.rule import Rule, Scales, Search, scales_of
from regx._procedures.selection.stop import Stop


class Walk(NamedTuple):
    state: Any
    chosen: Array  # (B, terms)
    rank: Array  # (B, 1)
    went: Array  # (B,) in the last step
    loss: Array  # (B, 1) of the model before the last step
    log: Arrays  # (models, B, …): `went`, `chosen`, and the moves' own record


def most_steps(rule: Rule, length: int) -> int:
    """`length` is that of the root's vectors, which bounds the rank."""
    if rule.method == "backward":
        return rule.terms - len(rule.keep)
    room = min(rule.most - len(rule.keep), length)
    return room if rule.method == "forward" else 3 * room + 8


def step_through(ops: Ops, root: Root, rule: Rule, press_of: PressOf | None = None) -> Search:
    def quickly() -> tuple[Search, Array]:
        search, swept = _walk(ops, root, scales, rule, BySweeps(ops, root, rule))
        return search, sweep.doubted(ops, swept)

    def carefully(root: Root, scales: Scales) -> Search:
        return _walk(ops, root, scales, rule, OnTableau(ops, root, rule, press_of))[0]

    scales, plain = scales_of(ops, root, rule), rule.single and press_of is None
    return either_way(ops, quickly if plain else None, carefully, root, scales)


def _walk(ops: Ops, root: Root, scales: Scales, rule: Rule, moves: Any) -> tuple[Search, Any]:
    xp, batch = ops.xp, root.n.shape[0]
    exact = isinstance(moves, OnTableau)
    judge = (Judge if exact or rule.method != "forward" else Greedy)(ops, root, scales, rule, exact)
    index = ops.arange(rule.terms + 1)
    most = most_steps(rule, root.vectors.shape[2])

    def step(count: Any, walk: Walk) -> Walk:
        entries = walk.went, walk.chosen, *moves.record(walk.state, walk.chosen)
        log = tuple(ops.store(array, count, a) for array, a in zip(walk.log, entries, strict=True))
        effects = moves.effects(walk.state, walk.chosen)
        term, go, rank, loss = judge.best_move(walk.chosen, walk.rank, effects)
        own = index == xp.where(go, term, -1)[:, None]
        chosen = walk.chosen ^ own[:, :-1]
        return Walk(moves.move(walk.state, term, own, chosen), chosen, rank, go, loss, log)

    chosen = ops.full((batch, rule.terms), rule.method == "backward", xp.bool) | ~judge.free
    state, went = moves.start(chosen, most + 1), ops.full(batch, True, xp.bool)
    record = moves.record(state, chosen)
    log = tuple(ops.full((most + 1, *a.shape), 0, a.dtype) for a in (went, chosen, *record))
    start = Walk(state, chosen, moves.models(*record).rank[:, None], went, scales.n, log)
    walk = ops.loop(lambda walk: xp.any(walk.went), step, start, most + 1)

    reached, path, *records = (xp.moveaxis(array, 0, 1) for array in walk.log)
    rss, rank, coef, null = moves.models(*records)
    rss, null = xp.where(reached, rss, xp.nan), null if rule.may_alias else null[:, :, :0]
    steps = xp.sum(xp.astype(reached, ops.integer), axis=1, dtype=ops.integer) - 1
    full = xp.sum(ops.real(walk.chosen), axis=1) >= rule.most
    grows, room = rule.method != "backward", judge.room[:, 0]
    stop = ops.full(batch, Stop.FINISHED.value, ops.integer)
    for reason, holds in (
        (Stop.SATURATED, (ops.pick(rank, steps) + 1 >= room) & ~full & grows),
        (Stop.MAX_TERMS, full & (grows and rule.most < rule.terms)),
        (Stop.UNDEFINED, walk.loss[:, 0] >= HUGE),
        (Stop.PERFECT, (ops.pick(rss, steps) == 0) & grows),
        (Stop.STEP_LIMIT, walk.went),
        (Stop.REFUSED, (rank[:, 0] >= room) | xp.isnan(scales.variance[:, 0])),
    ):
        stop = xp.where(holds, reason.value, stop)
    return Search(path, rss, rank, coef, null, steps, stop), walk.state
