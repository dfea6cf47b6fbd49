"""PRESS of each model on a search's path, from one pass over the rows."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._learning.data import Data, data_of
from regx._learning.press import Submodels, press
from regx._linalg import tableau
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._procedures.selection.rule import Rule, Search

# The number of moves is rounded up to a multiple of this.
_MOVES_ROUNDED = 16


def press_along(fit: Fit, root: Root, search: Search, rule: Rule) -> Array:
    """`search` has a batch of one, and `root` is along the fit's own basis."""
    ops = fit._ops
    trail = ops.run(_retrace, root, search, rule=rule)
    if not ops.is_traced():  # Leave out the padding, but not so exactly that each call compiles.
        moves = int(ops.xp.sum(ops.real(trail.signs != 0)))
        moves = min((moves // _MOVES_ROUNDED + 1) * _MOVES_ROUNDED, trail.signs.shape[0])
        cut = {
            name: getattr(trail, name)[:moves, ...] for name in ("directions", "signs", "models")
        }
        trail = trail._replace(**cut)
    return ops.spoiled_by(search.rss[0, :], ops.run(_press, data_of(fit), trail, rule=rule))


class _Trail(NamedTuple):
    """The directions that enter and leave as one model turns into the next."""

    directions: Array  # (moves, r)
    signs: Array  # (moves,) 0 for padding
    models: Array  # (moves,) the model that each leads to
    residuals: Array  # (models, r)


class _Retracing(NamedTuple):
    table: tableau.Tableau
    at: Array  # the model that it is moving to
    moves: Array  # so far
    trail: _Trail


def _retrace(ops: Ops, root: Root, search: Search, *, rule: Rule) -> _Trail:
    xp, length = ops.xp, root.vectors.shape[2]
    wanted, models = rule.columns_of(ops, search.chosen[0, ...]), search.rss.shape[1]
    widest = (
        min(rule.widest, length) if rule.method == "exhaustive" else max(map(len, rule.columns))
    )
    most = length + 2 * widest * models
    # Adding a column is accurate however collinear they are, so elimination is retraced backwards.
    onward = -1 if rule.method == "backward" else 1

    def step(_: Any, state: _Retracing) -> _Retracing:
        table, at, count, trail = state
        column, go = tableau.next_move(ops, table, xp.take(wanted, at, axis=0))
        sign = ops.real(go) * (1 - 2 * ops.real(ops.pick(table.active, column)))
        table, direction = tableau.pivot(ops, root, table, column, go)
        places, values = (count, count, count, at), (direction, sign, at, table.residuals)
        trail = _Trail(*map(ops.put, trail, places, values))
        arrived = ~tableau.next_move(ops, table, xp.take(wanted, at, axis=0))[1]
        at, count = at + onward * xp.astype(arrived, at.dtype), count + xp.astype(go, at.dtype)
        return _Retracing(table, at, count, trail)

    zero = ops.full(1, 0, ops.integer)
    trail = _Trail(
        ops.full((most + 1, length), 0.0),
        ops.full(most + 1, 0.0),
        ops.full(most + 1, 0, ops.integer),
        ops.full((models, length), 0.0),
    )
    last = xp.astype(search.last, ops.integer)
    start = _Retracing(tableau.empty(ops, root), zero if onward > 0 else last, zero, trail)
    end = ops.loop(lambda now: ((now.at >= 0) & (now.at <= last))[0], step, start, most + models)
    return end.trail


def _press(ops: Ops, data: Data, trail: _Trail, *, rule: Rule) -> Array:
    xp, sets = ops.xp, data.sets(ops)
    places = ops.arange(trail.residuals.shape[0])[:, None]
    has_moved = trail.models >= places if rule.method == "backward" else trail.models <= places
    signs = trail.signs * ops.real(has_moved)
    models = Submodels(trail.residuals[None, ...], trail.directions[None, ...], signs[None, ...])
    found = press(sets, models)[0, :] * sets.root().scale[0, -1] ** 2
    return xp.where(xp.isfinite(found), found, xp.nan)
