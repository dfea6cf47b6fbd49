"""The schemes. A resample is a vector of counts: how often each unit is in its training set.

A unit is a row, or with `groups` a whole group, numbered in order of first appearance.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from regx._backend import Array, Ops, stream
from regx._backend.options import choose, share, whole

if TYPE_CHECKING:
    from regx._resampling.splitter import Splitter


@dataclass(frozen=True, eq=False)
class Scheme:
    #: A label for each input row, or a column's name. Rows with one label move together.
    groups: Any = field(default=None, kw_only=True, repr=False)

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
        from regx._resampling.plan import counts_of

        return counts_of(self, n, seed, start, stop, backend)

    def splitter(self, seed: Any = 0) -> "Splitter":
        """The resamples of `seed`, for scikit-learn's `cv=`. The scheme itself gives those of 0."""
        from regx._resampling.splitter import Splitter

        return Splitter(self, seed)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Each resample's training rows, repeated as often as drawn, and its rows to score."""
        return self.splitter().split(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of resamples. Only `LeaveOneOut` needs X."""
        return self.splitter().get_n_splits(X, y, groups)

    def fixed_total(self) -> int | None:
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

    def held_share(self) -> float | None:
        """The chance that a unit is held out, if units are drawn all but independently."""
        return None

    def spread(self) -> float:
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

    def fixed_total(self) -> int:
        return self.resamples

    def total(self, units: int, noun: str) -> int:
        _at_least_two(units, noun)
        return self.resamples

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        return stream.multinomial(ops, seed, resamples, units)

    def held_share(self) -> float:
        return 1 / math.e

    def spread(self) -> float:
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

    def fixed_total(self) -> int:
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

    def held_share(self) -> float:
        return self.fraction

    def spread(self) -> float:
        return math.sqrt(self.fraction / (1 - self.fraction))


class Partition(Scheme):
    """In each round the units are put in an order, which is cut into folds, larger ones first."""

    def folds(self, units: int) -> int:
        raise NotImplementedError

    def arrange(self, ops: Ops, seed: Array, rounds: Array, units: int) -> Array:
        """(rounds, units): the order."""
        return ops.xp.broadcast_to(ops.arange(units), (rounds.shape[0], units))

    def edges(self, ops: Ops, units: int) -> Array:
        """Where each fold starts in the order, and where the last ends."""
        size, larger = divmod(units, self.folds(units))
        fold = ops.arange(self.folds(units) + 1)
        return fold * size + ops.xp.where(fold < larger, fold, larger)

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        xp, k = ops.xp, self.folds(units)
        first = resamples[:1] // k
        order = self.arrange(
            ops, seed, first + ops.arange((resamples.shape[0] + k - 2) // k + 1), units
        )
        places = places_in(ops, order)
        place, edges = xp.take(places, resamples // k - first, axis=0), self.edges(ops, units)
        start, stop = (xp.take(edges, resamples % k + end)[:, None] for end in (0, 1))
        return (place < start) | (place >= stop)


@dataclass(frozen=True, eq=False)
class LeaveOneOut(Partition):
    """Hold out each row in turn, or each group."""

    def total(self, units: int, noun: str) -> int:
        _at_least_two(units, noun)
        return units

    def folds(self, units: int) -> int:
        return units


@dataclass(frozen=True, eq=False)
class KFold(Partition):
    """Hold out each of k folds in turn.

    `order` is "random", "blocks" (runs of neighbouring rows) or "venetian" (every k-th row).
    """

    k: int = 10
    repeats: int = field(default=1, kw_only=True)
    order: str = field(default="random", kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", whole("k", self.k, 2))
        object.__setattr__(self, "repeats", whole("repeats", self.repeats, 1))
        choose("order", self.order, ("random", "blocks", "venetian"))
        if self.repeats > 1 and self.order != "random":
            raise ValueError(
                f"repeats is {self.repeats}, but {self.order!r} folds are the same every time; "
                "use one repeat, or the order 'random'"
            )

    def fixed_total(self) -> int:
        return self.k * self.repeats

    def total(self, units: int, noun: str) -> int:
        if self.k > units:
            raise ValueError(
                f"k is {self.k:,} folds, but there are only {units:,} {noun}; "
                f"it must be from 2 to the number of {noun}"
            )
        return self.fixed_total()

    def folds(self, units: int) -> int:
        return self.k

    def draw_part(
        self, ops: Ops, seed: Array, units: int, resamples: Array, start: int, stop: int
    ) -> Array:
        if self.order == "random":
            return super().draw_part(ops, seed, units, resamples, start, stop)
        rows, edges = ops.arange(stop - start) + start, self.edges(ops, units)
        if self.order == "venetian":
            return rows % self.k != resamples[:, None]
        first, last = (ops.xp.take(edges, resamples + end)[:, None] for end in (0, 1))
        return (rows < first) | (rows >= last)

    def arrange(self, ops: Ops, seed: Array, rounds: Array, units: int) -> Array:
        if self.order == "random":
            return stream.permutation(ops, seed, rounds, units)
        order = super().arrange(ops, seed, rounds, units)
        return (
            order if self.order == "blocks" else ops.xp.argsort(order % self.k, axis=1, stable=True)
        )


def places_in(ops: Ops, order: Array) -> Array:
    """For each round, where each unit stands in the order."""
    units = order.shape[1]
    return ops.unpermute(ops.xp.broadcast_to(ops.arange(units), order.shape), order, units)


def _at_least_two(units: int, noun: str) -> None:
    if units < 2:
        raise ValueError(f"resampling needs at least 2 {noun}, and there is {units}")
