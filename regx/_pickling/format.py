"""In a pickle, each of regx's objects is the call `regx.restore(version, tag, fields)`.

So a pickle names no module of regx, and any class may move. Whatever is not regx's own, such as an
array, a table or a user's learner, is left to pickle.
"""

import dataclasses
from enum import Enum
from pkgutil import resolve_name
from typing import Any, SupportsIndex, TypeVar

from regx._pickling.tags import PLACES, tag_of

#: Raise it when a tag's fields change, and let `restore` bring the older fields up to date.
FORMAT = 1

C = TypeVar("C", bound=type)
_CONTAINERS = (tuple, list, set, frozenset)
_PLAIN = {str, int, float, bool, type(None)}


def restore(version: int, tag: str, fields: dict[str, Any]) -> Any:
    """Rebuild an object from a pickle. `pickle` calls this; to open a file, use `regx.load`.

    It is the only name of regx that a pickle holds, so it keeps its name and its parameters.

    Parameters
    ----------
    version : int
        The format in which the pickle was written.
    tag : str
        The kind of object, such as "Fit".
    fields : dict
        Its contents.

    Returns
    -------
    object

    Raises
    ------
    ValueError
        If a later version of regx wrote the pickle.
    """
    if version > FORMAT:
        raise ValueError(
            f"this pickle has format {version}, and this version of regx reads up to format "
            f"{FORMAT}: upgrade regx to open it"
        )
    if tag not in PLACES:
        raise ValueError(
            f"this pickle holds a {tag}, which this version of regx does not have: upgrade regx "
            "to open it"
        )
    make = resolve_name(PLACES[tag])
    if dataclasses.is_dataclass(make) and not make.__dataclass_params__.init:  # type: ignore[union-attr]
        return _filled(make, fields)  # Its constructor does not take its fields.
    return make(**fields)


restore.__module__ = "regx"


class Tagged:
    """Stands for an object on its way into a pickle. What comes out is the object."""

    def __init__(self, tag: str, fields: dict[str, Any]) -> None:
        self.tag, self.fields = tag, fields

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT, self.tag, _with_tags(self.fields))


def stored(cls: C) -> C:
    """Make a class that has a tag pickle by it, wherever its objects are held.

    Public classes need this, and so do those whose objects several results share. Any other is
    tagged by the object that holds it. A class may say what to store in its place, by a method
    `_for_pickle`. A subclass with no tag, such as a user's, pickles in the ordinary way.
    """
    cls.__reduce_ex__ = _reduce  # type: ignore[assignment,method-assign]
    if not hasattr(cls, "__copy__"):
        cls.__copy__ = _copy  # type: ignore[attr-defined]
    return cls


def field_names(cls: Any) -> tuple[str, ...]:
    """What a pickle holds of a dataclass, a named tuple or an enum. Derived values are left out."""
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    return ("value",) if issubclass(cls, Enum) else tuple(cls._fields)


def _reduce(self: Any, protocol: SupportsIndex) -> Any:
    if tag_of(type(self)) is None:
        return object.__reduce_ex__(self, protocol)
    kept = self._for_pickle() if hasattr(self, "_for_pickle") else self
    return (kept if isinstance(kept, Tagged) else _tagged(kept)).__reduce__()


def _copy(self: Any) -> Any:
    """`copy.copy` would otherwise go by `_reduce`, and keep the stand-ins."""
    return self if isinstance(self, tuple | Enum) else _filled(type(self), vars(self))


def _filled(cls: Any, fields: dict[str, Any]) -> Any:
    made = object.__new__(cls)
    vars(made).update(fields)
    return made


def _tagged(value: Any) -> Any:
    """The value's stand-in, or itself if it has no tag."""
    if (tag := tag_of(type(value))) is None:
        return value
    return Tagged(tag, {name: getattr(value, name) for name in field_names(type(value))})


def _with_tags(value: Any) -> Any:
    """The same containers, with a stand-in for each object that would name its own module."""
    kind: Any = type(value)
    if kind is dict:
        return {_with_tags(key): _with_tags(each) for key, each in value.items()}
    if kind in _CONTAINERS:
        return value if _PLAIN.issuperset(map(type, value)) else kind(map(_with_tags, value))
    # Pickle writes an object once, however many hold it, but only if it sees the object itself.
    return value if kind in _PLAIN or kind.__reduce_ex__ is _reduce else _tagged(value)
