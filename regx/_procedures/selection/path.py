"""Every criterion for each model that a selection passed through."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived, distributions
from regx._backend.tree import static
from regx._display import Description, Table
from regx._linalg.factor import Factor
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._model.result import Result
from regx._model.statistics import Summary, ratio
from regx._procedures.selection.criteria import CRITERIA, Models, every_criterion
from regx._procedures.selection.press import press_along
from regx._procedures.selection.rule import Rule, Search


def _measure(name: str, doc: str | None = None) -> Any:
    def get(path: "Path") -> Array:
        return path._of_models(name)[..., : path._search.rss.shape[-1] - (not path._by_steps)]

    return property(get, doc=doc)


class Path(Result):
    """A selection's models: the start and each step, or the best subset of each size.

    The arrays have a fixed length, and are padded with NaN. Q² and the p-values are optimistic,
    since the same rows chose the terms.

    Attributes
    ----------
    reached : array of shape (models,)
        The mask of the real entries.
    selected : array of shape (models, terms)
        Each model's terms, as a mask.
    moves : list of str
        Each real model's step, as "+ x1", or for best subsets its terms.
    size : array of shape (models,)
        The number of terms.
    rank, rss : arrays of shape (models,)
        p, intercept included, and the residual sum of squares.
    r2, r2_adj : arrays of shape (models,)
        1 − RSS/TSS, and the same with each over its degrees of freedom.
    press, q2 : arrays of shape (models,)
        The sum of squared leave-one-out residuals, and 1 − PRESS/TSS.
    aic, aicc, bic : arrays of shape (models,)
        As `select` defines them.
    cp : array of shape (models,)
        RSS/s² + 2p − n, with the s² of the full model.
    p_value : array of shape (models,)
        That of each step's partial F test. NaN for best subsets.

    Examples
    --------
    >>> regx.select(regx.fit("y ~ . - id", regx.example("hospital")), criterion="bic").path.moves
    ['start', '+ x3', '+ x2', '+ x5']
    """

    _MEASURES: ClassVar = ("size", "rank", "rss", "r2", "q2", *CRITERIA, "p_value")
    _FIELDS: ClassVar = ("selected", *_MEASURES)

    _fit: Fit  #: on all the candidates
    _root: Root
    _search: Search
    _rule: Rule = static()

    size = _measure("size", "The number of terms.")
    rank = _measure("rank", "p, with the intercept.")
    rss, r2 = _measure("rss"), _measure("r2")
    q2 = _measure("q2", "Optimistic, since the same rows chose the terms.")
    p_value = _measure("p_value", "The partial F test of the step; optimistic too.")

    def __getattr__(self, name: str) -> Array:
        """Each criterion, under its name."""
        if name not in CRITERIA:
            raise AttributeError(f"a Path has no attribute {name!r}")
        return _measure(name).fget(self)

    @property
    def _ops(self) -> Ops:
        return self._fit._ops

    @property
    def _by_steps(self) -> bool:
        return self._rule.method != "exhaustive"

    @property
    def reached(self) -> Array:
        """The mask of the entries that are not padding."""
        return ~self._ops.xp.isnan(self.rss)

    @derived
    def selected(self) -> Array:
        """(models, terms) masks."""
        return self._search.chosen[0, : self.reached.shape[0], :] & self.reached[:, None]

    @property
    def moves(self) -> list[str]:
        """Each model's step, as "+ x1", or for best subsets its terms. Eager only."""
        host = self._single()
        names = np.array([term.name for term in self._fit._labels.terms], object)
        masks = host.selected[host.reached]
        if not self._by_steps:
            return [" + ".join(names[mask]) or "(none)" for mask in masks]
        term = (masks[1:] != masks[:-1]).argmax(axis=1)
        signs = np.where(masks[1:][np.arange(len(term)), term], "+", "-")
        return ["start", *map("{} {}".format, signs, names[term])][: len(masks)]

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with `moves` and without the padding."""
        reached = np.flatnonzero(self._single().reached)
        fields = super().to_dict()
        return (
            fields
            | {name: [fields[name][i] for i in reached] for name in self._FIELDS}
            | {"moves": self.moves}
        )

    def _table(self, names: dict[str, str], most: int = 60) -> Table:
        columns = {label: getattr(self, name)[self.reached] for name, label in names.items()}
        columns |= {k: v.astype(int) for k, v in columns.items() if k in ("size", "rank")}
        return Table("step" if self._by_steps else "terms", self.moves, columns, most, digits=5)

    def _of_models(self, name: str) -> Array:
        """A measure of each of the search's models, which for best subsets end with the best."""
        if name == "p_value":
            return self._tests
        return (self._with_press if name in ("press", "q2") else self._from_rss)[name]

    @derived
    def _from_rss(self) -> dict[str, Array]:
        return self._values(None)

    @derived
    def _with_press(self) -> dict[str, Array]:
        """It needs a pass over the rows, and the others do not."""
        return self._values(press_along(self._fit, self._root, self._search, self._rule))

    @derived
    def _tests(self) -> Array:
        ops, values = self._ops, self._from_rss
        return ops.run(
            _test_steps, values["rss"], values["rank"], self._fit.n, by_steps=self._by_steps
        )

    def _values(self, press: Array | None) -> dict[str, Array]:
        fit = self._fit
        parts = fit._factor, fit._summary, fit.has_constant, self._root, self._search, press
        return self._ops.run(_values, *parts, intercept=self._rule.intercept)

    def _notes(self) -> list[str]:
        reasons = {
            "cp": "Cp is undefined, since the full model leaves no residual.",
            "press": "PRESS and Q² are undefined where a row's leverage is 1.",
            "aicc": "AICc is undefined with fewer than 3 residual degrees of freedom.",
        }
        return [
            why
            for name, why in reasons.items()
            if np.isnan(getattr(self, name)[self.reached]).any()
        ]

    def _describe(self) -> Description:
        shown = self._MEASURES if self._by_steps else self._MEASURES[:-1]
        return Description("Selection path", self._table({m: m for m in shown}), notes=self.notes)


