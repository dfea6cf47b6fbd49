"""A scheme, bound to a number of rows, a seed and a device."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops, ops_for, stream
from regx._backend.options import whole, within_memory
from regx._model.fit import Fit
from regx._model.inputs import is_count
from regx._model.result import Status
from regx._resampling.groups import group_labels, group_numbers, groups_of
from regx._resampling.schemes import LeaveOneOut, Partition, Scheme, places_in
from regx._resampling.splits import Splits, from_splitter

_MOST_RESAMPLES = 2**31 - 1


class Plan(NamedTuple):
    """The part that a compiler must know. It holds no arrays."""

    scheme: Scheme | None  # None where the counts are given
    rows: int
    units: int
    total: int
    #: For a partition: how many folds are padded to each length.
    bands: tuple[tuple[int, int], ...] = ()

    @property
    def most_predictions(self) -> int:
        folds = self.scheme.folds(self.units) if isinstance(self.scheme, Partition) else 1
        return self.total // folds * self.rows

    @property
    def padded_rows(self) -> int:
        return sum(folds * length for folds, length in self.bands)


class Draws(NamedTuple):
    """The arrays that the resamples are made from."""

    seed: Array
    unit: Array | None  # each row's group
    by_size: Array | None = None  # the folds in the order of the bands, if there are several
    counts: Array | None = None
    scored: Array | None = None


def plan_for(fit: Fit, scheme: Any, seed: Any, groups: Any) -> tuple[Plan, Draws]:
    """`scheme` may also be a scikit-learn splitter, which is what `groups` is for."""
    rows = fit.length
    if not fit.IN_MEMORY:
        _require_by_blocks(fit.ops, scheme, groups)
    if isinstance(scheme, Scheme):
        groups = one_grouping(scheme, groups)
    elif isinstance(scheme, str | type) or not hasattr(scheme, "split"):
        raise TypeError(
            f"scheme is {scheme!r}; it must be LeaveOneOut(), KFold(), EvaluationSet(), "
            "Bootstrap(), Splits(counts) or a scikit-learn splitter"
        )
    groups = None if groups is None else groups_of(fit, groups)
    if not isinstance(scheme, Scheme):
        labels = None if groups is None else group_labels(groups, rows)
        scheme, groups = from_splitter(scheme, fit.factor.data[:, -1], labels), None
    return bind(fit.ops, scheme, rows, seed, groups)


def one_grouping(scheme: Scheme, groups: Any) -> Any:
    if groups is not None and scheme.groups is not None:
        raise ValueError("groups was given both to the scheme and to the call: give it once")
    return scheme.groups if groups is None else groups


def _require_by_blocks(ops: Ops, scheme: Any, groups: Any) -> None:
    plain = isinstance(scheme, Scheme) and scheme.groups is None and groups is None
    if not (plain and isinstance(scheme, LeaveOneOut)):
        draw_part = type(scheme).draw_part if plain else Scheme.draw_part
        draw_part(scheme, ops, stream.seed_words(ops, 0), 1, ops.arange(1), 0, 1)


def counts_of(
    scheme: Scheme, n: int, seed: Any, start: int, stop: int | None, backend: str | None
) -> Array:
    given = {"counts": scheme.given} if isinstance(scheme, Splits) else {}
    if hasattr(seed, "dtype"):
        given["seed"] = seed
    ops = ops_for(given, backend, "float32")
    plan, draws = bind(ops, scheme, whole("n", n, 1), seed, scheme.groups)
    start = min(whole("start", start, 0), plan.total)
    stop = plan.total if stop is None else min(whole("stop", stop, start), plan.total)
    what = f"the counts of {stop - start:,} resamples (ask for fewer with start= and stop=)"
    within_memory(what, 12 * (stop - start) * n, ops.memory())
    if start == stop:
        return ops.full((0, n), 0, ops.integer)
    with ops.scope():
        return ops.run(_counts, draws, ops.arange(stop - start) + start, plan=plan)


def draw(ops: Ops, plan: Plan, draws: Draws, resamples: Array) -> tuple[Array, Array]:
    """For consecutive resamples, each row's count as a float, and whether it is to be scored."""
    counts, scored = draw_compactly(ops, plan, draws, resamples)
    return ops.real(counts), scored


