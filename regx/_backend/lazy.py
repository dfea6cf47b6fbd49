"""Values that an object in a kernel computes when first asked."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

from regx._backend.ops import Ops

T = TypeVar("T")


class InKernel:
    """An object that lives within one kernel, and may have `remembered` values."""

    def __init__(self, ops: Ops) -> None:
        self.ops, self._level = ops, ops.trace_level()


class remembered(Generic[T]):
    """A cached property. On jax, a value first needed inside a loop or a branch is not kept."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    @overload
    def __get__(self, holder: None, owner: type) -> Self: ...
    @overload
    def __get__(self, holder: InKernel, owner: type) -> T: ...
    def __get__(self, holder: InKernel | None, owner: type) -> Any:
        if holder is None:
            return self
        value = self.compute(holder)
        if holder.ops.trace_level() == holder._level:
            vars(holder)[self.name] = value
        return value
