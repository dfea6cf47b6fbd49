"""A formula that is too large is refused before its design is made."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import regx
from regx._backend import ops_for

ROWS = 2000
MOST_BYTES = 50 * 2**20  # The smallest design below has twice that.


def numbers(columns):
    values = np.random.default_rng(0).normal(size=(ROWS, columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(columns))])


def factors(columns, levels):
    rng = np.random.default_rng(0)
    cells = {f"f{j}": pd.Categorical(rng.permutation(ROWS) % levels) for j in range(columns)}
    return numbers(0).assign(**cells)


def assert_refused_early(formula, table, message):
    regx.fit("y ~ 1", table)  # Imports take memory too.
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            regx.fit(formula, table)
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        ("y ~ f0 * f1", factors(2, 500), "249,001 of them in f0:f1"),
        ("y ~ f0:f1:f2:f3", factors(4, 12), "20,735 of them in f0:f1:f2:f3"),
        ("y ~ .^3", factors(12, 9), "the limit for a formula is 20,000"),
        ("y ~ .^11", factors(11, 2), "crosses 11 factors"),
        ("y ~ .**3", numbers(100), "over 20,000 terms"),
        ("y ~ .*.*.", numbers(100), "over 20,000 terms"),
        ("y ~ .^1000000000", numbers(30), "over 20,000 terms"),
        ("y ~ bs(x0, df=200):bs(x1, df=200)", numbers(2), "40,000 columns"),
        *(
            (f"y ~ {term}", numbers(1), "100,000 columns, and the limit is 1,000")
            for term in (
                *("bs(x0, df=100000)", "bs(x0, degree=10**5)", "cr(x0, knots=range(100000))"),
                *("poly(x0, 100000)", "poly(x0, 100000, raw=True)", "ns(x0, 100000)"),
                *("cut(x0, 100000)", "hashed(x0, levels=100000)"),
            )
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "~" in value else "",
)
def test_too_many_columns(formula, table, message):
    assert_refused_early(formula, table, message)


@pytest.mark.parametrize(
    ("formula", "table"), [("y ~ f0 * f1", factors(2, 100)), ("y ~ .^2", numbers(120))]
)
def test_too_little_memory(formula, table, monkeypatch):
    monkeypatch.setattr(type(ops_for({})), "memory", lambda _: 2**28)
    assert_refused_early(formula, table, "the limit here is the 0.2 GiB")
