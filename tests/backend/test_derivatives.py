"""What is computed on the host has its right derivative, or refuses to give one."""

import numpy as np
import pytest

import regx
from tests import oracle

X, Y, _ = oracle.problem(25, 3, seed=4)
X = np.c_[X, X[:, 0]]  # The aliased column's p is NaN, which must not reach the others' gradient.
Y = Y + 5 * np.sin(np.arange(25))
P_VALUES = {
    "t": lambda X, y: regx.fit(X, y).p_values[2],
    "F": lambda X, y: regx.fit(X, y).f_pvalue,
    "robust": lambda X, y: regx.robust(regx.fit(X, y)).p_values[1],
    "partial F": lambda X, y: regx.compare(regx.fit(X[:, :2], y), regx.fit(X, y)).p_value[1],
}


def slopes_in_y(function):
    steps = 1e-5 * np.eye(len(Y))
    return [(function(X, Y + step) - function(X, Y - step)) / 2e-5 for step in steps]


@pytest.mark.parametrize("name", P_VALUES)
def test_a_p_value_has_its_derivative_on_jax(jax, name):
    function, design = P_VALUES[name], jax.numpy.asarray(X)
    found = jax.jit(jax.grad(lambda y: function(design, y)))(jax.numpy.asarray(Y))
    oracle.assert_close(found, slopes_in_y(function), 1e-6)


@pytest.mark.parametrize("name", ["t", "F"])
def test_a_p_value_has_its_derivative_on_torch(name):
    torch = pytest.importorskip("torch")
    y = torch.tensor(Y, requires_grad=True)
    P_VALUES[name](torch.tensor(X), y).backward()
    oracle.assert_close(y.grad.numpy(), slopes_in_y(P_VALUES[name]), 1e-6)


def test_other_results_of_the_host_refuse_a_derivative(jax):
    def lower_end(y):
        return regx.bootstrap_coef(regx.fit(X[:, :2], y), 20, kind="wild").conf_int()[1, 0]

    with pytest.raises(TypeError, match="has no derivative"):
        jax.grad(lower_end)(jax.numpy.asarray(Y))
