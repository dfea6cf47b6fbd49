"""From a formula's text to its terms, by the algebra of R's formulas.

Outside a call, + - * / : and ^ join terms. Where one can only have been meant as arithmetic, the
formula is refused.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from regx._tables import code
from regx._tables.terms import Formula, Term, Variable, column
from regx._tables.tokens import Token, tokens_of

#: The most terms or columns that a formula may make, beyond one for each column that it reads.
#: A fit of so many takes minutes already, and more nearly always come from a slip.
MOST_COLUMNS = 20_000
_PRECEDENCE = {"*": 1, "/": 1, "%in%": 1, ":": 2, "^": 3, "**": 3}
_IN_PYTHON = {"^": "**", ":": "*"}
_DEEPEST = 50  # parentheses. Python's stack would end a few hundred deep.


class _Part(NamedTuple):
    """What a stretch of the formula stands for."""

    terms: list[Term]
    start: int
    end: int
    number: str | None = None  # if it is just a number
    has_number: bool = False  # anywhere but in an exponent
    has_dot: bool = False


def parse(text: str, headings: Collection[str], dot: Sequence[str] = ()) -> Formula:
    """`dot` holds the columns that . stands for."""
    return _Parser(text, headings, dot).formula()


def named_columns(text: str, headings: Collection[str] = ()) -> list[str]:
    """The columns that a formula names, with those that it subtracts. It refuses nothing."""
    names = []
    for token in tokens_of(text):
        if token.kind == "name":
            names.append(token.text)
        elif token.kind == "code":
            try:
                names += code.variable_of(token.text, headings).columns
            except ValueError:  # Parsing will say what is wrong.
                continue
    return list(dict.fromkeys(names))


def has_dot(text: str) -> bool:
    return any(token[:2] == ("symbol", ".") for token in tokens_of(text))


class _Parser:
    def __init__(self, text: str, headings: Collection[str], dot: Sequence[str]) -> None:
        self.text, self.headings, self.dot = text, headings, dot
        self.tokens, self.place = list(tokens_of(text)), 0
        self.most = MOST_COLUMNS + len(dot) + len(self.tokens)
        self.intercept, self.depth = True, 0
        self.offsets: list[Variable] = []

    def formula(self) -> Formula:
        response = self.response()
        terms = self.sum().terms if self.place < len(self.tokens) else []
        if self.place < len(self.tokens):
            raise self.unexpected()
        return Formula(response, tuple(sorted(terms, key=len)), self.intercept, (*self.offsets,))

    def response(self) -> Variable:
        tildes = [i for i, token in enumerate(self.tokens) if token[:2] == ("symbol", "~")]
        left = self.tokens[: tildes[0]] if len(tildes) == 1 else []
        words = [token for token in left if token.kind != "symbol"]
        symbols = {token.text for token in left if token.kind == "symbol"} - {"(", ")"}
        if len(words) == 1 and words[0].kind != "number" and not symbols:
            self.place = len(left) + 1
            return self.variable(words[0])
        written = self.python(left[0].start, left[-1].end) if left else ""
        if symbols - {"+"} or (symbols and any(word.kind == "number" for word in words)):
            raise ValueError(
                f"in {self.text!r}, arithmetic on the response needs I(), as in I({written})"
            )
        remedy = f"; for their sum write I({written})" if symbols else ""
        raise ValueError(
            f"the formula is {self.text!r}; it must have one response, as in 'y ~ a + b'{remedy}"
        )

    def sum(self) -> _Part:
        """Terms joined by + and -. Outside parentheses, 0 and 1 settle the intercept."""
        start, first = self.peek().start, True
        terms: dict[frozenset[Variable], Term] = {}
        number = dotted = False
        previous = start
        while first or self.at("+", "-"):
            adds, first = self.sign(), False
            part = self.product(1)
            if self.depth == 0 and part.number in ("0", "1"):
                self.intercept = adds == (part.number == "1")
            elif self.depth == 0 and part.has_number:
                end = part.end
                if part.number and part.start == start and self.at("+", "-"):  # as in 5 - x
                    self.sign()
                    end = self.product(1).end
                raise self.arithmetic(previous if part.number else part.start, end)
            elif self.depth == 0 and adds and self.is_offset(part):
                self.offsets += [o for o in part.terms[0] if o not in self.offsets]
            elif offsets := [v for term in part.terms for v in term if code.is_offset(v)]:
                raise ValueError(
                    f"in {self.text!r}, {offsets[0].text} can only be added, as in "
                    "'y ~ x + offset(z)'; to subtract it write offset(-z)"
                )
            elif adds:
                terms = self.grown(terms, part.terms)
            else:
                removed = [terms.pop(frozenset(term), None) for term in part.terms]
                if not (any(removed) or dotted or part.has_number):
                    raise self.arithmetic(previous, part.end, "- removes no term here")
            number, dotted = number or part.has_number, dotted or part.has_dot
            previous = start if part.number else part.start
        return _Part(list(terms.values()), start, part.end, None, number, dotted)

    def sign(self) -> bool:
        """Takes any signs, and gives whether they add."""
        adds = True
        while self.at("+", "-"):
            adds = adds == (self.take().text == "+")
        return adds

    def product(self, least: int) -> _Part:
        """Operands joined by operators whose precedence is at least `least`."""
        left = self.operand()
        while self.at(*_PRECEDENCE) and _PRECEDENCE[self.peek().text] >= least:
            operator = self.take().text
            signed = self.at("+", "-")
            self.sign()
            right = self.product(_PRECEDENCE[operator] + 1)
            is_power = operator in ("^", "**") and (right.number or "").isdigit()
            number = signed or left.has_number or (right.has_number and not is_power)
            both = _Part([], left.start, right.end, None, number, left.has_dot or right.has_dot)
            if number:  # The whole stretch is refused once its end is known.
                left = both
            elif operator in ("^", "**"):
                left = both._replace(terms=self.power(left, right))
            else:
                left = both._replace(terms=self.joined(operator, left, right))
        return left

    def operand(self) -> _Part:
        token = self.peek()
        if token.kind == "symbol" and token.text not in "(.":
            raise self.unexpected()
        self.take()
        if token.kind == "number":
            return _Part([], token.start, token.end, token.text, has_number=True)
        if token.kind != "symbol":
            return _Part([(self.variable(token),)], token.start, token.end)
        if token.text == ".":
            terms: list[Term] = [(column(name),) for name in self.dot]
            return _Part(terms, token.start, token.end, has_dot=True)
        self.depth += 1
        if self.depth > _DEEPEST:
            raise self.unreadable(f"its parentheses are over {_DEEPEST} deep")
        inside = self.sum()
        self.depth -= 1
        if not self.at(")"):
            raise self.unexpected()
        return inside._replace(start=token.start, end=self.take().end)

    def joined(self, operator: str, left: _Part, right: _Part) -> list[Term]:
        if len(left.terms) == 1 and left.terms == right.terms and not left.has_dot:
            raise self.arithmetic(left.start, right.end, "a term crossed with itself is unchanged")
        if operator == "%in%":
            left, right = right, left
        if operator in ("/", "%in%"):
            outer = tuple(dict.fromkeys(chain(*left.terms)))
            if not right.has_dot and any(set(term) <= set(outer) for term in right.terms):
                start, end = min(left.start, right.start), max(left.end, right.end)
                raise self.arithmetic(start, end, "a term cannot be nested in itself")
            return self.distinct(chain(left.terms, _crossed([outer], right.terms)))
        crossed = _crossed(left.terms, right.terms)
        return self.distinct(
            crossed if operator == ":" else chain(left.terms, right.terms, crossed)
        )

    def power(self, base: _Part, exponent: _Part) -> list[Term]:
        times = int(exponent.number or 0)
        found, newest = self.grown({}, base.terms), base.terms
        for _ in range(min(times, len(base.terms)) - 1):
            count = len(found)
            newest = list(self.grown(found, _crossed(newest, base.terms)).values())[count:]
        terms = list(found.values())
        idle = len(terms) == len(base.terms) and (times != 1 or len(terms) == 1)
        if times == 0 or (idle and not base.has_dot):
            raise ValueError(
                f"in {self.text!r}, ^ and ** cross terms; for a power write "
                f"I({self.python(base.start, exponent.end)})"
            )
        return terms

    def distinct(self, terms: Iterable[Term]) -> list[Term]:
        return list(self.grown({}, terms).values())

    def grown(
        self, found: dict[frozenset[Variable], Term], terms: Iterable[Term]
    ) -> dict[frozenset[Variable], Term]:
        """a:b and b:a are one term. Too many are refused as they come, before all are made."""
        for term in terms:
            found.setdefault(frozenset(term), term)
            if len(found) > self.most:
                raise ValueError(
                    f"{self.text!r} has over {MOST_COLUMNS:,} terms, the limit for a formula: "
                    "cross fewer columns, or to a lower order"
                )
        return found

    def variable(self, token: Token) -> Variable:
        if token.kind == "name":
            return column(token.text)
        try:
            return code.variable_of(token.text, self.headings)
        except ValueError as error:
            raise self.unreadable(str(error)) from None

    def is_offset(self, part: _Part) -> bool:
        return [len(term) for term in part.terms] == [1] and code.is_offset(part.terms[0][0])

    def at(self, *symbols: str) -> bool:
        rest = self.tokens[self.place : self.place + 1]
        return any(token.kind == "symbol" and token.text in symbols for token in rest)

    def peek(self) -> Token:
        if self.place == len(self.tokens):
            raise self.unreadable("it ends too soon")
        return self.tokens[self.place]

    def take(self) -> Token:
        self.place += 1
        return self.tokens[self.place - 1]

    def python(self, start: int, end: int) -> str:
        """A stretch of the formula, as arithmetic would be written."""
        text = self.text[start:end]
        for token in reversed(list(tokens_of(text))):
            if token.kind == "symbol" and token.text in _IN_PYTHON:
                text = text[: token.start] + _IN_PYTHON[token.text] + text[token.end :]
        return text

    def arithmetic(self, start: int, end: int, why: str | None = None) -> ValueError:
        why = why or "numbers and signs are not terms, but for an outer 0 or 1, for the intercept"
        return ValueError(
            f"in {self.text!r}, {why}: arithmetic goes inside I(), as in "
            f"I({self.python(start, end)})"
        )

    def unexpected(self) -> ValueError:
        token = self.peek()
        written = self.text[token.start : token.end]
        if token.kind != "symbol":
            return self.unreadable(f"an operator such as + is missing before {written!r}")
        if written in "<>=!&|%":
            return self.unreadable(
                f"{written!r} does not join terms. A comparison or other Python goes inside I(), "
                "as in I(x > 5); there are no random effects"
            )
        return self.unreadable(f"{written!r} is out of place, or is never closed")

    def unreadable(self, why: str) -> ValueError:
        return ValueError(f"cannot read the formula {self.text!r}: {why}")


def _crossed(left: Sequence[Term], right: Sequence[Term]) -> Iterable[Term]:
    return (tuple(dict.fromkeys(a + b)) for a in left for b in right)
