import numpy as np
import pandas as pd
import pytest

import regx

NORTH, SOUTH = "a,1.5,12\nb,2.25,17\nc,4,31\n", "d,3.5,22\ne,6.12,45\nf,5,38\n"
CLEAN = f"name,x,y\n{NORTH}{SOUTH}"


def read_of(tmp_path, text):
    (path := tmp_path / "data.csv").write_text(text)
    return regx.read(path)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (f"{NORTH}Subtotal,1,1\n{SOUTH}", 1),
        (f"{NORTH}Total,7.75,60\n{SOUTH}Total,14.62,105\nTotal,22.37,165\n", 3),
        (f"{NORTH}North total,7.8,60\n{SOUTH}South total,14.6,105\n", 2),
        (f"{NORTH},7.75,60\n{SOUTH},14.62,105\n,22.37,165\n", 3),
        (f"{NORTH}Mean,2.58,20\n{SOUTH}Mean,4.87,35\n", 2),
        (f"{NORTH}{SOUTH},22.37,165\n", 1),
        (f"{NORTH}{SOUTH},3.73,27.5\n", 1),
        (f"{NORTH}{SOUTH},22.37,165\nSource: a survey,,\n", 1),
        (f"{NORTH}{SOUTH}Gesamt,22.37,165\n", 1),
        (f"{NORTH}{SOUTH}Mean,3.7,27.5\nSD,1.7,12.7\nMax,6.12,45\n", 3),
        (f"{NORTH}{SOUTH}\nN,6,6\nMean,3.73,27.5\nSD,1.7,12.7\nSE,0.7,5.2\n", 4),
        (f"{NORTH}{SOUTH}Min,1.5,12\nMax,6.12,45\nMean,3.7,27.5\n", 3),
        (f"{NORTH}{SOUTH}Average,3.7,27.5\nSt. dev.,1.7,12.7\nMax,6.12,45\nCount,6,6\n", 4),
        (f"{NORTH}{SOUTH}count,6,6\nmean,3.7,27.5\n25%,2.56,18.25\n50%,3.75,26.5\n", 4),
        (f"{NORTH}{SOUTH}Median,3.75,26.5\n", 1),
        (f"Total,22.37,165\n{NORTH}{SOUTH}", 1),
    ],
)
def test_summaries_are_left_out_with_a_note(tmp_path, body, count):
    table = read_of(tmp_path, f"name,x,y\n{body}")
    pd.testing.assert_frame_equal(table, read_of(tmp_path, CLEAN))
    assert any(f"Left out {count} row" in note for note in regx.fit("y ~ x", table).notes)


@pytest.mark.parametrize("summary", ["sum", "mean"])
@pytest.mark.parametrize("rows", [6, 1500])
def test_a_summary_among_nothing_but_numbers(tmp_path, rows, summary):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["x", "y"])
    text = pd.concat([table, table.agg([summary])]).to_csv(index=False)
    assert np.array_equal(read_of(tmp_path, text), table)


def test_a_word_among_numbers_is_a_total_though_the_model_does_not_use_its_column(tmp_path):
    text = regx.example().read_text().replace("\n9,", "\nTotal,1,1,1,1,1,1\n9,")
    pd.testing.assert_frame_equal(read_of(tmp_path, text), regx.read(regx.example()))


@pytest.mark.parametrize(
    "body",
    [
        f"{NORTH}Total,3,20\n{SOUTH}",
        f"{NORTH}Total Raisin Bran,3,20\nSD,2,2\nMax,1,9\n",
        "Good,1,2\nGood,3,4\nAverage,2,3\nPoor,5,1\nAverage,7,7\n",
        "Good,1,2\nGood,3,4\nPoor,5,1\nAverage,7,7\n",
        "a,0,0\nb,12.5,25\nc,25,50\nd,37.5,75\n",
        "a,1,2.5\nb,3,7.5\nc,1,2.5\nd,3,7.5\ne,2,5\n",
        f"{NORTH}Min,3,20\nMax,1,9\n",
        "25%,1,2\n50%,3,4\n75%,2,3\n",
        "a,10,1\nb,20,2\nc,30,3\nd,60,6\n",
        "a,1,1\nb,-1,1\nc,1,-1\nd,-1,-1\ne,0,0\n",
    ],
)
def test_data_that_look_like_totals_are_kept(tmp_path, body):
    assert len(read_of(tmp_path, f"name,x,y\n{body}")) == body.count("\n")
