"""The loop over batches of resamples. It draws each, and puts together what is made of them."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

from regx._backend import Array, Ops, Tree, static
from regx._backend.ops import Tick
from regx._backend.tree import map_leaves
from regx._model.fit import Fit
from regx._resampling.batches import Batches
from regx._resampling.groups import Groups, group_labels, groups_of, one_grouping
from regx._resampling.plan import Draws, Plan, bind, draw, held_out, in_fold_order
from regx._resampling.schemes import Scheme
from regx._resampling.splits import from_splitter


class Draw(NamedTuple):
    """A batch of B resamples. It has `counts`, or `held`, or else a `response`."""

    live: Array | None  # (B,) 0 for one that only pads the batch, and must add nothing to a sum
    counts: Array = None  # (B, n) of a small type
    scored: Array | None = None  # (B, n) the rows to score, unless those with a count of 0
    held: Array = None  # (B, length) the rows of each fold, padded with n
    response: Array | None = None  # (B, n)


class HeldErrors(NamedTuple):
    """For each resample and row. Both are 0 for a row that was not scored."""

    scored: Array
    residuals: Array

    def by_row(self, ops: Ops, live: Array | None) -> "RowSums":
        return RowSums(*(add_up(ops, live, array) for array in (*self, self.residuals**2)))


class RowSums(NamedTuple):
    """For each row, over the resamples that scored it."""

    times: Array
    residuals: Array
    squares: Array


class Collected(NamedTuple):
    """What is kept of a batch, and in the end of them all."""

    by_resample: Any  # a tree of arrays with a row for each resample
    #: One for each model that is scored. A batch of folds gives `HeldErrors` of its own rows.
    by_row: tuple[Any, ...] = ()
    sums: Any = None  # a tree that is added up


class Resamples(Tree):
    """All the resamples of a scheme."""

    draws: Draws
    plan: Plan = static()
    batches: Batches = static()

    @property
    def groups(self) -> Groups | None:
        return self.draws.groups

    @property
    def ticks(self) -> int:
        """What a progress bar counts up to: the rounds of folds, or else the resamples."""
        rounds = self.plan.total // self.plan.folds if self.batches.rounds else 1
        return rounds if rounds > 1 else self.plan.total

    def each_batch(
        self, ops: Ops, kernel: Callable[[Draw], Collected], tick: Tick | None
    ) -> Collected:
        if self.batches.rounds:
            return self._by_folds(ops, kernel, tick)

        def drawn(live: Array | None, numbers: Array) -> Draw:
            return Draw(live, *draw(ops, self.plan, self.draws, numbers))

        return _each(ops, kernel, drawn, self.plan.total, self.batches, tick)

    def _by_folds(
        self, ops: Ops, kernel: Callable[[Draw], Collected], tick: Tick | None
    ) -> Collected:
        """A round is one partition of the rows. A band is those of its folds that are padded to one
        length; there are several only where groups are very uneven.
        """
        xp, plan, draws, batches = ops.xp, self.plan, self.draws, self.batches
        outer, total = (
            ops.one_at_a_time() if batches.fills_memory else ops,
            plan.total // plan.folds,
        )

        def of_folds(live: Array | None, held: Array) -> tuple[Any, Any]:
            found = kernel(Draw(live, held=held))
            return (found.by_resample, found.by_row), found.sums

        def of_band(live: Array | None, held: Array) -> tuple[Any, Any]:
            if live is not None:  # From one for each round to one for each fold
                live = xp.take(live, ops.arange(held.shape[0]) // (held.shape[0] // live.shape[0]))
            size, own_tick = max(batches.size, 1), tick if total == 1 else None
            return outer.blocks(of_folds, live, held, size=size, tick=own_tick)

        def of_rounds(live: Array | None, rounds: Array) -> tuple[Any, Any]:
            count, bands = rounds.shape[0], held_out(ops, plan, draws, rounds)
            found, sums = zip(*(of_band(live, held) for held in bands), strict=True)
            by_fold, errors = zip(*found, strict=True)

            def by_round(*parts: Array) -> Array:
                return xp.reshape(
                    in_fold_order(ops, draws, parts), (count, plan.folds, *parts[0].shape[1:])
                )

            def side_by_side(*parts: Array) -> Array:
                return xp.concat([xp.reshape(part, (count, -1)) for part in parts], axis=1)

            def in_row_order(*parts: Array) -> Array:
                return ops.unpermute(side_by_side(*parts), order, plan.rows)

            order = side_by_side(*bands)
            by_row = tuple(each.by_row(ops, live) for each in map_leaves(in_row_order, *errors))
            return map_leaves(by_round, *by_fold), (by_row, map_leaves(_sum, *sums))

        by_round, sums = outer.over_resamples(of_rounds, total, batches.rounds, tick)
        return Collected(
            map_leaves(lambda a: xp.reshape(a, (plan.total, *a.shape[2:])), by_round), *sums
        )


class Responses(NamedTuple):
    """Other responses for the fit's own rows. `make` gives those with some numbers, (B, n)."""

    make: Callable[[Array], Array]
    total: int
    batches: Batches
    groups: Groups | None = None

    def each_batch(
        self, ops: Ops, kernel: Callable[[Draw], Collected], tick: Tick | None
    ) -> Collected:
        def drawn(live: Array | None, numbers: Array) -> Draw:
            return Draw(live, response=self.make(numbers))

        return _each(ops, kernel, drawn, self.total, self.batches, tick)


@singledispatch
def plan_for(fit: Fit, scheme: Any, seed: Any, groups: Any) -> tuple[Plan, Draws]:
    """`scheme` may also be a scikit-learn splitter, which is what `groups` is for."""
    if isinstance(scheme, Scheme):
        groups = one_grouping(scheme.groups, groups)
    elif isinstance(scheme, str | type) or not hasattr(scheme, "split"):
        raise TypeError(
            f"scheme is {scheme!r}; it must be LeaveOneOut(), KFold(), EvaluationSet(), "
            "Bootstrap(), Splits(counts) or a scikit-learn splitter"
        )
    ops, rows = fit._ops, fit._length
    groups = None if groups is None else groups_of(fit, groups)
    if isinstance(scheme, Scheme):
        return bind(ops, scheme, rows, seed, groups)
    labels = None if groups is None else group_labels(groups, rows)
    plan, draws = bind(
        ops, from_splitter(scheme, fit._factor.response.values, labels), rows, seed, None
    )
    return plan, draws._replace(groups=None if labels is None else Groups.of(ops, labels, rows))


def add_up(ops: Ops, live: Array | None, values: Array) -> Array:
    """Over the resamples of a batch, (B, n)."""
    return (ops.full(values.shape[0], 1.0) if live is None else live) @ values


def _each(
    ops: Ops,
    kernel: Callable[[Draw], Collected],
    drawn: Callable[[Array | None, Array], Draw],
    total: int,
    batches: Batches,
    tick: Tick | None,
) -> Collected:
    def of_batch(live: Array | None, numbers: Array) -> tuple[Any, Any]:
        found = kernel(drawn(live, numbers))
        return found.by_resample, (found.by_row, found.sums)

    outer = ops.one_at_a_time() if batches.fills_memory else ops
    by_resample, sums = outer.over_resamples(of_batch, total, batches.size, tick)
    return Collected(by_resample, *sums)


def _sum(first: Array, *others: Array) -> Array:
    return sum(others, first)
