import numpy as np
import pytest
from scipy import sparse

import regx
from tests import oracle
from tests.oracle import D8_X, D8_Y, assert_close

X = np.column_stack([D8_X, D8_X**2])
FIT = regx.fit(X, D8_Y)


def changed(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regx.fit(X, D8_Y[:7]), "X has 8 rows but y has 7"),
        (lambda: regx.fit(X, X), r"y has shape \(8, 2\); it must be one column"),
        (lambda: regx.fit(X[None], D8_Y), r"X has shape \(1, 8, 2\).*jax.vmap"),
        (lambda: regx.fit(X[:0], D8_Y[:0]), "X has no rows"),
        (lambda: regx.fit(X[:, :0], D8_Y, intercept=False), "no columns and no intercept"),
        (lambda: regx.fit(X), r"call fit\(X, y\)"),
        (lambda: regx.fit("y ~ x"), "a formula needs one table"),
        (lambda: regx.fit([[1, 2], [3]], [1, 2]), "X is not a rectangular array"),
        (lambda: regx.fit(X + 0j, D8_Y), "X has type complex128"),
        (lambda: regx.fit(X.astype(str), D8_Y), "for text columns, use a formula"),
        (lambda: regx.fit(np.ma.masked_less(X, 2), D8_Y), "masked cells"),
        (lambda: regx.fit(sparse.csr_array(X), D8_Y), "X is a sparse matrix"),
        (lambda: regx.fit(X, D8_Y, weights=D8_X[:3]), "X has 8 rows but weights has 3"),
        (lambda: regx.fit(X, D8_Y, weights="w"), "'w' names a column, but X is not a table"),
        (lambda: regx.fit(X, D8_Y, weights=0 * D8_X), "nothing to fit"),
        (lambda: regx.fit(X, D8_Y, counts=D8_X / 2), "counts has 0.5 at row 0.*whole numbers"),
        (lambda: regx.fit(X, 1e200 * D8_Y), "too large or too small.*rescale"),
        (lambda: regx.fit(X, 1e-200 * D8_Y), "too large or too small.*rescale"),
        (lambda: regx.fit(X, D8_Y, intercept="no"), "intercept is 'no'"),
        (lambda: regx.fit(X, D8_Y, backend="jaxx"), "'jaxx'; it must be one of.*mean 'jax'"),
        (lambda: regx.fit(X, D8_Y, dtype="int32"), "dtype is 'int32'"),
        (lambda: regx.fit(*np.broadcast_to(1.0, (2, 10**12))), "GiB of memory; the limit"),
        (lambda: FIT.predict(np.ones((2, 3))), r"shape \(2, 3\); it must be \(rows, 2\)"),
        (lambda: FIT.predict([[1, np.nan]]), "new has NaN at row 0, column 1"),
        (lambda: FIT.conf_int(95), "level is 95; it must lie between 0 and 1"),
        (lambda: FIT.predict_interval(X, "confidance"), "Did you mean 'confidence'"),
        (lambda: FIT.predict_interval(X, weights=-1), "they must be positive"),
        (lambda: regx.influence(X), "a result of regx.fit is needed"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def refusable(X, y, weights):
    fit = regx.fit(X, y, weights=weights)
    return fit, fit.coef, fit.r2, fit.q2, regx.influence(fit).leverage


@pytest.mark.parametrize(
    ("position", "place", "value", "message", "status"),
    [
        (0, (5, 1), np.nan, r"X has NaN at row 5, column 1 \(x2\)", regx.Status.NOT_FINITE),
        (1, 2, -np.inf, "y has -inf at row 2", regx.Status.NOT_FINITE),
        (2, 3, -1, "weights has -1.0 at row 3", regx.Status.BAD_WEIGHTS),
        (2, 3, np.nan, "weights has NaN at row 3", regx.Status.BAD_WEIGHTS),
        (2, slice(None), 0, "nothing to fit", regx.Status.NO_ROWS),
    ],
)
def test_bad_values_raise_or_give_nan_and_a_status(xp, position, place, value, message, status):
    arrays = [X, D8_Y, D8_X]
    arrays[position] = changed(arrays[position], place, value)
    if xp.raises:
        with pytest.raises(ValueError, match=message):
            xp.run(refusable, *arrays)
    else:
        fit, *values = xp.run(refusable, *arrays)
        assert fit.status == status
        assert not fit.ok
        assert len(fit.notes) == 1
        assert all(np.isnan(value).all() for value in values)


@pytest.mark.parametrize("row", [0, 4321, 99_999])
@pytest.mark.parametrize("intercept", [True, False])
def test_nan_is_found_in_any_block(row, intercept):
    X, y, _ = oracle.problem(100_000, 4)
    with pytest.raises(ValueError, match=f"NaN at row {row}, column 2"):
        regx.fit(changed(X, (row, 2), np.nan), y, intercept=intercept)


@pytest.mark.parametrize(
    ("design", "response"),
    [
        (X, D8_Y[:, None]),
        (X.tolist(), tuple(D8_Y)),
        (np.asfortranarray(X), D8_Y),
        (X.repeat(2, axis=1)[:, ::2], D8_Y),
        (X.astype(">f8"), D8_Y),
        (X.astype(np.uint8), D8_Y),
        (np.ma.masked_less(X, 0), D8_Y),
    ],
)
def test_other_layouts_give_the_same_fit(design, response):
    fit = regx.fit(design, response)
    assert_close(fit.coef, FIT.coef, 1e-14)
    assert fit.residuals.shape == (8,)


def test_two_libraries_need_a_backend(jax):
    strict = pytest.importorskip("array_api_strict")
    mixed = jax.numpy.asarray(X), strict.asarray(D8_Y)
    with pytest.raises(TypeError, match="X is a jax array, y is a array_api_strict array"):
        regx.fit(*mixed)
    assert_close(regx.fit(*mixed, backend="numpy").coef, FIT.coef, 1e-14)
    assert isinstance(regx.fit(X, jax.numpy.asarray(D8_Y)).coef, jax.Array)
