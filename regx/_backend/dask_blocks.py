"""Blocks of rows that dask holds. It only maps functions over them, and combines small results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import dask
import dask.array as da
import numpy as np

from regx._pickling import Tagged

T = TypeVar("T")

_FAN_IN = 4


@dataclass(frozen=True, eq=False)
class Blocks:
    """A recipe for each block. Nothing is kept between passes, unless the user persisted it."""

    parts: tuple[Any, ...]
    #: Each makes a new block from a block and its place. They run in the task that needs it.
    changes: tuple[Callable[[Any, int], Any], ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        code = cloudpickle.dumps((self.parts, self.changes))
        return Tagged("Blocks", {"code": code}).__reduce__()

    def changed(self, change: Callable[[Any, int], Any]) -> "Blocks":
        return Blocks(self.parts, (*self.changes, change))

    def reduce(self, kernel: Callable[[Any, int], T], combine: Callable[[Sequence[T]], T]) -> T:
        """One pass. The order of combining is fixed, so a lost worker changes no digit."""
        results, merge = self._mapped(kernel), dask.delayed(_quietly)
        combine = dask.delayed(combine, traverse=False)
        while len(results) > 1:
            starts = range(0, len(results), _FAN_IN)
            results = [merge(combine, results[at : at + _FAN_IN]) for at in starts]
        return results[0].compute()  # type: ignore[no-any-return]

    def of_one(self, kernel: Callable[[Any, int], T], place: int) -> T:
        return self._mapped(kernel, [place])[0].compute()  # type: ignore[no-any-return]

    def lazily(
        self,
        kernel: Callable[[Any, int], Sequence[Any]],
        lengths: Sequence[int],
        like: Sequence[Any],
    ) -> list[Any]:
        """A dask array for each of the kernel's results, whose rows are `like` those given."""
        results = list(zip(self._mapped(kernel), lengths, strict=True))
        return [
            da.concatenate(
                [
                    da.from_delayed(result[i], (length, *row.shape[1:]), meta=row[:0])
                    for result, length in results
                ]
            )
            for i, row in enumerate(like)
        ]

    def lazy_frame(self, kernel: Callable[[Any, int], Any], like: Any) -> Any:
        import dask.dataframe as dd

        return dd.from_delayed(self._mapped(kernel), meta=like.iloc[:0], verify_meta=False)

    def _mapped(self, kernel: Callable[[Any, int], Any], places: Any = None) -> list[Any]:
        # The functions and all that they hold go into the graph once, not once for each block.
        steps, task = (
            dask.delayed(_Steps((*self.changes, kernel)), traverse=False),
            dask.delayed(_quietly),
        )
        return [task(steps, self.parts[i], i) for i in places or range(len(self.parts))]


@dataclass(frozen=True, eq=False)
class _Steps:
    functions: tuple[Callable[[Any, int], Any], ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return Tagged("BlockSteps", {"code": cloudpickle.dumps(self.functions)}).__reduce__()

    def __call__(self, block: Any, place: int) -> Any:
        for function in self.functions:
            block = function(block, place)
        return block


def unpack_blocks(code: bytes) -> Blocks:
    """The functions are closures, which only dask's own pickler can store."""
    return Blocks(*cloudpickle.loads(code))


def unpack_steps(code: bytes) -> _Steps:
    return _Steps(cloudpickle.loads(code))


def _quietly(function: Callable[..., T], *arguments: Any) -> T:
    with np.errstate(all="ignore"):
        return function(*arguments)


def of_arrays(arrays: dict[str, Any]) -> tuple[Blocks, list[int]]:
    """Blocks that are dicts of the same rows of each array, and the row at which each starts."""
    lazy = {name: da.asarray(array) for name, array in arrays.items()}
    for name, array in lazy.items():
        if np.isnan(array.shape).any():
            lazy[name] = array.copy().compute_chunk_sizes()
    chunks = next(lazy[name].chunks[0] for name, a in arrays.items() if dask.is_dask_collection(a))
    rows = lazy["X"].shape[0]
    for name, array in lazy.items():
        if array.ndim == 0 or array.shape[0] != rows:
            raise ValueError(f"X has {rows:,} rows but {name} has the shape {array.shape}")
    pieces = [a.rechunk((chunks, *a.shape[1:])).to_delayed().ravel() for a in lazy.values()]
    parts = tuple(dict(zip(lazy, block, strict=True)) for block in zip(*pieces, strict=True))
    return Blocks(parts), np.cumsum([0, *chunks]).tolist()


def of_table(table: Any, columns: dict[str, Any]) -> Blocks:
    """Blocks that are a pandas table, and a dict of the same partition of further columns."""
    for name, column in columns.items():
        if column.npartitions != table.npartitions:
            raise ValueError(f"X and {name} are partitioned differently: take both from one table")
    pieces = (each.to_delayed() for each in (table, *columns.values()))
    return Blocks(
        tuple(
            (own, dict(zip(columns, rest, strict=True))) for own, *rest in zip(*pieces, strict=True)
        )
    )
