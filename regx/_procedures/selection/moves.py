"""What adding or dropping each term would do, and doing it: by sweeps, or on the tableau."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._backend.tree import map_leaves
from regx._learning.press import Submodels
from regx._linalg import subsets, sweep, tableau
from regx._linalg.root import Root
from regx._linalg.subsets import Solution
from regx._linalg.tableau import SHADOW, Tableau, reciprocal, times
from regx._procedures.selection.rule import Rule

#: PRESS of some models on each training set, (B, K)
PressOf = Callable[[Submodels], Array]


class Effects(NamedTuple):
    """(B, terms): of adding each term that is out, and of dropping each that is in."""

    rss: Array  # (B, 1) before the move
    gain: Array  # the fall in RSS
    df: Array  # the rise in rank
    new_press: Array | None = None
    press: Array | None = None  # (B, 1) before the move


class BySweeps:
    """For terms of one column each, and no PRESS. It has the same methods as `OnTableau`."""

    def __init__(self, ops: Ops, root: Root, rule: Rule) -> None:
        self.ops, self.root, self.rule = ops, root, rule

    def start(self, chosen: Array, steps: int) -> sweep.Swept:
        first = self.rule.terms if self.rule.method == "backward" else len(self.rule.keep)
        return sweep.swept_in(self.ops, self.root, chosen, first, steps)

    def record(self, swept: sweep.Swept, chosen: Array) -> Arrays:
        """What to keep of each model, in the least time."""
        return swept.cross, swept.diagonal

    def models(self, *records: Array) -> Solution:
        return subsets.of_swept(self.ops, *records)

    def effects(self, swept: sweep.Swept, chosen: Array) -> Effects:
        gain = (swept.cross * swept.cross / swept.diagonal)[:, :-1]
        df = 1.0 if self.rule.method == "forward" else self.ops.xp.sign(swept.diagonal[:, :-1])
        return Effects(swept.diagonal[:, -1:], gain, df)

    def move(self, swept: sweep.Swept, term: Array, own: Array, chosen: Array) -> sweep.Swept:
        return sweep.sweep(self.ops, self.root, swept, term, own)


class OnTableau:
    """For any terms and any data. `press_of` is given where PRESS is the criterion."""

    def __init__(self, ops: Ops, root: Root, rule: Rule, press_of: PressOf | None = None) -> None:
        self.ops, self.root, self.rule, self.press_of = ops, root, rule, press_of
        self.bands = [ops.asarray(columns, ops.integer) for _, columns in rule.bands]
        order = np.concatenate([terms for terms, _ in rule.bands])
        self.places = ops.asarray(np.argsort(order), ops.integer)
        self.orders = [ops.asarray(terms, ops.integer) for terms, _ in rule.bands]

    def start(self, chosen: Array, steps: int) -> Tableau:
        ops, table = self.ops, tableau.empty(self.ops, self.root)
        if self.rule.keep:  # First, so that their columns depend on no term that can leave.
            table = self._settle(table, chosen & ops.asarray(self.rule.kept, ops.xp.bool))
        if self.rule.method != "backward":
            return table
        # Of many near neighbours, the fit has found which ones span the rest.
        wanted = self.rule.columns_of(ops, chosen)
        first = wanted & (self.root.independent | table.active[:, :-1])
        return tableau.settle(ops, self.root, table, wanted, first)

    def record(self, table: Tableau, chosen: Array) -> Arrays:
        ops = self.ops
        return subsets.of_tableau(ops, self.root, table, self.rule.columns_of(ops, chosen))

    def models(self, *records: Array) -> Solution:
        return Solution(*records)

    def effects(self, table: Tableau, chosen: Array) -> Effects:
        xp = self.ops.xp
        found = [
            self._of_band(table, chosen, xp.take(chosen, terms, axis=1), columns)
            for terms, columns in zip(self.orders, self.bands, strict=True)
        ]

        def in_order(*bands: Array) -> Array:
            return xp.take(xp.concat(bands, axis=1), self.places, axis=1)

        by_term = map_leaves(in_order, *((band.gain, band.df, band.new_press) for band in found))
        return Effects(found[0].rss, *by_term, found[0].press)

    def move(self, table: Tableau, term: Array, own: Array, chosen: Array) -> Tableau:
        return self._settle(table, chosen)

    def _settle(self, table: Tableau, chosen: Array) -> Tableau:
        return tableau.settle(self.ops, self.root, table, self.rule.columns_of(self.ops, chosen))

    def _of_band(self, table: Tableau, chosen: Array, inside: Array, columns: Array) -> Effects:
        ops, xp, rule = self.ops, self.ops.xp, self.rule
        shape = chosen.shape[0], *columns.shape
        if rule.single:
            blocks, active = table.vectors[:, :-1, None, :], table.active[:, :-1, None]
        else:
            flat = xp.reshape(xp.where(columns < 0, 0, columns), (-1,))
            blocks = xp.reshape(xp.take(table.vectors, flat, axis=1), (*shape, -1))
            active = xp.reshape(xp.take(table.active, flat, axis=1), shape)
        usable = (active == inside[:, :, None]) & (columns >= 0)
        moved = tableau.orthonormal(ops, blocks, inside, usable)
        # With single columns and no hierarchy, aliased ones leave before any that they depend on.
        if rule.method != "forward" and (not rule.single or rule.hierarchy is not None):
            moved = self._less_revived(table, chosen, moved, inside, columns)

        flat = xp.reshape(moved, (shape[0], -1, moved.shape[-1]))
        targets = xp.stack([table.residuals, self.root.vectors[:, -1, :]], axis=2)
        both = xp.reshape(flat @ targets, (*shape, 2))
        along = xp.where(inside[:, :, None], both[..., 1], both[..., 0])
        sign = 1 - 2 * ops.real(inside)
        gain = sign * xp.vecdot(along, along)
        df = sign * xp.round(xp.sum(xp.vecdot(moved, moved), axis=2))
        effects = Effects(tableau.squares(ops, table.vectors[:, -1:, :]), gain, df)
        if self.press_of is None:
            return effects
        found = self.press_of(self._neighbours(table, moved, along, sign))
        return effects._replace(new_press=found[:, 1:], press=found[:, :1])

    def _neighbours(self, table: Tableau, moved: Array, along: Array, sign: Array) -> Submodels:
        """The model as it is, and then after each move: of some directions, with y's parts."""
        ops, xp = self.ops, self.ops.xp
        moved, along, sign = (
            xp.concat([xp.zeros_like(array[:, :1, ...]), array], axis=1)
            for array in (moved, along, sign)
        )
        residuals = table.residuals[:, None, :] - times(moved.mT, sign[:, :, None] * along)
        # A projection is its own square, so its rows can serve as the model's directions.
        hat = tableau.duals(ops, table).mT @ self.root.vectors[:, :-1, :]
        return Submodels(residuals, hat, xp.ones_like(hat[:, :1, :]), moved, sign)

    def _less_revived(
        self, table: Tableau, chosen: Array, moved: Array, inside: Array, columns: Array
    ) -> Array:
        """When a term leaves, the other terms' aliased columns win back some of its directions."""
        ops, xp = self.ops, self.ops.xp
        batch, terms, width, _ = moved.shape
        aliased = self.rule.columns_of(ops, chosen) & ~table.active[:, :-1]
        others = ~xp.any(columns[:, :, None] == ops.arange(aliased.shape[1]), axis=1)
        shadows = table.vectors[:, :-1, -SHADOW:]
        noise = xp.vecdot(shadows, shadows) + 16 * ops.eps
        weight = ops.real(aliased[:, None, :] & others & inside[:, :, None]) / noise[:, None, :]

        def step(_: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            reach, moved = state
            size = xp.sum(reach**2, axis=2) * weight
            largest = xp.max(size, axis=2, keepdims=True)
            place = ops.arange(size.shape[2]) == ops.first(size >= largest)[:, :, None]
            vector = times(reach, ops.real(place & (largest > 1)))
            scaled = vector * reciprocal(ops, xp.vecdot(vector, vector))[..., None]
            reach, moved = (a - ops.outer(scaled, times(a.mT, vector)) for a in state)
            return reach, moved

        def left(state: tuple[Array, Array]) -> Array:
            return xp.any(xp.sum(state[0] ** 2, axis=2) * weight > 1)

        reach = xp.reshape(moved, (batch, terms * width, -1)) @ self.root.vectors[:, :-1, :].mT
        return ops.loop(left, step, (xp.reshape(reach, (batch, terms, width, -1)), moved), width)[1]
