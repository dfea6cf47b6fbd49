"""Every criterion for each model that a selection passed through."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, distributions, ops_of
from regx._backend.ops import Arrays
from regx._backend.record import static
from regx._display import Description, Table
from regx._linalg import tableau
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._model.result import Result
from regx._model.statistics import Summary, ratio
from regx._selection.criteria import CRITERIA, Models, every_criterion
from regx._selection.rule import Rule, Search


class Path(Result):
    """One entry for each model: the start and each step, or the best subset of each size.

    The arrays have a fixed length, and are padded with NaN. `reached` marks the real entries.
    """

    MEASURES: ClassVar = ("size", "rank", "rss", "r2", "q2", *CRITERIA, "p_value")
    FIELDS: ClassVar = ("selected", *MEASURES)

    selected: Array  #: (models, terms) masks
    size: Array  #: the number of terms
    rank: Array  #: p, with the intercept
    rss: Array
    r2: Array
    q2: Array  #: optimistic, since the same rows chose the terms
    aic: Array
    aicc: Array
    bic: Array
    cp: Array
    r2_adj: Array
    press: Array
    p_value: Array  #: the partial F test of the step; also optimistic
    terms: tuple[str, ...] = static()
    by_steps: bool = static()

    @property
    def ops(self) -> Ops:
        return ops_of(self.rss)

    @property
    def reached(self) -> Array:
        return self.rss == self.rss

    @property
    def moves(self) -> list[str]:
        """Each model's step, as "+ x1", or for best subsets its terms. Eager only."""
        host = self._single()
        names, masks = np.array(self.terms, object), host.selected[host.reached]
        if not self.by_steps:
            return [" + ".join(names[mask]) or "(none)" for mask in masks]
        term = (masks[1:] != masks[:-1]).argmax(axis=1)
        signs = np.where(masks[1:][np.arange(len(term)), term], "+", "-")
        return ["start", *map("{} {}".format, signs, names[term])][: len(masks)]

    def to_dict(self) -> dict[str, Any]:
        reached = np.flatnonzero(self._single().reached)
        fields = super().to_dict()
        return (
            fields
            | {name: [fields[name][i] for i in reached] for name in self.FIELDS}
            | {"moves": self.moves}
        )

    def table(self, names: dict[str, str], most: int = 60) -> Table:
        columns = {label: getattr(self, name)[self.reached] for name, label in names.items()}
        columns |= {k: v.astype(int) for k, v in columns.items() if k in ("size", "rank")}
        return Table("step" if self.by_steps else "terms", self.moves, columns, most, digits=5)

    def _notes(self) -> list[str]:
        reasons = {
            "cp": "Cp is undefined, since the full model leaves no residual.",
            "press": "PRESS and Q² are undefined where a row has a leverage of 1.",
            "aicc": "AICc is undefined with fewer than 3 residual degrees of freedom.",
        }
        return [
            why
            for name, why in reasons.items()
            if np.isnan(getattr(self, name)[self.reached]).any()
        ]

    def _describe(self) -> Description:
        shown = self.MEASURES if self.by_steps else self.MEASURES[:-1]
        return Description("Selection path", self.table({m: m for m in shown}), notes=self.notes)


class _Trail(NamedTuple):
    """The directions that enter and leave as one model turns into the next."""

    directions: Array  # (moves, r)
    signs: Array  # (moves,) 0 for padding
    models: Array  # (moves,) the model that each leads to
    residuals: Array  # (models, r)


