"""A fit as the argument of a kernel, from which the kernel makes its training sets."""

from functools import singledispatch
from typing import Protocol

from regx._backend import Array, Ops, Tree, static
from regx._learning.dataset import Dataset
from regx._learning.in_memory import MemorySets
from regx._learning.sets import Sets
from regx._linalg.factor import Factor
from regx._model.fit import Fit


class Data(Protocol):
    def sets(self, ops: Ops) -> Sets:
        """All the fit's rows, as a batch of one."""


class MemoryData(Tree):
    factor: Factor
    counts: Array | None
    has_constant: Array
    intercept: bool = static()

    @classmethod
    def of(cls, fit: Fit) -> "MemoryData":
        return cls(fit._factor, fit.counts, fit.has_constant, fit._labels.intercept)

    def dataset(self, ops: Ops, keep_pairs: bool = False) -> Dataset:
        arrays = self.factor, self.counts, self.has_constant
        return Dataset(ops, *arrays, intercept=self.intercept, keep_pairs=keep_pairs)

    def sets(self, ops: Ops) -> MemorySets:
        return MemorySets(self.dataset(ops))


@singledispatch
def data_of(fit: Fit) -> Data:
    """A fit whose rows are kept elsewhere registers its own kind."""
    return MemoryData.of(fit)
