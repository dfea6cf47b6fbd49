"""The Python inside a formula: its syntax tree, and the columns that it reads."""

import ast
import builtins
import keyword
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


def variable_of(text: str, headings: Collection[str]) -> Variable:
    """A piece of Python, spaced in the standard way."""
    tree = tree_of(text, headings)
    callees = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    bound, columns = _bound_names(tree), []
    for node in _in_order(tree):
        is_name = isinstance(node, ast.Name)
        if (name := name_of(node)) is None or (is_name and name in bound):
            continue
        is_known = isinstance(node, ast.Name) and (node.id in NAMES or hasattr(builtins, node.id))
        if is_name and node in callees:
            if name == "offset" and node is not getattr(tree, "func", None):
                raise ValueError("an offset can only be added, as in 'y ~ x + offset(z)'")
            if not is_known:
                raise ValueError(f"there is no function {name!r}{nearest(name, NAMES)}")
        elif name in headings or not is_known:
            columns.append(name)
    return Variable(ast.unparse(tree), True, tuple(dict.fromkeys(columns)))


def tree_of(text: str, headings: Collection[str] = ()) -> ast.expr:
    """A heading in backticks becomes a name, which keeps them unless it can do without."""
    quoted: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        # Python would take a heading such as Solar.R for an attribute.
        dotted = found[2] and (found[2] in headings or re.search(r"\.(?:\d|\.|$)", found[2]))
        if not (found[1] or dotted):
            return found[0]
        heading = found[2] or out_of_backticks(found[1])
        is_plain = heading.isidentifier() and not keyword.iskeyword(heading)
        quoted[name := f"_heading_{len(quoted)}_"] = heading if is_plain else in_backticks(heading)
        return name

    try:
        tree = ast.parse(_QUOTED_OR_DOTTED.sub(stand_in, text).strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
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


def factor_columns(variables: Iterable[Variable]) -> set[str]:
    """The columns that are wrapped in C() or its like."""
    return {name for variable in variables if _makes_factor(variable) for name in variable.columns}


def whole_column(variable: Variable) -> str | None:
    """The column whose own cells are a variable's values, as in g and C(g)."""
    if not variable.is_code:
        return variable.text
    match tree_of(variable.text):
        case ast.Call(ast.Name(function), [first, *_]) if function != "hashed":
            is_whole = function in FACTOR_MAKERS and name_of(first) in variable.columns
            return name_of(first) if is_whole else None
    return None


def _makes_factor(variable: Variable) -> bool:
    return variable.is_code and variable.text.partition("(")[0] in FACTOR_MAKERS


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
