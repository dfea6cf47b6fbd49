"""Validation of a procedure, against a loop that rebuilds each training table."""

import json
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, data_of, problem
from tests.selection.literal import table

PROCEDURES = {
    "stepwise": regx.select,
    "forward to 3": partial(regx.select, method="forward", criterion=None, max_terms=3),
    "backward": partial(regx.select, method="backward", criterion="bic", keep=1),
    "p-values": partial(regx.select, criterion="p_value"),
    "cp": partial(regx.select, criterion="cp"),
    "press": partial(regx.select, criterion="press"),
    "exhaustive": partial(regx.select, method="exhaustive", criterion="bic", max_terms=3),
    "boxcox": regx.boxcox,
    "ridge": regx.ridge,
    "all": lambda fit: regx.ridge(regx.select(regx.boxcox(fit), "forward"), [0.1, 1, 10]),
    "boxcox and stepwise": lambda fit: regx.select(regx.boxcox(fit)),
}
INNER_LEAVE_ONE_OUT = "press", "ridge", "all"
SCHEMES = [regx.Bootstrap(12), regx.KFold(4, repeats=2), regx.EvaluationSet(repeats=5)]


def plain():
    X, y, weights = problem(30, 6)
    return regx.fit(X, np.exp(0.3 * y), weights=weights)


def with_factors():
    data = table(rows=45)
    data.loc[7, "g"], data["y"] = "rare", np.exp(data.y / 3) + 2 * (data.index == 7)
    return regx.fit("y ~ a*f + b + g + d", data)


def wide():
    X, y, _ = problem(14, 25)
    return regx.fit(X, y)


def training_fit(fit, counts, repeat):
    """The encoding is fixed, so the table is rebuilt from the design."""
    data, weights = (
        data_of(fit),
        np.ones(len(counts)) if fit.weights is None else fit.weights,
    )
    rows = np.repeat(np.arange(len(counts)), counts if repeat else counts > 0)
    # With counts, an inner leave-one-out removes every copy; test_ridge.py checks that literally.
    times = None if repeat else counts[rows]
    rebuilt = regx.fit(data[rows, 1:-1], data[rows, -1], weights=weights[rows], counts=times)
    return replace(rebuilt, _labels=replace(fit._labels, rows=None))


def loop(fit, procedure, counts, repeat=True):
    X, y = fit._factor.design.columns[:, 1:], fit._factor.response.values
    weights = np.ones(len(y)) if fit.weights is None else fit.weights
    models = [procedure(training_fit(fit, row, repeat)) for row in counts]
    predicted = np.array([model.predict(X) for model in models])
    squares = weights * (y - predicted) ** 2
    return models, np.where(counts == 0, squares, np.nan), squares


def assert_repeated(fit, name, scheme):
    procedure, counts = PROCEDURES[name], scheme.counts(len(fit.residuals), 5)
    models, held, squares = loop(fit, procedure, counts, name not in INNER_LEAVE_ONE_OUT)
    model = procedure(fit)
    found = regx.validate(model, scheme, seed=5, batch=5)
    assert found.n_scored == np.isfinite(held).sum()
    assert found.n_unscored == (counts == 0).sum() - found.n_scored
    assert_close(found.mse, np.nanmean(held), 1e-7)
    with np.errstate(invalid="ignore"):
        by_row = np.nansum(held, axis=0) / np.isfinite(held).sum(axis=0)
    assert_close(found.mse_by_row, by_row, 1e-6)
    assert_close(regx.resample(model, scheme, seed=5), [each.coef for each in models], 1e-6)
    if isinstance(scheme, regx.Bootstrap):
        weights = 1 if fit.weights is None else fit.weights
        apparent = np.mean(weights * model.residuals**2)
        own = np.nansum(counts * squares, axis=1) / counts.sum(axis=1)
        corrected = apparent + np.mean(np.nanmean(squares, axis=1) - own)
        assert_close(found.mse_optimism_corrected, corrected, 1e-7)
        assert_close(found.mse_632, 0.368 * apparent + 0.632 * np.nanmean(by_row), 1e-7)
    if isinstance(model, regx.Selection):
        np.testing.assert_array_equal(found.choices.selected, [each.selected for each in models])
        assert_close(found.inclusion, np.mean([each.selected for each in models], axis=0), 1e-12)
    for choice in {"lam", "penalty"} & set(vars(model)):
        assert_close(getattr(found.choices, choice), [getattr(m, choice) for m in models], 1e-7)
    return found


