"""Training sets whose rows are in dask's blocks. All the sets of a run share each pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from regx._backend import Array, Ops
from regx._backend.tree import map_leaves
from regx._dask.fit import BlockFit, add_trees
from regx._learning import roots
from regx._learning.data import MemoryData, data_of
from regx._learning.dataset import Dataset
from regx._learning.in_memory import MemorySets
from regx._learning.roots import Vectors
from regx._learning.rows import ByRow, RowBlock, Transform
from regx._learning.sets import FullModel, Sets
from regx._linalg.rank import tall_triangle
from regx._model.fit import Fit

T = TypeVar("T")
#: From some sets' places, and the first row and the end of a block: their counts on those rows.
Counts = Callable[[Array, int, int], Array]

# Drawing the counts takes about this many numbers for each set and row.
_DRAWING_WIDTH = 8


class Visitor(NamedTuple):
    """Makes a block into ordinary training sets. It goes to the workers, so all it has is small."""

    data: Dataset
    counts: Counts | None
    places: Array  # of the sets that it visits for
    batch: int | None
    transforms: tuple[Transform, ...]

    def sets(self, part: Fit, start: int, arrays: T) -> Iterator[tuple[MemorySets, T]]:
        """A few sets at a time, with their entries of the `arrays`."""
        data, rows = self.data.of_block(part._factor, part.counts), part._length
        size = self.batch or max(4 * data.ops.batch_cells // (_DRAWING_WIDTH * max(rows, 1)), 1)
        for places in np.split(self.places, range(size, len(self.places), size)):
            sets = MemorySets(data, ByRow(self.counts and self.counts(places, start, start + rows)))
            sets.transforms, own = _entries((self.transforms, arrays), places)
            yield sets, own

    def add_up(
        self, function: Callable[..., T], arrays: Any, width: int
    ) -> Callable[[Fit, int], T]:
        """The task that gives one block's share of `Sets.add_up`."""
        return lambda part, start: side_by_side(
            [
                sets.add_up(function, *own, width=width)
                for sets, own in self.sets(part, start, arrays)
            ]
        )


class BlockSets(Sets):
    def __init__(
        self, fit: BlockFit, counts: Counts | None = None, size: int = 1, batch: int | None = None
    ) -> None:
        super().__init__(MemoryData.of(fit).dataset(fit._ops), size)
        self.fit, self.counts, self.batch = fit, counts, batch

    @property
    def has_fit_weights(self) -> bool:
        return self.counts is None

    @property
    def has_fit_response(self) -> bool:
        return not self.transforms

    @property
    def visitor(self) -> Visitor:
        return Visitor(self.data, self.counts, np.arange(self.size), self.batch, self.transforms)

    def add_up(self, function: Callable[..., T], *arrays: Any, width: int = 4) -> T:
        return self.fit.gather(self.visitor.add_up(function, arrays, width), add_trees)

    def add_up_left_out(self, function: Callable[..., T], *arrays: Any, width: int) -> T:
        if not (self.has_fit_weights and self.has_fit_response):
            raise self._needs_memory("repeating a choice by leave-one-out error")
        data, matrix = self.data, self.projection.matrix[:, :, int(self.intercept) :]

        def of_rows(block: RowBlock, full: FullModel) -> tuple[None, T]:
            return None, function(block, full, block.data.basis, matrix, *arrays)

        def of_block(part: Any, _: int) -> T:
            deletion, sets = (
                part.whole_deletion,
                MemorySets(data.of_block(part._factor, part.counts)),
            )
            remainder = deletion.remainder_or_zero(part._ops)[None, :]
            full = FullModel(remainder, deletion.residual * remainder)
            return sets.over_rows(of_rows, full, width=width)[1]

        return self.fit.gather(of_block, add_trees)

    def _vectors(self) -> Vectors:
        """The sets that lose rank, or have their own response, take one more pass together."""
        data, is_own = self.data, self.has_fit_weights
        cholesky, total = (
            (None, data.factor.design.total) if is_own else (self.cholesky, self.moments.total)
        )
        found = roots.from_basis(data, self.size, cholesky, total, None)
        if is_own:
            found = found._replace(distinct=self._distinct_in_fit())
        trusted = np.full(self.size, self.has_fit_response) & (is_own or self.cholesky.trusted)
        if not len(places := np.flatnonzero(~trusted)):
            return found
        own = self._from_rows(places)
        more = own.vectors.shape[2] - found.vectors.shape[2]  # With more columns than rows
        found = found._replace(vectors=np.pad(found.vectors, ((0, 0), (0, 0), (0, more))))
        return map_leaves(lambda whole, some: self.ops.put(whole, places, some), found, own)

    def _from_rows(self, places: Array) -> Vectors:
        """From the triangle of each set's rows, which is that of its blocks' triangles."""
        ops, first, origin = self.ops, int(self.intercept), self.data.origin
        visitor = self.visitor._replace(places=places)

        def of_block(part: Fit, start: int) -> tuple[Array, Array]:
            blocks = (sets.whole_block for sets, _ in visitor.sets(part, start, None))
            return side_by_side([_triangles(block, origin, bool(first)) for block in blocks])

        def combine(found: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
            triangles, used = zip(*found, strict=True)
            return ops.triangle(np.concatenate(triangles, axis=1)), sum(used)

        upper, used = self.fit.gather(of_block, combine)
        vectors = (upper[:, first:, first:] / self.unit).mT
        mean = upper[:, 0, 1:] / upper[:, 0, :1] if first else np.zeros_like(upper[:, 0, :])
        total = (
            self.data.factor.design.total if self.has_fit_weights else self.moments.total[places]
        )
        return Vectors(vectors, mean, total, used)


class BlockData(NamedTuple):
    fit: BlockFit

    def sets(self, ops: Ops) -> BlockSets:
        return BlockSets(self.fit)


data_of.register(BlockFit, BlockData)


def side_by_side(found: Sequence[T]) -> T:
    """The results for several batches of sets, as one."""
    return map_leaves(lambda *arrays: np.concatenate(arrays), *found)


def _entries(arrays: T, places: Array) -> T:
    """An array whose first axis has length 1 serves every set."""
    return map_leaves(lambda array: array if len(array) == 1 else array[places], arrays)


def _triangles(block: RowBlock, origin: Array, intercept: bool) -> tuple[Array, Array]:
    """For each set, R of its weighted [1, X − origin, y]; and how many rows it has."""
    ops, (weights, responses) = block.ops, np.broadcast_arrays(block.weights, block.y)
    rows = np.column_stack([ops.full(block.length, 1.0)] * intercept + [block.X - origin])
    found = ops.full((len(weights), rows.shape[1] + 1, rows.shape[1] + 1), 0.0)
    for triangle, y, own in zip(found, responses, weights, strict=True):
        if len(used := np.flatnonzero(own)):
            upper = tall_triangle(ops, np.column_stack([rows[used], y[used]]), 0.0, own[used])
            triangle[: len(upper)] = upper
    return found, ops.real(np.count_nonzero(weights, axis=1))
