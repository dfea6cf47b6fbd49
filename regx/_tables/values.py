"""One variable's values as columns of numbers, and what is kept to do the same for new rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from regx._backend.options import listing
from regx._model.labels import name_rows
from regx._tables.code import whole_column
from regx._tables.evaluation import States, evaluate
from regx._tables.functions import Levels
from regx._tables.terms import Variable


class Learned(NamedTuple):
    """What the fit's rows settled about a variable. It is plain data, so that it pickles well."""

    names: tuple[str, ...]  # of its columns
    contrast_names: tuple[str, ...] | None  # of those beside a constant, if it spans one
    levels: tuple[Any, ...] | None  # None for numbers
    states: States


class Numbers(NamedTuple):
    arrays: list[Any]

    def columns(self, by_contrasts: bool) -> list[Any]:
        """Only a spline with its own intercept is ever asked for its contrasts."""
        return self.arrays[1:] if by_contrasts else self.arrays


class Codes(NamedTuple):
    places: Any  # of each row's level
    levels: list[Any]
    contrasts: Contrasts
    centred: bool = False  # each contrast has a mean of 0 over the levels

    def columns(self, by_contrasts: bool) -> list[Any]:
        if by_contrasts and len(self.levels) == 1:
            return []
        if by_contrasts and (self.centred or not isinstance(self.contrasts, TreatmentContrasts)):
            matrix = self.contrasts.get_coding_matrix(self.levels).to_numpy(np.float64)
            return list((matrix - self.centred * matrix.mean(axis=0)).T[:, self.places])
        shown = set(
            self.contrasts.get_coding_column_names(self.levels) if by_contrasts else self.levels
        )
        return [self.places == place for place, level in enumerate(self.levels) if level in shown]


def learn(
    variable: Variable, cells: Mapping[str, pd.Series], rows: pd.Index
) -> tuple[Learned, Numbers | Codes]:
    """From the fit's own rows, whose labels are `rows`."""
    states: States = {}
    value = evaluate(variable, cells, states)
    if not is_factor(value):
        names, numbers = _as_numbers(variable, value, len(rows))
        metadata = getattr(value, "__formulaic_metadata__", None)
        reduced = names[1:] if metadata and metadata.spans_intercept else None
        return Learned(names, reduced, None, states), numbers
    factor = value if isinstance(value, Levels) else Levels(value)
    _require_rows(variable, factor.values, len(rows))
    try:
        levels = _levels(variable, factor, cells)
        codes = _as_codes(variable, factor, levels, rows)
        names = tuple(f"{variable.text}[{level}]" for level in levels)
        reduced = _contrast_names(variable, codes) if factor.spans_intercept else None
    except (TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"cannot make a factor of {variable.text}: {error}") from error
    return Learned(names, reduced, tuple(levels), states), codes


def repeat(
    variable: Variable, learned: Learned, cells: Mapping[str, pd.Series], rows: pd.Index
) -> Numbers | Codes:
    """For any rows, as for the fit's."""
    value = evaluate(variable, cells, learned.states)
    if learned.levels is None:
        return _as_numbers(variable, value, len(rows))[1]
    factor = value if isinstance(value, Levels) else Levels(value)
    return _as_codes(variable, factor, list(learned.levels), rows)


def is_factor(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "f")
    return isinstance(value, Levels) or (kind in "OUS" and np.ndim(value) == 1)


def _as_numbers(variable: Variable, value: Any, rows: int) -> tuple[tuple[str, ...], Numbers]:
    """Several columns come as a dict, a table or a matrix."""
    if isinstance(value, dict | pd.DataFrame):
        named = {f"{variable.text}[{field}]": array for field, array in value.items()}
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        metadata = getattr(value, "__formulaic_metadata__", None)
        fields = (metadata and metadata.column_names) or range(value.shape[1])
        named = {f"{variable.text}[{field}]": value[:, j] for j, field in enumerate(fields)}
    else:
        named = {variable.text: value}
    arrays = []
    for array in named.values():
        _require_rows(variable, array, rows)
        arrays.append(np.asarray(array))
        if arrays[-1].dtype.kind not in "fiub":
            raise ValueError(
                f"{variable.text} has type {arrays[-1].dtype}: make it real numbers, or wrap it "
                "in C() for a factor"
            )
    return tuple(named), Numbers(arrays)


def _require_rows(variable: Variable, value: Any, rows: int) -> None:
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", None)
    if shape != (rows,):
        raise ValueError(f"{variable.text} must give one value for each of the {rows:,} rows")


def _levels(variable: Variable, factor: Levels, cells: Mapping[str, pd.Series]) -> list[Any]:
    """Those that were named, or else those that occur: sorted, or in a categorical's order."""
    if factor.levels is not None:
        levels = list(factor.levels)
        if len(set(levels)) < len(levels):
            raise ValueError(f"{variable.text} names a level twice")
        return levels
    found = pd.Categorical(factor.values).remove_unused_categories().categories
    # Arithmetic made floats of them.
    of_integers = all(cells[name].dtype.kind in "iu" for name in variable.columns)
    if of_integers and found.dtype.kind == "f" and np.isfinite(found).all() and not any(found % 1):
        return [int(level) for level in found]
    return list(found.tolist())


def _as_codes(variable: Variable, factor: Levels, levels: list[Any], rows: pd.Index) -> Codes:
    codes, found = pd.factorize(pd.Series(factor.values))
    if (codes < 0).any():
        raise ValueError(
            f"{variable.text} gives no level in {name_rows(rows[codes < 0])}: its breaks or "
            "levels must cover every value"
        )
    known = {level: place for place, level in enumerate(levels)}
    known = {x.strip(): place for x, place in known.items() if isinstance(x, str)} | known
    places = []
    for cell in found.tolist():
        # A new table may hold 1.0 for the level "1".
        text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
        if cell not in known and text not in known:
            column = whole_column(variable)
            why = "the fit never saw" if factor.levels is None else "levels= leaves out"
            raise ValueError(
                f"{f'column {column!r}' if column else variable.text} has the level {cell!r}, "
                f"which {why}; its levels are {listing(map(repr, levels))}"
            )
        places.append(known[cell] if cell in known else known[text])
    return Codes(np.array(places)[codes], levels, _contrasts(factor.contrasts))


def _contrasts(given: Any) -> Contrasts:
    if given is None:
        return TreatmentContrasts()
    if isinstance(given, type) and issubclass(given, Contrasts):
        return given()
    return given if isinstance(given, Contrasts) else CustomContrasts(given)


def _contrast_names(variable: Variable, codes: Codes) -> tuple[str, ...]:
    contrasts, levels = codes.contrasts, codes.levels
    if len(levels) == 1:
        return ()
    is_custom = isinstance(contrasts, CustomContrasts)
    if is_custom and (contrasts.contrasts.ndim != 2 or len(contrasts.contrasts) != len(levels)):
        raise ValueError(
            f"the contrasts of {variable.text} must be such as contr.sum, or a matrix with a row "
            f"for each of its {len(levels):,} levels"
        )
    try:
        fields = contrasts.get_coding_column_names(levels)
    except ValueError:
        raise ValueError(
            f"the reference of {variable.text} is none of its levels, {listing(map(repr, levels))}"
        ) from None
    pattern = contrasts.get_factor_format(levels)
    return tuple(pattern.format(name=variable.text, field=field) for field in fields)
