"""A result describes itself once, as plain tables with notes. Each rendering is made from that."""

from regx._display.description import Description, Table
from regx._display.progress import progress_bar
from regx._display.render import named_columns, plain, to_frame, to_html, to_json_value, to_text

__all__ = [
    "Description",
    "Table",
    "named_columns",
    "plain",
    "progress_bar",
    "to_frame",
    "to_html",
    "to_json_value",
    "to_text",
]