@pytest.mark.parametrize("name", PROCEDURES)
@pytest.mark.parametrize("make", [plain, with_factors])
def test_each_procedure_and_scheme(make, name):
    fit = make()
    for scheme in [*SCHEMES, regx.LeaveOneOut(groups=np.arange(len(fit.residuals)) // 4)]:
        assert_repeated(fit, name, scheme)


@pytest.mark.parametrize("name", ["stepwise", "forward to 3", "press", "exhaustive", "ridge"])
def test_more_columns_than_rows(name):
    for scheme in [*SCHEMES, regx.LeaveOneOut()]:
        assert_repeated(wide(), name, scheme)


def test_a_branch_and_bound_takes_many_resamples_at_once():
    X, y, _ = problem(40, 15)
    fit, counts = regx.fit(X, y), regx.Bootstrap(20).counts(40, 0)
    models, held, _ = loop(fit, partial(regx.select, method="exhaustive"), counts)
    found = regx.validate(regx.select(fit, "exhaustive"), regx.Bootstrap(20))
    np.testing.assert_array_equal(found.choices.selected, [model.selected for model in models])
    assert_close(found.mse, np.nanmean(held), 1e-9)


@pytest.mark.parametrize("wild", ["x", "y"])
@pytest.mark.parametrize("name", ["stepwise", "ridge", "boxcox"])
def test_a_wild_value(name, wild):
    X, y, _ = problem(30, 4)
    y = np.exp(0.3 * y)
    X[3, 0], y[3] = (999_999_999, y[3]) if wild == "x" else (X[3, 0], 1e12)
    fit, counts = regx.fit(X, y), regx.KFold(5).counts(30, 0)
    _, held, _ = loop(fit, PROCEDURES[name], counts)
    found = regx.validate(PROCEDURES[name](fit), regx.KFold(5))
    mates = counts[counts[:, 3] == 0][0] == 0
    assert_close(found.mse_by_row[mates], held[counts[:, 3] == 0][0][mates], 1e-7)


def test_the_error_at_each_size():
    fit, scheme = plain(), regx.Bootstrap(8)
    found = regx.validate(regx.select(fit, "forward", criterion=None), scheme)
    for size in range(7):
        to_size = partial(regx.select, method="forward", criterion=None, max_terms=size)
        assert_close(
            found.mse_by_size[size], np.nanmean(loop(fit, to_size, scheme.counts(30, 0))[1]), 1e-9
        )
    stopped = regx.validate(regx.select(fit, "forward", criterion="bic"), scheme).choices
    sizes = stopped.selected.sum(axis=1)
    assert stopped.resamples_by_size.tolist() == [(sizes >= k).sum() for k in range(7)]


def test_frozen_keeps_the_choices():
    fit, scheme = with_factors(), regx.Bootstrap(30)
    best = regx.select(fit)
    found = regx.validate(best, scheme)
    for frozen in (found.frozen, regx.validate(best.frozen, scheme)):
        assert_close(frozen.mse_by_row, regx.validate(best.fit, scheme).mse_by_row, 1e-9)
    assert found.q2 < found.frozen.q2
    transformed, shrunk = regx.boxcox(fit), regx.ridge(fit)
    for model, fixed in (
        (transformed, partial(regx.boxcox, lam=transformed.lam)),
        (shrunk, partial(regx.ridge, penalties=shrunk.penalty)),
    ):
        held = loop(fit, fixed, scheme.counts(45, 0))[1]
        assert_close(regx.validate(model, scheme).frozen.mse, np.nanmean(held), 1e-8)


@pytest.mark.parametrize("name", ["stepwise", "press", "exhaustive", "ridge", "all"])
def test_a_held_out_response_changes_nothing_that_was_chosen(name):
    fit, scheme = plain(), regx.Bootstrap(40)
    X, y = fit._factor.design.columns[:, 1:], fit._factor.response.values
    held = scheme.counts(30, 0)[:, 11] == 0
    before, after = (
        regx.resample(
            PROCEDURES[name](regx.fit(X, np.where(np.arange(30) == 11, value, y))), scheme
        )
        for value in (y[11], 300 * y[11])
    )
    assert_close(after[held], before[held], 1e-7)
    np.testing.assert_array_equal(after[held] == 0, before[held] == 0)
    assert not np.allclose(after[~held], before[~held], 1e-2)


def test_a_resample_that_the_procedure_would_refuse_is_unscored():
    X, y, _ = problem(12, 7)
    counts = regx.Bootstrap(40).counts(12, 0)
    found = regx.validate(regx.select(regx.fit(X, y), "backward"), regx.Bootstrap(40))
    saturated = (counts > 0).sum(axis=1) <= 8
    np.testing.assert_array_equal(found.choices.failed, saturated)
    assert found.n_unscored == (counts[saturated] == 0).sum()
    assert "could not be made" in " ".join(found.notes)


def test_selecting_from_noise_is_exposed():
    figures = []
    for seed in range(15):
        generator = np.random.default_rng(seed)
        fit = regx.fit(generator.standard_normal((30, 100)), generator.standard_normal(30))
        best = regx.select(fit, "forward", criterion=None, max_terms=5)
        honest = regx.validate(best, regx.LeaveOneOut())
        assert_close(honest.frozen.q2, best.fit.q2, 1e-9)
        figures.append([best.fit.q2, honest.q2, regx.scramble(best, 99, seed=seed).p_value])
    own, honest, p_value = np.median(figures, axis=0)
    assert 0.45 < own < 0.65
    assert honest < 0
    assert p_value > 0.2


def test_632_plus_on_noise_is_never_negative():
    for seed in range(15):
        generator = np.random.default_rng(seed)
        fit = regx.fit(generator.standard_normal((25, 10)), generator.standard_normal(25))
        for model in (fit, regx.select(fit)):
            found = regx.validate(model, regx.Bootstrap(50), seed=seed)
            assert found.mse_632plus >= found.mse_632 > 0


def honest(fit):
    found = regx.validate(PROCEDURES["all"](fit), regx.Bootstrap(10), batch=4)
    return found.mse, found.frozen.mse, found.choices.lam, found.inclusion


def by_size(fit):
    found = regx.validate(regx.select(fit, criterion="bic"), regx.KFold(3))
    return found.mse_by_size, found.n_unscored, found.choices.selected


@pytest.mark.slow_to_compile
def test_every_lane(xp):
    data = data_of(plain())
    fit, expected = (regx.fit(data[:, 1:-1], data[:, -1], dtype=f"float{b}") for b in (xp.bits, 64))
    for found, wanted in zip(xp.on_fit(honest, fit), honest(expected), strict=True):
        assert_close(found, wanted, xp.pick(1e-8, 5e-3))


@pytest.mark.slow_to_compile
def test_every_lane_with_a_rare_level(xp64):
    fit = replace(with_factors(), _source=None)
    for found, wanted in zip(xp64.on_fit(by_size, fit), by_size(fit), strict=True):
        assert_close(found, wanted, 1e-9)


def test_renderings():
    found = regx.validate(regx.select(regx.boxcox(with_factors())), regx.Bootstrap(50))
    text = str(pickle.loads(pickle.dumps(found)))
    for words in ("Box-Cox, then stepwise", "frozen Q²", "inclusion", "most frequent", "median λ"):
        assert words in text
    fields = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert fields["frozen"]["q2"] == found.frozen.q2
    top = fields["choices"]["frequent_models"][0]
    mask = np.isin(found.choices.terms, top["terms"])
    assert top["share"] == (found.choices.selected == mask).all(axis=1).mean()
    lam = regx.resample(regx.boxcox(with_factors()), regx.Bootstrap(50), lambda batch: batch.lam)
    assert_close(lam, found.choices.lam, 1e-12)
