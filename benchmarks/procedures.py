"""Selection, Box-Cox, ridge and honest validation beside their peers, on the CPU in float64."""

import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import regx
from benchmarks import in_r
from benchmarks.measure import duration, heading, medians, problem, row, verdict
from benchmarks.speed import on_one_thread


def half_active(rows, columns, correlation=0.0, noise=3.0, seed=0):
    """A random half of the columns have a coefficient of 1. Neighbours may be correlated."""
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    coef = np.zeros(columns)
    coef[generator.permutation(columns)[: columns // 2]] = 1
    return X, X @ coef + noise * generator.standard_normal(rows)


def run(only):
    heading("Job", "Rows × predictors", "regx", "Peer", "Its time", "Ratio", "Target")
    for name, shape, prepare, target in JOBS:
        size = f"{shape[0]:,} × {shape[1]}"
        if only not in f"{name} {size}":
            continue
        own, peer, theirs = prepare(*shape)
        if theirs is None:
            row(name, size, duration(own) if own else "", peer, "not available", "", "")
        else:
            outcome = f"{target}×, {verdict(theirs / own >= target)}" if target else "none"
            row(name, size, duration(own), peer, duration(theirs), f"{theirs / own:,.1f}×", outcome)
    if only in "growth":
        print()
        growth()


def growth():
    """How the exhaustive search slows with more terms."""

    def seconds(fit):
        found = []
        job = partial(regx.select, fit, "exhaustive", progress=False)
        (taken,) = medians(lambda: found.append(job().proven), seconds=1, most=3)
        return duration(taken) if all(found) else "not proven in 60 s"

    def with_factors(count):
        X, y = half_active(1000, count)
        table = {f"f{j}": np.digitize(x, [-0.4, 0.4]).astype(str) for j, x in enumerate(X.T)}
        return regx.fit("y ~ " + " + ".join(f"C({name})" for name in table), table | {"y": y})

    heading("Terms of 1,000 rows", "How many", "Times")
    for name, counts, make in (
        ("independent columns", (40, 50, 60), lambda k: regx.fit(*half_active(1000, k))),
        ("correlated 0.8", (40, 50, 60), lambda k: regx.fit(*half_active(1000, k, 0.8))),
        ("factors of 3 levels", (15, 20, 25), with_factors),
    ):
        row(name, ", ".join(map(str, counts)), ", ".join(seconds(make(k)) for k in counts))


def beside_r(ours, peer, package, X, y, code, tolerance=1e-8, **matrices):
    """R's `code` gives what `ours` gives, and is timed inside R."""
    found = in_r.timed(package, code, X=X, y=y, **matrices)
    if found is not None:
        np.testing.assert_allclose(ours(), found[1], rtol=tolerance)
    return medians(ours)[0], peer, found and found[0]


def forward(rows, columns, with_q2=False):
    X, y = half_active(rows, columns)

    def ours():
        path = regx.select(regx.fit(X, y), "forward", criterion=None).path
        return (path.rss, with_q2 and path.q2)[0]

    code = 'regsubsets(X, y, method = "forward", nvmax = ncol(X))$ress'
    return beside_r(ours, "leaps", "leaps", X, y, code)


def stepwise(rows, columns):
    X, y = half_active(rows, columns)
    code = """{
        d <- data.frame(X, y)
        extractAIC(step(lm(y ~ 1, d), reformulate(colnames(X)), trace = 0))[2]
    }"""
    return beside_r(lambda: regx.select(regx.fit(X, y)).score, "R step", "stats", X, y, code)


def exhaustive(rows, columns, **design):
    X, y = half_active(rows, columns, **design)

    def ours():
        return regx.select(regx.fit(X, y), "exhaustive", progress=False).rss_by_size

    return beside_r(ours, "leaps", "leaps", X, y, "regsubsets(X, y, nvmax = ncol(X))$ress")


def forward_in_draws(rows, columns):
    (X, y), scheme = half_active(rows, columns), regx.Bootstrap(1000)

    def ours():
        best = regx.select(regx.fit(X, y), "forward")
        return regx.validate(best, scheme, progress=False).mse

    code = """{
        n <- nrow(X)
        errors <- 0
        for (b in seq_len(nrow(counts))) {
            drawn <- rep.int(seq_len(n), counts[b, ])
            held <- counts[b, ] == 0
            path <- regsubsets(X[drawn, ], y[drawn], method = "forward", nvmax = ncol(X))
            aic <- n * log(path$ress) + 2 * seq_along(path$ress)
            coefs <- coef(path, which(c(diff(aic), 0) >= 0)[1] - 1)
            fitted <- coefs[1] + X[held, names(coefs)[-1]] %*% coefs[-1]
            errors <- errors + sum((y[held] - fitted)^2)
        }
        errors / sum(counts == 0)
    }"""
    return beside_r(ours, "loop over leaps", "leaps", X, y, code, counts=scheme.counts(rows))


def boxcox(rows, columns):
    X, y = problem(rows, columns)
    y = np.exp(y / y.std())

    def ours():
        found = regx.boxcox(regx.fit(X, y), points=100)
        return found.loglik - found.loglik[0]

    # MASS uses a series where |λ| < 0.02, and this grid has no such point.
    code = """{
        found <- boxcox(lm(y ~ X, y = TRUE), seq(-2, 2, length = 100), plotit = FALSE)$y
        found - found[1]
    }"""
    return beside_r(ours, "MASS::boxcox", "MASS", X, y, code, 1e-6)


def bootstrap_coef(rows, columns):
    X, y = problem(rows, columns)

    def ours():
        found = regx.bootstrap_coef(regx.fit(X, y), 2000, progress=False)
        found.conf_int()
        return found.stderr

    code = """{
        d <<- data.frame(X, y)
        apply(Boot(lm(y ~ ., d), R = 2000)$t, 2, sd)
    }"""
    return beside_r(ours, "car::Boot", "car", X, y, code, 0.1)  # Its draws are its own.


def ridge(rows, columns):
    (X, y), penalties = half_active(rows, columns), np.logspace(-2, 4, 100)

    def ours():
        return regx.ridge(regx.fit(X, y), penalties).penalty

    if not find_spec("sklearn"):
        return medians(ours)[0], "RidgeCV", None
    from sklearn.linear_model import RidgeCV

    def theirs():
        return RidgeCV(penalties).fit(X / X.std(axis=0), y).alpha_

    assert ours() == theirs()
    own, *others = medians(ours, theirs, partial(on_one_thread, theirs))
    return own, "RidgeCV", min(others)


def beside_own_loop(ours, loop):
    np.testing.assert_allclose(ours(), loop(), rtol=1e-8)
    own, *others = medians(ours, loop, partial(on_one_thread, loop))
    return own, "loop over regx", min(others)


def stepwise_in_draws(rows, columns):
    (X, y), scheme = half_active(rows, columns), regx.Bootstrap(1000)
    counts = scheme.counts(rows)

    def loop():
        errors = 0
        for row_counts in counts:
            drawn, held = np.repeat(np.arange(rows), row_counts), row_counts == 0
            best = regx.select(regx.fit(X[drawn], y[drawn]))
            errors += np.sum((y[held] - best.predict(X[held])) ** 2)
        return errors / np.sum(counts == 0)

    def ours():
        return regx.validate(regx.select(regx.fit(X, y)), scheme, progress=False).mse

    return beside_own_loop(ours, loop)


def scramble(rows, columns):
    path = Path(os.environ.get("REGX_REFERENCE_DATA", ""), "real", "gasoline_nir.csv")
    if not path.exists():
        return None, "REGX_REFERENCE_DATA", None
    data = regx.read(path)
    X, y = data.drop(columns="octane").to_numpy(), data.octane.to_numpy()
    assert X.shape == (rows, columns)

    def chosen(y):
        return regx.select(regx.fit(X, y), "forward", criterion=None, max_terms=5)

    orders = regx.scramble(regx.fit(X, y), progress=False).orders()
    return beside_own_loop(
        lambda: regx.scramble(chosen(y), progress=False).q2,
        lambda: [chosen(y[order]).fit.q2 for order in orders],
    )


JOBS = [
    ("forward, whole path", (5000, 100), forward, 2),
    ("the same, with Q² at every step", (5000, 100), partial(forward, with_q2=True), None),
    ("stepwise by AIC", (5000, 100), stepwise, 500),
    *(
        (
            f"exhaustive, {name}, noise {noise}",
            (1000, 40),
            partial(exhaustive, correlation=correlation, noise=noise, seed=seed),
            target,
        )
        for name, correlation, target in (("independent", 0, 50), ("correlated 0.8", 0.8, 12))
        for seed, noise in enumerate((1, 3, 5), 10)
    ),
    ("Box-Cox, 100 powers", (100_000, 20), boxcox, 15),
    ("ridge, 100 penalties", (20_000, 100), ridge, 2),
    ("bootstrap_coef, 2,000", (1000, 10), bootstrap_coef, 20),
    ("forward inside 1,000 draws", (500, 30), forward_in_draws, 20),
    ("stepwise inside 1,000 draws", (500, 30), stepwise_in_draws, 10),
    ("1,000 scramblings of forward to 5", (60, 401), scramble, 10),
]
