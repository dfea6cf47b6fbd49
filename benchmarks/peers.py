"""Other ways to do regx's jobs, each as fast as its own manual allows.

A resampling peer takes `splits`, pairs of training and held-out rows, and gives the pooled mean
squared error. It is timed on the splits drawn here, and checked on regx's own.
"""

import numpy as np


def bootstrap_splits(n, scheme):
    generator = np.random.default_rng(0)
    for _ in range(scheme.resamples):
        train = generator.integers(n, size=n)
        unseen = np.ones(n, bool)
        unseen[train] = False
        yield train, np.flatnonzero(unseen)


def evaluation_splits(n, scheme):
    generator, held = np.random.default_rng(0), round(scheme.fraction * n)
    for _ in range(scheme.repeats):
        order = generator.permutation(n)
        yield order[held:], order[:held]


def fold_splits(n, scheme, with_training=True):
    generator = np.random.default_rng(0)
    for _ in range(scheme.repeats):
        for test in np.array_split(generator.permutation(n), scheme.k):
            yield np.delete(np.arange(n), test) if with_training else None, test


def hand_loop(X, y, splits):
    data = np.column_stack([np.ones(len(y)), X, y])
    direction, error, scored = np.ones(data.shape[1]), 0.0, 0
    for train, test in splits:
        rows = data.take(train, axis=0)
        gram = rows.T @ rows
        direction[:-1] = -np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
        residuals = (data @ direction).take(test)
        error, scored = error + residuals @ residuals, scored + len(test)
    return error / scored


def cvmatrix(X, y, splits):
    from cvmatrix.cvmatrix import CVMatrix

    design = np.column_stack([np.ones(len(y)), X])
    matrices = CVMatrix(center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)
    matrices.fit(design, y)
    error, scored = 0.0, 0
    for _, test in splits:
        (xtx, xty), _ = matrices.training_XTX_XTY(test)
        residuals = y.take(test) - design.take(test, axis=0) @ np.linalg.solve(xtx, xty[:, 0])
        error, scored = error + residuals @ residuals, scored + len(test)
    return error / scored


def scikit_learn(X, y, splits):
    from sklearn import config_context
    from sklearn.linear_model import LinearRegression

    error, scored = 0.0, 0
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for train, test in splits:
            model = LinearRegression(copy_X=False).fit(X.take(train, axis=0), y.take(train))
            residuals = y.take(test) - model.predict(X.take(test, axis=0))
            error, scored = error + residuals @ residuals, scored + len(test)
    return error / scored


def statsmodels(X, y, deleted):
    """Leverage, r and Cook; and if `deleted`, t and DFFITS, for which it refits n times."""
    from statsmodels.api import OLS

    design = np.column_stack([np.ones(len(y)), X])
    rows = OLS(y, design, hasconst=True).fit().get_influence()
    found = [rows.hat_matrix_diag, rows.resid_studentized_internal, rows.cooks_distance[0]]
    return found + ([rows.resid_studentized_external, rows.dffits[0]] if deleted else [])


def jax_bootstrap(resamples, batch, weighted=False):
    """The hand loop under jit and vmap: a function of X, y and a key, or the drawn rows."""
    import jax
    import jax.numpy as jnp

    def run(X, y, source):
        n = len(y)
        data = jnp.column_stack([jnp.ones(n), X, y])

        def one(draw):
            train = draw if draw.ndim else jax.random.randint(draw, (n,), 0, n, jnp.int32)
            counts = jnp.zeros(n, jnp.int32).at[train].add(1)
            rows = data if weighted else data[train]
            gram = (rows * counts[:, None] if weighted else rows).T @ rows
            coef = jax.scipy.linalg.solve(gram[:-1, :-1], gram[:-1, -1], assume_a="pos")
            residuals = jnp.where(counts == 0, y - data[:, :-1] @ coef, 0)
            return residuals @ residuals, jnp.sum(counts == 0)

        draws = source if source.ndim else jax.random.split(source, resamples)
        error, scored = jax.lax.map(one, draws, batch_size=batch)
        return error.sum() / scored.sum()

    return jax.jit(run)


def splits_of(counts):
    """regx's resamples, as a peer takes them."""
    return [(np.repeat(np.arange(len(row)), row), np.flatnonzero(row == 0)) for row in counts]
