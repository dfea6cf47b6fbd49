"""The examples in the manual and in docstrings give the output that they show."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import regx

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
TEXTS = PAGES | {name: inspect.getdoc(getattr(regx, name)) or "" for name in sorted(regx.__all__)}


@pytest.mark.parametrize("name", sorted(name for name, text in TEXTS.items() if ">>>" in text))
def test_examples(name, request):
    if name == "jax.md":
        request.getfixturevalue("jax")
    blocks = re.findall(r"```pycon\n(.*?)```", TEXTS[name], flags=re.DOTALL)
    text = "\n".join(block.replace("\n\n", "\n<BLANKLINE>\n") for block in blocks) or TEXTS[name]
    example = doctest.DocTestParser().get_doctest(text, {"regx": regx}, name, name, 0)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed == 0
