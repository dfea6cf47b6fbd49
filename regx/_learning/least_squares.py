"""Least squares as a learner: the last step after a transformation or a fixed selection.

A fit on its own takes a faster route, in `_resampling/engine.py`.
"""

from dataclasses import dataclass
from typing import Any

from regx._backend import Array
from regx._learning.fitted import Fitted
from regx._learning.linear import Linear
from regx._learning.press import Submodels, press
from regx._learning.rows import RowBlock
from regx._learning.sets import FullModel, Sets
from regx._linalg import subsets, tableau
from regx._linalg.deletion import press_of
from regx._pickling import stored


@stored
@dataclass(frozen=True)
class LeastSquares:
    """On the columns that the sets allow."""

    name = "least squares"

    def fit(self, sets: Sets, given: Any) -> Fitted:
        errors = _Errors(sets)
        return Fitted(
            lambda: _predictor(sets),
            loo=errors.press,
            rss=errors.rss,
            smoother=lambda: tableau.duals(sets.ops, _tableau(sets)),
            _working=sets,
        )

    def cells(self, rows: int, columns: int) -> int:
        return 6 * columns * (min(rows, columns) + tableau.SHADOW)


def _wanted(sets: Sets) -> Array:
    return sets.whole_root.independent if sets.columns is None else sets.columns


def _tableau(sets: Sets) -> tableau.Tableau:
    ops, root = sets.ops, sets.whole_root
    return tableau.settle(ops, root, tableau.empty(ops, root), _wanted(sets))


def _predictor(sets: Sets) -> Linear:
    root, xp = sets.whole_root, sets.xp
    found = subsets.fit_columns(sets.ops, root, _wanted(sets), sets.widest)
    if sets.columns is None:  # The fit's aliased columns are aliased in any of its rows.
        found = found._replace(coef=xp.where(root.independent, found.coef, xp.nan))
    return sets.linear(found.coef, found.null)


class _Errors:
    """RSS and PRESS, which share their work."""

    def __init__(self, sets: Sets) -> None:
        self.sets = sets
        self._found: tuple[Array, Array] | None = None

    def rss(self) -> Array:
        return self._both()[0]

    def press(self) -> Array:
        return self._both()[1]

    def _both(self) -> tuple[Array, Array]:
        if self._found is None:
            sets = self.sets
            is_full = sets.columns is None and (sets.has_fit_weights or sets.is_tall)
            self._found = _of_full_model(sets) if is_full else _of_some_columns(sets)
        return self._found


def _of_full_model(sets: Sets) -> tuple[Array, Array]:
    def sums(block: RowBlock, full: FullModel, *_: Array) -> tuple[Array, Array]:
        residuals, remainder = full.residuals[:, None, :], full.remainder[:, None, :]
        rss = block.ops.xp.vecdot(block.weigh(residuals), residuals)
        return rss[:, 0], press_of(block.ops, residuals, remainder, block.weigh)[:, 0]

    rss, found = sets.add_up_left_out(sums, width=4)
    return rss, sets.xp.where(sets.xp.isnan(found), sets.xp.inf, found)


def _of_some_columns(sets: Sets) -> tuple[Array, Array]:
    ops, xp, root = sets.ops, sets.xp, sets.whole_root
    directions = subsets.directions_of(ops, root, _wanted(sets), sets.widest)
    y, unit = root.vectors[:, -1:, :], root.scale[:, -1] ** 2
    for _ in range(2):  # The second takes out what rounding left.
        y = y - (y @ directions.mT) @ directions
    signs = ops.full((sets.size, 1, directions.shape[1]), 1.0)
    found = press(sets, Submodels(y, directions, signs))
    return xp.vecdot(y, y)[:, 0] * unit, found[:, 0] * unit
