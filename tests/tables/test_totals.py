import numpy as np
import pandas as pd
import pytest

import regx

NORTH, SOUTH = "a,1.5,12\nb,2.25,17\nc,4,31\n", "d,3.5,22\ne,6.12,45\nf,5,38\n"
CLEAN = f"name,x,y\n{NORTH}{SOUTH}"


def read_of(tmp_path, text, **options):
    (path := tmp_path / "data.csv").write_text(text)
    return regx.read(path, **options)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (f"{NORTH}Subtotal,7.75,60\n{SOUTH}", 1),
        (f"{NORTH}North,7.75,60\n{SOUTH}South,14.62,105\nAll,22.37,165\n", 3),
        (f"North total,7.75,60\n{NORTH}South total,14.62,105\n{SOUTH}", 2),
        (f"{NORTH}World,22.37,165\n{SOUTH}", 1),
        (f"{NORTH}{SOUTH}Total,3.73,165\n", 1),
        (f"{NORTH}Total,7.75,60\n{SOUTH}Total,14.62,105\nTotal,22.37,165\n", 3),
        (f"{NORTH}North total,7.8,60\n{SOUTH}South total,14.6,105\n", 2),
        (f"{NORTH},7.75,60\n{SOUTH},14.62,105\n,22.37,165\n", 3),
        (f"{NORTH}Mean,2.58,20\n{SOUTH}Mean,4.87,35\n", 2),
        (f"{NORTH}{SOUTH},22.37,165\n", 1),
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
    with pytest.warns(regx.ReadWarning, match=f"Left out {count} row"):
        table = read_of(tmp_path, f"name,x,y\n{body}")
    pd.testing.assert_frame_equal(table.set_axis(range(1, 7)), read_of(tmp_path, CLEAN))
    assert [body.splitlines()[row - 1][0] for row in table.index] == list("abcdef")
    assert any(f"Left out {count} row" in note for note in regx.fit("y ~ x", table).notes)


@pytest.mark.parametrize(
    ("body", "row"),
    [
        (f"{NORTH}{SOUTH},3.73,27.5\n", 7),  # means with no word
        (f"{NORTH}{SOUTH}Gesamt,22.37,27.5\n", 7),  # one sum with no word
        (f"{NORTH}{SOUTH}Total,21.1,158\n", 7),  # not updated after an edit
        (f"{NORTH}{SOUTH}Mean,3.73,27.5\nSkewness,0.1,0.2\n", 8),
    ],
)
def test_mixed_evidence_is_refused_and_an_option_settles_it(tmp_path, body, row):
    text = f"name,x,y\n{body}"
    with pytest.raises(ValueError, match=f"rows? .*{row} .*may be data.*option summaries"):
        read_of(tmp_path, text)
    assert len(read_of(tmp_path, text, summaries="keep")) == row
    with pytest.warns(regx.ReadWarning):
        assert read_of(tmp_path, text, summaries="drop").equals(read_of(tmp_path, CLEAN))
    with pytest.warns(regx.ReadWarning, match="1 row"):
        assert list(read_of(tmp_path, text, summaries=[row]).index) == [*range(1, row)]


@pytest.mark.parametrize("rows", [6, 1500])
def test_among_nothing_but_numbers_sums_are_proof_and_means_are_not(tmp_path, rows):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["x", "y"])
    sums, means = (pd.concat([table, table.agg([f])]).to_csv(index=False) for f in ("sum", "mean"))
    with pytest.warns(regx.ReadWarning):
        assert np.array_equal(read_of(tmp_path, sums), table)
    with pytest.raises(ValueError, match=f"row {rows + 1} below the header may be data"):
        read_of(tmp_path, means)


def test_subtotals_of_long_blocks_need_no_word(tmp_path):
    blocks = np.random.default_rng(0).uniform(size=(3, 5000, 2)).round(3)
    rows = np.vstack([[*block, block.sum(axis=0).round(3)] for block in blocks])
    with pytest.warns(regx.ReadWarning, match="rows 5001, 10002, 15003"):
        table = read_of(tmp_path, pd.DataFrame(rows, columns=["x", "y"]).to_csv(index=False))
    assert np.array_equal(table, np.vstack(blocks))


def test_many_weak_subtotals_prove_each_other(tmp_path):
    pairs = np.random.default_rng(0).integers(1, 6, size=(30, 2))
    text = "g,y\n" + "".join(f"a,{a}\nb,{b}\nSubtotal,{a + b}\n" for a, b in pairs)
    with pytest.warns(regx.ReadWarning, match="30 rows"):
        assert read_of(tmp_path, text).y.tolist() == pairs.ravel().tolist()


