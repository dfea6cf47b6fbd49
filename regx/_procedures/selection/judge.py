"""Which move each member of a batch makes."""

import math
from typing import Any, NamedTuple

from regx._backend import Array, Ops, distributions
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._procedures.selection.criteria import CRITERIA, Change
from regx._procedures.selection.moves import Effects
from regx._procedures.selection.rule import Rule, Scales

HUGE = 1e30  # Stands for an undefined loss, so that a barred move can be worse still.


class Move(NamedTuple):
    term: Array  # (B,)
    go: Array  # (B,) whether to make it
    rank: Array  # (B, 1) once it is made
    staying: Array  # (B, 1) the loss of making none


class Judge:
    def __init__(self, ops: Ops, root: Root, scales: Scales, rule: Rule, exact: bool) -> None:
        self.ops, self.scales, self.rule = ops, scales, rule
        #: If not, a fit that comes near to perfect is done again, so it needs no check here.
        self.exact = exact
        self.free = ops.asarray(~rule.kept, ops.xp.bool)
        self.hierarchy = None if rule.hierarchy is None else ops.asarray(rule.hierarchy)
        #: A model of this rank would fit every row.
        self.room = root.distinct[:, None] - int(rule.intercept)
        self.tie, self.huge = LIMITS[ops.bits].tie, ops.full((), HUGE)

    def best_move(self, chosen: Array, rank: Array, effects: Effects) -> Move:
        ops, xp, rule, new_rank = self.ops, self.ops.xp, self.rule, rank + effects.df
        allowed, forced = self._allowed(chosen, effects.rss, new_rank, effects.df)
        loss, staying = self._losses(chosen, allowed, forced, rank, new_rank, effects)
        least = xp.min(loss, axis=1, keepdims=True)
        slack = (
            self.tie * xp.sqrt(abs(least) * effects.rss)
            if rule.criterion is None
            else self.scales.slack(xp, self.tie, least)
        )
        term, go = ops.first(loss <= least + slack), least[:, 0] < self.huge
        if rule.method != "forward":
            # As in R, a term that adds nothing to the others leaves first, and the last such first.
            idle = xp.flip(self._may_leave(chosen) & (effects.df == 0), axis=1)
            some = xp.any(idle, axis=1)
            term, go = xp.where(some, rule.terms - 1 - ops.first(idle), term), go | some
        return Move(
            term, go, xp.where(go[:, None], ops.pick(new_rank, term)[:, None], rank), staying
        )

    def _losses(
        self,
        chosen: Array,
        allowed: Array,
        forced: Array | None,
        rank: Array,
        new_rank: Array,
        effects: Effects,
    ) -> tuple[Array, Array]:
        """Each move's, which is HUGE if it is barred or does not help; and that of staying."""
        xp, rule, scales, rss = self.ops.xp, self.rule, self.scales, effects.rss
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
                xp.zeros_like(rss) if effects.press is None else effects.press - old
            )
            staying = xp.minimum(staying, self.huge)
            helps = loss < staying - scales.slack(xp, self.tie, staying)
            if forced is not None:  # Where no move has a defined loss, it is chosen by RSS.
                defined = xp.any(allowed & (loss < HUGE), axis=1, keepdims=True)
                loss, helps = xp.where(defined, loss, -scales.n * effects.gain), helps | forced
            allowed = allowed & helps
        return xp.where(allowed, loss, self.huge), staying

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
            allowed = allowed & ~self._lacks_needs(chosen)
        return allowed if rule.method == "forward" else allowed | self._may_leave(chosen), None

    def _lacks_needs(self, chosen: Array) -> Array:
        return self.ops.real(~chosen) @ self.ops.xp.matrix_transpose(self.hierarchy) > 0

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
        log_p = distributions.f_log_upper(ops, *ops.constant((share, abs(new_rank - rank), below)))
        weak = log_p > math.log(rule.leave)
        leaves = allowed & chosen & (weak if forced is None else weak | forced)
        enters = allowed & ~chosen & (log_p < math.log(rule.enter))
        allowed = leaves | (enters & ~xp.any(leaves, axis=1, keepdims=True))
        return xp.where(chosen, -log_p, log_p), allowed


class Greedy(Judge):
    """Forward by sweeps. Every criterion prefers the largest gain, so only that move is judged."""

    def best_move(self, chosen: Array, rank: Array, effects: Effects) -> Move:
        ops, xp, rule, rss = self.ops, self.ops.xp, self.rule, effects.rss
        barred = chosen if self.hierarchy is None else chosen | self._lacks_needs(chosen)
        gains = xp.where(barred, -1.0, effects.gain)
        gain = ops.pick(gains, xp.argmax(gains, axis=1))[:, None]
        term = ops.first(gains >= gain - self.tie * xp.sqrt(gain * rss))
        # With fewer than the most terms, some term that is out has all that it needs.
        go, staying = rank < rule.most, rss
        if rule.criterion is not None:
            loss, staying = self._losses(
                rank < 0, go, None, rank, rank + 1, effects._replace(gain=gain)
            )
            go = loss < self.huge
        return Move(term, go[:, 0], rank + ops.real(go), staying)
