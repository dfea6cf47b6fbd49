"""The numpy adapter."""

from collections.abc import Callable, Generator
from functools import cache, lru_cache, partial
from threading import get_ident
from typing import Any

import numpy as np

from regx._backend import threads
from regx._backend.ops import Array, Ops, R, T, Tick
from regx._backend.tree import leaves

# With more batches than this, each thread reserves so many pieces of so many bytes for them.
_BATCHES_TO_RESERVE, _PIECES, _PIECE_BYTES = 3, 280, 120 << 10
# OpenBLAS shares among its threads a product with more terms than this, or a dot of more rows.
_THREADED_PRODUCT, _THREADED_ROWS = 1 << 18, 10_000
# On so few columns, its threads gain less than blocks do.
_THIN = 64


class _Namespace:
    """numpy, past the Python wrappers that take a third of a small fit's time."""

    sum = staticmethod(partial(np.add.reduce, axis=None))
    max = staticmethod(partial(np.maximum.reduce, axis=None))
    min = staticmethod(partial(np.minimum.reduce, axis=None))
    any = staticmethod(partial(np.logical_or.reduce, axis=None))
    all = staticmethod(partial(np.logical_and.reduce, axis=None))
    argmax = staticmethod(np.ndarray.argmax)
    permute_dims = staticmethod(np.ndarray.transpose)

    @staticmethod
    def concat(arrays: Any, axis: int = 0) -> Array:
        if arrays[0].ndim < 3:
            return np.concatenate(arrays, axis)
        # Given a broadcast batch, numpy would make that the innermost axis.
        shape = list(arrays[0].shape)
        shape[axis] = sum(array.shape[axis] for array in arrays)
        return np.concatenate(arrays, axis, np.empty(shape, arrays[0].dtype))

    def __getattr__(self, name: str) -> Any:
        return self.__dict__.setdefault(name, getattr(np, name))


