"""Training sets whose rows are in memory, on any backend.

Counts stay in their small type, and a fold is just the list of its rows. Only one block of rows at
a time is made into floats, so a batch needs little memory however many rows there are.
"""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from regx._backend import Array, Ops, stream
from regx._backend.lazy import remembered
from regx._backend.tree import map_leaves
from regx._learning import full_model, roots
from regx._learning.dataset import DataRows, Dataset
from regx._learning.protocols import TrainingRows
from regx._learning.roots import Moments, Vectors
from regx._learning.rows import ByRow, HeldOut, RowBlock
from regx._learning.sets import FullModel, RowSets
from regx._linalg import reweight
from regx._linalg.root import Root, distinct_rows
from regx._linalg.rows import rows_at, rows_or_zeros, weigh
from regx._resampling.groups import Groups

R = TypeVar("R")
T = TypeVar("T")

_LEAST_BLOCK = 256  # rows
# Past this many rows for each column, a set's rows can hardly all be fitted unless the fit's are.
_ROWS_TO_SATURATE = 64


class MemorySets(RowSets):
    """`held` is (B, length): the rows that each set leaves out, padded with n."""

    def __init__(
        self,
        data: Dataset,
        by_row: ByRow = ByRow(),  # noqa: B008 (a named tuple cannot change)
        held: Array | None = None,
        groups: Groups | None = None,
    ) -> None:
        sizes = [array.shape[0] for array in (*by_row, held) if array is not None]
        super().__init__(data, max(sizes, default=1))
        self.by_row, self.held, self.groups = by_row, held, groups

    @property
    def has_fit_weights(self) -> bool:
        return self.by_row.counts is self.by_row.weights is self.held is None

    @property
    def has_fit_response(self) -> bool:
        return self.by_row.response is None and not self.transforms

    @property
    def is_tall(self) -> bool:
        return not self.data.is_wide

    # Passes over the rows

    def over_rows(
        self, function: Callable[..., tuple[R, T]], *more: Any, width: int
    ) -> tuple[R, T]:
        ops, data = self.ops, self.data
        size = self._block_length(self.size * width + 4 * data.rows.columns.shape[1])
        if data.length <= size:
            return function(self.whole_block, *more)

        def kernel(live: Array | None, rows: DataRows, by_row: Any) -> tuple[R, T]:
            own, *others = map_leaves(_transposed, by_row)
            block = RowBlock(ops, rows, own, self.transforms, self.intercept, live)
            return function(block, *others)

        by_row = map_leaves(_transposed, (self._with_counts, *more))
        return ops.blocks(kernel, None, data.rows, by_row, size=size)

    def add_up(self, function: Callable[..., T], *arrays: Any, width: int = 4) -> T:
        return self.over_rows(lambda block: (None, function(block, *arrays)), width=width)[1]

    def over_held_out(self, function: Callable[[HeldOut], tuple[R, T]], width: int) -> tuple[R, T]:
        """As `over_rows`. For folds, each set's rows are just those that it holds out."""
        if self.held is None:
            return self.over_rows(lambda block: function(HeldOut.among(block)), width=width)

        def kernel(live: Array | None, held: Array) -> tuple[R, T]:
            return function(self._held_rows(held.T, live))

        size = self._block_length(self.size * (width + 2 * self.data.rows.columns.shape[1]))
        return self.ops.blocks(kernel, None, self.held.T, size=size)

    def add_up_held_out(self, function: Callable[..., T], *arrays: Any, width: int = 4) -> T:
        return self.over_held_out(lambda held: (None, function(self.ops, held, *arrays)), width)[1]

    def add_up_left_out(self, function: Callable[..., T], *arrays: Any, width: int) -> T:
        return full_model.add_up_left_out(self, function, arrays, width)

    def prepare_left_out(self) -> None:
        if self.has_fit_weights or self.is_tall:
            _ = self.projection, self.full_model

    @remembered
    def full_model(self) -> FullModel:
        if isinstance(self._same_response, MemorySets):
            return self._same_response.full_model
        return full_model.full_model(self)

    @remembered
    def whole_block(self) -> RowBlock:
        return RowBlock(
            self.ops, self.data.rows, self._with_counts, self.transforms, self.intercept
        )

    def _block_length(self, cells: int) -> int:
        return max(4 * self.ops.block_cells // cells, _LEAST_BLOCK)

    @remembered
    def _with_counts(self) -> ByRow:
        if self.held is None:
            return self.by_row
        trained = self.ops.count(self.held, self.data.length + 1)[:, :-1] == 0
        return self.by_row._replace(counts=trained)

    def _held_rows(self, held: Array, live: Array | None) -> HeldOut:
        ops, rows, length = self.ops, self.data.rows, self.data.length
        asked = ops.real(held < length) if live is None else ops.real(held < length) * live
        X, y, weights, copies = rows_at(
            ops, (rows.columns, rows.y, rows.weights, rows.copies), held
        )
        if weights is None:
            weights = copies = ops.full((1, held.shape[1]), 1.0)
        return HeldOut(X[:, :, 1:] if self.intercept else X, y, asked, weights, copies, None)

    # Sums of squares

    @remembered
    def n(self) -> Array:
        if self.has_fit_weights or self.is_tall:
            return super().n
        n = self.xp.sum(self.whole_block.copies, axis=1)
        return self.xp.broadcast_to(n, (self.size,))

    def _moments(self) -> Moments:
        if self.held is None:
            return super()._moments()
        # What a fold holds out is the smaller part, so subtract that from the whole.
        held, (design, _) = self.held_out_moments, self.data.factor
        gram = reweight.whole_gram(self.ops, self.data.factor) - held.gram
        return Moments(gram, self.data.n - held.n, design.total - held.total)

    @property
    def _gram_error(self) -> Array | float:
        return self.ops.eps if self.held is None else self.data.factor.design.defect

    @remembered
    def held_out_moments(self) -> Moments:
        ops, xp, rows = self.ops, self.xp, self.data.rows
        if self.held is None:
            return self.add_up(_held_out_moments, width=2)

        def kernel(live: Array | None, held: Array) -> tuple[None, Moments]:
            asked = weigh(ops.real(held < self.data.length), live).T
            own, weights, copies = rows_or_zeros(
                ops, (rows.in_basis, rows.weights, rows.copies), held.T
            )
            weights, copies = (weigh(asked, each) for each in (weights, copies))
            is_plain = live is None and rows.weights is None  # BLAS then does half the work.
            gram = reweight.fold_grams(ops, own, None if is_plain else weights)
            return None, Moments(gram, xp.sum(copies, axis=1), xp.sum(weights, axis=1))

        size = self._block_length(4 * self.size * rows.columns.shape[1])
        return ops.blocks(kernel, None, self.held.T, size=size)[1]

    def _vectors(self) -> Vectors:
        data, ops = self.data, self.ops
        if not (self.has_fit_weights or self.is_tall):
            return self._from_rows()
        changed = None if self.has_fit_response else full_model.response_part(self)
        if self.has_fit_weights:
            found = roots.from_basis(data, self.size, None, data.factor.design.total, changed)
            return found._replace(distinct=self._distinct_in_fit())
        found = roots.from_basis(data, self.size, self.cholesky, self.moments.total, changed)

        def from_own_rows(sets: Array) -> Vectors:
            own = self.take(sets)._from_rows()
            return own._replace(vectors=ops.triangle(own.vectors.mT).mT)

        size = max(ops.batch_cells // (data.length * data.unit.shape[0]), 1)
        return ops.redo(~self.cholesky.trusted, from_own_rows, found, size=size)

    def root_on_rows(self) -> Root:
        """A root whose vectors have an entry for each row."""
        return roots.as_root(self.data, self._from_rows(), self.unit, self.n)

    def _from_rows(self) -> Vectors:
        ops, data, block = self.ops, self.data, self.whole_block
        found = roots.from_rows(block, data.origin, self.unit, self.intercept)

        def exactly() -> Array:
            return distinct_rows(ops, data.factor, block.weights) + ops.full(self.size, 0.0)

        if data.length < _ROWS_TO_SATURATE * data.unit.shape[0]:
            return found._replace(distinct=exactly())
        perfect = data.factor.response.perfect
        return found._replace(distinct=ops.rarely(perfect, exactly, lambda: found.distinct))

    # The rest of `TrainingSets`

    def rows(self, *, every_column: bool = False) -> TrainingRows:
        if self.columns is not None and not every_column:
            raise TypeError(
                "after a selection each training set has its own columns. Work from root(), or "
                "call rows(every_column=True) and use only those of the mask sets.columns"
            )
        block, shape = self.whole_block, (self.size, self.data.length)
        arrays = (self.xp.broadcast_to(a, shape) for a in (block.y, block.weights, block.copies))
        return TrainingRows(block.X, *arrays)

    def reweighted(self, weights: Array) -> Self:
        other, before = self._changed(weights=True, response=False), self.by_row.weights
        weights = self._for_each_set("weights", weights)
        other.by_row = self._with_counts._replace(weights=weigh(weights, before))
        other.held = None
        return other

    def with_response(self, response: Array) -> Self:
        other = self._changed(weights=False, response=True)
        other.by_row = self.by_row._replace(response=self._for_each_set("response", response))
        other.transforms = ()
        return other

    def split(self, scheme: Any, seed: int = 0) -> tuple[Self, Array]:
        inner = self.inner_sets(scheme, seed, self.ops.arange(self.count_folds(scheme)))
        return inner, self.ops.real(inner.by_row.scored) > 0

    def count_folds(self, scheme: Any) -> int:
        if self.groups is None:
            return int(scheme.total(self.data.length, "rows"))
        return int(scheme.total(self.groups.numbers.shape[0], "groups"))

    def inner_sets(self, scheme: Any, seed: int, folds: Array) -> Self:
        """Each set's training sets for some consecutive folds, with the first fold first."""
        ops, xp, groups = self.ops, self.xp, self.groups
        present = xp.broadcast_to(self.whole_block.weights > 0, (self.size, self.data.length))
        if groups is not None:
            count = groups.numbers.shape[0]
            present = ops.count(xp.where(present, groups.of_row, count), count + 1)[:, :-1] > 0
        trained = scheme.draw_among(ops, stream.seed_words(ops, seed), folds, present)
        trained = xp.reshape(trained, (-1, present.shape[1]))
        if groups is not None:
            trained = xp.take(trained, groups.of_row, axis=1)
        inner = self.take(ops.arange(folds.shape[0] * self.size) % self.size)
        counts = inner._with_counts.counts
        counts = xp.ones_like(trained) if counts is None else counts
        none = xp.zeros_like(counts)
        inner = inner._changed(weights=True, response=False)
        inner.by_row = inner.by_row._replace(
            counts=xp.where(trained, counts, none), scored=xp.where(trained, none, counts)
        )
        inner.held = None
        return inner

    def take(self, sets: Array) -> Self:
        other = self._changed(weights=True, response=True)
        own = self.by_row, self.held, self.transforms, self.columns
        other.by_row, other.held, other.transforms, other.columns = self.ops.take(own, sets)
        other.size = sets.shape[0]
        return other

    @remembered
    def without_derivatives(self) -> Self:
        """The same sets, for a method that supplies its derivatives itself."""
        ops, other = self.ops, self._changed(weights=True, response=True)
        other.data = self.data.without_derivatives()
        other.by_row, other.transforms = ops.constant((self.by_row, self.transforms))
        if self.is_tall and not self.has_fit_weights:
            other.moments = ops.constant(self.moments)
        return other

    def _with_fit_response(self) -> Self:
        other = super()._with_fit_response()
        other.by_row = self.by_row._replace(response=None)
        return other

    def _for_each_set(self, name: str, values: Array) -> Array:
        if tuple(values.shape) != (shape := (self.size, self.data.length)):
            raise ValueError(f"{name} has shape {tuple(values.shape)}; it must be {shape}")
        return self.ops.real(values)


def _held_out_moments(block: RowBlock) -> Moments:
    ops: Ops = block.ops
    held = HeldOut.among(block)
    weights = held.asked * held.weights
    gram = reweight.grams(ops, block.data.in_basis, weights, block.data.pairs)
    return Moments(gram, ops.xp.vecdot(held.asked, held.copies), ops.xp.sum(weights, axis=1))


def _transposed(array: Array) -> Array:
    return array.T
