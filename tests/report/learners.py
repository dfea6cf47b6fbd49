"""Learners written from regx's public names alone, and data for them."""

from dataclasses import dataclass

import numpy as np

import regx


@dataclass(frozen=True)
class PCR:
    """Principal-component regression, with 1 to `most` components."""

    most: int = 4

    def fit(self, sets, given):
        xp, root = sets.xp, sets.root()
        X, y = root.vectors[:, :-1, :], root.vectors[:, -1:, :]
        U, s, Vt = xp.linalg.svd(X, full_matrices=False)
        U, s, Vt = U[:, :, : self.most], s[:, : self.most], Vt[:, : self.most, :]
        reached = s > 1e-8 * s[:, :1]
        along = xp.where(reached, (Vt @ y.mT)[:, :, 0] / xp.where(reached, s, 1.0), 0.0)
        coef = xp.cumulative_sum(U.mT * along[:, :, None], axis=1)
        counts = range(1, s.shape[1] + 1)
        return regx.Fitted(path=regx.ModelPath("components", counts, sets.linear(coef), reached))


@dataclass(frozen=True)
class Screened:
    """Keeps the columns that correlate with the response. It has every kind of `Choice`, and a path
    that it does not tune along."""

    def fit(self, sets, given):
        xp, root = sets.xp, sets.root()
        r = (root.vectors[:, :-1, :] @ root.vectors[:, -1:, :].mT)[:, :, 0]
        cuts = sets.asarray([0.1, 0.3, 0.5])
        coef = xp.where(abs(r)[:, None, :] > cuts[:, None], r[:, None, :], 0.0)
        choices = {
            "kept": abs(r) > 0.3,
            "strongest": regx.Choice(xp.max(abs(r), axis=1), label="largest r"),
            "rising": r[:, 0] > 0,
        }
        path = regx.ModelPath("cut", cuts, sets.linear(coef), larger_is_simpler=True)
        return regx.Fitted(sets.linear(coef[:, 1, :]), choices=choices, path=path)


def two_factors(rows, columns, seed=0):
    """Collinear columns, and a positive response that their two factors explain."""
    draw = np.random.default_rng(seed).normal
    factors = draw(size=(rows, 2))
    X = factors @ draw(size=(2, columns)) + 0.1 * draw(size=(rows, columns))
    return X, 20 + factors @ [2.0, -1.5] + 0.3 * draw(size=rows)
