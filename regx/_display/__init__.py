"""A result describes itself once, as plain tables with notes. Each rendering is made from that."""

from regx._display.cells import plain
from regx._display.description import PAPER_DIGITS, Description, Table, table_of_estimates
from regx._display.progress import progress_bar
from regx._display.render import named_columns, to_frame, to_html, to_json_value, to_text

__all__ = [
    "PAPER_DIGITS",
    "Description",
    "Table",
    "named_columns",
    "plain",
    "progress_bar",
    "table_of_estimates",
    "to_frame",
    "to_html",
    "to_json_value",
    "to_text",
]
