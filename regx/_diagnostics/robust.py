"""Standard errors that do not assume a constant variance."""

from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of
from regx._backend.options import choose, listing, within_memory
from regx._backend.tree import static
from regx._display import Description, Table
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.prediction import t_intervals
from regx._model.result import Result
from regx._model.statistics import Summary, ratio, root

RobustKind = Literal["hc0", "hc1", "hc2", "hc3"]
# A row's error is its deleted residual, e/(1 − h), times 1 − h to this power.
_POWERS = {"hc0": 1, "hc1": 1, "hc2": 0.5, "hc3": 0}
# A standard error of up to this many units in the last place of the usual one is rounding alone.
_ROUNDING_UNITS = 4


class Robust(Result):
    """A fit's coefficients, with a sandwich estimate of their covariance. `robust` makes it.

    A row of leverage 1 shows nothing of its variance, so the coefficients that depend on it have a
    standard error of NaN.

    Attributes
    ----------
    names : tuple of str
        The coefficients' names, intercept first.
    coef : array of shape (coefficients,)
        The fit's own.
    cov : array of shape (coefficients, coefficients)
        The sandwich estimate.
    stderr, t_values, p_values : arrays of shape (coefficients,)
        The roots of its diagonal, `coef` over them, and two-sided p-values from Student's t.
    df_resid : int
        n − p, the degrees of freedom of the tests.
    kind : {"hc0", "hc1", "hc2", "hc3"}
        How each row's variance was estimated.
    """

    _FIELDS: ClassVar = ("kind", "names", "coef", "stderr", "t_values", "p_values", "cov")

    coef: Array
    cov: Array
    stderr: Array
    t_values: Array
    _exposed: Array  #: The coefficients that depend on a row of leverage 1
    _alone: Array  #: Those rows
    df_resid: Array
    _perfect: Array
    kind: RobustKind = static()
    _labels: Labels = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.coef)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, intercept first."""
        return self._labels.names

    @derived
    def p_values(self) -> Array:
        """Two-sided, from Student's t with n − p degrees of freedom."""
        return distributions.t_two_sided(self._ops, self.t_values, self.df_resid)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the coefficients: b ± t·stderr, on n − p degrees of freedom.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        array of shape (coefficients, 2)
            The lower and upper ends.

        Examples
        --------
        >>> regx.robust(regx.fit([1, 2, 3, 4, 5], [1, 3, 2, 6, 4]), "hc0").conf_int()[1].round(2)
        array([-0.04,  1.84])
        """
        return t_intervals(self._ops, self.coef, self.stderr, self.df_resid, level)

    def _notes(self) -> list[str]:
        notes, names = [], np.array(self.names)
        if (aliased := np.isnan(self.coef)).any():
            notes.append(f"Aliased, as combinations of earlier columns: {listing(names[aliased])}.")
        if self.df_resid == 0:
            return [*notes, "There are as many coefficients as rows, so there are no errors."]
        if self._perfect:
            notes.append("The fit is perfect to within rounding, so all tests are undefined.")
        if self._exposed.any():
            notes.append(
                f"The leverage of {self._labels.name_rows(self._alone)} is 1, which hides the "
                f"variance there. So these standard errors are undefined: "
                f"{listing(names[self._exposed])}."
            )
        if not self._perfect and (exact := (self.stderr == 0) & ~self._exposed).any():
            notes.append(
                f"Every row that bears on {listing(names[exact])} is fitted exactly, "
                "so there is no test."
            )
        return notes

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._FIELDS[2:6]}
        title = f"{self._labels.formula or 'Least squares'}: {self.kind.upper()} standard errors"
        return Description(title, Table("term", self.names, columns, most=200), notes=self.notes)


def robust(fit: Fit, kind: RobustKind = "hc3") -> Robust:
    """Heteroscedasticity-consistent covariance, standard errors and tests.

    The covariance is (XᵀX)⁻¹XᵀΩX(XᵀX)⁻¹, where the diagonal Ω holds an estimate of each row's
    variance. With weights it is that of the rows scaled by √w.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    kind : {"hc0", "hc1", "hc2", "hc3"}, default "hc3"
        With e the residual and h the leverage, those estimates are e², e²n/(n − p), e²/(1 − h) and
        e²/(1 − h)². The last holds its level best where the rows are few.

    Returns
    -------
    Robust

    References
    ----------
    MacKinnon and White (1985), "Some heteroskedasticity-consistent covariance matrix estimators
    with improved finite sample properties", *Journal of Econometrics* 29.

    Examples
    --------
    >>> regx.robust(regx.fit([1, 2, 3, 4, 5], [1, 3, 2, 6, 4]), "hc0").stderr.round(3)
    array([0.692, 0.296])
    """
    ops, kind = require_fit(fit)._in_memory()._ops, choose("kind", kind, get_args(RobustKind))
    size = len(fit.names)
    within_memory("the covariance matrix", size * size * ops.bits // 2, ops.memory())
    found = ops.run(_sandwich, fit._factor, fit.weights, fit._deletion, fit._summary, kind=kind)
    return Robust(
        fit.status,
        coef=fit.coef,
        cov=found.cov,
        stderr=found.stderr,
        t_values=found.t_values,
        _exposed=found.exposed,
        _alone=fit._deletion.alone,
        df_resid=fit.df_resid,
        _perfect=fit._factor.response.perfect,
        kind=kind,
        _labels=fit._labels,
    )


class _Sandwich(NamedTuple):
    cov: Array
    stderr: Array
    t_values: Array
    exposed: Array


def _sandwich(
    ops: Ops,
    factor: Factor,
    weights: Array | None,
    deletion: Deletion,
    summary: Summary,
    *,
    kind: RobustKind,
) -> _Sandwich:
    xp, limits, aliased = ops.xp, LIMITS[ops.bits], factor.design.span.aliased
    # Each coefficient is a unit vector in the basis, so that no scale makes the squares overflow.
    norms = xp.where(aliased, 1.0, factor.design.norms)
    to_coef = factor.design.transform * norms[:, None]
    lengths = xp.sqrt(xp.where(aliased, 1.0, xp.vecdot(to_coef, to_coef)))
    to_coef = to_coef / lengths[:, None]
    unit = xp.where(summary.sigma > 0, summary.sigma, 1.0)

    # From the deleted residual, since e itself is mostly rounding where h is near 1.
    errors = deletion.residual * deletion.remainder ** _POWERS[kind] / unit
    if factor.design.weights is not None:
        errors = (
            errors
            * root(ops, factor.design.weights)
            * (1 if weights is None else root(ops, weights))
        )

    def gram(scales: Array, change: Array | None = None) -> Array:
        def kernel(own: Array | None, basis: Array, scales: Array) -> tuple[Any, Any]:
            rows = basis if change is None else basis @ change.T
            rows = weigh(rows, weigh(scales, own))
            return (), (ops.cross(rows, rows),)

        size = block_rows(ops, factor.design.basis, 2)
        return ops.blocks(kernel, None, factor.design.basis, scales, size=size)[1][0]

    meat = gram(errors)
    quick = to_coef @ meat @ to_coef.T
    # One huge error can swamp, in the basis, the variance of a coefficient that it does not touch.
    rounding = ops.eps * (abs(to_coef) @ xp.sqrt(xp.linalg.diagonal(ops.constant(meat)))) ** 2
    swamped = xp.any(rounding > limits.error * xp.linalg.diagonal(quick))
    inner = ops.rarely(swamped, lambda: gram(errors, to_coef), lambda: quick)
    inner = (inner + inner.T) / 2
    if kind == "hc1":
        inner = inner * ratio(ops, ops.real(summary.n), ops.real(summary.df_resid))

    def reached() -> Array:
        scales = xp.sqrt(weigh(ops.real(deletion.alone), ops.constant(factor.design.weights)))
        return xp.linalg.diagonal(gram(scales, to_coef)) > limits.outside**2

    exposed = ops.rarely(xp.any(deletion.alone), reached, lambda: xp.zeros_like(aliased))
    lost = aliased | (summary.df_resid == 0) | exposed
    # What is left where every row that counts is fitted exactly is rounding.
    variances = xp.linalg.diagonal(inner)
    variances = xp.where(variances <= (_ROUNDING_UNITS * ops.eps) ** 2, 0.0, variances)
    scale = unit * lengths / norms
    stderr = xp.where(lost, xp.nan, root(ops, variances) * scale)
    return _Sandwich(
        cov=xp.where(lost | lost[:, None], xp.nan, inner * scale * scale[:, None]),
        stderr=stderr,
        t_values=ratio(ops, factor.response.coef, xp.where(factor.response.perfect, 0.0, stderr)),
        exposed=exposed,
    )
