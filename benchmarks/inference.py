"""Resistant fits and clustered errors beside their peers, and how often tests reject true nulls."""

from functools import partial
from importlib.util import find_spec

import numpy as np

import regx
from benchmarks import in_r
from benchmarks.measure import duration, heading, medians, problem, row, verdict

_MOST_REJECTED, _SIMULATIONS = 0.08, 1000


def run(only):
    for name, table in (("speed", speed), ("levels", levels)):
        if only in name:
            table()
            print()


def speed():
    heading("Job", "Rows × predictors", "regx", "Peer", "Its time", "Ratio", "Target")
    for name, shape, prepare, target in (
        ("`resistant`, 10% bad rows", (2000, 10), resistant, 4),
        ("`resistant`, 10% bad rows", (100_000, 20), resistant, 8),
        ("fit and CR3, 200 groups", (100_000, 20), clustered, 2),
    ):
        size, (own, peer, theirs) = f"{shape[0]:,} × {shape[1]}", prepare(*shape)
        if theirs is None:
            row(name, size, duration(own), peer, "not available", "", "")
        else:
            outcome = f"{target}×, {verdict(theirs / own >= target)}"
            row(name, size, duration(own), peer, duration(theirs), f"{theirs / own:.1f}×", outcome)


def resistant(rows, columns):
    """Half of the bad rows are remote in X too."""
    X, y = problem(rows, columns)
    y[: rows // 10] += 15
    X[: rows // 20, 0] += 8
    (own,) = medians(lambda: regx.resistant(regx.fit(X, y)).stderr)
    if (timed := in_r.timed("robustbase", "coef(lmrob(y ~ X))", X=X, y=y)) is None:
        return own, "lmrob", None
    found = regx.resistant(regx.fit(X, y))
    assert (abs(found.coef - timed[1]) < 0.05 * found.stderr).all()
    return own, "lmrob", timed[0]


def clustered(rows, columns):
    X, y = problem(rows, columns)
    groups = np.random.default_rng(1).integers(200, size=rows)
    jobs = [lambda: regx.robust(regx.fit(X, y), groups=groups).stderr]
    if find_spec("statsmodels"):
        from statsmodels.api import OLS

        design = np.column_stack([np.ones(rows), X])
        jobs.append(lambda: OLS(y, design).fit(cov_type="cluster", cov_kwds={"groups": groups}).bse)
        assert np.allclose(jobs[1](), regx.robust(regx.fit(X, y), "cr1", groups=groups).stderr)
    own, theirs, *_ = *medians(*jobs), None
    return own, "statsmodels' CR1", theirs


def in_groups(generator, groups=24):
    """Groups of 3 to about 100 rows. Half of the variance of each column, and of y, is shared."""
    sizes = 3 + np.round(generator.lognormal(2.2, 1, groups)).astype(int)
    labels = np.repeat(np.arange(groups), sizes)
    data = generator.normal(size=(groups, 4))[labels] + generator.normal(size=(len(labels), 4))
    return regx.fit(data[:, 1:], data[:, 0]), {"groups": labels}


def in_series(generator, rows, rho=0.85):
    """Each column, and y, is AR(1)."""
    data = generator.normal(size=(rows + 100, 4))
    for place in range(1, len(data)):
        data[place] += rho * data[place - 1]
    return regx.fit(data[100:, 1:], data[100:, 0]), {}


def levels():
    def slope(kind):
        return lambda fit, given: regx.robust(fit, kind, **given).p_values[1] <= 0.05

    def joint(kind):
        return lambda fit, given: (
            regx.hypothesis(fit, "x1, x2, x3", errors=regx.robust(fit, kind, **given)).p_value
            <= 0.05
        )

    def drawn(kind):
        return lambda fit, given: (
            regx.bootstrap_coef(fit, 400, kind=kind, **given).conf_int()[1].prod() > 0
        )

    def scrambled(fit, given):
        return regx.scramble(fit, 199, serial=not given, **given).p_value <= 0.05

    usual = {"the usual t, for contrast": lambda fit, _: fit.p_values[1] <= 0.05}
    for_groups = usual | {f"`{kind}`, t": slope(kind) for kind in ("cr1", "cr2", "cr3")}
    for_groups |= {f"`{kind}`, F of 3": joint(kind) for kind in ("cr2", "cr3")}
    for_groups |= {f"`bootstrap_coef`, {kind}": drawn(kind) for kind in ("cases", "wild")}
    for_groups["`resistant`, t"] = lambda fit, given: (
        regx.resistant(fit, **given).p_values[1] <= 0.05
    )
    for_series = usual | {"`hac`, t": slope("hac"), "`hac`, F of 3": joint("hac")}
    cases = [("24 uneven groups", in_groups, for_groups)]
    cases += [
        (f"AR(0.85), {n:,} rows", partial(in_series, rows=n), for_series) for n in (50, 200, 1000)
    ]
    heading("Rows", "Test", f"Rejected, of {_SIMULATIONS:,}")
    for name, make, tests in cases:
        generator, tests = np.random.default_rng(7), tests | {"`scramble`": scrambled}
        data = (make(generator) for _ in range(_SIMULATIONS))
        shares = np.mean([[test(*each) for test in tests.values()] for each in data], axis=0)
        for test, share in zip(tests, shares, strict=True):
            row(name, test, f"{share:.1%}" + " **over 8%**" * bool(share > _MOST_REJECTED))
