from functools import cache

import numpy as np
import pytest

import regx
from regx._resampling import batches
from regx._resampling.batches import plan_batches
from regx._resampling.loop import plan_for
from tests import oracle
from tests.oracle import D8_X, D8_Y, assert_close, assert_validation

ROWS = 43
GROUPS = np.random.default_rng(1).integers(12, size=ROWS)
GIVEN = np.random.default_rng(2).integers(3, size=(2, 6, ROWS))
SCHEMES = {
    "loo": regx.LeaveOneOut(),
    "folds": regx.KFold(5, repeats=3),
    "res": regx.EvaluationSet(0.3, repeats=7),
    "bootstrap": regx.Bootstrap(25),
    "grouped folds": regx.KFold(4, repeats=2, groups=GROUPS),
    "splits": regx.Splits(GIVEN[0], GIVEN[1] == 0),
}
MORE_SCHEMES = {
    "blocks": regx.KFold(5, order="blocks"),
    "venetian": regx.KFold(5, order="venetian"),
    "one row a fold": regx.KFold(ROWS),
    "ses": regx.EvaluationSet(),
    "grouped loo": regx.LeaveOneOut(groups=GROUPS),
    "grouped blocks": regx.KFold(3, order="blocks", groups=GROUPS.astype(str)),
    "grouped venetian": regx.KFold(3, order="venetian", groups=GROUPS.tolist()),
    "grouped res": regx.EvaluationSet(repeats=5, groups=GROUPS),
    "grouped bootstrap": regx.Bootstrap(20, groups=GROUPS),
    "default scored": regx.Splits(GIVEN[0]),
    "grouped splits": regx.Splits(GIVEN[0, :, : len(set(GROUPS))], groups=GROUPS),
}


@cache
def validating(scheme, batch=None):
    return lambda X, y, w: regx.validate(regx.fit(X, y, weights=w), scheme, seed=5, batch=batch)


def literal(scheme, X, y, weights):
    counts, scored = scheme.counts(len(y), 5), getattr(scheme, "scored", None)
    return oracle.validation(oracle.with_ones(X), y, counts, weights, scored)


@pytest.mark.parametrize("name", SCHEMES)
def test_each_scheme_equals_literal_refits_and_numpy(xp, name):
    if xp.name == "jit" and xp.bits == 32 and name not in ("folds", "bootstrap"):
        pytest.skip("slow to compile; two schemes cover float32's routes under jit")
    X, y, w = map(xp.round, oracle.problem(ROWS, 3))
    scheme, w[7] = SCHEMES[name], 0
    result = xp.run(validating(scheme, batch=10), X, y, w)
    assert_validation(result, literal(scheme, X, y, w), xp.pick(1e-9, 5e-5))
    on_numpy = validating(scheme)(X, y, w)
    expected = {field: getattr(on_numpy, field) for field in result._FIELDS[2:]}
    assert_validation(result, expected, xp.pick(1e-10, 5e-5))


