"""Training sets of a fit whose rows are in dask's blocks. All members share each pass."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from regx._backend import Array
from regx._backend.ops import Arrays
from regx._linalg.limits import LIMITS
from regx._linalg.rank import tall_triangle
from regx._linalg.root import Root
from regx._model.blockwise import BlockFit, add_all
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.sample import Sample

#: From some members, and the first row and the end of a block: their counts on those rows.
Counts = Callable[[Array, int, int], Array]


class Walker:
    """Gives a block's rows as ordinary samples, a few members at a time. It goes to the workers."""

    def __init__(self, frame: Frame, counts: Counts | None, size: int, batch: int | None) -> None:
        self.frame, self.counts, self.members, self.batch = frame, counts, np.arange(size), batch
        self.whitener: Array | None = None
        self.response: tuple[Callable[..., Array], Arrays] | None = None

    def samples(self, part: Fit, start: int, cells: int = 8) -> Iterator[tuple[Array, Sample]]:
        """Each member holds about `cells` numbers for each row."""
        frame, rows = self.frame.of_part(part.factor, part.counts), part.length
        size = self.batch or max(4 * frame.ops.batch_cells // (cells * max(rows, 1)), 1)
        for members in np.split(self.members, range(size, len(self.members), size)):
            counts = self.counts and frame.ops.real(self.counts(members, start, start + rows))
            sample = Sample(frame, counts)
            if self.whitener is not None:
                sample.span = frame.factor.basis[:, :-1] @ self.whitener[members]
            if self.response is not None:
                sample = sample.with_response(
                    self.response[0], *(a[members] for a in self.response[1])
                )
            yield members, sample

    def mapped(
        self, function: Callable[..., Arrays], arrays: Arrays, cells: int
    ) -> Callable[..., Any]:
        def kernel(part: Fit, start: int) -> Arrays:
            found = [
                function(sample, *(a if a is None else a[members] for a in arrays))
                for members, sample in self.samples(part, start, cells)
            ]
            return tuple(map(np.concatenate, zip(*found, strict=True)))

        return kernel


class BlockSample(Sample):
    def __init__(
        self, fit: BlockFit, counts: Counts | None = None, size: int = 1, batch: int | None = None
    ) -> None:
        frame = Frame(fit.ops, fit.factor, fit.counts, fit.labels.intercept)
        self.ops, self.frame, self.fit, self.size = fit.ops, frame, fit, size
        self.counts, self.response, self.walker = counts, None, Walker(frame, counts, size, batch)
        if counts is None:
            self.n = fit.ops.full(1, fit.n)
            return
        moments = fit.gather(self.walker.mapped(_moments, (), 4), add_all)
        self._gram, self.n, self._total, self._used = moments

    @property
    def is_wide(self) -> bool:
        return False

    def rows(self) -> Root:
        raise TypeError(
            "PRESS and ridge need each row's leverage in memory, so dask cannot do them"
        )

    def add_up(self, function: Callable[..., Arrays], *arrays: Array) -> Arrays:
        walker = copy(self.walker)
        walker.whitener = None if self.counts is None else self._whitener
        cells = 2 * self.frame.factor.basis.shape[1] + 8
        return self.fit.gather(walker.mapped(function, arrays, cells), add_all)

    def with_response(self, function: Callable[..., Array], *arrays: Array) -> Sample:
        other = copy(self)
        other.walker = copy(self.walker)
        other.walker.response = function, arrays
        vars(other).pop("_root", None)
        return other

    @cached_property
    def _whitener(self) -> Array:
        """(B, m, m): from the fit's basis to each member's own, without the directions it lost."""
        left, values, _ = self.ops.svd(self._gram[:, :-1, :-1])
        alive = values > LIMITS[self.ops.bits].aliased * values[:, :1]
        return left * np.where(alive, values, np.inf)[:, None, :] ** -0.5

    @cached_property
    def _root(self) -> Root:
        """Members that lose rank, or have their own response, take one more pass together."""
        (vectors, mean, distinct), trusted = self._from_basis()
        members = np.flatnonzero(~trusted | (self.walker.response is not None))
        if len(members):
            first, walker = int(self.frame.intercept), copy(self.walker)
            walker.members = members
            triangle = self.ops.triangle

            def combine(found: Sequence[Arrays]) -> Arrays:
                return (triangle(np.concatenate([each[0] for each in found], axis=1)),)

            (upper,) = self.fit.gather(walker.mapped(_triangles, (), 4), combine)
            # With more columns than the basis has slots, the extra rows hold only rounding.
            own = triangle(upper[:, first:, first:] / self._unit)
            vectors = np.pad(vectors, ((0, 0), (0, 0), (0, own.shape[1] - vectors.shape[2])))
            vectors[members], distinct[members] = own.mT, self._used[members]
            mean[members] = upper[:, 0, 1:] / upper[:, 0, :1] if first else 0
        return self._normalised(vectors, mean, np.zeros_like(vectors[:, 0]), distinct)


def _moments(sample: Sample) -> Arrays:
    used = sample.ops.real(np.count_nonzero(sample.weights, axis=1))
    return sample._gram, sample.n, sample._total, used


def _triangles(sample: Sample) -> Arrays:
    ops, rows = sample.ops, sample.frame.rows()
    width, y = rows.shape[1] + 1, np.broadcast_to(sample.y, sample.weights.shape)
    found = ops.full((sample.size, width, width), 0.0)
    for triangle, own, weights in zip(found, y, sample.weights, strict=True):
        if len(used := np.flatnonzero(weights)):
            upper = tall_triangle(ops, np.column_stack([rows[used], own[used]]), 0.0, weights[used])
            triangle[: len(upper)] = upper
    return (found,)
