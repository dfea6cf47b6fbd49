import subprocess
import sys

import numpy as np
import pytest

import regx
from tests.oracle import D8_X, D8_Y


def test_arrays_need_no_heavy_import():
    program = """
import sys, regx
fit = regx.fit([1, 2, 3, 5], [1, 3, 2, 6])
regx.influence(fit), regx.validate(fit, regx.KFold(2))
print(*{"jax", "cupy", "torch", "pandas", "scipy", "rich", "formulaic"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


@pytest.mark.parametrize(("name", "advice"), [("jax", "pip install jax"), ("cupy", "cuda13")])
def test_a_missing_backend_says_what_to_install(monkeypatch, name, advice):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(regx.BackendError, match=f"{name} is not installed.*{advice}"):
        regx.fit(D8_X, D8_Y, backend=name)


def test_auto_falls_back_to_numpy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert isinstance(regx.fit(D8_X, D8_Y, backend="auto").coef, np.ndarray)


def test_backend_moves_the_data(xp64):
    fit = regx.fit(xp64.array(D8_X), xp64.array(D8_Y), backend="numpy")
    assert np.array_equal(fit.coef, regx.fit(D8_X, D8_Y).coef)