@pytest.mark.parametrize("name", SCHEMES | MORE_SCHEMES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("batch", [None, 1, 13])
def test_every_variant_equals_literal_refits(name, weighted, batch):
    X, y, w = oracle.problem(ROWS, 3)
    scheme, w = (SCHEMES | MORE_SCHEMES)[name], w if weighted else None
    assert_validation(validating(scheme, batch)(X, y, w), literal(scheme, X, y, w), 1e-11)


@pytest.mark.parametrize("scheme", [regx.Bootstrap(14), regx.KFold(4)], ids=["iterative", "folds"])
@pytest.mark.optimised
def test_large_problems_equal_literal_refits(xp, scheme):
    if xp.name == "jit" and xp.bits == 32:
        pytest.skip("slow to compile; the ordinary jax call runs the same routes")
    X, y, _ = map(xp.round, oracle.problem(12_001, 100))
    assert_validation(
        xp.run(validating(scheme), X, y, None), _large(scheme, xp.bits), xp.pick(1e-9, 2e-4)
    )


@cache
def _large(scheme, bits):
    X, y, _ = (a.astype(f"float{bits}").astype(float) for a in oracle.problem(12_001, 100))
    return {k: v for k, v in literal(scheme, X, y, None).items() if k != "mse_632plus"}


def test_high_leverage_keeps_a_large_problem_off_conjugate_gradients():
    X, y, _ = oracle.problem(12_001, 100)
    X[:, 5] = np.arange(12_001) == 9
    scheme = regx.Bootstrap(5)
    expected = literal(scheme, X, y, None)
    del expected["mse_632plus"]
    assert expected["n_unscored"] > 0
    assert_validation(validating(scheme)(X, y, None), expected, 1e-9)


UNEVEN = np.random.default_rng(0).permutation(np.r_[np.arange(150), np.arange(50) // 10, [7] * 700])


def test_very_uneven_groups_equal_literal_refits(xp64):
    X, y, w = oracle.problem(900, 2)
    scheme = regx.LeaveOneOut(groups=UNEVEN)
    if xp64.name in ("jax", "jit"):  # Its careful route is slow to compile, once for each band.
        result = validating(scheme)(xp64.array(X), xp64.array(y), xp64.array(w))
    else:
        X[:, 1] = UNEVEN == 2
        result = xp64.run(validating(scheme), X, y, w)
    expected = literal(scheme, X, y, w)
    assert_validation(result, expected, 1e-10)
    assert_close(regx.resample(regx.fit(X, y, weights=w), scheme), expected["coef"], 1e-10)


def test_many_folds_of_very_uneven_groups_equal_literal_refits():
    X, y, _ = oracle.problem(900, 2)
    scheme = regx.KFold(140, repeats=2, groups=UNEVEN)
    assert_validation(validating(scheme, 33)(X, y, None), literal(scheme, X, y, None), 1e-11)


@pytest.mark.parametrize(
    ("scheme", "awkward"),
    [
        (regx.Bootstrap(30), False),
        (regx.Bootstrap(30), True),
        (regx.PoissonBootstrap(30), False),
        (regx.EvaluationSet(0.3, repeats=30, groups=np.arange(4501) // 3), True),
    ],
)
def test_rows_in_blocks_equal_literal_refits(xp64, monkeypatch, scheme, awkward):
    """As for very many rows: little room beside the data, and many blocks."""
    if xp64.name in ("jax", "jit") and (awkward or type(scheme) is not regx.Bootstrap):
        pytest.skip("slow to compile")
    X, y, w = oracle.problem(4501, 3)
    if awkward:  # Some resamples lose rank.
        X[:, 2] = np.arange(4501) < 2
    w = w if awkward else None
    fit = regx.fit(X, y, weights=w)
    for kind in {type(fit._ops), type(fit._map_arrays(xp64.array)._ops)}:
        monkeypatch.setattr(kind, "workspace", lambda *_: 400_000)
        monkeypatch.setattr(kind, "block_cells", 5000)
    batches = plan_batches(fit._ops, fit._factor.design, plan_for(fit, scheme, 5, None)[0], None)
    assert (batches.fills_memory, batches.size) == (True, 15)

    result, refits = xp64.on_fit(
        lambda fit: (regx.validate(fit, scheme, seed=5), regx.resample(fit, scheme, seed=5)), fit
    )
    assert_validation(result, literal(scheme, X, y, w), 1e-9)
    whole = regx.resample(fit, scheme, seed=5, batch=30)
    assert_close(refits, whole, 1e-9)
    assert np.isnan(whole).any() == awkward


def test_leave_one_out_is_the_fits_own():
    fit = regx.fit(D8_X, D8_Y)
    result = regx.validate(fit, regx.LeaveOneOut())
    assert_close([result.q2, result.sdep], [fit.q2, fit.sdep], 1e-14)
    assert round(result.q2, 6) == 0.907891


@pytest.mark.parametrize("name", ["loo", "folds", "bootstrap"])
def test_the_copies_of_a_counted_row_move_together(name):
    X, y, w = oracle.problem(ROWS, 3)
    copies, scheme = GIVEN[0, 0], SCHEMES[name]
    result = regx.validate(regx.fit(X, y, weights=w, counts=copies), scheme, seed=5)
    X, y, w = (a.repeat(copies, axis=0) for a in (X, y, w))
    expected = oracle.validation(
        oracle.with_ones(X), y, scheme.counts(ROWS, 5).repeat(copies, axis=1), w
    )
    assert_validation(result, {k: v for k, v in expected.items() if "by_row" not in k}, 1e-11)


def test_632plus_is_never_negative_on_noise():
    for seed in range(20):
        noise = np.random.default_rng(seed).standard_normal((25, 11))
        result = regx.validate(regx.fit(noise[:, 1:], noise[:, 0]), regx.Bootstrap(100))
        assert result.mse_632plus >= result.mse_632 > 0


def test_scikit_learn_splitters():
    selection = pytest.importorskip("sklearn.model_selection")
    X, y, _ = oracle.problem(ROWS, 3)
    fit, design = regx.fit(X, y), oracle.with_ones(X)
    for splitter, groups in (
        (selection.TimeSeriesSplit(3, gap=2), None),
        (selection.GroupKFold(3), GROUPS),
    ):
        errors = [
            np.mean((y[test] - design[test] @ np.linalg.lstsq(design[train], y[train])[0]) ** 2)
            for train, test in splitter.split(X, y, groups)
        ]
        assert_close(regx.validate(fit, splitter, groups=groups).mse_by_resample, errors, 1e-11)
    assert regx.validate(fit, selection.TimeSeriesSplit(3, test_size=4)).n_scored == 12


def test_resamples_with_nothing_to_score_or_train_on():
    counts = np.array([[1] * 8, [0] * 8, [1] * 7 + [0]])
    result = regx.validate(regx.fit(D8_X, D8_Y), regx.Splits(counts))
    assert np.isnan(result.mse_by_resample[:2]).all()
    assert result.mse == result.mse_resample_mean == result.mse_by_resample[2]
    assert (result.n_scored, result.n_unscored) == (1, 8)
    assert "unscored 8 (88.9%)" in str(result)


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        (lambda: regx.KFold(9), {}, "k is 9 folds, but there are only 8 rows"),
        (lambda: regx.KFold(3, groups=D8_X > 4), {}, "only 2 groups"),
        (lambda: regx.KFold(1), {}, "k is 1; it must be a whole number of at least 2"),
        (lambda: regx.KFold(order="venetain"), {}, "Did you mean 'venetian'"),
        (lambda: regx.KFold(order="blocks", repeats=2), {}, "the same every time"),
        (lambda: regx.EvaluationSet(30), {}, "fraction is 30; it must lie between 0 and 1"),
        (lambda: regx.EvaluationSet(0.01), {}, "holds out 0 of 8 rows"),
        (lambda: regx.Bootstrap(2.5), {}, "resamples is 2.5"),
        (lambda: regx.Bootstrap(10**12), {}, "the limit is 2,147,483,647"),
        (lambda: regx.Bootstrap(groups=[1, 2]), {}, "one label for each of 8 rows"),
        (lambda: regx.Bootstrap(groups=[1] * 7 + [None]), {}, "no label at position 7"),
        (lambda: regx.Bootstrap(groups="site"), {}, "there is no table here"),
        (lambda: regx.Splits(np.ones((2, 7))), {}, "7 columns, but there are 8 rows"),
        (lambda: regx.Splits(-np.eye(8)), {}, "counts has -1.0 at resample 0, row 0"),
        (lambda: regx.Splits(np.eye(8), np.eye(7)), {}, "mask of the same shape"),
        (lambda: regx.Splits(np.ones(8), np.arange(8)), {}, "not a list of row positions"),
        (lambda: "loo", {}, r"it must be LeaveOneOut\(\)"),
        (lambda: regx.KFold, {}, r"it must be LeaveOneOut\(\)"),
        (regx.Bootstrap, {"seed": -1}, "seed is -1"),
        (regx.Bootstrap, {"seed": 1.5}, "seed is 1.5"),
        (regx.Bootstrap, {"batch": 0}, "batch is 0"),
    ],
)
def test_impossible_options_are_refused(scheme, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        regx.validate(regx.fit(D8_X, D8_Y), scheme(), **options)


def test_a_batch_too_large_for_memory_is_refused():
    fit = regx.fit(*oracle.problem(100_000, 1)[:2])
    with pytest.raises(ValueError, match=r"a batch of 10,000,000 resamples would need .* GiB"):
        regx.validate(fit, regx.Bootstrap(10**7), batch=10**7)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize("rare", [False, True], ids=["full rank", "a fold loses rank"])
def test_crossed_rounds_equal_literal_refits(monkeypatch, weighted, groups, rare):
    monkeypatch.setattr(batches, "_LEAST_CROSSED_CELL", 0)
    X, y, w = oracle.problem(ROWS, 3)
    X[:, 2], w[7] = np.arange(ROWS) == 4 if rare else X[:, 2], 0
    scheme, w = regx.KFold(4, repeats=17, groups=groups), w if weighted else None
    fit = regx.fit(X, y, weights=w)
    assert plan_batches(
        fit._ops, fit._factor.design, plan_for(fit, scheme, 5, None)[0], None
    ).crossed
    assert_validation(regx.validate(fit, scheme, seed=5), literal(scheme, X, y, w), 1e-11)
