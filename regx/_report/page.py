"""A report as HTML, with its plots inside it."""

import io
import re
import warnings
from importlib import resources
from typing import Any

import jinja2
import matplotlib.style
from markupsafe import Markup

from regx import plot
from regx._display import plain, to_html
from regx._report.exports import spelled
from regx._report.sections import Chart, Section


def render(sections: list[Section], recipe: dict[str, Any], **values: Any) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
    )
    environment.filters |= {"described": lambda part: Markup(to_html(part)), "drawn": _drawn}
    template, style = (
        resources.files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css")
    )
    # The page looks the same whatever the user's settings, and they are put back afterwards.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "regx"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # The browser sets the text, and has fonts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return environment.from_string(template).render(
            sections=sections, recipe=spelled(recipe), style=Markup(style), **values
        )


def _drawn(chart: Chart) -> dict[str, Any]:
    """The chart's SVG, or why there is none."""
    options = {} if chart.rules is None else {"rules": chart.rules}
    try:
        figure = getattr(plot, chart.plot)(*chart.arguments, **options)
    except ValueError as error:
        return {"svg": None, "why": f"No {chart.plot.replace('_', ' ')} plot: {error}."}
    # Laid out once here, or saving would draw everything twice.
    figure.tight_layout()
    figure.set_layout_engine(None)
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text := io.StringIO(), format="svg", dpi=144, metadata=blank)
    svg = text.getvalue()
    # Every figure has the same names for its groups, and a style that would reach the whole page.
    svg = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", svg[svg.index("<svg") :], flags=re.S)
    return {"svg": Markup(re.sub(r"\n\s*", " ", svg)), "why": None}
