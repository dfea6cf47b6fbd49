import json
import subprocess
import sys

import pytest

import regx
from regx._cli import main

MODEL = ["example:hospital", "y ~ . - id"]
FIT = regx.fit(MODEL[1], regx.example())


def test_fit_as_a_whole_command():
    printed = subprocess.check_output(
        [sys.executable, "-m", "regx", "fit", *MODEL], encoding="utf-8"
    )
    assert printed == f"{FIT}\n\n{regx.unusual(FIT)}\n"


def test_json_has_the_python_names_and_null_for_nan(capsys):
    main(["fit", MODEL[0], "y ~ x1 + I(2 * x1)", "--json"])
    fields = json.loads(capsys.readouterr().out)
    assert fields["coef"][2] is None
    assert fields["aliased"] == [False, False, True]
    assert fields["q2"] == pytest.approx(regx.fit("y ~ x1", regx.example()).q2)


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ("", regx.LeaveOneOut()),
        ("--folds 4 --repeats 3", regx.KFold(4, repeats=3)),
        ("--scheme kfold --order venetian", regx.KFold(order="venetian")),
        ("--fraction 0.2", regx.EvaluationSet(0.2)),
        ("--scheme res", regx.EvaluationSet(repeats=1000)),
        ("--resamples 50 --groups x5 --backend auto", regx.Bootstrap(50, groups="x5")),
    ],
)
def test_options_choose_the_scheme(capsys, options, scheme):
    main(["validate", *MODEL, "--json", "--seed", "3", *options.split()])
    expected = regx.validate(FIT, scheme, seed=3)
    assert json.loads(capsys.readouterr().out)["mse"] == pytest.approx(expected.mse, rel=1e-10)


def test_backends(capsys):
    main(["backends", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["numpy", "jax", "cupy"]
    assert found["numpy"].startswith("ready")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", "y ~ x"], "absent.csv: No such file"),
        (["fit", MODEL[0], "y ~ x9"], "no column 'x9' in hospital.csv"),
        (["fit", MODEL[0]], "formula"),
        (["fit", *MODEL, "--backend", "gpu"], "gpu"),
        (["fitt"], "fitt"),
        (["validate", *MODEL, "--folds", "99"], "only 17 rows"),
        (["validate", *MODEL, "--scheme", "loo", "--folds", "3"], "does not take --folds"),
        (["validate", *MODEL, "--resamples", "9", "--folds", "3"], "no scheme takes both"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    out, err = capsys.readouterr()
    assert out == ""
    assert message.lower() in err.lower()
    assert len(err.splitlines()) == 1
