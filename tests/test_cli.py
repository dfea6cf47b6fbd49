import html
import json
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import regx
from regx._cli import main
from regx._diagnostics.unusual import RULES
from regx._procedures.selection.criteria import CRITERIA
from regx.plot._options import MeasureName, RulesName

MODEL = ["example:hospital", "y ~ . - id"]
FIT = regx.fit(MODEL[1], regx.example())


def test_fit_as_a_whole_command():
    printed = subprocess.check_output(
        [sys.executable, "-m", "regx", "fit", *MODEL], encoding="utf-8"
    )
    assert printed == f"{FIT}\n\n{regx.unusual(FIT)}\n"


def test_the_options_name_every_rule_and_criterion():
    assert get_args(RulesName) == tuple(RULES)
    assert set(get_args(MeasureName)) == {*CRITERIA, "rss"}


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


@pytest.mark.parametrize("command", ["fit", "validate"])
def test_every_command_takes_the_readers_options(capsys, tmp_path, command):
    (path := tmp_path / "data").write_text("1,500:1\n2,500:2\n-999:3\n4,500:4\n5,500:-\n6,000:6\n")
    options = "--sep : --decimal , --header y,x --missing -999 --missing - --encoding ascii --json"
    main([command, str(path), "y ~ x", *options.split()])
    fields = json.loads(capsys.readouterr().out)
    expected = regx.fit([1, 2, 4, 6], [1.5, 2.5, 4.5, 6])
    assert fields["sdep"] == pytest.approx(expected.sdep)
    assert fields["notes"][:2] == [
        "Read 6 rows and 2 columns from data.",
        "Dropped 2 of 6 for missing cells: rows 3, 5.",
    ]


def test_hostile_headings_and_labels_stay_text(capsys, tmp_path):
    hostile = ["<script>", "$x^$", "[red]", "=1+1", "a`b", "__import__('sys').exit(9)"]
    cells = np.random.default_rng(0).normal(size=(30, 7))
    table = pd.DataFrame(cells, [f"{h} {i}" for i in range(5) for h in hostile], ["y", *hostile])
    table.to_csv(path := tmp_path / "data.csv")
    main(["fit", str(path), "y ~ .", "--json"])
    fields = json.loads(capsys.readouterr().out)
    assert (fields["names"][1:], fields["rows"]) == (hostile, list(table.index))
    main(["fit", str(path), "y ~ ."])
    fit, printed = regx.fit("y ~ .", path), capsys.readouterr().out
    for text in hostile:
        assert f"\n{text} " in printed
        assert f"\n{text} 0 " in str(regx.influence(fit))
        assert f"<td>{html.escape(text)}</td>" in fit._repr_html_()
        assert f"<td>{html.escape(text)} 0</td>" in regx.influence(fit)._repr_html_()


def test_pandas_loads_only_when_a_table_does():
    code = "import sys, regx._cli; regx.fit; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_backends(capsys):
    main(["backends", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["numpy", "jax", "cupy"]
    assert found["numpy"].startswith("ready")


def test_select_and_boxcox(capsys):
    main(["select", *MODEL, "--method", "forward", "--criterion", "none", "--max-terms", "2"])
    best = regx.select(FIT, "forward", criterion=None, max_terms=2)
    assert capsys.readouterr().out == f"{best}\n\n{best.fit}\n"
    main(["boxcox", *MODEL, "--low", "-1", "--json"])
    assert json.loads(capsys.readouterr().out) == regx.boxcox(FIT, bounds=(-1, 2)).to_dict()


def test_a_procedure_is_validated_scrambled_and_tested(capsys):
    steps = ["--boxcox", "--select", "stepwise", "--keep", "x4", "--ridge"]
    main(["validate", *MODEL, *steps, "--scramble", "19", "--test", MODEL[0], "--json"])
    found = json.loads(capsys.readouterr().out)
    model = regx.ridge(regx.select(regx.boxcox(FIT), keep="x4"))
    assert found.pop("scramble") == regx.scramble(model, 19).to_dict()
    assert found.pop("external") == regx.external(model, regx.example()).to_dict()
    assert found == regx.validate(model, regx.LeaveOneOut()).to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", "y ~ x"], "absent.csv: No such file"),
        (["fit", MODEL[0], "y ~ x9"], "no column 'x9' in hospital.csv"),
        (["fit", MODEL[0]], "formula"),
        (["fit", *MODEL, "--backend", "gpu"], "gpu"),
        (["fit", *MODEL, "--seperator", ";"], "--seperator"),
        (["fit", *MODEL, "--sheet", "2"], "sheet does not apply"),
        (["fit", *MODEL, "--encoding", "klingon"], "encoding 'klingon'"),
        (["fit", *MODEL, "--header", "none"], "its columns are 'x1'"),
        (["validate", *MODEL, "--fraction", "1.5"], "fraction is 1.5; it must lie between"),
        (["fitt"], "fitt"),
        (["fit", MODEL[0], "y ~ as.factor(x1)"], "write C() for as.factor()"),
        (["fit", MODEL[0], "y", "~", "x1"], "in quotes"),
        (["report", *MODEL, "--select"], "forward, backward, stepwise, exhaustive"),
        (["validate", *MODEL, "--max-terms", "2"], "--max-terms needs --select"),
        (["select", *MODEL, "--keep", "x9"], "keep has 'x9'"),
        (["boxcox", MODEL[0], "I(y - 600) ~ x1"], "0 or less in row 1:"),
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
