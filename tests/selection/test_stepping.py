import json
from pathlib import Path

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem
from tests.selection.literal import Literal, as_sets, table

CRITERIA = ["aic", "aicc", "bic", "cp", "r2_adj", "press"]
FROM_R = json.loads((Path(__file__).parent / "from_r.json").read_text())


def weak_problem(rows, columns, seed):
    X, y, weights = problem(rows, columns, seed)
    X[:, 0] = X[:, 1] + X[:, 2] + 0.7 * X[:, 0]  # It tends to enter first, and to leave later.
    return X, X[:, 1] + X[:, 2] + 0.05 * X[:, 5] + 0.3 * np.sin(y), weights


def assert_walks(fit, method, criterion, keep=(), most=None):
    found = regx.select(fit, method, criterion=criterion, keep=keep, max_terms=most)
    literal, path = Literal.of(fit), found.path
    expected = literal.walk(method, criterion, keep, most)
    assert as_sets(path.selected[path.reached]) == expected
    assert found.n_steps == len(expected) - 1
    assert as_sets([found.selected]) == expected[-1:]
    for name in ["rss", *CRITERIA]:
        if name != "cp" or not fit._factor.response.perfect:
            values = np.array([literal.value(model, name) for model in expected])
            values[np.isinf(values)] = np.nan
            np.testing.assert_allclose(getattr(path, name)[path.reached], values, 1e-8, 1e-9)
    if criterion in CRITERIA:
        assert_close(found.score, literal.value(expected[-1], criterion), 1e-9)
    if found.terms:
        places = [found.names.index(name) for name in found.fit.names]
        assert_close(found.coef[places], found.fit.coef, 1e-8)
        assert not np.delete(found.coef, places).any()
    return found


@pytest.mark.parametrize("criterion", [*CRITERIA, "p_value", None])
@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
def test_the_steps_are_those_of_literal_refits(method, criterion):
    if (method, criterion) == ("stepwise", None):
        return pytest.skip("refused; see test_options.py")
    for seed in range(4):
        X, y, weights = weak_problem(40, 8, seed)
        assert_walks(regx.fit(X, y, weights=weights if seed % 2 else None), method, criterion)
        assert_walks(regx.fit(X, y, intercept=False), method, criterion, keep=(5,), most=3)
        X[:, 4], X[:, 6] = X[:, 1] - X[:, 3], 7.0
        assert_walks(regx.fit(X, y), method, criterion)
        formula = "y ~ a*f + b*c + g + h + d + e"
        assert_walks(regx.fit(formula, table(seed=seed)), method, criterion)
        assert_walks(regx.fit(formula, table(seed=seed)), method, criterion, keep=(4,), most=4)


def test_a_stepwise_path_has_drops_and_their_tests():
    fit = regx.fit(*weak_problem(40, 8, 1)[:2])
    path, literal = regx.select(fit, criterion="bic").path, Literal.of(fit)
    models = as_sets(path.selected[path.reached])
    assert "- x1" in path.moves
    expected = [np.nan, *map(literal.p_value, models, models[1:])]
    assert_close(path.p_value[path.reached], expected, 1e-8)


def test_the_strongest_term_enters_where_p_values_underflow():
    X = np.random.default_rng(0).standard_normal((20_000, 3))
    found = regx.select(regx.fit(X, X @ [1, 3, 2] + X[::-1, 0]), criterion="p_value")
    assert found.path.moves[1:] == ["+ x2", "+ x3", "+ x1"]


@pytest.mark.parametrize("criterion", ["aic", "press", None])
def test_forward_on_more_columns_than_rows(criterion):
    X, y, _ = problem(12, 30)
    found = assert_walks(regx.fit(X, y), "forward", criterion)
    if criterion != "press":
        assert found.fit.df_resid == 1
        assert found.fit.rss > 0
        assert "would fit every row" in " ".join(found.notes)


def test_repeated_rows_do_not_let_rss_reach_zero():
    X, y, _ = problem(8, 20)
    counts = np.array([2, 0, 1, 3, 1, 1, 2, 1])
    counted = regx.select(regx.fit(X, y, counts=counts), "forward")
    repeated = regx.select(regx.fit(X.repeat(counts, axis=0), y.repeat(counts)), "forward")
    assert counted.terms == repeated.terms
    assert len(counted.terms) == 5
    assert_close(counted.score, repeated.score, 1e-7)


def test_thousands_of_descriptors():
    X = np.random.default_rng(1).standard_normal((50, 3000))
    y = X[:, [7, 2999]] @ [3, 2] + 0.1 * np.sin(np.arange(50))
    found = regx.select(regx.fit(X, y), "forward", criterion=None, max_terms=2)
    assert found.terms == ("x8", "x3000")
    assert_close(found.predict(X), found.fit.fitted, 1e-10)


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "exhaustive"])
def test_a_perfect_fit_takes_the_terms_that_it_needs(method):
    X = np.random.default_rng(0).standard_normal((30, 14))
    found = regx.select(regx.fit(X, 1 + X[:, 2] - 2 * X[:, 5]), method)
    assert found.terms == ("x3", "x6")
    assert found.score == -np.inf
    assert regx.select(regx.fit(X, np.full(30, 2.5)), method).terms == ()


def test_a_difference_of_large_columns_is_seen_to_depend_on_them():
    generator = np.random.default_rng(2)
    start, span, other = generator.uniform(0, 100, (3, 40))
    X = np.column_stack([start + 1.7e9, start + span + 1.7e9, span, other])
    y = start + 0.1 * span + generator.standard_normal(40)
    found = regx.select(regx.fit(X, y), "forward", criterion=None, keep=(0, 1))
    assert found.terms == ("x1", "x2", "x4")


@pytest.mark.parametrize("name", [name for name in FROM_R if name != "origin"])
def test_against_r(name, reference):
    expected = FROM_R[name]
    fit = regx.fit(expected["formula"], reference / "real" / f"{name}.csv")
    literal = Literal.of(fit)
    for method in ("forward", "backward", "stepwise"):
        for criterion in ("aic", "bic"):
            found, theirs = (
                regx.select(fit, method, criterion=criterion),
                expected[f"{method} {criterion}"],
            )
            assert [move.replace(" ", "") for move in found.path.moves[1:]] == theirs[
                "steps"
            ].split()
            assert_close(found.score, theirs["score"], 1e-8)
            path = found.path
            refits = [literal.fit(model)[0] for model in as_sets(path.selected[path.reached])]
            np.testing.assert_allclose(path.rss[path.reached], refits, rtol=1e-9)
    if "subsets" in expected:
        found = regx.select(fit, "exhaustive")
        assert ["".join(map(str, mask * 1)) for mask in found.subsets[1:, 0]] == expected["subsets"]
        assert_close(found.rss_by_size[1:], expected["rss"], 1e-9)


@pytest.mark.parametrize("method", ["forward", "exhaustive"])
def test_a_copy_with_an_offset_ties_with_its_column(method):
    for seed in range(6):
        X, y, _ = problem(30, 3, seed)
        X[:, 2] = X[:, 0] + 1e9
        found = regx.select(regx.fit(X, y + 5 * X[:, 0]), method, criterion=None, max_terms=1)
        assert found.terms == ("x1",)
