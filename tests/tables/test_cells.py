"""A column is judged by all of its cells, and no two levels become one."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regx
from regx._tables.frames import aligned

FILES = Path(__file__).parent / "faults"
LONG = [str(1234567890123456780 + i) for i in range(4)]


def saved(tmp_path, sep=",", **columns):
    pd.DataFrame(columns).to_csv(path := tmp_path / "data.csv", index=False, sep=sep)
    return path


def noise(count):
    return np.random.default_rng(0).normal(size=count)


def held_out(fit, groups):
    return regx.validate(fit, regx.LeaveOneOut(groups=groups)).mse


@pytest.mark.parametrize(("file", "name"), [("versions.csv", "version"), ("zeros.csv", "code")])
def test_codes_that_are_one_number_stay_apart(file, name):
    text = pd.read_csv(FILES / file, dtype={name: str})
    expected = held_out(regx.fit("y ~ 1", text), np.arange(20) % 4)
    for data in (FILES / file, regx.read(FILES / file), text):
        assert regx.fit(f"y ~ C({name})", data).rank == 4
        assert held_out(regx.fit("y ~ 1", data), name) == pytest.approx(expected)


@pytest.mark.parametrize(
    "codes",
    [
        ["1.1", "1.2"] * 1500 + ["1.10", "1.20"] * 2,
        ["1.10", "1.20"] * 1500 + ["1.1", "1.2"] * 2,
        ["1", "2"] * 1500 + ["01", "02", None] * 2,
        LONG * 3,
        [*LONG * 3, None],
        [*LONG[:2] * 1500, *LONG[2:] * 2, None],
    ],
)
def test_codes_stay_apart_however_late_or_long(tmp_path, codes):
    path = saved(tmp_path, k=codes, y=noise(len(codes)))
    for data in (path, regx.read(path), {"k": codes, "y": noise(len(codes))}):
        assert regx.fit("y ~ C(k)", data).rank == 4


@pytest.mark.parametrize("library", ["dict", "pyarrow", "polars"])
def test_long_integers_beside_a_blank_stay_apart_in_memory(library):
    data = {"k": [*map(int, LONG * 3), None], "y": noise(13)}
    if library != "dict":
        module = pytest.importorskip(library)
        data = module.table(data) if library == "pyarrow" else module.DataFrame(data)
    assert regx.fit("y ~ C(k)", data).rank == 4


def test_numbers_in_mixed_spellings_are_numbers(tmp_path):
    path = saved(tmp_path, x=["1.5", "1.50", "2", "2.0", "3.25", "4"], y=noise(6))
    values = [1.5, 1.5, 2, 2, 3.25, 4]
    assert regx.read(path).x.tolist() == values
    for formula in ("y ~ x", "y ~ C(x > 2)"):
        expected = regx.fit(formula, {"x": values, "y": noise(6)}).coef
        for data in (path, regx.read(path)):
            assert np.array_equal(regx.fit(formula, data).coef, expected)


def test_codes_follow_their_rows_or_are_refused():
    table = regx.read(FILES / "versions.csv")
    expected = regx.fit("y ~ C(version)", table)
    for same in (table.sort_values("y"), table.reset_index(drop=True)):
        assert regx.fit("y ~ C(version)", same).coef == pytest.approx(expected.coef)
    assert regx.fit("y ~ C(version)", table[table.y < 8]).rank == 3
    with pytest.raises(ValueError, match="keep the row labels"):
        regx.fit("y ~ C(version)", table.sort_values("y").reset_index(drop=True))
    assert b"regx spellings" not in pickle.dumps(expected)


def test_a_new_number_cannot_choose_between_two_codes():
    fit = regx.fit("y ~ C(version)", FILES / "versions.csv")
    assert fit.predict({"version": ["1.10"]}) == pytest.approx(fit.fitted[1])
    with pytest.raises(ValueError, match=r"may be the level '1.1' or '1.10'"):
        fit.predict({"version": [1.1]})


@pytest.mark.parametrize("sep", [";", "\t", ","])
@pytest.mark.parametrize("order", [1, -1])
def test_thousands_that_first_come_late_are_not_fractions(tmp_path, sep, order):
    x = np.linspace(100, 2000, 20_000).astype(int)[::order] // 2 * 2
    path = saved(tmp_path, sep, x=[f"{v:,}".replace(",", ".") for v in x], y=x // 2)
    with pytest.raises(ValueError, match="'x' is ambiguous"):
        regx.fit("y ~ x", path)
    assert regx.fit("y ~ x", regx.read(path, decimal=",")).coef[1] == pytest.approx(0.5)


def test_a_late_decimal_comma_settles_another_columns_points(tmp_path):
    x = 1001 + np.arange(3000)
    cells = {"x": [f"{v / 1000:.3f}" for v in x], "y": ["1"] * 2999 + ["2,5"]}
    assert regx.read(saved(tmp_path, "\t", **cells)).x.tolist() == x.tolist()


@pytest.mark.parametrize("kind", [object, "string", "category", "file"])
def test_a_level_in_two_unicode_forms_is_one(tmp_path, kind):
    columns = {"g": ["caf\u00e9", "cafe\u0301", "tea"] * 2, "y": noise(6)}
    data = (
        saved(tmp_path, **columns) if kind == "file" else pd.DataFrame(columns).astype({"g": kind})
    )
    for formula in ("y ~ g", "y ~ C(g)"):
        assert regx.fit(formula, data).rank == 2


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize(
    "dtype",
    [
        *("Int64", "UInt8", "Float64", "string"),
        *(f"{name}[pyarrow]" for name in ("int64", "uint8", "double", "string", "large_string")),
    ],
)
def test_a_factor_of_any_nullable_type(dtype, gap):
    pytest.importorskip("pyarrow")
    k = pd.array([3, 1, 2, 1, 3, 2, None if gap else 1], "Int64")
    expected = regx.fit("y ~ C(k)", {"k": k.to_numpy(float, na_value=np.nan), "y": noise(7)})
    table = pd.DataFrame({"k": k.astype("string") if "string" in dtype else k, "y": noise(7)})
    table = table.astype({"k": dtype})
    fit = regx.fit("y ~ C(k)", table)
    assert fit.coef == pytest.approx(expected.coef)
    assert fit.predict(table[:3]) == pytest.approx(expected.fitted[:3])


@pytest.mark.parametrize("values", [[1.0, 9, 3, 4, 6], [1, 9, 3, 4, 6], list("acbab")])
def test_masked_cells_are_missing(values):
    masked = np.ma.array(values, mask=[0, 1, 0, 0, 0])
    assert regx.fit("y ~ x", {"x": masked, "y": noise(5)}).dropped == (1,)
    assert pd.isna(aligned("x", masked, pd.RangeIndex(5))).tolist() == masked.mask.tolist()
