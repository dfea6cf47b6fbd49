"""A figure as SVG for the page, drawn so that the host program's settings stay as they were."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

_POINTS_PER_INCH, _IMAGE_DPI = 72, 144
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "regx"}

# matplotlib's settings belong to the process. Two threads that changed them at once would each put
# back the other's, and a child forked in between would keep them.
_drawing = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_drawing.acquire, after_in_parent=_drawing.release, after_in_child=_drawing.release
    )


@contextmanager
def page_style() -> Iterator[None]:
    """A figure that is made and drawn in here looks the same whatever the user's settings."""
    with _drawing, matplotlib.style.context(["default", _SETTINGS]):
        yield


def to_svg(figure: Figure) -> str:
    figure.set_dpi(_POINTS_PER_INCH)
    _Canvas(figure)
    figure.tight_layout()  # Once, where savefig would draw everything twice.
    figure.set_layout_engine(None)
    text, (width, height) = io.StringIO(), figure.get_size_inches()
    renderer = _Renderer(figure, text)
    figure.draw(MixedModeRenderer(figure, width, height, _IMAGE_DPI, renderer))  # type: ignore[arg-type,no-untyped-call]
    renderer.finalize()  # type: ignore[no-untyped-call]
    svg = text.getvalue()
    # Every figure has the same names for its groups, and a style that would reach the whole page.
    svg = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", svg[svg.index("<svg") :], flags=re.S)
    return re.sub(r"\n\s*", " ", svg)


class _Renderer(RendererSVG):
    def __init__(self, figure: Figure, text: io.StringIO) -> None:
        width, height = figure.get_size_inches() * _POINTS_PER_INCH
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        super().__init__(width, height, text, image_dpi=_IMAGE_DPI, metadata=blank)  # type: ignore[no-untyped-call]

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        """The browser has letters that matplotlib lacks, and would warn of. They count as wide."""
        font = font_manager.get_font(font_manager.findfont(prop))
        known = "".join(letter if font.get_char_index(ord(letter)) else "W" for letter in s)
        return super().get_text_width_height_descent(known, prop, ismath)  # type: ignore[no-untyped-call]


class _Canvas(FigureCanvasSVG):
    def get_renderer(self) -> _Renderer:
        return _Renderer(self.figure, io.StringIO())
