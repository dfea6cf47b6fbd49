"""Arrays nested in tuples, named tuples, lists, dicts and `Tree`s. None is an empty branch.

These are jax's pytrees, so whatever passes through a loop here passes through jax's too.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, TypeVar, dataclass_transform

from numpy import ndarray

from regx._pickling import stored

T = TypeVar("T")
_SEQUENCES = (tuple, list)


def static(default: Any = MISSING) -> Any:
    """Mark a field of a `Tree` as holding no array. Its value must be hashable."""
    return field(default=default, metadata={"static": True})


@stored
@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Tree:
    """A subclass is a frozen dataclass of arrays, which may have `static` fields too."""

    _arrays: ClassVar[tuple[str, ...]]
    _statics: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        own = fields(cls)  # type: ignore[arg-type]
        cls._statics = tuple(f.name for f in own if f.metadata.get("static"))
        cls._arrays = tuple(f.name for f in own if f.name not in cls._statics)
        _unregistered.append(cls)
        register_pytrees()

    def __post_init__(self) -> None:
        register_pytrees()


_unregistered: list[type[Tree]] = []


def register_pytrees() -> None:
    """Tell jax about the trees, once the program has imported it."""
    while _unregistered and (registry := sys.modules.get("jax.tree_util")):
        if not hasattr(registry, "register_dataclass"):  # Another thread is still importing it.
            return
        cls = _unregistered.pop()
        registry.register_dataclass(cls, cls._arrays, cls._statics)


def map_leaves(function: Callable[..., Any], tree: T, *others: Any) -> T:
    """A tree of the same shape, with `function` of each leaf and of its match in the `others`."""
    found: Any
    if tree is None or type(tree) is ndarray:  # The usual cases first, for speed
        found = tree if tree is None else function(tree, *others)
    elif isinstance(tree, _SEQUENCES):
        found = [map_leaves(function, *group) for group in zip(tree, *others, strict=True)]
        found = type(tree)(*found) if hasattr(tree, "_fields") else type(tree)(found)
    elif isinstance(tree, dict):
        found = {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    elif isinstance(tree, Tree):
        found = {name: vars(tree)[name] for name in tree._statics}
        for name in tree._arrays:
            found[name] = map_leaves(function, *(vars(each)[name] for each in (tree, *others)))
        found = type(tree)(**found)
    else:
        found = function(tree, *others)
    return found  # type: ignore[no-any-return]


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Tree):
        tree = [vars(tree)[name] for name in tree._arrays]
    elif isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, _SEQUENCES):
        for branch in tree:
            if type(branch) is ndarray:
                yield branch
            elif branch is not None:
                yield from leaves(branch)
    elif tree is not None:
        yield tree


def with_leaves(tree: T, values: Iterable[Any]) -> T:
    """A tree of the same shape, with these leaves."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), tree)
