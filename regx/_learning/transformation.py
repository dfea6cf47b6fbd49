"""A step that changes the response, and how predictions get back to its own scale."""

from typing import Any, NamedTuple, Protocol

from regx._backend import Array, Ops, ops_of
from regx._learning.linear import Linear, linear_part


class Transformation(Protocol):
    """One for each training set: a named tuple of (B,) arrays. Values are (B or 1, …, n)."""

    def forward(self, ops: Ops, y: Array) -> Array: ...

    def inverse(self, ops: Ops, values: Array) -> Array:
        """NaN where a value is beyond its range."""

    def log_slope(self, ops: Ops, y: Array) -> Array:
        """Of `forward`. Its sum is the Jacobian's share of the log-likelihood."""


class BackTransformed(NamedTuple):
    """A predictor of the transformed response, as one of the response itself."""

    inner: Any
    transformation: Any

    @property
    def linear(self) -> Linear | None:
        return linear_part(self.inner)

    def predict(self, X: Array) -> Array:
        values = self.inner.predict(X)
        return self.transformation.inverse(ops_of(values), values)


def apply(ops: Ops, y: Array, transformation: Transformation) -> Array:
    """For `Sets.transformed`."""
    return transformation.forward(ops, y)
