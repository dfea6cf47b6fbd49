"""What regx asks of formulaic: parsing, the columns that terms use, and model matrices."""

import builtins
import re
import warnings
from collections.abc import Container, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Factor, Term, Token
from formulaic.transforms import TRANSFORMS
from formulaic.utils.variables import get_required_variables

from regx._backend.options import listing
from regx._model import labels
from regx._tables.spellings import refuse_lost_spelling

# The functions that a formula may call, besides formulaic's own.
_FUNCTIONS = {name: getattr(np, name) for name in ("sqrt", "cbrt", "log1p", "sin", "cos")}
_ONE = Term([Factor("1", eval_method="literal")])
# formulaic would take a column headed 1 for the intercept.
_ALIAS = {"1": "1 "}


def parse(formula: str, columns: Iterable[str]) -> tuple[list[Term], list[Term], bool]:
    """The response's terms, the other terms, and whether there is an intercept."""
    try:
        parsed = Formula.from_spec(
            with_backticks(formula, ()).replace("`1`", "`1 `"),
            context={"__formulaic_variables_available__": [_ALIAS.get(c, c) for c in columns]},
        )
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"cannot read the formula {formula!r}: {_first_line(error)}") from None
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, SimpleFormula) for side in sides) or len(parsed.lhs) != 1:
        raise ValueError(
            f"the formula is {formula!r}; it must have one response, as in 'y ~ a + b'"
        )
    _refuse_arithmetic(formula)
    return list(parsed.lhs), [term for term in parsed.rhs if term != _ONE], _ONE in parsed.rhs


def _refuse_arithmetic(formula: str) -> None:
    """formulaic reads x^2 as x, and y - x ~ a as y ~ a."""
    in_response = True
    for left, right in pairwise(tokenize(with_backticks(formula, ()))):
        if right.kind is not Token.Kind.OPERATOR:
            continue
        in_response = in_response and not right.token.startswith("~")
        if in_response:
            raise ValueError(
                f"in {formula!r}, arithmetic on the response needs I(), as in I(y - x)"
            )
        if right.token in ("^", "**") and left.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            raise ValueError(
                f"in {formula!r}, {right.token} crosses terms; for a power write I({left.token}**2)"
            )


def with_backticks(formula: str, columns: Container[str]) -> str:
    """Inside a call, Python would take a heading such as Solar.R for an attribute."""

    def quoted(found: re.Match[str]) -> str:
        is_heading = found[1] and (found[1] in columns or re.search(r"\.(?:\d|\.|$)", found[1]))
        return f"`{found[1]}`" if is_heading else found[0]

    return re.sub(r"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])([^\W\d]\w*\.[\w.]*)""", quoted, formula)


def mentioned(formula: str) -> list[str]:
    """The columns that a formula names outside calls, with those that it subtracts."""
    return [t.token for t in tokenize(formula) if t.kind is Token.Kind.NAME and t.token != "."]


def heading(name: str) -> str:
    """The user's name for what formulaic calls `name`."""
    return "1" if name == _ALIAS["1"] else str(name)


def column_terms(columns: Iterable[str]) -> list[Term]:
    """One term for each column. A heading is looked up, and never evaluated."""
    return [Term([Factor(_ALIAS.get(name, name), eval_method="lookup")]) for name in columns]


def variables(terms: list[Term], columns: Iterable[str] = ()) -> tuple[list[str], set[str]]:
    """The columns that the terms need, and those among them that are wrapped in C()."""
    columns, needed, factors = set(columns), dict[str, None](), set()
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method == Factor.EvalMethod.LOOKUP:
            needed[heading(factor.expr)] = None
        elif factor.eval_method == Factor.EvalMethod.PYTHON:
            for found in sorted(get_required_variables(factor.expr, {"Q": TRANSFORMS["Q"]})):
                name = heading(found) if heading(found) in columns else str(found.root)
                known = name in TRANSFORMS or name in _FUNCTIONS or hasattr(builtins, name)
                called = any(role.value == "callable" for role in found.roles) and name == found
                if not called and (name in columns or not known):
                    needed[name] = None
                    if factor.expr.replace("`", "").startswith((f"C({found})", f"C({found},")):
                        factors.add(name)
    return list(needed), factors


