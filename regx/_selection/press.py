"""PRESS of each model on a search's path, from one pass over the rows."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg import tableau
from regx._linalg.factor import Factor
from regx._linalg.limits import LIMITS
from regx._linalg.root import Root
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._selection.rule import Rule, Search


def press_along(fit: Fit, root: Root, search: Search, rule: Rule) -> Array:
    """`search` has a batch of one, and `root` is along the fit's own basis."""
    ops, unit = fit.ops, root.scale[0, -1]
    trail = ops.run(_retrace, root, search, rule=rule)
    if not ops.is_traced():  # Leave out the padding, but not so exactly that each call compiles.
        moves = int(ops.xp.sum(ops.real(trail.signs != 0)))
        moves = min(moves // 16 * 16 + 16, trail.signs.shape[0])
        trail = trail._replace(
            **{name: getattr(trail, name)[:moves, ...] for name in trail._fields[:3]}
        )
    (press,) = fit.add_up(
        lambda part: (ops.run(_press, part.factor, trail, unit, intercept=rule.intercept),)
    )
    return press + 0 * search.rss[0, :]


class _Trail(NamedTuple):
    """The directions that enter and leave as one model turns into the next."""

    directions: Array  # (moves, r)
    signs: Array  # (moves,) 0 for padding
    models: Array  # (moves,) the model that each leads to
    residuals: Array  # (models, r)


def _retrace(ops: Ops, root: Root, search: Search, *, rule: Rule) -> _Trail:
    xp, length = ops.xp, root.vectors.shape[2]
    wanted, models = rule.columns_of(ops, search.chosen[0, ...]), search.rss.shape[1]
    widest = (
        min(rule.widest, length) if rule.method == "exhaustive" else max(map(len, rule.columns))
    )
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
    return ops.loop(lambda state: (state[1] <= search.last)[0], step, start, most + models)[3]


def _press(ops: Ops, factor: Factor, trail: _Trail, unit: Array, *, intercept: bool) -> Array:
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
