"""Selection as a step that can be repeated on a batch of training sets."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._linalg import tableau
from regx._linalg.root import Root
from regx._linalg.subsets import Model, fit_columns, some
from regx._model.lines import Line, line_of
from regx._model.procedure import Estimators
from regx._model.refit import Refit
from regx._selection import exhaustive
from regx._selection.exhaustive.nodes import Ranking
from regx._selection.rule import Rule, Search
from regx._selection.stepping import most_steps, step_through
from regx._selection.stop import Stop


class Select(NamedTuple):
    rule: Rule

    def apply(self, refit: Refit, given: None) -> Refit:
        sample, rule = refit.sample, self.rule
        ops = sample.ops
        root = sample.rows() if rule.criterion == "press" else sample.root()
        found, _ = search(ops, root, rule)
        selected, line = outcome(ops, root, found, rule=rule)
        return refit._replace(
            columns=rule.coded_columns(ops, selected),
            widest=rule.widest,
            failed=refit.failed | (found.stop == Stop.REFUSED.value),
            choices={
                **refit.choices,
                "selected": selected,
                "unproven": found.stop == Stop.TIME_LIMIT.value,
            },
            line=line,
            by_size=lambda: _by_size(ops, root, found, rule),
        )

    def cells(self, rows: int, columns: int) -> int:
        rule = self.rule
        length = rows if rule.criterion == "press" else min(rows, columns)
        models = rule.most + 2 if rule.method == "exhaustive" else most_steps(rule, length) + 1
        return 6 * columns * (length + 6) + 4 * columns * models


class Keep(NamedTuple):
    """A frozen selection."""

    rule: Rule

    def apply(self, refit: Refit, selected: Array) -> Refit:
        ops = refit.sample.ops
        selected = ops.xp.broadcast_to(selected, (refit.sample.size, self.rule.terms))
        columns = self.rule.coded_columns(ops, selected)
        choices = {**refit.choices, "selected": selected}
        return refit._replace(columns=columns, widest=self.rule.widest, choices=choices)

    def cells(self, rows: int, columns: int) -> int:
        return 6 * columns * (min(rows, columns) + 6)


def search(
    ops: Ops, root: Root, rule: Rule, tick: Tick | None = None
) -> tuple[Search, Ranking | None]:
    if rule.method != "exhaustive":
        return ops.run(step_through, root, rule=rule), None
    ranking = exhaustive.rank_subsets(ops, root, rule, tick)
    return ops.run(exhaustive.as_search, root, ranking, rule=rule), ranking


def outcome(ops: Ops, root: Root, found: Search, *, rule: Rule) -> tuple[Array, Line]:
    """Each member's selected terms, and their fit."""
    xp = ops.xp
    selected, model = (
        ops.pick(found.chosen, found.last),
        tuple(ops.pick(a, found.last) for a in found[1:5]),
    )

    def in_order(members: Array) -> Model:
        # Which of some dependent columns is aliased must not depend on the order of the steps.
        wanted = rule.coded_columns(ops, xp.take(selected, members, axis=0))
        return fit_columns(ops, some(ops, root, members), wanted)

    if rule.may_alias:  # A term's spare columns make some aliased, so they come this way too.
        model = ops.redo(
            xp.any(xp.isnan(model[2]), axis=1), in_order, model, size=selected.shape[0]
        )
    return selected, line_of(ops, root, Model(*model), rule.intercept)


def _by_size(ops: Ops, root: Root, found: Search, rule: Rule) -> tuple[Line, Array]:
    xp, (place, reached) = ops.xp, last_of_each_size(ops, root, found, rule)
    coef, null = found.coef, found.null
    if rule.method != "forward" or rule.keep:  # Or else step k has k terms already.
        coef, null = (
            xp.take_along_axis(array, place[:, :, None], axis=1) for array in (coef, null)
        )
    return line_of(ops, root, Model(None, None, coef, null), rule.intercept), reached


def last_of_each_size(ops: Ops, root: Root, found: Search, rule: Rule) -> tuple[Array, Array]:
    """(B, sizes): the place of the last model that had each size, and whether any had."""
    xp, models = ops.xp, found.rss.shape[1] - (rule.method == "exhaustive")
    size = xp.where(xp.isnan(found.rss), -1.0, xp.sum(ops.real(found.chosen), axis=2))[:, :models]
    sizes = ops.real(ops.arange(rule.sizes(root.vectors.shape[2])))
    match = xp.flip(size, axis=1)[:, None, :] == sizes[:, None]
    return models - 1 - ops.first(match), xp.any(match, axis=2)


def estimators(ops: Ops, root: Root, found: Search, *, rule: Rule) -> Estimators:
    """Those of the last model of each size, for a batch of one."""
    xp, (place, reached) = ops.xp, last_of_each_size(ops, root, found, rule)
    wanted = rule.coded_columns(ops, xp.take(found.chosen[0, ...], place[0, :], axis=0))

    def step(size: Any, state: tuple[Any, Array]) -> tuple[Any, Array]:
        table = tableau.settle(ops, root, state[0], (wanted[size, :] & reached[0, size])[None, :])
        return table, ops.store(state[1], size, tableau.duals(ops, table)[0, ...])

    start = tableau.empty(ops, root), ops.full((*wanted.shape, root.vectors.shape[2]), 0.0)
    maps = ops.repeat(wanted.shape[0], step, start)[1]
    return Estimators(
        ops.real(ops.arange(wanted.shape[0])), xp.where(reached[0, :, None, None], maps, xp.nan)
    )
