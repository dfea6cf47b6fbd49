"""A lane is an array library, a way of calling it and a float type."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from regx._backend import Record
from regx._backend.choice import is_array, library, to_host

NAMES = ("numpy", "jax", "jit", "strict", "torch", "cupy")
ON_GPU = ("jax", "jit", "cupy")


@dataclass
class Lane:
    name: str
    bits: int
    module: object
    device: object = None

    @property
    def raises(self):
        """Whether bad values raise. In compiled code they give NaN and a status."""
        return self.name != "jit"

    def pick(self, double, single):
        return double if self.bits == 64 else single

    def round(self, values):
        """Floats as this lane stores them, so that a reference can start from the same data."""
        return np.asarray(values, f"float{self.bits}").astype(float)

    def array(self, values):
        values = np.array(values)
        if values.dtype.kind == "f":
            values = values.astype(f"float{self.bits}")
        return self.module.asarray(values, **({"device": self.device} if self.device else {}))

    def run(self, function, *arrays):
        """`function(*arrays)` on this lane, with its results brought back to numpy."""
        arrays = [a if a is None else self.array(a) for a in arrays]
        result = (_compiled(function) if self.name == "jit" else function)(*arrays)
        return self._fetch(result, arrays[0])

    def on_fit(self, function, fit, *arrays):
        """`function(fit, *arrays)` for a fit made on numpy. Compiling no fit saves seconds."""
        assert fit._ops.bits == self.bits
        fit = fit._map_arrays(self.array)
        arrays = [self.array(a) for a in arrays]
        result = (_compiled(function) if self.name == "jit" else function)(fit, *arrays)
        return self._fetch(result, fit._factor.design.columns)

    def _fetch(self, value, like):
        if isinstance(value, Record):
            return value._map_arrays(lambda array: self._fetch(array, like))
        if isinstance(value, dict):
            return {name: self._fetch(item, like) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._fetch(item, like) for item in value]
        if not is_array(value):
            return value
        assert library(value) == library(like)
        assert getattr(value, "device", "cpu") == like.device
        host = to_host(value)
        assert host.dtype.kind != "f" or host.dtype == f"float{self.bits}"
        return host


@contextmanager
def opened(name, bits):
    with ExitStack() as stack:
        module, device = np, None
        if name in ("jax", "jit"):
            module = pytest.importorskip("jax.numpy")
            stack.enter_context(x64(bits == 64))  # float32 users have it off.
        elif name == "strict":
            module = pytest.importorskip("array_api_strict")
            device = module.Device("device1")
        elif name == "torch":
            module = pytest.importorskip("torch")
        elif name == "cupy":
            from tests.cupy_standin import real_or_stand_in

            module = stack.enter_context(real_or_stand_in())
        yield Lane(name, bits, module, device)


@contextmanager
def x64(on):
    """Set jax's global flag as a user would. Its local scope does not reach host callbacks."""
    import jax

    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", on)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


def missing_gpu():
    """Why the GPU lanes cannot run, or None."""
    import regx

    found = regx.backends()
    for name in ("cupy", "jax"):
        if not found[name].startswith("ready") or found[name].endswith("on cpu"):
            return f"--gpu needs {name} on a GPU: {found[name]}"
    return None


@cache
def _compiled(function):
    import jax

    return jax.jit(function)
