"""How well one row's numbers prove that it is a statistic of other rows.

A cell matches if it is the statistic, to the rounding that the numbers show. Small or evenly
spaced numbers often match by accident, so a match is weighed by the chance of that.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Statistic = Callable[[Any], Any]

_MOST_DECIMALS = 9
_ROUND_OFF = 1e-12  # relative, of a float and of the 15 digits that a spreadsheet saves
_ROWS_SEEN = 200  # More rows could only show finer rounding, which would strengthen a match.
_OFF_TREND = 0.15  # A cell within this share of its series' next value may just go on with it.
_ALIKE = 0.01  # Columns that differ by less, once scaled, are proportional but for rounding.
_BEYOND = 1.5  # times the largest of the rows, for a cell to stand out from them
_STALE = 0.1  # A total that was not updated after an edit is still this near to the sum.


def _count(rows: Any) -> Any:
    return np.isfinite(rows).sum(axis=0)


def _quantile(rows: Any, share: float) -> Any:
    """As np.nanquantile, which loops over the columns in Python."""
    place = share * (_count(rows) - 1)
    ends = np.array([np.floor(place), np.ceil(place)], int)
    below, above = np.take_along_axis(np.sort(rows, axis=0), ends, axis=0)
    return below + (place % 1) * (above - below)


def _variance(rows: Any) -> Any:
    return SUM((rows - MEAN(rows)) ** 2) / (_count(rows) - 1)


SUM: Statistic = partial(np.nansum, axis=0)
MEAN: Statistic = partial(np.nanmean, axis=0)
#: Each statistic, under the pattern of its words. A sum or a mean may be part of a longer label.
STATISTICS: dict[str, Statistic] = {
    r"(?:.*\W)?(?:(?:sub)?totals?|sum)(?:\W.*)?": SUM,
    r"(?:.*\W)?(?:mean|average|avg)(?:\W.*)?": MEAN,
    r"n|count": _count,
    r"min(?:imum)?": partial(_quantile, share=0),
    r"25%|q1": partial(_quantile, share=0.25),
    r"50%|median": partial(_quantile, share=0.5),
    r"75%|q3": partial(_quantile, share=0.75),
    r"max(?:imum)?": partial(_quantile, share=1),
    r"var(?:iance)?": _variance,
    r"s\.?d|std|(?:st|std|standard)[. ]*dev(?:iation)?": lambda rows: np.sqrt(_variance(rows)),
    r"s\.?e\.?m?|(?:std|standard)[. ]*err(?:or)?": lambda rows: np.sqrt(
        _variance(rows) / _count(rows)
    ),
}


class Evidence(NamedTuple):
    chance: float  # that a row of data would match as well
    matches: int  # how many cells match
    everywhere: bool  # whether every filled cell matches
    stands_out: bool  # whether a cell that matches is far beyond the rows, as most sums are


NO_MATCH = Evidence(math.inf, 0, False, False)


def weigh(cells: Any, rows: Any, statistic: Statistic, may_be_series: bool) -> Evidence:
    """The evidence that `cells` are the statistic of `rows`. Blank cells are NaN in both."""
    filled = np.isfinite(cells) & (_count(rows) >= (1 if statistic is SUM else 2))
    if not filled.any():
        return NO_MATCH
    if not filled.all():
        cells, rows = cells[filled], rows[:, filled]
    expected = statistic(rows)
    error = abs(cells - expected)
    match = error <= _rounding(cells, rows, statistic)
    if not match.any():
        return NO_MATCH

    cells, rows, error = cells[match], rows[:, match], error[match]
    chances = _chances(cells, rows, error)
    if may_be_series and statistic is SUM:
        chances[_continues_series(cells, rows)] = 1
    ways = math.comb(len(match), len(cells))  # Other columns might have matched instead.
    logarithm = math.log(ways) + np.log(_independent(chances, rows)).sum()
    stands_out = statistic is SUM and _is_beyond(cells, rows).any()
    return Evidence(math.exp(min(logarithm, 0)), len(cells), bool(match.all()), bool(stands_out))


def is_nearly_sum(cells: Any, rows: Any) -> bool:
    """Whether most cells are far beyond the rows and near to their sums."""
    filled = np.isfinite(cells) & (_count(rows) > 0)
    if not filled.any():
        return False
    cells, rows = cells[filled], rows[:, filled]
    near = _is_beyond(cells, rows) & (abs(cells - SUM(rows)) <= _STALE * abs(cells))
    return bool(near.sum() > max(len(cells) / 2, 1))


def _is_beyond(cells: Any, rows: Any) -> Any:
    return abs(cells) > _BEYOND * np.nanmax(abs(rows), axis=0)


def _last_digit(values: Any) -> Any:
    """What each number's last digit is worth: 0.01 for 2.25, and 1 for 20 or a blank."""
    worth = np.full(values.shape, 10.0**-_MOST_DECIMALS)
    for decimals in range(_MOST_DECIMALS, -1, -1):
        finer = abs(np.round(values, decimals) - values) > _ROUND_OFF * abs(values)
        worth[~finer] = 10.0**-decimals
    return worth


