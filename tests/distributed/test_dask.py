"""dask gives numpy's answers, however the rows are cut up."""

import json
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem
from tests.selection.literal import table

CHUNKS = [(60,), (25, 0, 1, 3, 31), (7,) * 8 + (4,)]
SCHEMES = [
    regx.LeaveOneOut(),
    regx.KFold(7, order="blocks"),
    regx.KFold(4, order="venetian"),
    regx.PoissonBootstrap(25),
]


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def data(kind):
    X, y, weights = problem(60, 4)
    given = {"X": X, "y": np.exp(y / 4)}
    if kind == "weighted":
        given |= {"weights": weights * (np.arange(60) % 11 > 0), "counts": 1 + np.arange(60) % 3}
    elif kind == "offset":
        X += [1.7e9, 0, -3e6, 0]
    elif kind == "aliased":
        X[:, 2], X[:, 3] = X[:, 0] + 1e9, np.arange(60) == 40
    elif kind == "twins":
        X[:, 2], X[:, 3] = 2 * X[:, 0], np.arange(60) == 40
    elif kind == "wild":
        X[5, 1], given["y"][30] = 999_999, 1e6
    return given


def both(kind, chunks=CHUNKS[1], **options):
    given = data(kind)
    lazy = {name: da.from_array(a, (chunks, *a.shape[1:])) for name, a in given.items()}
    return regx.fit(**lazy, **options), regx.fit(**given, **options)


def assert_same(found, expected, names, tolerance=1e-10):
    for name in names:
        if (value := getattr(expected, name)) is not None:
            assert_close(np.asarray(getattr(found, name)), value, tolerance, name)


def numbers(kind):
    return [name for name in kind._FIELDS if name not in TEXT]


TEXT = "formula", "names", "rows", "dropped", "scheme", "procedure", "rules", "method", "terms"


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("kind", ["plain", "weighted", "offset", "aliased", "wild"])
def test_fit_and_influence(kind, chunks):
    found, expected = both(kind, chunks)
    assert_same(found, expected, numbers(regx.Fit))
    assert_same(regx.influence(found), regx.influence(expected), regx.Influence._MEASURES)
    assert_same(regx.unusual(found), regx.unusual(expected), numbers(regx.Unusual))
    flagged = [regx.unusual(fit).to_frame() for fit in (found, expected)]
    assert flagged[0].why.to_dict() == flagged[1].why.to_dict()
    assert_close(flagged[0].Cook, flagged[1].Cook, 1e-10)
    assert_close(found.predict(data(kind)["X"][:3]), expected.predict(data(kind)["X"][:3]), 1e-10)
    assert_close(regx.collinearity(found).vif, regx.collinearity(expected).vif, 1e-10)


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize("kind", ["plain", "weighted", "offset", "aliased", "wild"])
def test_validate(kind, scheme):
    found, expected = (regx.validate(fit, scheme, seed=3, batch=9) for fit in both(kind))
    assert_same(found, expected, numbers(regx.Validation))


def test_no_intercept_and_more_columns_than_rows():
    found, expected = both("plain", intercept=False)
    assert_same(found, expected, numbers(regx.Fit))
    for scheme in SCHEMES:
        assert_same(
            *(regx.validate(fit, scheme) for fit in (found, expected)), ["mse", "mse_632plus"]
        )
    X, y, _ = problem(6, 9)
    found, expected = regx.fit(da.from_array(X, (2, 4)), y), regx.fit(X, y)
    assert_same(found, expected, ["coef", "rank", "sigma"])
    assert regx.select(found, "forward").terms == regx.select(expected, "forward").terms


