"""How much each row moves the fit, in closed form from the hat matrix's diagonal."""

from collections.abc import Callable
from functools import partial, singledispatch
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.choice import is_array, library, move, to_host
from regx._backend.options import within_memory
from regx._backend.tree import static
from regx._display import Description, Table
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.result import Result
from regx._model.statistics import Summary, root

# The measures keep about this many arrays in use at once, which should all stay in cache.
_CHAIN_ARRAYS = 8


class Influence(Result):
    """How much each row moves the fit. `influence` makes it.

    e is the residual, p the rank, and s₍ᵢ₎ the fit's s without row i. A measure is NaN where it is
    undefined, as at a leverage of 1, and `notes` says why.

    Attributes
    ----------
    leverage : array of shape (n,)
        h, the diagonal of the hat matrix.
    standardized : array of shape (n,)
        r = e/(s√(1 − h)).
    studentized : array of shape (n,)
        t = e/(s₍ᵢ₎√(1 − h)).
    loo_residuals : array of shape (n,)
        e/(1 − h), the error of the fit without the row.
    cooks_distance : array of shape (n,)
        r²h/(p(1 − h)).
    dffits : array of shape (n,)
        t√(h/(1 − h)).
    covratio : array of shape (n,)
        (s₍ᵢ₎/s)²ᵖ/(1 − h).
    used : array of shape (n,)
        False for a row of weight or count 0.
    """

    _MEASURES: ClassVar = (
        *("leverage", "standardized", "studentized", "loo_residuals"),
        *("cooks_distance", "dffits", "covratio"),
    )
    _FIELDS: ClassVar[tuple[str, ...]] = _MEASURES

    leverage: Array
    standardized: Array
    studentized: Array
    loo_residuals: Array
    cooks_distance: Array
    dffits: Array
    covratio: Array
    used: Array
    _labels: Labels = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.leverage)

    def _notes(self) -> list[str]:
        notes = []
        alone = np.isnan(self.loo_residuals) & self.used
        if not self.used.all():
            notes.append(
                f"Not in the fit, for a weight or count of 0: {self._labels.name_rows(~self.used)}."
            )
        if alone.any():
            rows = self._labels.name_rows(alone)
            notes.append(
                f"The leverage of {rows} is 1 to within rounding, so r, t and Cook are NaN."
            )
        if (others := self.used & ~alone).any():
            if np.isnan(self.standardized[others]).all():
                notes.append(
                    "The fit is perfect to within rounding, so r, t and Cook are undefined."
                )
            elif np.isnan(self.studentized[others]).all():
                notes.append("With one residual degree of freedom, t and DFFITS are undefined.")
        return notes

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._MEASURES}
        table = Table("row", self._labels.of_rows(len(self.leverage)), columns)
        return Description("Influence of each row", table, notes=self.notes)


def influence(fit: Fit) -> Influence:
    """Leverage, scaled residuals, Cook's distance, DFFITS and COVRATIO for every row.

    Nothing is refitted. With weights, all but `loo_residuals` are those of the rows scaled by √w.
    With counts, they are those of one copy of the row.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.

    Returns
    -------
    Influence
        Its attributes give the formulas.

    References
    ----------
    Cook (1977), "Detection of influential observation in linear regression", *Technometrics* 19.

    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 2.

    Examples
    --------
    >>> regx.influence(regx.fit([1, 2, 3, 10], [1, 3, 2, 9])).leverage.round(2)
    array([0.43, 0.33, 0.27, 0.97])
    """
    return influence_of(require_fit(fit))


@singledispatch
def influence_of(fit: Fit) -> Influence:
    measures, used = fit._ops.run(
        _measures, fit._factor, fit.residuals, fit.weights, fit._deletion, fit._summary
    )
    return Influence(fit.status, **measures._asdict(), used=used, _labels=fit._labels)


def dfbetas(fit: Fit) -> Array:
    """How far deleting each row moves each coefficient, in standard errors.

    For row i and coefficient j it is (bⱼ − bⱼ₍ᵢ₎)/(s₍ᵢ₎√((XᵀWX)⁻¹ⱼⱼ)), where ₍ᵢ₎ marks the fit
    without the row. Nothing is refitted.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.

    Returns
    -------
    array of shape (n, coefficients)
        NaN for an aliased column, for a row of leverage 1 or weight 0, and where the fit is perfect
        or has fewer than two residual degrees of freedom.

    References
    ----------
    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 2.

    Examples
    --------
    >>> regx.dfbetas(regx.fit([1, 2, 3, 10], [1, 3, 2, 9]))[3].round(2)
    array([-0.75,  2.08])
    """
    ops = require_fit(fit)._in_memory()._ops
    return ops.run(_dfbetas, fit._factor, fit.weights, fit._deletion, fit._summary)


