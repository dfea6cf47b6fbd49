"""The jax adapter: every kernel is compiled, and survives a caller's jit, vmap and grad."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import get_opaque_trace_state
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from regx._backend.jax_loops import AXIS, JaxLoops, any_of
from regx._backend.ops import NO_DERIVATIVE, Arrays, Ops, Shapes, T
from regx._backend.ops import NativeArray as Array

with jax.core.eval_context():
    _OUTERMOST = get_opaque_trace_state()


_MOST_MAPS = 50_000  # Linux allows 65,530 by default.


class JaxOps(JaxLoops):
    block_cells = 1 << 22
    gram_rows: int | None = 2048
    chain_cells = 1 << 40

    def __init__(
        self, bits: int, doubts: list[Array] | None = None, inside: bool = False, mesh: Any = None
    ) -> None:
        super().__init__("jax", jnp, None, bits)
        self.integer, self.whole = jnp.int32, jnp.int64 if bits == 64 else jnp.int32
        self.doubts, self.inside, self.mesh = doubts, inside, mesh
        self.devices = 1 if mesh is None else mesh.size
        self.differentiates = doubts is None  # An ordinary call's first try is never traced.
        self.on_gpu = jax.default_backend() != "cpu"
        if self.on_gpu:
            self.block_cells, self.batch_cells, self.flops_per_pass = 1 << 26, 1 << 28, 700
            self.gram_rows = None
            self.qr_rows = 1 << 18  # A stack of tall QRs is a loop.

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        if isinstance(value, np.ndarray):
            value = value.copy()  # On a CPU jax may share the caller's memory, and read it late.
        elif isinstance(value, jax.Array) and any(jax.typeof(value).sharding.spec):
            # Each device needs all the rows, and an explicit mesh will not gather them unasked.
            value = jax.reshard(value, jax.typeof(value).sharding.update(spec=PartitionSpec()))
        return jnp.asarray(value, dtype=self.dtype if dtype is None else dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                "a traced array arrived where its values are needed. Groups and row masks cannot "
                'be traced, and anything else needs a fit on jax: pass backend="jax" to regx.fit'
            )
        return np.asarray(array)

    def memory(self) -> int:
        return (
            int(jax.devices()[0].memory_stats()["bytes_limit"]) if self.on_gpu else Ops.memory(self)
        )

    def workspace(self, data_bytes: int) -> int:
        if not self.on_gpu:
            return super().workspace(data_bytes)
        free = self.memory() - int(jax.devices()[0].memory_stats()["bytes_in_use"])
        return 1 << (max(free // 2, 1).bit_length() - 1)  # Rounded, or each call would compile.

    @contextmanager
    def scope(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.bits == 64 and not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
                if self.is_traced():
                    raise ValueError(
                        "float64 data cannot be used inside a jax transformation while x64 is "
                        'off: call jax.config.update("jax_enable_x64", True) at start-up, or '
                        'fit with dtype="float32"'
                    )
                stack.enter_context(jax.enable_x64(True))
            stack.enter_context(jax.default_matmul_precision("highest"))
            yield

    def run(self, kernel: Callable[..., T], *arrays: Any, **static: Any) -> T:
        if self.inside:  # One kernel calls another.
            return kernel(self, *arrays, **static)
        options = tuple(sorted(static.items()))
        spread = self.mesh is not None and not self.is_traced()
        with self.scope(), jax.set_mesh(self.mesh) if spread else nullcontext():
            if not self.is_traced():
                if self.mesh is not None:
                    arrays = jax.device_put(arrays, NamedSharding(self.mesh, PartitionSpec()))
                result, doubted = _compiled(kernel, self.bits, True, self.mesh, options)(*arrays)
                if doubted is None or not doubted:
                    return result  # type: ignore[no-any-return]
                del result
            return _compiled(kernel, self.bits, False, self.mesh, options)(*arrays)[0]  # type: ignore[no-any-return]

    def is_traced(self) -> bool:
        return bool(get_opaque_trace_state() != _OUTERMOST)

    def trace_level(self) -> object:
        return get_opaque_trace_state()

    def each_member(self, function: Callable[[Any], T], batch: Any) -> T:
        return jax.vmap(function)(batch)

    def constant(self, array: T) -> T:
        return lax.stop_gradient(array)

    def with_slope(
        self, value: Array, x: Array, slope: Callable[..., Array], *rest: Array
    ) -> Array:
        @jax.custom_jvp
        def known(value: Array, x: Array, rest: Arrays) -> Array:
            return value

        def derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
            _, x, rest = primals
            return known(*primals), slope(x, *rest) * self.real(tangents[1])

        known.defjvp(derivative)
        return known(value, self.real(x), rest)

    def differentiated_as(self, values: T, smooth: Callable[..., T], *inputs: Any) -> T:
        @jax.custom_jvp
        def known(values: T, inputs: Any) -> T:
            return values

        def derivative(primals: Any, tangents: Any) -> tuple[T, T]:
            with self.scope():
                return known(*primals), jax.jvp(smooth, primals[1], tangents[1])[1]

        known.defjvp(derivative)
        return known(values, inputs)

    def host_call(
        self,
        function: Callable[..., Sequence[Any]],
        shapes: Shapes,
        *arrays: Array,
        stacks: bool = False,
    ) -> Arrays:
        if not self.is_traced():
            return super().host_call(function, shapes, *arrays)
        # Floats cross as bytes: the callback's thread is outside any local float64 scope.
        dtype = np.dtype(self.dtype)

        def call(*packed: Array) -> list[Array]:
            values = (np.array(a, order="C").view(dtype)[..., 0].astype(np.float64) for a in packed)
            with np.errstate(all="ignore"):
                return [
                    np.array(a, dtype, order="C")[..., None].view(np.uint8)
                    for a in function(*values)
                ]

        results = [jax.ShapeDtypeStruct((*shape, dtype.itemsize), np.uint8) for shape in shapes]
        packed = (
            lax.bitcast_convert_type(_with_no_derivative(self.real(a)), np.uint8) for a in arrays
        )
        method = "broadcast_all" if stacks else "sequential"
        found = jax.pure_callback(call, results, *packed, vmap_method=method)
        return tuple(lax.bitcast_convert_type(a, dtype) for a in found)

    def across(self, mesh: Any) -> Ops:
        if mesh is None:
            return self
        devices = (
            jax.devices() if mesh is True else np.ravel(getattr(mesh, "devices", mesh)).tolist()
        )
        if not devices or not all(isinstance(device, jax.Device) for device in devices):
            raise ValueError(f"mesh is {mesh!r}; it must be a jax mesh, a list of devices, or True")
        return JaxOps(self.bits, mesh=Mesh(np.array(devices), (AXIS,)))

    def put(self, array: Array, rows: Array, values: Array) -> Array:
        return array.at[rows].set(values)

    def store(self, array: Array, index: Any, value: Array) -> Array:
        return array.at[index].set(value)

    def head(self, array: Array, count: Any) -> Array:
        return array

    def pick(self, array: Array, index: Array) -> Array:
        return array[jnp.arange(len(index)), index]

    def count(self, indices: Array, length: int) -> Array:
        def count_row(row: Array) -> Array:
            return jnp.zeros(length, jnp.int32).at[row].add(1, mode="promise_in_bounds")

        return jax.vmap(count_row)(indices)

    def kth_smallest(self, words: Array, k: int) -> Array:
        # XLA has no partition and sorts slowly, so find the answer one bit at a time.
        def settle_bit(bit: Array, found: Array) -> Array:
            trial = found | (jnp.uint32(1 << 31) >> bit.astype(jnp.uint32))
            below = jnp.sum(words < trial, axis=1, keepdims=True, dtype=jnp.int32)
            return jnp.where(below <= k, trial, found)

        return self.repeat(32, settle_bit, jnp.zeros_like(words[:, :1]))

    def unpermute(self, values: Array, order: Array, length: int) -> Array:
        def place(row: Array, where: Array) -> Array:
            return jnp.zeros(length, values.dtype).at[where].set(row, mode="drop")

        return jax.vmap(place)(values, order)

    def pairs(self, rows: Array) -> Array:
        first, second = np.tril_indices(rows.shape[0])
        return rows[first] * rows[second]

    def whitener(self, gram: Array) -> Array:
        return _whitener(gram)

    def triangle(self, matrix: Array) -> Array:
        return jnp.linalg.qr(matrix, mode="r")

    def solve_upper(self, upper: Array, right: Array) -> Array:
        return solve_triangular(upper, right)

    def solve_definite(self, matrices: Array, right: Array) -> Array:
        return cho_solve((lax.linalg.cholesky(matrices, symmetrize_input=False), True), right)


@lru_cache(maxsize=256)
def _compiled(
    kernel: Callable[..., Any],
    bits: int,
    hopeful: bool,
    mesh: Any,
    options: tuple[tuple[str, Any], ...],
) -> Callable[..., Any]:
    def program(*arrays: Any) -> tuple[Any, Array | None]:
        _make_room()
        ops = JaxOps(bits, [] if hopeful else None, inside=True, mesh=mesh)
        result = kernel(ops, *arrays, **dict(options))
        return result, any_of(ops.doubts) if ops.doubts else None

    program.__name__ = kernel.__name__
    return jax.jit(program)


def _make_room() -> None:
    """A program for one shape holds hundreds of memory maps, and XLA crashes at Linux's limit."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > _MOST_MAPS:
        _compiled.cache_clear()
        gc.collect()


