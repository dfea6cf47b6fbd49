import numpy as np
import pytest
from scipy import stats

import regx
from tests.oracle import assert_validation, problem, validation, with_ones

GROUPS = np.array(list("ccabbbdaeeecd"))


@pytest.mark.parametrize("order", ["random", "blocks", "venetian"])
def test_folds_hold_each_row_once_and_differ_by_at_most_one(order):
    held = regx.KFold(4, order=order).counts(23, 3) == 0
    assert (held.sum(axis=0) == 1).all()
    assert held.sum(axis=1).tolist() == [6, 6, 6, 5]


def test_fixed_orders():
    assert regx.KFold(3, order="blocks").counts(7).argmin(axis=0).tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert regx.KFold(3, order="venetian").counts(7).argmin(axis=0).tolist() == [
        0,
        1,
        2,
        0,
        1,
        2,
        0,
    ]
    assert np.array_equal(regx.LeaveOneOut().counts(4), 1 - np.eye(4))


@pytest.mark.parametrize(("fraction", "n", "held"), [(0.3, 17, 5), (0.25, 10, 2), (0.35, 10, 4)])
def test_an_evaluation_set_holds_the_rounded_fraction(fraction, n, held):
    assert (regx.EvaluationSet(fraction, repeats=50).counts(n).sum(axis=1) == n - held).all()


def test_a_draw_has_n_rows():
    assert (regx.Bootstrap(50).counts(31).sum(axis=1) == 31).all()


@pytest.mark.parametrize(
    "make",
    [
        regx.LeaveOneOut,
        lambda **groups: regx.KFold(2, repeats=3, **groups),
        lambda **groups: regx.EvaluationSet(repeats=6, **groups),
        lambda **groups: regx.Bootstrap(6, **groups),
    ],
)
def test_groups_move_whole_and_any_range_can_be_asked_for(make):
    scheme = make(groups=GROUPS)
    counts = scheme.counts(13, 4)
    assert np.array_equal(counts, make().counts(5, 4)[:, ["cabde".index(g) for g in GROUPS]])
    assert np.array_equal(scheme.counts(13, 4, start=1, stop=4), counts[1:4])
    assert scheme.counts(13, 4, start=99).shape == (0, 13)


def test_counts_on_another_backend(jax):
    scheme = regx.KFold(3, repeats=2)
    counts = scheme.counts(10, 1, backend="jax")
    assert isinstance(counts, jax.Array)
    assert np.array_equal(counts, scheme.counts(10, 1))


def test_too_many_counts_are_refused_before_allocating():
    with pytest.raises(ValueError, match=r"ask for fewer with start= and stop=.*GiB"):
        regx.Bootstrap(10**7).counts(10**7)


def test_poisson_counts_are_independent_with_their_distribution():
    counts = regx.PoissonBootstrap(1000).counts(2000, seed=4)
    expected = stats.poisson.pmf(np.arange(7), 1) * counts.size
    assert (abs(np.bincount(counts.ravel())[:7] - expected) < 4 * np.sqrt(expected)).all()
    for axis in (0, 1):  # Sums of independent counts have a variance equal to their mean.
        assert abs(counts.sum(axis=axis).var() / counts.shape[axis] - 1) < 0.15


@pytest.mark.slow_to_compile
def test_a_poisson_bootstrap_equals_literal_refits(xp):
    X, y, _ = problem(30, 2)
    X, y = xp.round(X), xp.round(y)
    found = xp.on_fit(poisson, regx.fit(X, y, dtype=f"float{xp.bits}"))
    expected = validation(with_ones(X), y, regx.PoissonBootstrap(20).counts(30))
    assert_validation(found, expected, xp.pick(1e-10, 1e-4))


def poisson(fit):
    return regx.validate(fit, regx.PoissonBootstrap(20))
