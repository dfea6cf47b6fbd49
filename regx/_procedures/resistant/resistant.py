"""`resistant`, and its result."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, Seed, derived, distributions, static, stream
from regx._backend.options import listing, within_memory
from regx._display import PAPER_DIGITS, Description, table_of_estimates
from regx._inference.covariance import FitParts
from regx._learning.data import MemoryData
from regx._learning.fitted import Choice, Predictor, Step
from regx._learning.linear import Linear, coefficients
from regx._learning.outline import Chart, Outline
from regx._learning.procedure import (
    OnColumns,
    Procedure,
    Recipe,
    base_of,
    blanked,
    columns_used,
    onward_of,
    start_after,
    title_of,
)
from regx._model.fit import Fit
from regx._model.prediction import t_intervals
from regx._model.result import Status, flag
from regx._model.statistics import ratio
from regx._procedures.resistant.bisquare import FOR_FIT
from regx._procedures.resistant.errors import standard_errors
from regx._procedures.resistant.step import Resist, fitted_with, search
from regx._resampling.groups import rows_by_group

# Normal errors would give some outlier with at most about this chance.
_CHANCE = 0.05
_CELL_WORK, _PRODUCT_WORK, _LEAST_WORK = 60, 2, 3e6  # nanoseconds


class Resistant(Procedure):
    """A fit that up to half of the rows cannot spoil. Make one with `regx.resistant`.

    It also has all that a `Procedure` has. After Box-Cox, all is on the transformed scale.

    Attributes
    ----------
    coef : array of shape (coefficients,)
        Intercept first. NaN where aliased, and 0 for a column that was not selected.
    stderr, t_values, p_values : arrays of shape (coefficients,)
        Sandwich errors, which allow for the estimate of the scale; and their tests.
    df_resid : int
        n − p, or with G groups G − 1.
    scale : float
        What s would be for normal errors with no bad rows. 0 if most rows are fitted exactly.
    weights : array of shape (n,)
        From 1 for a row on the fit down to 0 for one 4.685 scales away, or not in the fit.
    outliers : array of shape (n,)
        A mask of the rows with a weight of 0, or further off than any should be by chance.
    n_groups : int or None
        For clustered errors.
    converged : bool
    seed : int
    """

    _FIELDS: ClassVar = (
        *("names", "coef", "stderr", "t_values", "p_values", "scale", "df_resid", "converged"),
        *("n_groups", "seed", "weights", "outliers"),
    )

    coef: Array
    stderr: Array
    scale: Array
    weights: Array
    df_resid: Array
    converged: Array
    _standardized: Array  # the residuals over the scale; 0 for a row that is not in the fit
    _predictor: Linear
    _seed_words: Array
    n_groups: int | None = static()

    @property
    def seed(self) -> int:
        """The one that chose the starts."""
        return stream.seed_number(self._ops, self._seed_words)

    @derived
    def t_values(self) -> Array:
        """The coefficients over their standard errors."""
        return ratio(self._ops, self.coef, self.stderr)

    @derived
    def p_values(self) -> Array:
        """Two-sided, from Student's t."""
        return distributions.t_two_sided(self._ops, self.t_values, self.df_resid)

    @derived
    def outliers(self) -> Array:
        """The rows that the fit does not explain."""
        ops, base, size = self._ops, self.base, abs(self._standardized)
        cutoff = distributions.largest_t_critical(ops, _CHANCE, base.df_resid, base.n)
        return (size > cutoff) | (size >= FOR_FIT)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the coefficients: b ± t·stderr.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        array of shape (coefficients, 2)
            The lower and upper ends.
        """
        return t_intervals(self._ops, self.coef, self.stderr, self.df_resid, level)

    @property
    def _recipe(self) -> Recipe:
        return Recipe("a resistant fit", Step(Resist(), self._seed_words), None)

    @property
    def _own_predictor(self) -> Predictor:
        return self._predictor

    @property
    def _outline(self) -> Outline:
        return Outline("resistant", "Resistant fit", freezing_flatters=False)

    def _work(self, rows: int, columns: int) -> float:
        return _LEAST_WORK + rows * columns * (_CELL_WORK + _PRODUCT_WORK * columns)

    def _own_choices(self) -> dict[str, Choice]:
        return {"scale": Choice(self.scale[None])}

    def _allowing_for(self, groups: Any) -> Procedure:
        return self if self.n_groups else resistant(self.inner, groups=groups, seed=self.seed)

    def _set_aside(self) -> Array:
        return self.outliers

    def _charts(self, validation: Any, *, is_last: bool) -> Iterator[Chart]:
        yield from ()

    def _notes(self) -> list[str]:
        base, names = self.base, np.array(self.names, object)
        notes = list(base._labels.rows.notes) if base._labels.rows else []
        if self.outliers.any():
            notes.append(
                f"Outliers, with little or no weight: {base._labels.name_rows(self.outliers)}."
            )
        if self.scale == 0:
            notes.append("Most rows are fitted exactly, so the scale is 0 and there are no tests.")
        if (aliased := np.isnan(self.coef)).any():
            notes.append(f"Aliased among the rows that have weight: {listing(names[aliased])}.")
        if (lost := np.isnan(self.stderr) & ~aliased & (self.coef != 0)).any():
            notes.append(
                f"Too few rows bear on these for a standard error: {listing(names[lost])}."
            )
        if not self.converged:
            notes.append("The fit did not converge: compare it with that of another seed.")
        if onward_of(self).columns is not None:
            notes.append(
                "The terms were chosen by least squares, and the tests ignore that choice."
            )
        return notes

    def _describe(self) -> Description:
        kept = columns_used(self)
        columns = {name: getattr(self, name)[kept] for name in self._FIELDS[1:5]}
        names = [self.names[place] for place in kept]
        table = table_of_estimates("term", names, columns, self.conf_int()[kept])
        figures = {"scale": self.scale, "outliers": int(self.outliers.sum()), "rows": self.base.n}
        title = f"{title_of(self)}{f' of {self.base.formula}' if self.base.formula else ''}"
        legend = [f"With clustered errors ({self.n_groups} groups)."] * bool(self.n_groups)
        return Description(title, table, figures, self.notes, (), PAPER_DIGITS, legend)


def resistant(model: Fit | Procedure, *, groups: Any = None, seed: Seed = 0) -> Resistant:
    """Fit the bulk of the rows, and find those that do not belong, even where they mask each other.

    It is the MM estimator with Tukey's bisquare. A search from many random starts finds the fit
    whose residuals have the least scale, which withstands 50% of bad rows. Reweighting from there
    makes it 95% as efficient as least squares where the errors are normal.

    Parameters
    ----------
    model : Fit, BoxCox or Selection
        Supplies the columns, the response and the weights. Its own steps come first.
    groups : array of shape (n,) or str, optional
        Labels, or a column of them, for clustered standard errors.
    seed : int or jax key, default 0
        It chooses the starts, and seldom changes the result.

    Returns
    -------
    Resistant

    References
    ----------
    Yohai (1987), "High breakdown-point and high efficiency robust estimates for regression",
    *Annals of Statistics* 15.

    Salibián-Barrera and Yohai (2006), "A fast algorithm for S-regression estimates", *Journal of
    Computational and Graphical Statistics* 15.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8, 20, 21], [1.1, 1.9, 3.2, 3.9, 5.1, 6.2, 6.8, 8.1, 2, 3]
    >>> found = regx.resistant(regx.fit(x, y))
    >>> found.coef.round(1), found.outliers.nonzero()[0]
    (array([0.1, 1. ]), array([8, 9]))
    """
    onward = start_after(model, "resistant")
    fit, ops = onward.fit._in_memory(), onward.fit._ops
    cells = Resist().cells(fit._length, (onward.widest or len(fit.names)) + 1)
    within_memory("a resistant fit", cells * ops.bits // 8, ops.memory())
    bands = () if groups is None else rows_by_group(base_of(model), groups)
    with ops.scope():
        words = stream.seed_words(ops, seed)
    parts = FitParts(fit._factor, fit.weights, fit.counts, fit._summary, None)
    arrays = model.status, MemoryData.of(fit), parts, onward.columns, words, bands
    values = ops.run(_resistant, *arrays, widest=onward.widest)
    if not ops.is_traced() and int(values["status"]):
        raise ValueError(
            f"a resistant fit needs more rows than coefficients, and there are {int(fit.n):,} rows"
        )
    n_groups = sum(band.shape[0] for band in bands) or None
    return Resistant(inner=model, is_frozen=False, **values, _seed_words=words, n_groups=n_groups)


def _resistant(
    ops: Ops,
    status: Array,
    data: MemoryData,
    parts: FitParts,
    columns: Array | None,
    seed: Array,
    bands: tuple[Array, ...],
    *,
    widest: int,
) -> dict[str, Any]:
    xp, sets = ops.xp, data.sets(ops)
    if columns is not None:
        sets = OnColumns(widest).fit(sets, columns).onward
    found = search(sets, seed, mapped=True)
    fitted = fitted_with(sets, found)
    status = status | flag(ops, Status.NO_RESIDUAL, fitted.failed[0])
    coef = coefficients(ops, fitted.predictor, intercept=data.intercept)[0, :]
    scale, is_used = fitted.choices["scale"].values[0], found.problem.rows.copies[0, :] > 0
    stderr, df = standard_errors(ops, parts, found, bands)
    stderr = xp.where(scale > 0, stderr, 0.0)
    standardized = found.estimate.residuals[0, :] / found.estimate.scale[0]
    values = {
        **{"coef": coef, "stderr": ops.spoiled_by(coef, stderr), "scale": scale},
        **{"weights": found.weights[0, :], "_standardized": xp.where(is_used, standardized, 0.0)},
        "_predictor": fitted.predictor,
    }
    known = {"df_resid": df, "converged": found.estimate.converged[0]}
    return blanked(ops, status, values) | known | {"status": status}  # type: ignore[no-any-return]
