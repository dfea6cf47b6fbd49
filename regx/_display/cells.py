"""A table as rows of text, with words for its headings. Every rendering starts from these."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regx._display import numbers
from regx._display.description import Description, Table

#: What a reader sees for the name of a field.
_WORDS = {
    **{"coef": "estimate", "stderr": "std. error", "t_values": "t", "f_statistic": "F"},
    **{"p_values": "p", "p_value": "p", "adjusted_p": "adjusted p", "df_resid": "error df"},
    **{"sum_squares": "sum of squares", "partial_eta2": "partial η²"},
    **{"r2": "R²", "r2_adj": "adjusted R²", "q2": "Q²", "rss": "RSS", "press": "PRESS"},
    **{"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Cp", "mse": "MSE", "vif": "VIF"},
    **{"stderr_inflation": "error inflation", "cooks_distance": "Cook's distance"},
}
_FORMATS: dict[str, Callable[[float], str]] = {
    "p": numbers.p_value,
    "adjusted p": numbers.p_value,
    "t": numbers.statistic,
    "F": numbers.statistic,
}


def plain(text: Any) -> str:
    """Text with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def cells_of(table: Table) -> list[list[str]]:
    """The headings, and then the rows that are shown."""
    columns = [[plain(label) for label in (table.heading, *table.visible_labels[: table.most])]]
    for name, values in (table.shown or table.columns).items():
        word = _WORDS.get(name, name)
        columns.append([plain(word), *(_cell(word, v, table.digits) for v in values[: table.most])])
    return [list(row) for row in zip(*columns, strict=True)]


def figures_of(description: Description) -> list[tuple[str, str]]:
    figures = (description.figures or {}).items()
    return [(plain(name), _cell(name, value, description.digits)) for name, value in figures]


def hidden_rows(table: Table) -> list[str]:
    """A line that counts them, if there are any."""
    hidden = len(table.visible_labels) - table.most
    return [f"… and {hidden:,} more rows; to_frame() and JSON have them all."] * (hidden > 0)


def _cell(heading: str, value: Any, digits: int) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.item()
    if isinstance(value, float):
        return (
            _FORMATS[heading](value) if heading in _FORMATS else numbers.significant(value, digits)
        )
    return "" if value is None else f"{value:,}" if type(value) is int else plain(value)
