"""A scheme, bound to a number of rows, a seed and a device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from regx._backend import Array, Ops, stream
from regx._backend.tree import map_leaves
from regx._model.inputs import is_count
from regx._model.result import Status
from regx._resampling.groups import Groups, group_labels, group_numbers

_MOST_RESAMPLES = 2**31 - 1
# Folds are padded to one length, unless that would take this many times the rows.
_MOST_PADDING = 4


class Plannable(Protocol):
    """What planning needs of a `Scheme`, which itself makes plans."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _is_each_unit: ClassVar[bool]

    @property
    def groups(self) -> Any: ...
    def total(self, units: int, noun: str) -> int: ...
    def _fixed_total(self) -> int | None: ...
    def _folds(self, units: int) -> int: ...
    def _given_counts(self, ops: Ops) -> tuple[Array, Array | None] | None: ...


class Plan(NamedTuple):
    """The part that a compiler must know. It holds no arrays."""

    scheme: Any  # None where the counts are given
    rows: int
    units: int  # rows, or groups
    total: int
    #: For a partition: how many folds are padded to each length.
    bands: tuple[tuple[int, int], ...] = ()

    @property
    def folds(self) -> int:
        """In each round of a partition, or 0 for any other scheme."""
        return sum(folds for folds, _ in self.bands)

    @property
    def most_predictions(self) -> int:
        return self.total // max(self.folds, 1) * self.rows

    @property
    def padded_rows(self) -> int:
        return sum(folds * length for folds, length in self.bands)


class Draws(NamedTuple):
    """The arrays that all the resamples are drawn from. A `Draw` is a batch that has been drawn."""

    seed: Array
    unit: Array | None  # each row's group, where the scheme draws groups
    by_size: Array | None = None  # the folds in the order of the bands, if there are several
    counts: Array | None = None
    scored: Array | None = None
    groups: Groups | None = None  # for inner folds. Another library's splitter may have them too.


def draw(ops: Ops, plan: Plan, draws: Draws, resamples: Array) -> tuple[Array, Array | None]:
    """For consecutive resamples, each row's count, in a small type; and the rows to score.

    Those are None where they are simply the rows with a count of 0.
    """
    if plan.scheme is None:
        found = ops.take((draws.counts, draws.scored), resamples)
    else:
        found = plan.scheme.draw(ops, draws.seed, resamples, plan.units), None
    if draws.unit is None:
        return found
    return map_leaves(lambda by_unit: ops.xp.take(by_unit, draws.unit, axis=1), found)


def to_score(ops: Ops, counts: Array, scored: Array | None) -> Array:
    """The mask that `draw` stands for."""
    if scored is not None:
        return scored
    return ~counts if counts.dtype == ops.xp.bool else counts == 0


def places_in(ops: Ops, order: Array) -> Array:
    """For each round, where each unit stands in the order."""
    units = order.shape[1]
    return ops.unpermute(ops.xp.broadcast_to(ops.arange(units), order.shape), order, units)


def held_out(ops: Ops, plan: Plan, draws: Draws, rounds: Array) -> list[Array]:
    """For each band of a partition, its folds' rows: (rounds·folds, length), padded with n."""
    xp, scheme, count = ops.xp, plan.scheme, rounds.shape[0]
    order = xp.astype(scheme._arrange(ops, draws.seed, rounds, plan.units), ops.integer, copy=False)
    edges = scheme._edges(ops, plan.units)[None, :]
    if draws.unit is not None:
        sizes = ops.count(draws.unit[None, :], plan.units)
        sizes = xp.take_along_axis(xp.broadcast_to(sizes, order.shape), order, axis=1)
        ends = xp.cumulative_sum(sizes, axis=1, include_initial=True, dtype=ops.integer)
        edges = xp.take(ends, edges[0, :], axis=1)
        order = xp.argsort(xp.take(places_in(ops, order), draws.unit, axis=1), axis=1, stable=True)
    if len(plan.bands) == 1 and plan.padded_rows == plan.rows:
        return [xp.reshape(order, (-1, plan.bands[0][1]))]

    starts, stops = edges[:, :-1, None], edges[:, 1:, None]
    if draws.by_size is not None:
        starts, stops = (xp.take(array, draws.by_size, axis=1) for array in (starts, stops))
    order = xp.concat([order, ops.full((count, 1), plan.rows, order.dtype)], axis=1)
    held, first = [], 0
    for folds, length in plan.bands:
        place = starts[:, first : first + folds, :] + ops.arange(length)
        place = xp.where(place < stops[:, first : first + folds, :], place, plan.rows)
        place = xp.broadcast_to(xp.reshape(place, (place.shape[0], -1)), (count, folds * length))
        held.append(xp.reshape(xp.take_along_axis(order, place, axis=1), (-1, length)))
        first += folds
    return held


