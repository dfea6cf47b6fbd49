"""Someone's own learner, against literal loops."""

import pickle
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import regx
from tests.learning.pcr import PCR
from tests.oracle import assert_close

MOST, INNER, BOOTSTRAP = 4, regx.KFold(4), regx.Bootstrap(12)


def problem(n=40, p=6):
    rng = np.random.default_rng(3)
    latent = rng.standard_normal((n, 3)) * [3, 2, 1]
    X = latent @ rng.standard_normal((3, p)) + 0.3 * rng.standard_normal((n, p)) + 10
    return X, latent @ [1, -0.5, 0.3] + rng.standard_normal(n) + 20, rng.uniform(0.5, 2, n)


def pcr_path(X, y, w):
    """Every row's prediction with 0 to MOST components, from the rows of positive weight."""
    centred = X - np.average(X, 0, w)
    Z, mean = centred / np.sqrt(np.average(centred**2, 0, w)), np.average(y, 0, w)
    scores = Z @ np.linalg.svd(Z * np.sqrt(w)[:, None], full_matrices=False)[2][:MOST].T
    coef = (w * (y - mean)) @ scores / (w @ scores**2)
    return mean + np.cumsum(np.c_[np.zeros(len(y)), scores * coef], axis=1).T


def tuned(X, y, counts, w=1.0, inner=INNER, rule="min", groups=None):
    """The number of components, every row's prediction, and the inner error of each number."""
    units = np.arange(len(y)) if groups is None else groups
    present = np.unique(units[counts > 0])
    squares, sizes = [], []
    for fold in inner.counts(len(present), 0):
        trained = np.isin(units, present[fold > 0])
        squares.append((y - pcr_path(X, y, counts * w * trained)) ** 2 @ (counts * w * ~trained))
        sizes.append(counts @ ~trained)
    mse = np.sum(squares, axis=0) / np.sum(sizes)
    best = np.argmin(mse)
    if rule == "1se":
        errors = np.array(squares)[:, best] / sizes
        best = np.argmax(mse <= mse[best] + errors.std(ddof=1) / len(errors) ** 0.5)
    return best, pcr_path(X, y, counts * w)[best], mse


def literal(X, y, counts, w=1.0, **options):
    chosen, predicted, _ = zip(*(tuned(X, y, row, w, **options) for row in counts), strict=True)
    return np.array(chosen), np.mean((w * (y - np.array(predicted)) ** 2)[counts == 0])


def bootstrapped(fit):
    model = regx.learn(fit, regx.Tuned(PCR(MOST), INNER))
    found = regx.validate(model, BOOTSTRAP, seed=2)
    return model.mse_path, model.fitted, found.choices["components"], found.mse, found.frozen.mse


def test_tuned_inside_a_bootstrap_equals_a_literal_loop(xp):
    X, y, _ = map(xp.round, problem())
    path, fitted, chosen, mse, frozen = xp.on_fit(
        bootstrapped, regx.fit(X, y, dtype=f"float{xp.bits}")
    )
    counts, tolerance = BOOTSTRAP.counts(len(y), 2), xp.pick(1e-10, 1e-4)
    best, predicted, errors = tuned(X, y, np.ones(len(y)))
    assert_close(path, errors, tolerance)
    assert_close(fitted, predicted, tolerance)
    expected = literal(X, y, counts)
    assert len(set(expected[0])) > 1
    np.testing.assert_array_equal(chosen, expected[0])
    assert_close(mse, expected[1], tolerance)
    held = np.array([(y - pcr_path(X, y, row)[best]) ** 2 for row in counts])
    assert_close(frozen, held[counts == 0].mean(), tolerance)


@pytest.mark.parametrize(
    "scheme", [BOOTSTRAP, regx.KFold(3, repeats=2), regx.EvaluationSet(0.3, repeats=4)]
)
@pytest.mark.parametrize("inner", [INNER, regx.EvaluationSet(0.25, repeats=3), regx.LeaveOneOut()])
@pytest.mark.parametrize(("rule", "shape"), [("min", (40, 6)), ("1se", (40, 6)), ("min", (20, 50))])
def test_weights_schemes_rules_and_wide_data(scheme, inner, rule, shape):
    X, y, w = problem(*shape)
    model = regx.learn(regx.fit(X, y, weights=w), regx.Tuned(PCR(MOST), inner, rule))
    found = regx.validate(model, scheme, batch=5)
    chosen, mse = literal(X, y, scheme.counts(len(y)), w, inner=inner, rule=rule)
    np.testing.assert_array_equal(found.choices["components"], chosen)
    assert_close(found.mse, mse, 1e-9)


