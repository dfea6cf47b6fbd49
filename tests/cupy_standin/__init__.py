"""A stand-in for cupy, on numpy, that differs from numpy where cupy does.

It runs regx's cupy adapter, through array-api-compat's real wrapper, on a machine with no card.
`events` counts its host reads, uploads and operations (the calls that would launch a kernel).
"""

import sys
from contextlib import contextmanager
from functools import cache

from tests.cupy_standin.array import events
from tests.cupy_standin.modules import MODULES

__all__ = ["events", "has_card", "real_or_stand_in"]


@cache
def has_card():
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@contextmanager
def real_or_stand_in():
    """The real cupy if it has a card. If not, the stand-in, importable only inside this block."""
    if has_card():
        yield sys.modules["cupy"]
        return
    hidden = {name: sys.modules[name] for name in MODULES if name in sys.modules}
    sys.modules.update(MODULES)
    try:
        yield MODULES["cupy"]
    finally:
        for name in MODULES:
            del sys.modules[name]
        sys.modules.update(hidden)
