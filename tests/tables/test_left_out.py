"""What stands around a table, and how the user hears of it."""

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import regx
from regx._cli import main

ROWS = "A,1,9\nB,2,7\nC,3,8\nD,4,4\nE,5,3\nF,6,1\n"
CLEAN = f"site,x,y\n{ROWS}"
EXPECTED = pd.DataFrame(
    {"site": list("ABCDEF"), "x": range(1, 7), "y": [9, 7, 8, 4, 3, 1]}, range(1, 7)
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "data.csv").write_text(text, "utf-8")
        return path

    return save


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (f"Trial\n{CLEAN}", "starts on line 2"),
        (f"Yields, by site, in May\n{CLEAN}", "starts on line 2"),
        (f"Yields by site\n{CLEAN.replace(',', ' ')}", "starts on line 2"),
        (f"Site,Hill,Farm\nBy,Ann,Smith\n{CLEAN}", "starts on line 3"),
        (f"# Trial\n# {CLEAN}", "starts on line 2"),
        (f"site,x,y\n,acres,bushels\n{ROWS}", "'acres', 'bushels'"),
        (f"site,x,y\nname,width,yield\n-,(m),(t/ha)\n{ROWS}", "'width'"),
        (f"site,x,y\n,°C,%\n{ROWS}".replace(",", ";"), "'°C'"),
        (f"site x y\n- mm kg\n{ROWS.replace(',', ' ')}", "'mm'"),
        (f"{CLEAN}Checked by the lab, 5 May, 2020\n", "1 line below"),
        (f"{CLEAN}\nSource:,a survey,\n* dry weight,,\n", "2 lines below"),
        (f"{CLEAN.replace(',', ' ')}Source: survey of 2020\n", "Source: survey"),
        (CLEAN.replace("\nD", "\n\nsite,x,y\nD"), "1 repeat"),
        (f"{CLEAN}Total,21,32\n", "row 7"),
    ],
)
def test_what_is_left_out_is_a_warning_and_a_finding(saved, text, told):
    with pytest.warns(regx.ReadWarning, match=told) as caught:
        table = regx.read(path := saved(text))
    assert [warning.filename for warning in caught] == [__file__]
    pd.testing.assert_frame_equal(table, EXPECTED)
    findings = regx.report(regx.fit("y ~ x", path)).findings
    assert [told in f.evidence for f in findings if f.topic == "reading"] == [True]


def test_a_clean_file_has_no_finding_on_its_reading(saved):
    assert "reading" not in [f.topic for f in regx.report(regx.fit("y ~ x", saved(CLEAN))).findings]


def test_a_table_saved_with_only_the_first_keys_still_fits(saved):
    table = regx.read(saved(CLEAN))
    del table.attrs["regx"]["left_out"], table.attrs["regx"]["numbered"]
    assert regx.report(regx.fit("y ~ x + C(x > 3)", table)).evidence.fit.n == 6


@pytest.mark.parametrize(
    "text",
    [
        "site,conc\nA,ND\nB,1.5\nC,2.5\nD,2.7\n",
        "site kind conc\nA oak ND\nB elm 1.5\nC oak 2.5\nD elm 2.7\n",
        "site,conc,lead\nA,ND,ND\nB,1.5,3\nC,2.5,4\nD,2.7,1\n",
    ],
)
def test_a_first_row_with_no_number_is_neither_the_header_nor_units(saved, text):
    assert regx.read(saved(text)).conc.tolist() == ["ND", "1.5", "2.5", "2.7"]


@pytest.mark.parametrize("second", ["2020,2021\n", "1999,1999\n"])
def test_years_under_the_headings_are_in_doubt(saved, second):
    with pytest.raises(ValueError, match="second line of the header"):
        regx.read(saved(f"x,y\n{second}1,9\n2,7\n3,8\n4,4\n5,3\n"))


def test_a_first_year_among_other_years_is_data(saved):
    assert (
        len(regx.read(saved("a,b\n1990,2001\n1992,2005\n1995,2002\n1997,2009\n1999,2004\n"))) == 5
    )


