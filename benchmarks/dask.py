"""regx on dask.distributed: data larger than memory, a lost worker, and dask's own lstsq."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster, wait

import regx
from benchmarks.measure import duration, heading, medians, row, verdict

WORKER_BYTES = 600e6
NO_TRIM = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}


@contextmanager
def cluster(memory_limit):
    """Two worker processes on loopback, with one thread each."""
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)  # An earlier cluster leaves it set.
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with (
        LocalCluster(2, threads_per_worker=1, memory_limit=memory_limit, **options) as workers,
        Client(workers) as client,
    ):
        yield client


def write_parquet(folder, parts, rows, columns):
    for part in range(parts):
        generator = np.random.default_rng(part)
        X = generator.standard_normal((rows, columns))
        table = pd.DataFrame(X, columns=[f"x{j}" for j in range(columns)])
        table["y"] = X @ np.arange(columns) + 3 * generator.standard_normal(rows)
        table.to_parquet(
            Path(folder, f"part.{part}.parquet"), compression=None, use_dictionary=False
        )
    return sum(path.stat().st_size for path in Path(folder).iterdir())


def read(folder):
    return dd.read_parquet(folder, blocksize=None, split_row_groups=False)


def with_a_death(table, marker, after):
    """The worker that reads the middle partition for the time `after` exits on the spot."""
    middle, count = table.npartitions // 2, marker.with_suffix(".count")

    def read_or_die(part, partition_info):
        if partition_info["number"] == middle and not marker.exists():
            with count.open("a") as reads:
                reads.write(".")
            if count.stat().st_size >= after:
                marker.touch()
                os._exit(1)
        return part

    return table.map_partitions(read_or_die, meta=table)


def analyse(table, timed=lambda name, job: job()):
    fit = timed("fit", lambda: regx.fit("y ~ .", table))
    folds = timed("10 folds", lambda: regx.validate(fit, regx.KFold(10, order="venetian")))
    draws = timed("20 draws", lambda: regx.validate(fit, regx.PoissonBootstrap(20)))
    return [*fit.coef, folds.mse, draws.mse, draws.mse_632plus]


def run(only):
    if only in "larger than memory":
        larger_than_memory()
    if only in "lstsq":
        print()
        beside_lstsq()


def timed(name, job):
    start = time.perf_counter()
    result = job()
    row(name, duration(time.perf_counter() - start))
    return result


def larger_than_memory(parts=230, rows=100_000, columns=20):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as marks:
        size = write_parquet(folder, parts, rows, columns)
        print(
            f"{parts * rows:,} × {columns} in {size / 1e9:.2f} GB of parquet: "
            f"{size / (2 * WORKER_BYTES):.1f} times the workers' memory\n"
        )
        heading("Job", "Result")
        with cluster(WORKER_BYTES) as client:
            workers = set(client.scheduler_info()["workers"])
            expected = analyse(read(folder), timed)
            survived = workers == set(client.scheduler_info()["workers"])
            row("no worker ran out of memory", verdict(survived))
            found = analyse(with_a_death(read(folder), marker := Path(marks, "died"), after=2))
            same = marker.exists() and found == expected
            row("the same digits with a worker stopped", verdict(same))
        # Untrimmed workers need room: near their limit they pause, and may never resume.
        with dask.config.set(NO_TRIM), cluster("2GB"):
            analyse(read(folder), lambda name, job: timed(f"{name}, untrimmed in 2 GB each", job))


def beside_lstsq():
    heading("Rows × predictors", "regx.fit", "dask's lstsq", "Ratio", "Target")
    with cluster("6GB"):
        for rows, columns in ((2_000_000, 50), (5_000_000, 10)):
            generator, chunk = da.random.default_rng(0), 5_000_000 // columns
            X = generator.standard_normal((rows, columns), chunks=(chunk, columns)).persist()
            y = (X.sum(axis=1) + generator.standard_normal(rows, chunks=chunk)).persist()
            wait([X, y])

            def ours(X=X, y=y):
                return regx.fit(X, y, intercept=False).coef

            def theirs(X=X, y=y):
                return da.linalg.lstsq(X, y)[0].compute()

            np.testing.assert_allclose(ours(), theirs(), rtol=1e-10)
            own, other = medians(ours, theirs, seconds=6, most=5)
            outcome = f"2×, {verdict(other / own >= 2)}"
            row(
                f"{rows:,} × {columns}",
                duration(own),
                duration(other),
                f"{other / own:.1f}×",
                outcome,
            )
