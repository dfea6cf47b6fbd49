"""What is given beside a table is paired with its rows by their labels, or refused."""

import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close

UNPAIRED = "row labels of .* differ"


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 9, (12, 3)), columns=["y", "x", "w"])
    return data.assign(g=np.arange(12) // 3)


def shuffled(column):
    return column.sample(frac=1, random_state=0)


def test_weights_of_new_rows(table, tmp_path):
    table.to_csv(path := tmp_path / "new.csv", index=False)
    fit = regx.fit("y ~ x", table)
    expected = fit.predict_interval(table, weights=table.w.to_numpy()).upper
    for model in (fit, regx.select(fit, keep="x")):
        for new in (table, dict(table.items()), table.to_dict("list"), path):
            for weights in (table.w, "w"):
                assert_close(model.predict_interval(new, weights=weights).upper, expected, 1e-12)
            with pytest.raises(ValueError, match=UNPAIRED):
                model.predict_interval(new, weights=shuffled(table.w))
    of_arrays = regx.fit(table.x.to_numpy(), table.y.to_numpy())
    with pytest.raises(ValueError, match=UNPAIRED):
        of_arrays.predict_interval(table.x, weights=shuffled(table.w))


def test_groups(table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    fits = [regx.fit("y ~ x", data) for data in (table, path)]
    fits += [regx.fit(table[["x"]], table.y), regx.fit(table.x.to_numpy(), table.y)]
    expected = regx.validate(fits[0], regx.LeaveOneOut(groups="g")).mse
    for fit in fits:
        assert_close(regx.validate(fit, regx.LeaveOneOut(groups=table.g)).mse, expected, 1e-12)
        with pytest.raises(ValueError, match=UNPAIRED):
            regx.validate(fit, regx.LeaveOneOut(groups=shuffled(table.g)))
        with pytest.raises(ValueError, match=UNPAIRED):
            regx.resample(fit, regx.KFold(2), groups=shuffled(table.g))
    with pytest.raises(ValueError, match=UNPAIRED):
        next(regx.KFold(2, groups=shuffled(table.g)).split(table))


def test_weights_beside_a_file(table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    expected = regx.fit("y ~ x", table, weights="w").coef
    assert_close(regx.fit("y ~ x", path, weights=table.w).coef, expected, 1e-12)
    with pytest.raises(ValueError, match=UNPAIRED):
        regx.fit("y ~ x", path, weights=shuffled(table.w))


def test_a_response_beside_a_dict_of_series(table):
    with pytest.raises(ValueError, match=UNPAIRED):
        regx.fit({"x": table.x}, shuffled(table.y))


@pytest.mark.parametrize("dtype", [float, int])
def test_a_masked_response_is_missing(table, dtype):
    y = np.ma.masked_array(table.y.to_numpy(dtype), np.arange(12) == 4)
    fit, rest = regx.fit(table[["x"]], y), table.drop(4)
    assert fit.dropped == (4,)
    assert_close(fit.coef, regx.fit(rest.x, rest.y.astype(dtype)).coef, 1e-12)


def test_other_masked_values_are_refused(table):
    masked = np.ma.masked_array(table.w.to_numpy(), np.arange(12) == 4)
    with pytest.raises(ValueError, match="weights has NaN at row 4"):
        regx.fit("y ~ x", table, weights=masked)
    with pytest.raises(ValueError, match="groups has no label in row 4"):
        regx.validate(regx.fit("y ~ x", table), regx.KFold(2, groups=masked))
    with pytest.raises(ValueError, match="masked cells"):
        regx.validate(regx.fit(table.x.values, table.y.values), regx.KFold(2, groups=masked))
    with pytest.raises(ValueError, match="masked cells"):
        regx.fit(table.x.to_numpy(), masked, weights=table.w)
