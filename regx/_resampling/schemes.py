"""The schemes. A resample is a vector of counts: how often each unit is in its training set.

A unit is a row, or with `groups` a whole group, numbered in order of first appearance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from regx._backend import Array, Ops, ops_for, stream
from regx._backend.options import choose, share, whole, within_memory
from regx._pickling import stored
from regx._resampling.plan import bind, counts_for, places_in
from regx._resampling.splitter import Splitter

FoldOrder = Literal["random", "blocks", "venetian"]
# Drawing a count takes about this many bytes.
_COUNT_BYTES = 12


@stored
@dataclass(frozen=True, eq=False)
class Scheme:
    #: A label for each input row, or a column's name. Rows with one label move together.
    groups: Any = field(default=None, kw_only=True, repr=False)
    #: Whether each fold is one unit, in their own order.
    _is_each_unit: ClassVar[bool] = False

    def counts(
        self,
        n: int,
        seed: Any = 0,
        *,
        start: int = 0,
        stop: int | None = None,
        backend: str | None = None,
    ) -> Array:
        """(resamples, n): how often each row is in each training set that `validate` uses.

        `start` and `stop` choose a range of the resamples.
        """
        given = self._arrays() | ({"seed": seed} if hasattr(seed, "dtype") else {})
        ops = ops_for(given, backend, "float32")
        plan, draws = bind(ops, self, whole("n", n, 1), seed, self.groups)
        start = min(whole("start", start, 0), plan.total)
        stop = plan.total if stop is None else min(whole("stop", stop, start), plan.total)
        what = f"the counts of {stop - start:,} resamples (ask for fewer with start= and stop=)"
        within_memory(what, _COUNT_BYTES * (stop - start) * n, ops.memory())
        if start == stop:
            return ops.full((0, n), 0, ops.integer)
        with ops.scope():
            resamples = ops.arange(stop - start) + start
            return ops.run(counts_for, draws, resamples, plan=plan, dtype=ops.integer)

    def splitter(self, seed: Any = 0) -> Splitter:
        """The resamples of `seed`, for scikit-learn's `cv=`. The scheme itself gives those of 0."""
        return Splitter(self, seed)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Each resample's training rows, repeated as often as drawn, and its rows to score."""
        return self.splitter().split(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of resamples. Only `LeaveOneOut` needs X."""
        return self.splitter().get_n_splits(X, y, groups)

    def _fixed_total(self) -> int | None:
        """The number of resamples, unless it depends on the data."""
        return None

    def total(self, units: int, noun: str) -> int:
        """The number of resamples. Raises if `units` rows or groups do not allow them."""
        raise NotImplementedError

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        """(resamples, units) counts, of any type. The resamples are consecutive."""
        raise NotImplementedError

    def draw_part(
        self, ops: Ops, seed: Array, units: int, resamples: Array, start: int, stop: int
    ) -> Array:
        """The columns `start` to `stop` of `draw`, where they can be made without the others."""
        raise ValueError(
            f"{self} cannot be drawn block by block, as dask needs. Use PoissonBootstrap(), "
            "KFold(order='blocks'), KFold(order='venetian') or LeaveOneOut(), with no groups"
        )

    def draw_among(self, ops: Ops, seed: Array, resamples: Array, present: Array) -> Array:
        """(resamples, B, units): for each row of the mask `present`, the units to train on.

        They are those that `draw` would give if the other units did not exist. `Tuned` needs it.
        """
        raise ValueError(
            f"{self} cannot be drawn inside a resample: tune by KFold, EvaluationSet or LeaveOneOut"
        )

    def _arrays(self) -> dict[str, Array]:
        """Any that it was given, which choose the backend of `counts`."""
        return {}

    def _given_counts(self, ops: Ops) -> tuple[Array, Array | None] | None:
        """The counts and the rows to score, if they were given rather than drawn."""
        return None

    def _folds(self, units: int) -> int:
        """How many resamples hold out each unit once between them; or 0 if none do."""
        return 0

    def _held_share(self) -> float | None:
        """The chance that a unit is held out, if units are drawn all but independently."""
        return None

    def _spread(self) -> float:
        """A count's standard deviation over its mean, where `held_share` is known."""
        return math.inf

    # Equal schemes share compiled code. Arrays count as equal only if they are one object.

    def _key(self) -> tuple[Any, ...]:
        values = (getattr(self, f.name) for f in fields(self))
        return type(self), *(v if isinstance(v, int | float | str) else id(v) for v in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scheme) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


@dataclass(frozen=True, eq=False)
class Bootstrap(Scheme):
    """Draw n rows with replacement, and predict the rows that were not drawn."""

    resamples: int = 2000

    def __post_init__(self) -> None:
        object.__setattr__(self, "resamples", whole("resamples", self.resamples, 1))

    def _fixed_total(self) -> int:
        return self.resamples

    def total(self, units: int, noun: str) -> int:
        _at_least_two(units, noun)
        return self.resamples

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        return stream.multinomial(ops, seed, resamples, units)

    def _held_share(self) -> float:
        return 1 / math.e

    def _spread(self) -> float:
        return 1.0


@dataclass(frozen=True, eq=False)
class PoissonBootstrap(Bootstrap):
    """Give each row an independent Poisson count with a mean of 1, so a draw has about n rows.

    It can be drawn block by block, and so is the bootstrap for dask.
    """

    def total(self, units: int, noun: str) -> int:
        if units > 2**32:
            raise ValueError(f"there are {units:,} {noun}; the limit for a draw is {2**32:,}")
        return super().total(units, noun)

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        return self.draw_part(ops, seed, units, resamples, 0, units)

    def draw_part(
        self, ops: Ops, seed: Array, units: int, resamples: Array, start: int, stop: int
    ) -> Array:
        return stream.poisson(ops, seed, resamples, start, stop)


@dataclass(frozen=True, eq=False)
class EvaluationSet(Scheme):
    """Hold out round(fraction·n) random rows: SES with one repeat, and RES with more."""

    fraction: float = 0.3
    repeats: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fraction", share("fraction", self.fraction))
        object.__setattr__(self, "repeats", whole("repeats", self.repeats, 1))

    def _fixed_total(self) -> int:
        return self.repeats

    def total(self, units: int, noun: str) -> int:
        if not 0 < (held := round(self.fraction * units)) < units:
            raise ValueError(
                f"fraction is {self.fraction}, which holds out {held:,} of {units:,} {noun}; "
                "it must hold out at least one and leave at least one"
            )
        return self.repeats

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        return stream.subset(ops, seed, resamples, units, units - round(self.fraction * units))

    def draw_among(self, ops: Ops, seed: Array, resamples: Array, present: Array) -> Array:
        order = stream.permutation(ops, seed, resamples, present.shape[1])
        place, count = _places_among(ops, order, present)
        # Exactly as Python rounds, whatever the float type.
        held = np.rint(self.fraction * np.arange(present.shape[1] + 1)).astype(np.int32)
        return place >= ops.xp.take(ops.asarray(held, ops.integer), count[:, 0])[:, None]

    def _held_share(self) -> float:
        return self.fraction

    def _spread(self) -> float:
        return math.sqrt(self.fraction / (1 - self.fraction))


class Partition(Scheme):
    """In each round the units are put in an order, which is cut into folds, larger ones first."""

    def _arrange(self, ops: Ops, seed: Array, rounds: Array, units: int) -> Array:
        """(rounds, units): the order."""
        return ops.xp.broadcast_to(ops.arange(units), (rounds.shape[0], units))

    def _edges(self, ops: Ops, units: int) -> Array:
        """Where each fold starts in the order, and where the last ends."""
        size, larger = divmod(units, self._folds(units))
        fold = ops.arange(self._folds(units) + 1)
        return fold * size + ops.xp.where(fold < larger, fold, larger)

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        xp, k = ops.xp, self._folds(units)
        first = resamples[:1] // k
        order = self._arrange(
            ops, seed, first + ops.arange((resamples.shape[0] + k - 2) // k + 1), units
        )
        places = places_in(ops, order)
        place, edges = xp.take(places, resamples // k - first, axis=0), self._edges(ops, units)
        start, stop = (xp.take(edges, resamples % k + end)[:, None] for end in (0, 1))
        return (place < start) | (place >= stop)


@dataclass(frozen=True, eq=False)
class LeaveOneOut(Partition):
    """Hold out each row in turn, or each group."""

    _is_each_unit: ClassVar[bool] = True

    def total(self, units: int, noun: str) -> int:
        _at_least_two(units, noun)
        return units

    def draw_among(self, ops: Ops, seed: Array, resamples: Array, present: Array) -> Array:
        others = ops.arange(present.shape[1]) != resamples[:, None, None]
        return ops.xp.broadcast_to(others, (resamples.shape[0], *present.shape))

    def _folds(self, units: int) -> int:
        return units


@dataclass(frozen=True, eq=False)
class KFold(Partition):
    """Hold out each of k folds in turn.

    `order` is "random", "blocks" (runs of neighbouring rows) or "venetian" (every k-th row).
    """

    k: int = 10
    repeats: int = field(default=1, kw_only=True)
    order: FoldOrder = field(default="random", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, 2))
        object.__setattr__(self, "repeats", whole("repeats", self.repeats, 1))
        choose("order", self.order, get_args(FoldOrder))
        if self.repeats > 1 and self.order != "random":
            raise ValueError(
                f"repeats is {self.repeats}, but {self.order!r} folds are the same every time; "
                "use one repeat, or the order 'random'"
            )

    def _fixed_total(self) -> int:
        return self.k * self.repeats

    def total(self, units: int, noun: str) -> int:
        if self.k > units:
            raise ValueError(
                f"k is {self.k:,} folds, but there are only {units:,} {noun}; "
                f"it must be from 2 to the number of {noun}"
            )
        return self._fixed_total()

    def _folds(self, units: int) -> int:
        return self.k

    def draw_part(
        self, ops: Ops, seed: Array, units: int, resamples: Array, start: int, stop: int
    ) -> Array:
        if self.order == "random":
            return super().draw_part(ops, seed, units, resamples, start, stop)
        rows, edges = ops.arange(stop - start) + start, self._edges(ops, units)
        if self.order == "venetian":
            return rows % self.k != resamples[:, None]
        first, last = (ops.xp.take(edges, resamples + end)[:, None] for end in (0, 1))
        return (rows < first) | (rows >= last)

    def draw_among(self, ops: Ops, seed: Array, resamples: Array, present: Array) -> Array:
        xp, fold = ops.xp, (resamples % self.k)[:, None, None]
        if self.order == "random":
            order = stream.permutation(ops, seed, resamples // self.k, present.shape[1])
        else:
            order = ops.arange(present.shape[1])[None, :]
        place, count = _places_among(ops, order, present)
        if self.order == "venetian":
            return place % self.k != fold
        size, larger = count // self.k, count % self.k
        start, stop = (edge * size + xp.minimum(edge, larger) for edge in (fold, fold + 1))
        return (place < start) | (place >= stop)

    def _arrange(self, ops: Ops, seed: Array, rounds: Array, units: int) -> Array:
        if self.order == "random":
            return stream.permutation(ops, seed, rounds, units)
        order = super()._arrange(ops, seed, rounds, units)
        return (
            order if self.order == "blocks" else ops.xp.argsort(order % self.k, axis=1, stable=True)
        )


def _places_among(ops: Ops, order: Array, present: Array) -> tuple[Array, Array]:
    """Each present unit's place, had only those been put in order; and their number, (B, 1).

    `order` is (rounds, units), and the places are (rounds, B, units). The present units are
    numbered from 0. The stream orders k units as it orders the first k of any more.
    """
    xp, (rounds, units), size = ops.xp, order.shape, present.shape[0]
    order, shape = xp.astype(order, ops.integer), (rounds, size, units)
    passed = xp.cumulative_sum(xp.astype(present, ops.integer), axis=1, dtype=ops.integer)
    count, number = passed[:, -1:], xp.where(present, passed - 1, 0)
    exists = xp.astype(order[:, None, :] < count, ops.integer)
    place_at = xp.cumulative_sum(exists, axis=2, dtype=ops.integer) - 1
    among_all = xp.broadcast_to(places_in(ops, order)[:, None, :], shape)
    among_all = xp.take_along_axis(among_all, xp.broadcast_to(number, shape), axis=2)
    return xp.take_along_axis(place_at, among_all, axis=2), count


def _at_least_two(units: int, noun: str) -> None:
    if units < 2:
        raise ValueError(f"resampling needs at least 2 {noun}, and there is {units}")
