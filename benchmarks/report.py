"""The report: its time as a whole command, and how often it objects to a good model."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import regx
from benchmarks.measure import duration, heading, problem, row, verdict

# Rows, predictors, whether to select among twice as many, and data sets
GOOD = [
    (15, 2, False, 400),
    (30, 3, False, 400),
    (100, 5, False, 400),
    (1000, 10, False, 200),
    (100_000, 10, False, 40),
    (30, 3, True, 200),
    (200, 5, True, 200),
]


def run(only):
    if any(only in name for name in ("hospital", "million")):
        with tempfile.TemporaryDirectory() as folder:
            timings(only, Path(folder))
    if only in "false alarms":
        print()
        heading("Good model", "Data sets", "With an alarm", "Of which")
        for rows, columns, selects, count in GOOD:
            alarms = [alarms_of(rows, columns, selects, seed) for seed in range(count)]
            topics = Counter(topic for found in alarms for topic in found).most_common()
            name = f"{rows:,} × {columns}" + f", selected from {2 * columns}" * selects
            share = f"{sum(map(bool, alarms)) / count:.1%}"
            row(name, count, share, ", ".join(f"{topic} {times}" for topic, times in topics))


def timings(only, folder):
    heading("`regx report`, to HTML", "Time", "Page", "Limit")
    page, data = folder / "report.html", folder / "data.csv"
    if only in "hospital":
        seconds = statistics.median(
            command("example:hospital", "y ~ . - id", page) for _ in "12345"
        )
        size = f"{page.stat().st_size / 1e6:.2f} MB"
        row("hospital, 17 × 5", duration(seconds), size, f"4 s, {verdict(seconds < 4)}")
    if only in "million":
        names = ",".join([*(f"x{j + 1}" for j in range(20)), "y"])
        table = np.column_stack(problem(1_000_000, 20))
        np.savetxt(data, table, "%.6g", ",", header=names, comments="")
        for name, options in (("", ()), (", stepwise", ("--select", "stepwise"))):
            seconds, size = command(data, "y ~ .", page, *options), page.stat().st_size / 1e6
            limit = f"30 s and 3 MB, {verdict(seconds < 30 and size < 3)}"
            row(f"1,000,000 × 20 from CSV{name}", duration(seconds), f"{size:.2f} MB", limit)


def command(data, formula, page, *options):
    start = time.perf_counter()
    arguments = ["-m", "regx", "report", data, formula, "--out", page, *options]
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def alarms_of(rows, columns, selects, seed):
    """Normal predictors and errors, with a true R² of 0.8."""
    generator = np.random.default_rng([rows, seed])
    X = generator.standard_normal((rows, columns * (1 + selects)))
    y = 20 + X[:, :columns].sum(axis=1) * 2 / columns**0.5 + generator.standard_normal(rows)
    model = regx.select(regx.fit(X, y)) if selects else regx.fit(X, y)
    return [f.topic for f in regx.report(model).findings if f.severity in ("problem", "warning")]
