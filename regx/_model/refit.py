"""Repeating a procedure's steps on a batch of training sets."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from regx._backend import Array
from regx._linalg import tableau
from regx._linalg.subsets import fit_columns
from regx._model.lines import Line, line_of, linear
from regx._model.sample import Sample


class Refit(NamedTuple):
    """A batch of training sets, and what the steps so far have made of each."""

    sample: Sample  # with the response as it has been transformed
    failed: Array  # (B,) a step would have refused this training set
    choices: Mapping[str, Array]  # by name, with a row for each member
    columns: Array | None = None  # (B, p) those in the model, if not all
    widest: int = 0  # the most that a member has of those
    line: Line | None = None  # None until a step has fitted one
    #: (B, sizes, q): the model that a selection had at each size; and whether it had one.
    by_size: Callable[[], tuple[Line, Array]] | None = None
    #: Each member's Box-Cox power and scale, if the response was transformed.
    power: tuple[Array, Array] = (None, None)
    #: Each member's PRESS, if its line is not that of least squares.
    press: Array | None = None

    def fitted_line(self) -> Line:
        if self.line is not None:
            return self.line
        ops, root = self.sample.ops, self.sample.root()
        columns = root.norms[:, :-1] > 0 if self.columns is None else self.columns
        return line_of(
            ops, root, fit_columns(ops, root, columns, self.widest), self.sample.frame.intercept
        )


class Step(Protocol):
    """The part of a procedure that a compiler must know. It is hashable, and holds no arrays."""

    def apply(self, refit: Refit, given: Any) -> Refit:
        """Make the step's choice for each member. `given` holds its arrays."""

    def cells(self, rows: int, columns: int) -> int:
        """About how many numbers it holds at once for a member."""


def repeat(sample: Sample, steps: tuple[Step, ...], given: tuple[Any, ...]) -> Refit:
    """Make every step on each member of `sample`."""
    refit = Refit(sample, sample.n <= 0, {})
    for step, arrays in zip(steps, given, strict=True):
        refit = step.apply(refit, arrays)
    return refit


def own_errors(refit: Refit) -> tuple[Array, Array]:
    """The RSS and PRESS of each member's final fit. They differ only in their response."""
    sample, frame = refit.sample, refit.sample.frame
    ops, xp, factor = sample.ops, sample.ops.xp, frame.factor
    basis = factor.basis[:, :-1]
    if refit.line is None and refit.columns is None:
        centred = sample.y - int(frame.intercept) * sample.y[:, :1]
        residuals = centred - ((centred * frame.weights) @ basis) @ basis.T
    else:
        residuals = sample.y - linear(ops, frame.rows(), refit.fitted_line())
    residuals = residuals * xp.sqrt(frame.weights)
    rss = xp.vecdot(residuals, residuals)
    if refit.press is not None:
        return rss, refit.press
    leverage = xp.vecdot(basis, basis) if refit.columns is None else _leverage(refit, refit.columns)
    return rss, tableau.deleted_squares(ops, residuals, leverage * frame.weights)


def _leverage(refit: Refit, columns: Array) -> Array:
    """(B, n) on each member's own columns, over the rows' weights."""
    root, frame = refit.sample.root(), refit.sample.frame
    ops, xp, basis = frame.ops, frame.ops.xp, frame.factor.basis[:, frame.intercept : -1]
    places = xp.argsort(xp.astype(~columns, xp.int8), axis=1, stable=True)[:, : refit.widest]
    vectors = xp.take_along_axis(tableau.with_shadows(ops, root), places[:, :, None], axis=1)
    usable = xp.take_along_axis(columns, places, axis=1)
    directions = tableau.orthonormal(ops, vectors, root.n < 0, usable)[:, :, :-1]
    flat = xp.reshape(directions, (places.shape[0] * refit.widest, basis.shape[1])) @ basis.T
    squares = xp.reshape(flat**2, (*places.shape, basis.shape[0]))
    return xp.sum(squares, axis=1) + int(frame.intercept) / frame.factor.total