def _values(
    ops: Ops,
    factor: Factor,
    summary: Summary,
    has_constant: Array,
    root: Root,
    search: Search,
    press: Array | None,
    *,
    intercept: bool,
) -> dict[str, Array]:
    xp, n = ops.xp, ops.real(summary.n)
    chosen, scaled_rss, rank = search.chosen[0, ...], search.rss[0, ...], search.rank[0, ...]
    # The search's RSS is NaN past its last model, and so is every measure.
    tss_or_nan = ops.spoiled_by(scaled_rss, summary.tss)
    rss = xp.where((rank == 0) & intercept, tss_or_nan, scaled_rss * root.scale[0, -1] ** 2)
    rank = ops.spoiled_by(scaled_rss, rank + int(intercept))
    press = xp.full_like(rss, xp.nan) if press is None else press
    variance = xp.where(factor.response.perfect, xp.nan, summary.sigma**2)
    tss = xp.where(summary.tss > 0, summary.tss, xp.nan)
    models = Models(rss, rank, press, n, tss, n - ops.real(has_constant), variance)
    size = ops.spoiled_by(scaled_rss, xp.sum(ops.real(chosen), axis=1))
    return every_criterion(xp, models) | {"size": size, "rank": rank, "rss": rss}


def _test_steps(ops: Ops, rss: Array, rank: Array, n: Array, *, by_steps: bool) -> Array:
    xp = ops.xp
    rss_before, rank_before = (xp.concat([ops.full(1, xp.nan), a[:-1]]) for a in (rss, rank))
    share = ratio(ops, xp.minimum(rss, rss_before), xp.maximum(rss, rss_before))
    df = xp.where((rank != rank_before) & by_steps, abs(rank - rank_before), xp.nan)
    below = ops.real(n) - xp.maximum(rank, rank_before)
    return distributions.partial_f_upper(ops, share, df, below)