@pytest.mark.parametrize(
    ("between", "columns"),
    [
        ("\n2021\nsite,x,y\n", ["site", "x", "y"]),
        ("Second trial,,\nsite,x,y\n", ["site", "x", "y"]),
        (",,\n,,\nplot,u,v\n", ["plot", "u", "v"]),
        ("\nSecond trial, in June\n\nsite,y,x\n", ["site", "y", "x"]),
    ],
)
def test_stacked_tables_are_refused_until_one_is_chosen(saved, between, columns):
    path = saved(f"{CLEAN}{between}G,10,20\nH,30,50\n")
    with pytest.raises(ValueError, match="has 2 tables"):
        regx.read(path)
    with pytest.warns(regx.ReadWarning, match="of the 2"):
        first, second = (regx.read(path, table=number) for number in (1, 2))
    pd.testing.assert_frame_equal(first, EXPECTED)
    assert (list(second), second.iloc[:, 2].tolist()) == (columns, [20, 50])
    if columns != list(first):
        with pytest.raises(ValueError, match="their headings differ"):
            regx.read(path, table="all")


def test_a_smaller_table_above_is_not_taken_for_a_title(saved):
    path = saved(f"u,v\n1,5\n2,3\n4,4\n\n{CLEAN}")
    with pytest.raises(ValueError, match="has 2 tables"):
        regx.read(path)
    with pytest.warns(regx.ReadWarning):
        assert [len(regx.read(path, table=number)) for number in (1, 2)] == [3, 6]


@pytest.mark.parametrize(
    "text",
    [
        'x\ty\tpipe\n1\t2\t"\n2\t3\ta\n3\t5\t"\n4\t4\tb\n',
        'x;pipe;y\n1;"a;2\n2;5";3\n3;b;5\n4;b;4\n',
    ],
)
def test_a_quote_never_swallows_rows(saved, text):
    with pytest.raises(ValueError, match="line 2 opens a quote"):
        regx.read(saved(text))


def test_a_last_cell_of_several_lines_is_kept(saved):
    table = regx.read(saved('x,y,note\n1,2,a\n2,3,b\n3,5,"wet, cold, dark\nsee p. 4, 5, and 6"\n'))
    assert table.note[3] == "wet, cold, dark\nsee p. 4, 5, and 6"


def test_the_commands_tell_it_once_and_take_the_options(saved, capsys):
    path = str(saved(f"{CLEAN}Total,21,32\n\nJune\nsite,x,y\nG,1,2\nH,3,5\nI,4,4\n"))
    main(["fit", path, "y ~ x", "--table", "1"])
    out, err = capsys.readouterr()
    assert (out.count("Left out 1 row"), err) == (1, "")
    for options, rows in [("1 --summaries keep", 7), ("all", 9), ("all --summaries 1,7", 8)]:
        main(["fit", path, "y ~ x", "--json", "--table", *options.split()])
        assert json.loads(capsys.readouterr().out)["n"] == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"summaries": "yes"}, "one of 'keep', 'drop'"),
        ({"summaries": [0]}, "at least 1"),
        ({"summaries": [7]}, "has 6 rows"),
        ({"table": "first"}, "unless it is 'all'"),
    ],
)
def test_bad_options_are_refused(saved, options, message):
    with pytest.raises(ValueError, match=message):
        regx.read(saved(CLEAN), **options)


def test_reading_from_several_threads_leaves_the_warning_filters_alone(saved):
    path, before, interval = saved(CLEAN), list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert set(map(len, pool.map(regx.read, [path] * 40))) == {6}
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_one_setting_above_two_columns_is_not_their_header(saved):
    with pytest.warns(regx.ReadWarning, match="starts on line 2"):
        table = regx.read(saved("Operator,Smith\ndose,mass\n1,9\n2,7\n3,8\n4,4\n"))
    assert table.to_dict("list") == {"dose": [1, 2, 3, 4], "mass": [9, 7, 8, 4]}


def test_what_is_left_out_of_new_rows_is_a_note(saved):
    fit, path = regx.fit("y ~ x", EXPECTED), saved(f"{CLEAN}Total,21,32\n")
    for result in (fit.predict_interval(path), regx.external(fit, path)):
        assert sum("row 7 ('Total')" in note for note in result.notes) == 1
