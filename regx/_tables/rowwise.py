"""Whether a variable's value in a row comes from that row alone, judged by its syntax tree.

No trial on some rows could tell: `x > x.median()` may give the same on any rows that are tried.
So only what is known to work row by row passes.
"""

import ast
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np

from regx._tables.code import callee, name_of, reads, tree_of
from regx._tables.evaluation import ARITHMETIC_METHODS
from regx._tables.functions import ELEMENTWISE, FACTOR_MAKERS, STATEFUL
from regx._tables.terms import Variable

# Any argument of these may be a column.
_ELEMENTWISE = {
    *ELEMENTWISE,
    *("I", "ifelse", "pow", "float", "int"),
    *("np.where", "np.clip", "np.round", "np.around", "np.fix", "np.nan_to_num", "np.sinc"),
    *("np.isclose", "np.real", "np.i0", "np.ones_like", "np.zeros_like", "np.full_like"),
    *("np.float64", "np.float32", "np.int64", "pd.isna", "pd.notna"),
}
_ELEMENTWISE_METHODS = {
    *ARITHMETIC_METHODS,
    *("eq", "ne", "lt", "le", "gt", "ge", "between", "abs", "round", "clip", "where", "mask"),
    *("fillna", "isna", "notna", "isnull", "notnull", "copy"),
}
# The first argument of these is a column, and the others are settings.
_WITH_SETTINGS = {
    *FACTOR_MAKERS,
    *STATEFUL,
    *("np.isin", "np.digitize", "np.interp", "np.asarray", "np.array"),
    *("list", "pd.to_numeric", "pd.Series", "pd.Categorical"),
}
_METHODS_WITH_SETTINGS = {"astype", "to_numpy", "isin", "map", "apply", "replace"}
_SETTINGS_FIRST = {"np.polyval", "np.searchsorted"}
# A stateful function remembers these, so they may be computed from the fit's rows.
_REMEMBERED = {"knots", "lower_bound", "upper_bound", "center", "scale"}
# Given a list of columns and axis=0, these work across each row.
_REDUCTIONS = {
    *("np.sum", "np.prod", "np.mean", "np.median", "np.std", "np.var"),
    *("np.min", "np.max", "np.any", "np.all"),
}
_OF_LISTS = {"sum", "np.column_stack", "np.select", "np.maximum.reduce", "np.minimum.reduce"}
_SEQUENCES = {"c", "range", "np.array", "np.arange", "np.linspace", "np.geomspace"}
_ACROSS_TEXT = {"cat", "get_dummies"}  # The methods of .str that look at other rows.


@lru_cache(maxsize=256)
def is_rowwise(variable: Variable) -> bool:
    """Stateful calls such as center(x) pass, since they treat new rows by what they learned."""
    return not variable.is_code or _Judge(variable.columns).passes(tree_of(variable.text))


def is_stateful(variable: Variable) -> bool:
    """Whether it learns something from all the fit's rows."""
    calls = ast.walk(tree_of(variable.text)) if variable.is_code else ()
    return any(callee(node) in STATEFUL and not _is_raw_poly(node) for node in calls)


def _is_raw_poly(node: ast.AST) -> bool:
    options = map(ast.unparse, getattr(node, "keywords", ()))
    return callee(node) == "poly" and not {"raw=True", "raw=TRUE"}.isdisjoint(options)


