"""Marginal means of a factor's levels, and their differences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, static
from regx._backend.choice import move, to_host
from regx._backend.options import share
from regx._backend.studentized_range import range_critical, range_upper
from regx._display import Description
from regx._inference.covariance import FitParts
from regx._inference.errors import Errors
from regx._inference.estimates import Estimates, fields_of, narrowed
from regx._inference.robust import Robust, errors_given
from regx._inference.wald import Singly, singly
from regx._model.fit import Fit, require_fit
from regx._model.labels import Grid
from regx._model.result import Result

_MOST_PAIRS = 500_000


class Pairs(Estimates):
    """The differences between the means of a factor's levels, within each level of `by`.

    Attributes
    ----------
    names : tuple of str
        Such as "a - b". The first level's pairs come first, then the second's, and so on.
    estimate, stderr, t_values : arrays of shape (pairs,)
    p_values : array of shape (pairs,)
        Tukey's, which allow for all the pairs within one level of `by`.
    df_resid : int, or array of shape (pairs,)
        The degrees of freedom of the tests, as in `Robust`.
    errors : str
        Their kind, in words.
    """

    _FIELDS: ClassVar = ("names", "estimate", "stderr", "t_values", "p_values", "df_resid")

    _levels: tuple[str, ...] = static()
    _within: tuple[str, ...] = static()

    @property
    def names(self) -> tuple[str, ...]:
        """Such as "a - b"."""
        pairs = product(self._within, combinations(self._levels, 2))
        return tuple(f"{a} - {b}{within}" for within, (a, b) in pairs)

    @derived
    def p_values(self) -> Array:
        """Tukey's."""
        t = narrowed(self.t_values, self._widening)
        return range_upper(self._ops, abs(t) * 2**0.5, len(self._levels), self.df_resid)

    def conf_int(self, level: float = 0.95) -> Array:
        """Tukey's intervals, which hold all the differences within a level of `by` at once.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        array of shape (pairs, 2)
            The lower and upper ends.
        """
        ops, df = self._ops, self.df_resid
        with ops.scope():
            df = df if df.ndim == self.estimate.ndim else df[..., None]
            critical = range_critical(ops, share("level", level), len(self._levels), df) / 2**0.5
            margin = critical * self.stderr * (1 if self._widening is None else self._widening)
            return ops.xp.stack([self.estimate - margin, self.estimate + margin], axis=-1)

    def _notes(self) -> list[str]:
        return self._reasons(self.names)

    def _describe(self) -> Description:
        table = self._table("pair", self.names, *self._FIELDS[1:5])
        legend = ["The pairs' p-values and intervals are Tukey's.", *self._errors.legend]
        title = "Differences of marginal means"
        return Description(title, table, notes=self.notes, legend=legend)


