"""What there is to show, with nothing about how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """Named columns of equal length, and a label for each row."""

    heading: str
    labels: Any
    columns: Mapping[str, Any]
    #: Printing stops after this many rows. A data frame always has them all.
    most: int = 30
    digits: int = 6


@dataclass(frozen=True)
class Description:
    """A title, the main table, named figures that go with it, and notes."""

    title: str
    table: Table
    figures: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    #: Further tables, which come after the figures.
    more: Sequence[Table] = ()
