"""Standard errors that allow for an uneven variance, for groups, or for serial correlation."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of
from regx._backend.options import listing, within_memory
from regx._backend.tree import static
from regx._display import Description
from regx._inference.covariance import FitParts
from regx._inference.directions import to_unit_length
from regx._inference.errors import Errors, RobustKind, errors_of
from regx._inference.estimates import cautions, estimates_table, intervals, narrowed
from regx._inference.wald import spread_of
from regx._linalg.factor import Factor
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.result import WithCoefficients
from regx._model.statistics import ratio
from regx._resampling.groups import noting_groups


class Robust(WithCoefficients):
    """A fit's coefficients, with a sandwich estimate of their covariance. `robust` makes it.

    A row of leverage 1 shows nothing of its variance, and nor does a group that has a coefficient
    of its own. The coefficients that depend on one have a standard error of NaN.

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
    df_resid : int, or array of shape (coefficients,)
        The degrees of freedom of the tests: n − p, or with G groups G − 1. For "cr2", and for "hac"
        with its own choice of lags, each coefficient has its own.
    kind : str
        As for `robust`.
    n_groups, lags : int or None
        For the kinds that have them.
    """

    _FIELDS: ClassVar = (
        *("kind", "names", "coef", "stderr", "t_values", "p_values", "cov"),
        *("df_resid", "n_groups", "lags"),
    )

    coef: Array
    cov: Array
    stderr: Array
    t_values: Array
    _exposed: Array  #: The coefficients that depend on one row, or one group, alone
    _alone: Array | None  #: Those rows
    df_resid: Array
    _perfect: Array
    kind: RobustKind = static()
    _labels: Labels = static()
    _dependence: Errors | None = None  #: for groups or lags
    _widening: Array | None = None
    _signature: Array | None = None  #: of the fit's residuals, in their order
    _figures: Array | None = None  #: the fit's n, R², adjusted R² and s, for `compare`

    @property
    def _ops(self) -> Ops:
        return ops_of(self.coef)

    @property
    def _errors(self) -> Errors:
        return self._dependence or Errors(self.kind)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, intercept first."""
        return self._labels.names

    @property
    def n_groups(self) -> int | None:
        """For clustered errors."""
        return self._errors.n_groups or None

    @property
    def lags(self) -> Array | None:
        """For HAC errors."""
        return self._errors.lags

    @derived
    def p_values(self) -> Array:
        """Two-sided, from Student's t on `df_resid` degrees of freedom."""
        t = narrowed(self.t_values, self._widening)
        return distributions.t_two_sided(self._ops, t, self.df_resid)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the coefficients: the values that their tests would not reject.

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
        return intervals(self._ops, self.coef, self.stderr, self.df_resid, self._widening, level)

    def _notes(self) -> list[str]:
        notes, names = [], np.array(self.names)
        if (aliased := np.isnan(self.coef)).any():
            notes.append(f"Aliased, as combinations of earlier columns: {listing(names[aliased])}.")
        if np.all(self.df_resid == 0):
            return [*notes, "There are as many coefficients as rows, so there are no errors."]
        if self._perfect:
            notes.append("The fit is perfect to within rounding, so all tests are undefined.")
        if self._exposed.any():
            cause = (
                "A part of the fit rests on a single group"
                if self._alone is None
                else f"The leverage of {self._labels.name_rows(self._alone)} is 1"
            )
            notes.append(
                f"{cause}, which hides the variance there. So these standard errors are "
                f"undefined: {listing(names[self._exposed])}."
            )
        if not self._perfect and (exact := (self.stderr == 0) & ~self._exposed).any():
            notes.append(
                f"Every row that bears on {listing(names[exact])} is fitted exactly, "
                "so there is no test."
            )
        return notes + cautions(self._errors, self._widening)

    def _in_place_of(self, usual: Description) -> Description:
        """A fit's description, with these tests for those that assume the usual errors."""
        own, figures = self._description(), (usual.figures or {}).items()
        return replace(
            usual,
            legend=own.legend,
            table=own.table,
            figures={name: v for name, v in figures if name != "p" and not name.startswith("F(")},
            notes=list(dict.fromkeys([*usual.notes, *own.notes])),
        )

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._FIELDS[2:6]}
        table = estimates_table("term", self.names, columns, self.conf_int(), self.df_resid)
        title = f"{self._labels.formula or 'Least squares'}: robust standard errors"
        return Description(title, table, notes=self.notes, legend=self._errors.legend)


