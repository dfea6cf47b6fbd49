import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import regx
from regx._backend import threads
from tests import oracle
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


@threadpool_limits.wrap(2)
def test_threads_change_no_answer_and_no_setting():
    X, y, _ = oracle.problem(60_000, 8)
    results, before = [], threadpool_info()

    def run():
        results.append(regx.validate(regx.fit(X, y), regx.Bootstrap(40)).mse_by_row)

    callers = [threading.Thread(target=run) for _ in range(3)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert threadpool_info() == before
    with threadpool_limits(1):
        run()
    for result in results[:3]:
        oracle.assert_close(result, results[3], 1e-11)


@pytest.mark.parametrize("rows", [1000, 100_000])
@pytest.mark.parametrize("moment", [1, 2])
@threadpool_limits.wrap(2)
def test_an_interrupt_while_setting_threads_changes_no_setting(monkeypatch, rows, moment):
    X, y, _ = oracle.problem(rows, 8)
    before, library, calls = threadpool_info(), threads._blas()[0], []

    def interrupted(count, real=library.set_num_threads):
        calls.append(count)
        if len(calls) == moment:
            raise KeyboardInterrupt
        real(count)

    monkeypatch.setattr(library, "set_num_threads", interrupted)
    with pytest.raises(KeyboardInterrupt):
        regx.fit(X, y)
    assert threadpool_info() == before
    assert not (threads._holders)
    assert not (threads._pool_user)
