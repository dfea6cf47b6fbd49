"""A user's own jit, vmap and grad, and what regx compiles."""

import pickle
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import regx
from tests import lanes, oracle
from tests.oracle import D8_X, D8_Y, assert_close

BOOTSTRAP = regx.Bootstrap(12)


def test_vmap_over_data_sets_with_a_degenerate_member(jax):
    sets = [oracle.problem(30, 3, seed)[:2] for seed in range(3)]
    sets[1][0][:, 2] = 2 * sets[1][0][:, 0]
    sets[2][0][:, 2] = np.arange(30) == 4

    def run(X, y):
        fit = regx.fit(X, y)
        return fit, regx.influence(fit), regx.validate(fit, regx.KFold(5)), fit.p_values

    fits, rows, folds, p_values = jax.jit(jax.vmap(run))(*map(np.stack, zip(*sets, strict=True)))
    assert "batched" in repr(fits)
    for i, data in enumerate(sets):
        fit, one_rows, one_folds, _ = run(*data)
        for name in ("coef", "r2", "q2", "rank", "fitted"):  # A batch has properties too.
            assert_close(getattr(fits, name)[i], getattr(fit, name), 1e-10, name)
        assert_close(p_values[i], fit.p_values, 1e-10)
        assert_close(fits.conf_int()[i], fit.conf_int(), 1e-10)
        assert_close(rows.cooks_distance[i], one_rows.cooks_distance, 1e-10)
        assert_close(folds.mse_by_resample[i], one_folds.mse_by_resample, 1e-10)
    with pytest.raises(ValueError, match=r"inside jax\.vmap"):
        regx.influence(fits)


def test_vmap_over_responses_and_counts(jax):
    X, y, _ = oracle.problem(30, 3)
    responses, counts = np.stack([y, y**2]), regx.Bootstrap(2).counts(30, 1)

    def run(y, counts):
        fit = regx.fit(X, y, counts=counts)
        scheme = regx.Splits(counts)
        return (
            fit.coef,
            fit.n,
            regx.influence(fit).studentized,
            regx.validate(regx.fit(X, y), scheme).mse,
        )

    found = jax.jit(jax.vmap(run))(responses, counts)
    for i in range(2):
        for batch, expected in zip(found, run(responses[i], counts[i]), strict=True):
            assert_close(batch[i], expected, 1e-10)


def test_seeds_may_be_traced_integers_or_keys(jax):
    X, y, _ = oracle.problem(30, 3)
    fit, seeds = regx.fit(X, y, backend="jax"), [0, 7, 2**40 + 3]
    expected = [regx.validate(regx.fit(X, y), BOOTSTRAP, seed=seed).mse for seed in seeds]
    found = jax.vmap(lambda seed: regx.validate(fit, BOOTSTRAP, seed=seed).mse)(
        jax.numpy.array(seeds)
    )
    assert_close(found, expected, 1e-10)
    keys = jax.vmap(jax.random.key)(jax.numpy.array(seeds))
    counts = jax.vmap(lambda key: BOOTSTRAP.counts(30, key))(keys)
    assert np.array_equal(counts, [BOOTSTRAP.counts(30, seed) for seed in seeds])
    for key in (jax.random.key(7), jax.random.PRNGKey(7)):
        assert regx.validate(regx.fit(X, y), BOOTSTRAP, seed=key).mse == expected[1]


def test_a_numpy_fit_must_be_an_argument_of_a_transformation(jax):
    fit = regx.fit(D8_X, D8_Y)
    with pytest.raises(TypeError, match='backend="jax"'):
        jax.jit(lambda seed: regx.validate(fit, BOOTSTRAP, seed=seed))(1)
    assert_close(jax.jit(lambda fit: fit.q2)(fit), fit.q2, 1e-12)


def test_a_traced_mask_is_never_read_as_positions(jax):
    fit, mask = regx.fit(D8_X, D8_Y, backend="jax"), jax.numpy.asarray(D8_X > 6)
    expected = regx.hat_matrix(fit, (6, 7))
    assert_close(jax.jit(lambda fit: regx.hat_matrix(fit, mask))(fit), expected, 1e-14)
    assert_close(jax.jit(regx.hat_matrix)(fit, np.array([6, 7])), expected, 1e-14)
    with pytest.raises(TypeError, match="row masks cannot be traced"):
        jax.jit(regx.hat_matrix)(fit, mask)


