"""Schemes that a user defines, from public names alone."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import regx
from tests.oracle import assert_close, assert_validation, problem, refit, validation, with_ones


@dataclass(frozen=True)
class MovingBlocks(regx.Scheme):
    length: int
    resamples: int = 20

    def total(self, units, noun):
        if units <= self.length:
            raise ValueError(f"blocks of {self.length} need more than {units} {noun}")
        return self.resamples

    def draw(self, ops, seed, resamples, units):
        blocks = -(-units // self.length)
        starts = self.integers(ops, seed, resamples, blocks, units - self.length + 1)
        rows = starts[:, :, None] + ops.arange(self.length)
        rows = ops.xp.reshape(rows, (resamples.shape[0], -1))
        return ops.count(rows[:, :units], units)


@dataclass(frozen=True)
class LeaveTwoOut(regx.Scheme):
    def total(self, units, noun):
        return units * (units - 1) // 2

    def draw(self, ops, seed, resamples, units):
        pairs = ops.asarray(np.array(list(combinations(range(units), 2))), ops.integer)
        return ops.count(ops.xp.take(pairs, resamples, axis=0), units) == 0


@dataclass(frozen=True)
class Integers(regx.Scheme):
    """Its counts are the random integers themselves."""

    resamples: int
    below: int

    def total(self, units, noun):
        return self.resamples

    def draw(self, ops, seed, resamples, units):
        return self.integers(ops, seed, resamples, units, self.below)


def literal_blocks(rows, length, seed):
    counts = []
    for starts in Integers(20, rows - length + 1).counts(-(-rows // length), seed):
        drawn = [start + step for start in starts for step in range(length)]
        counts.append(np.bincount(drawn[:rows], minlength=rows))
    return np.array(counts)


def literal_pairs(rows):
    pairs = combinations(range(rows), 2)
    return np.array([[row not in pair for row in range(rows)] for pair in pairs], int)


def both(fit):
    blocks = regx.validate(fit, MovingBlocks(4), seed=3, batch=7)
    return blocks, regx.validate(fit, LeaveTwoOut(), batch=50)


@pytest.mark.slow_to_compile
def test_validation_equals_a_literal_loop(xp):
    X, y, _ = problem(22, 2)
    X, y = xp.round(X), xp.round(y)
    found = xp.on_fit(both, regx.fit(X, y, dtype=f"float{xp.bits}"))
    for result, counts in zip(found, (literal_blocks(22, 4, 3), literal_pairs(22)), strict=True):
        assert_validation(result, validation(with_ones(X), y, counts), xp.pick(1e-10, 1e-4))


def test_coefficients_and_procedures_get_the_same_resamples():
    X, y, _ = problem(22, 3)
    fit, counts = regx.fit(X, y), literal_blocks(22, 4, 0)
    expected = [refit(with_ones(X), y, each)[0] for each in counts]
    assert_close(regx.resample(fit, MovingBlocks(4)), expected, 1e-9)
    best = regx.select(fit)
    own, given = (regx.validate(best, each) for each in (MovingBlocks(4), regx.Splits(counts)))
    assert_close(own.mse_by_resample, given.mse_by_resample, 1e-10)


def test_groups_and_scikit_learn_splits_come_with_the_base_class():
    groups = np.repeat(np.arange(4), 2)
    assert np.array_equal(LeaveTwoOut(groups=groups).counts(8), literal_pairs(4)[:, groups])
    held = [tuple(test) for _, test in LeaveTwoOut().split(np.zeros(4))]
    assert held == list(combinations(range(4), 2))


def test_integers_are_uniform_and_depend_on_the_seed_and_the_resample_alone():
    scheme = Integers(300, 7)
    drawn = scheme.counts(200, seed=1)
    assert np.unique(drawn).tolist() == list(range(7))
    assert stats.chisquare(np.bincount(drawn.ravel())).pvalue > 0.001
    assert np.array_equal(scheme.counts(50, seed=1, start=10, stop=20), drawn[10:20, :50])
    assert not np.array_equal(scheme.counts(200, seed=2), drawn)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="blocks of 4 need more than 3 rows"):
        MovingBlocks(4).counts(3)
    with pytest.raises(ValueError, match="below is 0"):
        Integers(2, 0).counts(3)
    with pytest.raises(ValueError, match="the limit is 2,147,483,647"):
        Integers(2, 2**31).counts(3)
    with pytest.raises(NotImplementedError, match="Scheme must define total"):
        regx.Scheme().counts(3)
    with pytest.raises(TypeError, match="make it a dataclass"):

        class Plain(regx.Scheme):
            def __init__(self, length=3, **options):
                self.length = length
