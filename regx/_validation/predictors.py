"""What a procedure made of each training set, and its errors on some rows."""

from typing import Any, NamedTuple

from regx._backend import Array
from regx._backend.ops import Arrays
from regx._boxcox.power import inverse
from regx._linalg import reweight
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh
from regx._model.lines import Line, linear, predictable
from regx._model.refit import Refit
from regx._model.sample import Sample
from regx._validation.scoring import Tally


class Predictors(NamedTuple):
    """Each array has a row for each member. There may be an axis of sizes after it."""

    coef: Array
    null: Array
    usable: Array
    lam: Array | None
    scale: Array | None

    @classmethod
    def final(cls, refit: Refit) -> "Predictors":
        return cls(*refit.fitted_line(), ~refit.failed, *refit.power)

    @classmethod
    def by_size(cls, refit: Refit) -> "Predictors | None":
        if refit.by_size is None:
            return None
        line, reached = refit.by_size()
        return cls(*line, reached & ~refit.failed[:, None], *refit.power)

    def errors(self, sample: Sample, rows: Array, y: Array) -> tuple[Array, Array]:
        """Residuals on y's own scale, 0 where there is no prediction; and where there is one."""
        ops, xp, line = sample.ops, sample.ops.xp, Line(self.coef, self.null)
        predicted = linear(ops, rows, line)
        if self.lam is not None:
            shape = (-1,) + (1,) * (predicted.ndim - 1)
            predicted = inverse(ops, predicted, *(xp.reshape(a, shape) for a in self[3:]))
        residuals = y - predicted
        known = predictable(ops, sample.frame.factor, rows, line) & xp.isfinite(residuals)
        known = known & self.usable[..., None]
        return xp.where(known, residuals, 0.0), known


def score(sample: Sample, found: Predictors, rows: Array, asked: Array) -> tuple[Arrays, Arrays]:
    """Sums over the rows for each member; and by member and row, what `Tally` adds up by row."""
    ops, frame = sample.ops, sample.frame
    residuals, known = found.errors(sample, rows, frame.factor.data[:, -1])
    squares, known, asked = residuals**2, ops.real(known), ops.real(asked)
    scored, held = asked * known, asked * squares
    errors = [a @ frame.weights for a in (held, squares, sample.counts * squares)]
    numbers = [a @ frame.copies for a in (scored, known, sample.counts * known, asked - scored)]
    return (*errors, *numbers), (scored, asked * residuals, held)


def tally_of(xp: Any, by_resample: Arrays, by_row: Arrays) -> Tally:
    held, overall, own, scored, known, drawn, unscored = by_resample
    optimism = overall / known - own / xp.where(drawn > 0, drawn, 1.0)  # NaN for a failed member
    return Tally(held, scored, unscored, optimism, *by_row)


def score_sizes(sample: Sample, found: Predictors, rows: Array, asked: Array) -> Arrays:
    """(B, sizes): the sum of the held-out errors, and their number."""
    ops, xp, frame = sample.ops, sample.ops.xp, sample.frame
    (batch, sizes, _), factor = found.coef.shape, frame.factor
    weights, copies = (ops.real(asked) * each for each in (frame.weights, frame.copies))

    def kernel(live: Array | None, rows: Array, y: Array, *times: Array) -> tuple[Arrays, Arrays]:
        weights, copies = (weigh(a, live).T[:, :, None] for a in times)
        residuals, known = found.errors(sample, rows, y)
        return (), ((residuals**2 @ weights)[:, :, 0], (ops.real(known) @ copies)[:, :, 0])

    def from_rows() -> Arrays:
        size = max(ops.block_cells // (batch * sizes), 64)
        return ops.blocks(kernel, None, rows, factor.data[:, -1], weights.T, copies.T, size=size)[1]

    gram_is_dear = frame.pairs is None and (sample.is_wide or 8 * sizes < factor.basis.shape[1])
    if found.lam is not None or gram_is_dear:
        return from_rows()
    # Each model's residuals are a combination of [Q e], so their squares are a quadratic form.
    columns = frame.in_basis()
    design = xp.reshape(found.coef, (batch * sizes, -1)) @ columns[:-1, :]
    along = xp.reshape(columns[-1, :] - design, (batch, sizes, -1))
    direction = xp.concat([along, ops.full((batch, sizes, 1), 1.0)], axis=2)
    gram = reweight.grams(ops, factor.basis, weights, frame.pairs)
    errors, number = xp.vecdot(direction @ gram, direction), xp.sum(copies, axis=1)[:, None]
    whole = (xp.vecdot(along, along) + factor.rss) * number / xp.sum(frame.copies)
    # It cancels beside a wild value, and is NaN for a model with an aliased column.
    doubted = xp.any(found.usable & ~(errors * LIMITS[ops.bits].inflation ** 1.5 >= whole))
    quick = tuple(xp.where(found.usable, a, 0.0) for a in (errors, number))
    return ops.rarely(doubted, from_rows, lambda: quick)
