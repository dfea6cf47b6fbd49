"""Axes in regx's style. Every setting is made on the artists, and none globally."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from regx._display import plain

# From Okabe and Ito's palette, whose colours the colour-blind can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#666666"
WIDTH, HEIGHT, TALL = 4.4, 3.3, 4.2  # inches
_DECADE = 10  # Over a narrower range, a logarithmic axis might have no tick.
#: Keeps matplotlib from reading a user's text as mathematics or TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class Plot(Figure):
    """A figure that a notebook shows although pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def short(text: Any, most: int = 24) -> str:
    """Names often differ only at one end, so it is the middle that goes."""
    text = plain(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def canvas(ax: Axes | None, title: str, x: str, y: str, height: float = HEIGHT) -> Axes:
    if ax is None:
        ax = Plot(figsize=(WIDTH, height), layout="tight").add_subplot()
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax is a {type(ax).__name__}; it must be one matplotlib Axes")
    ax.set_title(short(title, 44), fontsize=10, y=1, **LITERAL)
    ax.set_xlabel(short(x, 48), fontsize=9, **LITERAL)
    ax.set_ylabel(short(y, 36), fontsize=9, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(formatter := ScalarFormatter())
        formatter.set_powerlimits((-4, 6))
        axis.get_offset_text().set_fontsize(8)
    return ax


def name_ticks(axis: Any, names: Sequence[Any], most: int = 24, **style: Any) -> None:
    axis.set_ticks(range(len(names)), [short(name, most) for name in names], **LITERAL, **style)


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def counts_up(complexity: Any) -> bool:
    """Whether a path's complexities are consecutive whole numbers, as of terms or components."""
    values = np.unique(complexity)
    return bool((values == np.round(values)).all() and (np.diff(values) == 1).all())


def complexity_label(name: str) -> str:
    return {"size": "terms"}.get(name, name)


def complexity_axis(ax: Axes, complexity: Any) -> None:
    """Whole ticks for a count, and logarithmic ones for positive values of a wide range."""
    if counts_up(complexity):
        whole_ticks(ax)
    elif complexity.max() >= _DECADE * complexity.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=6))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter("{x:g}")


def finished(ax: Axes) -> Figure:
    """Adds the legend, between the title and the axes, where it hides no data."""
    handles, names = ax.get_legend_handles_labels()
    if handles:
        spacing = {"borderpad": 0, "borderaxespad": 0.4, "columnspacing": 1, "handlelength": 1.6}
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": len(handles)}
        ax.legend(handles, names, fontsize=8, frameon=False, **place, **spacing)  # type: ignore[call-overload]
        ax.set_title(ax.get_title(), fontsize=10, y=1, pad=19, **LITERAL)
    return ax.get_figure(root=True)  # type: ignore[return-value]
