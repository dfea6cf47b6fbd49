"""Every function on each backend and interface, on shapes that nothing was tuned to."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import regx
from benchmarks import by_hand, peers
from benchmarks.measure import duration, heading, medians, problem, row

quick = partial(medians, seconds=0.15, most=2, pause=0.02)


def _forward(fit):
    return regx.select(fit, "forward", criterion=None, max_terms=5)


def _validation(scheme, splits):
    return lambda fit, *_: regx.validate(fit, scheme).mse, partial(by_hand.validate, splits, scheme)


#: For each job: regx's call on a fit and its data, and the same by hand, if there is one.
JOBS = {
    "fit": (lambda fit, *_: fit.coef, by_hand.fit),
    "influence": (lambda fit, *_: regx.influence(fit).dffits, by_hand.influence),
    "unusual": (lambda fit, *_: regx.unusual(fit).outlier, by_hand.influence),
    "dfbetas": (lambda fit, *_: regx.dfbetas(fit), by_hand.dfbetas),
    "robust": (lambda fit, *_: regx.robust(fit).cov, by_hand.robust),
    "collinearity": (lambda fit, *_: regx.collinearity(fit).vif, by_hand.collinearity),
    "assumptions": (lambda fit, *_: regx.assumptions(fit).normality.p_value, by_hand.assumptions),
    "7-fold × 3": _validation(regx.KFold(7, repeats=3), peers.fold_splits),
    "RES, 100": _validation(regx.EvaluationSet(0.25, repeats=100), peers.evaluation_splits),
    "bootstrap, 100": _validation(regx.Bootstrap(100), peers.bootstrap_splits),
    "bootstrap_coef, 200": (
        lambda fit, *_: regx.bootstrap_coef(fit, 200).conf_int(),
        by_hand.bootstrap_coef,
    ),
    "forward to 5": (lambda fit, *_: _forward(fit).selected, by_hand.select),
    "it in 50 draws": (
        lambda fit, *_: regx.validate(_forward(fit), regx.Bootstrap(50)).mse,
        by_hand.validate_selection,
    ),
    "it in 50 scramblings": (lambda fit, *_: regx.scramble(_forward(fit), 50).q2, by_hand.scramble),
    "boxcox": (lambda fit, *_: regx.boxcox(fit).lam, by_hand.boxcox),
    "ridge": (lambda fit, *_: regx.ridge(fit).press, by_hand.ridge),
    "external": (lambda fit, X, y: regx.external(fit, X, y).ccc, by_hand.external),
    "bias_variance": (lambda fit, *_: regx.bias_variance(_forward(fit).frozen).mse, None),
    "compare": (lambda fit, X, y: regx.compare(fit, fit).aic, None),
}
# Where a resample can lose rank, the normal equations are no answer.
NEEDS_FULL_RANK = "7-fold × 3", "RES, 100", "bootstrap, 100", "bootstrap_coef, 200"
FOR_WIDE = "fit", "forward to 5", "it in 50 draws", "it in 50 scramblings", "ridge"


def designs():
    def made(rows, columns):
        X, y = problem(rows, columns)
        return X, np.exp(y / y.std() / 2)

    for rows, columns in ((60, 4), (3000, 7), (300_000, 3), (2500, 250), (80, 1500)):
        yield f"{rows:,} × {columns:,}", *made(rows, columns), None
    (X, y), name = made(40_000, 30), "40,000 × 30"
    yield name, X, y, None
    yield f"{name}, float32", X.astype(np.float32), y.astype(np.float32), None
    yield f"{name}, weighted", X, y, np.linspace(0.5, 2, len(y))
    yield f"{name}, Fortran order", np.asfortranarray(X), y, None
    yield f"{name}, strided", np.repeat(X, 2, axis=1)[:, ::2], y, None
    yield f"{name}, ill-conditioned", X + 1e5 * X[:, :1], y, None
    yield f"{name}, aliased", np.c_[X[:, 1:], X[:, 1] + X[:, 2]], y, None
    level = np.minimum(np.random.default_rng(0).zipf(2.2, 3000), 61)
    X, y = made(3000, 10)
    yield "3,000 × 70, rare levels", np.c_[X, level[:, None] == np.unique(level)[1:]], y, None


def run(only, backend="numpy"):
    """`only` is matched against the design and the job."""
    heading("Design", "Job", f"regx on {backend}", "By hand, on numpy", "Ratio")
    ratios = []
    for name, X, y, w in designs():
        for job, (call, theirs) in JOBS.items():
            if only not in f"{name} {job}" or (len(y) < X.shape[1] and job not in FOR_WIDE):
                continue
            unsound = job in NEEDS_FULL_RANK and any(k in name for k in ("aliased", "rare", "ill-"))
            jobs = [partial(ours, call, X, y, w, backend)]
            jobs += [partial(theirs, X, y, w)] if theirs and not unsound else []
            with warnings.catch_warnings(action="ignore"):
                if backend != "numpy":
                    jobs[0]()  # Compiles.
                own, *other = quick(*jobs)
            ratios += [(time / own, name, job, own, time) for time in other]
            row(
                name,
                job,
                duration(own),
                *([duration(other[0]), f"{other[0] / own:.2f}×"] if other else ["", ""]),
            )
    print(f"\nFaster in {sum(r[0] > 1 for r in ratios)} of {len(ratios)}; the ten worst:\n")
    for ratio, name, job, own, time in sorted(ratios)[:10]:
        row(name, job, duration(own), duration(time), f"{ratio:.2f}×")
    if only in "interfaces" and backend == "numpy":
        print()
        interfaces()


def ours(call, X, y, w, backend):
    return np.asarray(call(regx.fit(X, y, weights=w, backend=backend), X, y))


def interfaces():
    import pandas as pd

    commands = "fit", "validate", "select", "boxcox", "report"
    heading(
        "Design",
        "Arrays",
        "Formula and table",
        "Formula and CSV",
        *(f"`regx {c}`" for c in commands),
    )
    for rows, columns, levels in ((60, 4, 0), (200_000, 10, 0), (20_000, 3, 40), (2000, 300, 0)):
        X, y = problem(rows, columns)
        table = pd.DataFrame(X).add_prefix("x").assign(y=(y := np.exp(y / y.std())))
        for name in "fgh" * bool(levels):
            table[name] = [
                f"l{k}" for k in np.random.default_rng(ord(name)).integers(levels, size=rows)
            ]
        X = regx.fit("y ~ .", table)._factor.design.columns[:, 1:].copy()
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder) / "data.csv", index=False)
            jobs = [partial(q2, *given) for given in ((X, y), ("y ~ .", table), ("y ~ .", path))]
            for command in commands:
                line = [sys.executable, "-m", "regx", command, path, "y ~ ."]
                jobs.append(partial(subprocess.check_output, line, cwd=folder))
            times = quick(*jobs)
        row(f"{rows:,} × {X.shape[1]:,}{', factors' * bool(levels)}", *map(duration, times))


def q2(*arguments):
    return regx.fit(*arguments).q2
