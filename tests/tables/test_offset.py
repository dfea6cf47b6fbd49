"""With offset(z), the model is that of y − z, and all that predicts y has z added back."""

import numpy as np
import pandas as pd
import pytest

import regx
from tests.oracle import assert_close


def table(seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x", "u", "noise"])
    return data.assign(z=rng.uniform(5, 50, 30)).eval("y = 1 + 2 * x + z + noise")


@pytest.mark.parametrize(
    "step", [lambda fit: fit, regx.select, lambda fit: regx.ridge(regx.select(fit))]
)
def test_predictions_are_on_the_scale_of_y(step):
    data, new = table(), table(1)
    model = step(regx.fit("y ~ x + u + offset(z)", data))
    moved = step(regx.fit("I(y - z) ~ x + u", data))
    assert_close(model.coef, moved.coef, 1e-12)
    assert_close(model.fitted, moved.fitted + data.z, 1e-12)
    assert_close(model.residuals, data.y - model.fitted, 1e-12)
    assert_close(model.predict(new), predicted := moved.predict(new) + new.z, 1e-12)
    found, expected = (regx.validate(each, regx.KFold(5)) for each in (model, moved))
    assert_close(found.predicted_by_row, expected.predicted_by_row + data.z, 1e-12)
    assert_close(found.mse, expected.mse, 1e-12)
    outside, errors = regx.external(model, new), ((new.y - predicted) ** 2).sum()
    assert_close(outside.predicted, predicted, 1e-12)
    assert_close(outside.q2_f1, 1 - errors / ((new.y - data.y.mean()) ** 2).sum(), 1e-12)


def test_a_selection_keeps_the_offsets():
    data, new = table(), table(1)[["x", "z"]]
    best = regx.select(
        regx.fit("y ~ offset(z / 2) + u + x + offset(0.5 * z)", data), criterion="bic"
    )
    assert best.fit.formula == "y ~ x + offset(z / 2) + offset(0.5 * z)"
    printed = regx.fit(best.fit.formula, data)
    assert_close(best.predict(new), printed.predict(new), 1e-12)
    expected = regx.fit("I(y - z) ~ x", data).predict_interval(new).upper + new.z
    assert_close(best.predict_interval(new).upper, expected, 1e-12)


def test_an_offset_alone():
    data, new = table(), table(1)
    expected = (data.y - data.z).mean() + new.z
    assert_close(regx.fit("y ~ offset(z)", data).predict(new[["z"]]), expected, 1e-12)


def test_a_missing_offset_drops_its_row():
    data = table()[["y", "x", "z"]]
    data.loc[3, "z"] = np.nan
    fit = regx.fit("y ~ . + offset(z)", data)
    assert (fit.names, fit.dropped) == (("Intercept", "x"), (3,))
    assert_close(fit.predict(data[2:4]), [fit.fitted[2], np.nan], 1e-12)


def test_a_report_shows_y_itself(tmp_path):
    data = table()
    data.loc[4, "y"] += 20
    fit = regx.fit("y ~ x + offset(z)", data)
    assert "minus its offset" in fit.notes[0]
    assert regx.unusual(fit).to_frame().y[4] == pytest.approx(data.y[4])
    regx.report(fit).save(tmp_path / "rows.csv")
    assert_close(pd.read_csv(tmp_path / "rows.csv").observed, data.y, 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: regx.boxcox(regx.fit("y ~ x + offset(z)", t)), "Box-Cox would change"),
        (lambda t: regx.fit("y ~ x + offset(z)", t).predict([1.0]), "must come as a table"),
        (lambda t: regx.fit("y ~ x:offset(z)", t), "can only be added"),
        (lambda t: regx.fit("y ~ x - offset(z)", t), r"write offset\(-z\)"),
        (lambda t: regx.fit("y ~ x + I(2 * offset(z))", t), "can only be added"),
        (lambda t: regx.fit("y ~ x + offset(poly(z, 2))", t), "one column of numbers"),
        (
            lambda t: regx.compare(regx.fit("y ~ x + offset(z)", t), regx.fit("y ~ x + z", t)),
            "give it to both",
        ),
    ],
)
def test_what_an_offset_cannot_do_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(table())


def test_dask_refuses_an_offset():
    dd = pytest.importorskip("dask.dataframe")
    with pytest.raises(ValueError, match=r"I\(y - z\) ~ x"):
        regx.fit("y ~ x + offset(z)", dd.from_pandas(table(), npartitions=2))
