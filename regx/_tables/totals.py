"""Which rows sum up other rows. A word proves nothing: Total is a firm, and Average a grade.

A row is a summary only if its numbers prove it. Sums in every column are proof. Sums in some
columns, or another statistic, need the statistic's word too.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regx._tables.evidence import MEAN, STATISTICS, SUM, Statistic, is_nearly_sum, weigh
from regx._tables.numbers import all_numbers, is_numbers, is_text

# The odds that a row is data. Up to the first it is a summary, and up to the second in doubt.
_PROOF, _DOUBT = 0.003, 0.02
# What multiplies the chance of a match, to give those odds
_NO_WORD = 30
_UNLIKE_A_SUMMARY = 30  # a cell that does not match, or a place amid the data
_LIKE_A_SUMMARY = 3  # instead, where the row lacks its label, or stands out from the data
_LONGEST_FOOT = 20  # rows of statistics under a table
_MOST_TRIES = 20  # Where a word or a near sum is more common than this, one row's match is chance.
_NEAR = 0.05  # of a sum, for a row with no word to be weighed at all
_FIRST_STRETCH, _LONGEST_STRETCH = 64, 4096  # rows that are searched at once for the next sum


class Summaries(NamedTuple):
    """Positions of rows, from 0."""

    proven: list[int]
    doubtful: list[int]


def find_summaries(table: pd.DataFrame) -> Summaries:
    """`table` has numbers as numbers, and stripped text."""
    numbers = [c.to_numpy(np.float64) for _, c in table.items() if c.dtype.kind in "fiu"]
    if not numbers or len(table) < 2:
        return Summaries([], [])
    labels = [column.astype("string") for _, column in table.items() if is_text(column)]
    values = np.array(numbers).T
    if np.isinf(values).any():
        values[np.isinf(values)] = np.nan
    with np.errstate(all="ignore"):
        search = _Search(values, labels)
        search.run()
    return Summaries(sorted(search.proven), sorted(search.doubtful - search.proven))


def _words_in(column: pd.Series) -> dict[int, Statistic]:
    """The statistic that each row names, for the rows that name one."""
    worded = column.str.fullmatch(f"(?i)(?:{'|'.join(STATISTICS)})[.:]?", na=False)
    cells = column[worded].tolist()
    meanings = {
        cell: statistic
        for pattern, statistic in reversed(STATISTICS.items())
        for cell in set(cells)
        if re.fullmatch(f"(?i)(?:{pattern})[.:]?", cell)
    }
    rows = np.flatnonzero(worded).tolist()
    return {row: meanings[cell] for row, cell in zip(rows, cells, strict=True) if cell in meanings}


class _Search:
    """Each summary that is found stops being data, and so is no part of a later one."""

    def __init__(self, values: Any, labels: list[pd.Series]) -> None:
        self.values, self.labels, self.count = values, labels, len(values)
        self.is_data = np.ones(self.count, bool)
        self.unlabelled = np.zeros(self.count, bool)
        for column in labels:
            if (blank := column.isna().to_numpy()).mean() < 0.5:
                self.unlabelled |= blank
        self.proven, self.doubtful = set[int](), set[int]()
        self.words = dict[int, Statistic]()
        self.tries = dict[int, int]()  # for a row with a word, how many rows have that word

    def run(self) -> None:
        words = [_words_in(column) for column in self.labels]
        for of_column in words:
            self._find_recurring(of_column)
        self._find_ends_of_blocks()
        for of_column in words:
            self._find_foot(of_column)
        self._find_grand_totals()
        for column, of_column in zip(self.labels, words, strict=True):
            self._doubt_other_words(column, of_column)

    def _data(self, start: int, stop: int) -> Any:
        return start + np.flatnonzero(self.is_data[start:stop])

    def _others(self, row: int) -> Any:
        places = self._data(0, self.count)
        return places[places != row]

    def _rows(self, places: Any) -> Any:
        """The numbers at these ascending places, with no copy where they are neighbours."""
        if len(places) and places[-1] - places[0] + 1 == len(places):
            return self.values[places[0] : places[-1] + 1]
        return self.values[places]

    def _goes_on(self, row: int) -> bool:
        """Whether the numbers do not fall back after a row, as they do after a subtotal."""
        if row == self.count - 1:
            return True
        return bool((abs(self.values[row + 1]) > abs(self.values[row])).any())

    def _mark(self, row: int, odds: float) -> None:
        if odds <= _DOUBT:
            (self.proven if odds <= _PROOF else self.doubtful).add(row)
            self.is_data[row] = False

    def _odds(self, row: int, others: Any, statistic: Statistic, amid_data: bool = False) -> float:
        """That a row with the statistic's word is data, though it may match the rows `others`."""
        may_be_series = amid_data and self._goes_on(row)
        found = weigh(self.values[row], self._rows(others), statistic, may_be_series)
        odds = found.chance
        if not (found.everywhere or found.stands_out):
            odds *= _UNLIKE_A_SUMMARY
        if amid_data:
            odds *= _LIKE_A_SUMMARY if found.stands_out else _UNLIKE_A_SUMMARY
        is_alone = found.matches == 1 and not found.everywhere
        if is_alone and odds * _UNLIKE_A_SUMMARY > _PROOF:
            odds = max(odds, _DOUBT)  # In a skewed column, one cell passes for a sum too easily.
        return min(odds, _UNLIKE_A_SUMMARY)

    def _odds_with_no_word(
        self, row: int, others: Any, statistic: Statistic, amid_data: bool = False
    ) -> float:
        may_be_series = not self.unlabelled[row] and self._goes_on(row)
        found = weigh(self.values[row], self._rows(others), statistic, may_be_series)
        odds = found.chance * (_LIKE_A_SUMMARY if self.unlabelled[row] else _NO_WORD)
        if amid_data and not self.unlabelled[row]:
            odds *= len(others)  # Any of those rows might have matched.
        if amid_data and not found.stands_out:
            odds *= _UNLIKE_A_SUMMARY
        if statistic is SUM and found.everywhere:
            return odds
        if statistic is not SUM and not found.everywhere:
            return math.inf
        if not (self.unlabelled[row] or found.stands_out):
            odds *= _UNLIKE_A_SUMMARY
        return max(odds, _DOUBT)  # It is never proof.

    def _judge(self, row: int, others: Any) -> None:
        """One row by itself."""
        amid_data = 0 < row < self.count - 1
        odds = self._odds_with_no_word(row, others, SUM, amid_data)
        if row in self.words:
            by_word = self._odds(row, others, self.words[row], amid_data)
            odds = min(odds, by_word * self.tries[row])
        self._mark(row, odds)

    def _judge_together(self, odds: dict[int, float]) -> None:
        """Rows that are all summaries or all data. Weak matches add up."""
        matching = [row for row in odds if odds[row] <= 1]
        joint = _product(odds)
        if 2 * len(matching) > len(odds) and joint <= _DOUBT:
            for row in odds:
                self._mark(row, joint if row in matching else _DOUBT)

    def _find_recurring(self, words: dict[int, Statistic]) -> None:
        """A word that closes, or opens, each block of rows. Otherwise it is a level."""
        rows_of = defaultdict[Statistic, list[int]](list)
        for row, statistic in words.items():
            rows_of[statistic].append(row)
        unworded = np.ones(self.count, bool)
        unworded[list(words)] = False
        for statistic, rows in rows_of.items():
            if len(rows) > 1:
                blocks = list(pairwise([-1, *rows, self.count]))
                for spans in (blocks[:-1], blocks[1:]):
                    if self.is_data[rows].all():
                        self._try_blocks(dict(zip(rows, spans, strict=True)), unworded, statistic)
            if (tries := int(self.is_data[rows].sum())) <= _MOST_TRIES:
                self.words |= dict.fromkeys(rows, statistic)
                self.tries |= dict.fromkeys(rows, max(tries, 1))

    def _try_blocks(
        self, spans: dict[int, tuple[int, int]], unworded: Any, statistic: Statistic
    ) -> None:
        odds, misses = dict[int, float](), 0
        for row, (after, before) in spans.items():
            block = self._data(after + 1, before)
            if len(block := block[unworded[block]]):
                odds[row] = self._odds(row, block, statistic)
                misses += 1 if odds[row] > 1 else -1
            if misses > 2:
                return
        # A level's rows are often neighbours, which leaves them with no block.
        if len(odds) > max(len(spans) / 2, 1):
            self._judge_together(odds)

    def _find_ends_of_blocks(self) -> None:
        """Rows that sum up those since the last summary."""
        has_word = np.zeros(self.count, bool)
        has_word[list(self.words)] = True
        start = 0
        while start < self.count:
            for row in self._candidates(start, has_word):
                if self.is_data[row]:
                    self._judge(row, np.arange(start, row))
                if not self.is_data[row]:
                    break
            else:
                return
            start = row + 1

    def _candidates(self, start: int, has_word: Any) -> Iterator[int]:
        """In order, the rows that may end a block. Short blocks cost only a short search."""
        above = np.zeros(self.values.shape[1])
        length, tries = _FIRST_STRETCH, _MOST_TRIES
        while start < self.count:
            stretch = slice(start, start + length)
            cells = _zero_if_blank(self.values[stretch])
            sums = above + np.cumsum(cells, axis=0)
            found = has_word[stretch] | ~self.is_data[stretch]
            near = _near(cells, sums - cells)[:tries]
            found[near], tries = True, tries - len(near)
            yield from (start + np.flatnonzero(found)).tolist()
            start, above, length = start + length, sums[-1], min(4 * length, _LONGEST_STRETCH)

    def _find_foot(self, words: dict[int, Statistic]) -> None:
        """The last rows, such as N, Mean and SD, from the one that gives the best evidence."""
        first = self.count
        while first - 1 in words and first > max(self.count - _LONGEST_FOOT, 2):
            first -= 1
        feet = []
        for start in range(first, self.count):
            above = self._data(0, start)
            odds = {row: self._odds(row, above, words[row]) for row in range(start, self.count)}
            if odds[start] <= 1:
                odds[start] *= self.tries.get(start, _MOST_TRIES)
                feet.append(odds)
        if feet:
            self._judge_together(min(feet, key=_product))

    def _find_grand_totals(self) -> None:
        """Rows that sum up all the others, wherever sorting has put them."""
        is_summed = np.isfinite(self.values) & self.is_data[:, None]
        if is_summed.all():  # Much quicker
            totals, counts = self.values.sum(axis=0), self.count
        else:
            totals, counts = self.values.sum(axis=0, where=is_summed), is_summed.sum(axis=0)
        halves = list[int]()  # A grand total is half of a sum that includes it.
        for start in range(0, self.count, _LONGEST_STRETCH):
            cells = _zero_if_blank(self.values[start : start + _LONGEST_STRETCH])
            halves += (start + _near(cells, totals / 2)).tolist()
        rows = {*halves[:_MOST_TRIES], *halves[-1:]}
        rows.update(row for row, tries in self.tries.items() if tries == 1)
        for row in sorted(rows - self.proven):
            self._judge(row, self._others(row))
            if row in self.proven:  # So the rows that are no part of its sums are no data either.
                self.proven |= self.doubtful

        last = self.count - 1
        # No rounding moves a mean by more than 1, which spares most tables a closer look.
        is_far = abs(self.values[last] - (totals - self.values[last]) / (counts - 1)) > 1
        if self.is_data[last] and not is_far.any():
            self._mark(last, self._odds_with_no_word(last, self._others(last), MEAN))

    def _doubt_other_words(self, column: pd.Series, words: dict[int, Statistic]) -> None:
        """Rows whose numbers prove nothing, but that have more than a word against them."""
        sums_and_means = [row for row in words if words[row] in (SUM, MEAN)]
        if sums_and_means and self.count > 2 * len(words):
            rest = column.drop(column.index[list(words)]).dropna()
            if len(rest) > len(words) and is_numbers(rest) and all_numbers(rest):
                self._doubt_words_among_numbers(sums_and_means, words)
        for row in words:
            if {row - 1, row + 1} & self.proven and self.tries.get(row) == 1:
                self.doubtful.add(row)
        for row in (0, self.count - 1):
            is_open = words.get(row) is SUM and self.is_data[row]
            if is_open and is_nearly_sum(self.values[row], self._rows(self._others(row))):
                self.doubtful.add(row)
        statistics = [row for row in words if words[row] is not SUM and not self.is_data[row]]
        if statistics and self.count - min(statistics) <= min(_LONGEST_FOOT, min(statistics)):
            self.doubtful.update(range(min(statistics), self.count))  # such as Skewness

    def _doubt_words_among_numbers(self, rows: list[int], words: dict[int, Statistic]) -> None:
        """Such a row is no ordinary data, so a match needs no further weighing."""
        for row in rows[-_MOST_TRIES:]:
            above = self.values[self._data(0, row)]
            if weigh(self.values[row], above, words[row], may_be_series=False).everywhere:
                self._mark(row, _PROOF)
        self.doubtful.update(rows)


def _product(odds: dict[int, float]) -> float:
    logarithm = np.log(list(odds.values())).sum()
    return float(np.exp(logarithm))


def _zero_if_blank(cells: Any) -> Any:
    blank = np.isnan(cells)
    return np.where(blank, 0, cells) if blank.any() else cells


def _near(cells: Any, sums: Any) -> Any:
    """The rows in which half of the filled cells are near their sums."""
    near = abs(cells - sums) < _NEAR * abs(sums)
    rows = np.flatnonzero(near.any(axis=1))
    is_most = 2 * near[rows].sum(axis=1) >= np.count_nonzero(cells[rows], axis=1)
    return rows[is_most]