def test_large_counts_do_not_overflow(jax):
    counts = np.full(8, 10**9)
    assert regx.fit(D8_X, D8_Y, counts=counts, backend="jax").n == 8 * 10**9
    with pytest.raises(ValueError, match="add up to more than 2,147,483,647"):
        regx.fit(D8_X, D8_Y, counts=counts, backend="jax", dtype="float32")


def test_no_tracer_is_kept(jax):
    fit = regx.fit(D8_X, D8_Y, backend="jax")
    inside = jax.jit(lambda scale: scale * fit.q2)(1.0)
    assert float(fit.q2) == pytest.approx(float(inside))


def routes():
    """Designs that take each route of the fit and of the resamples. All have one shape."""
    X, y, w = oracle.problem(900, 4)
    w[5], rare = 0, np.arange(900) == 9
    return {
        "benign": (X, y, w),
        "corrected": (np.c_[X[:, :3], X[:, 0] + 1e-2 * X[:, 3]], y, w),
        "precise": (np.c_[X[:, :3], X[:, 0] + 1e-5 * X[:, 3]], y, w),
        "aliased": (np.c_[X[:, :3], 2 * X[:, 0]], y, w),
        "rare level": (np.c_[X[:, :3], rare | np.roll(rare, 1)], y, w),
        "high leverage": (np.c_[X[:, :3], X[:, 3] + 1e3 * rare], y, w),
        "own rows": (np.c_[X[:, :3], X[:, 3] + 1e8 * (rare | np.roll(rare, 1))], y, w),
    }


def errors(name):
    def total(X, y, w):
        fit = regx.fit(X, y, weights=w)
        if name == "fit":
            cook = regx.influence(fit).cooks_distance
            return fit.rss + 2 * fit.press + 100 * cook[20] + 100 * fit.predict(X[20:21])[0]
        counts = np.ones((2, 900))
        counts[0, :300] = counts[1, 600:] = 0
        scheme = {
            "counts": regx.Splits(counts, (counts == 0) & (np.arange(900) > 10)),
            "folds": regx.KFold(3, order="blocks"),
        }[name]
        return regx.validate(fit, scheme).mse

    return total


@cache
def gradient(name):
    import jax

    return jax.jit(jax.grad(errors(name), argnums=(0, 1, 2)))


def assert_gradient(function, found, arrays, free_columns=slice(None)):
    """Compare with central differences along a random direction in each argument."""
    generator = np.random.default_rng(0)
    for i, (array, slope) in enumerate(zip(arrays, found, strict=True)):
        assert np.isfinite(slope).all()
        step = generator.standard_normal(array.shape) * (array if i == 2 else 1)
        if i == 0:
            keep, step = step[:, free_columns], 0 * step
            step[:, free_columns] = keep
        ends = [function(*arrays[:i], array + h * step, *arrays[i + 1 :]) for h in (1e-4, -1e-4)]
        scale = np.linalg.norm(slope * step)
        assert np.sum(slope * step) == pytest.approx((ends[0] - ends[1]) / 2e-4, abs=1e-4 * scale)


@pytest.mark.parametrize("name", ["fit", "counts", "folds"])
def test_gradients_on_every_route(jax, name):
    for route, arrays in routes().items():
        if route != "own rows" or name != "folds":  # There the error is all the wild rows'.
            # Moving a dependent column would change the rank, where there is no derivative.
            free = slice(None) if route == "benign" else slice(1, 3)
            assert_gradient(errors(name), gradient(name)(*arrays), arrays, free)


@pytest.mark.parametrize(
    ("rows", "columns", "scheme"),
    [(12_001, 100, BOOTSTRAP), (30, 3, regx.LeaveOneOut())],
    ids=["conjugate gradients", "leave-one-out"],
)
def test_gradients_of_other_schemes(jax, rows, columns, scheme):
    def error(X, y, w):
        return regx.validate(regx.fit(X, y, weights=w), scheme, batch=5).mse

    arrays = oracle.problem(rows, columns)
    assert_gradient(error, jax.jit(jax.grad(error, argnums=(0, 1, 2)))(*arrays), arrays)