@pytest.mark.parametrize("given_to", ["learn", "validate"])
def test_inner_folds_keep_groups_whole(given_to):
    (X, y, _), groups = problem(60), np.arange(60) // 4
    scheme = regx.Bootstrap(10, groups=groups if given_to == "validate" else None)
    options = {"groups": groups} if given_to == "learn" else {}
    found = regx.validate(
        regx.learn(regx.fit(X, y), regx.Tuned(PCR(MOST), INNER), **options), scheme
    )
    chosen, mse = literal(X, y, scheme.counts(60), groups=groups)
    np.testing.assert_array_equal(found.choices["components"], chosen)
    assert_close(found.mse, mse, 1e-9)
    assert abs(mse - literal(X, y, scheme.counts(60))[1]) > 1e-3


def test_scrambling_repeats_the_tuning():
    X, y, _ = problem()
    found = regx.scramble(regx.learn(regx.fit(X, y), regx.Tuned(PCR(MOST), INNER)), 6)
    for order, r2, q2 in zip(found.orders(), found.r2, found.q2, strict=True):
        own, ones = y[order], np.ones(40)
        assert_close(1 - r2, np.mean((own - tuned(X, own, ones)[1]) ** 2) / y.var(), 1e-9)
        assert_close(q2, 1 - literal(X, own, regx.KFold(found.folds).counts(40))[1] / y.var(), 1e-9)


def test_resampled_coefficients_new_rows_and_pickles():
    X, y, _ = problem()
    model = regx.learn(regx.fit(X[:30], y[:30]), regx.Tuned(PCR(MOST), INNER))
    best, predicted, _ = tuned(X, y, np.arange(40) < 30)
    assert model.choices["components"] == best
    assert_close(model.coef[0] + X @ model.coef[1:], predicted, 1e-10)
    assert_close(model.coef_path[best], model.coef, 1e-12)
    assert_close(pickle.loads(pickle.dumps(model)).predict(X), predicted, 1e-10)
    new = regx.external(model, X[30:], y[30:])
    assert_close(new.rmse, np.sqrt(np.mean((y - predicted)[30:] ** 2)), 1e-10)
    assert new.leverage is None
    assert new.in_domain is None
    for coef, counts in zip(regx.resample(model, BOOTSTRAP), BOOTSTRAP.counts(30), strict=True):
        assert_close(coef[0] + X[:30] @ coef[1:], tuned(X[:30], y[:30], counts)[1], 1e-9)
    with pytest.raises(TypeError, match="is not least squares"):
        model.predict_interval(X)


class Neighbours(NamedTuple):
    X: object
    y: object
    weights: object

    def predict(self, X):
        xp = self.y.__array_namespace__()
        near = xp.exp(-xp.sum((X[:, :, None, :] - self.X[:, None, :, :]) ** 2, axis=-1))
        near = near * self.weights[:, None, :]
        return xp.vecdot(near, self.y[:, None, :]) / xp.sum(near, axis=-1)


@dataclass(frozen=True)
class Smoothed:
    def fit(self, sets, given):
        X, y, weights, _ = sets.rows()
        return regx.Fitted(Neighbours(sets.xp.broadcast_to(X, (sets.size, *X.shape)), y, weights))


@pytest.mark.parametrize("scheme", [BOOTSTRAP, regx.KFold(3), regx.LeaveOneOut()])
def test_a_predictor_that_is_not_linear(scheme):
    X, y, w = problem(p=2)
    counts, near = scheme.counts(40), np.exp(-np.sum((X[:, None] - X) ** 2, axis=-1))
    predicted = (counts * w * y) @ near / ((counts * w) @ near)
    model = regx.learn(regx.fit(X, y, weights=w), Smoothed())
    assert model.coef is None
    assert_close(
        regx.validate(model, scheme).mse, np.mean((w * (y - predicted) ** 2)[counts == 0]), 1e-10
    )


@dataclass(frozen=True)
class Downweighted:
    """Hands on the rows, with less weight for those whose response is above a given level."""

    def fit(self, sets, level):
        above = sets.xp.astype(sets.rows().y > level, level.dtype)
        return regx.Fitted(onward=sets.reweighted(1 - 0.9 * above))


@pytest.mark.parametrize("scheme", [BOOTSTRAP, regx.KFold(3)])
def test_a_pipeline_with_given_arrays(scheme):
    X, y, _ = problem()
    steps, w = regx.Pipeline(Downweighted(), regx.LeastSquares()), np.where(y > 21, 0.1, 1)
    model, counts = regx.learn(regx.fit(X, y), steps, given=(21.0, None)), scheme.counts(40)
    errors = np.array([regx.fit(X, y, weights=w * row).residuals for row in counts])
    assert_close(regx.validate(model, scheme).mse, np.mean(errors[counts == 0] ** 2), 1e-10)
    assert regx.external(model, X, y).leverage is None  # Not that of plain least squares