def path_of(fit: Fit, status: Array, root: Root, search: Search, rule: Rule) -> Path:
    """`search` has a batch of one, and `root` is along the fit's own basis."""
    ops, by_steps = fit.ops, rule.method != "exhaustive"
    trail = ops.run(_retrace, root, search, rule=rule)
    if not ops.is_traced():  # Leave out the padding, but not so exactly that each call compiles.
        moves = int(ops.xp.sum(ops.real(trail.signs != 0)))
        moves = min(moves // 16 * 16 + 16, trail.signs.shape[0])
        trail = _Trail(*(a[:moves, ...] for a in trail[:3]), trail.residuals)
    parts = fit.factor, fit.summary, fit.has_constant, root, search, trail
    values = ops.run(_measure, *parts, rule=rule)
    terms = tuple(term.name for term in fit.labels.terms)
    return Path(status, **values, terms=terms, by_steps=by_steps)


def _retrace(ops: Ops, root: Root, search: Search, *, rule: Rule) -> _Trail:
    xp, (_, columns, length) = ops.xp, root.vectors.shape
    wanted, models = rule.columns_of(ops, search.chosen[0, ...]), search.rss.shape[1]
    widest = min(columns - 1, length, rule.most * max(map(len, rule.columns)))
    if rule.method != "exhaustive":
        widest = max(map(len, rule.columns))
    most = length + 2 * widest * models

    def step(_: Any, state: tuple[Any, ...]) -> tuple[Any, ...]:
        table, at, count, trail = state
        column, go = tableau.next_move(ops, table, xp.take(wanted, at, axis=0))
        sign = ops.real(go) * (1 - 2 * ops.real(ops.pick(table.active, column)))
        table, direction = tableau.pivot(ops, root, table, column, go)
        places, values = (count, count, count, at), (direction, sign, at, table.residuals)
        trail = _Trail(*map(ops.put, trail, places, values))
        arrived = ~tableau.next_move(ops, table, xp.take(wanted, at, axis=0))[1]
        return table, at + xp.astype(arrived, at.dtype), count + xp.astype(go, at.dtype), trail

    zero = ops.full(1, 0, ops.integer)
    trail = _Trail(
        ops.full((most + 1, length), 0.0),
        ops.full(most + 1, 0.0),
        ops.full(most + 1, 0, ops.integer),
        ops.full((models, length), 0.0),
    )
    start = tableau.empty(ops, root), zero, zero, trail
    return ops.loop(lambda state: (state[1] <= search.last)[0], step, start, most + models)[3]  # type: ignore[no-any-return]


def _measure(
    ops: Ops,
    factor: Factor,
    summary: Summary,
    has_constant: Array,
    root: Root,
    search: Search,
    trail: _Trail,
    *,
    rule: Rule,
) -> dict[str, Array]:
    xp, unit = ops.xp, root.scale[0, -1]
    chosen, rss, rank = (a[0, ...] for a in search[:3])
    rss = xp.where((rank == 0) & rule.intercept, summary.tss + 0 * rss, rss * unit**2)
    rank, n = rank + int(rule.intercept) + 0 * rss, ops.real(summary.n)
    press = _press(ops, factor, trail, unit, rule.intercept) + 0 * rss
    variance = xp.where(factor.perfect, xp.nan, summary.sigma**2)
    tss = xp.where(summary.tss > 0, summary.tss, xp.nan)
    values = every_criterion(
        xp, Models(rss, rank, press, n, tss, n - ops.real(has_constant), variance)
    )

    before = [xp.concat([a[:1] * xp.nan, a[:-1]]) for a in (rss, rank)]
    share = ratio(ops, xp.minimum(rss, before[0]), xp.maximum(rss, before[0]))
    df = xp.where(rank == before[1], xp.nan, abs(rank - before[1]))
    p_value = xp.exp(distributions.f_log_upper(ops, share, df, n - xp.maximum(rank, before[1])))
    return values | {
        "selected": chosen & (rss == rss)[:, None],
        "size": xp.sum(ops.real(chosen), axis=1) + 0 * rss,
        "rank": rank,
        "rss": rss,
        "p_value": p_value + (xp.nan if rule.method == "exhaustive" else 0),
    }


def _press(ops: Ops, factor: Factor, trail: _Trail, unit: Array, intercept: bool) -> Array:
    """With counts, every copy of a row is left out together."""
    xp, models = ops.xp, trail.residuals.shape[0]
    effect = trail.signs[:, None] * ops.real(trail.models[:, None] <= ops.arange(models))
    to_rows = trail.residuals * unit

    def kernel(w: Array | None, basis: Array) -> tuple[Arrays, Arrays]:
        design = basis[:, intercept:-1]
        leverage = (design @ trail.directions[:, :-1].T) ** 2 @ effect + int(
            intercept
        ) / factor.total
        remainder = 1 - weigh(leverage, w)
        alone = remainder < 10 * LIMITS[ops.bits].tie
        residuals = design @ to_rows[:, :-1].T + basis[:, -1:]  # Every model leaves all of e.
        deleted = (residuals / xp.where(alone, 1.0, remainder)) ** 2
        return (), (xp.sum(weigh(deleted, w), axis=0), xp.sum(ops.real(alone), axis=0))

    size = max(ops.block_cells // max(effect.shape), 256)
    press, alone = ops.blocks(kernel, factor.weights, factor.basis, size=size)[1]
    return xp.where(alone > 0, xp.nan, press)
