"""Ridge as a learner: its whole path from one singular value decomposition of each set's root."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._learning.fitted import Fitted, ModelPath
from regx._learning.in_memory import MemorySets
from regx._learning.projection import on_rows
from regx._learning.rows import RowBlock
from regx._learning.sets import FullModel
from regx._linalg.deletion import is_alone, press_of
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._procedures.ridge import derivatives

#: The default penalties, over n: from next to none, to one that leaves next to nothing.
DEFAULT = np.logspace(-9, 3, 100)
# Leave-one-out holds about this many numbers for each row of a set, and scores this many at a time.
_ROW_ARRAYS, _LEAST_ROWS = 6, 256


class Spectrum(NamedTuple):
    """A root's design as left·diag(values)·right. `right` spans all r of its coordinates."""

    left: Array  # (B, p, r)
    values: Array  # (B, 1, r) 0 past the rank
    right: Array  # (B, r, r)

    @classmethod
    def of(cls, ops: Ops, root: Root, members: int) -> "Spectrum":
        """Of its first `members`."""
        xp, design = ops.xp, root.vectors[:members, :-1, :]
        _, columns, length = design.shape
        padding = ops.full((members, max(length - columns, 0), length), 0.0)
        left, values, right = ops.svd(xp.concat([design, padding], axis=1))
        # So that the coefficient of a column of zeros is exactly 0
        left = left[:, :columns, :] * ops.real(xp.any(design != 0, axis=2))[:, :, None]
        # Rounding the uncentred columns could have made a direction this short.
        noise = LIMITS[ops.bits].aliased * (root.norms[:members, None, :-1] @ abs(left))
        values = values[:, None, :]
        return cls(
            left, xp.where(values > noise + 8 * ops.eps * values[..., :1], values, 0.0), right
        )

    def shares(self, ops: Ops, penalties: Array) -> tuple[Array, Array]:
        """(B, K, r): each direction's gain s/(s² + penalty), and the share of it that is lost.

        Only the directions within the rank count. 1 − s·gain would cancel for a small penalty.
        """
        penalties, alive = penalties[:, :, None], self.values > 0
        inverse = 1 / ops.xp.where(alive, self.values**2 + penalties, ops.xp.inf)
        return self.values * inverse, penalties * inverse


@dataclass(frozen=True)
class RidgePath:
    """It is given `count` penalties, or None for the default ones."""

    count: int
    name = "ridge"
    has_loo = True

    def fit(self, sets: MemorySets, penalties: Array | None) -> Fitted:
        ops, xp, n = sets.ops, sets.xp, sets.n[:, None]
        # A column of length 1 is a standardised one over √n.
        scaled = ops.asarray(DEFAULT) * xp.ones_like(n) if penalties is None else penalties / n
        # A decomposition has no derivative at equal values, so the path supplies its own.
        fixed = sets.without_derivatives if ops.differentiates else sets
        root = fixed.root()
        shared = sets.has_fit_weights and sets.columns is None  # They differ only in y.
        spectrum = Spectrum.of(ops, root, 1 if shared else sets.size)
        gains, lost = spectrum.shares(ops, ops.constant(scaled))
        along, dead = root.vectors[:, -1:, :] @ spectrum.right.mT, ops.real(spectrum.values == 0)
        unit = root.scale[:, -1:] ** 2

        def derived(**values: Array) -> dict[str, Array]:
            return (
                derivatives.attached(sets, root, scaled, values) if ops.differentiates else values
            )

        def press() -> Array:
            arrays = spectrum.right, dead, lost, along, root.scale[:, -1:]
            width = 4 * max(lost.shape[1:])
            found = fixed.add_up_left_out(_press, *arrays, width=width) * unit
            found = xp.where(xp.any(along != 0, axis=2), found, 0.0)  # A constant response
            return derived(press=xp.where(xp.isnan(found), xp.inf, found))["press"]

        def smoothers(places: Array) -> Array:
            own = xp.take_along_axis(gains, places[:, :, None], axis=1)[:, :, None, :]
            return (spectrum.left[:, None, ...] * own) @ spectrum.right[:, None, ...]

        linear = fixed.linear((gains * along) @ spectrum.left.mT)
        found = derived(
            intercept=linear.intercept,
            slopes=linear.slopes,
            df=xp.sum(gains * spectrum.values, axis=2) + int(sets.intercept),
            rss=xp.sum(((lost + dead) * along) ** 2, axis=2) * unit,
        )
        predictor = linear._replace(intercept=found.pop("intercept"), slopes=found.pop("slopes"))
        values = scaled * n if penalties is None else penalties
        path = ModelPath("penalty", values, predictor, measures=found, larger_is_simpler=True)
        return Fitted(path=path, loo=press, rss=found["rss"], smoother=smoothers)

    def cells(self, rows: int, columns: int) -> int:
        length = min(rows, columns)
        scoring = _ROW_ARRAYS * rows + 3 * (self.count + length) * min(rows, _LEAST_ROWS)
        return 8 * columns * length + 6 * self.count * columns + scoring


def _press(
    block: RowBlock,
    full: FullModel,
    columns: Array,
    matrix: Array,
    directions: Array,
    dead: Array,
    lost: Array,
    along: Array,
    unit: Array,
) -> Array:
    """(B, K), in the root's units. `along` is the response's part in each of the `directions`.

    Both a row's residual and its 1 − h are their least-squares values, plus what the penalty gives
    back. Written so, neither cancels at a small penalty.
    """
    ops = block.ops
    rows = on_rows(ops, directions @ matrix.mT, columns)
    squares = block.weigh(rows * rows)
    remainder = full.remainder[:, None, :] + dead @ squares
    residuals = (full.residuals / unit)[:, None, :] + (dead * along) @ rows
    known = ops.real(~is_alone(ops, remainder))
    errors, remainders = (lost * along) @ rows, lost @ squares
    errors += residuals * known
    remainders += remainder * known
    return press_of(ops, errors, remainders, block.weigh)
