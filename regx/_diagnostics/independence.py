"""The Durbin-Watson test, in the order of the rows.

d = eᵀAe/eᵀe, where A = DᵀD and D takes the differences of neighbours. Its distribution depends on
the design through M = I − QQᵀ, and its moments need only the differences of Q's rows.
"""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._diagnostics.auxiliary import Measured
from regx._diagnostics.verdicts import ROUNDING_MARGIN, Obstacle, first_obstacle
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import Augmented, block_rows, weigh
from regx._model.statistics import Summary, copies_of

#: From this many rows, d is taken to be normal, with its exact mean and variance.
MANY_ROWS = 100


class Serial(NamedTuple):
    measured: Measured
    z: Array  # d in standard deviations from its mean
    form: Array | None  # M(A − dI)M, whose sign gives the exact p-value; 0 for many rows


def durbin_watson(
    ops: Ops, factor: Factor, weights: Array | None, counts: Array | None, summary: Summary
) -> Serial:
    xp, rows = ops.xp, factor.design.basis.shape[0]
    copies, place = copies_of(ops, factor, counts), ops.arange(rows)
    order, last = None, ops.full((), rows - 1, ops.integer)
    if copies is not None:  # Close the gaps that rows of weight 0 leave.
        order = xp.argsort(xp.astype(copies == 0, xp.int8), stable=True)
        last = xp.sum(xp.astype(copies > 0, ops.integer), dtype=ops.integer) - 1
        copies = xp.take(copies, order)

    def rows_at(places: Array) -> Array:
        """Rows of √w [Q e]. Past either end the end row repeats, so that its step is 0."""
        places = xp.maximum(xp.minimum(places, last), xp.zeros_like(last))
        places = places if order is None else xp.take(order, places)
        root = None if weights is None else xp.sqrt(xp.take(weights, places))
        rows = ops.take(Augmented(factor.design.basis, factor.response.residuals), places)
        return weigh(rows.joined(ops), root)

    def kernel(own: Array | None, places: Array, copies: Array | None) -> tuple[Any, Any]:
        here = rows_at(places)
        into, out = weigh(here - rows_at(places - 1), own), rows_at(places + 1) - here
        turns = xp.vecdot(into[:, :-1], out[:, :-1])
        if counts is not None:  # Between two copies, the steps in and out do not meet.
            turns = xp.where(copies == 1, turns, 0.0)
        steps = into[:, -1] / xp.sqrt(factor.response.rss)
        return (), (ops.cross(into, into)[:-1, :-1], xp.sum(turns), xp.sum(steps * steps))

    size = block_rows(ops, factor.design.basis, 4)
    _, (gram, turns, d) = ops.blocks(kernel, None, place, copies, size=size)

    n, df, trace = ops.real(summary.n), ops.real(summary.df_resid), xp.sum(xp.linalg.diagonal(gram))
    mean = (2 * (n - 1) - trace) / df  # tr(MA)/df
    square = (6 * n - 8 - 4 * (trace - turns) + xp.sum(gram * gram)) / df  # tr(MAMA)/df
    scatter = square - mean * mean
    obstacles = {
        # With no scatter, the design alone fixes d.
        Obstacle.FEW_ROWS: (df < 2) | (scatter < ROUNDING_MARGIN * LIMITS[ops.bits].error),
        Obstacle.PERFECT: factor.response.perfect,
    }
    measured = Measured(d, summary.df_resid, 1 - d / mean, first_obstacle(ops, obstacles))
    z = (d - mean) / xp.sqrt(2 * scatter / (df + 2))
    if copies is None and rows >= MANY_ROWS:
        return Serial(measured, z, None)

    head = ops.arange(min(rows, MANY_ROWS - 1) if counts is None else MANY_ROWS - 1)
    live = ops.real((ops.real(head) < n) & (n < MANY_ROWS))
    if counts is not None and copies is not None:
        passed = xp.cumulative_sum(copies[: min(rows, MANY_ROWS)]) <= ops.real(head)[:, None]
        head = xp.sum(xp.astype(passed, ops.integer), axis=1, dtype=ops.integer)
    basis = weigh(rows_at(head)[:, :-1], live)
    residual_maker = ops.eye(head.shape[0]) * live - basis @ basis.T
    earlier = xp.concat([residual_maker[:1, :], residual_maker[:-1, :]])
    steps = weigh(residual_maker - earlier, live)
    return Serial(measured, z, steps.T @ steps - d * residual_maker)
