"""Forward, backward and stepwise selection, for a batch of training sets at once."""

import math
from typing import Any, NamedTuple

from regx._backend import Array, Ops, distributions
from regx._backend.ops import Arrays
from regx._linalg import sweep
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import either_way
from regx._selection.criteria import CRITERIA, Change
from regx._selection.moves import BySweeps, Effects, OnTableau
from regx._selection.rule import Rule, Scales, Search, scales_of
from regx._selection.stop import Stop

_HUGE = 1e30  # Stands for an undefined loss, so that a barred move can be worse still.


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


def step_through(ops: Ops, root: Root, *, rule: Rule) -> Search:
    def quickly() -> tuple[Search, Array]:
        search, swept = _walk(ops, root, scales, rule, BySweeps(ops, root, rule))
        return search, sweep.doubted(ops, swept)

    def carefully(root: Root, *scales: Array) -> Search:
        return _walk(ops, root, Scales(*scales), rule, OnTableau(ops, root, rule))[0]

    scales, plain = scales_of(ops, root, rule), rule.single and rule.criterion != "press"
    return Search(*either_way(ops, quickly if plain else None, carefully, root, *scales))


def _walk(ops: Ops, root: Root, scales: Scales, rule: Rule, moves: Any) -> tuple[Search, Any]:
    xp, batch = ops.xp, root.n.shape[0]
    judge = _Judge(ops, root, scales, rule, isinstance(moves, OnTableau))
    index = ops.arange(rule.terms + 1)
    most = most_steps(rule, root.vectors.shape[2])

    def step(count: Any, walk: Walk) -> Walk:
        entries = walk.went, walk.chosen, *moves.record(walk.state, walk.chosen)
        log = tuple(ops.store(array, count, a) for array, a in zip(walk.log, entries, strict=True))
        effects = moves.effects(walk.state, walk.chosen)
        new_rank = walk.rank + effects.df
        term, go, loss = judge.best_move(walk.chosen, walk.rank, new_rank, effects)
        own = index == xp.where(go, term, -1)[:, None]
        chosen = walk.chosen ^ own[:, :-1]
        rank = xp.where(go, ops.pick(new_rank, term), walk.rank[:, 0])[:, None]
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
        (Stop.UNDEFINED, walk.loss[:, 0] >= _HUGE),
        (Stop.PERFECT, (ops.pick(rss, steps) == 0) & grows),
        (Stop.STEP_LIMIT, walk.went),
        (Stop.REFUSED, (rank[:, 0] >= room) | xp.isnan(scales.variance[:, 0])),
    ):
        stop = xp.where(holds, reason.value, stop)
    return Search(path, rss, rank, coef, null, steps, stop), walk.state


