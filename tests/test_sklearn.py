"""The scikit-learn estimators, and the schemes as `cv=`."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regx
from regx.sklearn import Regressor, SubsetSelector

generator = np.random.default_rng(0)
X = generator.standard_normal((40, 5))
y = np.exp(0.5 * X[:, 1] - 0.4 * X[:, 3] + 0.1 * generator.standard_normal(40))
WEIGHTS = generator.uniform(0.1, 3, 40)
GROUPS = generator.permutation(40) % 13
MSE = "neg_mean_squared_error"


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("estimator", [Regressor(), SubsetSelector()], ids=repr)
def test_estimators_pass_the_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_steps_pass_all_checks_but_that_weights_repeat_rows():
    known = {"check_sample_weight_equivalence_on_dense_data": "precision weights do not raise n"}
    estimator = Regressor(select="forward", ridge=True)
    check_estimator(estimator, expected_failed_checks=known, on_skip=None)


@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_equals_scikit_learns(intercept):
    theirs = LinearRegression(fit_intercept=intercept).fit(X, y, WEIGHTS)
    ours = Regressor(fit_intercept=intercept).fit(np.c_[X, 2 * X[:, 0]], y, WEIGHTS)
    assert_allclose(ours.coef_, [*theirs.coef_, 0], rtol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-10)


def test_steps_compose_and_keep_the_names():
    table = pd.DataFrame(X, columns=["a", "b", "c d", "y", "e"])
    options = {"criterion": "bic", "max_terms": 2}
    ours = Regressor(
        boxcox=True, select="backward", keep=["c d"], ridge=True, penalties=[2, 5], **options
    ).fit(table, y)
    chosen = regx.select(regx.boxcox(regx.fit(X, y)), "backward", keep=[2], **options)
    assert_allclose(ours.predict(table), regx.ridge(chosen, [2, 5]).predict(X), rtol=1e-10)
    assert ours.result_.inner.terms == ("b", "c d")


def test_a_penalty_is_not_taken_for_true():
    with pytest.raises(ValueError, match=r"ridge is 0\.5; it must be True or False"):
        Regressor(ridge=0.5).fit(X, y)


def test_the_selector_takes_weights():
    spoiled = np.where(np.arange(40) < 20, y, 50 * X[:, 0])
    selector = SubsetSelector(max_terms=1)
    assert selector.fit(X, spoiled).get_support(indices=True).tolist() == [0]
    assert not selector.fit(X, spoiled, np.arange(40) < 20).get_support()[0]


@pytest.mark.parametrize(
    "scheme", [regx.KFold(4), regx.Bootstrap(5), regx.LeaveOneOut(groups=GROUPS)], ids=repr
)
def test_a_pipeline_scores_as_validate_does(scheme):
    pipeline = make_pipeline(StandardScaler(), SubsetSelector(), LinearRegression())
    scores = cross_val_score(pipeline, X, y, cv=scheme.splitter(7), scoring=MSE)
    expected = regx.validate(regx.select(regx.fit(X, y)), scheme, seed=7)
    assert_allclose(-scores, expected.mse_by_resample, rtol=1e-10)


def test_a_grid_search_hands_its_groups_to_the_scheme():
    search = GridSearchCV(Regressor(), {"boxcox": [False, True]}, cv=regx.KFold(3), scoring=MSE)
    search.fit(X, y, groups=GROUPS)
    expected = regx.validate(regx.boxcox(regx.fit(X, y)), regx.KFold(3, groups=GROUPS))
    assert_allclose(-search.best_score_, expected.mse_resample_mean, rtol=1e-8)


@pytest.mark.parametrize(
    "scheme",
    [
        regx.KFold(7, repeats=3),
        regx.EvaluationSet(0.3, repeats=12),
        regx.Bootstrap(12, groups=np.arange(200_000) // 3),
    ],
    ids=repr,
)
def test_splits_are_the_counts_across_batches(scheme):
    n = 200_000
    for (train, test), counts in zip(scheme.split(range(n)), scheme.counts(n), strict=True):
        assert_array_equal(np.bincount(train, minlength=n), counts)
        assert_array_equal(test, np.flatnonzero(counts == 0))
    assert scheme.get_n_splits() == len(scheme.counts(n))


def test_given_splits_score_only_their_own_rows():
    scheme = regx.Splits([[2, 1, 0, 0]], [[False, False, True, False]])
    ((train, test),) = scheme.split(X[:4])
    assert (train.tolist(), test.tolist(), scheme.get_n_splits()) == ([0, 0, 1], [2], 1)


def test_leave_one_out_counts_its_splits_from_the_data():
    assert regx.LeaveOneOut(groups="site").get_n_splits(pd.DataFrame({"site": GROUPS})) == 13
    with pytest.raises(ValueError, match="depends on X"):
        regx.LeaveOneOut().get_n_splits()


def test_splitting_takes_bounded_memory():
    tracemalloc.start()
    try:
        next(regx.LeaveOneOut().split(range(100_000)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**27


def test_only_the_estimators_need_scikit_learn():
    code = """
import sys
sys.modules["sklearn"] = None
import regx
from regx import *
print(len(list(KFold(2).split([1, 2]))))
regx.sklearn
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "2"
    assert "ImportError: regx.sklearn needs scikit-learn 1.7 or later" in done.stderr
