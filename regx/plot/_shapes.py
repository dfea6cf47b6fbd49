"""The few shapes that every plot is made of. None grows with the number of rows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from regx.plot._canvas import (
    BLUE,
    GREEN,
    GREY,
    HEIGHT,
    ORANGE,
    PURPLE,
    SKY,
    TALL,
    VERMILION,
    canvas,
    name_ticks,
)
from regx.plot._labels import name_points

MOST_NAMED = 4
#: The line that marks the model's own value among those of resamples.
MARK: dict[str, Any] = {"color": VERMILION, "linestyle": "-", "linewidth": 1.4}
_MOST_BARS, _MOST_SHORT_BARS = 20, 14
_MOST_VECTORS, _MOST_MARKERS = 300, 3000
_CELLS = (100, 70)
_DENSITY = LinearSegmentedColormap.from_list("density", [SKY, BLUE, "#002238"])
_STYLES = [(BLUE, "-"), (VERMILION, "--"), (GREEN, "-."), (PURPLE, ":"), (ORANGE, "-"), (SKY, "--")]


def cloud(ax: Axes, x: Any, y: Any, **style: Any) -> None:
    """Markers, or for many points their density. Points that are not finite are left out."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = (np.asarray(values, float)[known] for values in (x, y))
    if not len(x):
        raise ValueError("there is nothing to draw: no value is defined")
    style = {"color": BLUE, "marker": "o", "linestyle": "", "markeredgewidth": 0, **style}
    if len(x) > _MOST_MARKERS:
        x, y = _density(ax, x, y, shaded=style["color"] == BLUE)
    many = len(x) > _MOST_VECTORS
    ax.plot(x, y, markersize=2.5 if many else 4.5, alpha=0.7, rasterized=many, **style)
    ax.margins(0.07)


def _density(ax: Axes, x: Any, y: Any, *, shaded: bool) -> tuple[Any, Any]:
    """Shades each cell by its count. Gives the points that need a marker to be seen at all."""
    extent, cells = list[float](), []
    for values, count in zip((x, y), _CELLS, strict=True):
        low, high = values.min(), values.max()
        low, high = (low, high) if high > low else (low - abs(low) / 8 - 1, high + abs(low) / 8 + 1)
        cells.append(np.minimum(((values - low) * (count / (high - low))).astype(int), count - 1))
        extent += [low, high]
    cell = cells[1] * _CELLS[0] + cells[0]
    counts, member = np.bincount(cell, minlength=np.prod(_CELLS)), np.full(np.prod(_CELLS), -1)
    member[cell] = np.arange(len(cell))
    if not shaded:  # A second cloud must let the first show through.
        return x[member[counts > 0]], y[member[counts > 0]]
    shades = np.log(np.where(counts > 0, counts, np.nan)).reshape(_CELLS[::-1])
    place = {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "none"}
    ax.imshow(shades, _DENSITY, vmin=0, **place)  # type: ignore[arg-type]
    ax.use_sticky_edges = False
    ax.autoscale()
    filled = np.flatnonzero(counts)
    lonely = filled[counts[filled] == 1]
    far = np.hypot(*(np.abs(c[member[lonely]] - c.mean()) / (c.std() + 1) for c in cells))
    shown = member[lonely[np.argsort(-far)[:100]]]
    return x[shown], y[shown]


def name_worst(ax: Axes, x: Any, y: Any, badness: Any, labels: Any, least: float = 0) -> None:
    """Marks and names the few points whose `badness` is highest, if it is above `least`."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & (badness > least))
    if len(rows) > MOST_NAMED:
        rows = rows[np.argpartition(-badness[rows], MOST_NAMED)[:MOST_NAMED]]
    rows = rows[np.argsort(-badness[rows], kind="stable")]
    ax.plot(x[rows], y[rows], "D", color=VERMILION, markersize=4.5, markeredgewidth=0)
    step = len(x) // 2000 + 1
    at, others = (np.column_stack([x[some], y[some]]) for some in (rows, slice(None, None, step)))
    name_points(ax, [labels[row] for row in rows.tolist()], at, others)


def guides(ax: Axes, *, x: Iterable[Any] = (), y: Iterable[Any] = (), **style: Any) -> None:
    """Lines across the axes, such as cut-offs. The legend has one entry for them all."""
    style = {"color": GREY, "linewidth": 0.8, "linestyle": "--", **style}
    for draw, values in ((ax.axvline, x), (ax.axhline, y)):
        for value in filter(np.isfinite, values):
            draw(float(value), **style)
            style.pop("label", None)
    ax.autoscale()


def diagonal(ax: Axes, values: Any, **style: Any) -> None:
    """y = x, over the range of `values`."""
    ends = [np.nanmin(values), np.nanmax(values)]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, **style)


def curves(
    ax: Axes,
    x: Any,
    series: Mapping[str, Any],
    *,
    dots: bool = False,
    first: int = 0,
    named: bool = False,
) -> None:
    """Lines that differ in dashes as well as colour, starting from the style at place `first`.

    The legend names them if there are several, or if they are `named`.
    """
    if not any(np.isfinite(values).any() for values in series.values()):
        raise ValueError("there is nothing to draw: no value is defined")
    styles = islice(cycle(_STYLES), first, None)
    for (name, values), (colour, dashes) in zip(series.items(), styles, strict=False):
        style: dict[str, Any] = {
            "color": colour,
            "linestyle": dashes,
            "marker": "o" * dots,
            "markersize": 3,
        }
        ax.plot(x, values, linewidth=1.4, label=name if named or len(series) > 1 else None, **style)


def share_bars(ax: Axes | None, title: str, shares: Any, names: Sequence[str]) -> Axes:
    """The largest shares. Where those would mostly be 1, such terms are counted instead."""
    count, always = len(names), int((shares == 1).sum())
    skipped = always if count > _MOST_BARS and _MOST_BARS / 2 < always < count else 0
    order = np.argsort(-shares, kind="stable")[skipped:][:_MOST_BARS]
    title += f": {len(order)} of {count:,} terms" * (len(order) < count)
    title = f"Besides {always:,} always chosen" if skipped else title
    height = HEIGHT if len(order) <= _MOST_SHORT_BARS else TALL
    ax = canvas(ax, title, "share of resamples", "", height=height)
    ax.barh(range(len(order)), shares[order], color=BLUE)
    name_ticks(ax.yaxis, [names[term] for term in order], 18)
    ax.set(xlim=(0, 1), ylim=(len(order) - 0.4, -0.6))
    return ax


def bins(ax: Axes, values: Any, weights: Any = None) -> float:
    """A histogram of the finite values. Gives its area, to which a density can be scaled."""
    known = np.isfinite(values)
    if not known.any():
        raise ValueError("there is nothing to draw: no value is defined")
    values, count = values[known].astype(float), int(np.clip(known.sum() ** 0.5 + 2, 5, 60))
    # Values that differ only by rounding cannot be cut into bins.
    margin = (np.ptp(values) <= 1e-12 * abs(values[0])) * (abs(values[0]) / 100 or 1)
    ends = values.min() - margin, values.max() + margin
    heights, edges = np.histogram(
        values, count, ends, weights=weights if weights is None else weights[known]
    )
    ax.stairs(heights, edges, fill=True, color=SKY)
    return float(heights.sum() * (edges[1] - edges[0]))
