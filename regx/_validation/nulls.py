"""Responses that no longer depend on the predictors, but are otherwise like the real one."""

from typing import Literal

from regx._backend import Array, Ops, Tree, static, stream
from regx._learning.data import MemoryData
from regx._linalg.rows import weigh
from regx._resampling.groups import Groups

NullKind = Literal["permutations", "shifts", "signs"]


class Null(Tree):
    seed: Array
    used: Array  # the rows of positive weight. The others keep their response.
    groups: Groups | None
    kind: NullKind = static()
    #: Signs are those of the response's logarithm, so that it stays positive.
    in_logs: bool = static(default=False)

    def orders(self, ops: Ops, members: Array, every: bool = False) -> Array:
        """(B, n). `every` says that no row is unused."""
        xp, rows = ops.xp, self.used.shape[0]
        idle = xp.astype(~self.used, xp.int8)
        if self.kind == "shifts":
            count = xp.sum(xp.astype(self.used, ops.integer), dtype=ops.integer)
            shifts = xp.astype(stream.indices(ops, self.seed, members, 1, count), ops.integer)
            order = (ops.arange(rows) + shifts) % count
            order = order if every else _at(ops, xp.argsort(idle, stable=True), order)
        else:
            order = xp.astype(stream.permutation(ops, self.seed, members, rows), ops.integer)
            if not every:
                first = xp.argsort(_at(ops, idle, order), axis=1, stable=True)
                order = xp.take_along_axis(order, first, axis=1)
        if every:
            return order
        # The used rows come first in each order. They go to the used rows' places.
        order = xp.take(order, xp.argsort(xp.argsort(idle, stable=True)), axis=1)
        return xp.where(self.used, xp.astype(order, ops.integer), ops.arange(rows))

    def signs(self, ops: Ops, members: Array) -> Array:
        """(B, n), the same for all of a group's rows."""
        assert self.groups is not None
        by_group = stream.signs(ops, self.seed, members, self.groups.numbers.shape[0])
        return ops.xp.take(by_group, self.groups.of_row, axis=1)

    def responses(self, ops: Ops, data: MemoryData, members: Array) -> Array:
        """(B, n)."""
        xp, (design, response) = ops.xp, data.factor
        y = response.values
        if self.kind != "signs":
            return _at(ops, y, self.orders(ops, members, design.weights is None))
        values = xp.log(xp.where(self.used, y, 1.0)) if self.in_logs else y
        level = xp.sum(weigh(values, design.weights)) / design.total
        mirrored = 2 * level * (1.0 if self.in_logs else ops.real(data.has_constant)) - values
        is_kept = (self.signs(ops, members) > 0) | ~self.used
        return xp.where(is_kept, y, xp.exp(mirrored) if self.in_logs else mirrored)


def _at(ops: Ops, values: Array, places: Array) -> Array:
    return ops.xp.reshape(ops.xp.take(values, ops.xp.reshape(places, (-1,))), places.shape)
