"""The modules. Every name and keyword here is in cupy 14.2: check before adding one."""

from contextlib import nullcontext
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.cupy_standin import kernels
from tests.cupy_standin.array import Device, asarray, events, lift, ndarray, unwrap

MODULES = {}

_SHARED = """bool_ int8 int16 int32 int64 intp uint8 uint16 uint32 uint64 float32 float64 complex64
    complex128 integer dtype finfo iinfo isdtype issubdtype nan inf pi e newaxis"""
_ELEMENTWISE = """abs sqrt square exp expm1 log log1p sin cos hypot power maximum minimum isfinite
    isnan isinf sign floor ceil round conj logical_and logical_or logical_not invert left_shift
    right_shift arccos arccosh arcsin arcsinh arctan arctan2 arctanh matmul"""
_VIEWS = "reshape ravel broadcast_to broadcast_arrays moveaxis transpose swapaxes"
_BY_KEYWORDS = {
    "": "ascontiguousarray column_stack einsum",
    "axis": "concatenate stack expand_dims squeeze repeat flip",
    "axis keepdims": "max min all any argmax argmin",
    "axis dtype keepdims": "sum prod mean",
    "axis dtype": "cumsum",
    "axis kind": "sort argsort",
    "dtype": "zeros ones full zeros_like ones_like full_like",
    "stop step dtype": "arange",
    "M k dtype": "eye",
    "k": "triu tril triu_indices",
    "offset axis1 axis2": "diagonal",
}


def _module(name, **members):
    module = MODULES[name] = ModuleType(name)
    vars(module).update(members, __all__=list(members))
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(MODULES[parent], child, module)
    return module


def _empty(shape, dtype=float):
    return np.full(shape, 113).astype(dtype)


def _take(a, indices, axis=None):
    return np.take(a, indices, axis, mode="wrap")


def _take_along_axis(a, indices, axis):
    return np.take_along_axis(a, indices % a.shape[axis], axis)


def _where(condition, x, y):
    return np.where(condition.astype(bool), x, y)  # A Python bool is refused.


def _add_at(a, indices, b):
    np.add.at(unwrap(a), a._key(indices)[0], unwrap(asarray(b)))


def _or_garbage(function, *stacks):
    """cupy ignores the status of a factorisation, so a failed member can look like an answer."""
    try:
        return function(*stacks)
    except np.linalg.LinAlgError:
        if stacks[0].ndim == 2:
            return np.eye(*stacks[-1].shape, dtype=stacks[-1].dtype) / 2 + 0.25
        return np.stack([_or_garbage(function, *member) for member in zip(*stacks, strict=True)])


def _solve(a, b):
    if b.ndim == 1:
        return _solve(a, np.broadcast_to(b, a.shape[:-1])[..., None])[..., 0]
    if a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    if a.shape[-1] > _settings["gesv_limit"]:
        events["operations"] += a[..., 0, 0].size  # A Python loop
    return _or_garbage(np.linalg.solve, a, b)


_settings = {"gesv_limit": 256}
_pool = SimpleNamespace(
    free_bytes=lambda: 0, total_bytes=lambda: 0, get_limit=lambda: 0, free_all_blocks=lambda: None
)
_add = lift(np.add, lists=False)
_add.at = _add_at

_module(
    "cupy",
    **{name: getattr(np, name) for name in _SHARED.split()},
    **{name: lift(getattr(np, name), lists=False) for name in _ELEMENTWISE.split()},
    **{name: lift(getattr(np, name), event="views") for name in _VIEWS.split()},
    **{
        name: lift(getattr(np, name), keywords)
        for keywords, names in _BY_KEYWORDS.items()
        for name in names.split()
    },
    ndarray=ndarray,
    asarray=asarray,
    asnumpy=lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
    add=_add,
    empty=lift(_empty, "dtype", event="views"),
    take=lift(_take, "axis"),
    take_along_axis=lift(_take_along_axis, "axis"),
    where=lift(_where, lists=False),
    nonzero=lift(np.nonzero, event="reads"),
    ElementwiseKernel=kernels.ElementwiseKernel,
    ReductionKernel=kernels.ReductionKernel,
    get_default_memory_pool=lambda: _pool,
).__version__ = "14.2.0"
_module(
    "cupy.linalg",
    cholesky=lift(lambda a: _or_garbage(np.linalg.cholesky, a)),
    solve=lift(_solve),
    eigh=lift(np.linalg.eigh),
    qr=lift(np.linalg.qr, "mode"),
    svd=lift(np.linalg.svd, "full_matrices compute_uv"),
    norm=lift(np.linalg.norm, "ord axis keepdims"),
    lstsq=None,  # array-api-compat imports it.
)
_module("cupy.fft")
_module("cupy.random", random=lift(np.random.default_rng(0).random))
_module(
    "cupy.cublas",
    get_batched_gesv_limit=lambda: _settings["gesv_limit"],
    set_batched_gesv_limit=lambda limit: _settings.update(gesv_limit=limit),
)
_module("cupy.cuda", Device=Device)
_module("cupy.cuda.device", Device=Device)
_module(
    "cupy.cuda.runtime",
    getDeviceCount=lambda: 1,
    getDeviceProperties=lambda device: {"name": b"a stand-in"},
)
_module("cupyx", errstate=lambda *, linalg: nullcontext())
