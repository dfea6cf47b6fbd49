"""`Scheme`: what every way of resampling has, and what a new one must define."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from regx._backend import Array, BackendName, Ops, Seed, ops_for, stream
from regx._backend.options import whole, within_memory
from regx._pickling import stored
from regx._resampling.plan import bind, counts_for
from regx._resampling.splitter import Splitter

# Drawing a count takes about this many bytes.
_COUNT_BYTES = 12
# A random integer is made from 31 bits of the stream.
_MOST_BELOW = 2**31 - 1


@stored
@dataclass(frozen=True, eq=False)
class Scheme:
    """A way to draw training sets. Extend it to define your own, for every backend.

    A resample is a vector of counts: how often each unit is in its training set. Units with a count
    of 0 are scored. A unit is a row, or with `groups` a whole group, in order of first appearance.

    A subclass is a frozen dataclass with hashable fields and no arrays, so that jax can compile it.
    It defines `total` and `draw`, and takes any random numbers from `integers`. `draw_part` and
    `draw_among` are optional: without them, only dask and `Tuned` refuse the scheme.

    Parameters
    ----------
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    See Also
    --------
    Splits : For resamples that you have already, or that score other rows than those left out.

    Examples
    --------
    A moving-block bootstrap draws runs of neighbouring rows, and cuts them to n rows in all:

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class MovingBlocks(regx.Scheme):
    ...     length: int
    ...     resamples: int = 200
    ...     def total(self, units, noun):
    ...         if units <= self.length:
    ...             raise ValueError(f"blocks of {self.length} need more than {units} {noun}")
    ...         return self.resamples
    ...     def draw(self, ops, seed, resamples, units):
    ...         blocks = -(-units // self.length)
    ...         starts = self.integers(ops, seed, resamples, blocks, units - self.length + 1)
    ...         rows = starts[:, :, None] + ops.arange(self.length)
    ...         rows = ops.xp.reshape(rows, (resamples.shape[0], -1))
    ...         return ops.count(rows[:, :units], units)
    >>> MovingBlocks(3, resamples=2).counts(9)
    array([[0, 0, 0, 0, 2, 3, 3, 1, 0],
           [1, 1, 2, 1, 2, 1, 1, 0, 0]])
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> regx.validate(fit, MovingBlocks(3)).mse_by_resample.shape
    (200,)
    """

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
        """How often each row is in each training set that `validate` uses.

        Parameters
        ----------
        n : int
            The number of rows, which is the length of `fit.residuals`.
        seed : int or jax key, default 0
        start, stop : int, optional
            A range of the resamples. By default all.
        backend : {"numpy", "jax", "cupy", "auto"}, optional
            Where to make the counts, which are the same on each. By default it is numpy, or the
            library of a jax key or of the counts given to `Splits`.

        Returns
        -------
        array of shape (resamples, n)
            Integers.

        Examples
        --------
        >>> regx.Bootstrap(2).counts(8, seed=1)
        array([[1, 1, 2, 0, 2, 2, 0, 0],
               [1, 2, 1, 1, 0, 1, 2, 0]])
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
        """The resamples of a seed, for scikit-learn's `cv=`. The scheme itself gives those of 0.

        Parameters
        ----------
        seed : int or jax key, default 0

        Returns
        -------
        object
            It has this scheme's `split` and `get_n_splits`.

        Examples
        --------
        >>> regx.KFold(5).splitter(seed=1).get_n_splits()
        5
        """
        return Splitter(self, seed)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """The resamples of seed 0, as scikit-learn takes them.

        Parameters
        ----------
        X : array or table
            Only its number of rows is used, and any column that `groups` names.
        y : array, optional
            Not used.
        groups : array of shape (n,) or str, optional
            Rows that move together, unless the scheme has its own.

        Yields
        ------
        train, test : arrays of int
            The positions of the training rows, each as often as drawn, and of the rows to score.

        Examples
        --------
        >>> next(regx.KFold(2, order="blocks").split([5, 6, 7, 8]))
        (array([2, 3]), array([0, 1]))
        """
        return self.splitter().split(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of resamples. `LeaveOneOut` and schemes of your own need X for it.

        Parameters
        ----------
        X : array or table, optional
            Only its number of rows is used, and any column that `groups` names.
        y : array, optional
            Not used.
        groups : array of shape (n,) or str, optional
            Rows that move together, unless the scheme has its own.

        Returns
        -------
        int
        """
        return self.splitter().get_n_splits(X, y, groups)

    def _fixed_total(self) -> int | None:
        """The number of resamples, unless it depends on the data."""
        return None

    def total(self, units: int, noun: str) -> int:
        """Count the resamples. A subclass must define it.

        Parameters
        ----------
        units : int
            The number of rows, or of groups.
        noun : {"rows", "groups"}
            What they are, for a message.

        Returns
        -------
        int

        Raises
        ------
        ValueError
            If so many units do not allow the resamples.
        """
        raise NotImplementedError(f"{type(self).__name__} must define total(units, noun)")

    def draw(self, ops: Ops, seed: Array, resamples: Array, units: int) -> Array:
        """Make the counts of a batch of resamples. A subclass must define it.

        A resample must depend only on the seed and its own number, since batches vary, run on
        several threads and may be drawn again. Under jax the arrays are traced, so use only their
        shapes in Python's `if` and `for`, and assign to none. Integers give the same counts in any
        float type.

        Parameters
        ----------
        ops : object
            The backend. Only these parts of it are public:

            - `ops.xp` is its Array API namespace, and `ops.integer` its type for indices.
            - `ops.arange(stop)`, `ops.full(shape, value, dtype)` and `ops.asarray(array, dtype)`
              make arrays on its device.
            - `ops.count(indices, length)` counts how often each of 0 to length − 1 is in each row
              of a matrix.
        seed : array
            To be passed to `integers`.
        resamples : array of shape (B,)
            The resamples' numbers, which are consecutive. The first of all is 0.
        units : int
            The number of rows, or of groups.

        Returns
        -------
        array of shape (B, units)
            Whole numbers that are not negative, or booleans. They are not checked.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define draw(ops, seed, resamples, units)"
        )

    def draw_part(
        self, ops: Ops, seed: Array, units: int, resamples: Array, start: int, stop: int
    ) -> Array:
        """Optional, for dask: some columns of `draw`, where they can be made without the others.

        Parameters
        ----------
        ops, seed, units, resamples
            As for `draw`.
        start, stop : int
            The range of rows.

        Returns
        -------
        array of shape (B, stop − start)
        """
        raise ValueError(
            f"{self} cannot be drawn block by block, as dask needs. Use PoissonBootstrap(), "
            "KFold(order='blocks'), KFold(order='venetian') or LeaveOneOut(), with no groups"
        )

    def draw_among(self, ops: Ops, seed: Array, resamples: Array, present: Array) -> Array:
        """Optional, for `Tuned`: what `draw` would train on if only some of the units existed.

        Parameters
        ----------
        ops, seed, resamples
            As for `draw`.
        present : array of shape (sets, units)
            A mask of the units in each outer training set.

        Returns
        -------
        array of shape (B, sets, units)
            A mask of the units to train on.
        """
        raise ValueError(
            f"{self} cannot be drawn inside a resample: tune by KFold, EvaluationSet or LeaveOneOut"
        )

    @staticmethod
    def integers(ops: Ops, seed: Array, resamples: Array, size: int, below: int) -> Array:
        """Uniform random integers for `draw`, the same on every backend and in any batch.

        Each is a function of the seed, the resample's number and its own column, so a second call
        repeats the first. Ask once for all that a resample needs.

        Parameters
        ----------
        ops, seed, resamples
            Those that `draw` was given.
        size : int
            How many for each resample.
        below : int
            They run from 0 to one less than this, which is under 2³¹. Their chances differ by a
            share of at most below/2³¹. For an event of chance q, test whether an integer is under
            q times `below`, rounded.

        Returns
        -------
        array of shape (B, size)
            Of the type `ops.integer`.
        """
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