@pytest.mark.parametrize("kind", ["plain", "weighted", "twins"])
def test_procedures(kind):
    transformed = [regx.boxcox(fit) for fit in both(kind)]
    assert_same(*transformed, ["lam", "interval", "loglik", "scale", "coef", "fitted"])
    for method in ("stepwise", "exhaustive"):
        found, expected = (regx.select(model, method, criterion="bic") for model in transformed)
        assert found.terms == expected.terms
        assert_same(found.path, expected.path, regx.Path._MEASURES)
        assert_same(found.fit, expected.fit, ["coef", "q2", "residuals"])
    for models in ([regx.select(fit) for fit in both(kind)], [found, expected]):
        results = [regx.validate(model, regx.PoissonBootstrap(8)) for model in models]
        assert_same(*results, [*numbers(regx.Validation), "mse_by_size"])
        assert_close(results[0].frozen.mse, results[1].frozen.mse, 1e-10)
        assert str(results[0]).split("\n\n")[:-1] == str(results[1]).split("\n\n")[:-1]


def test_a_table_with_factors_and_missing_cells():
    frame = table(rows=90).assign(k=np.arange(90) % 3, weight=lambda d: 1 + d.u**2)
    frame.index = [f"r{i:02}" for i in range(90)]
    frame.loc["r88", "f"], frame.loc[["r03", "r50"], "a"] = "late", np.nan
    frame.loc["r03", "h"] = "only in a dropped row"
    lazy, formula = dd.from_pandas(frame, npartitions=5), "y ~ a*g + f + h + C(k) + I(b**2)"
    found, expected = (regx.fit(formula, each, weights="weight") for each in (lazy, frame))
    assert found.names == expected.names
    assert_same(found, expected, numbers(regx.Fit))
    assert "Dropped 2 rows for missing cells" in str(found)
    assert "leverage of row r88 is 1" in " ".join(found.notes)
    assert_same(
        *(regx.validate(f, SCHEMES[1]) for f in (found, expected)), numbers(regx.Validation)
    )
    rows, wanted = regx.influence(found).to_frame().compute(), regx.influence(expected).to_frame()
    assert rows.index.tolist() == wanted.index.tolist()
    assert_close(rows.cooks_distance, wanted.cooks_distance, 1e-9)
    assert_close(found.predict(frame[:2]), expected.predict(frame[:2]), 1e-10)
    plain = regx.fit(frame[["a", "f"]], frame.y)
    for fit in (regx.fit(lazy[["a", "f"]], lazy.y), regx.fit(lazy[["y", "a", "f"]], "y")):
        assert_close(fit.coef, plain.coef, 1e-10)


@pytest.mark.parametrize(
    "cells",
    [
        np.repeat(["NA", "EU", "AS"], 30),
        [f"{i},5" if i < 30 else f"1.{100 + i}" if i < 60 else f"{i},25" for i in range(90)],
        [None] * 30 + ["a", "b"] * 30,
        ["NA"] * 30 + [f"{i / 7:.2f}" for i in range(60)],
    ],
    ids=["a level NA", "decimal commas", "no level at first", "no number at first"],
)
def test_text_is_read_as_the_whole_column_says(cells):
    frame = table(rows=90).assign(text=cells)
    found, expected = (regx.fit("y ~ a + text", t) for t in (dd.from_pandas(frame, 3), frame))
    assert found.names == expected.names
    assert_same(found, expected, ["n", "coef"])


def test_files_are_numbered_through_and_never_paired_wrongly(tmp_path):
    frame = table(rows=90)[["a", "y"]]
    frame.loc[4, "a"], frame.loc[70, "a"] = np.nan, 1e30
    for part in range(3):
        frame[30 * part : 30 * part + 30].to_parquet(tmp_path / f"{part}.parquet", index=False)
    files, lazy = dd.read_parquet(tmp_path), dd.from_pandas(frame, 3)
    fit = pickle.loads(pickle.dumps(regx.fit(files.a, files.y)))
    assert fit.rows.compute().tolist() == frame.dropna().index.tolist()
    assert "leverage of row 70 is 1" in " ".join(fit.notes)
    assert pickle.loads(pickle.dumps(regx.unusual(fit))).to_frame().index[0] == 70
    for X, y in ((files[["a"]], lazy.y), (lazy[["a"]], lazy.y[lazy.a > 0])):
        with pytest.raises(ValueError, match="different indexes"):
            regx.fit(X, y)
    with pytest.raises(TypeError, match="must be a dask table too"):
        regx.fit(frame[["a"]], lazy.y)


