"""A batch of training sets, wherever its rows are kept.

All that is here works from sums over blocks of rows. A subclass says how to add them up: in
`in_memory.py`, and for dask in its own folder.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, Self, TypeVar

from regx._backend import Array
from regx._backend.lazy import InKernel, remembered
from regx._learning import roots
from regx._learning.dataset import Dataset
from regx._learning.linear import Dependence, Linear
from regx._learning.projection import Projection, fit_projection, projection_of
from regx._learning.protocols import TrainingRows
from regx._learning.roots import Cholesky, Moments, Vectors
from regx._learning.rows import HeldOut, RowBlock, Transform
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root, distinct_rows
from regx._resampling.groups import Groups

R = TypeVar("R")
T = TypeVar("T")


class FullModel(NamedTuple):
    """Least squares on every column, for each set and row. Both are 0 where the leverage is 1."""

    remainder: Array  # (B or 1, rows) 1 − h, with all the copies of a row taken as one
    residuals: Array


class Sets(InKernel, ABC):
    """The implementation of `TrainingSets`, with what the built-in learners need besides."""

    def __init__(self, data: Dataset, size: int) -> None:
        super().__init__(data.ops)
        self.data, self.size = data, size
        self.xp, self.intercept = data.ops.xp, data.intercept
        self.transforms: tuple[Transform, ...] = ()
        self.columns: Array | None = None
        self.widest: int | None = None  #: the most columns that any set may use
        self.groups: Groups | None = None  #: that inner folds keep whole
        # What a set was made from, so that they share the work that is the same for both.
        self._same_weights: Sets | None = None
        self._same_response: Sets | None = None

    # What depends on where the rows are

    @property
    @abstractmethod
    def has_fit_weights(self) -> bool:
        """Whether every set has all the fit's rows, as the fit weighs them."""

    @property
    @abstractmethod
    def has_fit_response(self) -> bool: ...

    @abstractmethod
    def add_up(self, function: Callable[..., T], *arrays: Any, width: int = 4) -> T:
        """The sum over blocks of `function(block, *arrays)`, for each set.

        The function gets a `RowBlock`, and holds about `width` numbers for each set and row. It may
        be given just some of the sets, with their entries of the `arrays`.
        """

    @abstractmethod
    def add_up_left_out(self, function: Callable[..., T], *arrays: Any, width: int) -> T:
        """As `add_up`, of `function(block, full_model, shared_columns, matrix, *arrays)`.

        The last two are a `Projection` without its intercept, whose span holds the full model's.
        """

    @abstractmethod
    def _vectors(self) -> Vectors:
        """For the root."""

    def add_up_held_out(self, function: Callable[..., T], *arrays: Any, width: int = 4) -> T:
        """As `add_up`, where the function gets each set's `HeldOut` rows."""
        return self.add_up(
            lambda block, *own: function(block.ops, HeldOut.among(block), *own),
            *arrays,
            width=width,
        )

    def prepare_left_out(self) -> None:
        """Before a loop that calls `add_up_left_out`, so that jax does its shared work once."""

    def rows(self, *, every_column: bool = False) -> TrainingRows:
        raise self._needs_memory("a learner that reads the rows")

    def reweighted(self, weights: Array) -> Self:
        raise self._needs_memory("reweighting")

    def with_response(self, response: Array) -> Self:
        raise self._needs_memory("replacing the response")

    def split(self, scheme: Any, seed: int = 0) -> tuple[Self, Array]:
        raise self._needs_memory("tuning by inner folds")

    def _needs_memory(self, what: str) -> TypeError:
        return TypeError(f"{what} needs the rows in memory, so dask cannot do it: fit a sample")

    # Changes that a step hands on

    def transformed(self, function: Callable[..., Array], *arrays: Array) -> Self:
        """With the response `function(ops, y, *arrays)`, for y of shape (B or 1, rows)."""
        other = self._changed(weights=False, response=True)
        other.transforms = (*self.transforms, Transform(function, arrays))
        return other

    def with_columns(self, columns: Array, widest: int) -> Self:
        """Only those of the mask (B, p), which has at most `widest` for any set."""
        other = self._changed(weights=False, response=False)
        other.columns, other.widest = columns, widest
        return other

    def with_groups(self, groups: Groups | None) -> Self:
        other = self._changed(weights=False, response=False)
        other.groups = groups
        return other

    def has_data_of(self, other: "Sets") -> bool:
        """Whether it was made from the other with no change to the weights or the response."""
        return (self._same_response or self) is (other._same_response or other)

    def _changed(self, *, weights: bool, response: bool) -> Self:
        """A copy that remembers nothing, and asks this one for what the change leaves alone."""
        other = copy(self)
        for name in [name for name in vars(other) if _is_remembered(type(self), name)]:
            del vars(other)[name]
        InKernel.__init__(other, self.ops)
        other._same_weights = None if weights else self._same_weights or self
        other._same_response = None if weights or response else self._same_response or self
        return other

    # Sums of squares

    def asarray(self, values: Any) -> Array:
        return self.ops.asarray(values)

    @remembered
    def n(self) -> Array:
        """(B,) The number of rows in each set, with their counts."""
        n = self.data.n if self.has_fit_weights else self.moments.n
        return self.xp.broadcast_to(n, (self.size,))

    @remembered
    def moments(self) -> Moments:
        return self._same_weights.moments if self._same_weights else self._moments()

    def _moments(self) -> Moments:
        return self.add_up(roots.moments_of, width=1)

    @remembered
    def cholesky(self) -> Cholesky:
        if self._same_weights:
            return self._same_weights.cholesky
        return roots.cholesky_of(self.data, self.moments.gram, self._gram_error)

    @property
    def _gram_error(self) -> Array | float:
        return self.ops.eps

    def root(self) -> Root:
        root = self.whole_root
        return root if self.columns is None else roots.only(self.ops, root, self.columns)

    @remembered
    def whole_root(self) -> Root:
        """With every column, selected or not."""
        if self._same_response:
            return self._same_response.whole_root
        return roots.as_root(self.data, self._vectors(), self.unit, self.n)

    @property
    def unit(self) -> Array:
        """(p + 1,) Another response has its own scale, which is safe to square."""
        unit = self.data.unit
        return unit if self.has_fit_response else self.xp.concat([unit[:-1], self.ops.full(1, 1.0)])

    def _distinct_in_fit(self) -> Array:
        """How many different rows the fit has; inf unless it fits them all, when that matters."""
        ops, data, rows = self.ops, self.data, self.data.rows
        weights = ops.full(data.length, 1.0) if rows.weights is None else rows.weights
        return ops.rarely(
            data.factor.response.perfect,
            lambda: distinct_rows(ops, data.factor, weights[None, :]),
            lambda: ops.full(1, self.xp.inf),
        ) + ops.full(self.size, 0.0)

    @remembered
    def projection(self) -> Projection:
        if self._same_weights:
            return self._same_weights.projection
        if self.has_fit_weights:
            return fit_projection(self.data)
        # Another response's root needs the projection, which does not depend on the response.
        root = (self if self.has_fit_response else self._with_fit_response()).whole_root
        return projection_of(self.data, root, self.cholesky if self.is_tall else None)

    def _with_fit_response(self) -> Self:
        other = self._changed(weights=False, response=True)
        other.transforms = ()
        return other

    @property
    def is_tall(self) -> bool:
        """Whether a set's Gram matrix is smaller than its rows."""
        return True

    # From the root's units to the data's

    def linear(self, coef: Array, null: Array | None = None) -> Linear:
        """`null` is a mixture of the dependences among each model's columns, if it may have any."""
        xp, root, data = self.xp, self.whole_root, self.data
        if coef.shape[0] != self.size or coef.shape[-1] != data.origin.shape[0] or coef.ndim < 2:
            raise ValueError(
                f"coef has shape {tuple(coef.shape)}; it must be (B, p) or (B, K, p), where B is "
                f"{self.size} and p is {data.origin.shape[0]}"
            )
        scale, mean = (a[:, None, :] if coef.ndim == 3 else a for a in (root.scale, root.mean))
        if self.columns is not None:  # The others are 0 in the root, but not in new rows.
            coef = xp.where(self.columns[:, None, :] if coef.ndim == 3 else self.columns, coef, 0.0)
        slopes = coef * (scale[..., -1:] / scale[..., :-1])
        usable = xp.where(xp.isnan(slopes), 0.0, slopes)
        intercept = mean[..., -1] - xp.vecdot(usable, mean[..., :-1])
        origin = xp.broadcast_to(data.origin, slopes.shape)
        if null is None or not null.shape[-1]:
            return Linear(intercept, slopes, origin)
        return Linear(intercept, slopes, origin, self._dependence(null / scale[..., :-1], mean))

    def _dependence(self, null: Array, mean: Array) -> Dependence:
        xp, data, limits = self.xp, self.data, LIMITS[self.ops.bits]
        offset, spread = -xp.vecdot(null, mean[..., :-1]), data.spread
        size = xp.maximum(xp.max(abs(null) * spread, axis=-1), abs(offset))
        rounding = abs(null) @ data.unit[:-1] / xp.sqrt(data.factor.design.total) + abs(offset)
        tolerance = limits.outside * size + limits.aliased * rounding
        return Dependence(null, offset, tolerance, xp.broadcast_to(spread, null.shape))


class RowSets(Sets):
    """Sets whose rows can all be had at once."""

    @abstractmethod
    def over_rows(
        self, function: Callable[..., tuple[R, T]], *more: Any, width: int
    ) -> tuple[R, T]:
        """`Ops.blocks` of `function(block, *more)`, where `more` are further (B, n) arrays."""

    @abstractmethod
    def take(self, sets: Array) -> Self:
        """Some of the sets, by their places."""

    whole_block: remembered[RowBlock]
    full_model: remembered[FullModel]


def _is_remembered(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), remembered)