def in_fold_order(ops: Ops, draws: Draws, by_band: Sequence[Array]) -> Array:
    """Join the bands' results, which have a row for each fold."""
    if draws.by_size is None:
        return by_band[0]
    return ops.xp.take(ops.xp.concat(by_band), places_in(ops, draws.by_size[None, :])[0, :], axis=0)


def status_of(ops: Ops, draws: Draws) -> Array:
    """`Status.BAD_COUNTS` or 0."""
    if draws.counts is None:
        return ops.full((), 0, ops.integer)
    bad = ~ops.xp.all(is_count(ops.xp, draws.counts))
    return ops.xp.astype(bad, ops.integer) * Status.BAD_COUNTS.value


def counts_for(ops: Ops, draws: Draws, resamples: Array, *, plan: Plan, dtype: Any = None) -> Array:
    """As floats, unless `dtype` says otherwise."""

    def kernel(_: Array | None, some: Array) -> tuple[Array, None]:
        counts = draw(ops, plan, draws, some)[0]
        return ops.xp.astype(counts, ops.dtype if dtype is None else dtype), None

    return ops.blocks(kernel, None, resamples, size=max(ops.batch_cells // plan.rows, 1))[0]


def bind(ops: Ops, scheme: Plannable, rows: int, seed: Any, groups: Any) -> tuple[Plan, Draws]:
    unit = None if groups is None else group_numbers(group_labels(groups, rows))
    units = rows if unit is None else int(unit.max()) + 1
    total = scheme.total(units, "rows" if unit is None else "groups")
    if total > _MOST_RESAMPLES:
        raise ValueError(f"{scheme} has {total:,} resamples; the limit is {_MOST_RESAMPLES:,}")
    bands, by_size = _bands(scheme, units, unit)
    with ops.scope():
        unit, by_size = map_leaves(lambda a: ops.asarray(a, ops.integer), (unit, by_size))
        inner = None if unit is None else Groups(unit, ops.arange(units))
        draws = Draws(stream.seed_words(ops, seed), unit, by_size, groups=inner)
        if (given := scheme._given_counts(ops)) is not None:
            return Plan(None, rows, units, total), draws._replace(counts=given[0], scored=given[1])
    return Plan(replace(scheme, groups=None), rows, units, total, bands), draws


def _bands(scheme: Plannable, units: int, unit: Any) -> tuple[tuple[tuple[int, int], ...], Any]:
    if not (folds := scheme._folds(units)):
        return (), None
    longest = -(-units // folds)
    if unit is None:
        return ((folds, longest),), None
    sizes = np.bincount(unit)
    if not scheme._is_each_unit or folds * sizes.max() <= _MOST_PADDING * len(unit):
        return ((folds, int(np.sort(sizes)[-longest:].sum())),), None
    # Padding every group to the largest would take far more than the rows do.
    band = np.log2(sizes).astype(int) // 2
    bands = tuple((int(np.sum(band == b)), int(sizes[band == b].max())) for b in np.unique(band))
    return bands, np.argsort(band, kind="stable")
