"""The resistant fit's standard errors, from each row's or group's influence on it.

With u a residual over the scale, the fit makes Σψ(u)x zero, where ψ is u times its weight. A row
also moves it by way of the scale, which matters where the bad rows lie to one side.
"""

from regx._backend import Array, Ops
from regx._inference.clusters import Clustered
from regx._inference.covariance import FitParts, Sandwich, gram_of
from regx._inference.directions import to_unit_length
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.statistics import root
from regx._procedures.resistant.bisquare import FOR_FIT, FOR_SCALE, closeness
from regx._procedures.resistant.step import Found


def standard_errors(
    ops: Ops, fit: FitParts, found: Found, bands: tuple[Array, ...]
) -> tuple[Array, Array]:
    """For a batch of one; and their degrees of freedom. `bands` are any groups' rows."""
    xp, (problem, estimate, weights) = ops.xp, found
    basis, _, copies, weights = (each[0, ...] for each in (*problem.rows, weights))
    scale, eye = estimate.scale[0], ops.eye(basis.shape[1])
    near = closeness(ops, estimate.residuals, FOR_FIT * estimate.scale)[0, :]
    u = xp.where(near > 0, estimate.residuals[0, :] / scale, 0.0)
    slopes = copies * near * (5 * near - 4)  # ψ'

    def kernel(live: Array | None, basis: Array, *each: Array) -> tuple[None, tuple[Array, ...]]:
        return None, tuple(ops.cross(weigh(basis, weigh(own, live)), basis) for own in each)

    size = block_rows(ops, basis, 2)
    gram, hessian = ops.blocks(kernel, None, basis, copies * weights, slopes, size=size)[1]
    # From here on the basis is orthonormal under the weights. A direction with none stays 0.
    ridge = eye * (eye.shape[0] * ops.eps * xp.max(gram))
    whitener = ops.whitener(gram + ridge)
    basis, hessian = basis @ whitener, whitener.T @ (hessian + ridge) @ whitener

    if bands:
        design = fit.factor.design._replace(basis=basis, weights=copies * weights)
        factor = Factor(design, fit.factor.response._replace(residuals=u * fit.unit(ops)))
        sandwich: Sandwich = Clustered(ops, fit._replace(factor=factor), bands, "cr3")
    else:
        first = closeness(ops, estimate.first_residuals, FOR_SCALE * estimate.scale)[0, :]
        of_scale = (0.5 - first**3) / (6 * copies @ (first**2 - first**3) + ops.tiny)
        scores = weigh(basis, u * weights) - ops.outer(of_scale, (slopes * u) @ basis)
        is_alone = copies * weights * xp.vecdot(basis, basis) > 1 - LIMITS[ops.bits].outside
        hidden = ops.rarely(
            xp.any(is_alone),
            lambda: gram_of(ops, basis, xp.sqrt(copies * weights) * ops.real(is_alone)),
            lambda: xp.zeros_like(eye),
        )
        sandwich = Sandwich(ops, fit, scores, root(ops, copies), hidden)
        sandwich.df = xp.astype(xp.sum(copies) - problem.rank[0], ops.whole)

    assert problem.to_coef is not None
    to_coef = problem.to_coef[0, ...] @ whitener
    directions, lengths = to_unit_length(ops, ops.solve(hessian, to_coef.T).T[:, None, :])
    stderr = root(ops, sandwich.of(directions)[:, 0, 0]) * lengths[:, 0] * scale * problem.unit[0]
    is_hidden = sandwich.is_hidden(to_unit_length(ops, to_coef[:, None, :])[0])[:, 0]
    return xp.where(is_hidden, xp.nan, stderr), sandwich.df
