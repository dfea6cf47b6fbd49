"""Selection by refitting every candidate model, with no code in common with regx."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from tests.oracle import data_of


class Literal:
    """`terms` holds each term's columns of X, and `needs` its lower terms."""

    def __init__(self, X, y, weights=None, terms=None, needs=None, intercept=True):
        root = np.sqrt(np.ones(len(y)) if weights is None else weights)
        self.X, self.y, self.n = X * root[:, None], y * root, len(y)
        self.constant = root[:, None][:, : int(intercept)]
        self.terms = terms or [[j] for j in range(X.shape[1])]
        self.needs = [set(lower) for lower in needs or [()] * len(self.terms)]
        self.known = {}

    @classmethod
    def of(cls, fit):
        data, first = data_of(fit), int(fit._labels.intercept)
        terms = [[j - first for j in term.columns] for term in fit._labels.terms]
        needs = [term.needs for term in fit._labels.terms]
        return cls(data[:, first:-1], data[:, -1], fit.weights, terms, needs, first)

    def fit(self, chosen):
        """RSS, rank and PRESS."""
        if (key := frozenset(chosen)) not in self.known:
            columns = [j for term in sorted(key) for j in self.terms[term]]
            design = np.column_stack([self.constant, self.X[:, columns]])
            U, s, _ = np.linalg.svd(design / (np.linalg.norm(design, axis=0) + 1e-300), False)
            U = U[:, s > 1e-11]
            e, left = self.y - U @ (U.T @ self.y), 1 - (U**2).sum(axis=1)
            press = np.sum((e / left) ** 2) if left.min() > 1e-9 else np.inf
            self.known[key] = e @ e, U.shape[1], press
        return self.known[key]

    def value(self, chosen, criterion):
        (rss, p, press), n = self.fit(chosen), self.n
        deviance = n * np.log(rss / n)
        if criterion == "cp":
            full, rank, _ = self.fit(range(len(self.terms)))
            return rss / (full / (n - rank)) + 2 * p - n
        if criterion == "aicc":
            return deviance + 2 * p + 2 * (p + 1) * (p + 2) / (n - p - 2) if n > p + 2 else np.inf
        if criterion == "r2_adj":
            return 1 - rss / (n - p) / (self.fit(())[0] / (n - self.constant.shape[1]))
        values = {"aic": deviance + 2 * p, "bic": deviance + p * np.log(n), "press": press}
        return values.get(criterion, rss)

    def loss(self, chosen, criterion):
        return self.value(chosen, criterion) * (-1 if criterion == "r2_adj" else 1)

    def p_value(self, a, b):
        (small, p, _), (large, q, _) = sorted([self.fit(a), self.fit(b)], key=lambda f: -f[1])
        return stats.f.sf((large - small) / (p - q) / (small / (self.n - p)), p - q, self.n - p)

    def walk(self, method, criterion, keep=(), most=None):
        """The models on the way, as sets of terms."""
        every, most = range(len(self.terms)), len(self.terms) if most is None else most
        path = [set(every) if method == "backward" else set(keep)]
        while (move := self._move(path[-1], method, criterion, keep, most)) is not None:
            path.append(path[-1] ^ {move})
        return path

    def _move(self, now, method, criterion, keep, most):
        rank, forced = self.fit(now)[1], len(now) > most
        drops = [t for t in sorted(now - set(keep)) if all(t not in self.needs[u] for u in now)]
        drops *= method != "forward"
        adds = [
            t
            for t in range(len(self.terms) * (method != "backward" and len(now) < most))
            if t not in now and self.needs[t] <= now and rank < self.fit(now | {t})[1] < self.n
        ]
        if idle := [t for t in drops if self.fit(now - {t})[1] == rank]:
            return idle[-1]
        if criterion == "p_value":
            p = {t: float(f"{self.p_value(now, now ^ {t}):.8g}") for t in drops + adds}
            if weak := [t for t in drops if p[t] > 0.1 or forced]:
                return max(weak, key=p.get)
            return min((t for t in adds if p[t] < 0.05), key=p.get, default=None)
        losses = {t: self.loss(now ^ {t}, criterion) for t in sorted(drops + adds)}
        if not losses or not (
            criterion is None or forced or min(losses.values()) < self.loss(now, criterion)
        ):
            return None
        least = min(losses.values())
        return next(t for t, loss in losses.items() if loss <= least + 1e-10 * abs(least))

    def subsets(self, size, keep=()):
        """Those allowed, with earlier terms first."""
        return [
            set(chosen)
            for chosen in combinations(range(len(self.terms)), size)
            if set(keep) <= set(chosen)
            and all(self.needs[t] <= set(chosen) for t in chosen)
            and self.fit(chosen)[1] < self.n
        ]


def as_sets(masks):
    return [set(np.flatnonzero(mask).tolist()) for mask in masks]


def table(rows=80, seed=0):
    """Numbers, factors, and two factors that share a level."""
    generator = np.random.default_rng(seed)
    data = pd.DataFrame(generator.standard_normal((rows, 8)), columns=list("abcdeuvw"))
    data["c"] += 0.7 * data.b
    data["f"] = generator.choice(list("pqrs"), rows)
    data["g"] = np.where(data.f == "s", "none", generator.choice(["x", "y"], rows))
    data["h"] = generator.choice(list("klmnop"), rows)
    signal = data.a + 0.5 * data.b * data.c + (data.f == "q") * (1 + 0.6 * data.a) + 0.3 * data.d
    data["y"] = signal + 0.8 * (data.f == "s") + generator.standard_normal(rows)
    return data
