"""Checks of plain options, with messages that say what arrived and what is allowed."""

import operator
from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeVar

_MOST_LISTED = 12

Option = TypeVar("Option", bound=str)


def listing(items: Iterable[Any], most: int = _MOST_LISTED) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def nearest(word: Any, allowed: Iterable[Any]) -> str:
    """A suggestion to end a message with, or nothing."""
    import difflib

    folded = {str(name).casefold(): name for name in allowed}
    close = difflib.get_close_matches(str(word).casefold(), folded, n=1)
    return f". Did you mean {folded[close[0]]!r}?" if close else ""


def choose(name: str, value: Any, allowed: tuple[Option, ...]) -> Option:
    if isinstance(value, str) and value in allowed:
        return allowed[allowed.index(value)]
    options = listing(map(repr, allowed))
    raise ValueError(f"{name} is {value!r}; it must be one of {options}{nearest(value, allowed)}")


def whole(name: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool) or number < least:
        raise ValueError(f"{name} is {value!r}; it must be a whole number of at least {least}")
    return number


def share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} is {value!r}; it must lie between 0 and 1, both excluded")
    return float(value)


def within_memory(what: str, needed: int, available: int) -> None:
    if needed > available:
        raise ValueError(
            f"{what} would need about {needed / 2**30:,.1f} GiB of memory; "
            f"the limit here is the {available / 2**30:,.1f} GiB that this process can still have"
        )
