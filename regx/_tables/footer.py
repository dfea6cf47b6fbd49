"""A block of statistics under a table: N, Mean, SD and the like."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regx._tables.numbers import is_text
from regx._tables.totals import is_word

_LONGEST = 20
_SPREAD = r"s\.?d|st(?:an)?d(?:ard)?|(?:st|std|standard)[. ]*dev(?:iation)?"
# Each word's statistic, and how far rounding may have moved it
_CHECKED: dict[str, tuple[Any, float]] = {
    "n|count": (len, 0),
    "sum|total": (np.sum, 5e-3),
    "mean|average|avg": (np.mean, 2e-2),
    "median": (np.median, 5e-3),
    "min(?:imum)?": (np.min, 5e-3),
    "max(?:imum)?": (np.max, 5e-3),
    _SPREAD: (partial(np.std, ddof=1), 2e-2),
    "var(?:iance)?": (partial(np.var, ddof=1), 2e-2),
}
_UNCHECKED = (
    r"s\.?e\.?m?|(?:st|std|standard)[. ]*err(?:or)?|c\.?v ?%?|range|iqr|q[1-3]|(?:25|50|75)%"
    "|(?:1st|3rd) qu(?:artile)?|mode|skew(?:ness)?|kurtosis|missing|unique|top|freq"
)


def find_footer(table: pd.DataFrame, totals: Collection[int]) -> dict[int, str]:
    """The last rows that all have such a word, from one that is the statistic of the rows above."""
    numbers = [c.to_numpy(np.float64) for _, c in table.items() if c.dtype.kind in "fiu"]
    for labels in (column for _, column in table.items() if is_text(column)):
        words = dict[int, str]()
        for i in range(len(table) - 1, max(len(table) - _LONGEST, 1), -1):
            if not is_word("|".join([*_CHECKED, _UNCHECKED]), word := str(labels.iat[i])):
                break
            words = {i: word} | words
        for start, word in words.items():
            above = np.delete(np.arange(start), [i for i in totals if i < start])
            is_level = labels.iloc[above].isin([word]).any()
            if not is_level and _is_statistic(word, [(c[start], c[above]) for c in numbers]):
                return {i: words[i] for i in range(start, len(table))}
    return {}


def _is_statistic(word: str, columns: list[tuple[float, Any]]) -> bool:
    """In most of the filled cells, since some may be ids or ratios."""
    filled = [(cell, above[np.isfinite(above)]) for cell, above in columns if np.isfinite(cell)]
    for pattern, (statistic, tolerance) in _CHECKED.items():
        if is_word(pattern, word):
            close = sum(
                len(above) > 1 and abs(cell - statistic(above)) <= tolerance * abs(cell)
                for cell, above in filled
            )
            return bool(2 * close > len(filled))
    return False
