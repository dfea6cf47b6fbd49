"""Immutable records of arrays that pickle and pass through jax's transformations."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from regx._backend.choice import is_array, ops_for, to_host
from regx._backend.ops import Array, Ops
from regx._backend.tree import Tree, map_leaves, register_pytrees
from regx._pickling import Tagged

T = TypeVar("T")


class Record(Tree):
    """A tree whose numpy arrays cannot be changed. Its `status` has the shape of any batch axes."""

    def __post_init__(self) -> None:
        register_pytrees()
        for name, value in self.__dict__.items():
            if type(value) is np.ndarray:
                self.__dict__[name] = _seal(value)

    @property
    def _ops(self) -> Ops:
        """The primitives of the library and float type that the arrays are in."""
        raise NotImplementedError

    def _map_arrays(self, function: Callable[[Array], Array]) -> Self:
        return map_leaves(lambda leaf: function(leaf) if is_array(leaf) else leaf, self)

    def on_host(self) -> Self:
        """The same record in numpy arrays."""
        return self if self._ops.name == "numpy" else self._map_arrays(to_host)

    def _for_pickle(self) -> Self | Tagged:
        # jax would unpickle float64 as float32 where x64 is off.
        if self._ops.name == "jax":
            return Tagged("OnJax", {"record": self.on_host(), "bits": self._ops.bits})
        return self


class derived(Generic[T]):
    """A record's property: computed in the backend's scope, and kept unless it is a tracer."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    @overload
    def __get__(self, record: None, owner: type) -> Self: ...
    @overload
    def __get__(self, record: Record, owner: type) -> T: ...
    def __get__(self, record: Any, owner: type) -> Any:
        if record is None:
            return self
        ops = record._ops
        with ops.scope():
            if record.status.ndim:
                value = ops.each_member(lambda member: getattr(member, self.name), record)
            else:
                value = self.compute(record)
        if not ops.is_traced():
            value = record.__dict__[self.name] = _seal_all(value)
        return value


class part:
    """A record's property that is the like-named field of another of its attributes."""

    def __init__(self, holder: str, doc: str) -> None:
        self.holder, self.__doc__ = holder, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: Record | None, owner: type) -> Array:
        return self if record is None else _seal(getattr(getattr(record, self.holder), self.name))


def _seal(value: Any) -> Any:
    """A numpy array that cannot be changed, or a plain numpy scalar."""
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
        return value if value.ndim else value[()]
    return value


def _seal_all(value: T) -> T:
    if isinstance(value, Record):
        return value
    return _seal(value) if type(value) is np.ndarray else map_leaves(_seal, value)


def to_jax(record: Record, bits: int) -> Record:
    ops = ops_for({}, "jax", f"float{bits}")
    with ops.scope():
        return record._map_arrays(ops.xp.asarray)
