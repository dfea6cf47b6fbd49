"""Clocks, test data and tables."""

import os
import platform
import statistics
import time
import tracemalloc
from importlib import metadata
from pathlib import Path

import numpy as np


def problem(rows, columns, seed=0):
    """Independent normal columns and coefficients, and unit noise."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    return X, X @ generator.standard_normal(columns) + generator.standard_normal(rows)


def medians(*jobs, seconds=3.0, most=15, pause=0.15):
    """Each job's median time. They take turns, so that a busy spell slows them all."""
    times = [[_once(job)] for job in jobs]
    for taken in times:
        if taken[0] < seconds:  # A first call warms caches and compiles. A slow one is kept.
            taken.clear()
    for turn in range(most):
        for job, taken in zip(jobs, times, strict=True):
            if sum(taken) < seconds or (turn < 2 and sum(taken) < 2 * seconds):
                time.sleep(pause)  # Another library's idle threads spin for a while.
                first = _once(job)
                again = [_once(job) for _ in range(min(int(0.1 / first), 200))]
                taken.append(statistics.median([first, *again]))
    return [statistics.median(taken) for taken in times]


def peak_bytes(job):
    """The most that the job holds at once in numpy arrays and Python objects."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def verdict(met):
    return "met" if met else "**missed**"


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def machine():
    processor = platform.processor()
    if (info := Path("/proc/cpuinfo")).exists():
        names = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(": ")[2] if names else processor
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    wanted = [
        "numpy",
        "jax",
        "cupy-cuda12x",
        "cupy-cuda13x",
        "statsmodels",
        "scikit-learn",
        "cvmatrix",
    ]
    versions = ", ".join(f"{name} {installed[name]}" for name in wanted if name in installed)
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}"


def _once(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