class NumpyOps(Ops):
    def __init__(self, bits: int) -> None:
        super().__init__("numpy", _Namespace(), "cpu", bits)

    def __reduce__(self) -> tuple[Any, ...]:
        return ops_on, (None, self.bits)

    def full(self, shape: int | tuple[int, ...], value: Any, dtype: Any = None) -> Array:
        array = np.empty(shape, self.dtype if dtype is None else dtype)
        array.fill(value)
        return array[()]

    @lru_cache(maxsize=16)  # noqa: B019 (the two instances live for good)
    def _small_eye(self, rows: int, columns: int | None) -> Array:
        eye = super().eye(rows, columns)
        eye.setflags(write=False)
        return eye

    def eye(self, rows: int, columns: int | None = None) -> Array:
        small = rows * (columns or rows) < 1 << 16
        return self._small_eye(rows, columns) if small else super().eye(rows, columns)

    def real(self, array: Array) -> Array:
        return array.astype(self.dtype, copy=False)

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        return np.asarray(value, dtype=self.dtype if dtype is None else dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(array)

    def on_host(self, function: Callable[..., Any], *arrays: Array, **_: Any) -> Array:
        with self.scope():
            return self.asarray(function(*(np.asarray(a, np.float64) for a in arrays)))

    def run(self, kernel: Callable[..., T], *arrays: Any, **static: Any) -> T:
        # Once woken, BLAS's threads spin for a tenth of a second, on the cores that blocks need.
        with self.scope():
            if _is_tall_and_thin(arrays):
                with threads.serial_blas():
                    return kernel(self, *arrays, **static)
            return kernel(self, *arrays, **static)

    def workers(self) -> int:
        return threads.workers()

    def one_at_a_time(self) -> Ops:
        return _OneAtATime(self.bits)

    def over_resamples(
        self, kernel: Callable[..., tuple[R, T]], total: int, size: int, tick: Tick | None
    ) -> tuple[R, T]:
        if total <= _BATCHES_TO_RESERVE * size:
            return super().over_resamples(kernel, total, size, tick)
        reserved: dict[int, Array] = {}

        def with_room(*arrays: Any) -> tuple[R, T]:
            if (thread := get_ident()) not in reserved:
                reserved[thread] = _reserve()
            return kernel(*arrays)

        return super().over_resamples(with_room, total, size, tick)

    def ordered_map(self, function: Callable[[int], T], items: range) -> Generator[T]:
        return threads.ordered_map(function, items)

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        array[rows] = values
        return array

    def first(self, mask: Array) -> Array:
        return mask.argmax(-1)

    def pick(self, array: Array, index: Array) -> Array:
        return array[:, index[0]].copy() if len(index) == 1 else array[np.arange(len(index)), index]

    def count(self, indices: Array, length: int) -> Array:
        rows = indices.shape[0]
        flat = indices.astype(np.intp)
        flat += length * np.arange(rows)[:, None]
        counts = np.zeros(rows * length, np.int32)
        np.add.at(counts, flat.ravel(), np.int32(1))
        return counts.reshape(rows, length)

    def kth_smallest(self, words: Array, k: int) -> Array:
        return np.partition(words, k, axis=1)[:, k : k + 1]

    def unpermute(self, values: Array, order: Array, length: int) -> Array:
        result = np.empty((values.shape[0], length + 1), values.dtype)
        if length < 1000:
            result[np.arange(len(order))[:, None], order] = values
        else:  # One row at a time stays in cache, and indexes twice as fast.
            for row, places, found in zip(result, order, values, strict=True):
                row[places] = found
        return result[:, :length]

    def outer(self, a: Array, b: Array) -> Array:
        return np.einsum("...i,...j->...ij", a, b)  # Broadcasting is slow on short rows.

    def weighted_grams(self, rows: Array, weights: Array) -> Array:
        if len(weights) == 1:  # A third of a resample's weights are 0.
            used = np.flatnonzero(weights)
            rows, weights = rows.take(used, axis=0), weights.take(used, axis=1)
        scaled = np.sqrt(weights)[:, :, None] * rows
        return scaled.mT @ scaled  # BLAS halves the work for a matrix times itself.

    def pairs(self, rows: Array) -> Array:
        rows = np.ascontiguousarray(rows)
        products = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]), rows.dtype)
        for i, row in enumerate(rows):
            np.multiply(row, rows[: i + 1], out=products[i * (i + 1) // 2 :][: i + 1])
        return products

    def triangle(self, matrix: Array) -> Array:
        return np.linalg.qr(matrix, mode="r")

    def cholesky(self, matrix: Array) -> Array:
        return _or_nan(np.linalg.cholesky, matrix)

    def invert_upper(self, upper: Array) -> Array:
        return _or_nan(np.linalg.inv, upper)

    def solve(self, matrices: Array, right: Array) -> Array:
        return _or_nan(np.linalg.solve, matrices, right)


class _OneAtATime(NumpyOps):
    run = Ops.run
    workers = Ops.workers
    ordered_map = Ops.ordered_map


def _reserve() -> Array:
    """Keep room for this thread's temporary arrays, for as long as the result is kept.

    glibc hands the free end of its heap back to the system, so each batch would pay for fresh
    pages: up to a third of its time. The last of many small pieces keeps the others' room in hand.
    """
    return [np.empty(_PIECE_BYTES, np.uint8) for _ in range(_PIECES)][-1]


def _or_nan(function: Callable[..., Array], *matrices: Array) -> Array:
    """NaN for each member that fails, where numpy raises for the whole batch."""
    try:
        return function(*matrices)
    except np.linalg.LinAlgError:
        if matrices[0].ndim == 2:
            return np.full_like(matrices[-1], np.nan)
    return np.stack([_or_nan(function, *member) for member in zip(*matrices, strict=True)])


def _is_tall_and_thin(arrays: tuple[Any, ...]) -> bool:
    """Of the first matrix among them."""
    for array in leaves(arrays):
        if isinstance(array, np.ndarray) and array.ndim == 2:
            rows, columns = map(int, array.shape)
            return columns <= _THIN and (
                rows > _THREADED_ROWS or rows * columns**2 > _THREADED_PRODUCT
            )
    return False


_ops = cache(NumpyOps)


def ops_on(array: Array | None, bits: int) -> Ops:
    return _ops(bits)


def device_name() -> str:
    return "the CPU"
