"""The whole ridge path, with exact leave-one-out, from one singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.subsets import Model
from regx._model.lines import Line, line_of
from regx._model.refit import Refit
from regx._model.sample import Sample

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

    def score(directions: Array, residuals: Array, leverage: Array, live: Array | None) -> Array:
        """PRESS over some rows, from their (B, k, n) coordinates and least-squares values."""
        squares = directions**2
        remainder = 1 - leverage - xp.sum(squares, axis=1)
        alone = remainder < LIMITS[ops.bits].tie
        errors = (lost * along) @ directions
        errors += xp.where(alone, 0.0, residuals)[:, None, :]
        remainders = lost @ squares
        remainders += xp.where(alone, 0.0, remainder)[:, None, :]
        errors /= remainders
        return xp.vecdot(errors, errors if live is None else errors * live)

    if not own:
        press = score(right, outside, root.leverage, None)
    else:
        basis, centred = frame.factor.basis[:, :-1], sample.y - root.mean[:, -1:]
        extra = frame.factor.residuals[None, :]
        if sample.response is not None:
            extra = centred - ((centred * frame.weights) @ basis) @ basis.T

        def in_block(
            live: Array | None, basis: Array, extra: Array, w: Array
        ) -> tuple[Arrays, Arrays]:
            within, extra = basis[:, frame.intercept :].T, extra.T / root.scale[:, -1:]
            if frame.factor.weights is not None:
                within, extra = within * xp.sqrt(w), extra * xp.sqrt(w)
            leverage = int(frame.intercept) * w / frame.factor.total
            residuals = outside[:, :-1] @ within + extra
            return (), (score(right[:, :, :-1] @ within, residuals, leverage, live),)

        size = max(ops.block_cells // (2 * sample.size * max(lost.shape[1:])), 256)
        (press,) = ops.blocks(in_block, None, basis, extra.T, frame.weights, size=size)[1]
    press = xp.where(xp.isnan(press), xp.inf, press)
    best = ops.first(press <= xp.min(press, axis=1, keepdims=True))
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
        return (rows + columns) * (6 * columns + 3 * self.penalties)
