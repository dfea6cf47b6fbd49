"""The cupy adapter. It avoids the calls that wait for the host, upload or loop over a batch."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import cupy
import cupyx
import numpy as np
from array_api_compat import cupy as compat

from regx._backend import cupy_kernels as kernels
from regx._backend.ops import BackendError, Ops, T
from regx._backend.ops import NativeArray as Array

# `kth_smallest` settles this many bits in a pass.
_DIGIT_BITS = 11
# `cross` adds up no fewer rows than this in one product.
_PIECE_ROWS = 1 << 10
# A few large systems are solved faster one by one, each on the whole card.
_FEW_SYSTEMS = 16


class _Namespace:
    """array-api-compat's cupy, whose `vecdot` is three copies and a 1 × k product for each row."""

    sign = staticmethod(cupy.sign)  # Theirs assigns through a mask, which waits for the host.

    @staticmethod
    def vecdot(a: Array, b: Array) -> Array:
        # The kernel gives each result one block of threads: too few for a lone long vector.
        return a @ b if a.ndim == b.ndim == 1 else kernels.dot(a, b, axis=-1)

    def __getattr__(self, name: str) -> Any:
        return self.__dict__.setdefault(name, getattr(compat, name))


class CupyOps(Ops):
    block_cells = 1 << 26
    chain_cells = 1 << 40
    batch_cells = 1 << 28
    flops_per_pass = 700
    qr_rows = 1 << 18  # A stack of QRs is a loop.

    def __init__(self, device: int, bits: int) -> None:
        super().__init__("cupy", _Namespace(), cupy.cuda.Device(device), bits)

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        with self.device:
            return cupy.asarray(value, dtype=self.dtype if dtype is None else dtype)

    # array-api-compat ignores `device=` and uses the current one.

    def full(self, shape: int | tuple[int, ...], value: Any, dtype: Any = None) -> Array:
        with self.device:
            return super().full(shape, value, dtype)

    def arange(self, stop: int, dtype: Any = None) -> Array:
        with self.device:
            return super().arange(stop, dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(cupy.asnumpy(array))

    def memory(self) -> int:
        return int(self.device.mem_info[1])

    def workspace(self, data_bytes: int) -> int:
        pool = cupy.get_default_memory_pool()
        with self.device:
            growth = min(
                self.device.mem_info[0], (pool.get_limit() or math.inf) - pool.total_bytes()
            )
            return int(growth + pool.free_bytes()) // 2

    @contextmanager
    def scope(self) -> Iterator[None]:
        # Unless errors are ignored, cupy reads the status of every factorisation.
        with self.device, cupyx.errstate(linalg="ignore"), ExitStack() as stack:
            if os.environ.get("CUPY_TF32", "0") != "0":
                # TF32 keeps three digits, and cupy has no public switch but that variable.
                from cupy._core import _routines_linalg as products

                before = products.get_compute_type(cupy.float32)
                stack.callback(products.set_compute_type, cupy.float32, before)
                products.set_compute_type(cupy.float32, products.COMPUTE_TYPE_DEFAULT)
            yield

    def fused(self, chain: Callable[..., T], *arrays: Array, **static: Any) -> T:
        return kernels.fuse(chain, len(arrays), arrays[0].dtype, **static)(*arrays)  # type: ignore[no-any-return]

    def until(self, done: Callable[[T], Array], step: Callable[[T], T], state: T, most: int) -> T:
        return self.repeat(most, lambda _, state: step(state), state)  # Asking would stall.

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        array[rows] = values
        return array

    def count(self, indices: Array, length: int) -> Array:
        """Indices of `length` or more are left out."""
        rows = indices.shape[0]
        counts = cupy.zeros((rows, length), dtype=cupy.int32)
        kernels.count(indices, self.arange(rows)[:, None] * length, length, counts)
        return counts

    def kth_smallest(self, words: Array, k: int) -> Array:
        """Digit by digit, from histograms: for a large k, `cupy.partition` sorts."""
        if words.shape[1] < 2 << _DIGIT_BITS:
            return super().kth_smallest(words, k)
        found, rank = self.full((words.shape[0], 1), 0, self.word), k
        for shift in reversed(range(0, 32, _DIGIT_BITS)):
            counts = self.count(self.fused(_digit, words, found, shift=shift), 1 << _DIGIT_BITS)
            passed = cupy.cumsum(counts, axis=1) <= rank
            rank = rank - cupy.sum(counts * passed, axis=1, keepdims=True)
            found += cupy.sum(passed, axis=1, dtype=self.word, keepdims=True) << shift
        return found

    def sort_words(self, words: Array) -> Array:
        # cupy merge-sorts rows, a few at a time. One flat array gets a radix sort.
        keys = (self.arange(words.shape[0], cupy.uint64)[:, None] << 32 | words).ravel()
        keys.sort()
        return keys.astype(self.word).reshape(words.shape)

    def unpermute(self, values: Array, order: Array, length: int) -> Array:
        result = cupy.empty((values.shape[0], length + 1), dtype=values.dtype)
        result[self.arange(values.shape[0])[:, None], order] = values
        return result[:, :length]

    def cross(self, a: Array, b: Array) -> Array:
        """In pieces: one product would leave most of the card idle, and float32 would drift."""
        *batch, rows, left = a.shape
        cells = max(left * b.shape[-1], 1)
        pieces = min(rows // _PIECE_ROWS, self.block_cells // (cells * max(math.prod(batch), 1)))
        # A stacked product copies its transposed operand, which a wide result does not repay.
        if pieces < 2 or (self.bits == 64 and cells > 1 << 14):
            return a.mT @ b
        size = rows // pieces
        whole = size * pieces
        first, second = (
            x[..., :whole, :].reshape(*x.shape[:-2], pieces, size, x.shape[-1]) for x in (a, b)
        )
        total = cupy.sum(first.mT @ second, axis=-3, dtype=cupy.float64)
        return self.real(total + a[..., whole:, :].mT @ b[..., whole:, :])

    def pairs(self, rows: Array) -> Array:
        # Callers transpose both ends, so the table and the products are laid out transposed.
        width, length = rows.shape
        index, place = self.arange(width), self.arange(width * (width + 1) // 2)
        first = cupy.sum(index * (index + 1) // 2 <= place[:, None], axis=1) - 1
        second = place - first * (first + 1) // 2
        starts = self.arange(length)[:, None] * width
        return kernels.pairs(cupy.ascontiguousarray(rows.T), starts, first, second).T

    def triangle(self, matrix: Array) -> Array:
        return cupy.linalg.qr(matrix, mode="r")

    # cupy ignores the status of a factorisation, so a failure can look like an answer.

    def cholesky(self, matrix: Array) -> Array:
        lower = cupy.linalg.cholesky(matrix)
        scale = cupy.sqrt(cupy.diagonal(matrix, axis1=-2, axis2=-1))
        allowed = (8 + 4 * matrix.shape[-1]) * self.eps * self.outer(scale, scale)
        # Only the lower triangle was factored. The upper may have been rounded differently.
        error = cupy.tril(abs(lower @ lower.mT - matrix))
        return cupy.where(cupy.all(error <= allowed, axis=(-2, -1), keepdims=True), lower, np.nan)

    def solve(self, matrices: Array, right: Array) -> Array:
        from cupy import cublas

        *batch, size, _ = matrices.shape
        limit = cublas.get_batched_gesv_limit()  # Past this size, cupy loops in Python.
        if math.prod(batch) > _FEW_SYSTEMS:
            cublas.set_batched_gesv_limit(max(limit, size))
        try:
            solution = cupy.linalg.solve(matrices, right)
        finally:
            cublas.set_batched_gesv_limit(limit)
        norm = _largest(cupy.sum(abs(matrices), axis=-1, keepdims=True))
        allowed = (64 + 8 * size) * self.eps * norm * _largest(solution) + self.tiny
        sound = (_largest(matrices @ solution - right) <= allowed) & cupy.isfinite(solution)
        return cupy.where(cupy.all(sound, axis=(-2, -1), keepdims=True), solution, np.nan)


_ops = cache(CupyOps)


def ops_on(array: Array | None, bits: int) -> Ops:
    return _ops((cupy.cuda.Device() if array is None else array.device).id, bits)


def device_name() -> str:
    runtime = cupy.cuda.runtime
    try:
        cause = "" if runtime.getDeviceCount() else "no device"
    except RuntimeError as error:
        cause = str(error)
    if cause:
        raise BackendError(
            f"cupy finds no GPU ({cause}): install an NVIDIA driver that matches cupy's "
            'CUDA version, or use backend "auto" to fall back to the CPU'
        )
    __import__("cupy.cublas")  # cupy's wheel alone has none of CUDA's libraries.
    return str(runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())


def _digit(word: Array, found: Array, *, shift: int) -> Array:
    """The next digit of a word that begins with `found`. Any other word gives too large a one."""
    return (word - found) >> shift


def _largest(matrices: Array) -> Array:
    """The largest magnitude in each column."""
    return cupy.max(abs(matrices), axis=-2, keepdims=True)
