"""`Scheme`: what every way of resampling has, and what a new one must define."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from regx._backend import Array, BackendName, Ops, Seed, ops_for, stream
from regx._backend.options import whole, within_memory
from regx._resampling.plan import bind, counts_for
from regx._resampling.splitter import Splitter

# Drawing a count takes about this many bytes.
_COUNT_BYTES = 12
# A random integer is made from 31 bits of the stream.
_MOST_BELOW = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Scheme:
    #: A label for each input row, or a column's name. Rows with one label move together.
    groups: Any = field(default=None, kw_only=True, repr=False)
    #: Whether each fold is one unit, in their own order.
    _is_each_unit: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        # A drawn scheme is rebuilt from its fields, so any other state would be lost.
        is_drawn = cls._given_counts is Scheme._given_counts
        if is_drawn and "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise TypeError(
                f"{cls.__name__} has an __init__ of its own: make it a dataclass(frozen=True) "
                "whose fields are its options, and check them in __post_init__"
            )

    def counts(
        self,
        n: int,
        seed: Seed = 0,
        *,
        start: int = 0,
        stop: int | None = None,
        backend: BackendName | None = None,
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

    def splitter(self, seed: Seed = 0) -> Splitter:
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
        raise NotImplementedError(f"{type(self).__name__} must define total(units, noun)")

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        """(resamples, units) counts, of any type. The resamples are consecutive."""
        raise NotImplementedError(
            f"{type(self).__name__} must define draw(ops, seed, resamples, units)"
        )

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

    @staticmethod
    def integers(ops: Ops, seed: Array, resamples: Array, size: int, below: int) -> Array:
        size, below = whole("size", size, 1), whole("below", below, 1)
        if below > _MOST_BELOW:
            raise ValueError(f"below is {below:,}; the limit is {_MOST_BELOW:,}")
        drawn = stream.indices(ops, seed, resamples, size, ops.full((), below, ops.integer))
        return ops.xp.astype(drawn, ops.integer)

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
