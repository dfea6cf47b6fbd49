"""Splitting a formula into names, numbers, pieces of Python and operators."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from regx._tables.terms import Term, Variable, in_backticks, out_of_backticks

BACKTICKED = r"`(?:[^`]|``)+`"
STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][0-9]+)?")
_WORD = r"(?:[\w.]|[^\x00-\x7f\s])+"  # \w alone leaves out the vowel signs of many scripts.
_START = re.compile(rf"{BACKTICKED}|{_WORD}|\*\*|%in%|\S")
_IN_BRACKETS = re.compile(rf"{BACKTICKED}|{STRING}|[][(){{}}]")
_CONTINUED = re.compile(r"(?:\.\w+)*[(\[]")  # as in log(x).abs() and poly(x, 2)[:, 0]


class Token(NamedTuple):
    kind: Literal["name", "number", "code", "symbol"]
    text: str  # without backticks or braces
    start: int
    end: int


def tokens_of(formula: str) -> Iterator[Token]:
    """It refuses nothing. A bracket or backtick that is never closed is a symbol."""
    end = 0
    while found := _START.search(formula, end):
        text, (start, end) = found[0], found.span()
        is_word = bool(re.match(_WORD, text)) and text != "."
        if text == "{" and (closed := _end_of_brackets(formula, start)):
            end = closed
            yield Token("code", formula[start + 1 : end - 1], start, end)
        elif text[0] == "`" and len(text) > 1:
            yield Token("name", out_of_backticks(text), start, end)
        elif not is_word:
            yield Token("symbol", text, start, end)
        elif _NUMBER.fullmatch(text):
            yield Token("number", text, start, end)
        else:
            end = _end_of_calls(formula, end)
            yield Token("name" if end == found.end() else "code", formula[start:end], start, end)


def _end_of_calls(formula: str, end: int) -> int:
    while (more := _CONTINUED.match(formula, end)) and (
        closed := _end_of_brackets(formula, more.end() - 1)
    ):
        end = closed
    return end


def _end_of_brackets(formula: str, start: int) -> int | None:
    depth = 0
    for found in _IN_BRACKETS.finditer(formula, start):
        if found[0] in "([{":
            depth += 1
        elif found[0] in ")]}":
            depth -= 1
        if depth == 0:
            return found.end()
    return None


def spelled(terms: Sequence[Term], intercept: bool, offsets: Iterable[Variable]) -> str:
    """The right side of a formula that has just these terms."""
    words = [":".join(map(_spelled, term)) for term in terms] + [o.text for o in offsets]
    return " + ".join(words if intercept else ["0", *words]) or "1"


def _spelled(variable: Variable) -> str:
    text = variable.text
    if not variable.is_code:
        return text if re.fullmatch(r"[^\W\d]\w*", text) else in_backticks(text)
    is_call = list(tokens_of(text)) == [Token("code", text, 0, len(text))]
    return text if is_call else f"{{{text}}}"


def quoting_headings(formula: str, headings: Iterable[str]) -> str:
    """The formula with backticks around each heading in it that is not a plain name."""
    awkward = [h for h in headings if not h.isidentifier() and re.search(r"\w", h)]
    awkward = [h for h in awkward if h.casefold() in formula.casefold() and h not in ("0", "1")]
    if not awkward:
        return formula
    choices = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
    pattern = rf"(?i){BACKTICKED}|(?<![\w.])({choices})(?![\w.])|{STRING}"
    return re.sub(pattern, lambda found: in_backticks(found[1]) if found[1] else found[0], formula)
