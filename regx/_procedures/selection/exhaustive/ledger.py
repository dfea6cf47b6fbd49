"""The best subsets found so far, for each member of a batch. It lives on the host."""

from typing import Any

import numpy as np

from regx._procedures.selection.exhaustive.nodes import Problem
from regx._procedures.selection.rule import Rule


class Ledger:
    """It has a slot for each size. Where terms differ in rank it has one for each rank too,
    since the criterion may then prefer a subset that is not the best of its size."""

    def __init__(self, problem: Problem, rule: Rule, tie: float) -> None:
        self.problem, self.rule, self.tie, self.sizes = problem, rule, tie, rule.most + 1
        self.room, self.floor = problem.root.distinct - rule.intercept, problem.scales.floor[:, 0]
        self.by_rank = rule.criterion != "press" and not (rule.single and rule.hierarchy is None)
        shape = len(self.room), self.sizes + self.by_rank * (len(rule.owner) + 1), rule.n_best
        self.values, self.ranks = np.full(shape, np.inf), np.zeros(shape)
        self.masks = np.zeros((*shape, rule.terms), bool)
        self._set_limits()

    def limit(self, member: Any, size: Any, rank: Any) -> Any:
        """A subset is of interest if its value is below this."""
        limit = self._of_size[member, np.minimum(size, self.sizes)]
        if self.by_rank:
            limit = np.where(
                size < self.sizes, np.maximum(limit, self._of_rank[member, rank]), limit
            )
        return limit

    def limit_beyond(self, member: Any, size: Any, rank: Any) -> Any:
        """The largest limit of any subset that has more terms than this."""
        later = np.maximum.accumulate(self._of_size[:, ::-1], axis=1)[:, ::-1]
        limit = later[member, np.minimum(size + 1, self.sizes)]
        return np.maximum(limit, self._of_rank[member, rank]) if self.by_rank else limit

    def offer(self, member: Any, rank: Any, value: Any, masks: Any) -> None:
        size, rank = masks.sum(axis=1), rank.astype(np.intp)
        wanted = (value < self.limit(member, size, rank)) & (rank < self.room[member])
        if not wanted.any():
            return
        member, size, rank, value, masks = (a[wanted] for a in (member, size, rank, value, masks))
        first = member * self.values.shape[1]
        self._merge(first + size, rank, value, masks)
        if self.by_rank:
            self._merge(first + self.sizes + rank, rank, value, masks)
        self._set_limits()

    def _merge(self, slot: Any, *new: Any) -> None:
        n_best = self.values.shape[2]
        tables = [
            a.reshape(-1, n_best, *a.shape[3:]) for a in (self.ranks, self.values, self.masks)
        ]
        touched = np.unique(slot)
        row, place = np.nonzero(np.isfinite(tables[1][touched]))
        slot = np.concatenate([touched[row], slot])
        rank, value, masks = (
            np.concatenate([table[touched[row], place], added])
            for table, added in zip(tables, new, strict=True)
        )
        # Each subset once, with earlier terms first.
        bits = np.packbits(~masks, axis=1)
        order = np.lexsort((*bits.T[::-1], slot))
        same = (np.diff(slot[order]) == 0) & (bits[order[1:]] == bits[order[:-1]]).all(axis=1)
        order = order[np.concatenate([[True], ~same])]
        # Then by value, but in that order within a run of ties.
        by_value = np.lexsort((value[order], slot[order]))
        slots, values = slot[order[by_value]], value[order[by_value]]
        apart = (np.diff(slots) != 0) | (values[1:] > values[:-1] * (1 + self.tie))
        order = order[by_value[np.lexsort((by_value, np.cumsum(np.concatenate([[0], apart]))))]]
        place = np.arange(len(slots)) - np.searchsorted(slots, slots)
        good = place < n_best
        for table, merged in zip(tables, (rank, value, masks), strict=True):
            table[slots[good], place[good]] = merged[order[good]]

    def _set_limits(self) -> None:
        # A tie is of interest too, unless it is one of the many among perfect fits.
        limits = np.where(self.values > self.floor[:, None, None], self.values * (1 + self.tie), 0)
        beyond = np.full((len(limits), 1), -np.inf)
        self._of_size = np.concatenate([limits[:, : self.sizes, -1], beyond], axis=1)
        self._of_rank = np.minimum.accumulate(limits[:, self.sizes :, 0], axis=1)
