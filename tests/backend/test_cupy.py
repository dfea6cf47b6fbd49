"""The cupy adapter. All of this runs with no card, on the stand-in."""

import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import regx
from benchmarks import gpu
from benchmarks.measure import problem
from regx._backend import ops_for, ops_of, stream
from regx._resampling.batches import plan_batches
from regx._resampling.loop import plan_for
from tests.cupy_standin import events, has_card, real_or_stand_in

stand_in_only = pytest.mark.skipif(has_card(), reason="needs the stand-in's counters or faults")
no_card = pytest.mark.skipif(has_card(), reason="needs a machine with no GPU")


@pytest.fixture
def cupy():
    with real_or_stand_in() as module:
        yield module


@pytest.fixture
def ops(cupy):
    return ops_for({}, "cupy")


@pytest.fixture(params=["gram", "gradients"])
def fit(request, ops, monkeypatch):
    """A fit whose bootstrap takes the named route."""
    if request.param == "gradients":  # A card's own balance would need hundreds of columns.
        monkeypatch.setattr(ops, "flops_per_pass", 0)
    fit = regx.fit(*problem(8000, 64 if request.param == "gradients" else 4), backend="cupy")
    plan = plan_for(fit, regx.Bootstrap(8), 0, None)[0]
    assert bool(plan_batches(ops, fit._factor.design, plan, 4).descent) == (
        request.param == "gradients"
    )
    return fit


def counted(job):
    before = events.copy()
    job()
    return events - before


def extra_batch(fit, batch):
    """What a fourth batch of bootstrap resamples adds to three."""

    def run(batches):
        return counted(lambda: regx.validate(fit, regx.Bootstrap(batches * batch), batch=batch))

    run(1)  # The fit works out its summary on first use.
    return run(4) - run(3)


@stand_in_only
def test_a_batch_uploads_nothing_and_reads_one_flag(fit):
    extra = extra_batch(fit, 16)
    assert extra["operations"] > 0
    assert extra["regx_masked"] == 1
    assert extra["uploads"] == 0
    assert extra["reads"] <= 1


@stand_in_only
def test_operations_do_not_grow_with_the_batch(fit):
    assert extra_batch(fit, 64)["operations"] == extra_batch(fit, 24)["operations"]


@stand_in_only
def test_the_stream_is_fused(ops):
    seed, resamples = stream.seed_words(ops, 1), ops.arange(5)
    seen = counted(lambda: stream.multinomial(ops, seed, resamples, 100))
    assert seen["regx_index"] == seen["regx_count"] == 1
    assert seen["operations"] < 15  # Unfused, there are about 90.


