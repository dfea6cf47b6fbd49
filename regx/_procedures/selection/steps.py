"""Selection as a learner: search each training set's root, and hand on the chosen columns."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from regx._backend import Array, Ops
from regx._learning.fitted import Choice, Fitted, ModelPath
from regx._learning.in_memory import MemorySets
from regx._learning.least_squares import LeastSquares
from regx._learning.linear import Linear
from regx._learning.press import press
from regx._learning.sets import Sets
from regx._linalg import tableau
from regx._linalg.root import Root
from regx._linalg.subsets import Solution, fit_columns
from regx._procedures.selection import exhaustive
from regx._procedures.selection.rule import Rule, Search
from regx._procedures.selection.stepping import most_steps, step_through
from regx._procedures.selection.stop import Stop

# PRESS holds about this many numbers for each row of a set, and scores this many rows at a time.
_PRESS_ROW_ARRAYS, _PRESS_ROWS = 6, 256


@dataclass(frozen=True)
class Select:
    rule: Rule

    def fit(self, sets: Sets, given: None) -> Fitted:
        rule, found = self.rule, search(sets, self.rule)
        selected, predictor = outcome(sets, found, rule)
        out_of_time = Choice(
            found.stop == Stop.TIME_LIMIT.value, note="the search reached its time limit"
        )
        return _on_terms(sets, selected, rule)._replace(
            predictor=predictor,
            choices={"selected": selected, "unproven": out_of_time},
            path=lambda: _by_size(sets, found, rule),
            rss=lambda: sets.ops.pick(found.rss, found.last) * sets.whole_root.scale[:, -1] ** 2,
            failed=found.stop == Stop.REFUSED.value,
        )

    def cells(self, rows: int, columns: int) -> int:
        rule, by_press = self.rule, self.rule.criterion == "press"
        is_exhaustive = rule.method == "exhaustive"
        length = rows if by_press and is_exhaustive else min(rows, columns)
        models = rule.most + 2 if is_exhaustive else most_steps(rule, length) + 1
        cells = 6 * columns * (length + tableau.SHADOW) + 4 * columns * models
        if by_press:
            cells += _PRESS_ROW_ARRAYS * (rows + columns * min(rows, _PRESS_ROWS))
        return cells


@dataclass(frozen=True)
class Keep:
    """A frozen selection. It is given the mask of its terms."""

    rule: Rule

    def fit(self, sets: Sets, selected: Array) -> Fitted:
        selected = sets.xp.broadcast_to(selected, (sets.size, self.rule.terms))
        return _on_terms(sets, selected, self.rule)._replace(choices={"selected": selected})

    def cells(self, rows: int, columns: int) -> int:
        return LeastSquares().cells(rows, columns)


@dataclass(frozen=True)
class KeepEachSize:
    """The path of a frozen selection, for a batch of one. It is given the search that made it."""

    rule: Rule

    def fit(self, sets: Sets, found: Search) -> Fitted:
        ops, xp, root = sets.ops, sets.xp, sets.root()
        place, reached = _last_of_each_size(ops, root, found, self.rule)
        chosen = xp.take(found.chosen[0, ...], place[0, :], axis=0)
        wanted = self.rule.coded_columns(ops, chosen) & reached[0, :, None]

        def smoothers(sizes: Array) -> Array:
            own = xp.take(wanted, sizes[0, :], axis=0)

            def step(i: Any, state: tuple[Any, Array]) -> tuple[Any, Array]:
                table = tableau.settle(ops, root, state[0], own[i, :][None, :])
                return table, ops.store(state[1], i, tableau.duals(ops, table)[0, ...])

            start = tableau.empty(ops, root), ops.full((*own.shape, root.vectors.shape[2]), 0.0)
            return ops.repeat(own.shape[0], step, start)[1][None, ...]

        path = ModelPath("size", ops.arange(place.shape[1]), None, reached)
        return Fitted(path=path, smoother=smoothers)


def search(sets: Sets, rule: Rule) -> Search:
    ops = sets.ops
    if rule.method == "exhaustive":
        root, leverage = root_to_rank(sets, rule)
        ranking = exhaustive.rank_subsets(ops, root, leverage, rule)
        return exhaustive.as_search(ops, sets.root(), ranking, rule=rule)
    if rule.criterion != "press":
        return step_through(ops, sets.root(), rule)
    sets.prepare_left_out()
    return step_through(ops, sets.root(), rule, partial(press, sets))


def root_to_rank(sets: Sets, rule: Rule) -> tuple[Root, Array | None]:
    """For an exhaustive search. PRESS needs an entry for each row, and the intercept's leverage."""
    if rule.criterion != "press":
        return sets.root(), None
    assert isinstance(sets, MemorySets)
    root, weights = sets.root_on_rows(), sets.whole_block.weights
    return root, int(sets.intercept) * weights / root.total[:, None]


def outcome(sets: Sets, found: Search, rule: Rule) -> tuple[Array, Linear]:
    """Each set's selected terms, and their fit."""
    ops, xp, root = sets.ops, sets.xp, sets.root()
    selected = ops.pick(found.chosen, found.last)
    parts = found.rss, found.rank, found.coef, found.null
    solution = Solution(*(ops.pick(array, found.last) for array in parts))

    def in_order(members: Array) -> Solution:
        # Which of some dependent columns is aliased must not depend on the order of the steps.
        wanted = rule.coded_columns(ops, ops.take(selected, members))
        return fit_columns(ops, ops.take(root, members), wanted)

    if rule.may_alias:  # A term's spare columns make some aliased, so they come this way too.
        aliased = xp.any(xp.isnan(solution.coef), axis=1)
        solution = ops.redo(aliased, in_order, solution, size=sets.size)
    return selected, sets.linear(solution.coef, solution.null)


def _on_terms(sets: Sets, selected: Array, rule: Rule) -> Fitted:
    onward = sets.with_columns(rule.coded_columns(sets.ops, selected), rule.widest)
    return LeastSquares().fit(onward, None)._replace(onward=onward)


def _by_size(sets: Sets, found: Search, rule: Rule) -> ModelPath:
    ops, xp, coef, null = sets.ops, sets.xp, found.coef, found.null
    place, reached = _last_of_each_size(ops, sets.root(), found, rule)
    if rule.method != "forward" or rule.keep:  # Or else step k has k terms already.
        coef, null = (xp.take_along_axis(a, place[:, :, None], axis=1) for a in (coef, null))
    return ModelPath("size", ops.arange(place.shape[1]), sets.linear(coef, null), reached)


def _last_of_each_size(ops: Ops, root: Root, found: Search, rule: Rule) -> tuple[Array, Array]:
    """(B, sizes): the place of the last model that had each size, and whether any had."""
    xp, models = ops.xp, found.rss.shape[1] - (rule.method == "exhaustive")
    size = xp.where(xp.isnan(found.rss), -1.0, xp.sum(ops.real(found.chosen), axis=2))[:, :models]
    sizes = ops.real(ops.arange(rule.sizes(root.vectors.shape[2])))
    match = xp.flip(size, axis=1)[:, None, :] == sizes[:, None]
    return models - 1 - ops.first(match), xp.any(match, axis=2)