def test_grad_without_jit_and_under_vmap(jax):
    residuals = regx.fit(D8_X, D8_Y).residuals
    slope = jax.grad(lambda y, X: regx.fit(X, y).rss)
    designs = np.stack([np.c_[D8_X, 2 * D8_X], np.c_[D8_X, D8_X**2]])
    assert_close(jax.vmap(slope, (None, 0))(D8_Y, designs)[0], 2 * residuals, 1e-12)


def test_float64_with_x64_off(jax):
    X, y, _ = oracle.problem(30, 3)
    plain = regx.fit(X, y)
    with lanes.x64(False):
        fit = pickle.loads(pickle.dumps(regx.fit(X, y, backend="jax")))
        found = (
            fit.q2,
            fit.p_values,
            fit.conf_int(),
            fit.predict(X),
            regx.validate(fit, BOOTSTRAP).mse,
        )
        assert all(isinstance(value, jax.Array) and value.dtype == "float64" for value in found)
        assert str(fit) == str(plain)
        assert not jax.config.jax_enable_x64
        with pytest.raises(ValueError, match=r'jax_enable_x64.*dtype="float32"'):
            jax.jit(lambda y: regx.fit(X, y).r2)(y)
        assert regx.fit(jax.numpy.arange(8), jax.numpy.arange(8) % 3).r2.dtype == "float32"
    expected = (
        plain.q2,
        plain.p_values,
        plain.conf_int(),
        plain.fitted,
        regx.validate(plain, BOOTSTRAP).mse,
    )
    for value, reference in zip(found, expected, strict=True):
        assert_close(value, reference, 1e-10)


def lowered(jax, scheme, rows=5000, transform=lambda f: f):
    def run(X, y):
        return regx.validate(regx.fit(X, y), scheme, batch=10).mse

    shapes = [jax.ShapeDtypeStruct(shape, "float32") for shape in ((rows, 5), (rows,))]
    return jax.jit(transform(run)).lower(*shapes).as_text()


@pytest.mark.parametrize("scheme", [regx.Bootstrap, lambda count: regx.KFold(5, repeats=count)])
def test_the_program_does_not_grow_with_the_resamples(jax, scheme):
    small, large = (lowered(jax, scheme(count)) for count in (100, 100_000))
    assert len(large.splitlines()) == len(small.splitlines())
    assert len(large) < 1.1 * len(small)


def test_the_program_does_not_grow_with_the_rows(jax):
    small, large = (lowered(jax, regx.Bootstrap(100), rows) for rows in (10**7, 4 * 10**7))
    assert len(large) < 1.1 * len(small)


@pytest.mark.parametrize("differentiate", [False, True])
def test_the_program_has_no_callback_and_no_reduced_precision(jax, differentiate):
    text = lowered(jax, regx.Bootstrap(100), transform=jax.grad if differentiate else lambda f: f)
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert len(products) > 20
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)
    assert "callback" not in text


@pytest.mark.parametrize(
    "job",
    [lambda fit: regx.boxcox(fit).lam, lambda fit: regx.validate(fit, BOOTSTRAP).mse],
    ids=["boxcox", "conjugate gradients"],
)
def test_an_ordinary_call_takes_blocks_of_rows_inside_its_loops(jax, monkeypatch, job):
    X, y, _ = oracle.problem(3001, 24)
    fit = regx.fit(X, np.exp(y / y.std()))
    on_jax = fit._map_arrays(jax.numpy.asarray)
    monkeypatch.setattr(type(on_jax._ops), "block_cells", 5000)
    monkeypatch.setattr(type(on_jax._ops), "flops_per_pass", -96)  # Gradients then cost nothing.
    assert_close(job(on_jax), job(fit), 1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_many_shapes_do_not_use_up_the_memory_maps(jax, monkeypatch):
    monkeypatch.setattr("regx._backend.jax_ops._MOST_MAPS", 0)
    maps = []
    for rows in range(11, 15):
        regx.fit(*oracle.problem(rows, 1)[:2], backend="jax")
        maps.append(Path("/proc/self/maps").read_text().count("\n"))
    assert maps[-1] - maps[0] < 100  # Each fit's program has more.
