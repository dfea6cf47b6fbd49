"""Ten times the rows, or the resamples, should take at most twelve times as long."""

from importlib.util import find_spec

import regx
from benchmarks.measure import duration, heading, medians, problem, row, verdict


def run(only):
    heading("Backend", "Job", "Rows", "Resamples", "Time", "Ten times the rows", "the resamples")
    found = regx.backends()
    backends = [name for name in found if found[name].startswith("ready")]
    for backend in backends + ["dask"] * bool(find_spec("dask")):
        for name, rows, resamples, call in JOBS:
            if only not in f"{backend} {name}":
                continue
            sizes = [(rows, resamples), (10 * rows, resamples)] + [(rows, 10 * resamples)] * bool(
                resamples
            )
            jobs = [job(backend, call, *size) for size in sizes]
            for warm in jobs:  # Compiles.
                warm()
            base, *larger = medians(*jobs, seconds=2, most=5)
            growth = [f"{time / base:.1f}×, {verdict(time <= 12 * base)}" for time in larger]
            row(backend, name, f"{rows:,}", resamples or "", duration(base), *(*growth, "")[:2])


def job(backend, call, rows, resamples):
    X, y = problem(rows, 20)
    if backend == "dask":
        import dask.array as da

        X, backend = da.from_array(X, (50_000, 20), name=False), None
    return lambda: float(call(regx.fit(X, y, backend=backend), resamples))


JOBS = [
    ("fit and Q²", 300_000, 0, lambda fit, _: fit.q2),
    (
        "Poisson bootstrap",
        50_000,
        100,
        lambda fit, draws: regx.validate(fit, regx.PoissonBootstrap(draws), progress=False).mse,
    ),
    (
        "stepwise in it",
        50_000,
        50,
        lambda fit, draws: (
            regx.validate(regx.select(fit), regx.PoissonBootstrap(draws), progress=False).mse
        ),
    ),
]
