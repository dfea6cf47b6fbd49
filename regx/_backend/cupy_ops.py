"""The cupy adapter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np

from regx._backend.ops import Array, Ops


class CupyOps(Ops):
    block_cells = 1 << 26
    chain_cells = 1 << 40
    batch_cells = 1 << 28

    def __init__(self, device: int, bits: int) -> None:
        from array_api_compat import cupy as xp

        super().__init__("cupy", xp, cupy.cuda.Device(device), bits)

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        return cupy.asarray(value, dtype=self.dtype if dtype is None else dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(cupy.asnumpy(array))

    def memory(self) -> int:
        return int(self.device.mem_info[1])

    def workspace(self, data_bytes: int) -> int:
        return int(self.device.mem_info[0] + cupy.get_default_memory_pool().free_bytes()) // 2

    @contextmanager
    def scope(self) -> Iterator[None]:
        with cupy.cuda.Device(self.device.id), cupyx.errstate(linalg="ignore"):
            yield

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        array[rows] = values
        return array

    def cholesky(self, matrix: Array) -> Array:
        # cupy ignores cuSOLVER's status, so a failure can look like a factor.
        lower = cupy.linalg.cholesky(matrix)
        scale = cupy.sqrt(cupy.diagonal(matrix))
        allowed = (8 + 4 * matrix.shape[0]) * self.eps * scale[:, None] * scale
        return cupy.where(cupy.all(cupy.abs(lower @ lower.T - matrix) <= allowed), lower, np.nan)

    def triangle(self, matrix: Array) -> Array:
        return cupy.linalg.qr(matrix, mode="r")
