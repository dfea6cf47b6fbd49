import json

import pytest

import regx
from regx._cli import main
from regx._display import numbers
from tests.inference.test_against_r import DATA, HERE


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (1523.389, 786.9, "1523"),
        (0.05298, 0.02009, "0.0530"),
        (-1e-5, 2.0, "0.00"),
        (1.23456e-12, 1e-14, "1.2346e-12"),
        (0.3, 1e-17, "0.3"),
    ],
)
def test_an_estimate_is_rounded_to_its_error(value, stderr, text):
    assert numbers.to_error(value, stderr) == text


def test_a_share_near_1_is_not_shown_as_1():
    assert numbers.significant(0.999997, 4) == "0.999997"


def test_users_text_stays_text():
    levels = ["!", r"\input{x} 5% & _b_", "<i>|*c*"]
    fit = regx.fit("y ~ g", {"g": levels * 2, "y": [1, 2, 4, 2, 3, 7]})
    assert r"g\[T.\<i>\|\*c\*\]" in fit.to_markdown()
    assert r"\textbackslash{}input\{x\} 5\% \& \_b\_" in fit.to_latex()
    assert r"$<$i$>$\textbar{}{*}c{*}" in fit.to_latex()


def test_coefficients_side_by_side():
    small, large = regx.fit("y ~ x", DATA[:50]), regx.fit("y ~ a + x", DATA)
    found = regx.compare(small, errors := regx.robust(large, groups="firm"), of="coef")
    assert found.names == ("Intercept", "x", "a[T.mid]", "a[T.top]")
    assert (found.stderr[1, 1], found.n.tolist()) == (errors.stderr[3], [50, 90])
    rows = [line.replace(" ", "") for line in found.to_markdown().splitlines()]
    assert rows[4].endswith(r"|1.1982\*\*\*|")
    assert rows[6] == r"|a\[T.mid\]||0.276|"
    assert found.to_frame()["coef 1"]["x"] == small.coef[1]


def run(capsys, command, *options, formula="z ~ a + x"):
    main([command, str(HERE / "unbalanced.csv"), formula, *options])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["fit", "select", "boxcox", "report"])
def test_groups_reach_the_errors_in_every_command(capsys, command):
    found = json.loads(run(capsys, command, "--groups", "firm", "--json"))
    assert (found["robust"]["kind"], found["robust"]["n_groups"]) == ("cr3", 12)
    assert "CR3 errors (12 groups)" in run(capsys, command, "--groups", "firm")
    if command == "report":
        assert (found["scramble"]["null"], found["bootstrap"]["n_groups"]) == ("signs", 12)


@pytest.mark.parametrize(
    ("flags", "null"), [(["--groups", "firm"], "signs"), (["--serial"], "shifts")]
)
def test_the_command_scrambles_dependent_rows(capsys, flags, null):
    found = json.loads(run(capsys, "validate", "--scramble", "9", "--json", *flags))
    assert found["scramble"]["null"] == null


def test_the_anova_command(capsys):
    options = "--kind", "3", "--means", "a", "--hypothesis", "x = 1", "--groups", "firm"
    found, fit = json.loads(run(capsys, "anova", *options, "--json")), regx.fit("z ~ a + x", DATA)
    assert found["p_values"] == pytest.approx(regx.anova(fit, 3, groups="firm").p_values)
    assert found["means"]["df_resid"] == found["hypothesis"]["df_resid"] == 11
    assert run(capsys, "anova", *options, "--format", "latex").count(r"\begin{tabular}") == 4


@pytest.mark.parametrize("command", ["fit", "validate", "report"])
def test_the_resistant_flag(capsys, command):
    assert "resistant fit" in run(capsys, command, "--resistant", formula="spoiled ~ x")
