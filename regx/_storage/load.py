"""`load`: finds out what kind of file it was given, and hands it to the reader for that kind."""

import bz2
import gzip
import lzma
import os
import pickle
import pickletools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: By the first bytes of the file. joblib and pandas write these.
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    **dict.fromkeys((b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"), zlib.decompress),
}


def load(path: str | os.PathLike[str], *, trusted: bool = False) -> Any:
    """Open a result that was stored with this version of regx, or with any earlier release.

    Parameters
    ----------
    path : str or path
        A file from `pickle.dump` or `joblib.dump`. It may be compressed by gzip, zlib, bzip2 or xz.
    trusted : bool, default False
        A pickle can run any code as it opens, so one is opened only if this is True. Say so only
        for a file that you made, or whose maker you trust.

    Returns
    -------
    object
        What was stored: a result, or anything that holds results, such as a list or a pipeline.

    Raises
    ------
    ValueError
        If the file is a pickle and is not trusted, is no pickle, is cut short or damaged, or was
        written by a later version of regx in a newer format.

    Examples
    --------
    >>> import pathlib, pickle, tempfile
    >>> fit = regx.fit("y ~ x2 + x3", regx.example("hospital"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "fit.pickle")
    ...     _ = path.write_bytes(pickle.dumps(fit))
    ...     regx.load(path, trusted=True).formula
    'y ~ x2 + x3'
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is a {type(path).__name__}; it must be the name of a file")
    if not isinstance(trusted, bool):  # Taken as true, trusted="no" would run the file.
        raise TypeError(f"trusted is {trusted!r}; it must be True or False")
    data = Path(path).expanduser().read_bytes()
    if _is_pickle(data) or _decompressor(data):
        return _load_pickle(path, data, trusted)
    raise ValueError(_not_a_pickle(path, data))


def _load_pickle(path: str | os.PathLike[str], data: bytes, trusted: bool) -> Any:
    decompress = _decompressor(data)
    if not trusted:
        raise ValueError(
            f"{path} {'may be a compressed' if decompress else 'is a'} pickle, and a pickle can "
            "run any code as it opens. If you made it, or trust whoever did, pass trusted=True"
        )
    if decompress:
        try:
            data = decompress(data)
        except (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(_damaged(path)) from error
        if not _is_pickle(data):
            raise ValueError(_not_a_pickle(path, data))
    if not data.rstrip().endswith(pickle.STOP):
        raise ValueError(_damaged(path))

    from regx._storage.released import unpickle  # It loads most of regx, and pandas.

    try:
        return unpickle(data)
    except (EOFError, pickle.UnpicklingError) as error:
        raise ValueError(_damaged(path)) from error


def _is_pickle(data: bytes) -> bool:
    """Nothing is run to find out. Protocols 0 and 1 have no header, so they are parsed."""
    if data.startswith(pickle.PROTO):
        return True
    try:
        return sum(1 for _ in pickletools.genops(data)) > 1
    except ValueError:
        return False


def _decompressor(data: bytes) -> Callable[[bytes], bytes] | None:
    return next((each for start, each in _DECOMPRESSORS.items() if data.startswith(start)), None)


def _not_a_pickle(path: str | os.PathLike[str], data: bytes) -> str:
    if not data:
        return f"{path} is empty: store the result again"
    return f"{path} is not a pickle, or not a whole one. For a table of data, use regx.read"


def _damaged(path: str | os.PathLike[str]) -> str:
    return f"{path} is cut short or damaged: copy it again, or store the result again"
