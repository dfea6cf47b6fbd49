"""A block of rows, as each training set of a batch sees it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from regx._backend import Array, Ops, Tree, static
from regx._backend.lazy import InKernel, remembered
from regx._learning.dataset import DataRows
from regx._linalg.rows import weigh


class Transform(Tree):
    """A change of the response, made block by block: `function(ops, y, *arrays)`."""

    function: Callable[..., Array] = static()
    arrays: tuple[Array, ...]


class ByRow(NamedTuple):
    """What a batch of sets has for each row, as (B, n) arrays. None is as in the fit."""

    counts: Array | None = None  # of any small type
    scored: Array | None = None  # how often each row is held out; by default, once if not drawn
    weights: Array | None = None  # further factors on the rows' weights
    response: Array | None = None


class RowBlock(InKernel):
    """Its arrays are (B, rows), or (1, rows) where the sets do not differ.

    `live` is 0 for the rows that only pad a block to its size. They get no weight.
    """

    def __init__(
        self,
        ops: Ops,
        data: DataRows,
        by_row: ByRow,
        transforms: tuple[Transform, ...],
        intercept: bool,
        live: Array | None = None,
    ) -> None:
        super().__init__(ops)
        self.data, self.by_row, self.transforms = data, by_row, transforms
        self.X = data.columns[:, 1:] if intercept else data.columns
        self.length = int(data.y.shape[0])
        #: (rows,) The fit's own weights and copies; None where they are all 1.
        self.fit_weights = live if data.weights is None else weigh(data.weights, live)
        self.fit_copies = live if data.copies is None else weigh(data.copies, live)

    @remembered
    def counts(self) -> Array | None:
        return None if self.by_row.counts is None else self.ops.real(self.by_row.counts)

    @remembered
    def weights(self) -> Array:
        return self.times(self.counts, self.fit_weights, self.by_row.weights)

    @remembered
    def copies(self) -> Array:
        return self.times(self.counts, self.fit_copies)

    @remembered
    def y(self) -> Array:
        xp, response = self.ops.xp, self.by_row.response
        y = self.data.y[None, :] if response is None else response
        for transform in self.transforms:
            y = transform.function(self.ops, y, *transform.arrays)
        if not self.transforms:
            return y
        # Elsewhere the transformation may overflow, and infinity times a weight of 0 is NaN.
        used = self.weights > 0
        if self.by_row.scored is not None:
            used = used | (self.times(self.ops.real(self.by_row.scored), self.fit_weights) > 0)
        return xp.where(used, y, 0.0)

    def weigh(self, values: Array) -> Array:
        """(B, K, rows) values, each times its row's weight."""
        plain = self.fit_weights is self.by_row.counts is self.by_row.weights is None
        return values if plain else values * self.weights[:, None, :]

    def times(self, *factors: Array | None) -> Array:
        """The product of those that are not None, with an axis for the sets."""
        product = None
        for factor in factors:
            if factor is not None:
                product = factor if product is None else product * factor
        if product is None:
            return self.ops.full((1, self.length), 1.0)
        return product if product.ndim == 2 else product[None, :]


class HeldOut(NamedTuple):
    """Rows on which to score each set's model. A first axis of length 1 serves every set.

    For folds they are only the held-out rows. Otherwise they are all the rows, and `asked` marks
    those held out. Unlike a `RowBlock`'s, the weights and copies leave out the resample's counts.
    """

    X: Array  # (B, rows, p)
    y: Array  # (B, rows)
    asked: Array  # (B, rows) how often to score each; 0 for a row that the set does not hold out
    weights: Array  # (B, rows) of the row with all its copies
    copies: Array
    trained: (
        Array | None
    )  # (B, rows) each row's count in the set, unless only held-out rows are here

    @classmethod
    def among(cls, block: RowBlock) -> "HeldOut":
        ops, (_, scored, weights, _) = block.ops, block.by_row
        asked = ops.real(block.counts == 0 if scored is None else scored)
        each = block.times(block.fit_weights, weights), block.times(block.fit_copies)
        return cls(block.X[None, ...], block.y, asked, *each, block.counts)

    def residuals(self, ops: Ops, predictor: Any, usable: Array) -> tuple[Array, Array]:
        """y minus each prediction, or 0 where there is none; and 1 where there is one.

        `usable` marks the models that exist: (B,), or on a path (B, K).
        """
        on_path = usable.ndim == 2
        X, y = (self.X[:, None, ...], self.y[:, None, :]) if on_path else (self.X, self.y)
        residuals = y - predictor.predict(X)
        if tuple(residuals.shape) != (shape := (*usable.shape, y.shape[-1])):
            raise ValueError(f"predict gave the shape {tuple(residuals.shape)}; it must be {shape}")
        known = ops.xp.isfinite(residuals) & usable[..., None]
        return ops.xp.where(known, residuals, 0.0), ops.real(known)
