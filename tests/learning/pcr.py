"""Principal-component regression as a learner, from public names alone."""

from dataclasses import dataclass

import regx


@dataclass(frozen=True)
class PCR:
    most: int
    name = "PCR"

    def fit(self, sets, given):
        xp, root = sets.xp, sets.root()
        X, y = root.vectors[:, :-1, :], root.vectors[:, -1:, :]
        loadings, lengths, scores = xp.linalg.svd(X, full_matrices=False)
        k = min(self.most, lengths.shape[1])
        lengths = xp.where(lengths > 1e-5, lengths, xp.inf)  # Past the rank, add nothing.
        along = (y @ scores[:, :k, :].mT) / lengths[:, None, :k]
        steps = (along * loadings[:, :, :k]).mT
        coef = xp.cumulative_sum(steps, axis=1, include_initial=True)
        return regx.Fitted(path=regx.ModelPath("components", range(k + 1), sets.linear(coef)))
