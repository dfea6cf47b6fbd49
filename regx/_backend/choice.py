"""Which library, device and float type a call runs on."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias, get_args

import array_api_compat as compat
import numpy as np

from regx._backend.numpy_ops import ops_on
from regx._backend.ops import Array, BackendError, Ops
from regx._backend.options import choose

BackendName = Literal["numpy", "jax", "cupy", "auto"]
#: An integer from 0 to 2⁶⁴ − 1, or a jax key.
Seed: TypeAlias = int | Any
#: A jax mesh, a list of jax devices, or True for all of them.
Mesh: TypeAlias = Literal[True] | Sequence[Any] | Any

_NUMPY = {32: ops_on(None, 32), 64: ops_on(None, 64)}
#: The libraries that have an adapter, `<name>_ops`, and how to install each. An adapter has the
#: functions `ops_on(array or None, bits)` and `device_name()`, which raises a `BackendError`.
_ADAPTERS = {
    "numpy": "run: pip install numpy",
    "jax": 'install regx with its "jax" extra, or run: pip install jax',
    "cupy": 'install regx with its "cuda12" or "cuda13" extra, or run: '
    'pip install "cupy-cuda13x[ctk]" (cupy-cuda12x for CUDA 12)',
}


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or bool(compat.is_array_api_obj(value))


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def library(array: Array) -> str:
    """The name of the library that an array belongs to."""
    if isinstance(array, (np.ndarray, np.generic)):
        return "numpy"
    if compat.is_jax_array(array):
        return "jax"
    name = compat.array_namespace(array).__name__.removeprefix("array_api_compat.")
    return str(name.partition(".")[0])


def ops_of(array: Array, bits: int | None = None) -> Ops:
    """The primitives for an array's library and device, in its float type or in `bits`."""
    name = library(array)
    if name == "numpy":
        return _NUMPY[bits or (32 if array.dtype == np.float32 else 64)]
    bits = bits or (64 if "float64" in str(array.dtype) else 32)
    if name in _ADAPTERS or name == "torch":
        return _adapter(name).ops_on(array, bits)  # type: ignore[no-any-return]
    if name == "dask":
        raise TypeError("here a dask array must be computed first: only regx.fit takes one")
    return _portable(name, compat.array_namespace(array), compat.device(array), bits)


def ops_for(arrays: dict[str, Array], backend: str | None = None, dtype: Any = None) -> Ops:
    """The primitives for a call on these named arrays. The first two decide the float type."""
    if backend is dtype is None and all(map(_is_plain, arrays.values())):
        return _NUMPY[64]
    foreign = {name: a for name, a in arrays.items() if library(a) != "numpy"}
    bits = _bits(list(arrays.items())[:2]) if dtype is None else _bits_named(dtype)
    if backend is not None:
        backend = choose("backend", backend, get_args(BackendName))
        if backend == "auto":
            backend = "cupy" if _state("cupy").startswith("ready") else "numpy"
        if all(library(a) != backend for a in foreign.values()):
            _device_name(backend)
            return _adapter(backend).ops_on(None, bits)  # type: ignore[no-any-return]
        foreign = {name: a for name, a in foreign.items() if library(a) == backend}
    if len({library(array) for array in foreign.values()}) > 1:
        owners = ", ".join(f"{name} is a {library(a)} array" for name, a in foreign.items())
        raise TypeError(f"{owners}: use one library, or pass backend= to move them all")
    return ops_of(next(iter(foreign.values())), bits) if foreign else _NUMPY[bits]


def move(ops: Ops, array: Array, dtype: Any = None) -> Array:
    """An array of any library, on the device of `ops`. Call it inside `ops.scope()`."""
    return ops.asarray(array if library(array) in (ops.name, "numpy") else to_host(array), dtype)


def to_host(array: Array) -> np.ndarray[Any, Any]:
    return ops_of(array).to_host(array) if is_array(array) else np.asarray(array)


def backends() -> dict[str, str]:
    """Say which backends can run on this machine. It imports each that is installed.

    Returns
    -------
    dict of str to str
        For each backend, "ready:" with its version and device, or what keeps it from running.

    Examples
    --------
    >>> regx.backends()["numpy"].startswith("ready")
    True
    """
    return {name: _state(name) for name in _ADAPTERS}


def _is_plain(array: Array) -> bool:
    return type(array) is np.ndarray and array.dtype.char == "d"


@cache
def _adapter(name: str) -> Any:
    return import_module(f"regx._backend.{name}_ops")


def _device_name(name: str) -> str:
    """Raises if the backend cannot run."""
    try:
        __import__(name)
        return str(_adapter(name).device_name())
    except BackendError:
        raise
    except ImportError as error:
        cause = "is not installed" if error.name == name else f"does not load ({error})"
        raise BackendError(f"{name} {cause}: {_ADAPTERS[name]}") from None


def _state(name: str) -> str:
    try:
        device = _device_name(name)
    except BackendError as error:
        return str(error)
    return f"ready: {sys.modules[name].__version__} on {device}"


_portable = cache(Ops)


def _bits(arrays: list[tuple[str, Array]]) -> int:
    """The widest float type among the arrays. Integers count as their library's default."""
    widths = []
    for name, array in arrays:
        if isinstance(array, np.ndarray):
            width = 8 * array.itemsize if array.dtype.kind == "f" else None
        else:
            xp = compat.array_namespace(array)
            width = xp.finfo(array.dtype).bits if xp.isdtype(array.dtype, "real floating") else None
        if width and width > 64:
            raise TypeError(f'{name} is wider than float64: pass dtype="float64" to round it')
        widths.append(width)
    if None in widths and any(library(array) == "jax" for _, array in arrays):
        default = 64 if sys.modules["jax"].config.jax_enable_x64 else 32
        widths = [width or default for width in widths]
    return max([32, *(width or 64 for width in widths)]) if widths else 64


def _bits_named(dtype: Any) -> int:
    name = "float64" if dtype is float else getattr(dtype, "__name__", str(dtype))
    return int(choose("dtype", name.rpartition(".")[2], ("float32", "float64"))[-2:])