def test_a_word_among_numbers_is_in_doubt_though_the_model_does_not_use_its_column(tmp_path):
    text = regx.example().read_text().replace("\n9,", "\nTotal,1,1,1,1,1,1\n9,")
    with pytest.raises(ValueError, match=r"row 9 \('Total'\) below the header may be data"):
        read_of(tmp_path, text)
    with pytest.warns(regx.ReadWarning):
        table = read_of(tmp_path, text, summaries="drop")
    pd.testing.assert_frame_equal(table.set_axis(range(1, 18)), regx.read(regx.example()))


def test_a_firm_named_total_stays_above_the_real_total(tmp_path):
    with pytest.warns(regx.ReadWarning, match="1 row.*row 8"):
        table = read_of(tmp_path, f"name,x,y\n{NORTH}Total,3,20\n{SOUTH}Total,25.37,185\n")
    assert table.name[4] == "Total"


def test_rows_keep_their_labels_and_numbers_beyond_a_subtotal(tmp_path):
    (path := tmp_path / "data.csv").write_text(f"name,x,y\n{NORTH}Subtotal,7.75,60\n{SOUTH}")
    assert list(regx.fit("y ~ x", path).rows) == list("abcdef")
    path.write_text("x,y\n1.5,12\n2.25,17\n4,31\nSubtotal,60\n3.5,\n6.12,45\n5,38\n")
    assert regx.fit("y ~ x", path).dropped == (5,)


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
        f"{NORTH}Subtotal,1,1\n{SOUTH}",
        "a,1,2\nb,2,4\nc,3,6\n",
        "a,0,0\nb,0,0\nc,0,0\nTotal,0,0\nd,0,0\n",
        "a,1,0\nb,0,1\nc,1,1\nd,2,2\ne,0,1\n",
        "a,987,1597\nb,1597,2584\nc,2584,4181\nd,4181,6765\ne,6765,10946\n",
        "".join(f"r{i},{2**i},{3 * 2**i + 1}\n" for i in range(30)),
        "a,1,0.333\nb,2,0.667\nc,5,1.667\nd,8,2.667\n",
        f"{NORTH}{SOUTH}g,,\n",
        f"m,,\n{NORTH}#12,NA,NA\n",
        "a,1,1\nb,-1,1\nc,1,-1\nd,-1,-1\ne,0,0\n",
    ],
)
def test_data_that_look_like_totals_are_kept(tmp_path, body):
    assert len(read_of(tmp_path, f"name,x,y\n{body}")) == body.count("\n")


WORDS = ["Total", "Subtotal", "Grand total", "Mean", "N", "Sum", "Average", "Max", "Min", "SD"]
WORDS += ["Median", "Count", "All", "Gross total", "50%", "kg", "ND", "Source", "north", "Élan"]


def random_table(rng):
    rows = rng.choice([4, 5, 6, 8, 12, 30, 200, 1500], p=[0.14] * 7 + [0.02])
    kinds = [
        lambda: rng.integers(0, 10, rows),
        lambda: rng.poisson(1.5, rows),
        lambda: rng.integers(-50, 500, rows),
        lambda: rng.normal(100, 2, rows).round(1),
        lambda: rng.normal(size=rows).round(6),
        lambda: rng.lognormal(3, 1, rows).round(2),
        lambda: np.arange(rows),
    ]
    table = pd.DataFrame({f"x{i}": rng.choice(kinds)() for i in range(rng.integers(2, 5))})
    labels = rng.permutation([*WORDS, *(f"site {i}" for i in range(rows - len(WORDS)))])[:rows]
    table.insert(0, "label", labels)
    levels = rng.choice(rng.choice(WORDS[:14], 3), rows)
    table.insert(rng.integers(len(table.columns) + 1), "level", levels)
    return table.drop(columns="label") if rng.random() < 0.3 else table


@pytest.mark.parametrize(("suffix", "count"), [("csv", 120), ("xlsx", 30)])
def test_a_clean_table_with_any_words_is_read_back_whole(tmp_path, suffix, count):
    rng, path = np.random.default_rng(count), tmp_path / f"data.{suffix}"
    for _ in range(count):
        table = random_table(rng)
        if suffix == "csv":
            table.to_csv(path, index=False, sep=rng.choice([",", "\t", ";"]))
        else:
            pytest.importorskip("openpyxl")
            table.to_excel(path, index=False)
        found = regx.read(path).reset_index(drop=True)
        pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=True)
