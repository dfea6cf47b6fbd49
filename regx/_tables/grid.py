"""The design at chosen levels of some columns, averaged over the levels of the others."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regx._backend import ops_for
from regx._backend.options import listing, nearest
from regx._model.fitting import check_size
from regx._model.labels import Grid
from regx._tables import values
from regx._tables.code import whole_column
from regx._tables.headings import folded
from regx._tables.recipe import Recipe
from regx._tables.rowwise import refuse_unless_rowwise
from regx._tables.terms import Variable, columns_in


class _Axis:
    """The values that one column takes in the grid, and what each is called."""

    def __init__(self, cells: pd.Series, levels: Sequence[Any] | None = None) -> None:
        self.cells = cells.reset_index(drop=True)
        self.levels = tuple(self.cells.tolist() if levels is None else levels)


def grid_of(
    recipes: tuple[Recipe, Recipe],
    cells: pd.DataFrame,
    names: Sequence[str],
    at: Mapping[str, Any],
    counts: Any,
    flags: Collection[str],
) -> Grid:
    """`recipes` are the terms' and the offsets'. `cells` are those of the fit's own rows.

    The columns `flags` held True and False.
    """
    if counts is not None:
        cells, counts = cells[counts > 0], counts[counts > 0]
    learned = recipes[0].learned | recipes[1].learned
    refuse_unless_rowwise(learned)
    axes = {name: _axis(cells[name], learned, counts, name in flags) for name in cells.columns}
    given = {_column_named(name, axes, learned): each for name, each in at.items()}
    axes |= {name: _given_axis(name, each, axes[name]) for name, each in given.items()}
    shown = [_column_named(name, axes, learned) for name in names]
    if len(set(shown)) < len(shown):
        raise ValueError("by must name other columns than the factor, each once")
    for name in shown:
        if len(axes[name].levels) == 1 and name not in given and cells[name].nunique() > 1:
            raise ValueError(
                f"{name!r} holds numbers, not levels: write C({name}) in the formula, or in Python "
                f"choose values with at={{{name!r}: [...]}}"
            )
    design, offsets = (_averaged(recipe, axes, shown) for recipe in recipes)
    others = {name: axis.levels for name, axis in axes.items() if name not in shown}
    averaged = [name for name, levels in others.items() if len(levels) > 1]
    fixed = [f"{name} = {_text(levels[0])}" for name, levels in others.items() if len(levels) == 1]
    legend = [f"Averaged over {listing(averaged)}."] * bool(averaged)
    legend += [f"At {listing(fixed)}."] * bool(fixed)
    return Grid(tuple(axes[n].levels for n in shown), design, offsets.sum(axis=1), tuple(legend))


def _axis(
    column: pd.Series, learned: Mapping[Variable, values.Learned], counts: Any, is_flag: bool
) -> _Axis:
    name, column = str(column.name), column.reset_index(drop=True)
    factors = [v for v, each in learned.items() if each.levels and v.columns == (name,)]
    if sum(name in v.columns for v in learned) > 1:  # Then a row of a level is not like the others.
        factors = [v for v in factors if whole_column(v)]
    if factors:  # One row stands for each level.
        variable = factors[0]
        codes: Any = values.repeat(variable, learned[variable], {name: column}, column.index)
        places, rows = np.unique(codes.places, return_index=True)
        return _Axis(column.iloc[rows], [codes.levels[place] for place in places])
    if column.dtype.kind not in "fiu" or column.nunique() == 2:
        found = column.drop_duplicates().sort_values()
        return _Axis(found, found.astype(bool).tolist() if is_flag else None)
    return _Axis(pd.Series([np.average(column.to_numpy(np.float64), weights=counts)]))


def _given_axis(name: str, given: Any, own: _Axis) -> _Axis:
    given = list(given) if np.ndim(given) else [given]
    if given and all(level in own.levels for level in given):
        return _Axis(own.cells.iloc[[own.levels.index(level) for level in given]], given)
    cells = pd.Series(given)
    if not (
        own.cells.dtype.kind in "fiu" and cells.dtype.kind in "fiu" and np.isfinite(cells).all()
    ):
        allowed = "numbers" if len(own.levels) == 1 else f"among {listing(map(repr, own.levels))}"
        raise ValueError(f"at has {given!r} for {name!r}; its values must be {allowed}")
    return _Axis(cells)


def _column_named(name: Any, axes: Mapping[str, _Axis], learned: Mapping[Variable, Any]) -> str:
    known = {v.text: v.columns[0] for v in learned if learned[v].levels and len(v.columns) == 1}
    known |= {column: column for column in axes}
    alike = {column for text, column in known.items() if folded(text) == folded(str(name))}
    if name in known or len(alike) == 1:
        return known.get(name) or alike.pop()
    raise ValueError(
        f"the model has no column {name!r}; it has {listing(axes)}{nearest(name, axes)}"
    )


def _averaged(recipe: Recipe, axes: Mapping[str, _Axis], shown: list[str]) -> Any:
    """A term depends on few columns, so each is averaged over a small grid of its own."""
    shape = [len(axes[name].levels) for name in reversed(shown)]
    check_size(ops_for({}), math.prod(shape), len(recipe.names))
    parts = [np.empty((*shape, 0))]
    for place, term in enumerate(recipe.terms):
        used = columns_in(term)
        order = [*reversed(shown), *(name for name in used if name not in shown)]
        sizes = [len(axes[name].levels) if name in used else 1 for name in order]
        check_size(ops_for({}), math.prod(sizes), len(used))
        places = dict(zip(order, np.indices(sizes).reshape(len(order), -1), strict=True))
        cells = {name: axes[name].cells.iloc[places[name]].reset_index(drop=True) for name in used}
        columns = recipe.term_design(place, pd.DataFrame(cells))
        width, outer = columns.shape[1], sizes[: len(shown)]
        mean = columns.reshape(*outer, math.prod(sizes[len(shown) :]), width).mean(axis=-2)
        parts.append(np.broadcast_to(mean, (*shape, width)))
    return np.concatenate(parts, axis=-1).reshape(math.prod(shape), len(recipe.names))


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