class _Judge:
    def __init__(self, columns: Collection[str]) -> None:
        self.columns = columns

    def passes(self, node: ast.expr) -> bool:
        """Whether a node is a single constant, or has a value for each row from that row alone."""
        if name_of(node) is not None:
            return True
        match node:
            case ast.Constant() | ast.Attribute(ast.Name("np"), _):
                return True
            case ast.UnaryOp(_, operand):
                return self.passes(operand)
            case ast.BinOp(left, operator, right):
                return not isinstance(operator, ast.MatMult) and self.all_pass([left, right])
            case ast.Compare(left, _, others):
                return self.all_pass([left, *others])
            case ast.Attribute(ast.Attribute(column, "dt"), _) | ast.Attribute(column, "values"):
                return self.passes(column)
            case ast.Subscript(ast.Attribute(ast.Name("np"), "c_"), ast.Tuple(parts)):
                return self.all_pass(parts)
            case ast.Subscript(ast.Attribute(column, "str"), place):
                return self.passes(column) and self.fixed([place])
            case ast.Subscript(matrix, ast.Tuple([ast.Slice(None, None, None), place])):
                return self.passes(matrix) and self.fixed([place])
            case ast.ListComp(item, [ast.comprehension(_, column, [], _)]):
                return self.passes(column) and self.fixed([item])
            case ast.Call():
                return self.call_passes(node)
        return False

    def call_passes(self, node: ast.Call) -> bool:
        name, options = callee(node), {option.arg: option.value for option in node.keywords}
        if name in STATEFUL:
            options = {key: value for key, value in options.items() if key not in _REMEMBERED}
        arguments = [*node.args, *options.values()]
        ufunc = getattr(np, name[3:], None) if name.startswith("np.") else None
        if name in _ELEMENTWISE or (isinstance(ufunc, np.ufunc) and ufunc.signature is None):
            return self.all_pass(arguments)
        if name in _WITH_SETTINGS:
            return self.all_pass(arguments[:1]) and self.fixed(arguments[1:])
        if name in _SETTINGS_FIRST:
            return self.fixed(arguments[:1]) and self.all_pass(arguments[1:])
        if name in ("cut", "pd.cut"):  # A number of bins is spread over the rows' range.
            breaks = options.get(
                "bins", options.get("breaks", arguments[min(len(arguments), 2) - 1])
            )
            listed = isinstance(breaks, ast.List | ast.Tuple) or callee(breaks) in _SEQUENCES
            return listed and self.passes(arguments[0]) and self.fixed(arguments[1:])
        if name in (*_REDUCTIONS, "min", "max", "sum", "len") and self.fixed(arguments):
            return "axis" not in options  # One number, from constants.
        across = name in _REDUCTIONS and [ast.unparse(a) for a in arguments[1:]] == ["0"]
        if name in _OF_LISTS or across:
            lists = [a.elts if isinstance(a, ast.List | ast.Tuple) else None for a in arguments]
            parts = zip(lists, arguments, strict=True)
            return any(lists[:1]) and all(self.all_pass(items or [a]) for items, a in parts)
        return isinstance(node.func, ast.Attribute) and self.method_passes(node.func, arguments)

    def method_passes(self, method: ast.Attribute, arguments: list[ast.expr]) -> bool:
        match method:
            case ast.Attribute(ast.Attribute(column, "str" | "dt"), name):
                return name not in _ACROSS_TEXT and self.passes(column) and self.fixed(arguments)
            case ast.Attribute(column, name) if reads(column, self.columns):
                if name in _ELEMENTWISE_METHODS:
                    return self.all_pass([column, *arguments])
                # apply("cumsum") calls the method of that name on the whole column.
                by_name = name == "apply" and not all(map(_is_function, arguments))
                is_known = name in _METHODS_WITH_SETTINGS and not by_name
                return is_known and self.passes(column) and self.fixed(arguments)
        return False

    def all_pass(self, nodes: Iterable[ast.expr]) -> bool:
        return all(map(self.passes, nodes))

    def fixed(self, nodes: Iterable[ast.expr]) -> bool:
        """Whether these are the same whatever the rows."""
        return not any(reads(node, self.columns) for node in nodes)


def _is_function(node: ast.expr) -> bool:
    return isinstance(node, ast.Lambda | ast.Name | ast.Attribute)


def refuse_unless_rowwise(variables: Iterable[Variable]) -> None:
    for variable in variables:
        if not is_rowwise(variable):
            raise ValueError(
                f"{variable.text} depends on other rows, or may, so it would mean something else "
                "for new ones: use center() or scale(), write the number in, or compute the "
                "column beforehand"
            )