def _rounding(cells: Any, rows: Any, statistic: Statistic) -> Any:
    """How far rounding, of the cells and of the rows, may have moved a cell from the statistic."""
    unit, count = _last_digit(rows[:_ROWS_SEEN]).min(axis=0), _count(rows)
    # Errors of up to half a unit mostly cancel: √n units are 3.5 standard deviations of their sum.
    of_sum = unit * np.minimum(count / 2, np.sqrt(count))
    of_rows = of_sum if statistic is SUM else np.minimum(unit / 2, of_sum / count)
    size = np.maximum(abs(cells), np.nan_to_num(abs(rows[:_ROWS_SEEN])).max(axis=0))
    return _last_digit(cells) / 2 + of_rows + _ROUND_OFF * size * np.sqrt(count)


def _chances(cells: Any, rows: Any, error: Any) -> Any:
    """For each column, the chance that one more row of data would come as near."""
    together = np.vstack([cells, rows])
    step = np.maximum(_step(together[:_ROWS_SEEN]), _ROUND_OFF * abs(cells))
    centre = _quantile(rows, 0.5)
    spread = _quantile(together, 0.75) - _quantile(together, 0.25)
    distance = np.maximum(abs(cells - centre), step)
    chances = (step + 2 * error) / np.maximum(spread, distance)

    # A value far beyond all the rows is rarer still, and the more surely the more rows there are.
    reach = np.maximum(np.nanmax(abs(rows - centre), axis=0), step)
    terms = (np.isfinite(rows) & (rows != 0)).sum(axis=0)
    beyond = np.maximum(distance / reach, 1)
    chances /= beyond ** np.clip(terms - 2, 0, 3)

    repeats = (rows == cells).sum(axis=0) / _count(rows)
    return np.clip(chances, repeats, 1)


def _step(values: Any) -> Any:
    """The grid that each column lies on: 12.5 for the doses 0, 12.5 and 50."""
    unit = _last_digit(values).min(axis=0)
    units = np.rint(np.nan_to_num(values - values[0]) / unit)
    units[:, abs(units).max(axis=0) > 2**53] = 1  # Too many digits to have a coarser grid
    return unit * np.maximum(np.gcd.reduce(units.astype(np.int64), axis=0), 1)


def _continues_series(cells: Any, rows: Any) -> Any:
    """As 3 follows 1 and 2, 16 follows 4 and 8, and 13 follows 5 and 8."""
    if len(rows) < 2:
        return np.ones(len(cells), bool)
    before, last = rows[-2:]
    straight = abs(cells - (2 * last - before)) <= _OFF_TREND * abs(cells)
    growing = abs(cells * before - last**2) <= _OFF_TREND * last**2
    return straight | growing


def _independent(chances: Any, rows: Any) -> list[float]:
    """One quantity in two units matches twice or not at all, so it counts once."""
    shapes = np.nan_to_num(rows[:_ROWS_SEEN])
    shapes = shapes / np.maximum(abs(shapes).max(axis=0), np.finfo(float).tiny)
    kept = list[int]()
    for column in np.argsort(-chances):
        if not kept or abs(shapes[:, kept] - shapes[:, [column]]).max(axis=0).min() > _ALIKE:
            kept.append(column)
    return [chances[column] for column in kept]
