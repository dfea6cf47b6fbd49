"""A fit's statistics, as kernels. p is the rank of the design, intercept included."""

import math
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.deletion import Deletion, delete_rows
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.project import in_span
from regx._linalg.rows import weigh


class Summary(NamedTuple):
    n: Array
    rank: Array
    df_resid: Array
    df_model: Array
    tss: Array
    mss: Array
    sigma: Array
    r2: Array
    r2_adj: Array
    f_statistic: Array
    loglik: Array
    aic: Array
    bic: Array
    sdec: Array

    def __call__(self) -> None:
        raise TypeError("a fit prints its own summary: use print(fit), or fit.to_frame()")


class Estimates(NamedTuple):
    stderr: Array
    t_values: Array


class Press(NamedTuple):
    press: Array
    q2: Array
    sdep: Array


def ratio(ops: Ops, above: Array, below: Array) -> Array:
    """above/below where `below` is positive, else NaN. The NaN does not reach a gradient."""
    defined = below > 0
    return ops.xp.where(defined, above / ops.xp.where(defined, below, 1.0), ops.xp.nan)


def copies_of(ops: Ops, factor: Factor, counts: Array | None) -> Array | None:
    """How many times each row is in the fit, or None if all are in it once."""
    if factor.design.weights is None:
        return None
    return weigh(ops.real(factor.design.weights > 0), counts)


def summarise(
    ops: Ops, factor: Factor, weights: Array | None, counts: Array | None, has_constant: Array
) -> Summary:
    xp, rss, perfect = ops.xp, factor.response.rss, factor.response.perfect
    copies = copies_of(ops, factor, counts)
    if copies is None:
        rows = ops.full((), factor.design.columns.shape[0], ops.whole)
    else:
        rows = xp.sum(xp.astype(copies, ops.whole), dtype=ops.whole)
    rank = xp.sum(xp.astype(factor.design.span.filled, ops.integer), dtype=ops.integer)
    n, p, constant = ops.real(rows), ops.real(rank), ops.real(has_constant)

    y = factor.response.values
    for _ in range(2):  # The second pass removes what rounding left of the mean.
        y = y - constant * xp.sum(weigh(y, factor.design.weights)) / factor.design.total
    tss = ops.spoiled_by(rss, xp.sum(weigh(y * y, factor.design.weights)))
    tss = xp.where(tss <= (LIMITS[ops.bits].perfect * factor.response.norm) ** 2, 0.0, tss)
    mss = xp.where(
        (p == constant) | (rss > tss), ops.spoiled_by(tss, xp.zeros_like(tss)), tss - rss
    )
    variance = ratio(ops, rss, n - p)

    deviance = xp.where(perfect, -xp.inf, n * xp.log(xp.where(perfect, 1.0, rss / n)))
    return Summary(
        n=rows,
        rank=rank,
        df_resid=rows - rank,
        df_model=rank - xp.astype(has_constant, ops.integer),
        tss=tss,
        mss=mss,
        sigma=root(ops, variance),
        r2=ratio(ops, mss, tss),
        r2_adj=1 - ratio(ops, rss * (n - constant), tss * (n - p)),
        f_statistic=ratio(ops, mss * (n - p), xp.where(perfect, 0.0, rss) * (p - constant)),
        loglik=(
            log_weights(ops, factor, weights, counts) - deviance - n * (math.log(2 * math.pi) + 1)
        )
        / 2,
        aic=deviance + 2 * p,
        bic=deviance + p * xp.log(n),
        sdec=root(ops, rss / n),
    )


def log_weights(ops: Ops, factor: Factor, weights: Array | None, counts: Array | None) -> Array:
    """Their sum over the rows, which the log-likelihood needs."""
    if weights is None:
        return 0.0
    xp = ops.xp
    return xp.sum(copies_of(ops, factor, counts) * xp.log(xp.where(weights > 0, weights, 1.0)))


def root(ops: Ops, value: Array) -> Array:
    """A square root that keeps 0 and NaN out of gradients."""
    positive = value > 0
    return ops.xp.where(positive, ops.xp.sqrt(ops.xp.where(positive, value, 1.0)), value)


def coefficients(ops: Ops, factor: Factor) -> Array:
    return ops.xp.where(factor.design.span.aliased, ops.xp.nan, factor.response.coef)


def residuals(ops: Ops, factor: Factor, *, intercept: bool) -> Array:
    """NaN for a row that is not in the fit, and that the fit cannot predict."""
    design = factor.design
    if design.weights is None:
        return factor.response.residuals
    known = (design.weights > 0) | in_span(ops, design, design.columns, intercept=intercept)
    return ops.xp.where(known, factor.response.residuals, ops.xp.nan)


def estimates(ops: Ops, factor: Factor, sigma: Array) -> Estimates:
    xp, aliased = ops.xp, factor.design.span.aliased
    # Scaled by the columns' norms, so that no unit makes the squares overflow.
    norms = xp.where(aliased, 1.0, factor.design.norms)
    scaled = factor.design.transform * norms[:, None]
    stderr = sigma * root(ops, xp.vecdot(scaled, scaled)) / norms
    return Estimates(
        xp.where(aliased, xp.nan, stderr),
        ratio(ops, factor.response.coef, xp.where(factor.response.perfect, 0.0, stderr)),
    )


def covariance(ops: Ops, factor: Factor, sigma: Array) -> Array:
    aliased, scaled = factor.design.span.aliased, sigma * factor.design.transform
    return ops.xp.where(aliased | aliased[:, None], ops.xp.nan, scaled @ scaled.T)


def press(ops: Ops, factor: Factor, deletion: Deletion, summary: Summary) -> Press:
    xp = ops.xp
    total = xp.sum(weigh(deletion.residual**2, factor.design.weights))
    return press_from(ops, xp.where(xp.any(deletion.alone), xp.nan, total), summary)


def press_from(ops: Ops, value: Array, summary: Summary) -> Press:
    return Press(value, 1 - ratio(ops, value, summary.tss), root(ops, value / ops.real(summary.n)))


def delete_copies(ops: Ops, factor: Factor, weights: Array | None) -> Deletion:
    """Delete one copy of each row, as in the table with its rows repeated."""
    return delete_rows(ops, factor, one_copy(ops, factor, weights))


def one_copy(ops: Ops, factor: Factor, weights: Array | None) -> Array | None:
    """The weight of one copy of each row that is in the fit."""
    return (
        None
        if factor.design.weights is None
        else weigh(ops.real(factor.design.weights > 0), weights)
    )
