"""The examples in the manual and in docstrings hold, and the docstrings are complete."""

import doctest
import inspect
import re
from dataclasses import fields
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest

import regx
from regx._backend import BackendName
from regx._diagnostics.unusual import RULES, RulesName
from regx._model.result import Result
from regx._procedures.selection.criteria import CRITERIA
from regx._procedures.selection.select import CriterionName


def public_objects():
    """By name. A method that several classes inherit is listed once."""
    found = {name: getattr(regx, name) for name in regx.__all__}
    for module in ["plot", "sklearn"] if find_spec("sklearn") else ["plot"]:
        holder = getattr(regx, module)
        found |= {f"{module}.{name}": getattr(holder, name) for name in holder.__all__}
    for cls in [value for value in found.values() if inspect.isclass(value)]:
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            is_own = method.__module__.startswith("regx.") and method.__doc__
            if is_own and not name.startswith("_"):
                found[method.__qualname__] = method
    return found


ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
PUBLIC = public_objects()
TEXTS = PAGES | {name: inspect.getdoc(value) or "" for name, value in PUBLIC.items()}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
RESULTS = [name for name, cls in CLASSES.items() if issubclass(cls, Result)] + ["Batch", "Report"]
# These are for writing a learner. Their methods are the steps of a protocol, told in a line each.
PROTOCOL = (
    *("Learner", "LeastSquares", "Linear", "Pipeline", "Predictor", "Step", "TrainingSets"),
    "Tuned",
)
CALLABLES = [
    name
    for name, value in PUBLIC.items()
    if (inspect.isfunction(value) and name.partition(".")[0] not in PROTOCOL)
    or (name in CLASSES and (issubclass(value, regx.Scheme) or name.startswith("sklearn.")))
]


def listed(name, heading):
    """The names that a numpydoc section has entries for."""
    lines = [*TEXTS[name].splitlines(), ""]
    names, section = set(), None
    for line, below in pairwise(lines):
        if below.startswith("---"):
            section = line
        elif section == heading and re.match(r"[\w*]", line):
            names |= {each.strip(" *") for each in line.partition(":")[0].split(",")}
    return names


@pytest.mark.parametrize("name", sorted(name for name, text in TEXTS.items() if ">>>" in text))
def test_examples(name, request):
    if name == "jax.md":
        request.getfixturevalue("jax")
    blocks = re.findall(r"```pycon\n(.*?)```", TEXTS[name], flags=re.DOTALL)
    text = "\n".join(block.replace("\n\n", "\n<BLANKLINE>\n") for block in blocks) or TEXTS[name]
    example = doctest.DocTestParser().get_doctest(text, {"regx": regx}, name, name, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0


@pytest.mark.parametrize("name", sorted(CALLABLES))
def test_a_docstring_lists_exactly_the_parameters(name):
    assert listed(name, "Parameters") == set(inspect.signature(PUBLIC[name]).parameters) - {"self"}


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_result_lists_its_fields_and_properties(name):
    cls = CLASSES[name]
    names = {each for each in dir(cls) if not callable(getattr(cls, each))}
    names |= (
        {field.name for field in fields(cls)} if hasattr(cls, "__dataclass_fields__") else set()
    )
    # What every result has, or every procedure, is told once.
    shared = {"status", "ok", "notes"}
    if issubclass(cls, regx.Procedure) and cls is not regx.Procedure:
        shared |= listed("Procedure", "Attributes")
    public = {each for each in names if not each.startswith("_")}
    assert public - shared - listed(name, "Attributes") == set()


def test_the_types_of_options_name_all_that_is_registered():
    assert get_args(CriterionName) == (*CRITERIA, "p_value")
    assert get_args(RulesName) == tuple(RULES)
    assert get_args(BackendName) == (*regx.backends(), "auto")
