"""Each training set's rows in an orthonormal basis of its own, without ever holding that basis.

The basis is a small matrix times columns that all the sets share. So what many sets need from the
rows is one matrix product with those columns.
"""

from typing import NamedTuple

from regx._backend import Array, Ops, Tree, static
from regx._learning.dataset import Dataset
from regx._learning.roots import Cholesky
from regx._learning.rows import RowBlock
from regx._linalg import tableau
from regx._linalg.root import Root


class SharedColumns(Tree):
    """Which columns the bases start from: the fit's Q, or where that would not do, X itself."""

    on_basis: Array | bool
    origin: Array
    unit: Array
    intercept: bool = static()

    def of(self, block: RowBlock) -> Array:
        """(rows, width)."""
        ops = block.ops

        def from_design() -> Array:
            scaled = (block.X - self.origin) / self.unit
            if not self.intercept:
                return scaled
            return ops.xp.concat([ops.full((block.length, 1), 1.0), scaled], axis=1)

        if isinstance(self.on_basis, bool):
            return block.data.basis if self.on_basis else from_design()
        return ops.branch(self.on_basis, lambda: block.data.basis, from_design)


class Projection(NamedTuple):
    """`shared.of(block) @ matrix` is orthonormal under each set's weights, and spans its design.

    After the intercept's, its directions are the coordinates of the set's root. Those that the
    design does not reach are 0.
    """

    shared: SharedColumns
    matrix: Array  # (B or 1, width, intercept + r)

    def from_cross(self, cross: Array) -> Array:
        """Some vectors' coordinates, from their products with the shared columns: (B, K, width)."""
        return cross @ self.matrix

    def to_coef(self, coordinates: Array) -> Array:
        """The reverse: the combinations of the shared columns that have these coordinates."""
        return coordinates @ self.matrix.mT


def fit_projection(data: Dataset) -> Projection:
    slots = data.factor.design.basis.shape[1]
    return Projection(_shared(data, True), data.ops.eye(slots, slots + 1)[None, ...])


def projection_of(data: Dataset, root: Root, cholesky: Cholesky | None) -> Projection:
    """For reweighted sets. `cholesky` is None where the data are too wide to have one."""
    ops, xp = data.ops, data.ops.xp
    if cholesky is None:
        return Projection(_shared(data, False), _from_design(data, root))

    def from_basis() -> Array:
        eye = xp.broadcast_to(ops.eye(cholesky.lower.shape[1]), cholesky.lower.shape)
        inverse = ops.solve(cholesky.lower.mT, eye)
        return xp.concat([inverse, xp.zeros_like(inverse[:, :, :1])], axis=2)

    on_basis = xp.all(cholesky.trusted)
    matrix = ops.rarely(~on_basis, lambda: _from_design(data, root), from_basis)
    return Projection(_shared(data, on_basis), matrix)


def on_rows(ops: Ops, coef: Array, columns: Array) -> Array:
    """(B, K, rows), from combinations (B, K, width) of the shared columns."""
    size, count, width = coef.shape
    flat = ops.xp.reshape(coef, (size * count, width)) @ columns.T
    return ops.xp.reshape(flat, (size, count, columns.shape[0]))


def across_rows(ops: Ops, values: Array, columns: Array) -> Array:
    """(B, K, width): the products of values (B, K, rows) with the shared columns."""
    size, count, rows = values.shape
    flat = ops.xp.reshape(values, (size * count, rows)) @ columns
    return ops.xp.reshape(flat, (size, count, columns.shape[1]))


def _shared(data: Dataset, on_basis: Array | bool) -> SharedColumns:
    return SharedColumns(on_basis, data.origin, data.unit[:-1], data.intercept)


def _from_design(data: Dataset, root: Root) -> Array:
    """By least squares on the root, which is right whatever rank a set has lost."""
    ops, xp = data.ops, data.ops.xp
    table = tableau.settle(ops, root, tableau.empty(ops, root), root.independent)
    slopes = tableau.duals(ops, table) / root.scale[:, :-1, None]
    matrix = slopes * data.unit[:-1, None]
    if not data.intercept:
        return matrix
    constant = 1 / xp.sqrt(xp.where(root.total > 0, root.total, xp.inf))[:, None, None]
    top = xp.concat([constant, -root.mean[:, None, :-1] @ slopes], axis=2)
    return xp.concat([top, xp.concat([xp.zeros_like(matrix[:, :, :1]), matrix], axis=2)], axis=1)