def test_a_column_that_may_be_labels_is_not_guessed_at():
    frame = table(rows=90)[["a", "y"]].assign(site=[f"s{i % 30}" for i in range(90)])
    lazy = dd.from_pandas(frame, 3)
    with pytest.raises(ValueError, match="'site' differs in most of the first rows"):
        regx.fit("y ~ .", lazy)
    assert [regx.fit(f"y ~ {f}", lazy).rank for f in (". - site", "a", ". + site")] == [2, 2, 31]


def test_no_plot_draws_the_rows_that_stand_in():
    fit, _ = both("plain")
    for name in ("added_variable", "deleted_coef", "williams", "cook", "residuals", "histogram"):
        with pytest.raises(TypeError, match="needs the rows in memory"):
            getattr(regx.plot, name)(fit, *["x1"] * (name[0] in "ad"))


def test_the_number_of_passes():
    reads, (X, y, _) = [], problem(60, 3)

    def read(block):
        reads.append(len(block))
        return block

    def passes(function, *arguments):
        reads.clear()
        return function(*arguments), sum(reads) / 60

    lazy = da.from_array(X, (20, 3)).map_blocks(read, meta=X[:0])
    fit, taken = passes(regx.fit, lazy, np.exp(y / 9) + np.sin(y) ** 2)
    assert taken == 1
    rows, taken = passes(regx.influence, fit)
    assert taken == 0
    assert isinstance(rows.leverage, da.Array)
    assert passes(dask.compute, rows.leverage, rows.dffits)[1] == 1
    assert passes(regx.select, fit)[1] == 0
    assert passes(regx.validate, fit, regx.PoissonBootstrap(300))[1] == 2
    assert passes(regx.boxcox, fit)[1] == 5


def test_renderings():
    fit, expected = both("wild")
    found = regx.validate(fit, SCHEMES[3])
    for result in (fit, regx.influence(fit), regx.unusual(fit), found, regx.select(fit)):
        assert "<table>" in result._repr_html_()
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["ok"]
    assert (
        regx.unusual(fit).to_frame().index.tolist()
        == regx.unusual(expected).to_frame().index.tolist()
    )
    assert_close(found.to_frame().compute(), regx.validate(expected, SCHEMES[3]).to_frame(), 1e-9)


def test_refusals():
    fit, _ = both("plain")
    for scheme in (
        regx.Bootstrap(),
        regx.KFold(),
        regx.EvaluationSet(),
        regx.LeaveOneOut(groups="g"),
    ):
        with pytest.raises(ValueError, match=r"cannot be drawn block by block.*PoissonBootstrap"):
            regx.validate(fit, scheme)
    for function in (regx.assumptions, regx.robust, regx.ridge, regx.scramble, regx.hat_matrix):
        with pytest.raises(TypeError, match="needs the rows in memory"):
            function(fit)
    with pytest.raises(TypeError, match="needs the rows in memory"):
        regx.select(fit, criterion="press")
    X, y, _ = problem(20, 2)
    with pytest.raises(ValueError, match="0 or less in rows"):
        regx.boxcox(regx.fit(da.from_array(X, 6), y - y.mean()))
    with pytest.raises(ValueError, match="X has 20 rows but y"):
        regx.fit(da.from_array(X, 6), y[1:])
    with pytest.raises(ValueError, match="too large or too small"):
        regx.fit(da.from_array(X, 6), y * 1e-170)
    X[13, 1] = np.nan
    with pytest.raises(ValueError, match="X has NaN at row 13, column 1"):
        regx.fit(da.from_array(X, 6), y)
    with pytest.raises(ValueError, match=r"scale\(a\) depends on all the rows"):
        regx.fit("y ~ scale(a)", dd.from_pandas(table(), npartitions=3))