class Means(Result):
    """What a model predicts for each level of a factor, other things being equal. `means` makes it.

    Attributes
    ----------
    factor : str
    by : tuple of str
    levels : tuple
        That of each mean. With `by` each is a tuple, and the factor's level changes fastest.
    mean, stderr : arrays of shape (levels,)
        NaN where a mean is not estimable, as when it takes in an empty cell.
    df_resid : int, or array of shape (levels,)
        The degrees of freedom of the intervals, as in `Robust`.
    errors : str
        Their kind, in words.
    pairs : Pairs
        The differences between levels, with Tukey's tests.
    """

    _FIELDS: ClassVar = ("factor", "by", "levels", "mean", "stderr", "df_resid", "errors")

    _means: Estimates
    pairs: Pairs
    factor: str = static()
    by: tuple[str, ...] = static()
    levels: tuple[Any, ...] = static()
    _response: str = static()
    _legend: tuple[str, ...] = static()

    @property
    def _ops(self) -> Ops:
        return self._means._ops

    @property
    def mean(self) -> Array:
        """The marginal means."""
        return self._means.estimate

    @property
    def stderr(self) -> Array:
        """Their standard errors."""
        return self._means.stderr

    @property
    def df_resid(self) -> Array:
        """The degrees of freedom of their intervals."""
        return self._means.df_resid

    @property
    def errors(self) -> str:
        """Their kind, in words."""
        return self._means.errors

    def conf_int(self, level: float = 0.95) -> Array:
        """A confidence interval for each mean. To compare two means, use `pairs`.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        array of shape (levels, 2)
            The lower and upper ends.
        """
        return self._means.conf_int(level)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with `pairs` as a dictionary."""
        return super().to_dict() | {"pairs": self.pairs.to_dict()}

    def _names(self) -> list[str]:
        return [", ".join(map(str, level)) if self.by else str(level) for level in self.levels]

    def _notes(self) -> list[str]:
        return list(dict.fromkeys([*self._means._reasons(self._names()), *self.pairs.notes]))

    def _describe(self) -> Description:
        heading, pairs = ", ".join((self.factor, *self.by)), self.pairs._describe()
        table = self._means._table(heading, self._names(), "estimate", "stderr")
        columns, shown = (
            {"mean" if name == "estimate" else name: values for name, values in each.items()}
            for each in (table.columns, table.shown or {})
        )
        title = f"Marginal means of {self._response}"
        legend = [*self._legend, *pairs.legend]
        table = replace(table, columns=columns, shown=shown)
        return Description(title, table, None, self.notes, [pairs.table], legend=legend)


def means(
    fit: Fit,
    factor: str,
    *,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    errors: Robust | None = None,
    groups: Any = None,
) -> Means:
    """Estimate the mean response at each level of a factor, and compare the levels.

    Each is the model's prediction, averaged with equal weights over the levels of the other
    factors, with each number column at its mean. A column of only two values counts as a factor.

    Parameters
    ----------
    fit : Fit
        Of a formula or a table.
    factor : str
        A column of the model, or a factor as the formula spells it.
    by : str or list of str, optional
        Other factors, within each of whose levels the means are found and compared.
    at : dict, optional
        For some columns, the value or the values to use instead.
    errors : Robust, optional
        A result of `robust` on this fit, whose kind of errors to use.
    groups : array of shape (n,) or str, optional
        Short for `errors=robust(fit, groups=groups)`.

    Returns
    -------
    Means

    References
    ----------
    Searle, Speed and Milliken (1980), "Population marginal means in the linear model: an
    alternative to least squares means", *The American Statistician* 34.

    Examples
    --------
    >>> data = {"dose": list("aabbcc"), "y": [1.0, 2.0, 2.5, 3.5, 6.0, 7.0]}
    >>> found = regx.means(regx.fit("y ~ dose", data), "dose")
    >>> found.mean
    array([1.5, 3. , 6.5])
    >>> found.pairs.p_values.round(3)
    array([0.233, 0.012, 0.032])
    """
    ops, labels = require_fit(fit)._in_memory()._ops, fit._labels
    if fit._source is None:
        raise TypeError("means needs to know the factors: fit a formula and a table")
    chosen = errors_given(fit, errors, groups)
    by = () if by is None else (by,) if isinstance(by, str) else tuple(by)
    counts, is_used = None if fit.counts is None else to_host(fit.counts), fit._used_rows()
    if is_used is not None:
        counts = is_used * (1 if counts is None else counts)
    grid: Grid = fit._source.grid((factor, *by), at or {}, counts)
    levels, *others = grid.levels
    cells = [cell[::-1] for cell in product(*reversed(others))]
    if (count := len(cells) * len(levels) * (len(levels) - 1) // 2) > _MOST_PAIRS:
        raise ValueError(f"{factor} would have {count:,} pairs; the limit is {_MOST_PAIRS:,}")
    if len(levels) < 2:
        raise ValueError(
            f"{factor} has only the level {levels[0]!r}, so there is nothing to compare"
        )
    design = np.c_[np.ones((len(grid.design), int(labels.intercept))), grid.design]
    with ops.scope():
        arrays = chosen.parts_of(fit), chosen, move(ops, design), move(ops, grid.offset)
    of_means, of_pairs = ops.run(_estimate, *arrays, levels=len(levels), intercept=labels.intercept)
    within = tuple(f" ({', '.join(map(str, cell))})" if by else "" for cell in cells)
    names = {"_levels": tuple(map(str, levels)), "_within": within}
    return Means(
        fit.status,
        Estimates(fit.status, **of_means, _errors=chosen),
        Pairs(fit.status, **of_pairs, _errors=chosen, **names),
        factor=factor,
        by=by,
        levels=tuple((level, *cell) if by else level for cell in cells for level in levels),
        _response=labels.response,
        _legend=grid.legend,
    )


def _estimate(
    ops: Ops,
    fit: FitParts,
    errors: Errors,
    design: Array,
    offset: Array,
    *,
    levels: int,
    intercept: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    covariance = errors.covariance(ops, fit)

    def estimated(rows: Array, offset: Array) -> Singly:
        found = singly(ops, fit, covariance, rows, intercept=intercept)
        return found._replace(estimate=found.estimate + offset)

    def of_pairs(_: Array | None, first: Array, second: Array) -> tuple[Singly, None]:
        both = (ops.take((design, offset), places) for places in (first, second))
        return estimated(*(a - b for a, b in zip(*both, strict=True))), None

    starts = np.arange(0, design.shape[0], levels)[:, None]
    places = (
        ops.asarray((starts + each).ravel(), ops.integer) for each in np.triu_indices(levels, 1)
    )
    pairs, _ = ops.blocks(of_pairs, None, *places, size=max(ops.block_cells // design.shape[1], 1))
    found = estimated(design, offset)
    return fields_of(found, fit, covariance), fields_of(pairs, fit, covariance)
