"""A pickle predicts in any process, and holds no column that the model does not use."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close

FORMULA = "y ~ 0 + a + C(b, contr.sum) * bs(x, df=4) + scale(z) + ns(z, 2)"
RESULTS = {
    "fit": lambda fit: fit,
    "select": regx.select,
    "selected fit": lambda fit: regx.select(fit).fit,
    "ridge": lambda fit: regx.ridge(regx.select(regx.boxcox(fit))),
    "influence": regx.influence,
    "unusual": regx.unusual,
    "assumptions": regx.assumptions,
    "collinearity": regx.collinearity,
    "robust": regx.robust,
    "validate": lambda fit: regx.validate(fit, regx.KFold(3, groups="Firm")),
    "report": regx.report,
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 9, (40, 3)), columns=["y", "x", "z"])
    data["a"], data["b"] = rng.choice(list("pqr"), 40), rng.choice(list("uv"), 40)
    data["y"] += 3 * data.x + 9 * (data.b == "u") + 60 * (data.index == 9)
    data.loc[5, "x"] = np.nan
    return data.assign(
        name=[f"Private {i}" for i in range(40)],
        firm=["Private A", "Private B", "Private C", "Private D"] * 10,
    )


def test_a_selection_predicts_under_another_hash_seed(table, tmp_path):
    joblib = pytest.importorskip("joblib")
    best = regx.select(regx.fit(FORMULA, table), "backward")
    (tmp_path / "plain").write_bytes(stored := pickle.dumps((best, table)))
    assert b"formulaic" not in stored
    joblib.dump((best, table), tmp_path / "joblib")
    program = (
        "import joblib, pathlib, pickle, numpy\n"
        "loaded = pickle.loads(pathlib.Path('plain').read_bytes()), joblib.load('joblib')\n"
        "numpy.save('found', [m.predict(new) for best, new in loaded for m in (best, best.fit)])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    assert_close(np.load(tmp_path / "found.npy"), [best.predict(table)] * 4, 1e-10)


@pytest.mark.parametrize("result", RESULTS)
def test_a_pickle_holds_no_unused_column(table, tmp_path, result):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    for data in (table, path):
        made = RESULTS[result](regx.fit("y ~ x + b", data))
        shown, stored = str(made), pickle.dumps(made)
        assert b"Private" not in stored
        assert str(pickle.loads(stored)).split()[:3] == shown.split()[:3]
        assert str(made) == shown


def test_a_pickle_of_a_fit_on_dask_holds_no_unused_column(table):
    blocks = pytest.importorskip("dask.dataframe").from_pandas(table, 2)
    assert b"Private" not in pickle.dumps(regx.fit("y ~ x + b", blocks))


def test_rows_fall_back_to_the_index(table):
    fit = regx.fit("y ~ x", table)
    loaded = pickle.loads(pickle.dumps(fit))
    assert (fit.rows[0], fit.dropped) == ("Private 0", ("Private 5",))
    assert (loaded.rows, loaded.dropped) == (table.dropna().index.tolist(), (5,))
    assert "Dropped 1 of 40 for missing cells: row 5." in loaded.notes
    indexed = pickle.loads(pickle.dumps(regx.fit("y ~ x", table.set_index("name"))))
    assert indexed.rows == fit.rows


def test_a_loaded_fit_can_be_selected_from_and_grouped_by_values(table):
    fit = regx.fit(FORMULA, table)
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert_close(regx.select(loaded).coef, regx.select(fit).coef, 1e-10)
    with pytest.raises(ValueError, match=r"a pickle keeps only .* pass the column's values"):
        regx.validate(loaded, regx.KFold(2, groups="firm"))
    expected = regx.validate(fit, regx.KFold(2, groups="firm")).mse
    assert regx.validate(loaded, regx.KFold(2, groups=table.firm)).mse == expected


def test_a_report_names_its_rows_until_it_is_pickled(table):
    found = regx.report(regx.fit("y ~ x + b", table))
    assert "row Private 9" in found.summary()
    assert copy.deepcopy(found).summary() == copy.copy(found).summary() == found.summary()
    assert pickle.loads(pickle.dumps(found)).summary() == found.summary().replace("Private ", "")


def assert_nothing_lost(found, fit):
    assert (found.rows, found.dropped, found.notes) == (fit.rows, fit.dropped, fit.notes)
    scheme = regx.KFold(2, groups="firm")
    assert regx.validate(found, scheme).mse == regx.validate(fit, scheme).mse


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_loses_nothing(table, duplicate):
    fit = regx.fit("y ~ x", table)
    assert_nothing_lost(duplicate(fit), fit)


def test_a_jax_tree_loses_nothing(table, jax):
    fit = regx.fit("y ~ x", table, backend="jax")
    assert_nothing_lost(jax.tree.map(lambda array: array, fit), fit)
    assert_nothing_lost(copy.deepcopy(fit), fit)