class _Judge:
    """Which move each member makes."""

    def __init__(self, ops: Ops, root: Root, scales: Scales, rule: Rule, exact: bool) -> None:
        self.ops, self.scales, self.rule = ops, scales, rule
        #: If not, a fit that comes near to perfect is done again, so it needs no check here.
        self.exact = exact
        self.free = ops.asarray(~rule.kept, ops.xp.bool)
        self.hierarchy = None if rule.hierarchy is None else ops.asarray(rule.hierarchy)
        #: A model of this rank would fit every row.
        self.room = root.distinct[:, None] - int(rule.intercept)
        self.tie, self.huge = LIMITS[ops.bits].tie, ops.full((), _HUGE)

    def best_move(
        self, chosen: Array, rank: Array, new_rank: Array, effects: Effects
    ) -> tuple[Array, Array, Array]:
        """The term, whether to move it, and the loss of staying."""
        ops, xp, rule, scales = self.ops, self.ops.xp, self.rule, self.scales
        rss = effects.rss
        allowed, forced = self._allowed(chosen, rss, new_rank, effects.df)
        staying, old, fall = rss, rss, effects.gain
        if effects.press is not None:
            old = xp.where(xp.isfinite(effects.press), effects.press, 1.0)
            fall = old - effects.new_press
        if rule.criterion is None:
            loss = xp.maximum(-fall, scales.floor - rss)
        elif rule.criterion == "p_value":
            loss, allowed = self._tested(chosen, allowed, forced, rss, rank, rss - fall, new_rank)
        else:
            loss = scales.loss(xp, rule, old, fall, new_rank)
        if rule.criterion in CRITERIA and rule.stops:
            same = Change(0.0, 0.0, rank + int(rule.intercept), scales.n, scales.variance)
            staying = rule.judge.loss(xp, same) + (
                0 * rss if effects.press is None else effects.press - old
            )
            staying = xp.minimum(staying, self.huge)
            helps = loss < staying - scales.slack(xp, self.tie, staying)
            if forced is not None:  # Where no move has a defined loss, it is chosen by RSS.
                defined = xp.any(allowed & (loss < _HUGE), axis=1, keepdims=True)
                loss, helps = xp.where(defined, loss, -scales.n * effects.gain), helps | forced
            allowed = allowed & helps
        loss = xp.where(allowed, loss, self.huge)
        least = xp.min(loss, axis=1, keepdims=True)
        slack = (
            self.tie * xp.sqrt(abs(least) * rss)
            if rule.criterion is None
            else scales.slack(xp, self.tie, least)
        )
        term, go = ops.first(loss <= least + slack), least[:, 0] < self.huge
        if rule.method == "forward":
            return term, go, staying
        # As in R, a term that adds nothing to the others leaves first, and the last such first.
        idle = xp.flip(self._may_leave(chosen) & (effects.df == 0), axis=1)
        some = xp.any(idle, axis=1)
        return xp.where(some, rule.terms - 1 - ops.first(idle), term), go | some, staying

    def _allowed(self, chosen: Array, rss: Array, new_rank: Array, df: Array) -> tuple[Array, Any]:
        """The moves that the rule permits, and where one must be made to come within max_terms."""
        ops, xp, rule = self.ops, self.ops.xp, self.rule
        size = None
        if rule.most < rule.terms:
            size = xp.sum(ops.real(chosen), axis=1, keepdims=True)
        if rule.method == "backward":
            return self._may_leave(chosen), None if size is None else size > rule.most
        allowed = df > 0
        if self.exact:
            allowed = allowed & (new_rank < self.room) & (rss > 0)
        if size is not None:
            allowed = allowed & (size < rule.most)
        if self.hierarchy is not None:
            allowed = allowed & (ops.real(~chosen) @ self.hierarchy.T == 0)
        return allowed if rule.method == "forward" else allowed | self._may_leave(chosen), None

    def _may_leave(self, chosen: Array) -> Array:
        free = chosen & self.free
        if self.hierarchy is None:
            return free
        return free & (self.ops.real(chosen) @ self.hierarchy == 0)

    def _tested(
        self, chosen: Array, allowed: Array, forced: Array | None, *fits: Array
    ) -> tuple[Array, Array]:
        """By partial F. A term that should leave goes before one that may enter."""
        ops, xp, rule = self.ops, self.ops.xp, self.rule
        rss, rank, new_rss, new_rank = fits
        rss, new_rss = (xp.maximum(a, self.scales.floor) for a in (rss, new_rss))
        share = xp.minimum(rss, new_rss) / xp.maximum(rss, new_rss)
        below = self.scales.n - xp.maximum(rank, new_rank) - int(rule.intercept)
        log_p = distributions.f_log_upper(ops, share, abs(new_rank - rank), below)
        weak = log_p > math.log(rule.leave)
        leaves = allowed & chosen & (weak if forced is None else weak | forced)
        enters = allowed & ~chosen & (log_p < math.log(rule.enter))
        allowed = leaves | (enters & ~xp.any(leaves, axis=1, keepdims=True))
        return xp.where(chosen, -log_p, log_p), allowed
