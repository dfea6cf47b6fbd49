"""Ridge is smooth where a decomposition of its columns is not."""

import numpy as np
import pytest

import regx
from tests.oracle import assert_close, problem

PENALTIES, STEP = [0.5, 30.0], 1e-6


def design(kind):
    X, y, w = problem(24, 4)
    if kind == "dead":
        X[:, 1] = 0
    elif kind == "duplicate":
        X[:, 1] = X[:, 0]
    elif kind == "layer-normed":
        X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    elif kind == "tied":
        X = np.linalg.qr(X - X.mean(axis=0))[0]
    elif kind == "wide":
        X, y, w = problem(8, 12)
    return X, y, w


def figures(X, y, w):
    found = regx.ridge(regx.fit(X, y, weights=w), PENALTIES)
    return found.press[0] + found.press[1] + found.gcv[0] + found.coef_path[0, 1]


def validated(X, y, w):
    return regx.validate(regx.ridge(regx.fit(X, y, weights=w), 2.0), regx.KFold(3)).mse


def direction_and_slope(function, arrays):
    """A dead column stays dead: standardising makes its first move a jump."""
    rng = np.random.default_rng(0)
    moves = [rng.standard_normal(array.shape) * (array != 0) for array in arrays]
    up, down = (
        [a + h * move for a, move in zip(arrays, moves, strict=True)] for h in (STEP, -STEP)
    )
    return moves, (function(*up) - function(*down)) / (2 * STEP)


KINDS = ["plain", "dead", "duplicate", "layer-normed", "tied", "wide"]


@pytest.mark.parametrize(("function", "kinds"), [(figures, KINDS), (validated, KINDS[:5])])
def test_jax_equals_the_finite_difference(jax, function, kinds):
    gradient = jax.jit(jax.grad(function, argnums=(0, 1, 2)))
    for arrays in map(design, kinds):
        moves, slope = direction_and_slope(function, arrays)
        found = sum(np.vdot(g, move) for g, move in zip(gradient(*arrays), moves, strict=True))
        assert_close(found, slope, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("function", [figures, validated])
def test_torch_equals_the_finite_difference(function, kind):
    torch, arrays = pytest.importorskip("torch"), design(kind)
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    function(*tensors).backward()
    moves, slope = direction_and_slope(function, arrays)
    assert_close(
        sum(np.vdot(t.grad.numpy(), m) for t, m in zip(tensors, moves, strict=True)), slope, 1e-5
    )
