"""Selection as a step that can be repeated on a batch of training sets."""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.ops import Tick
from regx._linalg.root import Root
from regx._linalg.subsets import Model, fit_columns, some
from regx._model.procedure import Line, Refit, line_of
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
            columns=rule.columns_of(ops, selected),
            failed=refit.failed | (found.stop == Stop.REFUSED.value),
            choices={
                **refit.choices,
                "selected": selected,
                "unproven": found.stop == Stop.TIME_LIMIT.value,
            },
            line=line,
            by_size=_by_size(ops, root, found, rule),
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
        columns = self.rule.columns_of(ops, selected)
        return refit._replace(columns=columns, choices={**refit.choices, "selected": selected})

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
    selected, *model = (ops.pick(array, found.last) for array in found[:5])

    def in_order(members: Array) -> Model:
        # Which of some dependent columns is aliased must not depend on the order of the steps.
        wanted = rule.columns_of(ops, xp.take(selected, members, axis=0))
        return fit_columns(ops, some(ops, root, members), wanted)

    if rule.method != "exhaustive" and (not rule.single or rule.keep or rule.hierarchy is not None):
        model = ops.redo(
            xp.any(xp.isnan(model[2]), axis=1), in_order, model, size=selected.shape[0]
        )
    return selected, line_of(ops, root, Model(*model), rule.intercept)


def _by_size(ops: Ops, root: Root, found: Search, rule: Rule) -> Line:
    """The last model that each member had of each size. Infinite for a size that it never had."""
    xp, models = ops.xp, found.rss.shape[1] - (rule.method == "exhaustive")
    sizes = min(rule.most, len(rule.keep) + root.vectors.shape[2]) + 1
    if rule.method == "backward":
        sizes = rule.terms + 1
    size = xp.where(xp.isnan(found.rss), -1.0, xp.sum(ops.real(found.chosen), axis=2))[:, :models]
    match = xp.flip(size, axis=1)[:, None, :] == ops.real(ops.arange(sizes))[:, None]
    place = (models - 1 - ops.first(match))[:, :, None]
    coef, null = (xp.take_along_axis(array, place, axis=1) for array in (found.coef, found.null))
    line = line_of(ops, root, Model(None, None, coef, null), rule.intercept)
    return line._replace(coef=xp.where(xp.any(match, axis=2, keepdims=True), line.coef, xp.inf))
