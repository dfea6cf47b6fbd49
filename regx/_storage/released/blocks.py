"""Results on dask. Their pickles hold the code that reads each block, as well as numbers."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from regx._diagnostics.influence import influence
from regx._diagnostics.unusual import unusual_of

_HERE = "regx._storage.released.blocks"
#: What that code calls, and where the same thing is now.
MOVED = {
    "cloudpickle.cloudpickle:subimport": f"{_HERE}:module_named",
    "regx._backend.dask_blocks:_Steps": f"{_HERE}:Lost",
    "regx._diagnostics.unusual:_unusual": "regx._diagnostics.unusual:unusual_of",
    "regx._model.blockwise:Block": "regx._dask.fit:Block",
    "regx._model.blockwise:_with_ones": "regx._dask.fit:_with_ones",
    "regx._tables.block_table:_joined": "regx._dask.table:_joined",
    "regx._tables.block_table:_retyped": "regx._dask.table:_retyped",
    "regx._tables.blockwise:_block": "regx._dask.inputs:_block",
}


class Lost:
    """Stands for the release's own work on a block, in the task graph of a lazy array."""

    def __call__(self, *_: Any) -> NoReturn:
        raise ValueError(
            "this lazy array was never computed, and its pickle holds only the code of release "
            "0.1 that would have computed it: make the result again from its fit"
        )


def module_named(name: str) -> Any:
    """A module that the code uses."""
    is_boxcox = name == "regx._boxcox.kernels"
    return import_module("regx._procedures.boxcox.kernels" if is_boxcox else name)


def unpack(unpickle: Callable[[bytes], Any], kind: Any, fields: bytes) -> Any:
    """The release stored such code as a pickle inside the pickle."""
    return Lost() if kind is Lost else kind(*unpickle(fields))


def _unusual(old: dict[str, Any]) -> Any:
    return unusual_of(old["fit"], **old["of_part"].keywords)


#: These held only lazy arrays, so they are made again from their fit, which takes no pass.
REMADE: dict[str, Callable[[dict[str, Any]], Any]] = {
    "BlockInfluence": lambda old: influence(old["fit"]),
    "BlockUnusual": _unusual,
}
