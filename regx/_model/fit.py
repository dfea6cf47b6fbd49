"""The fitted model."""

from collections.abc import Callable
from typing import Any, ClassVar, get_args

import numpy as np

from regx._backend import Array, Ops, derived, distributions, ops_of
from regx._backend.choice import move
from regx._backend.ops import Arrays
from regx._backend.options import choose, listing, share, within_memory
from regx._backend.record import part
from regx._backend.tree import static
from regx._display import PAPER_DIGITS, Description, table_of_estimates
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor, Response
from regx._model import statistics
from regx._model.kernel import fit_kernel
from regx._model.labels import Labels, Rows, Source
from regx._model.prediction import (
    FitPredictor,
    Interval,
    IntervalKind,
    new_design,
    new_weights,
    plus_offset,
    predict_rows,
    t_intervals,
    variance_of_means,
)
from regx._model.result import WithCoefficients


class Fit(WithCoefficients):
    """A least-squares fit. Make one with `regx.fit`.

    Its statistics are computed on first use. Sums of squares are weighted. The formulas are for a
    model with a constant; without one, TSS is uncentred, and n − 1 and p − 1 become n and p.

    Attributes
    ----------
    names : tuple of str
        The coefficients' names, intercept first.
    coef, aliased : arrays of shape (coefficients,)
        b, and which columns are combinations of earlier ones. Those have a coefficient of NaN.
    stderr, t_values, p_values : arrays of shape (coefficients,)
        Standard errors, b over them, and two-sided p-values from Student's t.
    cov : array of shape (coefficients, coefficients)
        s²(XᵀWX)⁻¹.
    fitted, residuals : arrays of shape (rows,)
        The fitted values, with any offset; and e, which is y minus them, unweighted.
    n, rank, df_resid : int
        The rows of positive weight, with their counts; p, intercept included; and n − p.
    tss, rss, mss : float
        The total and residual sums of squares, and TSS − RSS.
    sigma, r2, r2_adj : float
        s = √(RSS/(n − p)), 1 − RSS/TSS, and 1 − (1 − R²)(n − 1)/(n − p).
    f_statistic, f_pvalue : float
        (MSS/(p − 1))/s², and its p-value.
    press, q2 : float
        Σw(e/(1 − h))², with h the leverage; and 1 − PRESS/TSS.
    sdec, sdep : float
        √(RSS/n) and √(PRESS/n).
    loglik, aic, bic : float
        The normal log-likelihood, n ln(RSS/n) + 2p, and n ln(RSS/n) + p ln n, as R's `extractAIC`.
    formula : str or None
        None for a fit of arrays.
    rows, dropped : sequences
        The labels of the row arrays' entries, and of the rows left out for missing cells.
    weights, counts : arrays of shape (rows,), or None
        Those that were given.
    has_constant, has_offset : bool
        Whether the columns span a constant, and whether the formula has an offset.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = (
        *("formula", "names", "coef", "aliased", "stderr", "t_values", "p_values", "cov"),
        *("n", "rank", "df_resid", "tss", "rss", "mss", "sigma", "r2", "r2_adj"),
        *("f_statistic", "f_pvalue", "loglik", "aic", "bic", "press", "q2", "sdec", "sdep"),
        *("rows", "dropped", "fitted", "residuals"),
    )

    _factor: Factor
    weights: Array | None
    counts: Array | None
    has_constant: Array
    _labels: Labels = static()
    _source: Source | None = static()

    rss = part("_response", "The weighted sum of squared residuals.")
    n = part("_summary", "The number of rows of positive weight, with their counts.")
    rank = part("_summary", "p, the number of coefficients that are not aliased.")
    df_resid = part("_summary", "n − p.")
    tss = part("_summary", "The total sum of squares, about the mean if the model has a constant.")
    mss = part("_summary", "TSS − RSS.")
    sigma = part("_summary", "s = √(RSS/(n − p)).")
    r2 = part("_summary", "1 − RSS/TSS.")
    r2_adj = part("_summary", "1 − (1 − R²)(n − 1)/(n − p).")
    f_statistic = part("_summary", "(MSS/(p − 1))/s².")
    loglik = part("_summary", "The normal log-likelihood at its maximum.")
    aic = part("_summary", "n ln(RSS/n) + 2p, as R's extractAIC.")
    bic = part("_summary", "n ln(RSS/n) + p ln n.")
    sdec = part("_summary", "√(RSS/n).")
    stderr = part("_estimates", "The coefficients' standard errors.")
    t_values = part("_estimates", "The coefficients over their standard errors.")
    press = part("_press", "The sum of squared leave-one-out residuals.")
    q2 = part("_press", "1 − PRESS/TSS.")
    sdep = part("_press", "√(PRESS/n).")

    @property
    def _ops(self) -> Ops:
        return ops_of(self._factor.response.rss)

    @property
    def _predictor(self) -> FitPredictor:
        return FitPredictor(self._factor, self._labels.intercept)

    @property
    def _response(self) -> Response:
        return self._factor.response

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, intercept first."""
        return self._labels.names

    @property
    def formula(self) -> str | None:
        """The formula, or None for a fit of arrays."""
        return self._labels.formula

    @property
    def _length(self) -> int:
        """The length of the row arrays."""
        return int(self._factor.response.residuals.shape[-1])

    @property
    def rows(self) -> list[Any]:
        """The label of each entry of the row arrays."""
        return self._labels.of_rows(self._length).tolist()  # type: ignore[attr-defined,no-any-return]

    @property
    def dropped(self) -> tuple[Any, ...]:
        """The labels of the rows left out for missing cells."""
        return self._labels.rows.dropped if self._labels.rows else ()

    @property
    def has_offset(self) -> bool:
        """If so, the response in every sum of squares is y minus the offset."""
        return self._source is not None and self._source.offset is not None

    def _used_rows(self) -> Any:
        """A mask on the host of the rows of positive weight. None if that is all, or is traced."""
        weights, ops = self._factor.design.weights, self._ops
        return None if weights is None or ops.is_traced() else ops.to_host(weights) > 0

    def _with_offset(self, values: Array) -> Array:
        """Values for each row, from the scale of `_factor` to the response's own."""
        if self._source is None or self._source.offset is None:
            return values
        with self._ops.scope():
            return values + move(self._ops, self._source.offset)

    @property
    def aliased(self) -> Array:
        """Which columns are combinations of earlier ones."""
        return self._factor.design.span.aliased

    @derived
    def coef(self) -> Array:
        """The coefficients, intercept first. NaN where aliased."""
        return self._ops.run(statistics.coefficients, self._factor)

    @derived
    def cov(self) -> Array:
        """The coefficients' covariance matrix."""
        ops, size = self._ops, len(self.names)
        within_memory("the covariance matrix", size * size * ops.bits // 4, ops.memory())
        return ops.run(statistics.covariance, self._factor, self.sigma)

    @derived
    def p_values(self) -> Array:
        """Two-sided, from Student's t."""
        return distributions.t_two_sided(self._ops, self.t_values, self.df_resid)

    @derived
    def f_pvalue(self) -> Array:
        """The p-value of the F statistic."""
        df_model = self._summary.df_model
        return distributions.f_upper(self._ops, self.f_statistic, df_model, self.df_resid)

    @derived
    def residuals(self) -> Array:
        """y minus the fitted values, unweighted."""
        return self._ops.run(statistics.residuals, self._factor, intercept=self._labels.intercept)

    @derived
    def fitted(self) -> Array:
        """The fitted values, with any offset."""
        return self._with_offset(self._factor.response.values - self.residuals)

    @derived
    def _summary(self) -> statistics.Summary:
        parts = self._factor, self.weights, self.counts, self.has_constant
        return self._ops.run(statistics.summarise, *parts)

    @derived
    def _deletion(self) -> Deletion:
        return self._ops.run(statistics.delete_copies, self._factor, self.weights)

    @derived
    def _estimates(self) -> statistics.Estimates:
        return self._ops.run(statistics.estimates, self._factor, self.sigma)

    @derived
    def _press(self) -> statistics.Press:
        return self._ops.run(statistics.press, self._factor, self._deletion, self._summary)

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
        >>> regx.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9]).conf_int()[1].round(2)
        array([1.72, 2.2 ])
        """
        return t_intervals(self._ops, self.coef, self.stderr, self.df_resid, level)

    def predict(self, new: Any) -> Array:
        """The fitted mean of each new row.

        Parameters
        ----------
        new : array or table
            An array like X, one row of it, or a table, whose columns are matched by name.

        Returns
        -------
        array of shape (rows,)
            NaN for a table's row with a missing cell, or one that aliasing leaves not estimable.

        Examples
        --------
        >>> regx.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9]).predict([5, 6])
        array([10.9 , 12.86])
        """
        ops = require_fit(self)._ops
        design, _ = new_design(ops, new, self._labels, self._source)
        mean = ops.run(predict_rows, self._predictor, design)
        return plus_offset(ops, mean, self._source, new)

    def predict_interval(
        self, new: Any, kind: IntervalKind = "prediction", level: float = 0.95, weights: Any = None
    ) -> Interval:
        """Intervals for new responses, xb ± ts√(x(XᵀWX)⁻¹xᵀ + 1/w), or without 1/w for their means.

        Parameters
        ----------
        new : array or table
            As for `predict`.
        kind : {"prediction", "confidence"}, default "prediction"
            For the responses, or for their means.
        level : float, default 0.95
        weights : float, array of shape (rows,) or str, optional
            The new responses' precision weights w, or their column in `new`. They are 1 by default.

        Returns
        -------
        Interval

        Examples
        --------
        >>> regx.fit([1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9]).predict_interval([5]).upper.round(2)
        array([11.76])
        """
        ops = require_fit(self)._ops
        design, rows = new_design(ops, new, self._labels, self._source)
        return intervals(self, design, rows, new, kind, level, weights)

    # A fit whose rows are kept elsewhere does these block by block.

    def _add_up(self, function: Callable[["Fit"], Arrays]) -> Arrays:
        """The sums over the rows that `function` makes from a fit."""
        return function(self)

    def _each_row(self, function: Callable[["Fit"], Arrays]) -> Arrays:
        """The arrays by row that `function` makes from a fit."""
        return function(self)

    def _with_data(
        self,
        change: Callable[[Array, Array], tuple[Array, Array]],
        labels: Labels,
        source: Source | None,
    ) -> "Fit":
        """The fit, with the same weights, of what `change` makes of X, with no intercept, and y."""
        ops, (design, response) = self._ops, self._factor
        with ops.scope():
            own = design.columns[:, 1:] if self._labels.intercept else design.columns
            X, y = change(own, response.values)
        arrays = ops.run(fit_kernel, X, y, self.weights, self.counts, intercept=labels.intercept)
        if X is own and not ops.is_traced():  # One copy of the columns and their basis serves both.
            arrays = arrays._replace(factor=arrays.factor._replace(design=design))
        return Fit(*arrays, _labels=labels, _source=source)

    def _recoded(self, labels: Labels, source: Source) -> "Fit":
        """The fit of the same response on the design that `source` makes from the same rows."""
        design = source.design()
        return self._with_data(lambda _, y: (move(self._ops, design), y), labels, source)

    def _in_memory(self) -> "Fit":
        """The fit itself, for a caller that needs all its rows at once."""
        return self

    def _notes(self) -> list[str]:
        notes = list(self._labels.rows.notes) if self._labels.rows else []
        if (
            self._factor.design.weights is not None
            and (unused := self._factor.design.weights == 0).any()
        ):
            notes.append(
                f"Not in the fit, for a weight or count of 0: {self._labels.name_rows(unused)}."
            )
        if self.aliased.any():
            advice = " Try float64: it tells more columns apart." if self._ops.bits == 32 else ""
            names = listing(np.array(self.names)[self.aliased])
            notes.append(f"Aliased, as combinations of earlier columns: {names}.{advice}")
        if self.has_offset:
            notes.append("TSS, R², Q² and F are those of the response minus its offset.")
        if not self.has_constant:
            notes.append("The model has no constant, so TSS, R², Q² and F are uncentred.")
        if self.tss == 0:
            notes.append("The response is constant, so R² and Q² are undefined.")
        if self.df_resid == 0:
            notes.append(
                "There are as many coefficients as rows, so s and all tests are undefined."
            )
        elif self._factor.response.perfect:
            notes.append("The fit is perfect to within rounding, so all tests are undefined.")
        if self.df_resid > 0 and self._deletion.alone.any():
            rows = self._labels.name_rows(self._deletion.alone)
            notes.append(f"The leverage of {rows} is 1 to within rounding, so Q² is undefined.")
        return notes

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in ("coef", "stderr", "t_values", "p_values")}
        figures = {
            **{"R²": self.r2, "adjusted R²": self.r2_adj, "Q²": self.q2, "s": self.sigma},
            **{"SDEC": self.sdec, "SDEP": self.sdep, "AIC": self.aic, "BIC": self.bic},
            f"F({self._summary.df_model}, {self.df_resid})": self.f_statistic,
            "p": self.f_pvalue,
        }
        title = f"{self.formula or 'Least squares'}: {self.n:,} rows, rank {self.rank}"
        table = table_of_estimates("term", self.names, columns, self.conf_int())
        return Description(title, table, figures, self.notes, digits=PAPER_DIGITS)


def intervals(
    fit: Fit,
    design: Array,
    rows: Rows | None,
    new: Any,
    kind: IntervalKind,
    level: float,
    weights: Any,
) -> Interval:
    """For the encoded rows of `new`."""
    kind, level = choose("kind", kind, get_args(IntervalKind)), share("level", level)
    ops = fit._ops
    mean = plus_offset(ops, ops.run(predict_rows, fit._predictor, design), fit._source, new)
    spread = ops.run(variance_of_means, fit._factor.design, design, intercept=fit._labels.intercept)
    critical = distributions.t_critical(ops, level, fit.df_resid)
    with ops.scope():
        spread = ops.spoiled_by(mean, spread)
        noise: Array | float = 0
        if kind == "prediction":
            noise = 1 / new_weights(ops, fit._source, weights, new, rows, mean.shape[0])
        stderr = fit.sigma * ops.xp.sqrt(spread)
        margin = critical * fit.sigma * ops.xp.sqrt(spread + noise)
        return Interval(
            fit.status,
            mean,
            stderr,
            lower=mean - margin,
            upper=mean + margin,
            kind=kind,
            level=level,
            rows=rows,
        )


def require_fit(model: Any) -> Fit:
    if not isinstance(model, Fit):
        raise TypeError(f"got a {type(model).__name__} where a result of regx.fit is needed")
    if model.status.ndim:
        raise ValueError("this is a batch of fits: make the call inside jax.vmap")
    return model
