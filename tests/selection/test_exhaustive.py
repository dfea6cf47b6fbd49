import numpy as np
import pytest

import regx
from regx._procedures.selection import exhaustive
from tests.oracle import assert_close, problem
from tests.selection.literal import Literal, as_sets, table


@pytest.fixture(params=["enumeration", "tree"])
def route(request, monkeypatch):
    monkeypatch.setattr(exhaustive, "_MOST_ENUMERATED_TERMS", 12 * (request.param != "tree"))


def assert_best(fit, criterion="bic", keep=(), most=None, n_best=3, literal=None):
    options = {"criterion": criterion, "keep": keep, "max_terms": most, "n_best": n_best}
    found, literal = regx.select(fit, "exhaustive", **options), literal or Literal.of(fit)
    ranked_by, everything = "press" if criterion == "press" else None, []
    assert found.proven
    for size, masks in enumerate(found.subsets):
        subsets = literal.subsets(size, keep)
        everything += subsets
        least = min((literal.fit(subset)[0] for subset in subsets), default=np.nan)
        assert_close(found.rss_by_size[size], least, 1e-8)
        subsets = [s for s in subsets if np.isfinite(literal.value(s, ranked_by))]
        subsets = sorted(subsets, key=lambda s: float(f"{literal.value(s, ranked_by):.9g}"))[
            :n_best
        ]
        assert as_sets(masks[: len(subsets)]) == subsets
        values = [literal.value(subset, ranked_by) for subset in subsets]
        assert_close(found.subset_values[size], values + [np.nan] * (n_best - len(values)), 1e-8)
    best = min(everything, key=lambda subset: float(f"{literal.loss(subset, criterion):.10g}"))
    assert as_sets([found.selected]) == [best]
    assert_close(found.score, literal.value(best, criterion), 1e-8)
    assert_close(
        found.path.press[len(keep)], literal.fit(as_sets(found.subsets[len(keep)])[0])[2], 1e-8
    )


@pytest.mark.parametrize("seed", range(3))
def test_plain_columns_against_brute_force(route, seed):
    X, y, weights = problem(30, 10, seed)
    fit = regx.fit(X, y + 3 * np.sin(np.arange(30) ** 2), weights=weights if seed else None)
    literal = Literal.of(fit)
    for criterion in ("aic", "aicc", "bic", "cp", "r2_adj", "press"):
        assert_best(fit, criterion, n_best=1 + 2 * seed, literal=literal)
    assert_best(fit, keep=(3, 8), most=6, literal=literal)
    assert_best(regx.fit(X, y, intercept=False), most=4)


@pytest.mark.parametrize("seed", range(3))
def test_factors_and_hierarchy_against_brute_force(route, seed):
    fit = regx.fit("y ~ a*f + b:c + g + h + d + e + u + v + w", table(seed=seed))
    literal = Literal.of(fit)
    for criterion in ("aic", "bic", "press"):
        assert_best(fit, criterion, literal=literal)
    assert_best(fit, "aic", n_best=1, literal=literal)
    assert_best(fit, "cp", keep=(1,), most=4, literal=literal)


def test_dependent_columns_against_brute_force(route):
    X, y, _ = problem(30, 10)
    X[:, 7], X[:, 4], X[:, 9] = X[:, 2], X[:, 0] - X[:, 1], 3.0
    fit = regx.fit(X, y)
    assert_best(fit, n_best=1)
    assert_best(fit, most=4)


def test_polynomials_that_a_gram_matrix_cannot_tell_apart(route):
    x = np.linspace(3, 9, 60)
    y = np.sin(2 * x) + 0.01 * np.sin(np.arange(60) ** 2)
    fit = regx.fit(x[:, None] ** np.arange(1, 10), y)
    found, literal = regx.select(fit, "exhaustive"), Literal.of(fit)
    best = [min(literal.subsets(size), key=literal.fit) for size in range(10)]
    assert as_sets(found.subsets[:, 0]) == best


def test_more_columns_than_rows(route):
    X, y, _ = problem(7, 9)
    assert_best(regx.fit(X, y), n_best=2)


@pytest.mark.parametrize("correlation", [0, 0.8, -0.6])
def test_the_bounds_cut_nothing_that_enumeration_finds(correlation, monkeypatch):
    for seed in range(6):
        generator = np.random.default_rng(seed)
        X = generator.standard_normal((40, 14))
        for j in range(1, 14):
            X[:, j] += correlation * X[:, j - 1]
        coef = generator.choice([0, 1, (-1) ** seed], 14)
        fit = regx.fit(X, X @ coef + (1 + seed) * generator.standard_normal(40))
        results = []
        for most in (0, 14):
            monkeypatch.setattr(exhaustive, "_MOST_ENUMERATED_TERMS", most)
            results.append(regx.select(fit, "exhaustive", n_best=1 + seed % 3).subsets)
        np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("rows", [25, 200])
def test_max_terms_makes_a_wide_problem_easy(rows):
    X, y, _ = problem(rows, 120)
    X[:, 100] = X[:, 3]
    found = regx.select(regx.fit(X, y), "exhaustive", max_terms=3)
    columns = np.column_stack([X, y])
    gram = np.cov(columns.T) * (rows - 1)
    triples = np.argwhere(
        np.triu(np.ones((120, 120)), 1)[:, :, None] * np.triu(np.ones((120, 120)), 1)
    )
    triples = triples[(triples != 100).all(axis=1)]
    right = gram[triples, -1]
    coef = np.linalg.solve(gram[triples[:, :, None], triples[:, None]], right[:, :, None])[:, :, 0]
    rss = gram[-1, -1] - (coef * right).sum(axis=1)
    assert as_sets(found.subsets[3]) == [set(triples[rss.argmin()])]
    assert_close(found.rss_by_size[3], rss.min(), 1e-9)


def test_a_search_too_large_to_end_says_so(capsys):
    X, y, _ = problem(300, 90)
    fit = regx.fit(X, y)
    found = regx.select(fit, "exhaustive", time_limit=0.05, progress=True)
    assert not found.proven
    assert "not proven best" in str(found)
    assert "Searching" in capsys.readouterr().err
    assert found.score <= regx.select(fit, "forward").score + 1e-6


def test_press_is_refused_where_it_cannot_be_exact():
    with pytest.raises(ValueError, match=r"PRESS cannot be bounded.*Lower max_terms"):
        regx.select(regx.fit(*problem(100, 40)[:2]), "exhaustive", criterion="press")
