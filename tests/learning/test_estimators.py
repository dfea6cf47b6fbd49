"""`learn` with scikit-learn's estimators, against literal loops."""

import pickle

import numpy as np
import pandas as pd
import pytest

import regx
from tests.learning.pcr import PCR
from tests.oracle import assert_close, problem

pytest.importorskip("sklearn")
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

X, Y, W = problem(30, 5)
GROUPS = np.arange(30) // 3
PIPELINE = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=3), Lasso(0.05))
SCHEMES = [
    *(regx.LeaveOneOut(), regx.KFold(4, repeats=2), regx.KFold(3, order="blocks")),
    *(regx.EvaluationSet(0.3, repeats=5), regx.Bootstrap(9), regx.PoissonBootstrap(6)),
    *(regx.LeaveOneOut(groups=GROUPS), regx.Bootstrap(5, groups=GROUPS)),
    *(regx.Splits(regx.Bootstrap(4).counts(30, 7)), TimeSeriesSplit(3)),
]


def loop(estimator, splits, weights=None):
    squares = []
    for train, test in splits:
        options = {} if weights is None else {"lasso__sample_weight": weights[train]}
        errors = (
            Y[test] - clone(estimator).fit(X[train], Y[train], **options).predict(X[test]).ravel()
        )
        squares.append(errors**2 * (1 if weights is None else weights[test]))
    return squares


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
def test_a_pipeline_under_each_scheme(scheme, weights):
    found = regx.validate(regx.learn(regx.fit(X, Y, weights=weights), PIPELINE), scheme)
    squares = loop(PIPELINE, scheme.split(X), weights)
    assert_close(found.mse_by_resample, [each.mean() for each in squares], 1e-10)
    assert_close(found.mse, np.concatenate(squares).mean(), 1e-10)
    assert not hasattr(PIPELINE[-1], "coef_")


@pytest.mark.parametrize(
    "estimator", [KNeighborsRegressor(3), DecisionTreeRegressor(random_state=0), PLSRegression(2)]
)
def test_other_estimators(estimator):
    model = regx.learn(regx.fit(X, Y), estimator)
    squares = loop(estimator, GroupKFold(3).split(X, Y, GROUPS))
    found = regx.validate(model, GroupKFold(3), groups=GROUPS)
    assert_close(found.mse, np.concatenate(squares).mean(), 1e-10)
    own = clone(estimator).fit(X, Y)
    assert_close(pickle.loads(pickle.dumps(model)).predict(X + 0.1), own.predict(X + 0.1), 1e-12)
    assert_close(model.r2, own.score(X, Y), 1e-12)


def test_every_lane_hands_the_estimator_numpy(xp64):
    fit = regx.fit(X, Y)._map_arrays(xp64.array)
    found = regx.validate(regx.learn(fit, PIPELINE), regx.KFold(3))
    assert_close(found.mse, np.concatenate(loop(PIPELINE, regx.KFold(3).split(X))).mean(), 1e-10)


def test_jit_is_refused():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="cannot trace a scikit-learn estimator"):
        jax.jit(lambda X, y: regx.learn(regx.fit(X, y), PIPELINE).r2)(X, Y)


def test_a_table_keeps_its_names_and_counts_repeat_rows():
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=Y, times=GROUPS % 3)
    by_name = make_column_transformer((StandardScaler(), ["d", "b"]))
    fit = regx.fit("y ~ a + b + d", table, counts="times")
    model = regx.learn(fit, make_pipeline(by_name, LinearRegression()))
    expected = regx.fit("y ~ b + d", table, counts="times")
    assert_close(model.predict(table), expected.predict(table), 1e-10)
    assert_close(*(regx.validate(m, regx.Bootstrap(5)).mse for m in (model, expected)), 1e-10)


def test_after_boxcox_and_selection():
    best = regx.select(regx.boxcox(regx.fit(X, np.exp(Y / 5))))
    found = regx.validate(regx.learn(best, LinearRegression()), regx.Bootstrap(8))
    assert_close(found.mse, regx.validate(best, regx.Bootstrap(8)).mse, 1e-9)


def test_scrambling_and_external_rows():
    model = regx.learn(regx.fit(X, Y), PIPELINE)
    found = regx.scramble(model, 3)
    for order, q2 in zip(found.orders(), found.q2, strict=True):
        again = regx.learn(regx.fit(X, Y[order]), PIPELINE)
        assert_close(q2, regx.validate(again, regx.KFold(found.folds)).q2, 1e-10)
    new = regx.external(model, X + 0.1, Y)
    assert_close(new.predicted, model.estimator.predict(X + 0.1), 1e-12)
    assert new.leverage is None


def test_refusals():
    fit = regx.fit(X, Y, weights=W)
    with pytest.raises(TypeError, match=r"KNeighborsRegressor\.fit takes no sample_weight"):
        regx.learn(fit, KNeighborsRegressor())
    with pytest.raises(TypeError, match="got a PCA where an estimator with fit and predict"):
        regx.learn(fit, PCA())
    with pytest.raises(TypeError, match="learn cannot follow a Ridge"):
        regx.learn(regx.ridge(fit), PIPELINE)
    with pytest.raises(TypeError, match="coefficients"):
        regx.resample(regx.learn(fit, PIPELINE), regx.KFold(3))


def test_a_selection_that_keeps_no_term_leaves_the_mean():
    best = regx.select(regx.fit(X, regx.fit(X, Y).residuals + 3), criterion="bic")
    expected = regx.validate(best, regx.KFold(5))
    assert not best.selected.any()
    for learner in (LinearRegression(), regx.Tuned(PCR(1), regx.KFold(3))):
        model = regx.learn(best, learner)
        assert_close(model.fitted, best.fitted, 1e-12)
        found, empty = regx.validate(model, regx.KFold(5)), ~expected.choices.selected.any(axis=1)
        assert_close(found.mse_by_resample[empty], expected.mse_by_resample[empty], 1e-10)


def test_weights_reach_a_pipeline_inside_a_search():
    search = GridSearchCV(PIPELINE, {"lasso__alpha": [0.01, 0.3]}, cv=3)
    found = regx.learn(regx.fit(X, Y, weights=W), search)
    assert_close(found.fitted, clone(search).fit(X, Y, lasso__sample_weight=W).predict(X), 1e-12)


def test_scrambling_by_folds_is_on_the_responses_own_scale():
    model = regx.learn(regx.boxcox(regx.fit(X, y := np.exp(Y / 3))), LinearRegression())
    r2 = 1 - np.mean(model.residuals**2) / y.var()
    assert_close(regx.scramble(model, 2).observed_r2, r2, 1e-9)
