"""Several fits of one data set, side by side."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar, Literal, overload

import numpy as np

from regx._backend import Array, Ops, distributions, ops_of
from regx._backend.options import choose
from regx._backend.tree import static
from regx._display import Description, Table
from regx._inference.robust import Robust
from regx._learning.procedure import Procedure, base_of, final_fit, onward_of
from regx._learning.transformation import Transformation
from regx._linalg.factor import Factor
from regx._linalg.project import spans
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._model.result import Result, Status, blank, flag
from regx._model.statistics import Summary, ratio
from regx._procedures.selection.criteria import CRITERIA, Models, every_criterion
from regx._procedures.selection.side_by_side import Coefficients, side_by_side


class Comparison(Result):
    """Several models of one data set, side by side. `compare` makes it.

    Attributes
    ----------
    models : tuple of str
        Each one's formula or terms.
    rank, rss : arrays of shape (models,)
        p, intercept included, and the residual sum of squares.
    r2, r2_adj : arrays of shape (models,)
        1 − RSS/TSS, and the same with each over its degrees of freedom.
    press, q2 : arrays of shape (models,)
        The sum of squared leave-one-out residuals, and 1 − PRESS/TSS.
    aic, aicc, bic : arrays of shape (models,)
        As `select` defines them, less twice the log Jacobian of any transformation.
    cp : array of shape (models,)
        RSS/s² + 2p − n, with the s² of the model of highest rank.
    f_statistic, p_value : arrays of shape (models,)
        The partial F test of each model against the one before. NaN unless the two are nested.
    transformed : bool
        Whether the responses are on different scales. If so, only AIC, AICc and BIC compare.
    """

    _MEASURES: ClassVar = ("rank", "rss", "r2", "q2", *CRITERIA, "f_statistic", "p_value")
    _FIELDS: ClassVar = ("models", *_MEASURES)

    rank: Array
    rss: Array
    r2: Array
    q2: Array
    aic: Array
    aicc: Array
    bic: Array
    cp: Array
    r2_adj: Array
    press: Array
    f_statistic: Array
    p_value: Array
    transformed: Array
    models: tuple[str, ...] = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.rss)

    def _notes(self) -> list[str]:
        notes = [f"{place}: {name}" for place, name in enumerate(self.models, 1)]
        if np.isnan(self.f_statistic[1:]).any():
            notes.append(
                "Each model is tested against the one before. There is no F where they are not "
                "nested, have the same rank, or leave no residual."
            )
        if self.transformed:
            notes.append(
                "The responses are on different scales. AIC, AICc and BIC carry the Jacobian, and "
                "can be compared; the other columns cannot."
            )
        return notes

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in self._MEASURES}
        table = Table("model", range(1, len(self.models) + 1), columns, digits=5)
        return Description("Models compared", table, notes=self.notes)


@overload
def compare(*fits: Fit | Procedure, of: Literal["criteria"] = ...) -> Comparison: ...
@overload
def compare(*fits: Fit | Procedure | Robust, of: Literal["coef"]) -> Coefficients: ...
def compare(*fits: Any, of: str = "criteria") -> Comparison | Coefficients:
    """Every criterion for fits of the same rows and response, and partial F where they are nested.

    Each is tested against the one before it, by F = ((RSS₀ − RSS₁)/(p₁ − p₀))/(RSS₁/(n − p₁)),
    where 1 marks the larger of the two.

    Parameters
    ----------
    *fits : Fit, Selection or BoxCox
        Two or more, with the same rows, response and weights. A selection or a Box-Cox result
        stands for its `fit`.
    of : {"criteria", "coef"}, default "criteria"
        "coef" sets their coefficients side by side instead. That takes any models, of any rows, and
        results of `robust` too.

    Returns
    -------
    Comparison or Coefficients

    References
    ----------
    Seber and Lee (2003), *Linear Regression Analysis*, second edition, chapter 4.

    Examples
    --------
    >>> path = regx.example("hospital")
    >>> regx.compare(regx.fit("y ~ x3", path), regx.fit("y ~ x2 + x3", path)).p_value.round(4)
    array([   nan, 0.0016])
    """
    if choose("of", of, ("criteria", "coef")) == "coef" and fits:
        return side_by_side(fits)
    if len(fits) < 2:
        raise ValueError(f"compare needs at least two fits, as in compare(a, b); got {len(fits)}")
    bases = [base_of(model)._in_memory() for model in fits]
    own = [final_fit(model, "has none of these criteria") for model in fits]
    ops = bases[0]._ops
    for place, base in enumerate(bases[1:], 2):
        if (base._ops.name, base._ops.bits) != (ops.name, ops.bits):
            raise TypeError(f"fits 1 and {place} differ in backend or dtype")
        if base._length != bases[0]._length:
            raise ValueError(
                f"fits 1 and {place} use different rows ({bases[0]._length:,} and "
                f"{base._length:,}), so they cannot be compared: drop incomplete rows first"
            )
    transformations = [onward_of(model).transformation for model in fits]
    parts = [(fit._factor, fit._summary, fit.press, fit.has_constant) for fit in own]
    given = [(fit.status, fit._factor.response.values, fit.weights, fit.counts) for fit in bases]
    values, share, df, df_below = ops.run(_compare, parts, given, transformations)
    if not ops.is_traced() and int(values["status"]):
        if any(base.has_offset for base in bases):
            raise ValueError(
                "the fits differ in their offset, response, rows or weights, so they cannot be "
                "compared. To test an offset, give it to both: y ~ x + z + offset(z)"
            )
        raise ValueError(
            "the fits differ in their response, rows or weights, so their criteria cannot be "
            "compared. For a transformed response, compare with boxcox(fit, lam=...)"
        )
    with ops.scope():
        p_value = distributions.partial_f_upper(ops, share, df, df_below)
    names = [
        fit.formula or " + ".join(term.name for term in fit._labels.terms) or "1" for fit in own
    ]
    return Comparison(**values, p_value=p_value, models=tuple(names))


def _compare(
    ops: Ops,
    parts: list[tuple[Factor, Summary, Array, Array]],
    given: list[tuple[Array, ...]],
    transformations: list[Transformation | None],
) -> tuple[dict[str, Any], Array, Array, Array]:
    xp = ops.xp
    status, *first = given[0]
    for other, *arrays in given[1:]:
        for pair in zip(first, arrays, strict=True):
            a, b = (xp.ones_like(first[0]) if array is None else array for array in pair)
            status = status | other | flag(ops, Status.DIFFERENT_DATA, xp.any(a != b))
    nan = blank(ops, status)

    factors, summaries, press, constant = zip(*parts, strict=True)
    rss = xp.stack([xp.where(f.response.perfect, 0.0, f.response.rss) for f in factors]) + nan
    rank, tss = xp.stack([s.rank for s in summaries]), xp.stack([s.tss for s in summaries])
    n, p = ops.real(summaries[0].n), ops.real(rank)
    rescaled = [~xp.all(f.response.values == factors[0].response.values) for f in factors]
    transformed = xp.any(xp.stack(rescaled))
    variance = xp.take(ratio(ops, rss, n - p), ops.first(p == xp.max(p))[None])
    variance = xp.where(transformed | (variance == 0), xp.nan, variance)
    df_total, tss = n - ops.real(xp.stack(constant)), xp.where(tss > 0, tss, xp.nan)
    values = every_criterion(xp, Models(rss, p, xp.stack(press) + nan, n, tss, df_total, variance))
    jacobian = xp.stack([_log_jacobian(ops, each, *first) + nan for each in transformations])
    values |= {name: values[name] - 2 * jacobian for name in ("aic", "aicc", "bic")}

    nested = xp.stack(
        [ops.full((), False, xp.bool), *(_nested(ops, *pair) for pair in pairwise(factors))]
    )
    rss_before, p_before = (xp.concat([a[:1], a[:-1]]) for a in (rss, p))
    small, large = xp.minimum(rss, rss_before), xp.maximum(rss, rss_before)
    df = xp.where(nested & (p != p_before) & (small > 0), abs(p - p_before), xp.nan)
    df_below = n - xp.maximum(p, p_before)
    values["f_statistic"] = (large - small) / df * ratio(ops, df_below, small)
    values |= {"status": status, "rank": rank, "rss": rss, "transformed": transformed}
    return values, ratio(ops, small, large), df, df_below


def _log_jacobian(
    ops: Ops, transformation: Transformation | None, y: Array, weights: Array, counts: Array
) -> Array | float:
    if transformation is None:
        return 0.0
    terms = weigh(transformation.log_slope(ops, y[None, :])[0, :], counts)
    return ops.xp.sum(terms if weights is None else ops.xp.where(weights > 0, terms, 0.0))


def _nested(ops: Ops, a: Factor, b: Factor) -> Array:
    """Whether the two have one response, and one's design lies in the span of the other's."""
    xp = ops.xp
    more = xp.sum(ops.real(a.design.span.filled)) > xp.sum(ops.real(b.design.span.filled))

    def within(big: Factor, small: Factor) -> Callable[[], Array]:
        return lambda: spans(ops, big.design, small.design.columns, small.design.norms)

    return xp.all(a.response.values == b.response.values) & ops.branch(
        more, within(a, b), within(b, a)
    )
