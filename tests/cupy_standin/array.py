"""The device array."""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

events = Counter()


@dataclass
class Device:
    id: int = 0
    mem_info = (6 << 30, 8 << 30)  # Free and total

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def synchronize(self):
        pass


def unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, list | tuple):
        return type(value)(map(unwrap, value))
    return value._host if isinstance(value, ndarray) else value


def wrap(value):
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return ndarray(np.asarray(value))  # cupy has no scalars.


def lift(function, keywords="", *, lists=True, event="operations"):
    """A numpy function on device arrays, with only the keywords that cupy has too."""

    def lifted(*args, **options):
        if unknown := set(options) - set(keywords.split()):
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        if not lists and any(isinstance(arg, list | tuple) for arg in args):
            raise TypeError("Unsupported type <class 'list'>")
        events[event] += 1
        with np.errstate(all="ignore"):
            return wrap(function(*unwrap(args), **{k: unwrap(v) for k, v in options.items()}))

    lifted.keywords = keywords.split()
    return lifted


def asarray(a, dtype=None):
    if isinstance(a, ndarray):
        return a.astype(dtype or a.dtype, copy=False)
    host = np.array(a, dtype)
    if host.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {host.dtype}")
    events["uploads"] += 1
    return ndarray(host)


class ndarray:
    __array_ufunc__ = None  # numpy's operators then defer to ours, which refuse its arrays.
    __hash__ = None
    device = Device()

    def __init__(self, host):
        self._host = host

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def get(self):
        events["reads"] += 1
        return self._host.copy()

    def astype(self, dtype, order="K", copy=True):
        return _astype(self, dtype, order) if copy or self.dtype != dtype else self

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        key, gathers = self._key(key)
        events["operations" if gathers else "views"] += 1
        return wrap(self._host[key])

    def __setitem__(self, key, value):
        key, gathers = self._key(key)
        events["operations"] += 1
        self._host[key] = unwrap(asarray(value) if gathers else value)

    def _key(self, key):
        """The key as numpy takes it, and whether it holds an array."""
        parts = key if isinstance(key, tuple) else (key,)
        parts = [unwrap(asarray(p) if isinstance(p, list | np.ndarray) else p) for p in parts]
        widths = [p.ndim if _is_mask(p) else int(p is not None and p is not ...) for p in parts]
        axis = 0
        for i, part in enumerate(parts):
            if _is_mask(part):
                events["reads"] += 1  # The result's size must be known.
            elif isinstance(part, np.ndarray):
                parts[i] = part.astype(np.int64, casting="same_kind") % self.shape[axis]
            axis += self.ndim - sum(widths) if part is ... else widths[i]
        return tuple(parts), any(isinstance(part, np.ndarray) for part in parts)


def _is_mask(part):
    return isinstance(part, np.ndarray) and part.dtype == bool


def _reader(name):
    return lambda self, *args: getattr(self.get(), name)(*args)


def _method(keywords="", **options):
    return lambda name: lift(getattr(np.ndarray, name), keywords, **options)


_astype = lift(np.ndarray.astype)
_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
_OPERATORS = [side + name for name in _BINARY.split() for side in ("", "r", "i")]
_OPERATORS += ["matmul", "rmatmul", "lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert"]
_MEMBERS = {
    "shape ndim size dtype itemsize nbytes": lambda name: property(attrgetter(f"_host.{name}")),
    "T mT": lambda name: property(lift(attrgetter(name), event="views")),
    "reshape ravel transpose view": _method(event="views"),
    "sum max min mean all any": _method("axis keepdims"),
    "copy sort round": _method(),
    "__bool__ __int__ __float__ __format__ __repr__ __str__ item tolist": _reader,
    " ".join(f"__{name}__" for name in _OPERATORS): _method(lists=False),
}
for _names, _make in _MEMBERS.items():
    for _name in _names.split():
        setattr(ndarray, _name, _make(_name))
