"""NIST's certified regressions, and a real design with rare levels and dependent columns."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from benchmarks import accuracy
from tests import oracle
from tests.oracle import assert_close


def with_intercept(X, y):
    fit = regx.fit(X, y)
    return fit.coef, fit.stderr


def without_intercept(X, y):
    fit = regx.fit(X, y, intercept=False)
    return fit.coef, fit.stderr


@pytest.mark.optimised
def test_nist_to_the_attainable_digits(xp64, reference):
    problems = list(accuracy.problems(reference / "nist"))
    assert len(problems) == 11
    for name, X, y, certified in problems:
        coef, stderr = xp64.run(
            with_intercept if certified["intercept"] else without_intercept, X, y
        )
        for key, values, slack in (("coefficients", coef, 0.5), ("standard_errors", stderr, 1.5)):
            assert (
                accuracy.digits(values, certified[key])
                >= certified["attainable_digits"][key] - slack
            ), name


def test_large_problems_are_refined_where_conditioning_calls_for_it(reference):
    for name, X, y, certified in accuracy.problems(reference / "nist"):
        if name in ("Filip", "Wampler1", "Pontius"):
            coef = regx.fit(np.tile(X, (2000, 1)), np.tile(y, 2000)).coef
            limit = certified["attainable_digits"]["coefficients"]
            assert accuracy.digits(coef, certified["coefficients"]) >= limit - 0.5, name


@pytest.fixture
def ames(reference):
    table = pd.read_csv(reference / "real/ames.csv", keep_default_na=False, na_values=["", "NA"])
    return regx.fit("SalePrice ~ .", table.dropna(axis=1))


def test_ames_matches_r(ames):
    expected = json.loads((Path(__file__).parent / "ames_from_r.json").read_text())
    rows = regx.influence(ames)
    assert (ames.rank, len(ames.names)) == (expected["rank"], expected["columns"])
    assert np.flatnonzero(rows.leverage == 1).tolist() == expected["leverage_one"]
    assert_close(rows.leverage[::100], expected["leverage"], 1e-9)
    assert_close(rows.cooks_distance[::100], expected["cooks_distance"], 1e-8)
    assert_close(np.nansum(rows.cooks_distance), expected["cooks_sum"], 1e-8)


@pytest.mark.parametrize("scheme", [regx.KFold(10), regx.Bootstrap(6)], ids=repr)
def test_ames_resamples_equal_literal_refits(ames, scheme):
    design, y = ames._factor.design.columns, ames._factor.response.values
    design = design / np.linalg.norm(design, axis=0)
    result, unscored = regx.validate(ames, scheme), 0
    for counts, error in zip(scheme.counts(len(y), 0), result.mse_by_resample, strict=True):
        U, s, Vt = np.linalg.svd(design.repeat(counts, axis=0), full_matrices=False)
        real = s > 1e-11
        coef = Vt[real].T @ (U[:, real].T @ y.repeat(counts) / s[real])
        known = np.linalg.norm(design @ Vt[~real].T, axis=1) < 1e-8
        unscored += np.sum(~known)
        assert error == pytest.approx(
            np.mean((y - design @ coef)[known & (counts == 0)] ** 2), rel=1e-9
        )
    assert result.n_unscored == unscored > 0


def test_near_collinear_spectra_equal_literal_refits(reference):
    fit = regx.fit("fat ~ .", reference / "real/tecator.csv")
    scheme, data = regx.KFold(5), oracle.data_of(fit)
    expected = oracle.validation(data[:, :-1], data[:, -1], scheme.counts(len(data), 0))
    assert not fit.aliased.any()
    assert_close(regx.validate(fit, scheme).mse_by_resample, expected["mse_by_resample"], 1e-7)
