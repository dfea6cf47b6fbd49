"""The careful route for resamples that lose rank, or nearly do, or hold out a wild value.

A batched ridge solve, refined against the rows, settles nearly all of them. Its answer is then
checked against the original columns, and a resample that fails is factored from its own rows.
"""

from typing import Literal, NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Design, Factor, factorise
from regx._linalg.limits import LIMITS
from regx._linalg.project import in_span, null_vectors
from regx._linalg.reweight import grams, probes
from regx._linalg.rows import Augmented

_REFINEMENTS = 4
#: Which coefficients are NaN where a resample loses rank
LostCoef = Literal["aliased", "estimable"]


class Refits(NamedTuple):
    """One row per resample."""

    coef: Array  # NaN where aliased; only meaningful if it was asked for
    residuals: Array  # of every row; 0 where it cannot be predicted
    predictable: Array  # whether the row lies in the span of the training rows


def refit_carefully(
    ops: Ops,
    factor: Factor,
    weights: Array,
    pairs: Array | None,
    *,
    intercept: bool,
    want_coef: LostCoef | None = None,
) -> Refits:
    """Refit on each row of `weights`, whatever its rank.

    With `want_coef` "aliased", later dependent columns are NaN, as in a fit. With "estimable",
    so is every coefficient whose meaning that changes.
    """
    xp = ops.xp
    refits, settled = _regularised(ops, factor, weights, pairs, intercept, want_coef)

    def from_own_rows(member: Array) -> Refits:
        columns, own = factor.design.columns, xp.take(weights, member, axis=0)[0, :]
        design, response = factorise(
            ops, columns, factor.response.values, own, intercept=intercept, careful=True
        )
        inside, lost = in_span(ops, design, columns, intercept=intercept), design.span.aliased
        if want_coef == "estimable":
            lost = lost | _entangled(ops, factor.design, design)
        coef = xp.where(lost, xp.nan, response.coef)
        residuals = xp.where(inside, response.residuals, 0.0)
        return Refits(coef[None, :], residuals[None, :], inside[None, :])

    return ops.redo(~settled & xp.any(weights > 0, axis=1), from_own_rows, refits, size=1)


def _regularised(
    ops: Ops,
    factor: Factor,
    weights: Array,
    pairs: Array | None,
    intercept: bool,
    want_coef: LostCoef | None,
) -> tuple[Refits, Array]:
    xp, limits = ops.xp, LIMITS[ops.bits]
    basis, response = factor.design.basis, factor.response.values
    batch, slots = weights.shape[0], basis.shape[1]
    gram = grams(ops, *ops.constant((Augmented(basis, factor.response.residuals), weights, pairs)))
    scale = xp.max(xp.linalg.diagonal(gram)[:, :-1], axis=1)[:, None, None]
    ridge = limits.ridge * xp.where(scale > 0, scale, 1.0)
    eye = xp.broadcast_to(ops.eye(slots), (batch, slots, slots))
    inverse = ops.solve_definite(gram[:, :-1, :-1] + ridge * eye, eye)
    inverse = xp.where(xp.isfinite(inverse), inverse, 0.0)

    # Any coefficients serve as the origin. Zero is better than the fit's if a wild y pulled it.
    from_zero = (weights @ response**2 < gram[:, -1, -1])[:, None]
    start = xp.where(from_zero, response, factor.response.residuals)

    def refine(_: object, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        shift, residuals, _ = state
        change = (inverse @ ((weights * residuals) @ basis)[:, :, None])[:, :, 0]
        moved = change @ basis.T
        return shift + change, residuals - moved, moved

    shift, residuals, moved = ops.repeat(
        _REFINEMENTS, refine, (ops.full((batch, slots), 0.0), start, start)
    )

    # Inverse iteration: what survives of the probes lies in the null space.
    null = ops.repeat(
        _REFINEMENTS + 2,
        lambda _, vectors: ridge * (inverse @ vectors),
        xp.broadcast_to(probes(ops, factor.design), (batch, slots, 2)),
    )
    fixed = ops.constant(basis)
    outside = abs(null[:, :, 0] @ fixed.T) + abs(null[:, :, 1] @ fixed.T)
    predictable = outside <= limits.outside * xp.sqrt(xp.vecdot(fixed, fixed))
    # However small a row's value in a column that the training rows lack, it is outside too.
    design = _checking_columns(ops, factor, intercept)
    norms = xp.sqrt(weights @ design**2)
    predictable = predictable & (ops.real(norms == 0) @ ops.real(design != 0).T == 0)
    residuals = xp.where(predictable, residuals, 0.0)

    # Least squares leaves residuals orthogonal to every column, however small on these rows.
    weighted = weights * residuals
    left, before = xp.sqrt(xp.vecdot(weighted, residuals)), xp.sqrt(xp.vecdot(weights, start**2))
    orthogonal = abs(weighted @ design) <= limits.orthogonal * norms * left[:, None]
    last_move = xp.max(xp.where(predictable, abs(moved), 0.0), axis=1)
    typical = before / xp.sqrt(xp.sum(weights, axis=1))
    settled = (
        (xp.all(orthogonal, axis=1) | (left < ops.eps * before))
        & xp.all(predictable | (weights == 0), axis=1)
        & (last_move <= limits.error * (typical + xp.max(abs(residuals), axis=1)))
    )

    to_coef = factor.design.transform
    coef = shift @ to_coef.T + xp.where(from_zero, 0.0, factor.response.coef)
    if want_coef:
        # Only an absent column is aliased the same way by every method.
        loose = xp.sum(abs(to_coef @ null), axis=2) > limits.outside * xp.sum(abs(to_coef), axis=1)
        same = xp.all(loose == ((norms == 0) & ~factor.design.span.aliased), axis=1)
        settled = settled & (same | (want_coef == "estimable"))
        coef = xp.where(loose | factor.design.span.aliased, xp.nan, coef)
    return Refits(coef, residuals, predictable), settled


def _entangled(ops: Ops, design: Design, refit: Design) -> Array:
    """The columns that take part in a dependence that `design` does not have."""
    xp, span = ops.xp, refit.span
    size = abs(null_vectors(ops, refit)) * design.norms[:, None]
    involved = size > LIMITS[ops.bits].outside * xp.max(size, axis=0)
    return xp.any(involved & span.aliased & ~design.span.aliased, axis=1)


def _checking_columns(ops: Ops, factor: Factor, intercept: bool) -> Array:
    """The kept columns, less their medians: an offset or a wild value must not hide an error."""
    xp, design = ops.xp, ops.constant(factor.design.columns)
    if intercept:
        sample = xp.sort(design[:: max(design.shape[0] // 32, 1), 1:], axis=0)
        design = design - xp.concat([ops.full(1, 0.0), sample[sample.shape[0] // 2, :]])
    return xp.where(factor.design.span.aliased, 0.0, design)
