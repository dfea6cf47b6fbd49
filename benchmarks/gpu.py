"""regx beside hand-written cupy and jax on one GPU, in float64. The data start on the card.

Each peer is written in several ways. All are checked against regx, and the fastest is reported.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import regx
from benchmarks import peers
from benchmarks.measure import duration, heading, problem, row, verdict


@dataclass(frozen=True)
class Sizes:
    influence_rows: int = 10_000_000
    bootstrap_rows: int = 100_000
    columns: int = 50
    resamples: int = 10_000
    batches: tuple[int, ...] = (25, 100)  # of a peer's resamples
    square: int = 8192  # the matrices that measure the card
    seconds: float = 1.0  # spent on repeating one job


@dataclass
class Card:
    """One library's way to run a function of arrays to its end, and to weigh it."""

    name: str
    xp: object
    prepare: Callable  # (function, *arrays) to a job that waits for its result
    peak_bytes: Callable  # of such a job
    to_host: Callable


def run(only):
    found = regx.backends()
    for name in ("cupy", "jax"):
        if not found[name].startswith("ready") or found[name].endswith("on cpu"):
            raise SystemExit(f"the gpu benchmarks need {name} on a GPU: {found[name]}")
        print(name, found[name])
    import jax

    jax.config.update("jax_enable_x64", True)
    compare(only, Sizes())


def compare(only, sizes):
    jobs = [
        (f"bootstrap, {sizes.resamples:,}", sizes.bootstrap_rows, bootstrap, 0.25),
        ("fit and influence", sizes.influence_rows, influence, 0.1),
    ]
    print()
    heading(
        *("Job", "Rows × predictors", "regx", "Target", "Ceiling", "Peak MB"),
        *("Best peer", "Its time", "Ratio", "Target"),
    )
    notes = []
    # cupy goes first, because it can give its memory back.
    for card in (cupy_card(), jax_card()):
        wanted = [job for job in jobs if only in f"{job[0]} on {card.name}"]
        if not wanted:
            continue
        flops, bandwidth = ceilings(card, sizes)
        notes.append(
            f"{card.name} multiplies matrices at {flops / 1e12:.3g} TFLOP/s "
            f"and streams {bandwidth / 1e9:,.0f} GB/s."
        )
        for name, n, prepare, target in wanted:
            X, y = map(card.xp.asarray, problem(n, sizes.columns))
            ours, theirs, least_flops, least_bytes = prepare(card, X, y, sizes)
            own = median_time(ours, sizes)
            times = {peer: median_time(job, sizes) for peer, job in theirs.items()}
            best = min(times, key=times.get)
            row(
                f"{name} on {card.name}",
                f"{n:,} × {sizes.columns}",
                duration(own),
                f"{duration(target)}, {verdict(own <= target)}",
                duration(max(least_flops / flops, least_bytes / bandwidth)),
                f"{card.peak_bytes(ours) / 1e6:,.0f}",
                best,
                duration(times[best]),
                f"{times[best] / own:,.1f}×",
                f"2×, {verdict(times[best] >= 2 * own)}",
            )
            del X, y, ours, theirs
        if card.name == "cupy":
            card.xp.get_default_memory_pool().free_all_blocks()
    print("", *notes, "A ceiling is the job's least work at those rates.", sep="\n")


def median_time(job, sizes):
    job()  # It compiles, and fills the memory pool.
    times = []
    while not times or (sum(times) < sizes.seconds and len(times) < 15):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cupy_card():
    import cupy

    def prepare(function, *arrays):
        def job():
            result = function(*arrays)
            cupy.cuda.Device().synchronize()
            return result

        return job

    def peak_bytes(job):
        pool = cupy.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        job()
        return pool.total_bytes() - before  # The pool keeps all that it ever took.

    return Card("cupy", cupy, prepare, peak_bytes, cupy.asnumpy)


def jax_card():
    import jax

    def prepare(function, *arrays):
        compiled = jax.jit(function).lower(*arrays).compile()

        def job():
            return jax.block_until_ready(compiled(*arrays))

        job.memory = compiled.memory_analysis()
        return job

    def peak_bytes(job):
        return job.memory.temp_size_in_bytes + job.memory.output_size_in_bytes

    return Card("jax", jax.numpy, prepare, peak_bytes, np.asarray)


def ceilings(card, sizes):
    """The card's flops and bytes a second."""
    square, long = card.xp.ones((sizes.square, sizes.square)), card.xp.ones(4 * sizes.square**2)
    product = median_time(card.prepare(lambda a: a @ a, square), sizes)
    stream = median_time(card.prepare(lambda a: a + 1, long), sizes)
    return 2 * sizes.square**3 / product, 2 * long.nbytes / stream


