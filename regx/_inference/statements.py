"""From statements such as "a = b, 2*c = 1" to combinations of the coefficients."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from regx._backend.options import listing, nearest
from regx._model.labels import Labels

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_END = r"(?![\w.:\[(`])"  # x1 is not the start of x12, nor g of g[T.b].
_WORD = re.compile(r"`[^`]*`|[^\s=,;*/+-]+")


class Statement(NamedTuple):
    """combination · b = value."""

    text: str
    combination: Any
    value: float


class _Token(NamedTuple):
    code: str  # as Python; a name is `b` and its place among the names that were found
    text: str


def statements_in(text: str, labels: Labels) -> list[Statement]:
    """A term's own name stands for each of its coefficients. With no =, a side is set to 0."""
    named = {term.name: term.columns for term in labels.terms}
    named |= {name: (place,) for place, name in enumerate(labels.names)}
    found, sides = [], [list[_Token]()]
    for token in (*_tokens(text, list(named)), _Token(",", "")):
        if token.code == "=":
            sides.append([])
        elif token.code != ",":
            sides[-1].append(token)
        elif sides != [[]]:
            for pair in pairwise(sides if len(sides) > 1 else [*sides, [_Token("0", "0")]]):
                found += _equated(pair, list(named.values()), labels.names)
            sides = [[]]
    if not found:
        raise ValueError(f'the hypothesis {text!r} says nothing: write it as in "a = b, c = 0"')
    return found


def _tokens(text: str, names: list[str]) -> Iterator[_Token]:
    start = 0
    while rest := text[start:].lstrip():
        gap, other = " " * text[start].isspace(), re.match(rf"{_NUMBER}|==?|[-+*/(),;]", rest)
        if found := _name_at_start(rest, names):
            code, length = f"b{found[0]}", found[1]
        elif other:
            code, length = {"==": "=", ";": ","}.get(other[0], other[0]), len(other[0])
        else:
            word = next(_WORD.finditer(rest))[0].strip("`")
            raise ValueError(
                f"there is no coefficient {word!r} among {listing(names)}{nearest(word, names)}"
            )
        yield _Token(code, gap + rest[:length])
        start = len(text) - len(rest) + length


def _name_at_start(text: str, names: list[str]) -> tuple[int, int] | None:
    """The place and length of the longest that fits. A call in a name may be spaced in any way."""
    if (quoted := re.match(rf"`([^`]*)`{_END}", text)) and quoted[1] in names:
        return names.index(quoted[1]), quoted.end()
    found = []
    for place, name in enumerate(names):
        if name.lstrip("`")[:1] == text.lstrip("`")[:1] and not re.fullmatch(_NUMBER, name):
            is_call = "(" in name
            parts = (c for c in name if c != "`" and not (is_call and c == " "))
            pattern = (r"[`\s]*" if is_call else "`?").join(map(re.escape, parts))
            if match := re.match(rf"`?{pattern}`?{_END}", text):
                found.append((match.end(), match[0] == name, place))
    found.sort(reverse=True)
    if len(found) > 1 and found[0][:2] == found[1][:2]:
        raise ValueError(f"{text[: found[0][0]]!r} could be either of two names: spell it exactly")
    return (found[0][2], found[0][0]) if found else None


def _equated(sides: Any, columns: list[tuple[int, ...]], names: tuple[str, ...]) -> list[Statement]:
    texts = ["".join(token.text for token in side).strip() for side in sides]
    text = " = ".join(texts)

    def value_of(node: ast.expr) -> Any:
        """(k, coefficients + 1), with the constant last. k is 1, or the width of a term."""
        match node:
            case ast.Name(name):
                return 1.0 * np.equal.outer(columns[int(name[1:])], np.arange(len(names) + 1))
            case ast.Constant(int() | float() as number):
                return number * np.eye(1, len(names) + 1, len(names))
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                return value_of(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return value_of(left) + value_of(ast.UnaryOp(_SIGNS[type(sign)], right))
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
                a, b = value_of(left), value_of(right)
                if not b[:, :-1].any() and (isinstance(operator, ast.Mult) or b[0, -1]):
                    return a * b[0, -1] if isinstance(operator, ast.Mult) else a / b[0, -1]
                if not a[:, :-1].any() and isinstance(operator, ast.Mult):
                    return a[0, -1] * b
        raise SyntaxError

    try:
        codes = (" ".join(token.code for token in side) for side in sides)
        left, right = (value_of(ast.parse(code, mode="eval").body) for code in codes)
        rows = left - right
    except (SyntaxError, ValueError, RecursionError):
        raise ValueError(
            f'{text!r} is not linear in the coefficients: write it as in "2*a - b = 1"'
        ) from None
    if not (rows[:, :-1].any() and np.isfinite(rows).all()):
        raise ValueError(f"{text!r} says nothing about the coefficients")
    if len(rows) == 1:
        return [Statement(text, rows[0, :-1], 0 - rows[0, -1])]
    return [Statement(spelled(row[:-1], -row[-1], names), row[:-1], 0 - row[-1]) for row in rows]


_SIGNS: dict[type, ast.unaryop] = {ast.Add: ast.UAdd(), ast.Sub: ast.USub()}


def spelled(combination: Any, value: float, names: tuple[str, ...]) -> str:
    """As in "a - 2*b = 1"."""
    parts = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor):g}*' * bool(abs(factor) != 1)}{name}"
        for name, factor in zip(names, combination, strict=True)
        if factor
    ]
    return f"{' '.join(parts).removeprefix('+ ') or 0} = {value:zg}"
