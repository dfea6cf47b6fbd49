"""regx's own schemes. A resample is a vector of counts: how often each unit is in its training set.

A unit is a row, or with `groups` a whole group, numbered in order of first appearance.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

import numpy as np

from regx._backend import Array, Ops, stream
from regx._backend.options import choose, share, whole
from regx._resampling.base import Scheme
from regx._resampling.plan import places_in

__all__ = [
    "Bootstrap",
    "EvaluationSet",
    "FoldOrder",
    "KFold",
    "LeaveOneOut",
    "PoissonBootstrap",
    "Scheme",
]

FoldOrder = Literal["random", "blocks", "venetian"]


@dataclass(frozen=True, eq=False)
class Bootstrap(Scheme):
    """Draw n rows with replacement, and predict the rows that were not drawn.

    Those are a share of (1 − 1/n)ⁿ on average, which is about 0.368.

    Parameters
    ----------
    resamples : int, default 2000
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    References
    ----------
    Efron (1983), "Estimating the error rate of a prediction rule: improvement on cross-validation",
    *Journal of the American Statistical Association* 78.

    Examples
    --------
    >>> regx.Bootstrap(1).counts(8, seed=1)
    array([[1, 1, 2, 0, 2, 2, 0, 0]])
    """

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

    Parameters
    ----------
    resamples : int, default 2000
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    References
    ----------
    Hanley and MacGibbon (2006), "Creating non-parametric bootstrap samples using Poisson
    frequencies", *Computer Methods and Programs in Biomedicine* 83.

    Examples
    --------
    >>> float(regx.PoissonBootstrap(100).counts(100).mean().round(1))
    1.0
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
    """Hold out round(fraction·n) random rows: a single evaluation set, or repeated ones.

    Parameters
    ----------
    fraction : float, default 0.3
        It must hold out at least one row, and leave at least one.
    repeats : int, default 1
        How many sets to draw, each independently of the others.
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    References
    ----------
    Picard and Cook (1984), "Cross-validation of regression models", *Journal of the American
    Statistical Association* 79.

    Examples
    --------
    >>> regx.EvaluationSet(0.3, repeats=2).counts(10).sum(axis=1)
    array([7, 7])
    """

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
    """Hold out each row in turn, or each group.

    For a fit, a row's error is then e/(1 − h), and nothing is refitted. A procedure is repeated n
    times, so use folds for one on many rows.

    Parameters
    ----------
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    References
    ----------
    Stone (1974), "Cross-validatory choice and assessment of statistical predictions", *Journal of
    the Royal Statistical Society B* 36.

    Examples
    --------
    >>> regx.LeaveOneOut(groups=["a", "a", "b"]).counts(3)
    array([[0, 0, 1],
           [1, 1, 0]])
    """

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
    """Hold out each of k folds in turn. Their numbers of rows, or of groups, differ by at most one.

    Parameters
    ----------
    k : int, default 10
        From 2 to the number of rows or groups.
    repeats : int, default 1
        How many times to cut random folds afresh.
    order : {"random", "blocks", "venetian"}, default "random"
        A fold is of random rows, a run of neighbouring rows, or every k-th row.
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.10.

    Examples
    --------
    >>> regx.KFold(2, order="venetian").counts(5)
    array([[0, 1, 0, 1, 0],
           [1, 0, 1, 0, 1]])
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
