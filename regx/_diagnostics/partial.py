"""One column's part in a fit, and how single rows change it."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._diagnostics.influence import influence
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._model.fitting import fit_arrays
from regx._model.sample import own_root


class Partial(NamedTuple):
    added_x: Array  # the column's residuals on the other columns
    added_y: Array  # the response's
    deleted_coef: Array  # the column's coefficient without each row


def partial(fit: Fit, column: int) -> Partial:
    """Closed forms for a column that is not aliased."""
    return fit.ops.run(_partial, fit.factor, fit.weights, fit.deletion, column=column)


def _partial(
    ops: Ops, factor: Factor, weights: Array | None, deletion: Deletion, *, column: int
) -> Partial:
    xp, norm, coef = ops.xp, factor.norms[column], -factor.transform[column, -1]
    # In units of the column's norm, so that no scale makes the squares overflow.
    direction = factor.transform[column, :-1] * norm
    along = factor.basis[:, :-1] @ direction
    x = along * (norm / xp.vecdot(direction, direction))
    deleted = coef - along / norm * weigh(deletion.residual, weights)
    return Partial(x, factor.residuals + coef * x, xp.where(deletion.alone, xp.nan, deleted))


def without_rows(fit: Fit, rows: Array) -> Fit:
    """The same fit, with a count of 0 for the rows of a mask."""
    ops, data, labels = fit.ops, fit.factor.data, fit.labels
    with ops.scope():
        X, y, counts = (
            data[:, labels.intercept : -1],
            data[:, -1],
            weigh(ops.real(~rows), fit.counts),
        )
    given = {"weights": fit.weights, "counts": counts, "intercept": labels.intercept}
    return fit_arrays(X, y, **given, backend=None, dtype=None, labels=labels)


def line_at_means(fit: Fit, column: int, means: Array, x: Array) -> Array:
    """The fitted mean at each x of one column, with the others held at `means`."""
    coef = -fit.factor.transform[:-1, -1]
    return means @ coef + (x - means[column]) * coef[column]


def spread_trend(fit: Fit) -> Fit:
    """The regression of √|r| on the fitted values: the line of a scale-location plot.

    With one degree of freedom, it sees a variance that grows with the mean where Breusch-Pagan's
    test on many predictors does not.
    """
    ops, xp, r = fit.ops, fit.ops.xp, influence(fit).standardized
    with ops.scope():
        known = ~xp.isnan(r)
        if not bool(xp.any(known)):
            raise ValueError("the fit has no standardized residuals")
        x, y = (xp.where(known, values, 0.0) for values in (fit.fitted, xp.sqrt(abs(r))))
        counts = weigh(ops.real(known), fit.counts)
    return fit_arrays(x, y, weights=None, counts=counts, intercept=True, backend=None, dtype=None)


def standardized_coef(fit: Fit, coef: Array) -> Array:
    """Coefficients of the columns scaled to a root mean square of 1, about any intercept."""
    xp, root = (
        fit.ops.xp,
        fit.ops.run(own_root, fit.factor, fit.counts, intercept=fit.labels.intercept),
    )
    with fit.ops.scope():
        spread = root.scale[0, :-1] / xp.sqrt(fit.factor.total)
        return coef * xp.concat([fit.ops.full(int(fit.labels.intercept), 1.0), spread])
