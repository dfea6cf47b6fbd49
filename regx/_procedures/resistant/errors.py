"""The resistant fit's standard errors, from each row's or group's influence on it.

With u a residual over the scale, the fit makes Σψ(u)x zero, where ψ is u times its weight. A row
also moves it by way of the scale, which matters where the bad rows lie to one side.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._inference.clusters import Clustered
from regx._inference.covariance import FitParts, gram_of, is_hidden_by
from regx._inference.directions import to_unit_length
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.statistics import root
from regx._procedures.resistant.bisquare import FOR_SCALE, closeness
from regx._procedures.resistant.step import Found


class _Rows(NamedTuple):
    basis: Array
    copies: Array
    weights: Array  # the fit's own, times the copies
    u: Array  # 0 where the weight is


class _Scores(NamedTuple):
    """In a basis that is orthonormal under the weights."""

    covariance: Array
    hidden: Array  # the projection on what one row, or one group, alone determines
    df: Array


def standard_errors(
    ops: Ops, fit: FitParts, found: Found, bands: tuple[Array, ...]
) -> tuple[Array, Array]:
    """For a batch of one; and their degrees of freedom. `bands` are any groups' rows."""
    xp, (problem, estimate, weights) = ops.xp, found
    assert problem.to_coef is not None
    basis, _, copies, weights = (each[0, ...] for each in (*problem.rows, weights))
    scale, near = estimate.scale[0], xp.sqrt(weights)
    u = xp.where(near > 0, estimate.residuals[0, :] / scale, 0.0)
    rows = _Rows(basis, copies, copies * weights, u)
    slopes = copies * near * (5 * near - 4)  # of ψ

    def kernel(live: Array | None, basis: Array, slopes: Array) -> tuple[None, Array]:
        return None, ops.cross(weigh(basis, weigh(slopes, live)), basis)

    gram = gram_of(ops, basis, xp.sqrt(rows.weights))
    ridge = ops.eye(basis.shape[1]) * (basis.shape[1] * ops.eps * xp.max(gram))
    whitener = ops.whitener(gram + ridge)
    hessian = ops.blocks(kernel, None, basis, slopes, size=block_rows(ops, basis, 2))[1] + ridge
    if bands:
        scores = _of_groups(ops, fit, rows, whitener, bands)
    else:
        scores = _of_rows(ops, found, rows, whitener, (slopes * u) @ basis)

    to_coef, lengths = to_unit_length(ops, problem.to_coef[0, ...] @ whitener)
    influence = ops.solve(whitener.T @ hessian @ whitener, to_coef.T).T
    spread = root(ops, xp.vecdot(influence @ scores.covariance, influence))
    stderr = spread * lengths * (scale * problem.unit[0])
    return xp.where(is_hidden_by(ops, scores.hidden, to_coef), xp.nan, stderr), scores.df


def _of_rows(ops: Ops, found: Found, rows: _Rows, whitener: Array, pull: Array) -> _Scores:
    """A row's score is ψx, less the `pull` of the scale times its part in that scale's log."""
    xp, (problem, estimate, weights), (basis, copies, _, u) = ops.xp, found, rows
    near = closeness(ops, estimate.first_residuals, FOR_SCALE * estimate.scale)[0, :]
    squares, psi = near * near, u * weights[0, :]
    part = (0.5 - squares * near) / (6 * copies @ (squares - squares * near) + ops.tiny)
    mixed = ops.outer((copies * psi * part) @ basis - pull * (copies @ part**2) / 2, pull)
    covariance = gram_of(ops, basis, psi * xp.sqrt(copies)) - mixed - mixed.T

    def leverage(_: Array | None, basis: Array, weights: Array) -> tuple[Array, None]:
        white = basis @ whitener
        return weights * xp.vecdot(white, white), None

    found_by_row, _ = ops.blocks(
        leverage, None, basis, rows.weights, size=block_rows(ops, basis, 2)
    )
    is_alone = found_by_row > 1 - LIMITS[ops.bits].outside
    hidden = ops.rarely(
        xp.any(is_alone),
        lambda: gram_of(ops, basis @ whitener, xp.sqrt(rows.weights) * ops.real(is_alone)),
        lambda: xp.zeros_like(whitener),
    )
    df = xp.astype(xp.sum(copies) - problem.rank[0], ops.whole)
    return _Scores(whitener.T @ covariance @ whitener, hidden, df)


def _of_groups(
    ops: Ops, fit: FitParts, rows: _Rows, whitener: Array, bands: tuple[Array, ...]
) -> _Scores:
    """CR3's scores, of least squares with the fit's weights."""
    design = fit.factor.design._replace(basis=rows.basis @ whitener, weights=rows.weights)
    response = fit.factor.response._replace(residuals=rows.u * fit.unit(ops))
    found = Clustered(ops, fit._replace(factor=Factor(design, response)), bands, "cr3")
    return _Scores(found.meat, found.hidden, found.df)
