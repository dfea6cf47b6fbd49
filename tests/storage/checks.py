"""What the tests of stored results share."""

import gzip
import io
import json
import pickle
import pickletools
import re
from decimal import Decimal
from functools import cache
from pathlib import Path

import pytest

import regx
from tests.storage import cases

HERE = Path(__file__).parent
_NUMBER = re.compile(r"\d+\.\d+(?:e[-+]\d+)?")
_ROUNDED = re.compile(rf"{_NUMBER.pattern}|\d\d+|(?<=[ -])\d(?= )")


@cache
def stored_values(folder):
    return json.loads(gzip.decompress((HERE / folder / "values.json.gz").read_bytes()))


def differences(found, expected, tolerance, where=""):
    """Keys that only `found` has do not count."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for name, value in expected.items():
            yield from differences(found.get(name, "absent"), value, tolerance, f"{where}.{name}")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for place, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, tolerance, f"{where}[{place}]")
    elif isinstance(expected, float) and isinstance(found, int | float):
        if abs(found - expected) > tolerance * (1 + abs(expected)):
            yield where, found, expected
    elif found != expected:
        yield where, found, expected


def tolerance_of(name):
    """For values that are worked out from the stored ones."""
    return 2e-3 if "float32" in name or "batch" in name else 1e-8


def texts_in(data):
    """Every name and string in a pickle."""
    return {argument for _, argument, _ in pickletools.genops(data) if isinstance(argument, str)}


def names_in(data):
    """The module and name of each class and function that a pickle calls for."""
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Spy(io.BytesIO(data)).load()
    return found


def opened(folder, name, suffix=".pickle.gz"):
    # The fixtures hold pandas 3's tables, whose text is in pyarrow's arrays.
    pytest.importorskip("pandas", "3")
    pytest.importorskip("pyarrow")
    if "jax" in name:
        pytest.importorskip("jax")
    return regx.load(HERE / folder / f"{name}{suffix}", trusted=True)


def assert_as_stored(result, folder, name, but=()):
    """`but` names the values that are not compared."""
    found = json.loads(json.dumps(cases.seen(result)))
    every = differences(found, stored_values(folder)[name], tolerance_of(name))
    wrong = [each for each in every if not _is_prose(*each) and _last(each[0]) not in but]
    assert not wrong, wrong[:3]


def _last(where):
    return where.rpartition(".")[2]


def _is_prose(where, found, expected):
    """Notes may be reworded, and tables laid out afresh, if the printed numbers remain, rounded."""
    if _last(where) == "text" and isinstance(found, str):
        return all(_is_shown(float(number), found) for number in _NUMBER.findall(expected))
    return _last(where).startswith("notes[") and _NUMBER.findall(found) == _NUMBER.findall(expected)


def _is_shown(number, text):
    """To the digits that the text has for it. The fields themselves are compared in full."""
    for shown in map(Decimal, _ROUNDED.findall(text)):
        if abs(float(shown) - number) <= 0.55 * 10.0 ** shown.as_tuple().exponent:
            return True
    return 0 <= number < 0.001 and "<0.001" in text
