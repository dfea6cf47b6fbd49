"""The kernel of `fit`: it factors the data, and finds out what is wrong with them."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Factor, factorise
from regx._linalg.project import spans_constant
from regx._linalg.rows import block_rows
from regx._model.inputs import is_count, is_weight
from regx._model.result import Status, blank, flag


class FitArrays(NamedTuple):
    """The array fields of a `Fit`, in their order."""

    status: Array
    factor: Factor
    weights: Array | None
    counts: Array | None
    has_constant: Array


def fit_kernel(
    ops: Ops, X: Array, y: Array, weights: Array | None, counts: Array | None, *, intercept: bool
) -> FitArrays:
    xp = ops.xp

    # The fit keeps its own copy of everything.
    def own_columns(_: Array | None, X: Array) -> tuple[Array, None]:
        if not intercept:
            return ops.copy(X), None
        return xp.concat([ops.full((X.shape[0], 1), 1.0), X], axis=1), None

    columns, y = ops.blocks(own_columns, None, X, size=block_rows(ops, X))[0], ops.copy(y)
    faults, total = {}, None
    if weights is not None:
        total = weights = ops.copy(weights)
        faults[Status.BAD_WEIGHTS] = ~xp.all(is_weight(xp, weights))
    if counts is not None:
        counts = ops.copy(counts)
        total = counts if weights is None else weights * counts
        too_many = xp.sum(counts) >= float(xp.iinfo(ops.whole).max)
        faults[Status.BAD_COUNTS] = ~xp.all(is_count(xp, counts)) | too_many
    factor = factorise(ops, columns, y, total, intercept=intercept)

    if total is not None:
        faults[Status.NO_ROWS] = ~xp.any(total > 0)
    status = ops.full((), 0, ops.integer)
    for reason, found in faults.items():
        status = status + flag(ops, reason, found)
    sound = is_in_range(ops, factor)

    def diagnosed() -> Array:
        finite = xp.all(xp.isfinite(columns)) & xp.all(xp.isfinite(y))
        beyond = finite & ~sound & (status == 0)
        return (
            status + flag(ops, Status.NOT_FINITE, ~finite) + flag(ops, Status.OUT_OF_RANGE, beyond)
        )

    status = ops.rarely(~sound, diagnosed, lambda: status)
    if ops.is_traced():
        factor = _spoiled(ops, factor, status)
    has_constant = ops.full((), True, xp.bool) if intercept else spans_constant(ops, factor.design)
    return FitArrays(status, factor, weights, counts, has_constant)


def is_in_range(ops: Ops, factor: Factor) -> Array:
    """Whether the sums of squares fit the float type. Any NaN or infinity in the data fails."""
    response = factor.response
    size = response.norm**2
    return ops.xp.isfinite(response.rss + size) & ((size > ops.tiny) | (response.norm == 0))


def _spoiled(ops: Ops, factor: Factor, status: Array) -> Factor:
    """Where nothing can be raised, refused input must give NaN."""
    (design, response), nan = factor, blank(ops, status)
    spoiled = {name: getattr(response, name) + nan for name in ("coef", "residuals", "rss")}
    return Factor(
        design._replace(transform=design.transform + nan),
        response._replace(perfect=response.perfect & (status == 0), **spoiled),
    )
