"""Descriptions as text, HTML, data frames and JSON. Users' text stays text in each."""

import math
import textwrap
import unicodedata
from typing import Any

import numpy as np

from regx._display.cells import cells_of, figures_of, hidden_rows, plain
from regx._display.description import Description, Table

_WIDTH = 88


def to_text(description: Description) -> str:
    def tables(*some: Table) -> list[str]:
        return ["\n".join([_aligned(cells_of(t)), *hidden_rows(t)]) for t in some if len(t.labels)]

    parts = [plain(description.title), *tables(description.table)]
    if description.figures:
        pairs = [f"{name} {value}" for name, value in figures_of(description)]
        rows = [pairs[start : start + 4] for start in range(0, len(pairs), 4)]
        parts.append(_aligned(rows, left=4, gap="    "))
    parts += tables(*description.more)
    if notes := [plain(note) for note in (*description.legend, *description.notes)]:
        parts.append("\n".join(textwrap.fill(n, _WIDTH, subsequent_indent="  ") for n in notes))
    return "\n\n".join(parts)


def to_html(description: Description) -> str:
    import html  # Its table of entities is slow to load.

    def row(tag: str, cells: Any) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    def grid(table: Table) -> str:
        head, *body = cells_of(table)
        rows = row("th", head) + "".join(row("td", cells) for cells in body)
        hidden = "".join(f"<p>{line}</p>" for line in hidden_rows(table))
        return f'<div style="overflow-x: auto"><table>{rows}</table></div>{hidden}'

    parts = [f"<p><strong>{html.escape(plain(description.title))}</strong></p>"]
    if len(description.table.labels):
        parts.append(grid(description.table))
    if figures := figures_of(description):
        pairs = "".join(
            f"<span>{html.escape(name)} <strong>{html.escape(value)}</strong></span> "
            for name, value in figures
        )
        parts.append(f'<p style="display: flex; flex-wrap: wrap; gap: 0 1.5em">{pairs}</p>')
    parts += [grid(table) for table in description.more if len(table.labels)]
    notes = *description.legend, *description.notes
    parts += [f"<p>{html.escape(plain(note))}</p>" for note in notes]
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


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def padded(rows: list[list[str]], left: int = 1) -> list[list[str]]:
    """The first `left` columns are flush left, and the others flush right."""
    widths = [max(_width(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]

    def filled(cell: str, i: int) -> str:
        space = " " * (widths[i] - _width(cell))
        return cell + space if i < left else space + cell

    return [[filled(cell, i) for i, cell in enumerate(row)] for row in rows]


def _aligned(rows: list[list[str]], left: int = 1, gap: str = "  ") -> str:
    return "\n".join(gap.join(row).rstrip() for row in padded(rows, left))
