"""Rows that sum up other rows. A word alone is weak evidence: Total is a firm, Average a grade."""

import re
from typing import Any

import numpy as np
import pandas as pd

from regx._tables.numbers import is_numbers, is_text, stripped

_SUM = r"(?:grand |sub[- ]?)?totals?|sum"
_MEAN = r"mean|average|avg"
_OTHER = r"median|min(?:imum)?|max(?:imum)?|s\.?d|std(?:[. ]*dev)?|stdev|variance|count|n"
_WORDED = rf"(?i)(?:.* )?(?:{_SUM}|{_MEAN})(?:[ :].*)?|(?:{_OTHER})[.:]?"
_REACH = 1000  # rows after the last total, within which one with no word is looked for


class _Sums:
    """Each column's sum over some rows, how many cells are in it, and how many are not 0."""

    def __init__(self, columns: list[Any]) -> None:
        self.columns = columns
        self.total, self.count, self.terms = np.zeros((3, len(columns)))

    def add(self, start: int, stop: int) -> "_Sums":
        cells = np.array([column[start:stop] for column in self.columns])
        present = np.isfinite(cells)
        self.total += cells.sum(axis=1, where=present)
        self.count += present.sum(axis=1)
        self.terms += (present & (cells != 0)).sum(axis=1)
        return self


def find_totals(table: pd.DataFrame) -> dict[int, str]:
    """The position of each total, subtotal or mean, and its word if it has one."""
    words, certain = _words(table)
    columns = [c.to_numpy(np.float64) for _, c in table.items() if c.dtype.kind in "fiu"]
    if not columns or (count := len(table)) < 2:
        return {i: words[i] for i in certain}
    labels = [c.isna().to_numpy() for i, c in table.items() if is_text(c) or i == table.columns[0]]
    labels = [blank for blank in labels if blank.mean() < 0.5]

    def sums_up(i: int, *runs: _Sums) -> bool:
        cells, word = np.array([column[i] for column in columns]), words.get(i, "")
        if word and not is_word(_OTHER, word):
            return any(_is_as_worded(cells, sums, word) for sums in runs)
        last, unlabelled = i == count - 1, any(blank[i] for blank in labels)
        if last and _is_all_means(cells, runs[0], unlabelled):
            return True
        needed = (4 if last else 7) - 3 * unlabelled
        return any(_digits_matched(cells, sums) >= needed for sums in runs)

    found, levels = dict[int, str](), set[str]()
    if not is_word(_MEAN, words.get(0, "")) and sums_up(0, _Sums(columns).add(1, count)):
        found[0] = words.get(0, "")  # A grand total may come first.
    runs = [_Sums(columns)]  # of all the rows above, and of those since the last total
    marked = iter(sorted({*words, count - 1, count}))
    i = start = summed = len(found)
    while i < count:
        word = words.get(i, "")
        if word not in levels or i in certain:
            runs, summed = [sums.add(summed, i) for sums in runs], i
            follows = i - 1 in found and is_word(_OTHER, word)
            if i in certain or follows or sums_up(i, *runs):
                found[i], runs, summed, start = word, [runs[0], _Sums(columns)], i + 1, i
            elif word:
                levels.add(word)
        i = i + 1 if i - start < _REACH else next(j for j in marked if j > i)
    # A word that is data in one row is a level, and its other rows add up by chance.
    return {i: word for i, word in found.items() if i in certain or word not in levels}


def _near(cells: Any, values: Any, tolerance: float) -> Any:
    return (cells != 0) & (abs(cells - values) <= tolerance * abs(values))  # Contrasts sum to 0.


def _filled(cells: Any) -> int:
    return int((np.isfinite(cells) & (cells != 0)).sum())


def _is_as_worded(cells: Any, sums: _Sums, word: str) -> bool:
    """Not every cell need match: some are ids or ratios, and all may have been rounded."""
    if is_word(rf"(?:.* )?(?:{_MEAN})(?:[ :].*)?", word):
        close = _near(cells, sums.total / np.maximum(sums.count, 1), 2e-2) & (sums.count > 1)
        return bool(2 * close.sum() > _filled(cells))
    return bool(2 * _near(cells, sums.total, 5e-3).sum() >= max(_filled(cells), 1))


def _is_all_means(cells: Any, sums: _Sums, unlabelled: bool) -> bool:
    """A design's centre point is near every mean too, but has a label or round numbers."""
    close = _near(cells, sums.total / np.maximum(sums.count, 1), 5e-3 if unlabelled else 1e-7)
    telling = close & (sums.count > 2) & (unlabelled or cells != np.round(cells, 5))
    return bool(close.sum() == _filled(cells) and telling.sum() > 1)


def _digits_matched(cells: Any, sums: _Sums) -> int:
    """How unlikely it is that a row with no word matches the sums by chance."""
    close = _near(cells, sums.total, 1e-3) & (sums.terms > 1)
    if 2 * close.sum() <= _filled(cells):
        return 0
    exact, terms = _near(cells, sums.total, 1e-12)[close], sums.terms[close].max()
    # A few round numbers add up easily, as in 10 + 20 + 30 = 60.
    ignored = "0" if terms < 4 else ""
    digits = {
        cell: min(len(f"{abs(cell):.10g}".replace(".", "").lstrip("0").rstrip(ignored)), most)
        for cell, most in zip(cells[close], np.where(exact, 10, 2), strict=True)
    }
    # Evenly spaced rows add up too, as in 1 + 2 = 3, and so may one column alone.
    doubt = 3 * (terms < 3) + 2 * (len(digits) == 1)
    return int(sum(digits.values()) - doubt)


def _words(table: pd.DataFrame) -> tuple[dict[int, str], set[int]]:
    """The rows that have a summary's word, and those among them that need no arithmetic."""
    words, certain = dict[int, str](), set[int]()
    for name in [name for name, column in table.items() if is_text(column)]:
        text = stripped(table[name]).reset_index(drop=True)
        distinct = text.dropna().drop_duplicates()
        hits = text[text.isin(distinct[distinct.str.fullmatch(_WORDED)])]
        if hits.empty:
            continue
        words = dict(hits.items()) | words
        others = text.drop(hits.index).dropna()
        in_numbers = len(others) > len(hits) and is_numbers(others)
        # Later in a row, such a word is more likely a remark, a grade or a stray cell.
        leads = table.loc[:, :name].iloc[:, :-1].isna().all(axis=1).to_numpy()
        for word, rows in hits.groupby(hits).groups.items():
            last = list(rows) == [len(table) - 1]
            plain = is_word(_SUM, word) or (last and is_word(_MEAN, word) and others.is_unique)
            if is_word("(?:.* )?sub[- ]?totals?(?:[ :].*)?|grand total", word):
                certain.update(rows)
            elif (in_numbers and word.lower() != "n") or (last and plain):
                certain.update(rows[leads[rows]])
    return words, certain


def is_word(pattern: str, word: str) -> bool:
    return re.fullmatch(f"(?i)(?:{pattern})[.:]?", word) is not None
