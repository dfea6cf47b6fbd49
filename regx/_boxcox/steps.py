"""Box-Cox as a step that can be repeated on a batch of training sets."""

from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array
from regx._boxcox.power import power
from regx._boxcox.profile import Profile, logarithms
from regx._model.refit import Refit
from regx._model.sample import Sample


class Transform(NamedTuple):
    low: float
    high: float
    points: int

    @property
    def grid(self) -> Any:
        return np.linspace(self.low, self.high, self.points).round(14) + 0.0

    def apply(self, refit: Refit, has_constant: Array) -> Refit:
        profile = Profile(refit.sample, has_constant)
        misfit, perfect = profile.on_grid(self.grid)
        lam, _ = profile.maximum(self.grid, misfit)
        refit = refit._replace(failed=refit.failed | perfect)
        return _transformed(refit, lam[:, 0], profile.scale)

    def cells(self, rows: int, columns: int) -> int:
        return rows * (5 * columns + 24) + 4 * self.points * min(rows, 256)


class Fixed(NamedTuple):
    """A frozen transformation."""

    def apply(self, refit: Refit, given: tuple[Array, Array]) -> Refit:
        sample, xp = refit.sample, refit.sample.ops.xp
        lam, scale = (xp.broadcast_to(value, (sample.size,)) for value in given)
        return _transformed(refit, lam, scale)

    def cells(self, rows: int, columns: int) -> int:
        return 8 * (rows + columns * min(rows, columns))


def _transformed(refit: Refit, lam: Array, scale: Array) -> Refit:
    sample = refit.sample.with_response(_response, lam, scale)
    return refit._replace(sample=sample, power=(lam, scale), choices={**refit.choices, "lam": lam})


def _response(sample: Sample, lam: Array, scale: Array) -> Array:
    return power(sample.ops, logarithms(sample, scale), lam[:, None])
