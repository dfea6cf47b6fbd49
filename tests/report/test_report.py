import csv
import html
import json
import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest

import regx
from regx._cli import main
from regx._report import exports
from tests import lanes
from tests.report import browser

MODEL = ["example:hospital", "y ~ . - id"]
FIT = regx.fit(MODEL[1], regx.example())
REPORT = regx.report(FIT)
HOSTILE = ["<script>", "$x^$", "[red]", "=1+1", "a`b", "__import__('sys').exit(9)", "{{ 7*7 }}"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The files of a report with every section, and the labels of its rows."""
    folder, cells = (
        tmp_path_factory.mktemp("hostile"),
        np.random.default_rng(0).normal(size=(42, 8)),
    )
    cells[:, 0] = np.exp(cells.sum(axis=1) / 3)
    labels = [f"{text} {i}" for i in range(6) for text in HOSTILE]
    pd.DataFrame(cells, labels, ["y", *HOSTILE]).to_csv(folder / "data.csv")
    files = [f"--out={folder / 'report'}.{kind}" for kind in ("html", "txt", "json", "csv")]
    settings = dict(dict.items(matplotlib.rcParams))
    main(["report", str(folder / "data.csv"), "y ~ .", "--select", "backward", "--ridge", *files])
    assert dict(dict.items(matplotlib.rcParams)) == settings
    return folder, labels


def test_hostile_headings_and_labels_stay_text(hostile):
    folder, labels = hostile
    page, text = ((folder / f"report.{kind}").read_text("utf-8") for kind in ("html", "txt"))
    assert "<script" not in page
    assert (
        'class="remark">No ' not in page
    )  # None failed, as it would on reading $x^$ as mathematics.
    for heading in HOSTILE:
        assert f"<td>{html.escape(heading)}</td>" in page
        assert f"\n{heading} " in text
    for heading in HOSTILE[:5]:
        assert f">{html.escape(heading)}</text>" in page
    assert json.loads((folder / "report.json").read_bytes())["ridge"]["names"][1:] == HOSTILE
    _, *rows = csv.reader((folder / "report.csv").read_text("utf-8").splitlines())
    assert [row[0] for row in rows] == [label.replace("=", "'=") for label in labels]


@pytest.mark.skipif(not browser.find_chromium(), reason="no Chromium on PATH, or named in CHROMIUM")
def test_in_a_browser_nothing_overlaps_is_cut_off_or_is_fetched(hostile, tmp_path):
    pytest.importorskip("playwright")
    REPORT.save(tmp_path / "hospital.html")
    with browser.chromium() as chromium:
        for path in (tmp_path / "hospital.html", hostile[0] / "report.html"):
            for width in (1280, 360):
                page, faults = browser.opened(chromium, path, width)
                assert faults == []
                assert page.locator("svg").count() > 15
        assert page.locator("h2").all_inner_texts() == [
            *("Fit", "Validation", "Unusual rows", "Assumptions"),
            *("Selection", "Box-Cox", "Ridge", "To reproduce"),
        ]


def test_csv_has_each_rows_values_and_no_formula(tmp_path):
    labels = ["+1", "-x", "@a", " =1", "a;=1", "\t=1", "a-b", *"cdefghijkl"]
    table = regx.read(regx.example()).set_axis(labels)
    regx.report(regx.fit(MODEL[1], table)).save(path := tmp_path / "rows.CSV")
    rows, influence = pd.read_csv(path, index_col="row"), regx.influence(FIT)
    assert list(rows.index[:7]) == ["'+1", "'-x", "'@a", "' =1", "a;'=1", r"\t=1", "a-b"]
    np.testing.assert_allclose(rows.observed - rows.held_out, influence.loo_residuals)
    np.testing.assert_allclose(rows.cooks_distance, influence.cooks_distance)
    assert rows.influential.sum() == 3


def test_a_plot_that_cannot_be_drawn_says_why_in_a_notebook():
    shown = regx.report(regx.fit([1, 2, 3, 4], [2, 4, 6, 8]))._repr_html_()
    assert "No williams plot: there is nothing to draw" in shown
    assert "Observed against fitted" in shown
    assert "<html" not in shown


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_, file):
        file.write("half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "rows.csv").write_text("old")
    monkeypatch.setattr(exports, "write_csv", fail)
    with pytest.raises(OSError, match=r"No space.*rows\.csv"):
        REPORT.save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("rows.csv", "old")]


@pytest.mark.parametrize("given", [str, regx.read, lambda path: regx.read(path).drop(index=3)])
def test_save_does_not_overwrite_the_data(tmp_path, given):
    text, paths = regx.example().read_text(), [tmp_path / "data.csv", tmp_path / "new.csv"]
    for path in paths:
        path.write_text(text)
    best = regx.select(regx.fit("y ~ x2 + x3", given(paths[0])))
    found = regx.report(best, regx.KFold(3), test=given(paths[1]))
    for path in paths:
        with pytest.raises(ValueError, match="would overwrite the data"):
            found.save(path)
        assert path.read_text() == text
    for _ in range(2):
        found.save(tmp_path / "rows.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out data.csv", "would overwrite the data"),
        ("--out link.csv", "would overwrite the data"),
        ("--out a.txt --out new.csv --test new.csv", "would overwrite the data"),
        ("--out a.pdf", "must end in .html"),
        ("--out absent/a.html", "absent: No such folder"),
        ("--out a.txt --folds 99", "only 17 rows"),
        ("--out a.txt --groups site", "no column 'site'"),
    ],
)
def test_the_command_refuses_and_writes_nothing(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "new.csv"):
        (tmp_path / name).write_bytes(data := regx.example().read_bytes())
    (tmp_path / "link.csv").symlink_to("data.csv")
    with pytest.raises(SystemExit, match="2"):
        main(["report", str(tmp_path / "data.csv"), MODEL[1], *options.split()])
    assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [data] * 3


def test_the_command_passes_its_options_on_and_records_them(capsys):
    options = "--select forward --folds 4 --seed 5 --rules qsar --weights x5 --json"
    main(["report", *MODEL, *options.split()])
    found = json.loads(capsys.readouterr().out)
    best = regx.select(regx.fit(MODEL[1], regx.example(), weights="x5"), "forward")
    expected = regx.validate(best, regx.KFold(4), seed=5)
    assert found["validation"]["frozen"]["q2"] == pytest.approx(expected.frozen.q2)
    assert found["unusual"]["outlier_cutoff"] == 3
    recipe = {"formula": MODEL[1], "file": MODEL[0], "weights": "x5", "seed": 5}
    assert found["recipe"].items() >= recipe.items()
    assert found["recipe"]["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize("name", [name for name in ("jax", "cupy") if name in lanes.NAMES])
def test_a_model_on_another_backend_gives_the_same_report(name):
    best = regx.select(regx.boxcox(FIT))
    with lanes.opened(name, 64) as lane:
        moved = best._map_arrays(lane.array)
        found, expected = regx.report(moved), regx.report(best)
        drawn = regx.plot.cook(moved).axes[0].lines[0].get_ydata()
    assert found.findings == expected.findings
    assert found.recipe["backend"] == f"{name}, float64"
    np.testing.assert_allclose(drawn, expected.to_frame().cooks_distance)


def test_every_kind_of_result_prints_pickles_and_makes_a_frame():
    best = regx.select(FIT)
    scores, checks = regx.validate(best, regx.KFold(3)), regx.assumptions(FIT)
    of_fit = regx.influence, regx.unusual, regx.collinearity, regx.robust, regx.boxcox, regx.ridge
    levels = regx.means(FIT, "x2", at={"x2": [1e3, 1e4]})
    results = [
        *(levels, levels.pairs, regx.hypothesis(FIT, "x2"), regx.anova(FIT), regx.resistant(FIT)),
        regx.compare(FIT, best, of="coef"),
        *(FIT, best, best.path, scores, scores.choices, checks, checks.qq, checks.outliers),
        *(function(FIT) for function in (*of_fit, regx.bootstrap_coef, regx.scramble)),
        *(regx.compare(FIT, best.fit), regx.bias_variance(best.frozen)),
        regx.learn(FIT, regx.LeastSquares()),
        *(regx.external(FIT, regx.example()), FIT.predict_interval(regx.example())),
    ]
    for result in results:
        assert "<table>" in result._repr_html_()
        assert "|:-" in result.to_markdown()
        assert result.to_latex().endswith(r"\end{tabular}")
    results.append(REPORT)
    for kind in (getattr(regx, name) for name in regx.__all__):
        assert not hasattr(kind, "to_dict") or any(isinstance(r, kind) for r in results)
    for result in results:
        assert len(result.to_frame()) > 0
        assert "np." not in str(result)
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
