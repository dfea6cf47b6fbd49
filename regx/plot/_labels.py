"""Names beside points, each where it hides the least."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox, IdentityTransform

from regx.plot._canvas import GREY, LITERAL, short

# Where a name's centre may lie, in its own half-widths and half-heights from the point.
_SIDES = np.array(
    [(1, 0), (-1, 0), (0, 1), (0, -1)]
    + [
        (x * wide, y * high)
        for wide, high in ((1, 1), (1.3, 2), (1.3, 3.5))
        for x in (1, -1)
        for y in (1, -1)
    ]
)
_NEAR = 8  # The later places need a line to their point.
_GAP = 4  # points


class _Placer(Artist):
    """Moves the names just before they are drawn, since only then is the layout known."""

    def __init__(self, names: list[Annotation], points: Any) -> None:
        super().__init__()
        self.names, self.points = names, points
        self.set(zorder=-1, in_layout=False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        points, unit = ax.transData.transform(self.points), renderer.points_to_pixels(1)
        taken: list[Bbox] = []
        for name in self.names:
            name.set_visible(True)
            half = np.array(name.get_window_extent(renderer).size) / 2 + unit
            point, offsets = ax.transData.transform(name.xy), _SIDES * (half + _GAP * unit)
            boxes = [Bbox([centre - half, centre + half]) for centre in point + offsets]
            costs = {
                side: box.padded(2 * unit).count_contains(points) + 3 * (side >= _NEAR)
                for side, box in enumerate(boxes)
                if box.count_overlaps(taken) == 0 and ax.bbox.count_contains(box.corners()) == 4
            }
            name.set_visible(bool(costs))
            if not costs:
                continue
            side = min(costs, key=costs.__getitem__)
            name.xyann = tuple(offsets[side] / unit)
            taken.append(boxes[side])
            if side >= _NEAR:
                end = np.clip(point, boxes[side].min, boxes[side].max)
                leader = Line2D(*np.transpose([point, end]), color=GREY, linewidth=0.5)
                leader.set(transform=IdentityTransform(), figure=ax.figure)
                leader.draw(renderer)


def name_points(ax: Axes, names: Sequence[Any], at: Any, others: Any) -> None:
    """`at` and `others` are (points, 2). Earlier names get the better places."""
    style = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 8}
    ground = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    texts = [
        ax.annotate(short(name, 18), (x, y), (0, 0), **style, bbox=ground, **LITERAL)  # type: ignore[arg-type]
        for name, (x, y) in zip(names, at, strict=True)
    ]
    for text in texts:
        text.set_in_layout(False)
    ax.add_artist(_Placer(texts, np.concatenate([at, others[:: len(others) // 2000 + 1]])))