@pytest.mark.parametrize("n", [1, 7, 5000, 140_000])
@pytest.mark.parametrize("draw", ["multinomial", "permutation", "subset"])
def test_the_stream_is_numpys(ops, draw, n):
    def drawn(ops):
        size = [-(-n // 3)] if draw == "subset" else []
        seed = stream.seed_words(ops, 2**63 + 12345)
        return ops.to_host(ops.run(getattr(stream, draw), seed, ops.arange(3), n, *size))

    np.testing.assert_array_equal(drawn(ops), drawn(ops_of(np.zeros(1))))


@pytest.mark.parametrize("k", [0, 1, 2500, 4998, 4999])
def test_kth_smallest_with_ties_and_extreme_words(ops, k):
    tops = np.array([[2**32], [2**12], [3], [2**32]])
    words = np.random.default_rng(0).integers(tops, size=(4, 5000)).astype(np.uint32)
    words[3, :3000], words[0, :2] = 2**32 - 1, (0, 2**32 - 1)
    found = ops.kth_smallest(ops.asarray(words, ops.word), k)
    np.testing.assert_array_equal(ops.to_host(found), np.sort(words)[:, k : k + 1])


@pytest.mark.parametrize("shape", [(5,), (2048,), (5003,), (3, 5003)])
def test_cross_in_pieces(ops, shape):
    generator = np.random.default_rng(0)
    a, b = generator.normal(size=(*shape, 4)), generator.normal(size=(*shape, 3))
    found = ops.cross(ops.asarray(a), ops.asarray(b))
    np.testing.assert_allclose(ops.to_host(found), a.mT @ b, atol=1e-10)


def test_cross_keeps_float32_accurate_over_millions_of_rows(cupy):
    column = cupy.full((3_000_001, 2), 1.1, dtype=cupy.float32)
    found = ops_of(column).cross(column, column).get()
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, 3_000_001 * float(np.float32(1.1)) ** 2, rtol=2e-5)


def test_only_a_failed_member_is_nan(ops):
    generator = np.random.default_rng(0)
    matrices, right = generator.normal(size=(4, 5, 5)), generator.normal(size=(4, 5, 2))
    expected = np.linalg.solve(matrices, right)
    matrices[1, 2], expected[1] = 0, np.nan
    found = ops.run(type(ops).solve, ops.asarray(matrices), ops.asarray(right))
    np.testing.assert_allclose(ops.to_host(found), expected, rtol=1e-9)


def test_an_indefinite_matrix_has_no_factor(ops):
    found = ops.run(type(ops).cholesky, ops.asarray(np.array([[1.0, 2.0], [2.0, 1.0]])))
    assert np.isnan(ops.to_host(found)).all()


@stand_in_only
def test_large_systems_are_batched_and_cupys_limit_is_restored(ops, cupy):
    def operations(size):
        eyes = cupy.broadcast_to(ops.eye(size), (20, size, size))
        return counted(lambda: ops.solve_definite(eyes, eyes[..., :1]))["operations"]

    assert operations(260) == operations(4)
    assert cupy.cublas.get_batched_gesv_limit() == 256


@stand_in_only
@pytest.mark.parametrize("scheme", [regx.Bootstrap(12), regx.KFold(4)], ids=repr)
@pytest.mark.parametrize("broken", ["cholesky", "solve"])
def test_a_garbage_factorisation_gives_no_wrong_answer(cupy, monkeypatch, broken, scheme):
    X, y = problem(1500, 3)
    expected = regx.validate(regx.fit(X, y), scheme).mse_by_resample
    real, calls = getattr(cupy.linalg, broken), Counter()

    def plausible(*stacks):
        # The first Cholesky factor is that of the Gram matrix, and stacks are resamples.
        calls["all"] += 1
        spoil = calls["all"] == 1 if broken == "cholesky" else stacks[0].ndim == 3
        calls["spoilt"] += spoil
        return real(*stacks) * (1.001 if spoil else 1)

    monkeypatch.setattr(cupy.linalg, broken, plausible)
    found = regx.validate(regx.fit(X, y, backend="cupy"), scheme).mse_by_resample
    assert calls["spoilt"]
    np.testing.assert_allclose(found.get(), expected, rtol=1e-10)


@stand_in_only
@pytest.mark.parametrize(("limit", "gigabytes"), [(0, 3.5), (4 << 30, 1.5)])
def test_the_workspace_is_half_the_free_memory(ops, cupy, monkeypatch, limit, gigabytes):
    # The card has 6 GiB free. The pool holds 2 GiB, and half of that is idle.
    pool = SimpleNamespace(
        get_limit=lambda: limit, total_bytes=lambda: 2 << 30, free_bytes=lambda: 1 << 30
    )
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    assert ops.workspace(1 << 40) == gigabytes * 2**30


def test_auto_takes_a_card(cupy):
    assert isinstance(regx.fit(*problem(9, 2), backend="auto").coef, cupy.ndarray)


def test_no_cupy_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match=r"cupy is not installed.*cupy-cuda13x"):
        regx.fit(*problem(9, 2), backend="cupy")
    assert isinstance(regx.fit(*problem(9, 2), backend="auto").coef, np.ndarray)


def test_no_card_says_what_to_install(cupy, monkeypatch):
    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", no_driver)
    with pytest.raises(RuntimeError, match=r"no GPU \(cudaError.*install an NVIDIA driver"):
        regx.fit(*problem(9, 2), backend="cupy")
    assert isinstance(regx.fit(*problem(9, 2), backend="auto").coef, np.ndarray)


@no_card
def test_the_stand_in_leaves_no_gpu_behind():
    with real_or_stand_in():
        assert regx.backends()["cupy"].startswith("ready")
    assert isinstance(regx.fit(*problem(9, 2), backend="auto").coef, np.ndarray)


@no_card
def test_the_benchmark_fails_with_no_card():
    with pytest.raises(SystemExit, match="need cupy on a GPU"):
        gpu.run("")


def test_the_benchmarks_peers_agree_with_regx(cupy, jax, capsys):
    gpu.compare("", gpu.Sizes(60, 40, columns=2, resamples=5, batches=(3,), square=8, seconds=0))
    table = capsys.readouterr().out
    for job in ("bootstrap, 5", "fit and influence"):
        assert f"| {job} on cupy |" in table
        assert f"| {job} on jax |" in table
