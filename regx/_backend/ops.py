"""The primitives that the Array API lacks, each with a portable default.

A kernel is a function `kernel(ops, *arrays, **static)` written against `ops.xp`. An adapter
subclasses `Ops` and overrides only what its library does far better.
"""

import itertools
import math
import operator
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias, TypeVar

import array_api_extra as xpx
import numpy as np
from numpy.typing import NDArray

from regx._backend.memory import room
from regx._backend.tree import leaves, map_leaves, with_leaves

#: An array of any backend. They share the standard's part of numpy's methods, so a type checker
#: and an editor take it as numpy's; and it accepts the others' too.
Array: TypeAlias = NDArray[Any] | Any
#: In an adapter, which uses its library's own methods.
NativeArray: TypeAlias = Any
Arrays: TypeAlias = tuple[Array, ...]
Shapes: TypeAlias = Sequence[tuple[int, ...]]
Tick: TypeAlias = Callable[[int], None]
R = TypeVar("R")
T = TypeVar("T")


class BackendError(RuntimeError, ImportError):
    """The backend that was asked for cannot run on this machine."""


NO_DERIVATIVE = (
    "this result is computed on the host, and has no derivative. Differentiate the statistic that "
    "it comes from, or keep it out of the gradient"
)


class Ops:
    """One array library, device and floating-point type."""

    #: Array elements in a block of rows: about what a CPU's cache holds.
    block_cells = 1 << 18
    #: The same for long chains of elementwise operations.
    chain_cells = 1 << 17
    #: Array elements in a batch of resamples.
    batch_cells = 1 << 20
    #: Rows at a time in `weighted_grams`, where that is fewer than a block's.
    gram_rows: int | None = None
    #: The matrix-product flops that take as long as a few passes over one array element.
    flops_per_pass = 100
    #: Rows in one Householder QR.
    qr_rows = 1 << 10
    #: How many devices share the resamples.
    devices = 1
    #: Whether a caller may ask for derivatives.
    differentiates = False

    def __init__(self, name: str, xp: Any, device: Any, bits: int) -> None:
        self.name, self.xp, self.device, self.bits = name, xp, device, bits
        self.dtype = xp.float64 if bits == 64 else xp.float32
        self.eps = 2.0 ** (-52 if bits == 64 else -23)
        #: Below this, a sum of squares may have lost digits to underflow.
        self.tiny = 2.0 ** (-960 if bits == 64 else -100)
        self.integer = xp.int64  # for indices
        self.whole = xp.int64  # for totals
        self.word = xp.uint32  # for the random stream

    # Making and moving arrays

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        """`value` on this device, in the working float type unless `dtype` says otherwise."""
        dtype = self.dtype if dtype is None else dtype
        if isinstance(value, np.ndarray | np.generic):
            value = self.xp.asarray(np.array(value, order="C"), device=self.device)
        return self.xp.asarray(value, dtype=dtype, device=self.device)

    def full(self, shape: int | tuple[int, ...], value: Any, dtype: Any = None) -> Array:
        shape = (shape,) if isinstance(shape, int) else shape
        dtype = self.dtype if dtype is None else dtype
        return self.xp.full(shape, value, dtype=dtype, device=self.device)

    def arange(self, stop: int, dtype: Any = None) -> Array:
        dtype = self.integer if dtype is None else dtype
        return self.xp.arange(stop, dtype=dtype, device=self.device)

    def eye(self, rows: int, columns: int | None = None) -> Array:
        columns = rows if columns is None else columns
        return self.xp.eye(rows, columns, dtype=self.dtype, device=self.device)

    def real(self, array: Array) -> Array:
        return self.xp.astype(array, self.dtype, copy=False)

    def copy(self, array: Array) -> Array:
        """One that is contiguous, may be overwritten, and keeps its derivative."""
        return array * 1

    def spoiled_by(self, source: Array, values: Array) -> Array:
        """`values`, but NaN wherever `source` is not finite."""
        return values + 0 * source

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.from_dlpack(array, device="cpu")

    def memory(self) -> int:
        """Bytes that a call may take on this device."""
        return room()

    def workspace(self, data_bytes: int) -> int:
        """Bytes that a resampling loop may hold at once."""
        # A power of two, since a batch's size is compiled in and free memory moves all the time.
        return min((176 << 20) + data_bytes, 1 << max(self.memory().bit_length() - 2, 0))

    def workers(self) -> int:
        """How many blocks are worked on at once."""
        return 1

    # Running kernels

    def scope(self) -> Any:
        """The context for all array code. NaN is a result here, not a reason to warn."""
        return np.errstate(all="ignore")

    def run(self, kernel: Callable[..., T], *arrays: Any, **static: Any) -> T:
        """Call a kernel. `static` holds what a compiler must know: hashable, and no arrays."""
        with self.scope():
            return kernel(self, *arrays, **static)

    def is_traced(self) -> bool:
        """Whether a caller's transformation hides the values, so that nothing can be raised."""
        return False

    def trace_level(self) -> object:
        """Which loop body or branch is being traced. An array made in one cannot leave it."""
        return None

    def each_member(self, function: Callable[[Any], T], batch: Any) -> T:
        """Apply `function` to a record that came out of a vectorising transformation."""
        raise ValueError("this result holds a batch of results; take one member of it first")

    def constant(self, array: T) -> T:
        """The same value, with no derivative."""
        return array

    def on_host(
        self,
        function: Callable[..., Any],
        *arrays: Array,
        axes: int = 0,
        slope: Callable[..., Any] | None = None,
    ) -> Array:
        """An elementwise numpy function, or one that reduces the last `axes` axes.

        `slope` is its derivative in the first argument. Asking for any other is an error.
        """
        with self.scope():
            first, *others = self.xp.broadcast_arrays(*arrays)
        shapes = (first.shape[: first.ndim - axes],)

        def call(function: Callable[..., Any], *arrays: Array) -> Array:
            return self.host_call(lambda *a: (function(*a),), shapes, *arrays, stacks=True)[0]

        if slope is None:
            return call(function, first, *others)

        def finite_slope(*arrays: Any) -> Any:  # An undefined value must not spoil the others'.
            return np.nan_to_num(slope(*arrays), posinf=0, neginf=0)

        with self.scope():
            value = call(function, self.constant(first), *others)
            return self.with_slope(value, first, partial(call, finite_slope), *others)

    def with_slope(
        self, value: Array, x: Array, slope: Callable[..., Array], *rest: Array
    ) -> Array:
        """`value`, whose derivative in `x` is `slope(x, *rest)`, element by element."""
        return value

    def differentiated_as(self, values: T, smooth: Callable[..., T], *inputs: Any) -> T:
        """`values`, with the derivatives of `smooth(*inputs)`, which is run only for those.

        It is for a fast method that has no derivative of its own. `smooth` may hold no array.
        """
        return values

    def host_call(
        self,
        function: Callable[..., Sequence[Any]],
        shapes: Shapes,
        *arrays: Array,
        stacks: bool = False,
    ) -> Arrays:
        """A numpy function of float64 copies of the arrays, which gives arrays of `shapes`.

        If it `stacks`, it allows further leading axes.
        """
        with np.errstate(all="ignore"):
            values = function(*(self.to_host(array).astype(np.float64) for array in arrays))
        with self.scope():
            return tuple(self.asarray(np.asarray(value)) for value in values)

    def fused(self, chain: Callable[..., T], *arrays: Array, **static: Any) -> T:
        """`chain(*arrays, **static)` in one pass. It uses operators only, on arrays of one type."""
        return chain(*arrays, **static)

    # Control flow

    def rarely(self, needed: Array, careful: Callable[[], T], usual: Callable[[], T]) -> T:
        """`careful()` if `needed`, else `usual()`. The careful route must be right for any data."""
        return self.branch(needed, careful, usual)

    def branch(self, needed: Array, careful: Callable[[], T], usual: Callable[[], T]) -> T:
        """`rarely`, for a condition that is common or is inside a loop."""
        return careful() if bool(needed) else usual()

    def decided(self, flag: Array) -> Array:
        """A condition for `rarely`, read from the device now rather than at each use."""
        return bool(flag)

    def repeat(self, times: int, step: Callable[[Any, T], T], state: T) -> T:
        for index in range(times):
            state = step(index, state)
        return state

    def until(self, done: Callable[[T], Array], step: Callable[[T], T], state: T, most: int) -> T:
        """Step at most `most` times. Further steps must leave a state that is `done` alone."""
        for _ in range(most):
            state = step(state)
            if bool(done(state)):
                break
        return state

    def loop(
        self, going: Callable[[T], Array], step: Callable[[Any, T], T], state: T, most: int
    ) -> T:
        """Step while `going`, at most `most` times. For loops that usually end far sooner."""
        for index in range(most):
            if not going(state):
                break
            state = step(index, state)
        return state

    def blocks(
        self,
        kernel: Callable[..., tuple[R, T]],
        weights: Array | None,
        *arrays: Any,
        size: int,
        tick: Tick | None = None,
    ) -> tuple[R, T]:
        """Map `kernel(weights, *arrays)` over blocks of `size` rows, then combine.

        The arrays may be trees. The kernel returns two trees: one with a row for each of its
        input rows, which is joined, and one that is added up. A row of weight 0 must add nothing.
        """
        total = next(leaves(arrays)).shape[0]
        if total <= size:
            return kernel(weights, *arrays)
        size = -(-total // -(-total // size))  # Even sizes
        joined: dict[int, Array] = {}

        def visit(start: int) -> tuple[R, T]:
            block = slice(start, min(start + size, total))
            rows, sums = kernel(*map_leaves(lambda array: array[block, ...], (weights, *arrays)))
            for i, part in enumerate(leaves(rows)):
                if i not in joined:
                    shape = (total, *part.shape[1:])
                    joined.setdefault(i, self.xp.empty(shape, dtype=part.dtype, device=self.device))
                joined[i][block, ...] = part
            return with_leaves(rows, map(joined.get, itertools.count())), sums

        # Added up in runs, so that rounding grows only with the root of the number of blocks.
        starts = range(0, total, size)
        run = max(math.isqrt(len(starts)), 16)
        earlier = recent = None
        with closing(self.ordered_map(visit, starts)) as results:
            for count, found in enumerate(results, 1):
                recent = _add(recent, found[1])
                if count % run == 0:
                    earlier, recent = _add(earlier, recent), None
                if tick:
                    tick(min(count * size, total))
        return found[0], _add(earlier, recent)

    def across(self, mesh: Any) -> "Ops":
        """The same primitives, with `over_resamples` spread over several devices."""
        if mesh is not None:
            raise ValueError(f'mesh is for a fit on jax, not {self.name}: fit with backend="jax"')
        return self

    def one_at_a_time(self) -> "Ops":
        """The same primitives with no threads: for blocks that fill the memory, or others' code."""
        return self

    def over_resamples(
        self, kernel: Callable[..., tuple[R, T]], total: int, size: int, tick: Tick | None
    ) -> tuple[R, T]:
        """`blocks`, over the resamples' numbers. Those in a block are consecutive."""
        return self.blocks(kernel, None, self.arange(total), size=size, tick=tick)

    def ordered_map(self, function: Callable[[int], T], items: range) -> Generator[T]:
        yield from map(function, items)

    def redo(
        self,
        suspect: Array,
        kernel: Callable[[Array], T],
        results: T,
        *,
        size: int,
        most: int | None = None,
    ) -> T:
        """Replace the suspect rows of the tree `results` by `kernel(indices)`, `size` at a time.

        `most` bounds the number of suspects. The results may be overwritten.
        """
        if not bool(self.xp.any(suspect)):
            return results
        members = self.xp.nonzero(suspect)[0]
        for start in range(0, members.shape[0], size):
            some = members[start : min(start + size, members.shape[0])]
            results = map_leaves(partial(self._put_at, some), results, kernel(some))
        return results

    def _put_at(self, rows: Array, array: Array, values: Array) -> Array:
        return self.put(array, rows, values)

    def take(self, tree: T, rows: Array) -> T:
        """Those rows of each array."""
        return map_leaves(lambda array: self.xp.take(array, rows, axis=0), tree)

    # Counting and ordering

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        """`array` with the distinct `rows` replaced. It may be overwritten."""
        xp = self.xp
        hit = self.arange(array.shape[0])[:, None] == rows[None, :]
        source = xp.take(values, xp.argmax(xp.astype(hit, xp.int8), axis=1), axis=0)
        changed = xp.reshape(xp.any(hit, axis=1), (-1,) + (1,) * (array.ndim - 1))
        return xp.where(changed, source, array)

    def store(self, array: Array, index: Any, value: Array) -> Array:
        """`array` with entry `index`, a loop's counter, replaced. It may be overwritten."""
        array[index, ...] = value
        return array

    def head(self, array: Array, count: Any) -> Array:
        """The first `count` entries, a loop's counter. The others are 0, and may be given too."""
        return array[: max(count, 1), ...]

    def first(self, mask: Array) -> Array:
        """The place of the first True along the last axis, or 0."""
        xp = self.xp
        return xp.astype(xp.argmax(xp.astype(mask, xp.int8), axis=-1), self.integer, copy=False)

    def pick(self, array: Array, index: Array) -> Array:
        """`array[b, index[b]]` for each member b."""
        places = self.xp.reshape(index, (-1,) + (1,) * (array.ndim - 1))
        places = self.xp.broadcast_to(places, (array.shape[0], 1, *array.shape[2:]))
        return self.xp.take_along_axis(array, places, axis=1)[:, 0, ...]

    def count(self, indices: Array, length: int) -> Array:
        """How often each of 0 … length − 1 occurs in each row of `indices`."""
        xp = self.xp
        rows = indices.shape[0]
        flat = xp.astype(indices, self.integer) + length * self.arange(rows)[:, None]
        cells: NativeArray = self.arange(rows * length + 1)
        edges = xpx.searchsorted(xp.sort(xp.reshape(flat, (-1,))), cells)
        return xp.reshape(edges[1:] - edges[:-1], (rows, length))

    def kth_smallest(self, words: Array, k: int) -> Array:
        """Entry k of each sorted row, as a column."""
        return self.sort_words(words)[:, k : k + 1]

    def sort_words(self, words: Array) -> Array:
        return self.xp.sort(words, axis=1, stable=False)

    def unpermute(self, values: Array, order: Array, length: int) -> Array:
        """Undo `take_along_axis(x, order, axis=1)`. Entries of `order` equal to `length` pad."""
        back = self.xp.argsort(order, axis=1)[:, :length]
        return self.xp.take_along_axis(values, back, axis=1)

    # Linear algebra

    def cross(self, a: Array, b: Array) -> Array:
        """aᵀb, where the rows are many and the columns few."""
        if self.bits == 64 or a.ndim > 2 or a.shape != b.shape:
            return a.mT @ b
        rows, chunk = a.shape[0], max(1024, 8 * a.shape[1])
        if rows <= 2 * chunk:
            return a.mT @ b
        # A float32 Gram matrix loses digits in one long sum, so add up many short ones.
        xp, whole = self.xp, (rows - 1) // chunk * chunk
        left, right = (xp.reshape(m[:whole, :], (-1, chunk, m.shape[1])) for m in (a, b))
        return xp.sum(left.mT @ right, axis=0) + a[whole:, :].T @ b[whole:, :]

    def outer(self, a: Array, b: Array) -> Array:
        """A batch of outer products."""
        return a[..., :, None] * b[..., None, :]

    def weighted_grams(self, rows: Array, weights: Array) -> Array:
        """rowsᵀ diag(w) rows, for each row w of `weights`, none of which is negative."""
        return (weights[:, :, None] * rows).mT @ rows

    def pairs(self, rows: Array) -> Array:
        """Row i times row j, for i = 0, 1, … and j = 0 … i."""
        xp = self.xp
        index = self.arange(rows.shape[0])
        place: NativeArray = self.arange(rows.shape[0] * (rows.shape[0] + 1) // 2)
        first = xpx.searchsorted(index * (index + 1) // 2, place, side="right") - 1
        second = place - first * (first + 1) // 2
        return xp.take(rows, first, axis=0) * xp.take(rows, second, axis=0)

    def cholesky(self, matrix: Array) -> Array:
        """The lower factor, or NaN where the matrix is not positive definite."""
        try:
            return self.xp.linalg.cholesky(matrix)
        except (np.linalg.LinAlgError, RuntimeError):  # torch raises the latter
            return matrix * float("nan")

    def whitener(self, gram: Array) -> Array:
        """The upper triangular T with TᵀGT = I. If there is none, zeros or NaN."""
        return self.invert_upper(self.cholesky(gram).T)

    def triangle(self, matrix: Array) -> Array:
        """R of the QR decomposition."""
        return self.xp.linalg.qr(matrix)[1]

    def svd(self, matrices: Array) -> tuple[Array, Array, Array]:
        """The thin U, s and Vᵀ. NaN counts as 0, since some libraries raise for it."""
        xp = self.xp
        if matrices.shape[-2] < matrices.shape[-1]:  # LAPACK is faster on a tall matrix.
            right, values, left = self.svd(matrices.mT)
            return left.mT, values, right.mT
        return xp.linalg.svd(xp.where(xp.isfinite(matrices), matrices, 0.0), full_matrices=False)  # type: ignore[no-any-return]

    def eigh(self, matrices: Array) -> tuple[Array, Array]:
        """Rising eigenvalues, and their vectors as columns. NaN counts as 0, as in `svd`."""
        values, vectors = self.xp.linalg.eigh(
            self.xp.where(self.xp.isfinite(matrices), matrices, 0.0)
        )
        return values, vectors

    def invert_upper(self, upper: Array) -> Array:
        return self.solve_upper(upper, self.eye(upper.shape[0]))

    def solve_upper(self, upper: Array, right: Array) -> Array:
        return self.solve(upper, right)  # With no row to swap, this is back substitution.

    def solve(self, matrices: Array, right: Array) -> Array:
        """Solve a batch of systems with equal batch shapes. A singular member gives NaN."""
        xp = self.xp
        try:
            return xp.linalg.solve(matrices, right)
        except (np.linalg.LinAlgError, RuntimeError):
            singular = (xp.linalg.slogdet(matrices)[0] == 0)[..., None, None]
            sound = xp.where(singular, self.eye(matrices.shape[-1]), matrices)
            return xp.where(singular, float("nan"), xp.linalg.solve(sound, right))

    def solve_definite(self, matrices: Array, right: Array) -> Array:
        """`solve`, for matrices that should be positive definite."""
        return self.solve(matrices, right)

    def implicit(
        self, apply: Callable[[Array], Array], right: Array, solver: Callable[[Array], T]
    ) -> T:
        """`solver(right)`: x and a report. x is differentiated as solving `apply(x) = right`."""
        return solver(right)


def _add(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return right if left is None else left
    return map_leaves(operator.add, left, right)