def test_after_other_steps():
    X, y, _ = problem()

    def procedure(fit):
        return regx.learn(
            regx.select(regx.boxcox(fit), "forward", max_terms=3), regx.LeastSquares()
        )

    found = regx.validate(procedure(regx.fit(X, y)), BOOTSTRAP)
    assert_close(found.mse, regx.validate(procedure(regx.fit(X, y)).inner, BOOTSTRAP).mse, 1e-10)


def test_on_dask():
    da, (X, y, _) = pytest.importorskip("dask.array"), problem()

    @dataclass(frozen=True)
    class TwoComponents:
        def fit(self, sets, given):
            path = PCR(2).fit(sets, None).path.predictor
            return regx.Fitted(regx.Linear(*(array[:, 2] for array in path[:3])))

    fit, scheme = regx.fit(da.from_array(X, (9, 6)), y), regx.KFold(4, order="venetian")
    counts = scheme.counts(40)
    errors = np.array([y - pcr_path(X, y, row)[2] for row in counts])
    assert_close(
        regx.validate(regx.learn(fit, TwoComponents()), scheme).mse,
        np.mean(errors[counts == 0] ** 2),
        1e-9,
    )
    with pytest.raises(TypeError, match="tuning by inner folds needs the rows in memory"):
        regx.learn(fit, regx.Tuned(PCR(2)))


@dataclass
class Unhashable:
    def fit(self, sets, given): ...


@dataclass(frozen=True)
class Returning:
    make: object

    def fit(self, sets, given):
        return self.make(sets)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (PCR(2), "wrap it in regx.Tuned"),
        (PCR, r"pass PCR\(\)"),
        (Unhashable(), r"frozen=True"),
        ("pcr", "got a str where an estimator"),
        (regx.Tuned(regx.LeastSquares()), "nothing to tune"),
        (regx.Tuned(PCR(2), regx.Bootstrap(5)), "cannot be drawn inside a resample"),
        (regx.Pipeline(regx.LeastSquares(), regx.LeastSquares()), "hands on no training sets"),
        (Returning(lambda sets: 1.0), "must give a regx.Fitted"),
        (Returning(lambda sets: regx.Fitted(sets.linear(np.ones(6)))), r"must be \(B, p\)"),
        (
            Returning(
                lambda sets: regx.Fitted(sets.linear(np.ones((1, 6))), failed=np.ones(1, bool))
            ),
            "could make no model",
        ),
    ],
)
def test_refusals(learner, message):
    with pytest.raises((TypeError, ValueError), match=message):
        regx.learn(regx.fit(*problem()[:2]), learner)


@pytest.mark.parametrize("steps", [1, 2])
def test_the_errors_of_other_weights_are_not_taken_for_the_models_own(steps):
    def lighter(sets):
        return sets.reweighted(np.full((sets.size, 40), 0.01))

    learner = Returning(lambda sets: regx.LeastSquares().fit(lighter(sets), None))
    if steps == 2:
        learner = regx.Pipeline(
            Returning(lambda sets: regx.Fitted(onward=lighter(sets))), regx.LeastSquares()
        )
    X, y, _ = problem()
    fit = regx.fit(X, y)
    found = regx.scramble(model := regx.learn(fit, learner), 9)
    assert_close(found.r2, regx.scramble(fit, 9).r2, 1e-9)
    assert_close(found.observed_q2, regx.validate(fit, regx.KFold(found.folds)).q2, 1e-9)
    rss = (regx.resample(each, BOOTSTRAP, lambda batch: batch.rss) for each in (model, fit))
    assert_close(*rss, 1e-9)
    assert regx.external(model, X, y).leverage is None


def test_a_resample_that_cannot_be_tuned_fails():
    model = regx.learn(regx.fit(*problem()[:2]), regx.Tuned(PCR(99), regx.KFold(2)))
    found = regx.validate(model, regx.LeaveOneOut(), groups=np.arange(40) % 2)
    assert found.choices.failed.all()
    assert found.n_unscored == 40
    assert "the procedure made no model" in " ".join(found.notes)


class Constant(NamedTuple):
    level: object

    def predict(self, X):
        return self.level[..., None] + 0 * X[..., 0]


def test_a_path_of_other_predictors():
    def levels(values):
        return Returning(
            lambda sets: regx.Fitted(
                path=regx.ModelPath("level", values, Constant(np.tile([0.0, 20.0], (sets.size, 1))))
            )
        )

    fit = regx.fit(*problem()[:2])
    model = regx.learn(fit, regx.Tuned(levels([0, 20])))
    assert model.choices["level"] == 20
    with pytest.raises(TypeError, match="no path of linear models"):
        regx.bias_variance(model)
    with pytest.raises(ValueError, match="the path has 3 values of level"):
        regx.learn(fit, regx.Tuned(levels([0, 10, 20])))
