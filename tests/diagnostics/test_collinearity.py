import numpy as np
import pytest

import regx
from tests import oracle
from tests.diagnostics import twins
from tests.oracle import assert_close, with_ones

X, Y, W = oracle.problem(40, 3)
X = np.round(X * 64) / 64  # So that offsets are added exactly
PLAIN = regx.collinearity(regx.fit(X, Y))


def test_the_hospital_example_names_x1_and_x3():
    result = regx.collinearity(regx.fit("y ~ . - id", regx.example()))
    assert result.to_frame().query("collinear").index.tolist() == ["x1", "x3", "x4"]
    assert result.notes[1].endswith(": x1 and x3 (0.9999).")
    assert PLAIN.notes == ("No term is collinear with the others.",)


@pytest.mark.parametrize(
    ("design", "dtype", "tolerance"),
    [
        (X + 1.7e9, "float64", 1e-12),
        (X * [1e150, 1e-150, 1], "float64", 1e-12),
        (X + 2000, "float32", 1e-5),
    ],
)
def test_offsets_and_scales_change_nothing(design, dtype, tolerance):
    result = regx.collinearity(regx.fit(design, Y, dtype=dtype))
    assert_close(result.vif, PLAIN.vif, tolerance)
    assert_close(result.correlation, np.corrcoef(X.T), tolerance)


def test_aliased_columns_are_left_out_and_named():
    result = regx.collinearity(
        regx.fit(np.c_[X[:, :2], -2 * X[:, 0], np.full(40, 0.1), X[:, 2]], Y)
    )
    assert_close(result.vif, np.insert(PLAIN.vif, 2, [np.nan] * 2), 1e-12)
    assert_close(result.condition_indices, np.r_[PLAIN.condition_indices, np.nan, np.nan], 1e-12)
    assert result.collinear.tolist() == [False, False, True, True, False]
    assert_close(result.correlation[0, 2:4], [-1, np.nan], 1e-14)
    assert [note.split(": ")[-1] for note in result.notes] == [
        "x1 and x3 (-1.0000).",
        "x3, x4.",
        "x4.",
    ]


def test_a_factor_counts_its_kept_columns():
    level = np.arange(40) % 4
    data = {"y": Y, "a": X[:, 0], "b": (level == 2) * 1.0, "g": np.array(list("pqrs"))[level]}
    result = regx.collinearity(regx.fit("y ~ a + b + g", data, weights=W))
    design = with_ones(np.c_[data["a"], data["b"], level == 1, level == 3])
    assert result.df.tolist() == [1, 1, 2]
    assert_close(result.vif, [twins.vif(design, W, term) for term in ([1], [2], [3, 4])], 1e-12)
    assert_close(result.stderr_inflation, result.vif ** [1 / 2, 1 / 2, 1 / 4], 1e-12)


def test_a_term_does_not_depend_on_how_its_columns_are_coded():
    data = {"y": Y, "a": X[:, 0] + 30, "b": X[:, 1]}
    raw, orthogonal = (
        regx.collinearity(regx.fit(f"y ~ poly(a, 5, raw={raw}) + b", data)) for raw in (True, False)
    )
    assert raw.condition_indices[-1] > 1e8
    assert_close(raw.vif, orthogonal.vif, 1e-7)


def test_without_an_intercept_vif_is_uncentred():
    result = regx.collinearity(regx.fit(X, Y, intercept=False))
    assert_close(result.vif, np.diag(X.T @ X) * np.diag(np.linalg.inv(X.T @ X)), 1e-12)
    assert_close(result.correlation, np.corrcoef(X.T), 1e-12)
    assert "uncentred" in result.notes[-1]


def test_no_predictors_and_more_columns_than_rows():
    empty = regx.collinearity(regx.fit(X[:, :0], Y))
    assert (empty.vif.shape, empty.correlation.shape) == ((0,), (0, 0))
    assert "no predictors" in str(empty)
    wide, y, _ = oracle.problem(5, 8)
    result = regx.collinearity(regx.fit(wide, y))
    assert_close(result.correlation, np.corrcoef(wide.T), 1e-12)
    assert_close(
        result.vif, np.r_[np.diag(np.linalg.inv(np.corrcoef(wide.T[:4]))), [np.nan] * 4], 1e-10
    )


def test_blocks_of_rows_change_nothing():
    X, y, _ = oracle.problem(70_001, 4)
    result = regx.collinearity(regx.fit(X, y))
    assert_close(result.correlation, np.corrcoef(X.T), 1e-12)
    assert_close(result.vif, np.diag(np.linalg.inv(np.corrcoef(X.T))), 1e-11)
