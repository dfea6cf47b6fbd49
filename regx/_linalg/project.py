"""New rows in a design's basis."""

from regx._backend import Array, Ops
from regx._linalg.factor import Design, Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh

# A row is estimable while it breaks no dependence by more than this many times its rounding.
_SLACK = 10


def project(ops: Ops, design: Design, rows: Array, *, intercept: bool) -> Array:
    """Rows of the design's columns, in its basis."""
    if not intercept:
        return rows @ design.transform
    # Work from the mean, so that offsets cost no digits. Only Q's first column is not 0 there.
    at_mean = ops.eye(1, design.basis.shape[1]) / ops.xp.sqrt(design.total)
    return at_mean + _from_mean(design, rows) @ design.transform[1:, :]


def residuals_of(factor: Factor, rows: Array, y: Array | float, *, intercept: bool) -> Array:
    """y minus the fit's prediction for each of the rows."""
    design, response = factor
    if not intercept:
        return y - rows @ response.coef
    from_mean = (y - response.centre) - response.excess / design.total
    return from_mean - _from_mean(design, rows) @ response.coef[1:]


def _from_mean(design: Design, rows: Array) -> Array:
    return ((rows - design.centre) - design.excess / design.total)[:, 1:]


def in_span(ops: Ops, design: Design, rows: Array, *, intercept: bool) -> Array:
    """Whether each row keeps the dependences among the columns."""
    xp, span = ops.xp, design.span

    def inside() -> Array:
        centred, basis = rows - design.centre, project(ops, design, rows, intercept=intercept)
        excess = abs(centred - xp.take(centred, span.kept, axis=1) @ span.combination)
        # The combination's own error grows with the row's distance from the data.
        distance = xp.sqrt(1 / design.total + xp.sum(basis**2, axis=1))
        return xp.all((excess <= _SLACK * distance[:, None] * span.slack) | ~span.aliased, axis=1)

    everywhere = ops.full(rows.shape[0], True, xp.bool)
    return ops.rarely(xp.any(span.aliased), inside, lambda: everywhere)


def null_vectors(ops: Ops, design: Design) -> Array:
    """(q, q): column j holds a combination of the columns that is 0, if column j is aliased."""
    span, eye = design.span, ops.eye(design.span.aliased.shape[0])
    null = eye - ops.xp.take(eye, span.kept, axis=1) @ span.combination
    return null - eye[:, :1] * (design.centre @ null)  # The combination is centred.


def spans_constant(ops: Ops, design: Design) -> Array:
    """Whether some combination of the design's columns is constant, as a factor's levels are."""
    ones = ops.full((design.columns.shape[0], 1), 1.0)
    return spans(ops, design, ones, ops.xp.sqrt(design.total))


def spans(ops: Ops, design: Design, columns: Array, norms: Array) -> Array:
    """Whether each of `columns`, whose lengths are `norms`, is a combination of the design's."""
    xp, weights, basis = ops.xp, design.weights, design.basis
    along = ops.cross(weigh(columns, weights), basis)
    residual = columns - basis @ along.T
    residual = residual - basis @ ops.cross(weigh(residual, weights), basis).T
    reach = norms + design.norms @ abs(design.transform @ along.T)
    shares = xp.sum(weigh((residual / xp.where(reach > 0, reach, 1.0)) ** 2, weights), axis=0)
    return xp.all(xp.sqrt(shares) <= LIMITS[ops.bits].aliased)
