"""A scheme's resamples as row positions, which is how scikit-learn takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from regx._backend import Array, Ops, Seed, ops_for
from regx._model.labels import require_same_rows
from regx._pickling import stored
from regx._resampling.groups import one_grouping
from regx._resampling.plan import Draws, Plan, Plannable, bind, draw, to_score


class CrossValidator(Protocol):
    """What regx needs of one of scikit-learn's splitters."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]:
        """Each split's training rows and test rows."""


@stored
@dataclass(frozen=True)
class Splitter:
    """A scheme and a seed, for scikit-learn's `cv=`. Make one with `scheme.splitter(seed)`."""

    scheme: Plannable
    seed: Seed

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Each resample's training rows, repeated as often as drawn, and its rows to score."""
        ops, plan, draws = self._bound(X, groups)
        size, rows = max(ops.batch_cells // plan.rows, 1), np.arange(plan.rows)
        for start in range(0, plan.total, size):
            drawn = draw(ops, plan, draws, ops.arange(min(size, plan.total - start)) + start)
            for counts, scored in zip(drawn[0], to_score(ops, *drawn), strict=True):
                yield np.repeat(rows, counts.astype(np.intp)), rows[scored]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is not None:
            return self._bound(X, groups)[1].total
        if (total := self.scheme._fixed_total()) is None:
            raise ValueError(f"the number of splits of {self.scheme} depends on X: pass it")
        return total

    def _bound(self, X: Any, groups: Any) -> tuple[Ops, Plan, Draws]:
        ops, groups = ops_for({}, "numpy", "float64"), one_grouping(self.scheme.groups, groups)
        if isinstance(groups, str) and groups in getattr(X, "columns", ()):
            groups = X[groups]
        if hasattr(X, "iloc"):
            require_same_rows("groups", groups, X.index)
        rows = X.shape[0] if hasattr(X, "shape") else len(X)  # A sparse matrix has no length.
        return ops, *bind(ops, self.scheme, rows, self.seed, groups)
