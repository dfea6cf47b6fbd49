"""The whole ridge path, with exact leave-one-out, from one singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import Model
from regx._model.lines import Line, line_of
from regx._model.refit import Refit
from regx._model.sample import Sample
from regx._ridge import leave_one_out

#: The default penalties, over n: from next to none, to one that leaves next to nothing.
DEFAULT = np.logspace(-9, 3, 100)


class Spectrum(NamedTuple):
    """The root's design, left·diag(values)·right, and the penalties in its units."""

    left: Array  # (B, p, k)
    values: Array  # (B, k) 0 past the rank
    right: Array  # (B, k, r)
    penalties: Array  # (B, K)

    def gains(self, ops: Ops) -> Array:
        """(B, K, k): s/(s² + penalty)."""
        values = self.values[:, None, :]
        return values / ops.xp.where(values > 0, values**2 + self.penalties[:, :, None], 1.0)


class Trace(NamedTuple):
    """(B, K, …), for each penalty."""

    root: Root
    spectrum: Spectrum
    coef: Array  # in the root's units
    df: Array
    rss: Array
    press: Array  # inf where a row has a leverage of 1
    best: Array  # (B,)

    def line(self, ops: Ops, intercept: bool, coef: Array | None = None) -> Line:
        coef = ops.pick(self.coef, self.best) if coef is None else coef
        return line_of(ops, self.root, Model(None, None, coef, coef[..., :0]), intercept)


def trace(sample: Sample, columns: Array | None, penalties: Array | None) -> Trace:
    ops, xp, frame, own = sample.ops, sample.ops.xp, sample.frame, sample.counts is None
    root = sample.root() if own else sample.rows()
    shared = own and columns is None  # The members then differ only in their response.
    design, y = root.vectors[: 1 if shared else sample.size, :-1, :], root.vectors[:, -1, :]
    if columns is not None:
        design = design * ops.real(columns)[:, :, None]
    left, values, right = ops.svd(design)
    left = left * ops.real(xp.any(design != 0, axis=2))[:, :, None]  # So that 0 stays exactly 0
    # Rounding the uncentred columns could have made a direction this short.
    noise = (
        LIMITS[ops.bits].aliased * (root.norms[: design.shape[0], None, :-1] @ abs(left))[:, 0, :]
    )
    alive = values > noise + 8 * ops.eps * values[:, :1]
    values, right = xp.where(alive, values, 0.0), right * ops.real(alive)[:, :, None]
    # A column of length 1 is a standardised one over √n.
    scaled = (
        ops.asarray(DEFAULT) + 0 * root.n[:, None]
        if penalties is None
        else penalties / root.n[:, None]
    )
    spectrum = Spectrum(left, values, right, scaled)

    gains, along = spectrum.gains(ops), (right @ y[:, :, None]).mT
    kept = gains * values[:, None, :]
    # Written without 1 − kept, which cancels for a small penalty.
    lost = scaled[:, :, None] / xp.where(
        alive[:, None, :], values[:, None, :] ** 2 + scaled[:, :, None], 1.0
    )
    outside = y - (along @ right)[:, 0, :]
    rss = xp.vecdot(outside, outside)[:, None] + xp.sum((lost * along) ** 2, axis=2)

    press = leave_one_out.press(
        ops, leave_one_out.on_rows(sample, root, right, outside), lost, along
    )
    least = xp.min(press, axis=1, keepdims=True)
    best = ops.first(press <= least * (1 + LIMITS[ops.bits].aliased))  # Rounding must not choose.
    unit, df = root.scale[:, -1:] ** 2, xp.sum(kept, axis=2) + int(frame.intercept)
    constant = xp.vecdot(y, y)[:, None] == 0
    rss, press = (xp.where(constant, 0.0, a * unit) for a in (rss, press))
    return Trace(root, spectrum, (gains * along) @ left.mT, df, rss, press, best)


class Shrink(NamedTuple):
    """Ridge as a step that can be repeated on a batch of training sets."""

    penalties: int

    def apply(self, refit: Refit, penalties: Any) -> Refit:
        sample, ops = refit.sample, refit.sample.ops
        found = trace(sample, refit.columns, penalties)
        penalty = ops.pick(found.spectrum.penalties, found.best) * sample.n
        return refit._replace(
            line=found.line(ops, sample.frame.intercept),
            by_size=None,
            press=ops.pick(found.press, found.best),
            choices={**refit.choices, "penalty": penalty},
        )

    def cells(self, rows: int, columns: int) -> int:
        return (rows + columns) * 6 * columns + 3 * self.penalties * (min(rows, 256) + columns)
