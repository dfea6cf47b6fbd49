"""What there is to show, with nothing about how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from regx._display.numbers import ToErrors

PAPER_DIGITS = 4
_MOST_ESTIMATES = 200  # that are printed


@dataclass(frozen=True)
class Table:
    """Named columns of equal length, and a label for each row."""

    heading: str
    labels: Any
    columns: Mapping[str, Any]
    #: Printing stops after this many rows. A data frame always has them all.
    most: int = 30
    digits: int = 6
    #: The columns that a reader sees, where they are not those of a data frame.
    shown: Mapping[str, Any] | None = None
    shown_labels: Sequence[str] | None = None  #: the same for its rows

    @property
    def visible_labels(self) -> Any:
        return self.labels if self.shown_labels is None else self.shown_labels


@dataclass(frozen=True)
class Description:
    """A title, the main table, named figures that go with it, and notes."""

    title: str
    table: Table
    figures: Mapping[str, Any] | None = None
    notes: Sequence[str] = ()
    #: Further tables, which come after the figures.
    more: Sequence[Table] = ()
    digits: int = 6  # of the figures
    #: Sentences that the table cannot be read without. Unlike notes, they go into a paper.
    legend: Sequence[str] = ()

    def rounded(self) -> "Description":
        """As a paper would print it."""
        table, *more = (
            replace(each, digits=min(each.digits, PAPER_DIGITS))
            for each in (self.table, *self.more)
        )
        return replace(self, table=table, more=more, digits=PAPER_DIGITS)


def table_of_estimates(heading: str, labels: Any, columns: Mapping[str, Any], ends: Any) -> Table:
    """The first two `columns` are estimates and their standard errors. `ends` are 95% intervals."""
    (name, values), (_, stderr), *tests = columns.items()
    on_scale = {name: values, "stderr": stderr, "95% lower": ends[:, 0], "upper": ends[:, 1]}
    shown = {name: ToErrors(values, stderr) for name, values in on_scale.items()} | dict(tests)
    return Table(heading, labels, columns, _MOST_ESTIMATES, PAPER_DIGITS, shown)
