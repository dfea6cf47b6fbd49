"""A report as HTML, with its plots inside it."""

from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from regx import plot
from regx._display import plain, to_html
from regx._learning.outline import Chart
from regx._report.exports import spelled
from regx._report.sections import Section
from regx._report.svg import page_style, to_svg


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
    return environment.from_string(template).render(
        sections=sections, recipe=spelled(recipe), style=Markup(style), **values
    )


def _drawn(chart: Chart) -> dict[str, Any]:
    """The chart's SVG, or why there is none."""
    options = {} if chart.rules is None else {"rules": chart.rules}
    with page_style():
        try:
            figure = getattr(plot, chart.plot)(*chart.arguments, **options)
        except ValueError as error:
            return {"svg": None, "why": f"No {chart.plot.replace('_', ' ')} plot: {error}."}
        return {"svg": Markup(to_svg(figure)), "why": None}
