"""How nearly the predictors repeat each other."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.options import listing, within_memory
from regx._backend.tree import static
from regx._display import Description, Table
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import block_rows, weigh
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.result import Result

# A term is collinear where its VIF for each degree of freedom is above this.
_HIGH_VIF = 10
# The notes name at most this many pairs of close columns.
_MOST_PAIRS = 5


class Collinearity(Result):
    """How nearly the predictors repeat each other. `collinearity` makes it.

    Attributes
    ----------
    terms, columns : tuples of str
        The names of the terms and of the design's columns, with the intercept left out.
    vif : array of shape (terms,)
        The generalised variance inflation factor, which for one column is the plain one.
    df : array of shape (terms,)
        How many of the term's columns are not aliased.
    stderr_inflation : array of shape (terms,)
        VIF^(1/(2 df)), which compares terms of different sizes.
    collinear : array of shape (terms,)
        Where VIF^(1/df) is above 10, or the term is wholly aliased.
    correlation : array of shape (columns, columns)
        NaN for a constant column.
    condition_indices : array
        The design's largest singular value over each, rising from 1. They are NaN past the rank.
    aliased : array of shape (coefficients,)
        The fit's own mask, which counts the intercept. These columns are in no VIF or index.
    """

    _FIELDS: ClassVar = (
        *("terms", "vif", "df", "stderr_inflation", "collinear"),
        *("columns", "correlation", "condition_indices"),
    )

    vif: Array
    df: Array
    stderr_inflation: Array
    collinear: Array
    correlation: Array
    condition_indices: Array
    aliased: Array
    _labels: Labels = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.vif)

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms' names, with the intercept left out."""
        return tuple(term.name for term in self._labels.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns' names, with the intercept left out."""
        return self._labels.names[self._labels.intercept :]

    def _notes(self) -> list[str]:
        if not self.terms:
            return ["The model has no predictors."]
        notes, terms = [], np.array(self.terms)
        if (high := self.collinear & (self.df > 0)).any():
            notes.append(
                f"Collinear, with a VIF above {_HIGH_VIF} for each degree of freedom: "
                f"{listing(terms[high])}. Their separate effects are poorly known, though "
                "predictions within the data are unharmed. Drop or combine some, and centre a "
                "predictor before taking its powers or products."
            )
        if pairs := self._close_pairs():
            notes.append(f"The closest pairs, with their correlations: {', '.join(pairs)}.")
        if not self.collinear.any():
            notes.insert(0, "No term is collinear with the others.")
        if self.aliased.any():
            notes.append(
                "Aliased, and so left out of every VIF and condition index: "
                f"{listing(np.array(self._labels.names)[self.aliased])}."
            )
        if empty := [term.name for term in self._labels.terms if not term.columns]:
            notes.append(f"With no columns, and so no VIF: {listing(empty)}.")
        if (constant := np.isnan(self.correlation.diagonal())).any():
            names = listing(np.array(self.columns)[constant])
            notes.append(f"Constant, and so with no correlations: {names}.")
        if not self._labels.intercept:
            notes.append("The model has no intercept, so VIF is uncentred: offsets inflate it.")
        return notes

    def _close_pairs(self) -> list[str]:
        """Columns of different terms that alone would make each other collinear."""
        owner = np.zeros(len(self._labels.names), int)
        for index, term in enumerate(self._labels.terms):
            owner[list(term.columns)] = index
        owner, r = owner[self._labels.intercept :], self.correlation
        first, second = np.nonzero((r * r > 1 - 1 / _HIGH_VIF) & (owner[:, None] < owner))
        closest = np.argsort(-abs(r[first, second]), kind="stable")[:_MOST_PAIRS]
        return [
            f"{self.columns[i]} and {self.columns[j]} ({r[i, j]:.4f})"
            for i, j in zip(first[closest], second[closest], strict=True)
        ]

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._FIELDS[1:5]}
        largest = np.fmax.reduce(self.condition_indices)
        return Description(
            f"Collinearity of {self._labels.formula or 'the predictors'}",
            Table("term", self.terms, columns, most=200),
            {"largest condition index": largest},
            self.notes,
        )


