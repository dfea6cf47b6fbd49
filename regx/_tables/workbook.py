"""A workbook's sheet as delimited text, so that it is read by the rules of any other table."""

import csv
import io
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regx._backend.options import listing, nearest
from regx._tables.delimited import layout_of
from regx._tables.options import Options
from regx._tables.sheet_size import is_ods, refuse_large_archive, refuse_large_sheets


def sheet_text(
    path: Path, content: bytes, sheet: str | int | None, names: Collection[str], options: Options
) -> tuple[str, str]:
    """The name and text of the given sheet, or of the only one that holds the table."""
    try:
        texts = _texts(path, content, sheet, options)
    except (CalamineError, BadZipFile, ParseError, KeyError, zlib.error) as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from None

    def merit(text: str) -> tuple[bool, int, bool]:
        layout = layout_of(text, names, options)[1]
        found = len(set(names) & set(layout.header.cells)) if layout.header else 0
        return layout.data is not None and layout.data.filled > 1, found, bool(text)

    merits = {name: merit(text) for name, text in texts.items()}
    best = [name for name in texts if merits[name] == max(merits.values())]
    if not any(texts.values()):
        raise ValueError(f"{path} is empty" if sheet is None else f"sheet {best[0]!r} is empty")
    if len(best) > 1:
        raise ValueError(
            f"{path} has a table on each of the sheets {listing(map(repr, best))}: "
            "choose one with the option sheet"
        )
    return best[0], texts[best[0]]


def _texts(path: Path, content: bytes, sheet: str | int | None, options: Options) -> dict[str, str]:
    """Of the given sheet, or of all the visible ones."""
    archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive:
        refuse_large_archive(path, archive)
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            wanted = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        else:
            wanted = [_named(path, sheet, [s.name for s in sheets])]
        if archive:
            refuse_large_sheets(path, archive, wanted)
        has_merges = not (archive and is_ods(archive))  # calamine does not read those of ods.
        texts = {}
        for name in wanted:
            cells = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            texts[name] = _text(cells, cells.merged_cell_ranges if has_merges else [], options)
        return texts


def _named(path: Path, sheet: str | int, sheets: list[str]) -> str:
    known = {str(i + 1): name for i, name in enumerate(sheets)}
    if isinstance(sheet, str) or str(sheet) not in known:
        known |= {name: name for name in sheets}
    if str(sheet) not in known:
        raise ValueError(
            f"there is no sheet {sheet!r} in {path}; its sheets, counted from 1, are "
            f"{listing(map(repr, sheets))}{nearest(sheet, sheets)}"
        )
    return known[str(sheet)]


def _text(sheet: Any, merged: list[Any], options: Options) -> str:
    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", options.decimal or ".")
        return cell.value if isinstance(cell, CellError) else " ".join(str(cell).splitlines())

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in merged:
        if left == right:  # A cell merged downwards, such as a group's name, is each row's.
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spelled, row) for row in rows)
    return text.getvalue()