def draw_compactly(ops: Ops, plan: Plan, draws: Draws, resamples: Array) -> tuple[Array, Array]:
    """The same, with the counts in their own small type."""
    xp = ops.xp
    if plan.scheme is None:
        counts = xp.take(draws.counts, resamples, axis=0)
    else:
        counts = plan.scheme.draw(ops, draws.seed, resamples, plan.units)
    if draws.scored is not None:
        scored = xp.astype(xp.take(draws.scored, resamples, axis=0), xp.bool)
    else:
        scored = ~counts if counts.dtype == xp.bool else counts == 0
    if draws.unit is not None:
        counts, scored = (xp.take(array, draws.unit, axis=1) for array in (counts, scored))
    return counts, scored


def held_out(ops: Ops, plan: Plan, draws: Draws, rounds: Array) -> list[Array]:
    """For each band of a partition, its folds' rows: (rounds·folds, length), padded with n."""
    xp, scheme, count = ops.xp, plan.scheme, rounds.shape[0]
    assert isinstance(scheme, Partition)
    order = xp.astype(scheme.arrange(ops, draws.seed, rounds, plan.units), ops.integer, copy=False)
    edges = scheme.edges(ops, plan.units)[None, :]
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


def counts_for(ops: Ops, draws: Draws, resamples: Array, *, plan: Plan) -> Array:
    return draw(ops, plan, draws, resamples)[0]


def _counts(ops: Ops, draws: Draws, resamples: Array, *, plan: Plan) -> Array:
    def kernel(_: Array | None, some: Array) -> tuple[tuple[Array], tuple[()]]:
        return (ops.xp.astype(draw(ops, plan, draws, some)[0], ops.integer),), ()

    return ops.blocks(kernel, None, resamples, size=max(ops.batch_cells // plan.rows, 1))[0][0]


def bind(ops: Ops, scheme: Scheme, rows: int, seed: Any, groups: Any) -> tuple[Plan, Draws]:
    unit = None if groups is None else group_numbers(group_labels(groups, rows))
    units = rows if unit is None else int(unit.max()) + 1
    total = scheme.total(units, "rows" if unit is None else "groups")
    if total > _MOST_RESAMPLES:
        raise ValueError(f"{scheme} has {total:,} resamples; the limit is {_MOST_RESAMPLES:,}")
    bands, by_size = _bands(scheme, units, unit)
    with ops.scope():
        indices = (a if a is None else ops.asarray(a, ops.integer) for a in (unit, by_size))
        draws = Draws(stream.seed_words(ops, seed), *indices)
        if isinstance(scheme, Splits):
            counts, scored = scheme.on_device(ops)
            return Plan(None, rows, units, total), draws._replace(counts=counts, scored=scored)
    return Plan(replace(scheme, groups=None), rows, units, total, bands), draws


def _bands(scheme: Scheme, units: int, unit: Any) -> tuple[tuple[tuple[int, int], ...], Any]:
    if not isinstance(scheme, Partition):
        return (), None
    folds = scheme.folds(units)
    longest = -(-units // folds)
    if unit is None:
        return ((folds, longest),), None
    sizes = np.bincount(unit)
    if not isinstance(scheme, LeaveOneOut) or folds * sizes.max() <= 4 * len(unit):
        return ((folds, int(np.sort(sizes)[-longest:].sum())),), None
    # Padding every group to the largest would take far more than the rows do.
    band = np.log2(sizes).astype(int) // 2
    bands = tuple((int(np.sum(band == b)), int(sizes[band == b].max())) for b in np.unique(band))
    return bands, np.argsort(band, kind="stable")