def collinearity(fit: Fit) -> Collinearity:
    """Each term's variance inflation factor, the columns' correlations and the condition indices.

    One column's VIF is 1/(1 − R²), from its regression on the others. A term's is |R₁||R₂|/|R|,
    from the correlation matrices of its columns, the others and all. Without an intercept these are
    uncentred. Condition indices are those of the design with its intercept, uncentred, with each
    column scaled to length 1. All are weighted as the fit is, and nothing is refitted.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.

    Returns
    -------
    Collinearity

    References
    ----------
    Fox and Monette (1992), "Generalized collinearity diagnostics", *Journal of the American
    Statistical Association* 87.

    Belsley, Kuh and Welsch (1980), *Regression Diagnostics*, chapter 3.

    Examples
    --------
    >>> regx.collinearity(regx.fit("y ~ x1 + x2 + x3", regx.example("hospital"))).vif.round(1)
    array([5221.8,    5.7, 5209.4])
    """
    ops, labels = require_fit(fit)._ops, fit._labels
    size = len(labels.names)
    within_memory("the correlation matrix", size * size * ops.bits // 2, ops.memory())
    terms = tuple(term.columns for term in labels.terms)
    found = ops.run(_measures, fit._factor, terms=terms, intercept=labels.intercept)
    return Collinearity(fit.status, **found._asdict(), aliased=fit.aliased, _labels=labels)


class _Measures(NamedTuple):
    vif: Array
    df: Array
    stderr_inflation: Array
    collinear: Array
    correlation: Array
    condition_indices: Array


def _measures(
    ops: Ops, factor: Factor, *, terms: tuple[tuple[int, ...], ...], intercept: bool
) -> _Measures:
    xp, aliased = ops.xp, factor.design.span.aliased
    # In units of each column's norm, so that no scale makes the squares overflow.
    norms = xp.where(factor.design.norms > 0, factor.design.norms, 1.0)
    to_coef = factor.design.transform * norms[:, None]
    grouped = any(len(columns) > 1 for columns in terms)
    gram, coordinates = _products(ops, factor, norms, intercept=intercept, grouped=grouped)

    spreads = xp.sqrt(xp.linalg.diagonal(gram))
    varies = xp.where(spreads > LIMITS[ops.bits].aliased, spreads, xp.nan)
    correlation = gram / varies / varies[:, None]
    correlation = xp.where((correlation > 1) | (ops.eye(gram.shape[0]) == 1), 1.0, correlation)
    correlation = xp.where(correlation < -1, -1.0, correlation)
    correlation = xp.where(
        xp.isnan(varies + varies[:, None] + factor.response.rss), xp.nan, correlation
    )

    # Sums of logarithms, since the determinant of a large factor could overflow.
    alone = xp.log(xp.sqrt(xp.vecdot(to_coef, to_coef)) * (spreads if intercept else 1))
    places: list[int] = []
    logs, widths = [ops.full(0, 0.0)], [ops.full(0, 0, ops.integer)]
    for width in sorted({len(columns) for columns in terms}):
        members = [index for index, columns in enumerate(terms) if len(columns) == width]
        places += members
        if width == 0:
            logs.append(ops.full(len(members), 0.0))
            widths.append(ops.full(len(members), 0, ops.integer))
            continue
        chosen = ops.asarray(np.array([terms[i] for i in members]).ravel(), ops.integer)
        kept = xp.reshape(~xp.take(aliased, chosen), (-1, width))
        widths.append(xp.sum(xp.astype(kept, ops.integer), axis=1, dtype=ops.integer))
        if width == 1:
            logs.append(xp.take(alone, chosen))
        else:
            sides = (xp.take(rows, chosen, axis=0) for rows in (to_coef, coordinates))
            logs.append(sum(_log_volumes(ops, rows, kept) for rows in sides))
    log_root, df = xp.concat(logs), xp.concat(widths)
    if places != sorted(places):
        back = ops.asarray(np.argsort(places), ops.integer)
        log_root, df = xp.take(log_root, back), xp.take(df, back)
    log_root = xp.where(df > 0, xp.where(log_root < 0, 0.0, log_root), xp.nan)
    inflation = xp.exp(log_root / ops.real(df))
    present = ops.asarray(np.array([bool(columns) for columns in terms]), xp.bool)
    collinear = (inflation**2 > _HIGH_VIF) | (present & (df == 0) & ~xp.isnan(factor.response.rss))
    skip = int(intercept)
    return _Measures(
        vif=xp.exp(2 * log_root),
        df=df,
        stderr_inflation=inflation,
        collinear=collinear,
        correlation=correlation[skip:, skip:] if gram.shape[0] > skip else ops.full((0, 0), 0.0),
        condition_indices=_condition_indices(ops, to_coef, factor.design.span.filled),
    )


def _products(
    ops: Ops, factor: Factor, norms: Array, *, intercept: bool, grouped: bool
) -> tuple[Array, Array]:
    """The centred columns' Gram matrix and, if `grouped`, each column in the basis, as a row."""
    xp, centre, size = ops.xp, factor.design.centre, block_rows(ops, factor.design.columns, 2)
    if intercept:
        mean = centre + factor.design.excess / factor.design.total
    else:
        _, (sums,) = ops.blocks(
            lambda w, data: ((), (xp.sum(weigh(data / norms, w), axis=0),)),
            factor.design.weights,
            factor.design.columns,
            size=size,
        )
        mean = sums / factor.design.total * norms

    def kernel(w: Array | None, data: Array, basis: Array) -> tuple[Any, Any]:
        rows = (data - mean) / norms
        weighted = weigh(rows, w)
        sums = [ops.cross(weighted, rows), xp.sum(weighted, axis=0)]
        if grouped:
            own = weighted if intercept else weigh(data / norms, w)
            sums.append(ops.cross(own, basis))
        return (), tuple(sums)

    _, (gram, excess, *rest) = ops.blocks(
        kernel, factor.design.weights, factor.design.columns, factor.design.basis, size=size
    )
    # Rounding leaves a little of the mean. In the basis, that lies along the first column.
    excess = excess / xp.sqrt(factor.design.total)
    coordinates = rest[0] if grouped else None
    if grouped and intercept:
        coordinates = coordinates * (1 - ops.eye(1, factor.design.basis.shape[1]))
    return gram - excess * excess[:, None], coordinates


def _log_volumes(ops: Ops, rows: Array, kept: Array) -> Array:
    """The volume that each term's kept rows span. By QR: a Gram matrix would halve the digits."""
    xp, (count, width) = ops.xp, kept.shape
    rows = xp.where(kept[:, :, None], xp.reshape(rows, (count, width, -1)), 0.0)
    stand_ins = ops.real(~kept)[:, :, None] * ops.eye(width)
    triangles = ops.triangle(xp.concat([rows, stand_ins], axis=2).mT)
    return xp.sum(xp.log(abs(xp.linalg.diagonal(triangles))), axis=1)


def _condition_indices(ops: Ops, to_coef: Array, filled: Array) -> Array:
    """The transform inverts the design, so its singular values are the design's reciprocals."""
    xp = ops.xp
    rank = xp.sum(xp.astype(filled, ops.integer), dtype=ops.integer)
    places = xp.where(filled, rank - 1 - ops.arange(filled.shape[0]), 0)
    rising = xp.take(xp.linalg.svdvals(to_coef), places)
    return xp.where(filled, rising / rising[0], xp.nan)
