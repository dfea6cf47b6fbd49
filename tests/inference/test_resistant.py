import numpy as np
import pytest

import regx
from tests import oracle
from tests.inference.test_against_r import DATA, R
from tests.oracle import assert_close


def spoiled(rows=60, columns=3):
    """The first fifth of the rows are a remote cluster, off the plane."""
    generator = np.random.default_rng(4)
    X = generator.normal(size=(rows, columns))
    y = X.sum(axis=1) + generator.normal(size=rows) / 2
    X[: rows // 5, 0] = X[: rows // 5, 0] / 4 + 8
    return X, y - 5 * (np.arange(rows) < rows // 5)


@pytest.mark.parametrize("name", R)
def test_it_equals_lmrob(name):
    fit = regx.fit("spoiled ~ a*x + z", DATA, weights="w" if name == "weighted" else None)
    found, expected = regx.resistant(fit), R[name]["resistant"]
    assert abs((found.coef - expected["coef"]) / expected["stderr"]).max() < 0.01
    np.testing.assert_allclose(found.stderr, expected["stderr"], rtol=0.01)
    np.testing.assert_allclose(found.weights, expected["weights"], atol=0.01)
    assert 0.99 < found.scale / expected["scale"][0] < 1.0001  # Its minimum may be a lower one.


@pytest.mark.parametrize(
    ("name", "formula", "rows"),
    [
        ("hbk", "Y ~ .", range(1, 11)),
        ("starsCYG", "log.light ~ log.Te", [11, 20, 30, 34]),
        ("wood", "y ~ .", [4, 6, 8, 19]),
        ("phones", "calls ~ year", range(15, 22)),
    ],
)
def test_it_flags_the_known_rows(reference, name, formula, rows):
    fit = regx.fit(formula, reference / f"diagnosis/{name}.csv")
    assert np.array(fit.rows)[regx.resistant(fit).outliers].tolist() == list(rows)


def resist(fit):
    found = regx.resistant(fit)
    return found.coef, found.stderr, found.scale, found.outliers


def test_every_lane_agrees(xp):
    X, y = map(xp.round, spoiled())
    found = xp.on_fit(resist, regx.fit(X, y, dtype=f"float{xp.bits}"))
    for own, expected in zip(found[:3], resist(regx.fit(X, y)), strict=False):
        assert_close(own, expected, xp.pick(1e-6, 2e-3))
    assert found[3].tolist() == [1] * 12 + [0] * 48


@pytest.mark.parametrize("rows", [60, 4000])
@pytest.mark.parametrize("wild", ["none", "y", "x"])
def test_masked_and_wild_rows_get_no_weight(rows, wild):
    X, y = spoiled(rows)
    y[-1], X[-1, 1] = 1e12 if wild == "y" else y[-1], 999999999 if wild == "x" else X[-1, 1]
    found = regx.resistant(regx.fit(X, y))
    assert not found.weights[: rows // 5].any()
    assert found.outliers[-1] == (wild != "none")
    assert (abs(found.coef - [0, 1, 1, 1]) < 4 * found.stderr).all()
    kept = found.weights > 0
    assert_close(found.coef, regx.fit(X[kept], y[kept], weights=found.weights[kept]).coef, 1e-9)


def test_an_exact_fit_of_most_rows():
    X, y, _ = oracle.problem(40, 3)
    y[15:] = 2 + X[15:] @ [1, -2, 0.5]
    found = regx.resistant(regx.fit(X, y))
    assert_close(found.coef, [2, 1, -2, 0.5], 1e-10)
    assert (found.scale, found.outliers.tolist()) == (0, [True] * 15 + [False] * 25)
    assert any("fitted exactly" in note for note in found.notes)


def test_small_levels_keep_their_coefficients():
    generator = np.random.default_rng(1)
    level = np.repeat(np.arange(20), [1, 2, 2, *[5] * 17])
    x = generator.normal(size=90)
    y = 10 * level + x + generator.normal(size=90) / 10
    y[[2, *range(5, 90, 10)]] += 30
    found = regx.resistant(regx.fit("y ~ x + C(level)", {"y": y, "x": x, "level": level}))
    assert np.isfinite(found.coef).all()
    assert found.outliers[5::10].all()
    assert found.outliers[1:3].sum() == 1
    assert np.isnan(found.stderr[0])  # The first level has one row.
    assert abs(found.coefficient("x") - 1) < 0.05


@pytest.mark.parametrize("before", [lambda fit: fit, regx.select, regx.boxcox])
@pytest.mark.parametrize("scheme", [regx.KFold(4), regx.Bootstrap(4)], ids=str)
def test_resamples_equal_a_literal_loop(before, scheme):
    X, y = spoiled(80)
    y = np.exp(y / 5) if before is regx.boxcox else y
    found, expected = regx.validate(regx.resistant(before(regx.fit(X, y))), scheme), []
    for counts in scheme.counts(80, 0).astype(int):
        rows, held = np.repeat(np.arange(80), counts), counts == 0
        model = regx.resistant(before(regx.fit(X[rows], y[rows])))
        expected.append(np.mean((y[held] - model.predict(X[held])) ** 2))
    assert_close(found.mse_by_resample, expected, 1e-3)


def test_it_needs_residuals():
    with pytest.raises(ValueError, match="more rows than coefficients"):
        regx.resistant(regx.fit([1, 2], [3, 5]))


def test_an_aliased_column_changes_nothing_in_folds():
    X, y = spoiled()
    fits = regx.fit(X, y), regx.fit(np.c_[X, 2 * X[:, 1]], y)
    assert_close(*(regx.validate(regx.resistant(f), regx.KFold(4)).mse_by_row for f in fits), 1e-4)


def test_its_report_judges_the_rows_that_it_fits():
    X, y = spoiled()
    y[-1] = 1e12
    found = regx.report(regx.resistant(regx.fit(X, y)), groups=np.arange(60) % 20)
    assert found.good
    assert found.evidence.model.n_groups == 20
    assert [f.title[:27] for f in found.findings if f.topic == "outliers"] == [
        "The fit sets aside rows 0, "
    ]
