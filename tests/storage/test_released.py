"""What was pickled with release 0.1 opens whole. `make.py` wrote the files, and their values."""

import gzip
import pickle
import re
import sys

import numpy as np
import pytest

import regx
from tests.oracle import assert_close
from tests.storage import cases, checks

#: These were never documented, and are now private.
INTERNALS = {
    *("source", "length", "repeated", "obstacle", "alone", "exposed", "perfect", "by_steps"),
    *("given", "best", "seed_words", "failed_share", "used"),
}
#: Today's rules would give these formulas other columns, so formulaic still evaluates them.
BY_FORMULAIC = {
    *("formula_boolean_sum", "formula_other_rows", "formula_merged_codes", "select_boolean_sum"),
    *("select_short_coded", "select_short_coded_fit"),
}
MODELS = [
    name
    for name in cases.CASES
    if re.match("fit|formula|boxcox|select_|ridge|chain", name) and "jax" not in name
]


def released(name, suffix=".pickle.gz"):
    return checks.opened("released", name, suffix)


@pytest.mark.parametrize("name", cases.CASES)
def test_it_gives_what_the_release_gave(name):
    checks.assert_as_stored(released(name), "released", name, but=INTERNALS)


@pytest.mark.parametrize("name", cases.CASES)
def test_it_can_be_pickled_again_in_todays_format(name):
    stored = pickle.dumps(result := released(name))
    names = checks.names_in(stored)
    assert not [each for each in names if each.startswith("regx._")]
    assert any(each.startswith("formulaic") for each in names) == (name in BY_FORMULAIC)
    again = pickle.loads(stored)
    assert type(again) is type(result)
    if b"Private" not in gzip.decompress((checks.HERE / f"released/{name}.pickle.gz").read_bytes()):
        checks.assert_as_stored(again, "released", name, but=INTERNALS)
    elif hasattr(result, "predict"):
        new = cases.new_table()
        np.testing.assert_array_equal(again.predict(new), result.predict(new))


@pytest.mark.parametrize("name", ["fit_file", "chain", "unusual", "path", "report"])
def test_a_new_pickle_leaves_out_the_unused_columns_of_the_old_one(name):
    assert b"Private" not in pickle.dumps(released(name))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_can_be_reported(name):
    found = regx.report(released(name), regx.KFold(3))
    assert found.verdict in str(found)


@pytest.mark.parametrize("name", ["report", "report_chain"])
def test_a_report_makes_its_page(name):
    found = released(name)
    assert found.verdict in found.to_html()


@pytest.mark.parametrize("name", ["formula_interactions", "formula_no_intercept", "fit_aliased"])
def test_procedures_start_from_a_loaded_fit_as_from_a_new_one(name):
    found, expected = cases.chain(released(name)), cases.chain(cases.made(name))
    assert_close(found.fitted, expected.fitted, 1e-7)


def test_an_unused_column_can_still_group_the_rows():
    scheme = regx.KFold(3, groups="k")
    expected = regx.validate(cases.made("formula_interactions"), scheme).mse
    assert_close(regx.validate(released("formula_interactions"), scheme).mse, expected, 1e-10)


@pytest.mark.parametrize("name", ["select_short_coded", "select_boolean_sum"])
def test_a_selection_by_formulaic_needs_only_its_own_columns(name):
    best, new = released(name), cases.new_table()
    some = new[["x", "b"] if "short" in name else ["x", "z", "k", "b", "w"]].astype(object)
    assert_close(best.predict(some), best.predict(new), 1e-12)
    assert np.isnan(best.predict(new.assign(x=np.nan))).all()
    with pytest.raises(ValueError, match="column 'b' has the level 'w', which the fit never saw"):
        best.predict(new.assign(b="w"))


def test_stored_numbers_are_kept_to_the_last_digit():
    for name in ("fit_arrays", "ridge", "chain"):
        expected = checks.stored_values("released")[name]["attributes"]["coef"]
        assert released(name).coef.tolist() == expected


def test_shared_results_stay_shared():
    fit, best = released("containers")["models"]
    assert best.base is fit


def test_a_jax_fit_comes_back_on_jax(jax):
    assert isinstance(coef := released("fit_jax").coef, jax.Array)
    assert coef.dtype == np.float64


@pytest.mark.parametrize(("name", "suffix"), [("ridge", ".protocol_0"), ("regressor", ".joblib")])
def test_other_ways_of_storing(name, suffix):
    checks.assert_as_stored(released(name, f"{suffix}.gz"), "released", name, but=INTERNALS)


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it holds Python 3.11's bytecode")
def test_results_on_dask():
    pytest.importorskip("dask", "2026")  # It holds dask's own graphs too.
    found, expected = released("dask", ".gz"), cases.on_dask()
    for name in expected:
        assert str(found[name]) == str(expected[name])
    for name in ("fit", "select", "selected"):
        assert_close(found[name].fitted.compute(), expected[name].fitted.compute(), 1e-8)
    again = pickle.loads(pickle.dumps(found["fit"]))
    assert_close(
        regx.validate(again, regx.KFold(3, order="blocks")).mse, found["validation"].mse, 1e-10
    )
    with pytest.raises(ValueError, match="make the result again from its fit"):
        found["validation"].mse_by_row.compute()


def test_no_fixture_holds_a_path():
    for path in checks.HERE.glob("*/*.gz"):
        data = gzip.decompress(path.read_bytes())
        assert not re.search(rb"/(tmp|home|root|work|Users)/|site-packages", data), path.name
