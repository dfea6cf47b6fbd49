"""Import time, a small fit, compilation and memory. Most need a fresh process."""

import os
import statistics
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np

import regx
from benchmarks.measure import duration, heading, medians, peak_bytes, problem, row, verdict

IMPORT = """
import time, numpy, array_api_compat
start = time.perf_counter()
import regx
{use}
print(time.perf_counter() - start)
"""
FIRST_CALL = """
import time, jax, regx
from benchmarks.measure import problem
jax.config.update("jax_enable_x64", True)
X, y = map(jax.numpy.asarray, problem({rows}, 20))
job = lambda X, y: {job}
job = jax.jit(job) if {jit} else job
jax.block_until_ready(jax.numpy.linalg.cholesky(X.T @ X))  # jax's own start-up
times = []
for _ in range(2):
    start = time.perf_counter()
    jax.block_until_ready(job(X, y))
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""
COMPILED = [
    ("fit and influence", 10_000, "regx.influence(regx.fit(X, y))"),
    ("10-fold", 10_000, "regx.validate(regx.fit(X, y), regx.KFold(10, repeats=20))"),
    ("bootstrap, 500", 10_000, "regx.validate(regx.fit(X, y), regx.Bootstrap(500))"),
    ("bootstrap, 10,000", 10_000, "regx.validate(regx.fit(X, y), regx.Bootstrap(10_000))"),
    ("bootstrap, 500", 300_000, "regx.validate(regx.fit(X, y), regx.Bootstrap(500))"),
]
PROCEDURES = {"selection by PRESS": partial(regx.select, criterion="press"), "Box-Cox": regx.boxcox}
MEMORY = [
    (1_000_000, 50, None),
    (1_000_000, 50, regx.KFold(10, repeats=2)),
    (1_000_000, 5, regx.Bootstrap(100)),
    (100_000, 50, regx.Bootstrap(500)),
    (10_000, 20, regx.Bootstrap(20_000)),
    (100, 5, regx.Bootstrap(500_000)),
]


def run(only):
    heading("Measure", "Result", "Limit")
    if only in "import":
        for what, use in (
            ("", ""),
            (", and loading `fit` and `validate`", "regx.fit, regx.validate"),
        ):
            seconds = statistics.median(fresh(IMPORT.format(use=use)) for _ in range(9))
            report(f"`import regx` after numpy and array-api-compat{what}", seconds, 0.05)
    if only in "small fit":
        table = np.loadtxt(regx.example(), delimiter=",", skiprows=1)
        (seconds,) = medians(lambda: regx.fit(table[:, 1:6], table[:, 6]).coef, most=40)
        report("fit of the hospital data, 17 × 5", seconds, 0.0003)
    for name, rows, job in COMPILED if only in "compilation" and find_spec("jax") else ():
        for jit, how in ((False, "ordinary call"), (True, "under `jax.jit`")):
            seconds = fresh(FIRST_CALL.format(rows=rows, job=job, jit=jit))
            report(f"compilation, {how}: {name}, {rows:,} × 20", seconds, 3)
    for rows, columns, scheme in MEMORY if only in "memory" else ():
        memory(scheme or "influence", partial(work, scheme=scheme), rows, columns)
    for name, step in PROCEDURES.items() if only in "memory" else ():
        memory(f"{name} in 5 folds", partial(repeated, step), 1_000_000, 10)


def memory(job_name, job, rows, columns):
    X, y = problem(rows, columns)
    peak, limit = peak_bytes(partial(job, X, y)), 3 * (X.nbytes + y.nbytes) + 256e6
    name = f"peak memory, results included: {job_name}, {rows:,} × {columns}"
    row(name, f"{peak / 1e6:,.0f} MB", f"{limit / 1e6:,.0f} MB, {verdict(peak <= limit)}")


def repeated(step, X, y):
    return regx.validate(step(regx.fit(X, y - y.min() + 1)), regx.KFold(5), progress=False)


def work(X, y, scheme):
    fit = regx.fit(X, y)
    return regx.validate(fit, scheme, progress=False) if scheme else regx.influence(fit)


def report(name, seconds, limit):
    row(name, duration(seconds), f"{duration(limit)}, {verdict(seconds <= limit)}")


def fresh(program):
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has bytecode.
    return float(subprocess.check_output([sys.executable, "-c", program], text=True, env=cached))
