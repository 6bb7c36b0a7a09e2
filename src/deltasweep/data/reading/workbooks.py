"""A sheet of an Excel workbook as a grid, with the cells that a person sees in it."""

import io
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.formats import unescape_from_workbook
from deltasweep.data.reading.grid import Grid, check_size
from deltasweep.errors import UserError
from deltasweep.findings import acted, note, warning
from deltasweep.portable.cells import Notation, plain_text
from deltasweep.settings import DataSettings
from deltasweep.support.wording import count, listing

Cells = NDArray[np.object_]  # an empty cell is ""
_XLS_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"\x09")  # since Excel 5, and before it
Place = tuple[int, int]  # row and column, from 0


class Merged(NamedTuple):
    """Merged cells, counted from 0. `bottom` and `right` lie just outside, as in a slice."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Details:
    """What pandas does not tell about a sheet."""

    merged: list[Merged] = field(default_factory=list)
    errors: dict[Place, str] = field(default_factory=dict)
    uncomputed: list[Place] = field(default_factory=list)  # formulas with no stored value
    results: set[str] = field(default_factory=set)  # what the other formulas have stored
    currencies: dict[Place, str] = field(default_factory=dict)  # that the cells' formats show


def read_workbook(name: str, content: io.BytesIO, settings: DataSettings, skipped: Sequence[int]) -> Grid:
    with _open(name, content) as book:
        sheet = _choose_sheet(name, book, settings.sheet)
        frame = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
        cells = frame.to_numpy(dtype=object, copy=True)
        opened = book.book[sheet]
        details = _xls_details(opened) if book.engine == "xlrd" else _xlsx_details(opened, content)
        others = tuple(other for other in book.sheet_names if other != sheet)
    findings = []
    if others and settings.sheet is None:
        findings.append(note("other_sheets", file=name, sheet=sheet, others=list(others)))
    if details.results == {"0"}:
        findings.append(warning("uncomputed_formulas", file=name))
    _refuse_formulas(name, cells, [place for place in details.uncomputed if place[0] + 1 not in skipped], settings)

    for place, error in details.errors.items():
        cells[place] = error
    _show_mixed_currencies(cells, details.currencies, settings.decimal)
    cells = np.frompyfunc(_unescaped, 1, 1)(cells)
    spans = _fill_merged(cells, details.merged)
    rows = [row for row in range(len(cells)) if row + 1 not in skipped]
    if spans and not settings.columns:
        header = _header_rows(cells, rows, spans)
        if len(header) > 1:
            cells[header[-1]] = [_joined(levels) for levels in cells[header].T]
            rows = rows[rows.index(header[-1]) :]
            findings.append(acted("joined_header", file=name, rows=len(header)))
    if spans:
        findings.append(acted("merged_cells", file=name))
    index = pd.Index(np.array(rows, dtype=np.int64) + 1, name="row")
    return Grid(pd.DataFrame(cells[rows], index=index, dtype=object), other_sheets=others, findings=findings)


def _open(name: str, content: io.BytesIO) -> pd.ExcelFile:
    if content.getvalue().startswith(b"PK"):
        with zipfile.ZipFile(content) as archive:
            check_size(f"{name}, unpacked,", sum(entry.file_size for entry in archive.infolist()))
        return pd.ExcelFile(content, engine="openpyxl")
    if not content.getvalue().startswith(_XLS_SIGNATURES):
        raise UserError(
            f"{name} is no Excel workbook, whatever its name says. If it is text, rename it to .csv; "
            "else open it in Excel and save it as .xlsx."
        )
    # xlrd reports merged cells only along with the formats, and prints its remarks unless it has a log.
    return pd.ExcelFile(content, engine="xlrd", engine_kwargs={"formatting_info": True, "logfile": io.StringIO()})


def _choose_sheet(name: str, book: pd.ExcelFile, wanted: str | None) -> str:
    if wanted is None:
        if book.engine == "xlrd":
            visible = [sheet.name for sheet in book.book.sheets() if not sheet.visibility]
        else:
            visible = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        return str((visible or book.sheet_names)[0])
    if wanted not in book.sheet_names:
        raise UserError(f"{name} has no sheet {wanted!r}. Set data.sheet to one of: {listing(book.sheet_names)}.")
    return wanted


def _refuse_formulas(name: str, cells: Cells, places: list[Place], settings: DataSettings) -> None:
    from openpyxl.utils import get_column_letter

    dropped_names = set(map(plain_text, settings.drop))
    dropped = {n for n, top in enumerate(cells[:20].T) if any(plain_text(str(cell)) in dropped_names for cell in top)}
    addresses = [f"{get_column_letter(column + 1)}{row + 1}" for row, column in places if column not in dropped]
    if addresses:
        raise UserError(
            f"{name} has {count(len(addresses), 'formula')} with no stored value ({listing(addresses, 3)}). "
            "Open the workbook in Excel or LibreOffice, recalculate it, and save it."
        )


def _show_mixed_currencies(cells: Cells, currencies: dict[Place, str], decimal: str) -> None:
    """Where a column's formats show two currencies, its amounts become that text, and so are never one scale."""
    amounts = {
        (row, column): currency
        for (row, column), currency in currencies.items()
        if row < cells.shape[0] and column < cells.shape[1] and isinstance(cells[row, column], int | float)
    }
    in_each_column = Counter(column for column, _ in {(place[1], currency) for place, currency in amounts.items()})
    for place, currency in amounts.items():
        if in_each_column[place[1]] > 1:
            cells[place] = f"{currency} {str(cells[place]).replace('.', decimal)}"


