"""The numpy adapter."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from regx._backend import threads
from regx._backend.ops import Array, Ops, T


class NumpyOps(Ops):
    def __init__(self, bits: int) -> None:
        super().__init__("numpy", np, "cpu", bits)

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        return np.asarray(value, dtype=self.dtype if dtype is None else dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(array)

    def workers(self) -> int:
        return threads.workers()

    def ordered_map(self, function: Callable[[int], T], items: range) -> Generator[T]:
        return threads.ordered_map(function, items)

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        array[rows] = values
        return array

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

    def pairs(self, rows: Array) -> Array:
        rows = np.ascontiguousarray(rows)
        products = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]), rows.dtype)
        for i, row in enumerate(rows):
            np.multiply(row, rows[: i + 1], out=products[i * (i + 1) // 2 :][: i + 1])
        return products

    def triangle(self, matrix: Array) -> Array:
        return np.linalg.qr(matrix, mode="r")

    def invert_upper(self, upper: Array) -> Array:
        try:
            return np.linalg.inv(upper)
        except np.linalg.LinAlgError:
            return upper * np.nan
