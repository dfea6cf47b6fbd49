"""The Python inside a formula: its syntax tree, and the columns that it reads."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Iterator

from regx._backend.options import nearest
from regx._tables.functions import FACTOR_MAKERS, NAMES
from regx._tables.terms import Variable, in_backticks, out_of_backticks
from regx._tables.tokens import BACKTICKED, STRING

_QUOTED_OR_DOTTED = re.compile(rf"({BACKTICKED})|{STRING}|(?<![\w.])([^\W\d]\w*\.[\w.]*)")
#: How to write here what R writes so.
_R_SPELLINGS = {
    r"\bas\.factor\(": "write C() for as.factor()",
    r"\bas\.(?:numeric|integer|double)\(": "write x.astype(float) for as.numeric(x)",
    r"%in%": "write x.isin([1, 2]) for x %in% c(1, 2)",
    r"%%|%/%": "write % for %%, and // for %/%",
    r"&&|\|\||!(?!=)": "write &, | and ~ for and, or and not",
    r"Boundary\.knots": "write lower_bound= and upper_bound= for Boundary.knots",
    r"\d:\d": "write a list, such as [1, 2, 3], for 1:3",
}
_TOO_LONG = "a term is too long for Python: compute it as a column, or write sum([a, b, c])"
_R_FUNCTIONS = {
    "interaction": "write a:b for interaction(a, b)",
    "cbind": "write a + b for cbind(a, b); a formula has one response",
    "ordered": "write C(g, contr.poly) for ordered(g)",
    "sd": "write x.std() for sd(x), or scale(x) to standardise",
    "var": "write x.var() for var(x)",
    "quantile": "write x.quantile(0.5) for quantile(x, 0.5)",
    "rank": "write x.rank() for rank(x)",
    "s": "write ns(x, 4) or bs(x, df=5) for a smooth term",
}


def variable_of(text: str, headings: Collection[str]) -> Variable:
    """A piece of Python, spaced in the standard way."""
    try:
        return _variable(tree_of(text, headings), headings)
    except RecursionError:
        raise ValueError(_TOO_LONG) from None


def _variable(tree: ast.expr, headings: Collection[str]) -> Variable:
    nodes, columns = list(_in_order(tree)), []
    for option in (node for node in nodes if isinstance(node, ast.keyword)):
        if (name := name_of(option.value)) in ("T", "F") and name not in headings:  # R's raw=T
            option.value = ast.Constant(name == "T")
    callees = [node.func for node in nodes if isinstance(node, ast.Call)]
    bound, operands = _bound_names(tree), [each for node in nodes for each in _operands(node)]
    for node in _in_order(tree):
        if (name := name_of(node)) is None or name in bound:
            continue
        known = _known(node)
        if isinstance(node, ast.Name) and node in callees:
            _require_function(name, known, is_outermost=node is getattr(tree, "func", None))
        elif known is None or name in headings or (callable(known) and node in operands):
            columns.append(
                name
            )  # In log(mean), mean is a column, although a function has its name.
        elif name == "pi" and "pi" in map(str.casefold, headings):
            columns.append(name)
    return Variable(ast.unparse(tree), True, tuple(dict.fromkeys(columns)))


def _known(node: ast.AST) -> object:
    """What a name stands for if it is no column, or None."""
    if not isinstance(node, ast.Name):
        return None
    return NAMES.get(node.id, getattr(builtins, node.id, None))


def _require_function(name: str, known: object, is_outermost: bool) -> None:
    if known is None:
        raise ValueError(
            _R_FUNCTIONS.get(name) or f"there is no function {name!r}{nearest(name, NAMES)}"
        )
    if name == "offset" and not is_outermost:
        raise ValueError("an offset can only be added, as in 'y ~ x + offset(z)'")


def _operands(node: ast.AST) -> list[ast.expr]:
    """The parts of a node that must be values."""
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.Call(ast.Name(name), [first, *_]) if name in NAMES:
            return [first]
    return []


def tree_of(text: str, headings: Collection[str] = ()) -> ast.expr:
    """A heading in backticks becomes a name, with the backticks in it."""
    quoted: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        # Python would take a heading such as Solar.R for an attribute.
        dotted = found[2] and (found[2] in headings or re.search(r"\.(?:\d|\.|$)", found[2]))
        if not (found[1] or dotted):
            return found[0]
        quoted[name := f"_heading_{len(quoted)}_"] = found[1] or in_backticks(found[2])
        return name

    try:
        tree = ast.parse(_QUOTED_OR_DOTTED.sub(stand_in, text).strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise ValueError(_TOO_LONG) from None
    except SyntaxError:
        hints = [hint for pattern, hint in _R_SPELLINGS.items() if re.search(pattern, text)]
        raise ValueError("; ".join([f"{text} is not valid Python", *hints])) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
    return tree


def name_of(node: ast.AST) -> str | None:
    """The heading that a node would stand for, if it is a name or Q("heading")."""
    match node:
        case ast.Name(name):
            return out_of_backticks(name) if name.startswith("`") else name
        case ast.Call(ast.Name("Q"), [ast.Constant(str(heading))]):
            return heading
    return None


def callee(node: ast.AST) -> str:
    """What a node calls, such as "np.log", or nothing."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def reads(node: ast.AST, columns: Collection[str]) -> bool:
    """Whether any of these columns is in a node."""
    if name_of(node) is not None:
        return name_of(node) in columns
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        children.remove(node.func)  # A column may have the name of a function.
    return any(reads(child, columns) for child in children)


def is_offset(variable: Variable) -> bool:
    return variable.is_code and variable.text.startswith("offset(")


def factor_columns(variables: Iterable[Variable]) -> dict[str, bool]:
    """The columns inside C() or its like. True where it is whole, unlike x in C(x > 2)."""
    found: dict[str, bool] = {}
    for variable in variables:
        if variable.is_code and variable.text.partition("(")[0] in FACTOR_MAKERS:
            whole = set(map(_wrapped, ast.walk(tree_of(variable.text))))
            found |= {name: found.get(name) or name in whole for name in variable.columns}
    return found


def whole_column(variable: Variable) -> str | None:
    """The column whose own cells are a variable's values, as in g and C(g)."""
    if not variable.is_code:
        return variable.text
    match tree_of(variable.text):
        case ast.Call(ast.Name(function), [first, *_]) if function != "hashed":
            is_whole = function in FACTOR_MAKERS and name_of(first) in variable.columns
            return name_of(first) if is_whole else None
    return None


def _wrapped(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name(function), [first, *_]) if function in FACTOR_MAKERS:
            return name_of(first)
    return None


def _bound_names(tree: ast.AST) -> set[str]:
    """Those of a lambda's arguments and a comprehension's items."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _in_order(child)