def model_matrix(terms: list[Term], intercept: bool, table: pd.DataFrame) -> tuple[Any, Any]:
    """The terms' columns with no intercept, and the recipe that makes them for new rows."""
    return _materialise(
        SimpleFormula([_ONE] * intercept + terms),
        intercept,
        table,
        output="numpy",
        na_action="ignore",
    )


def model_matrix_like(recipe: Any, intercept: bool, table: pd.DataFrame) -> Any:
    return _materialise(recipe, intercept, table)[0]


def _materialise(
    recipe: Any, intercept: bool, table: pd.DataFrame, **options: str
) -> tuple[Any, Any]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = recipe.get_model_matrix(
                table.reset_index(drop=True).rename(columns=_ALIAS), context=_FUNCTIONS, **options
            )
    except (FormulaicError, DataMismatchWarning) as error:
        hint = " For a power write **, not ^." * ("xor" in str(error))
        if called := re.search(r"`(?:as\.)?factor\((.*?)\)`", str(error)):
            hint = f" For a factor write C({called[1]})."
        raise ValueError(_first_line(error) + hint) from error
    return np.asarray(matrix)[:, int(intercept) :], matrix.model_spec


def grouping_of(recipe: Any) -> tuple[labels.Term, ...]:
    """Each term's columns, and the lower terms that it is made of."""
    columns = {term: found for term, found in recipe.term_indices.items() if term != _ONE}
    parts = [frozenset(factor.expr for factor in term.factors) for term in columns]
    return tuple(
        labels.Term(
            ":".join(heading(factor.expr) for factor in term.factors),
            tuple(found),
            tuple(i for i, part in enumerate(parts) if part < own) if len(own) > 1 else (),
        )
        for (term, found), own in zip(columns.items(), parts, strict=True)
    )


def narrowed(recipe: Any, places: Iterable[int]) -> tuple[Any, list[Term], list[int]]:
    """The recipe for some of the terms, coded as before; those terms; and their old columns."""
    every = [term for term in recipe.term_indices if term != _ONE]
    kept = [every[place] for place in places]
    columns = [column for term in kept for column in recipe.term_indices[term]]
    return recipe.subset([_ONE] * (_ONE in recipe.term_indices) + kept), kept, columns


def spelled(terms: list[Term], intercept: bool) -> str:
    """The right side of a formula."""

    def word(factor: Factor) -> str:
        quoted = factor.eval_method == Factor.EvalMethod.LOOKUP and not factor.expr.isidentifier()
        return f"`{heading(factor.expr)}`" if quoted else str(factor.expr)

    words = [":".join(map(word, term.factors)) for term in terms]
    return " + ".join(["0"] * (not intercept) + words) or "1"


def levels_of(recipe: Any, columns: Iterable[str]) -> dict[str, list[Any]]:
    """The levels of each column that is used whole as a factor."""
    levels = {}
    for factor in recipe.factors:
        categories = recipe.encoder_state.get(factor.expr, (None, {}))[1].get("categories")
        for name in variables([Term([factor])], columns)[0] if categories is not None else ():
            if heading(factor.expr) == name or factor.expr.replace("`", "").startswith(
                (f"C({name})", f"C({name},")
            ):
                levels[name] = list(categories)
    return levels


def as_levels(name: str, column: pd.Series, seen: list[Any]) -> Any:
    """New cells as the fit's own levels, be they 1.0 for "1" or for True. Others are refused."""
    known = {x.strip(): x for x in seen if isinstance(x, str)} | {x: x for x in seen}
    for cell in column.drop_duplicates().tolist():
        if cell not in known:
            text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
            if text not in known:
                raise ValueError(
                    f"column {name!r} has the level {cell!r}, which the fit "
                    f"never saw; its levels are {listing(map(repr, seen))}"
                )
            refuse_lost_spelling(name, cell, seen)
            known[cell] = known[text]
    return [known[cell] for cell in column.tolist()]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
