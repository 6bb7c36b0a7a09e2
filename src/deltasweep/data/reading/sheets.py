"""What pandas does not tell about a sheet: whether it is hidden, its merged cells, errors and formulas."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

Place = tuple[int, int]  # row and column, from 0


class Span(NamedTuple):
    """Merged cells, counted from 0. `bottom` and `right` lie just outside, as in a slice."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Details:
    merged: list[Span] = field(default_factory=list)
    errors: dict[Place, str] = field(default_factory=dict)
    uncomputed: list[Place] = field(default_factory=list)  # formulas with no stored value
    results: set[str] = field(default_factory=set)  # what the other formulas have stored


def visible_sheets(book: pd.ExcelFile) -> list[str]:
    if book.engine == "xlrd":
        return [sheet.name for sheet in book.book.sheets() if not sheet.visibility]
    return [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]


def details_of(book: pd.ExcelFile, sheet: str) -> Details:
    if book.engine == "xlrd":
        return _xls_details(book.book.sheet_by_name(sheet))
    return _xlsx_details(book.book[sheet])


def _xls_details(sheet: Any) -> Details:
    import xlrd

    details = Details(merged=[Span(*span) for span in sheet.merged_cells])
    for row in range(sheet.nrows):
        for column, kind in enumerate(sheet.row_types(row)):
            if kind == xlrd.XL_CELL_ERROR:
                details.errors[row, column] = xlrd.error_text_from_code[sheet.cell_value(row, column)]
    return details


def _xlsx_details(sheet: Any) -> Details:
    """From the sheet's XML: openpyxl shows a formula or its value, never both, and no merges as it streams."""
    from openpyxl.utils.cell import range_boundaries

    details = Details()
    row = 0
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}row"):
                row = int(element.get("r", row + 1))
                _note_row(element, row - 1, details)
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                left, top, right, bottom = range_boundaries(element.attrib["ref"])
                details.merged.append(Span(top - 1, bottom, left - 1, right))
    return details


def _note_row(cells: ElementTree.Element, row: int, details: Details) -> None:
    from openpyxl.utils.cell import coordinate_to_tuple

    namespace = cells.tag.removesuffix("row")
    for column, cell in enumerate(cells):
        kind = cell.get("t")
        if kind != "e" and cell.find(f"{namespace}f") is None:
            continue
        if "r" in cell.attrib:
            column = coordinate_to_tuple(cell.attrib["r"])[1] - 1
        value = cell.findtext(f"{namespace}v")
        if value and kind == "e":
            details.errors[row, column] = value
        elif value or (value == "" and kind == "str"):  # a formula may give empty text
            details.results.add(value)
        else:
            details.uncomputed.append((row, column))
