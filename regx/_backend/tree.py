"""Arrays nested in tuples, named tuples, lists and dicts. None is an empty branch, as in jax."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def map_leaves(function: Callable[..., Any], tree: T, *others: Any) -> T:
    """A tree of the same shape, with `function` of each leaf and of its match in the `others`."""
    found: Any
    if isinstance(tree, tuple | list):
        found = [map_leaves(function, *group) for group in zip(tree, *others, strict=True)]
        found = type(tree)(*found) if hasattr(tree, "_fields") else type(tree)(found)
    elif isinstance(tree, dict):
        found = {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    else:
        found = None if tree is None else function(tree, *others)
    return found  # type: ignore[no-any-return]


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple | list | dict):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(branch)
    elif tree is not None:
        yield tree
