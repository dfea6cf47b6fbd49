"""A workbook's sheet as delimited text, so that it is read by the rules of any other table."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regx._backend.options import listing, nearest
from regx._tables.delimited import Options, layout_of


def sheet_text(
    path: Path, sheet: str | int | None, names: Collection[str], options: Options
) -> tuple[str, str]:
    """The name and text of the given sheet, or of the only one that holds the table."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if sheet is None:
                wanted = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
            else:
                wanted = [_named(path, sheet, [s.name for s in sheets])]
            merged = path.suffix.lower() != ".ods"  # calamine has no merged cells for those.
            texts = {
                name: _text(book.get_sheet_by_name(name, load_merged_cells=merged), options)
                for name in wanted
            }
    except CalamineError as error:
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


def _text(sheet: Any, options: Options) -> str:
    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", options.decimal or ".")
        return cell.value if isinstance(cell, CellError) else " ".join(str(cell).splitlines())

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right:  # A cell merged downwards, such as a group's name, is each row's.
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spelled, row) for row in rows)
    return text.getvalue()
