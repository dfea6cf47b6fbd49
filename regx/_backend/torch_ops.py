"""The torch adapter: the portable primitives, and what keeps `backward()` right."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from array_api_compat import torch as compat

from regx._backend.ops import NO_DERIVATIVE, Arrays, Ops, Shapes, T
from regx._backend.ops import NativeArray as Array
from regx._backend.tree import leaves, map_leaves


class TorchOps(Ops):
    differentiates = True

    def __init__(self, device: Any, bits: int) -> None:
        super().__init__("torch", compat, device, bits)
        self.word = torch.int32  # It has no arithmetic on unsigned words. These hold the same bits.

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        if torch.is_tensor(value):  # Whether torch.asarray keeps gradients depends on its version.
            return value.to(self.device, self.dtype if dtype is None else dtype)
        return super().asarray(value, dtype)

    def to_host(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(array.detach().cpu())

    def constant(self, array: T) -> T:
        return map_leaves(lambda leaf: leaf.detach() if torch.is_tensor(leaf) else leaf, array)

    def with_slope(
        self, value: Array, x: Array, slope: Callable[..., Array], *rest: Array
    ) -> Array:
        if not x.requires_grad:
            return value
        return value + slope(x.detach(), *rest) * torch.nan_to_num(x - x.detach())

    def differentiated_as(self, values: T, smooth: Callable[..., T], *inputs: Any) -> T:
        if not any(getattr(leaf, "requires_grad", False) for leaf in leaves(inputs)):
            return values
        return map_leaves(lambda a, b: a.detach() + (b - b.detach()), values, smooth(*inputs))

    def host_call(
        self,
        function: Callable[..., Sequence[Any]],
        shapes: Shapes,
        *arrays: Array,
        stacks: bool = False,
    ) -> Arrays:
        found = super().host_call(function, shapes, *arrays)
        return tuple(_WithNoDerivative.apply(value, *arrays) for value in found)


class _WithNoDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Without this, a result from the host would count as a constant."""

    @staticmethod
    def forward(context: Any, value: Array, *inputs: Array) -> Array:
        return value.clone()

    @staticmethod
    def backward(context: Any, *gradients: Array) -> Array:
        raise TypeError(NO_DERIVATIVE)


_ops = cache(TorchOps)


def ops_on(array: Array, bits: int) -> Ops:
    return _ops(array.device, bits)
