import numpy as np
import pytest

import regx
from tests import oracle
from tests.oracle import D8_X, D8_Y, assert_close


def diagnose(X, y, weights):
    fit = regx.fit(X, y, weights=weights)
    hat = regx.hat_matrix(fit), regx.hat_matrix(fit, [3, -1])
    return regx.influence(fit), regx.dfbetas(fit), hat, regx.unusual(fit).influential


@pytest.mark.parametrize("weighted", [False, True])
def test_closed_forms_equal_deleting_each_row(xp, weighted):
    X, y, w = oracle.problem(30, 3)
    X[0] *= 6
    X, y, w = xp.round(X), xp.round(y), xp.round(w) if weighted else np.ones(30)
    rows, dfbetas, (hat, some), influential = xp.run(diagnose, X, y, w if weighted else None)

    design = oracle.with_ones(X)
    scaled = design * np.sqrt(w)[:, None]
    coef, gram = oracle.refit(design, y, w)[0], scaled.T @ scaled
    H, e = scaled @ np.linalg.solve(gram, scaled.T), np.sqrt(w) * (y - design @ coef)
    h, variance, others = np.diag(H), e @ e / 26, w * (1 - np.eye(30))
    without = np.array([oracle.refit(design, y, weights)[0] for weights in others])
    s = np.sqrt(np.sum(others * (y - without @ design.T) ** 2, axis=1) / 25)
    change = coef - without
    volumes = np.array([np.linalg.det((design.T * weights) @ design) for weights in others])
    expected = {
        "leverage": h,
        "standardized": e / np.sqrt(variance * (1 - h)),
        "studentized": e / (s * np.sqrt(1 - h)),
        "loo_residuals": y - np.sum(design * without, axis=1),
        "cooks_distance": np.sum(change @ gram * change, axis=1) / (4 * variance),
        "dffits": np.sum(scaled * change, axis=1) / (s * np.sqrt(h)),
        "covratio": (s**2 / variance) ** 4 * np.linalg.det(gram) / volumes,
    }
    tolerance = xp.pick(1e-10, 5e-5)
    for name, value in expected.items():
        assert_close(getattr(rows, name), value, tolerance, name)
    assert_close(dfbetas, change / np.outer(s, np.sqrt(np.diag(np.linalg.inv(gram)))), tolerance)
    assert_close(hat, H, tolerance)
    assert_close(some, H[[3, -1]], tolerance)
    assert np.array_equal(influential, expected["cooks_distance"] > 0.5)


def test_blocks_of_rows_change_nothing():
    X, y, w = oracle.problem(70_001, 4)
    scaled = oracle.with_ones(X) * np.sqrt(w)[:, None]
    Q = np.linalg.qr(scaled)[0]
    h, e = np.sum(Q**2, axis=1), np.sqrt(w) * y - Q @ (Q.T @ (np.sqrt(w) * y))
    rows = regx.influence(regx.fit(X, y, weights=w))
    assert_close(rows.leverage, h, 1e-11)
    assert_close(rows.standardized, e / np.sqrt(e @ e / 69_996 * (1 - h)), 1e-10)


def test_hat_matrix_takes_masks_and_refuses_what_is_too_much():
    fit = regx.fit(D8_X, D8_Y)
    assert_close(regx.hat_matrix(fit, D8_X > 6), regx.hat_matrix(fit)[6:], 1e-14)
    with pytest.raises(ValueError, match="positions or a mask of the 8 rows"):
        regx.hat_matrix(fit, [8])
    with pytest.raises(ValueError, match=r"ask for fewer with rows=.*GiB"):
        regx.hat_matrix(regx.fit(*oracle.problem(1_000_000, 1)[:2]))
