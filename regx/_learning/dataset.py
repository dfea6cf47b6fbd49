"""What all the training sets of one fit share."""

from copy import copy
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.lazy import InKernel, remembered
from regx._linalg.deletion import delete_rows
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.reweight import pair_products
from regx._linalg.root import coordinates
from regx._linalg.rows import Augmented
from regx._model.statistics import copies_of

# The rows whose median serves as the origin
_ORIGIN_ROWS = 16


class DataRows(NamedTuple):
    """Some of a fit's rows. Each array has them as its first axis."""

    columns: Array  # (n, q) with any intercept's ones first
    y: Array
    weights: Array | None  # the fit's own, times its counts
    copies: Array | None  # how many rows each stands for; None where `weights` is
    basis: Array  # (n, m) Q
    residuals: Array  # e
    pairs: Array | None = None  # the products of each pair of entries in a row of [Q e]

    @classmethod
    def of(cls, ops: Ops, factor: Factor, counts: Array | None) -> "DataRows":
        design, response = factor
        return cls(
            columns=design.columns,
            y=response.values,
            weights=design.weights,
            copies=copies_of(ops, factor, counts),
            basis=design.basis,
            residuals=response.residuals,
        )

    @property
    def in_basis(self) -> Augmented:
        return Augmented(self.basis, self.residuals)


class Dataset(InKernel):
    """A fit's data, in the terms that its training sets need. It is made before any loop.

    Arrays of length p + 1 have the columns besides the intercept, and then the response.
    """

    def __init__(
        self,
        ops: Ops,
        factor: Factor,
        counts: Array | None,
        has_constant: Array,
        *,
        intercept: bool,
        keep_pairs: bool = False,
    ) -> None:
        super().__init__(ops)
        xp, (design, response), first = ops.xp, factor, int(intercept)
        self.factor, self.counts = factor, counts
        self.intercept, self.has_constant = intercept, has_constant
        self.rows = DataRows.of(ops, factor, counts)
        if keep_pairs:
            self.rows = self.rows._replace(pairs=pair_products(ops, self.rows.in_basis))
        self.length = int(design.columns.shape[0])
        copies = self.rows.copies
        self.n = ops.full((), self.length) if copies is None else xp.sum(copies)
        #: (p,) A typical row, from which neither an offset nor a wild value costs digits.
        self.origin = _origin(ops, factor, intercept)
        norms = xp.concat([design.norms[first:], response.norm[None]])
        #: Dividing by these keeps the squares of any column in range.
        self.unit = xp.where(norms > 0, norms, 1.0)
        #: (p + 1, m) Each centred column in the basis Q, over its unit.
        self.coordinates = coordinates(ops, factor, self.unit, intercept=intercept)
        #: The columns' means are measured from the origin. With no intercept, all are 0.
        self.mean = xp.zeros_like(norms)
        if intercept:
            of_columns = (design.centre[1:] - self.origin) + design.excess[1:] / design.total
            of_response = response.centre + response.excess / design.total
            self.mean = xp.concat([of_columns, of_response[None]])

    def without_derivatives(self) -> "Dataset":
        other = copy(self)
        for name in ("factor", "rows", "unit", "coordinates", "mean"):
            setattr(other, name, self.ops.constant(getattr(self, name)))
        vars(other).pop("left_out", None)
        return other

    def of_block(self, factor: Factor, counts: Array | None) -> "Dataset":
        """The same, with one block of the rows in place of them all. `factor` holds that block."""
        other = copy(self)
        other.rows, other.length = (
            DataRows.of(self.ops, factor, counts),
            factor.design.columns.shape[0],
        )
        return other

    @property
    def is_wide(self) -> bool:
        """Whether the rows are no more than a small factor of them would have."""
        return bool(self.length <= self.factor.design.columns.shape[1])

    @property
    def spread(self) -> Array:
        """(p,) Each column's root mean square about its mean; or if it is constant, about 0."""
        xp, columns = self.ops.xp, self.ops.constant(self.coordinates[:-1, :])
        shares = xp.sqrt(xp.vecdot(columns, columns))
        shares = xp.where(shares > LIMITS[self.ops.bits].aliased, shares, 1.0)
        return shares * self.unit[:-1] / xp.sqrt(self.factor.design.total)

    def in_basis(self) -> Array:
        """(1 + p + 1, m): ones, the columns less their origin, and the response, in the basis Q.

        With no intercept, the ones need not lie in its span, and are given as 0.
        """
        ops, xp, slots = self.ops, self.ops.xp, self.coordinates.shape[1]
        ones = ops.eye(1, slots) * xp.sqrt(self.factor.design.total) * int(self.intercept)
        return xp.concat([ones, self.coordinates * self.unit[:, None] + self.mean[:, None] * ones])

    @remembered
    def left_out(self) -> tuple[Array, Array]:
        """Each row's 1 − h and its residual, with all its copies taken as one. 0 where h is 1."""
        deletion = delete_rows(self.ops, self.factor, self.factor.design.weights)
        return deletion.remainder_or_zero(self.ops), deletion.residual * deletion.remainder


def _origin(ops: Ops, factor: Factor, intercept: bool) -> Array:
    design = factor.design
    rows, width = design.columns.shape
    if not intercept:
        return ops.full(width, 0.0)
    if design.typical_row is not None:
        return design.typical_row[1:]
    if width == 1:
        return ops.full(0, 0.0)
    some = ops.xp.sort(ops.constant(design.columns)[:: max(rows // _ORIGIN_ROWS, 1), 1:], axis=0)
    return some[(some.shape[0] - 1) // 2, :]
