"""How far a sheet reaches, known before it is loaded.

calamine holds the whole rectangle up to a sheet's last cell, so one stray cell can take gigabytes.
"""

import io
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from regx._backend import ops_for
from regx._backend.options import within_memory

_ALWAYS_READ = 1_000_000  # cells, which take under a second even if all are empty
_MOST_EMPTY = 50  # cells for each that is filled
_BYTES_PER_CELL = 100  # in calamine, as a Python object and as text
_BYTES_PER_XML = 3  # for the XML itself and the cells that it holds
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>(?!</)')
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def is_ods(archive: ZipFile) -> bool:
    return "content.xml" in archive.namelist()


def refuse_large_archive(path: Path, archive: ZipFile) -> None:
    """All the sheets of an ods file count, since calamine loads them as it opens it."""
    unpacked = sum(member.file_size for member in archive.infolist())
    within_memory(f"reading {path}", _BYTES_PER_XML * unpacked, ops_for({}).memory())
    if is_ods(archive):
        for sheet, rows, columns, filled in _ods_extents(archive.read("content.xml")):
            _refuse_extent(path, sheet, rows, columns, filled)


def refuse_large_sheets(path: Path, archive: ZipFile, sheets: Collection[str]) -> None:
    """Those of an xlsx file."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet"):
        if (name := sheet.get("name", "")) not in sheets:
            continue
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        member = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
        if cells := _FILLED_CELL.findall(archive.read(member)):
            rows = max(int(row) for _, row in cells)
            columns = max(map(_column_number, {letters for letters, _ in cells}))
            _refuse_extent(path, name, rows, columns, len(cells))


def _refuse_extent(path: Path, sheet: str, rows: int, columns: int, filled: int) -> None:
    if rows * columns > max(_ALWAYS_READ, _MOST_EMPTY * filled):
        raise ValueError(
            f"sheet {sheet!r} of {path} has {filled:,} filled cells, but reaches to row {rows:,} "
            f"and column {_column_letters(columns)}: delete the stray cells far from the table"
        )
    needed = _BYTES_PER_CELL * rows * columns
    within_memory(f"reading sheet {sheet!r} of {path}", needed, ops_for({}).memory())


def _ods_extents(content: bytes) -> Iterator[tuple[str, int, int, int]]:
    """Each sheet's name, its last filled row and column, and how many cells are filled."""
    row = rows = columns = filled = 0
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag == f"{_ODS}table-row":
            height, column = int(element.get(f"{_ODS}number-rows-repeated", 1)), 0
            row += height
            for cell in element:
                width = int(cell.get(f"{_ODS}number-columns-repeated", 1))
                column += width
                if any(key.endswith("}value-type") for key in cell.attrib):
                    rows, columns, filled = row, max(columns, column), filled + width * height
            element.clear()
        elif element.tag == f"{_ODS}table":
            yield element.get(f"{_ODS}name", ""), rows, columns, filled
            row = rows = columns = filled = 0


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _column_letters(number: int) -> str:
    before, last = divmod(number - 1, 26)
    return (_column_letters(before) if before else "") + chr(ord("A") + last)
