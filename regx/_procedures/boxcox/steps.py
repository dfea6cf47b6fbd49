"""Box-Cox as a learner: choose each training set's power, and fit least squares to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx._backend import Array
from regx._learning import transformation
from regx._learning.fitted import Choice, Fitted
from regx._learning.least_squares import LeastSquares
from regx._learning.sets import Sets
from regx._learning.transformation import BackTransformed
from regx._procedures.boxcox.power import Power
from regx._procedures.boxcox.profile import Profile

# The profile is worked out on at least this many rows at a time.
_LEAST_ROWS = 256


@dataclass(frozen=True)
class BestPower:
    low: float
    high: float
    points: int

    @property
    def grid(self) -> Any:
        return np.linspace(self.low, self.high, self.points).round(14) + 0.0  # No −0

    def fit(self, sets: Sets, given: None) -> Fitted:
        profile = Profile(sets)
        misfit, perfect = profile.on_grid(self.grid)
        lam, _ = profile.maximum(self.grid, misfit)
        return _fitted(sets, Power(lam[:, 0], profile.scale), failed=perfect)

    def cells(self, rows: int, columns: int) -> int:
        return FixedPower().cells(rows, columns) + 4 * self.points * min(rows, _LEAST_ROWS)


@dataclass(frozen=True)
class FixedPower:
    """It is given a `Power` for a batch of one."""

    def fit(self, sets: Sets, power: Power) -> Fitted:
        lam, scale = (sets.xp.broadcast_to(value, (sets.size,)) for value in power)
        return _fitted(sets, Power(lam, scale), failed=None)

    def cells(self, rows: int, columns: int) -> int:
        # For folds, the counts of every row have to be made.
        return rows + LeastSquares().cells(rows, columns)


def _fitted(sets: Sets, power: Power, failed: Array | None) -> Fitted:
    onward = sets.transformed(transformation.apply, power)
    # Least squares is lazy: where another step follows, none of this is computed.
    transformed = LeastSquares().fit(onward, None)
    return Fitted(
        lambda: BackTransformed(transformed.predictor, power),
        choices={"lam": Choice(power.lam, "λ")},
        loo=lambda: transformed.loo,
        rss=lambda: transformed.rss,
        failed=failed,
        smoother=LeastSquares().fit(sets, None).smoother,  # It is the same for any response.
        onward=onward,
        restore=lambda predictor: BackTransformed(predictor, power),
    )
