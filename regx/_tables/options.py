"""The options of `regx.read`, checked."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from regx._backend.options import choose, whole
from regx._tables.numbers import MISSING

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", r"\s+": " "}


class Options(NamedTuple):
    sep: str | None
    decimal: str | None
    header: int | Sequence[str] | None  # a line from 0, or the names for a file that has none
    missing: tuple[str, ...] | None
    summaries: str | tuple[int, ...] | None  # "keep", "drop", or rows from 1
    table: str | int | None  # "all", or a number from 1
    is_sheet: bool = False  # Its numbers were stored as such, so 1.234 is a fraction.

    @property
    def codes(self) -> tuple[str, ...]:
        """What is missing in any column."""
        return ("",) if self.missing == () else (*MISSING, *(self.missing or ()))


def checked(
    *, sep: Any, decimal: Any, header: Any, missing: Any, summaries: Any, table: Any
) -> Options:
    if decimal is not None:
        choose("decimal", decimal, (".", ","))
    if table is not None and table != "all":
        table = whole("table, unless it is 'all',", table, 1)
    return Options(
        _sep(sep), decimal, _header(header), _missing(missing), _summaries(summaries), table
    )


def _sep(sep: Any) -> str | None:
    if sep is None:
        return None
    sep = _SEPARATORS.get(sep, sep)
    if not isinstance(sep, str) or len(sep.encode()) != 1 or sep in '"\r\n':
        raise ValueError(f"sep is {sep!r}; it must be one ASCII character, 'tab' or 'space'")
    return sep


def _header(header: Any) -> int | Sequence[str] | None:
    if header is None:
        return None
    if header is False:
        return ()
    if isinstance(header, Iterable) and not isinstance(header, str):
        return [str(name) for name in header]
    return whole("header, a line counted from 1,", 1 if header is True else header, 1) - 1


def _missing(missing: Any) -> tuple[str, ...] | None:
    if missing is None:
        return None
    codes = (str(code).strip() for code in _as_many(missing))
    return tuple(code for code in codes if code)


def _summaries(summaries: Any) -> str | tuple[int, ...] | None:
    if summaries is None:
        return None
    if isinstance(summaries, str):
        return choose("summaries", summaries, ("keep", "drop"))
    return tuple(whole("a row in summaries", row, 1) for row in _as_many(summaries))


def _as_many(value: Any) -> Iterable[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