def bootstrap(card, X, y, sizes):
    """regx's job, the peers' jobs, and the least flops and bytes that the work takes."""
    n, width = len(y), X.shape[1] + 2

    def ours(X, y, seed=0, resamples=sizes.resamples):
        scheme = regx.Bootstrap(resamples)
        return regx.validate(regx.fit(X, y), scheme, seed=seed, progress=False).mse

    if card.name == "jax":
        import jax

        make, seed = peers.jax_bootstrap, jax.random.key(0)
    else:
        make, seed = partial(cupy_bootstrap, card.xp), None
    variants = {
        f"{'weighted' if weighted else 'gathered'} rows, {batch} at a time": make(
            sizes.resamples, batch, weighted
        )
        for weighted in (False, True)
        for batch in sizes.batches
    }

    few = 4
    splits = peers.splits_of(regx.Bootstrap(few).counts(n, 0))
    draws = card.xp.asarray(np.stack([train for train, _ in splits]))
    expected = float(ours(X, y, resamples=few))
    for name, peer in variants.items():
        np.testing.assert_allclose(float(peer(X, y, draws)), expected, rtol=1e-9, err_msg=name)

    theirs = {name: card.prepare(peer, X, y, seed) for name, peer in variants.items()}
    job = card.prepare(ours, X, y, 0 if seed is None else seed)
    # One triangle of each Gram matrix, and each count written and read.
    return job, theirs, sizes.resamples * n * width * (width + 1), 16 * sizes.resamples * n


def cupy_bootstrap(cupy, resamples, batch, weighted):
    """The hand loop, a batch at a time: a function of X, y and the drawn rows or None."""

    def run(X, y, draws):
        n, total = len(y), resamples if draws is None else len(draws)
        data = cupy.column_stack([cupy.ones(n), X, y])
        across, one = cupy.ascontiguousarray(data.T), cupy.ones(())
        error = scored = 0
        for start in range(0, total, batch):
            size = min(batch, total - start)
            if draws is None:
                train = (cupy.random.random((size, n)) * n).astype(cupy.int32)  # randint waits.
            else:
                train = draws[start : start + size]
            counts = cupy.zeros((size, n))
            cupy.add.at(counts, (cupy.arange(size)[:, None], train), one)
            if weighted:  # One wide product, which is far faster than a stack of thin ones.
                scaled = (across * counts[:, None, :]).reshape(-1, n)
                gram = (scaled @ data).reshape(size, len(across), len(across))
            else:
                rows = cupy.take(data, train, axis=0)
                gram = rows.mT @ rows
            coef = cupy.linalg.solve(gram[:, :-1, :-1], gram[:, :-1, -1:])[:, :, 0]
            unseen = counts == 0
            residuals = ((y - coef @ across[:-1]) * unseen).ravel()
            error, scored = error + residuals @ residuals, scored + unseen.sum()
        return error / scored

    return run


def influence(card, X, y, sizes):
    xp, (n, columns) = card.xp, X.shape

    def ours(X, y):
        rows = regx.influence(regx.fit(X, y))
        return rows.leverage, rows.standardized, rows.studentized, rows.cooks_distance, rows.dffits

    row_dots = {
        "a sum": lambda a, b: (a * b).sum(axis=1),
        "a product": lambda a, b: (a * b) @ xp.ones(a.shape[1]),
    }
    if card.name == "cupy":
        kernel = xp.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "row_dot")
        row_dots["a kernel"] = partial(kernel, axis=1)
    theirs = {
        f"normal equations, leverage by {name}": card.prepare(partial(by_hand, xp, dot), X, y)
        for name, dot in row_dots.items()
    }
    job, step = card.prepare(ours, X, y), max(n // 10_000, 1)
    expected = [card.to_host(measure[::step]) for measure in job()]
    for name, peer in theirs.items():
        found = [card.to_host(measure[::step]) for measure in peer()]
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=name)
    # The Gram matrix and the leverage each take a triangular product and a pass over the data.
    return job, theirs, 2 * n * (columns + 1) ** 2, 2 * X.nbytes


def by_hand(xp, row_dot, X, y):
    """Leverage, r, t, Cook's distance and DFFITS, with no check on rank or rounding."""
    design = xp.column_stack([xp.ones(len(y)), X])
    n, p = design.shape
    inverse = xp.linalg.solve(design.T @ design, xp.eye(p))
    e = y - design @ (inverse @ (y @ design))
    h = row_dot(design @ inverse, design)
    r = e / xp.sqrt(e @ e / (n - p) * (1 - h))
    t = r * xp.sqrt((n - p - 1) / (n - p - r * r))
    odds = h / (1 - h)
    return h, r, t, r * r * odds / p, t * xp.sqrt(odds)
