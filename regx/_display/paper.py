"""Tables for a paper, in Markdown and LaTeX. Users' text stays text in both."""

import re
from dataclasses import replace

from regx._display.cells import cells_of, figures_of
from regx._display.description import Description, Table
from regx._display.render import padded

_MARKDOWN = re.compile(r"[\\`*_\[\]|$&~^@]|<(?![\d.])")
_NUMBER = re.compile(r"(\(?)(<?-?\d[\d,.]*)(?:e([-+]\d+))?(\**)(\)?)")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # A bracket or a star at the start of a row would be read as an option of the \\ before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", "|": r"\textbar{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {
        "<": "$<$",
        ">": "$>$",
        "−": "$-$",
        "²": r"\textsuperscript{2}",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "±": r"$\pm$",
        "…": r"\ldots{}",
    }
    | {"λ": r"$\lambda$", "η": r"$\eta$", "χ": r"$\chi$", "σ": r"$\sigma$", "√": r"$\surd$"}
)


def to_markdown(description: Description) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", text)

    blocks = []
    for rows, footer in _tables(description):
        head, *body = padded([[escaped(cell) for cell in row] for row in rows])
        rule = ["-" * (len(cell) + 1) for cell in head]
        rule = [f":{rule[0]}", *(f"{dashes}:" for dashes in rule[1:])]
        lines = [f"| {' | '.join(row)} |" for row in (head, *body)]
        blocks += ["\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])] * bool(body)
        blocks += map(escaped, footer)
    return "\n\n".join(blocks)


def to_latex(description: Description) -> str:
    blocks = []
    for rows, footer in _tables(description):
        head, *body = (
            " & ".join(row) + r" \\" for row in padded([[*map(_latex, r)] for r in rows])
        )
        width = len(rows[0])
        lines = [
            rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}",
            *[r"\toprule", head, r"\midrule", *body, r"\bottomrule"] * bool(body),
            *(rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {_latex(x)}}} \\" for x in footer),
            r"\end{tabular}",
        ]
        blocks += ["\n".join(lines)] * bool(body or footer)
    return "\n\n".join(blocks)


def _tables(description: Description) -> list[tuple[list[list[str]], list[str]]]:
    """Each table with all its rows, and the lines that go under it."""

    def whole(table: Table) -> list[list[str]]:
        return cells_of(replace(table, most=len(table.visible_labels)))

    description = description.rounded()
    figures = [
        f"{name} {'= ' * (value[:1] != '<')}{value}" for name, value in figures_of(description)
    ]
    footer = [", ".join(figures[start : start + 5]) for start in range(0, len(figures), 5)]
    main = whole(description.table), [*footer, *description.legend]
    return [main, *((whole(table), []) for table in description.more)]


def _latex(text: str) -> str:
    if not (number := _NUMBER.fullmatch(text)):
        return text.translate(_LATEX)
    opening, digits, exponent, stars, closing = number.groups()
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    marks = f"{{}}^{{{stars}}}" if stars else ""
    return f"${opening}{digits.replace(',', '{,}')}{power}{marks}{closing}$"