def _currency_in(number_format: str) -> str:
    """A format has it in brackets before a locale, as in [$€-407]0.00, or in quotes, or bare."""
    shown = re.sub(r"\[\$([^\]-]*)[^\]]*\]", r'"\1"', number_format)
    texts: list[str] = re.findall(r'(?<=")[^"0#;]+(?=")|[^\x00-\x7f]|\$', shown)
    for text in texts:
        amount = Notation().amount(f"{text.strip()} 1")
        if amount and amount.unit:
            return text.strip()
    return ""


def _unescaped(cell: Any) -> Any:
    return unescape_from_workbook(cell) if isinstance(cell, str) and "_x" in cell else cell


def _fill_merged(cells: Cells, merged: list[Merged]) -> list[Merged]:
    """Copy each merged value into the cells that it covers, and return the spans that were filled."""
    filled = []
    for span in sorted(merged):
        if span.top >= cells.shape[0] or span.left >= cells.shape[1] or cells[span.top, span.left] == "":
            continue
        is_title = span.right - span.left > 1 and (cells[span.top] != "").sum() == 1
        if not is_title:
            cells[span.top : span.bottom, span.left : span.right] = cells[span.top, span.left]
            filled.append(span)
    return filled


def _header_rows(cells: Cells, rows: list[int], spans: list[Merged]) -> list[int]:
    """The first row that has cells, and the rows of names that merged cells tie to it."""
    rows = [row for row in rows[:50] if (cells[row] != "").any()]
    header = rows[:1]
    for row in rows[1:]:
        above = [span for span in spans if span.top <= header[-1] < span.bottom]
        under_heading = np.zeros(cells.shape[1], dtype=bool)
        for span in above:
            under_heading[span.left : span.right] = span.right - span.left > 1 and span.bottom <= row
        tied = under_heading.any() or any(span.bottom > row for span in above)
        # Under a heading, names may be numbers, such as years. Anywhere else a number shows a row of data.
        others = cells[row] if under_heading.all() else cells[row][~under_heading]
        if not tied or not all(isinstance(cell, str) for cell in others):
            break
        header.append(row)
    return header


def _joined(levels: Cells) -> str:
    return " ".join(dict.fromkeys(map(str, levels))).strip()


def _xls_details(sheet: Any) -> Details:
    import xlrd

    details = Details(merged=[Merged(*span) for span in sheet.merged_cells])
    for row in range(sheet.nrows):
        for column, kind in enumerate(sheet.row_types(row)):
            if kind == xlrd.XL_CELL_ERROR:
                details.errors[row, column] = xlrd.error_text_from_code[sheet.cell_value(row, column)]
    return details


def _xlsx_details(sheet: Any, content: io.BytesIO) -> Details:
    """From the sheet's XML. openpyxl shows a formula or its value, never both, and no merges as it streams.

    To load the workbook again through it takes four times as long: 0.57 s against 0.15 s for 40,000 cells.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils.cell import range_boundaries

    @cache
    def currency_of(style: str) -> str:
        return _currency_in(ReadOnlyCell(sheet, 1, 1, None, style_id=int(style)).number_format)

    details = Details()
    row = 0
    with zipfile.ZipFile(content) as archive, archive.open(_path_of(sheet.title, archive)) as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}row"):
                row = int(element.get("r", row + 1))
                _note_row(element, row - 1, details, currency_of)
                element.clear()
            elif element.tag.endswith("}mergeCell"):
                left, top, right, bottom = range_boundaries(element.attrib["ref"])
                details.merged.append(Merged(top - 1, bottom, left - 1, right))
    return details


def _path_of(sheet: str, archive: zipfile.ZipFile) -> str:
    """The archive links to its workbook, and that to its sheets (ECMA-376, part 2)."""

    def linked(source: str, key: str, wanted: str) -> str:
        folder, name = posixpath.split(source)
        links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        target = next(link.attrib["Target"] for link in links if link.attrib[key].split("/")[-1] == wanted)
        return posixpath.normpath(posixpath.join(folder, target)).lstrip("/")

    book = linked("", "Type", "officeDocument")
    sheets = ElementTree.fromstring(archive.read(book)).iterfind("{*}sheets/{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    return linked(book, "Id", next(value for key, value in attributes.items() if key.endswith("}id")))


def _note_row(cells: ElementTree.Element, row: int, details: Details, currency_of: Callable[[str], str]) -> None:
    from openpyxl.utils.cell import coordinate_to_tuple

    namespace = cells.tag.removesuffix("row")
    for column, cell in enumerate(cells):
        kind, currency = cell.get("t"), "s" in cell.attrib and currency_of(cell.attrib["s"])
        is_computed = kind == "e" or cell.find(f"{namespace}f") is not None
        if not (is_computed or currency):
            continue
        if "r" in cell.attrib:
            column = coordinate_to_tuple(cell.attrib["r"])[1] - 1
        if currency:
            details.currencies[row, column] = currency
        if not is_computed:
            continue
        value = cell.findtext(f"{namespace}v")
        if value and kind == "e":
            details.errors[row, column] = value
        elif value or (value == "" and kind == "str"):  # a formula may give empty text
            details.results.add(value)
        else:
            details.uncomputed.append((row, column))