@jax.custom_jvp
def _with_no_derivative(array: Array) -> Array:
    """Without this, jax would take the derivative through a callback's bytes to be 0."""
    return array


@_with_no_derivative.defjvp
def _(primals: Arrays, tangents: Arrays) -> tuple[Array, Array]:
    raise TypeError(NO_DERIVATIVE)


@jax.custom_jvp
def _whitener(gram: Array) -> Array:
    lower = lax.linalg.cholesky(gram, symmetrize_input=False)
    inverse = solve_triangular(lower.T, jnp.eye(len(gram), dtype=gram.dtype))
    return jnp.where(jnp.isfinite(inverse), inverse, 0)


@_whitener.defjvp
def _(primals: Arrays, tangents: Arrays) -> tuple[Array, Array]:
    # Written from the result alone, so that a failed factor on an unused route spreads no NaN.
    inverse = _whitener(*primals)
    inner = inverse.T @ tangents[0] @ inverse
    inner = (inner + inner.T) / 2
    return inverse, -inverse @ (jnp.triu(inner) - jnp.diag(jnp.diag(inner)) / 2)


_ops = cache(JaxOps)


def ops_on(array: Array | None, bits: int) -> Ops:
    return _ops(bits)


def device_name() -> str:
    return str(jax.devices()[0].device_kind)


def key_words(seed: Array) -> Array:
    """The two words of a key or an integer. `jax.random.key(7)` gives those of 7."""
    if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key):
        seed = jax.random.key_data(seed)
    if seed.shape == (2,) and seed.dtype == jnp.uint32:
        return seed
    if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
        raise ValueError(
            f"seed has shape {seed.shape} and type {seed.dtype}; it must be one integer or one "
            "default (threefry) key. Use jax.vmap for several"
        )
    high = seed >> 32 if seed.dtype.itemsize == 8 else jnp.zeros_like(seed)
    return jnp.stack([high, seed]).astype(jnp.uint32)
