"""What all the training sets of one fit share."""

from copy import copy

from regx._backend import Array, Ops
from regx._linalg.factor import Factor
from regx._linalg.root import coordinates
from regx._model.statistics import copies_of


class Frame:
    """Made inside a kernel, before any loop."""

    def __init__(self, ops: Ops, factor: Factor, counts: Array | None, intercept: bool) -> None:
        xp, self.ops, self.intercept = ops.xp, ops, intercept
        self._take_rows(factor, counts)
        self.origin = origin_of(ops, factor, intercept)
        #: Dividing by these keeps the squares of any column in range.
        self.unit = xp.where(factor.norms > 0, factor.norms, 1.0)[intercept:]
        self.coordinates = coordinates(ops, factor, self.unit, intercept=intercept)
        self.mean = int(intercept) * ((factor.centre - self.origin) + factor.excess / factor.total)
        self.pairs: Array | None = None

    def of_part(self, factor: Factor, counts: Array | None) -> "Frame":
        """The same, on one block of the rows."""
        part = copy(self)
        part._take_rows(factor, counts)
        return part

    def _take_rows(self, factor: Factor, counts: Array | None) -> None:
        ops, self.factor = self.ops, factor
        self.weights = (
            ops.full(factor.data.shape[0], 1.0) if factor.weights is None else factor.weights
        )
        self.copies: Array = (
            self.weights if factor.weights is None else copies_of(ops, factor, counts)
        )

    def in_basis(self) -> Array:
        """(q + 1, m): each column in the basis Q, the design's measured from the origin."""
        ops, xp, slots = self.ops, self.ops.xp, self.coordinates.shape[1]
        centred = [
            ops.full((int(self.intercept), slots), 0.0),
            self.coordinates * self.unit[:, None],
        ]
        return xp.concat(centred) + self.mean[:, None] * ops.eye(1, slots) * xp.sqrt(
            self.factor.total
        )

    def rows(self) -> Array:
        """The design, measured from the origin."""
        return self.factor.data[:, :-1] - self.origin[:-1]


def origin_of(ops: Ops, factor: Factor, intercept: bool) -> Array:
    """A typical row, from which neither an offset nor a wild value costs digits. y's entry is 0."""
    xp, (rows, width) = ops.xp, factor.data.shape
    if factor.extent is not None:
        return factor.extent[0]
    if not intercept:
        return ops.full(width, 0.0)
    some = xp.sort(ops.constant(factor.data)[:: max(rows // 16, 1), 1:-1], axis=0)
    zero = ops.full(1, 0.0)
    return xp.concat([zero, some[(some.shape[0] - 1) // 2, :], zero])
