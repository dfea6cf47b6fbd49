"""Writing a report's file without harming another."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from regx._tables.origin import identity_of

_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_FORMATS = {".html": "html", ".htm": "html", ".json": "json", ".csv": "csv", ".txt": "txt"}


def format_of(path: str | os.PathLike[str]) -> str:
    """Refuses what could not be saved, so that a command can ask before it does the work."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _FORMATS:
        raise ValueError(f"cannot save {path}: the name must end in .html, .json, .csv or .txt")
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(target.parent))
    # Renaming a draft over it would succeed. The superuser's access says nothing, so ask the mode.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & _WRITABLE):
        raise PermissionError(errno.EACCES, "The file is write-protected", str(path))
    return _FORMATS[target.suffix.lower()]


def refuse_overwriting(path: str | os.PathLike[str], inputs: Iterable[str | None]) -> None:
    """`inputs` holds the data files' identities."""
    if (target := identity_of(path)) and target in inputs:
        raise ValueError(f"saving to {path} would overwrite the data: choose another name")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".regx-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # The draft's name would mean nothing to the reader.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
