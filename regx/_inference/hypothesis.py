"""Tests of linear statements about the coefficients."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, static
from regx._backend.choice import move, to_host
from regx._display import PAPER_DIGITS, Description
from regx._inference.covariance import FitParts, Reference
from regx._inference.directions import in_basis, to_unit_length
from regx._inference.errors import Errors
from regx._inference.estimates import Estimates, f_p_values, fields_of, reasons
from regx._inference.robust import Robust, errors_given
from regx._inference.statements import spelled, statements_in
from regx._inference.wald import Obstacle, jointly, singly
from regx._linalg.limits import LIMITS
from regx._model.fit import Fit, require_fit
from regx._model.inputs import as_array
from regx._model.result import Status, blank, flag

# Statements whose directions are within this many units in the last place say the same.
_SAME_UNITS = 1000


class Hypothesis(Estimates):
    """Statements about the coefficients, tested singly and together. `hypothesis` makes it.

    Attributes
    ----------
    statements : tuple of str
        Each sets a combination of the coefficients equal to a number.
    estimate, stderr : arrays of shape (statements,)
        Of each combination. NaN where it is not estimable.
    rhs : array of shape (statements,)
        The numbers.
    t_values, p_values : arrays of shape (statements,)
        (estimate − rhs)/stderr, and its two-sided p-value, with no allowance for the others.
    df_resid : int, or array of shape (statements,)
        The degrees of freedom of those tests, as in `Robust`.
    f_statistic, p_value : float
        Wald's test that all the statements hold.
    df, df_joint : int and float
        Its degrees of freedom: the number of independent statements, and those of the errors.
    errors : str
        Their kind, in words.
    """

    _FIELDS: ClassVar = (
        *("statements", "estimate", "stderr", "t_values", "p_values", "rhs", "df_resid"),
        *("f_statistic", "df", "df_joint", "p_value", "errors"),
    )

    rhs: Array
    f_statistic: Array
    df: Array
    df_joint: Array
    _joint_widening: Array
    _joint_obstacle: Array
    statements: tuple[str, ...] = static()

    @property
    def _null(self) -> Array:
        return self.rhs

    @derived
    def p_value(self) -> Array:
        """Of the joint test."""
        reference = Reference(self.df_joint, self._joint_widening)
        return f_p_values(self._ops, self.f_statistic, self.df, reference)

    def _notes(self) -> list[str]:
        notes = self._reasons(self.statements)
        if self._obstacle.any():
            return [*notes, "So there is no joint test."]
        if not self._perfect:
            is_short = np.isnan(self.df_joint) * Obstacle.SINGULAR
            notes += reasons(["all"], self._joint_obstacle or is_short, self._errors, False)
        if self.df < len(self.statements):
            notes.append("Some statements follow from the others, and count once.")
        return notes

    def _describe(self) -> Description:
        table = self._table("hypothesis", self.statements, *self._FIELDS[1:5])
        figures = {f"F({self.df}, {self.df_joint:.6g})": self.f_statistic, "p": self.p_value}
        return Description(
            "Linear hypothesis", table, figures, self.notes, (), PAPER_DIGITS, self._errors.legend
        )


def hypothesis(
    fit: Fit,
    statements: Any,
    rhs: Any = None,
    *,
    errors: Robust | None = None,
    groups: Any = None,
) -> Hypothesis:
    """Estimate combinations Lb of the coefficients, and test that Lb = r.

    With V their covariance and q their rank, F = (Lb − r)ᵀV⁻¹(Lb − r)/q.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    statements : str, list of str, or array of shape (statements, coefficients)
        Such as "a = b, c = 0" or "(a + b)/2 = 1", in the names of `fit.names`. A side alone is set
        to 0, and a term's name stands for each of its coefficients. Or the matrix L.
    rhs : array of shape (statements,), optional
        For a matrix: r, which is 0 by default.
    errors : Robust, optional
        A result of `robust` on this fit, whose kind of errors to use.
    groups : array of shape (n,) or str, optional
        Short for `errors=robust(fit, groups=groups)`.

    Returns
    -------
    Hypothesis

    References
    ----------
    Seber and Lee (2003), *Linear Regression Analysis*, second edition, chapter 4.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> round(float(regx.hypothesis(fit, "x3 = 1, x5 = 0").p_value), 4)
    0.0242
    """
    ops, chosen = require_fit(fit)._ops, errors_given(fit, errors, groups)
    is_list = isinstance(statements, list | tuple) and all(isinstance(s, str) for s in statements)
    if is_list or isinstance(statements, str):
        if rhs is not None:
            raise ValueError('rhs is for a matrix: write the number in, as in "a = 1"')
        found = statements_in(", ".join(statements) if is_list else statements, fit._labels)
        texts, matrix, rhs = zip(*found, strict=True)
        matrix, rhs = _checked(fit, np.array(matrix), np.array(rhs))
    else:
        matrix, rhs = _checked(fit, statements, rhs)
        texts = tuple(f"row {place + 1}" for place in range(matrix.shape[0]))
        if not ops.is_traced():
            pairs = zip(to_host(matrix), to_host(rhs), strict=True)
            texts = tuple(spelled(*pair, fit.names) for pair in pairs)
    arrays = fit.status, chosen.parts_of(fit), chosen, matrix, rhs
    values = ops.run(_test, *arrays, intercept=fit._labels.intercept)
    if not ops.is_traced() and int(values["status"]):
        raise ValueError(
            "the statements contradict each other, or hold a number that is not finite"
        )
    return Hypothesis(**values, rhs=rhs, _errors=chosen, statements=texts)


def _checked(fit: Fit, matrix: Any, rhs: Any) -> tuple[Array, Array]:
    ops, width = fit._ops, len(fit.names)
    with ops.scope():
        given = move(ops, as_array("statements", matrix))
        matrix = given[None, :] if given.ndim == 1 else given
        if matrix.ndim != 2 or matrix.shape[1] != width or not matrix.shape[0]:
            raise ValueError(
                f"the matrix has shape {tuple(given.shape)}; it must have a column for each of the "
                f"{width:,} coefficients" + ", the intercept first" * fit._labels.intercept
            )
        rhs = move(ops, as_array("rhs", 0.0 if rhs is None else rhs))
        if tuple(rhs.shape) not in ((), (count := matrix.shape[0],)):
            raise ValueError(f"rhs has shape {tuple(rhs.shape)}; it must be ({count},)")
        return matrix, rhs + ops.full(count, 0.0)


def _test(
    ops: Ops,
    status: Array,
    fit: FitParts,
    errors: Errors,
    matrix: Array,
    rhs: Array,
    *,
    intercept: bool,
) -> dict[str, Any]:
    xp, covariance = ops.xp, errors.covariance(ops, fit)
    each = singly(ops, fit, covariance, matrix, intercept=intercept)
    is_known = xp.all(each.obstacle != Obstacle.NOT_ESTIMABLE.value)
    rows = in_basis(ops, fit.factor.design, matrix, intercept=intercept)
    rows, lengths = to_unit_length(ops, rows)
    lengths = xp.where(lengths > 0, lengths, 1.0)

    # Any mixture of the statements has the same F. An orthonormal one drops those that repeat.
    left, values, _ = ops.svd(ops.constant(rows))
    kept = values > _SAME_UNITS * ops.eps * values[0]
    mixture = left.T * xp.where(kept, 1 / xp.where(kept, values, 1.0), 0.0)[:, None]
    apart = mixture @ ((matrix @ fit.factor.response.coef - rhs) / lengths)
    joint = jointly(ops, fit, covariance, (mixture @ rows)[None, ...], apart[None, :], 0)

    wanted = to_unit_length(ops, ops.constant(rhs / lengths))[0]
    unreached = wanted - left @ (ops.real(kept) * (wanted @ left))
    is_bad = is_known & xp.any(abs(unreached) > LIMITS[ops.bits].outside)
    is_bad = is_bad | ~xp.all(xp.isfinite(matrix)) | ~xp.all(xp.isfinite(rhs))
    status = status | flag(ops, Status.BAD_PARAMETER, is_bad)
    return fields_of(each, fit, covariance) | {
        "status": status,
        "f_statistic": xp.where(is_known, joint.f_statistic[0], xp.nan) + blank(ops, status),
        **{"df": joint.df[0], "df_joint": joint.reference.df[0]},
        **{"_joint_widening": joint.reference.widening[0], "_joint_obstacle": joint.obstacle[0]},
    }
