"""An unpickler that knows the release's names. Any other pickle passes through it unchanged."""

import inspect
import io
import pickle
from collections import namedtuple
from functools import partial
from pkgutil import resolve_name
from typing import Any

import regx
from regx._pickling.tags import PLACES
from regx._storage.released import blocks
from regx._storage.released.results import rebuild
from regx._storage.released.sources import OldSource

#: The named tuples whose fields have changed.
_OLD_TUPLES = {
    "regx._linalg.factor:Factor": "data weights total basis transform centre excess span norms "
    "defect residuals rss perfect extent",
    "regx._linalg.root:Root": "vectors scale norms mean leverage n distinct",
    "regx._model.lines:Line": "coef null",
    "regx._boxcox.steps:Transform": "low high points",
    "regx._ridge.path:Spectrum": "left values right penalties",
}
#: The classes that have kept their names as their tags, by the module that each was in.
_OLD_MODULES = {
    "regx._diagnostics.blockwise": ["BlockInfluence", "BlockUnusual"],
    "regx._diagnostics.verdicts": ["OutlierCheck"],
    "regx._linalg.rank": ["Span"],
    "regx._model.blockwise": ["BlockFit", "Elsewhere"],
    "regx._model.labels": ["Labels", "Rows", "Term"],
    "regx._report.evidence": ["Evidence"],
    "regx._resampling.splitter": ["Splitter"],
    "regx._selection.rule": ["Rule", "Search"],
    "regx._validation.blockwise": ["BlockValidation"],
}


def unpickle(data: bytes) -> Any:
    try:
        return _Unpickler(io.BytesIO(data)).load()
    except _IsJoblibs:
        return _joblibs_unpickler(io.BytesIO(data)).load()


class _IsJoblibs(Exception):
    """joblib puts an array's bytes between a pickle's instructions, where only it can read them."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "joblib.numpy_pickle":
            raise _IsJoblibs
        return _successor(module, name) or super().find_class(module, name)


def _joblibs_unpickler(file: io.BytesIO) -> Any:
    from joblib.numpy_pickle import NumpyUnpickler

    class Unpickler(NumpyUnpickler):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            return _successor(module, name) or super().find_class(module, name)

    option = "ensure_native_byte_order"  # It is required from joblib 1.5, and unknown before.
    options = {option: True} if option in inspect.signature(NumpyUnpickler).parameters else {}
    return Unpickler("", file, **options)


def _successor(module: str, name: str) -> Any:
    """What to read an internal name of the release as. None for any other name."""
    if (place := f"{module}:{name}") in blocks.MOVED:
        return resolve_name(blocks.MOVED[place])
    if not module.startswith("regx._"):
        return None
    if place in _OLD_TUPLES:
        return namedtuple(name, _OLD_TUPLES[place])
    if name in _OLD_MODULES.get(module, ()):
        return resolve_name(PLACES[name])
    helpers = {
        "regx._backend.record:_rebuild": rebuild,
        "regx._backend.record:_to_jax": resolve_name(PLACES["OnJax"]),
        "regx._backend.dask_blocks:_unpack": partial(blocks.unpack, unpickle),
        "regx._tables.source:TableSource": OldSource,
    }
    return helpers.get(place) or (getattr(regx, name) if name in regx.__all__ else None)