def robust(
    fit: Fit, kind: RobustKind | None = None, *, groups: Any = None, lags: int | None = None
) -> Robust:
    """Standard errors and tests for errors that vary in size, come in groups, or run in series.

    The covariance is (XᵀX)⁻¹XᵀΩX(XᵀX)⁻¹, where Ω holds products of the residuals e: each with
    itself, with the others of its group, or with its neighbours. Pass the result as `errors` to
    `anova`, `hypothesis` or `means`.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    kind : {"hc0", "hc1", "hc2", "hc3", "cr1", "cr2", "cr3", "hac"}, optional
        By default "hc3"; with `groups`, "cr3"; and with `lags`, "hac". With h the leverage, the
        first four take each row's variance as e², e²n/(n − p), e²/(1 − h) and e²/(1 − h)². "cr1" to
        "cr3" are their like for groups, and "cr3" leaves each group out in turn. "hac" is Newey and
        West's, on the rows in their order, times n/(n − p).
    groups : array of shape (n,) or str, optional
        Labels, or a column of them. Errors with the same label may be correlated in any way.
    lags : int, optional
        How many neighbours "hac" reaches. By default Newey and West's rule chooses, and the tests
        and intervals are widened for the correlation that so few lags miss.

    Returns
    -------
    Robust

    References
    ----------
    MacKinnon and White (1985), "Some heteroskedasticity-consistent covariance matrix estimators
    with improved finite sample properties", *Journal of Econometrics* 29.

    Bell and McCaffrey (2002), "Bias reduction in standard errors for linear regression with
    multi-stage samples", *Survey Methodology* 28.

    Newey and West (1994), "Automatic lag selection in covariance matrix estimation", *Review of
    Economic Studies* 61.

    Examples
    --------
    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1, 3, 2, 6, 4, 7])
    >>> regx.robust(fit).stderr.round(3)
    array([0.851, 0.267])
    >>> int(regx.robust(fit, groups=list("aabbcc")).df_resid)
    2
    """
    ops, size = require_fit(fit)._in_memory()._ops, len(fit.names)
    errors = errors_of(fit, kind, groups, lags)
    within_memory("the covariance matrix", size * size * ops.bits // 2, ops.memory())
    parts = errors.parts_of(fit)
    assert errors.kind is not None
    return Robust(
        fit.status,
        coef=fit.coef,
        **ops.run(_of_coefficients, parts, errors),
        _alone=parts.deletion and parts.deletion.alone,
        _perfect=fit._factor.response.perfect,
        kind=errors.kind,
        _labels=noting_groups(fit, groups),
        _dependence=None if errors.kind.startswith("hc") else errors,
    )


def errors_given(fit: Fit, errors: Any, groups: Any) -> Errors:
    """From the options `errors` and `groups` of a test."""
    if errors is None:
        return Errors() if groups is None else errors_of(fit._in_memory(), None, groups, None)
    if groups is not None:
        raise ValueError("give errors or groups, not both: errors=robust(fit, groups=…) has them")
    if not isinstance(errors, Robust):
        example = repr(errors) if isinstance(errors, str) else '"hc3"'
        raise TypeError(f"errors must be a result of robust, as in errors=robust(fit, {example})")
    ops, is_own = fit._ops, errors.names == fit.names
    if is_own and not ops.is_traced():
        own, given = ops.to_host(fit.coef), errors._single().coef
        is_own = errors._ops.name == ops.name and np.array_equal(own, given, equal_nan=True)
    if is_own and not ops.is_traced() and errors._signature is not None:
        # The same rows in another order have the same coefficients, but other groups.
        apart = float(ops.run(_signature, fit._factor)) - float(errors._signature)
        is_own = not abs(apart) > 100 * ops.eps**0.5
    if not is_own:
        raise ValueError("errors is of another fit: make it from this one, with robust(fit, …)")
    return errors._errors


def _signature(ops: Ops, factor: Factor) -> Array:
    residuals = to_unit_length(ops, ops.constant(factor.response.residuals))[0]
    return residuals @ ops.real(ops.arange(residuals.shape[0]) % 101)


def _of_coefficients(ops: Ops, fit: FitParts, errors: Errors) -> dict[str, Any]:
    xp, (design, response), covariance = ops.xp, fit.factor, errors.covariance(ops, fit)
    aliased, summary = design.span.aliased, fit.summary
    directions, lengths = to_unit_length(ops, xp.where(aliased[:, None], 0.0, design.transform))
    inner = covariance.of(directions[None, ...])[0, ...]
    exposed = covariance.is_hidden(directions[None, ...])[0, :]
    lost, scale = aliased | exposed | (summary.df_resid == 0), fit.unit(ops) * lengths
    stderr = xp.where(lost, xp.nan, spread_of(ops, xp.linalg.diagonal(inner)) * scale)
    df, widening = covariance.reference(directions[:, None, :]) or (covariance.df, None)
    return {
        "cov": xp.where(lost | lost[:, None], xp.nan, inner * scale * scale[:, None]),
        "stderr": stderr,
        "t_values": ratio(ops, response.coef, xp.where(response.perfect, 0.0, stderr)),
        "_signature": _signature(ops, fit.factor),
        "_figures": xp.stack([ops.real(summary.n), summary.r2, summary.r2_adj, summary.sigma]),
        **{"_exposed": exposed, "df_resid": df, "_widening": widening},
    }
