"""Each feature on each backend and interface, on shapes that nothing was tuned to."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import regx
from benchmarks import peers
from benchmarks.measure import duration, heading, medians, problem, row

SCHEMES = {
    "7-fold × 3": (regx.KFold(7, repeats=3), peers.fold_splits),
    "RES, 100": (regx.EvaluationSet(0.25, repeats=100), peers.evaluation_splits),
    "bootstrap, 100": (regx.Bootstrap(100), peers.bootstrap_splits),
}
quick = partial(medians, seconds=0.5, most=3)


def designs():
    for rows, columns in ((60, 4), (3000, 7), (300_000, 3), (50_000, 30), (2500, 250)):
        yield f"{rows:,} × {columns}", *problem(rows, columns)
    X, y = problem(50_000, 30)
    yield "50,000 × 30, float32", X.astype(np.float32), y.astype(np.float32)
    yield "50,000 × 30, ill-conditioned", X + 1e5 * X[:, :1], y
    yield "50,000 × 30, aliased", np.c_[X[:, 1:], X[:, 1] + X[:, 2]], y
    level = np.minimum(np.random.default_rng(0).zipf(2.2, 3000), 61)
    X, y = problem(3000, 10)
    yield "3,000 × 70, rare levels", np.c_[X, level[:, None] == np.arange(2, 62)], y


def run(only):
    backends = ["numpy"] + ["jax"] * bool(find_spec("jax"))
    heading("Design", "Job", *backends, "By hand, on numpy")
    for name, X, y in designs():
        for job in ("fit and influence", *SCHEMES):
            if only in f"{name} {job}":
                ours(X, y, job, backends[-1])  # Compiles.
                times = quick(*(partial(ours, X, y, job, backend) for backend in backends))
                try:
                    # The normal equations are no answer where a resample can lose rank.
                    sound = job not in SCHEMES or not ("aliased" in name or "rare" in name)
                    by_hand = duration(*quick(partial(theirs, X, y, job))) if sound else "fails"
                except np.linalg.LinAlgError:
                    by_hand = "fails"
                row(name, job, *map(duration, times), by_hand)
    if only in "interfaces":
        print()
        interfaces()


def ours(X, y, job, backend):
    fit = regx.fit(X, y, backend=backend)
    if job in SCHEMES:
        return float(regx.validate(fit, SCHEMES[job][0], progress=False).mse)
    return np.asarray(regx.influence(fit).cooks_distance)


def theirs(X, y, job):
    if job in SCHEMES:
        scheme, splits = SCHEMES[job]
        return peers.hand_loop(X, y, splits(len(y), scheme))
    Q = np.linalg.qr(np.c_[np.ones(len(y)), X])[0]
    return np.einsum("ij,ij->i", Q, Q), y - Q @ (Q.T @ y)


def interfaces():
    import pandas as pd

    heading("Fit and Q² of", "Arrays", "Formula and table", "Formula and CSV", "`regx validate`")
    for rows, columns in ((60, 4), (200_000, 10), (100, 2000)):
        X, y = problem(rows, columns)
        table = pd.DataFrame(X).add_prefix("x").assign(y=y)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder) / "data.csv", index=False)
            command = [sys.executable, "-m", "regx", "validate", path, "y ~ ."]
            jobs = [partial(q2, *given) for given in ((X, y), ("y ~ .", table), ("y ~ .", path))]
            times = quick(*jobs, partial(subprocess.check_output, command))
        row(f"{rows:,} × {columns:,}", *map(duration, times))


def q2(*arguments):
    return regx.fit(*arguments).q2
