"""regx beside its peers on the CPU, in float64. Every time starts from raw arrays."""

from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

import regx
from benchmarks import peers
from benchmarks.measure import duration, heading, medians, peak_bytes, problem, row, verdict

PEERS = {
    "hand loop": (peers.hand_loop, "numpy"),
    "cvmatrix": (peers.cvmatrix, "cvmatrix"),
    "scikit-learn": (peers.scikit_learn, "sklearn"),
}
RESAMPLING = [
    (
        "10-fold, 10 repeats",
        100_000,
        50,
        regx.KFold(10, repeats=10),
        {"cvmatrix": 2, "scikit-learn": 50},
    ),
    ("10-fold, 100 repeats", 500, 10, regx.KFold(10, repeats=100), {"cvmatrix": 2.5}),
    (
        "RES, 30%, 2,000 repeats",
        10_000,
        20,
        regx.EvaluationSet(0.3, repeats=2000),
        {"hand loop": 2},
    ),
    ("bootstrap, 10,000", 442, 10, regx.Bootstrap(10_000), {"hand loop": 3, "scikit-learn": 50}),
    ("bootstrap, 2,000", 10_000, 20, regx.Bootstrap(2000), {"hand loop": 2, "scikit-learn": 20}),
    ("bootstrap, 256", 20_000, 100, regx.Bootstrap(256), {"hand loop": 4}),
]


def run(only):
    heading("Job", "Rows × predictors", "regx", "Peak MB", "Peer", "Its time", "Ratio", "Target")
    table = [
        ("fit and influence", 1_000_000, 50, partial(influence, deleted=False, target=8)),
        ("fit and influence, with t", 2000, 10, partial(influence, deleted=True, target=500)),
        *(
            (name, n, p, partial(resampling, scheme=s, targets=t))
            for name, n, p, s, t in RESAMPLING
        ),
        ("bootstrap on jax, 500", 10_000, 20, on_jax),
    ]
    for name, n, p, prepare in table:
        shape = f"{n:,} × {p}"
        if only not in f"{name} {shape}":
            continue
        ours, theirs = prepare(*problem(n, p))
        if not theirs:
            row(name, shape, "", "", "not installed", "", "", "")
            continue
        jobs = [job for _, job, _ in theirs]
        if "jax" not in name and find_spec("threadpoolctl"):
            # Small products are often faster on one thread. A peer gets its better time.
            jobs += [partial(on_one_thread, job) for job in jobs]
        own, *times = medians(ours, *jobs)
        others = [min(times[i :: len(theirs)]) for i in range(len(theirs))]
        peak = "" if "jax" in name else f"{peak_bytes(ours) / 1e6:,.0f}"
        for (peer, _, target), time in zip(theirs, others, strict=True):
            outcome = f"{target}×, {verdict(time / own >= target)}"
            row(
                name,
                shape,
                duration(own),
                peak,
                peer,
                duration(time),
                f"{time / own:,.1f}×",
                outcome,
            )


def on_one_thread(job):
    with _thread_pools().limit(limits=1):
        return job()


@cache
def _thread_pools():
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def influence(X, y, deleted, target):
    def ours():
        rows = regx.influence(regx.fit(X, y))
        return rows.leverage, rows.standardized, rows.cooks_distance, rows.studentized, rows.dffits

    if not find_spec("statsmodels"):
        return ours, []
    theirs = partial(peers.statsmodels, X, y, deleted)
    for expected, found in zip(theirs(), ours(), strict=False):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)
    return ours, [("statsmodels", theirs, target)]


def resampling(X, y, scheme, targets):
    def ours(scheme=scheme):
        return regx.validate(regx.fit(X, y), scheme, progress=False).mse

    def timed(peer):
        if isinstance(scheme, regx.KFold):
            return peer(X, y, peers.fold_splits(len(y), scheme, peer is not peers.cvmatrix))
        draw = peers.bootstrap_splits if is_bootstrap else peers.evaluation_splits
        return peer(X, y, draw(len(y), scheme))

    is_bootstrap = isinstance(scheme, regx.Bootstrap)
    few = {"resamples": 32} if is_bootstrap else {"repeats": 1 if hasattr(scheme, "k") else 32}
    short, theirs = replace(scheme, **few), []
    for name, target in targets.items():
        peer, package = PEERS[name]
        if find_spec(package):
            expected = peer(X, y, peers.splits_of(short.counts(len(y), 0)))
            np.testing.assert_allclose(ours(short), expected, rtol=1e-9)
            theirs.append((name, partial(timed, peer), target))
    return ours, theirs


def on_jax(X, y):
    if not find_spec("jax"):
        return None, []
    import jax

    jax.config.update("jax_enable_x64", True)
    X, y, key, scheme = (
        jax.numpy.asarray(X),
        jax.numpy.asarray(y),
        jax.random.key(0),
        regx.Bootstrap(500),
    )
    ours = jax.jit(lambda X, y, key: regx.validate(regx.fit(X, y), scheme, seed=key).mse)

    def finished(function):
        return lambda: function(X, y, key).block_until_ready()

    # The peer gets the best of several ways to write it.
    variants = [peers.jax_bootstrap(500, b, w) for b in (4, 20, 500) for w in (False, True)]
    times = medians(*map(finished, variants), seconds=1, most=2)
    best = variants[int(np.argmin(times))]
    draws = np.stack([train for train, _ in peers.splits_of(scheme.counts(len(y), 0))])
    np.testing.assert_allclose(ours(X, y, key), best(X, y, draws), rtol=1e-9)
    return finished(ours), [("hand loop, jit and vmap", finished(best), 2)]
