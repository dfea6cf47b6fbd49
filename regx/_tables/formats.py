"""What kind of file some bytes are, and the one library call that opens each kind."""

import bz2
import gzip
import io
import lzma
import math
import re
import struct
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from regx._backend import ops_for

GUESSED_ENCODING = (
    "Read as Windows-1252. If letters look wrong, give the option encoding (--encoding)."
)
#: Reading takes about this many times the size of the text.
MEMORY_PER_BYTE = 10
_CHUNK = 1 << 22  # bytes

# A file's first bytes tell its kind, whatever its suffix.
_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
_KINDS = {
    rb"PAR1": "parquet",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": "a Stata file",
}
_NOT_READ = {
    rb"\$FL[23]": "an SPSS file",
    rb"RD[ABX][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n[0-9]{6}\n": "an R data file",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "a SAS file",
    rb"(?i)(?:\xef\xbb\xbf)?(?:%[^\n]*\n|\s)*@relation\s": "an ARFF file",
}
# Each encoding must decode every byte. Only one character is judged for looking like language,
# since rare but valid UTF-8 would otherwise lose to its own mojibake.
_DETECTION: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
}


def unpacked(path: Path, content: bytes) -> bytes:
    """The content, decompressed if need be. Its size is known before the memory is taken."""
    library = next((lib for start, lib in _COMPRESSED.items() if re.match(start, content)), None)
    if library is None:
        return content
    most = ops_for({}).memory() // MEMORY_PER_BYTE
    try:
        size = 0
        with library.open(io.BytesIO(content)) as stream:
            while size <= most and (chunk := stream.read(_CHUNK)):
                size += len(chunk)
        if size <= most:
            return bytes(library.decompress(content))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path} cannot be decompressed: {error}") from None
    raise ValueError(
        f"{path} unpacks to over {most / 2**30:,.2f} GiB, the most that this device has the memory "
        "to read: save fewer rows or columns"
    )


def kind_of(path: Path, content: bytes) -> str:
    for start, kind in _NOT_READ.items():
        if re.match(start, content[:_CHUNK]):
            raise ValueError(f"{path} is {kind}, which regx does not read: save it as CSV")
    return next((kind for start, kind in _KINDS.items() if re.match(start, content)), "text")


def decoded(path: Path, content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The text with plain line ends, and any note on its encoding."""
    notes = []
    if encoding is not None:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"{path} cannot be read in the encoding {encoding!r}: {error}"
            ) from None
    elif (found := from_bytes(content, **_DETECTION).best()) is None:
        raise ValueError(
            f"{path} is not a workbook, parquet, or text in UTF-8, UTF-16 or Windows-1252: "
            "save it as CSV, or give the option encoding"
        )
    else:
        text = str(found)
        if found.encoding == "cp1252":  # Other code pages decode as this one too.
            notes.append(GUESSED_ENCODING)
    text = text.lstrip("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text, notes


def from_parquet(path: Path, content: bytes) -> pd.DataFrame:
    if find_spec("pyarrow") is None:
        raise ValueError(
            f"{path} is parquet, which needs pyarrow: install regx with its extra 'parquet', "
            "or run pip install pyarrow"
        )
    try:
        return pd.read_parquet(io.BytesIO(content), engine="pyarrow")
    except (ValueError, OSError, NotImplementedError) as error:
        raise ValueError(f"{path} cannot be read as parquet: {error}") from None


def from_stata(path: Path, content: bytes) -> pd.DataFrame:
    try:
        table = pd.read_stata(io.BytesIO(content))
    except (ValueError, OSError, KeyError, struct.error) as error:
        raise ValueError(f"{path} cannot be read as a Stata file: {error}") from None
    for name, column in table.items():
        # Ages of which only 99 has a label, such as "refused", are numbers with a stray word.
        is_labelled = isinstance(column.dtype, pd.CategoricalDtype)
        if is_labelled and column.cat.categories.inferred_type != "string":
            table[name] = column.astype(object).astype("string")
    return table