def hat_matrix(fit: Fit, rows: Any = None) -> Array:
    """Rows of H = X(XᵀX)⁻¹Xᵀ, which turns the response into the fitted values.

    With weights it is the symmetric H of the rows scaled by √w, whose diagonal is the leverage.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    rows : array of int, mask or slice, optional
        The positions of the rows wanted. By default all, which takes n² numbers.

    Returns
    -------
    array of shape (rows, n)

    References
    ----------
    Hoaglin and Welsch (1978), "The hat matrix in regression and ANOVA", *The American
    Statistician* 32.

    Examples
    --------
    >>> regx.hat_matrix(regx.fit([1, 2, 3, 4], [1, 3, 2, 9]), [0]).round(2)
    array([[ 0.7,  0.4,  0.1, -0.2]])
    """
    ops, count = require_fit(fit)._in_memory()._ops, fit._factor.design.columns.shape[0]
    positions = is_array(rows) and library(rows) == ops.name and "int" in str(rows.dtype)
    if not (positions and ops.is_traced()):
        try:
            wanted = slice(None) if rows is None else rows
            rows = np.arange(count)[wanted if isinstance(wanted, slice) else to_host(wanted)]
        except IndexError as error:
            raise ValueError(
                f"rows must be positions or a mask of the {count:,} rows: {error}"
            ) from None
    rows = rows.reshape(-1)
    within_memory(
        f"{len(rows):,} rows of the hat matrix (ask for fewer with rows=)",
        len(rows) * count * ops.bits // 4,
        ops.memory(),
    )
    with ops.scope():
        return ops.run(_hat_rows, fit._factor, fit.weights, move(ops, rows, ops.integer))


def _used(ops: Ops, factor: Factor) -> Array:
    if factor.design.weights is None:
        return ops.full(factor.design.columns.shape[0], True, ops.xp.bool)
    return factor.design.weights > 0


def _as_it_is(mask: Array, values: Array, other: float) -> Array:
    return values


class _Measures(NamedTuple):
    leverage: Array
    standardized: Array
    studentized: Array
    loo_residuals: Array
    cooks_distance: Array
    dffits: Array
    covratio: Array


def _measures(
    ops: Ops,
    factor: Factor,
    residuals: Array,
    weights: Array | None,
    deletion: Deletion,
    summary: Summary,
) -> tuple[_Measures, Array]:
    xp, p, used = ops.xp, ops.real(summary.rank), _used(ops, factor)
    # An undefined value is computed from stand-ins and blanked last, to keep gradients clean.
    noisy, spare = (summary.sigma > 0) & ~factor.response.perfect, summary.df_resid > 1
    s = xp.where(noisy, summary.sigma, 1.0)
    df = xp.where(spare, ops.real(summary.df_resid) - 1, 1.0)

    def kernel(
        _: Array | None, used: Array, w: Array | None, e: Array, own: Deletion
    ) -> tuple[_Measures, None]:
        h, remainder, deleted, alone = own.leverage, own.remainder, own.residual, own.alone
        has_r = used & ~alone & noisy
        has_t = has_r & spare

        def measures(where: Callable[[Array, Array, float], Array]) -> _Measures:
            s_deleted = xp.sqrt(where(has_t, own.rss / df, 1.0))
            scaled = deleted * xp.sqrt(remainder) * (1 if w is None else root(ops, w))
            r, t, odds = scaled / s, scaled / s_deleted, h / remainder
            power = xp.exp(xp.log(where(has_t, s_deleted / s, 1.0)) * (2 * p))
            return _Measures(
                leverage=ops.spoiled_by(factor.response.rss, h),
                standardized=where(has_r, r, xp.nan),
                studentized=where(has_t, t, xp.nan),
                loo_residuals=where(~alone & ~xp.isnan(e), deleted, xp.nan),
                cooks_distance=where(has_r, r * r * (odds / p), xp.nan),
                dffits=where(
                    has_t, where(h > 0, t, 0.0) * xp.sqrt(where(h > 0, odds, 1.0)), xp.nan
                ),
                covratio=where(has_t, power / remainder, xp.nan),
            )

        undefined = ~xp.all(has_t & (h > 0))
        return ops.rarely(
            undefined, partial(measures, xp.where), partial(measures, _as_it_is)
        ), None

    size = ops.chain_cells // _CHAIN_ARRAYS
    measures, _ = ops.blocks(kernel, None, used, weights, residuals, deletion, size=size)
    return measures, used


def _dfbetas(
    ops: Ops, factor: Factor, weights: Array | None, deletion: Deletion, summary: Summary
) -> Array:
    xp, aliased = ops.xp, factor.design.span.aliased
    to_coef = factor.design.transform * factor.design.norms[:, None]
    to_coef = to_coef / xp.sqrt(xp.where(aliased, 1.0, xp.vecdot(to_coef, to_coef)))[:, None]
    df = ops.real(summary.df_resid) - 1
    defined = _used(ops, factor) & ~deletion.alone & ~factor.response.perfect & (df > 0)
    s_deleted = root(ops, xp.where(defined, deletion.rss / xp.where(df > 0, df, 1.0), 1.0))
    pull = weigh(deletion.residual, weights) / s_deleted
    change = (factor.design.basis @ to_coef.T) * pull[:, None]
    return xp.where(defined[:, None] & ~aliased, change, xp.nan)


def _hat_rows(ops: Ops, factor: Factor, weights: Array | None, rows: Array) -> Array:
    basis = ops.spoiled_by(factor.response.rss, factor.design.basis)
    if factor.design.weights is not None:
        basis = weigh(basis, root(ops, weigh(ops.real(factor.design.weights > 0), weights)))
    return ops.xp.take(basis, rows, axis=0) @ basis.T
