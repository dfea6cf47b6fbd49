"""Resamples that the user gives, as counts or as a scikit-learn splitter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.choice import move, to_host
from regx._backend.options import within_memory
from regx._model.inputs import as_array, is_count
from regx._resampling.schemes import Scheme
from regx._resampling.splitter import CrossValidator

# For each split and row: a count and a flag, in a list, then stacked, then on the device.
_SPLIT_BYTES = 6


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Splits(Scheme):
    """Resamples that you have made yourself.

    Parameters
    ----------
    counts : array of shape (resamples, n)
        How often each row is in each training set.
    scored : array of shape (resamples, n), optional
        A mask of the rows to predict. By default they are those with a count of 0.
    groups : array of shape (n,) or str, optional
        A label for each input row, or their column's name. Rows with one label move together.
        Both arrays then have a column for each group, in order of first appearance.

    Attributes
    ----------
    given : array of shape (resamples, n)
        The `counts` that were given.

    Examples
    --------
    Train on the past, and predict only the next row:

    >>> fit = regx.fit([1, 2, 3, 4], [1, 2, 4, 6])
    >>> past = regx.Splits([[1, 1, 0, 0], [1, 1, 1, 0]], [[0, 0, 1, 0], [0, 0, 0, 1]])
    >>> regx.validate(fit, past).predicted_by_row.round(2)
    array([ nan,  nan, 3.  , 5.33])
    """

    given: Array
    scored: Array | None

    def __init__(self, counts: Any, scored: Any = None, *, groups: Any = None) -> None:
        counts = _matrix("counts", counts)
        if scored is not None:
            scored = _matrix("scored", scored)
            if scored.shape != counts.shape:
                raise ValueError(
                    f"scored has shape {tuple(scored.shape)}; it must be a mask of the same shape "
                    f"as counts, {tuple(counts.shape)}"
                )
        for name, value in (("given", counts), ("scored", scored), ("groups", groups)):
            object.__setattr__(self, name, value)

    def _fixed_total(self) -> int:
        return int(self.given.shape[0])

    def total(self, units: int, noun: str) -> int:
        if self.given.shape[1] != units:
            raise ValueError(
                f"counts has {self.given.shape[1]:,} columns, but there are {units:,} {noun}"
            )
        return self._fixed_total()

    def _arrays(self) -> dict[str, Array]:
        return {"counts": self.given}

    def _given_counts(self, ops: Ops) -> tuple[Array, Array | None]:
        small = isinstance(self.given, np.ndarray) and self.given.dtype in (np.bool_, np.int8)
        counts = move(ops, self.given, ops.xp.int8 if small else None)
        if not ops.is_traced():
            if not bool(ops.xp.all(is_count(ops.xp, counts))):
                host = to_host(self.given)
                split, row = np.argwhere(~is_count(np, host))[0]
                raise ValueError(
                    f"counts has {host[split, row]} at resample {split}, row {row}; "
                    "counts must be whole numbers and not negative"
                )
            numbers = self.scored is not None and "bool" not in str(self.scored.dtype)
            if numbers and not np.isin(to_host(self.scored), (0, 1)).all():
                raise ValueError(
                    "scored must be a mask of True and False, not a list of row positions"
                )
        return counts, None if self.scored is None else move(ops, self.scored, ops.xp.bool)

    def __repr__(self) -> str:
        return f"Splits({self.given.shape[0]} resamples)"


def from_splitter(splitter: CrossValidator, response: Array, groups: Any) -> Splits:
    """The splits of anything with scikit-learn's `split`. Its test rows are the ones scored."""
    ops, rows = ops_of(response), response.shape[0]
    arguments = np.empty((rows, 1)), None if ops.is_traced() else ops.to_host(response), groups
    if hasattr(splitter, "get_n_splits"):
        total = splitter.get_n_splits(*arguments)
        within_memory(
            f"{total:,} splits of {rows:,} rows", _SPLIT_BYTES * total * rows, ops.memory()
        )
    counts, scored = [], []
    for train, test in splitter.split(*arguments):
        count = np.bincount(np.arange(rows)[train], minlength=rows)
        counts.append(count.astype(np.int8 if count.max() <= np.iinfo(np.int8).max else np.int32))
        scored.append(np.zeros(rows, bool))
        scored[-1][test] = True
    if not counts:
        raise ValueError(f"{splitter!r} gave no splits")
    return Splits(np.stack(counts), np.stack(scored))


def _matrix(name: str, value: Any) -> Array:
    array = as_array(name, value)
    array = array[None, :] if array.ndim == 1 else array
    if array.ndim != 2 or 0 in array.shape:
        raise ValueError(f"{name} has shape {tuple(array.shape)}; it must be (resamples, rows)")
    return array
