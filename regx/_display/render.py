"""Descriptions as text, HTML, data frames and JSON. Users' text stays text in each."""

import html
import math
import textwrap
import unicodedata
from typing import Any

import numpy as np

from regx._display.description import Description, Table

_WIDTH = 88


def plain(text: Any) -> str:
    """Text with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def to_text(description: Description) -> str:
    def tables(*some: Table) -> list[str]:
        return ["\n".join([_aligned(_cells(t)), *_hidden(t)]) for t in some if len(t.labels)]

    parts = [plain(description.title), *tables(description.table)]
    if description.figures:
        pairs = [f"{name} {_cell(value)}" for name, value in description.figures.items()]
        rows = [pairs[start : start + 4] for start in range(0, len(pairs), 4)]
        parts.append(_aligned(rows, left=4, gap="    "))
    parts += tables(*description.more)
    if notes := [plain(note) for note in description.notes]:
        parts.append("\n".join(textwrap.fill(n, _WIDTH, subsequent_indent="  ") for n in notes))
    return "\n\n".join(parts)


def to_html(description: Description) -> str:
    def row(tag: str, cells: Any) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    def grid(table: Table) -> str:
        head, *body = _cells(table)
        rows = row("th", head) + "".join(row("td", cells) for cells in body)
        hidden = "".join(f"<p>{line}</p>" for line in _hidden(table))
        return f'<div style="overflow-x: auto"><table>{rows}</table></div>{hidden}'

    parts = [f"<p><strong>{html.escape(plain(description.title))}</strong></p>"]
    if len(description.table.labels):
        parts.append(grid(description.table))
    if figures := description.figures:
        pairs = "".join(
            f"<span>{html.escape(name)} <strong>{html.escape(_cell(value))}</strong></span> "
            for name, value in figures.items()
        )
        parts.append(f'<p style="display: flex; flex-wrap: wrap; gap: 0 1.5em">{pairs}</p>')
    parts += [grid(table) for table in description.more if len(table.labels)]
    parts += [f"<p>{html.escape(plain(note))}</p>" for note in description.notes]
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def to_frame(table: Table) -> Any:
    import pandas as pd

    labels = table.labels
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels, name=table.heading or None)
    return pd.DataFrame(dict(table.columns), index=index)


def named_columns(values: Any, names: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(values, columns=names)


def to_json_value(value: Any) -> Any:
    """Plain Python values, with null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: to_json_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def _hidden(table: Table) -> list[str]:
    hidden = len(table.labels) - table.most
    return [f"… and {hidden:,} more rows; to_frame() and JSON have them all."] * (hidden > 0)


def _cells(table: Table) -> list[list[str]]:
    shown = [list(column[: table.most]) for column in table.columns.values()]
    labels = [plain(label) for label in table.labels[: table.most]]
    body = [
        [label, *(_cell(v, table.digits) for v in row)]
        for label, *row in zip(labels, *shown, strict=True)
    ]
    return [[plain(name) for name in (table.heading, *table.columns)], *body]


def _cell(value: Any, digits: int = 6) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.item()
    if isinstance(value, float):
        if math.isnan(value):
            return "NaN"
        value += 0.0  # No −0
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e10 else f"{value:.{digits}g}"
    return f"{value:,}" if type(value) is int else plain(value)


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def _aligned(rows: list[list[str]], left: int = 1, gap: str = "  ") -> str:
    """The first `left` columns are flush left, and the others flush right."""
    widths = [max(_width(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]

    def padded(cell: str, i: int) -> str:
        space = " " * (widths[i] - _width(cell))
        return cell + space if i < left else space + cell

    return "\n".join(gap.join(padded(c, i) for i, c in enumerate(row)).rstrip() for row in rows)
