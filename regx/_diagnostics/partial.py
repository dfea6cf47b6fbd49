"""One column's part in a fit, and how single rows change it."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._diagnostics.influence import influence
from regx._learning.data import Data, data_of
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._model.fitting import fit_arrays


class Partial(NamedTuple):
    added_x: Array  # the column's residuals on the other columns
    added_y: Array  # the response's
    deleted_coef: Array  # the column's coefficient without each row


def partial(fit: Fit, column: int) -> Partial:
    """Closed forms for a column that is not aliased."""
    return fit._ops.run(_partial, fit._factor, fit.weights, fit._deletion, column=column)


def _partial(
    ops: Ops, factor: Factor, weights: Array | None, deletion: Deletion, *, column: int
) -> Partial:
    xp, norm, coef = ops.xp, factor.design.norms[column], factor.response.coef[column]
    # In units of the column's norm, so that no scale makes the squares overflow.
    direction = factor.design.transform[column, :] * norm
    along = factor.design.basis @ direction
    x = along * (norm / xp.vecdot(direction, direction))
    deleted = coef - along / norm * weigh(deletion.residual, weights)
    return Partial(
        x, factor.response.residuals + coef * x, xp.where(deletion.alone, xp.nan, deleted)
    )


def without_rows(fit: Fit, rows: Array) -> Fit:
    """The same fit, with a count of 0 for the rows of a mask."""
    ops, (design, response), labels = fit._ops, fit._factor, fit._labels
    with ops.scope():
        X, y, counts = (
            design.columns[:, labels.intercept :],
            response.values,
            weigh(ops.real(~rows), fit.counts),
        )
    return fit_arrays(
        X,
        y,
        weights=fit.weights,
        counts=counts,
        intercept=labels.intercept,
        backend=None,
        dtype=None,
        labels=labels,
    )


def line_at_means(fit: Fit, column: int, means: Array, x: Array) -> Array:
    """The fitted mean at each x of one column, with the others held at `means`."""
    coef = fit._factor.response.coef
    return means @ coef + (x - means[column]) * coef[column]


def spread_trend(fit: Fit) -> Fit:
    """The regression of √|r| on the fitted values: the line of a scale-location plot.

    With one degree of freedom, it sees a variance that grows with the mean where Breusch-Pagan's
    test on many predictors does not.
    """
    ops, xp, r = fit._ops, fit._ops.xp, influence(fit).standardized
    with ops.scope():
        known = ~xp.isnan(r)
        if not bool(xp.any(known)):
            raise ValueError("the fit has no standardized residuals")
        x, y = (xp.where(known, values, 0.0) for values in (fit.fitted, xp.sqrt(abs(r))))
        counts = weigh(ops.real(known), fit.counts)
    return fit_arrays(x, y, weights=None, counts=counts, intercept=True, backend=None, dtype=None)


def standardized_coef(fit: Fit, coef: Array) -> Array:
    """Coefficients of the columns scaled to a root mean square of 1, about any intercept."""
    ops, intercept = fit._ops, fit._labels.intercept
    with ops.scope():
        spread = ops.run(_lengths, data_of(fit)) / ops.xp.sqrt(fit._factor.design.total)
        return coef * ops.xp.concat([ops.full(int(intercept), 1.0), spread])


def _lengths(ops: Ops, data: Data) -> Array:
    return data.sets(ops).root().scale[0, :-1]
