"""The random stream: the same on every backend, and statistically sound."""

import numpy as np
import pytest
from scipy import stats

import regx
from regx._backend import ops_of, stream

LEVEL = 1e-4  # The seeds are fixed, so these tests cannot fail by chance later.


def drawn(like):
    ops = ops_of(like)
    seed, resamples = stream.seed_words(ops, 2**63 + 5), ops.arange(3) + 2**30
    return (
        stream.multinomial(ops, seed, resamples, 1000),
        stream.multinomial(ops, seed, resamples, 140_000),
        stream.subset(ops, seed, resamples, 1000, 300),
        stream.permutation(ops, seed, resamples, 1000),
    )


def test_every_backend_draws_the_same(xp):
    for found, expected in zip(xp.run(drawn, np.zeros(1)), drawn(np.zeros(1)), strict=True):
        assert np.array_equal(found, expected)


def test_the_stream_is_what_the_manual_says():
    def word(position, first, second):
        x = position + first
        for turn, multiplier in enumerate((0x21F0AAAD, 0x735A2D97, 0x7FEB352D)):
            x = x * multiplier % 2**32
            x ^= x >> (16, 15, 16)[turn]
            x ^= second if turn == 0 else 0
        return x

    high, low, key = 3, 9, (4, 9)
    for salt in (0x21F0AAAD, 0x735A2D97, 0x7FEB352D, 0x21F0AAAD):
        key = key[1], key[0] ^ word(key[1], high ^ salt, high)
    words = np.array([word(i, *key) for i in range(50)])
    seed = high << 32 | low
    assert np.array_equal(
        regx.Bootstrap(5).counts(50, seed)[4], np.bincount((words >> 1) % 50, minlength=50)
    )
    assert np.array_equal(
        regx.EvaluationSet(repeats=5).counts(50, seed)[4], words >= np.sort(words)[15]
    )
    assert np.array_equal(regx.KFold(2, repeats=5).counts(50, seed)[8], words >= np.sort(words)[25])


def assert_uniform(p_values):
    assert stats.kstest(p_values, "uniform").pvalue > LEVEL


def assert_even(counts):
    """Neither too uneven nor too even."""
    assert LEVEL < stats.chisquare(np.ravel(counts)).pvalue < 1 - LEVEL


@pytest.mark.parametrize("n", [17, 442, 4096])
def test_rows_are_drawn_uniformly_within_and_across_resamples(n):
    counts = regx.Bootstrap(2000).counts(n, 0)
    assert_even(counts.sum(axis=0))
    top = np.minimum(counts[:, :: max(n // 40, 17)], 4).ravel()
    expected = np.diff(np.r_[0, stats.binom.cdf(range(4), n, 1 / n), 1]) * top.size
    assert stats.chisquare(np.bincount(top), expected).pvalue > LEVEL


def test_ten_million_rows_have_no_bias():
    n = 10_000_000
    counts = regx.Bootstrap(3).counts(n, 0)
    # One word would favour the first 2³¹ mod n rows by 0.5%, and repeat too few rows.
    favoured = 2**31 % n
    assert stats.binomtest(int(counts[:, :favoured].sum()), 3 * n, favoured / n).pvalue > LEVEL
    assert abs(counts.var() - 1) < 4 * np.sqrt(2 / (3 * n))
    assert_even(counts.reshape(3, 1000, -1).sum(axis=2))


@pytest.mark.parametrize(
    "scheme", [regx.Bootstrap, lambda count: regx.EvaluationSet(repeats=count)]
)
@pytest.mark.parametrize("between", ["resamples", "seeds", "high words", "both"])
def test_draws_are_independent(scheme, between):
    if between == "resamples":
        counts = scheme(300).counts(5000, 1)
    elif between == "both":
        counts = np.concatenate([scheme(15).counts(5000, seed) for seed in range(20)])
    else:
        step = 1 if between == "seeds" else 2**32
        counts = np.concatenate([scheme(1).counts(5000, seed * step) for seed in range(300)])
    z = np.corrcoef(counts)[np.triu_indices(300, 1)] * np.sqrt(4999)
    assert abs(z.mean()) < 4 / np.sqrt(z.size)
    assert abs(z.std() - 1) < 4 / np.sqrt(2 * z.size)
    assert abs(z).max() < 5.5
    for lag in (1, 2, 256):
        shifted = [
            np.corrcoef(a[lag:], b[:-lag])[0, 1]
            for a, b in zip(counts, np.roll(counts, 1, 0), strict=True)
        ]
        own = [np.corrcoef(a[lag:], a[:-lag])[0, 1] for a in counts]
        for correlations in (shifted, own):
            assert_uniform(stats.norm.cdf(np.array(correlations) * np.sqrt(5000 - lag)))


def test_every_order_and_every_subset_is_equally_likely():
    orders = regx.KFold(5, repeats=24_000).counts(5, 0).argmin(axis=1).reshape(-1, 5)
    subsets = regx.EvaluationSet(0.5, repeats=25_000).counts(10, 0)
    for draws, kinds in ((orders, 120), (subsets, 252)):
        seen = np.unique(draws, axis=0, return_counts=True)[1]
        assert len(seen) == kinds
        assert_even(seen)
