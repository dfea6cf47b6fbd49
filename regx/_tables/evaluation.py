"""Running the Python of a formula, so that its arithmetic is that of real numbers.

Left alone, numpy adds booleans by a logical or, lets integers overflow, and keeps float32 narrow.
So the syntax tree is rewritten first, and each operand goes through one of the functions below.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from regx._tables.code import callee, name_of, reads, tree_of
from regx._tables.functions import ELEMENTWISE, FACTOR_MAKERS, NAMES, STATEFUL
from regx._tables.terms import Variable

#: What each stateful call of a variable has learned, by the call's number.
States = dict[int, dict[str, Any]]

ARITHMETIC_METHODS = {
    *("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"),
    *("radd", "rsub", "rmul", "rdiv", "rtruediv", "rpow"),
}
# These look values up, so they must see all the digits of an id.
_MATCHING_METHODS = {"astype", "isin", "replace", "eq", "ne"}
_LOGICAL_UFUNCS = ("np.bitwise", "np.invert", "np.logical")
_LOGIC = "&, | and ~ need booleans: put each comparison in parentheses, as in (a > 1) & (b < 2)"


def evaluate(variable: Variable, cells: Mapping[str, pd.Series], states: States) -> Any:
    """A variable's values. Empty `states` are filled, and filled ones are used."""
    if not variable.is_code:
        return cells[variable.text]
    scope = NAMES | _GUARDS | {"_cell": cells.__getitem__}
    scope["_state"] = lambda call: states.setdefault(call, {})
    try:
        with np.errstate(all="ignore"):
            return eval(_compiled(variable), scope)
    except Exception as error:  # The formula's own code can raise anything.
        why = str(error).strip().partition("\n")[0] or type(error).__name__
        if "truth value of" in why:
            why = (
                "and, or, if, min, max and a < b < c take single values. For columns write "
                "(a > 1) & (b < 2), |, ~, ifelse(), pmin() or pmax()"
            )
        elif "beyond upper and/or lower bounds" in why:
            why = "a value is outside its bounds: use ns(), or add extrapolation='extend'"
        raise ValueError(f"cannot compute {variable.text}: {why}") from error


@lru_cache(maxsize=256)
def _compiled(variable: Variable) -> CodeType:
    tree = ast.Expression(_Rewriter(variable.columns).visit(tree_of(variable.text)))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")


class _Rewriter(ast.NodeTransformer):
    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns, self.stateful_calls = columns, 0

    def visit(self, node: ast.AST) -> Any:
        if (name := name_of(node)) in self.columns:
            return _call(_wide, _call("_cell", ast.Constant(name)))
        return super().visit(node)

    def exactly(self, node: ast.expr) -> Any:
        """The same, but in its own type, for where values are matched and not computed with."""
        found = self.visit(node)
        return found.args[0] if callee(found) == _wide.__name__ else found

    def number(self, node: ast.expr) -> ast.expr:
        return _call(_number, self.visit(node))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        sides = node.left, node.right
        if isinstance(node.op, ast.BitXor):
            return _call(_xor, *map(self.visit, sides))
        if isinstance(node.op, ast.Mod | ast.FloorDiv):  # These cannot overflow.
            node.left, node.right = (_call(_whole, self.exactly(side)) for side in sides)
            return _call(_wide, node)
        guard = _truth if isinstance(node.op, ast.BitAnd | ast.BitOr) else _number
        node.left, node.right = (_call(guard, self.visit(side)) for side in sides)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        guard = _truth if isinstance(node.op, ast.Invert) else _number
        node.operand = _call(guard, self.visit(node.operand))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        node.left, *node.comparators = map(self.exactly, [node.left, *node.comparators])
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = self.visit(node.value), self.exactly(node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name, has_columns = callee(node), reads(node, self.columns)
        is_ufunc = name.startswith("np.") and isinstance(getattr(np, name[3:], None), np.ufunc)
        argument: Callable[[ast.expr], Any] = self.visit
        if name in FACTOR_MAKERS or name == "I":
            argument = self.exactly
        elif name.startswith(_LOGICAL_UFUNCS):
            argument = self.truth
        elif is_ufunc or name in ELEMENTWISE or name in STATEFUL:
            argument = self.number
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.receiver(node.func)
        elif not isinstance(node.func, ast.Name):
            node.func = self.visit(node.func)
        node.args = [
            self.visit(a) if isinstance(a, ast.Starred) else argument(a) for a in node.args
        ]
        for option in node.keywords:
            option.value = self.visit(option.value)
        if name in STATEFUL:
            state = _call("_state", ast.Constant(self.stateful_calls))
            node.keywords.append(ast.keyword("_state", state))
            self.stateful_calls += 1
        return _call(_wide, node) if has_columns else node

    def truth(self, node: ast.expr) -> ast.expr:
        return _call(_truth, self.visit(node))

    def receiver(self, method: ast.Attribute) -> Any:
        if method.attr in ("map", "apply"):
            own = self.exactly if method.attr == "map" else self.visit
            return _call(_plain, own(method.value))
        if method.attr in _MATCHING_METHODS:
            return self.exactly(method.value)
        if method.attr in ARITHMETIC_METHODS:
            return self.number(method.value)
        return self.visit(method.value)


def _call(function: str | Callable[..., Any], *arguments: ast.expr) -> ast.Call:
    name = function if isinstance(function, str) else function.__name__
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _kind(value: Any) -> str:
    """numpy's letter for the type of an array or a column."""
    return str(getattr(getattr(value, "dtype", None), "kind", "O"))


def _wide(value: Any) -> Any:
    """Columns of numbers as float64. Booleans, text and single values stay as they are."""
    if _kind(value) in "iuf" and np.ndim(value) and value.dtype != np.float64:
        return value.astype(np.float64)
    return value


def _number(value: Any) -> Any:
    return value.astype(np.float64) if _kind(value) == "b" else _wide(value)


def _whole(value: Any) -> Any:
    """Integers keep all their digits."""
    if _kind(value) in "iu":
        return value.astype(
            np.uint64 if str(value.dtype).lower().startswith("uint64") else np.int64
        )
    return _number(value)


def _plain(value: Any) -> Any:
    """Mapping a categorical's levels to numbers would give a factor again."""
    is_categorical = isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)
    return value.astype(object) if is_categorical else value


def _truth(value: Any) -> Any:
    """A table's booleans arrive as 0 and 1."""
    if _kind(value) == "b":
        return value
    if isinstance(value, bool):
        return np.bool_(value)
    if _kind(value) in "iuf" and np.ndim(value) and np.isin(value, (0, 1)).all():
        return value.astype(bool)
    raise ValueError(_LOGIC)


def _xor(left: Any, right: Any) -> Any:
    try:
        return operator.xor(_truth(left), _truth(right))
    except ValueError:
        raise ValueError("^ is the exclusive or of booleans. For a power write **, not ^") from None


_GUARDS = {guard.__name__: guard for guard in (_wide, _number, _whole, _plain, _truth, _xor)}
