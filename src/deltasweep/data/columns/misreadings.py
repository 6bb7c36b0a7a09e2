"""How a column of numbers may be misread: findings, and advice on a cell that is no number.

Advice begins with what keeps the cell's value. Only a cell that can have none is offered as missing first.
"""

import re

import numpy as np
import pandas as pd

from deltasweep.data.columns.profile import MANY, ColumnProfile, RawColumn
from deltasweep.data.reading.files import skipped_lines
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.findings import Finding, acted, warning
from deltasweep.portable.cells import ERRORS, Distinct, Notation, plain_text
from deltasweep.portable.columns.base import Column
from deltasweep.portable.columns.number import LARGEST, NotANumber
from deltasweep.settings import DataSettings
from deltasweep.support.wording import override

_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 and 1.234
_LIKE_A_CODE = re.compile(r"\d{3}[- /]\d|[a-z]-?\d")
_LIKE_MISSING = re.compile(r"[^\w<>+]+|#.*|-?inf(inity)?|n\W*[ad]\W*|(unk|miss|not |no data|err).*")
_SERIAL_DAYS = 36_526, 51_136  # the years 2000 to 2039, as a spreadsheet counts days


def number_findings(name: str, distinct: Distinct, notation: Notation) -> list[Finding]:
    """What may have been meant otherwise in the way that a column's numbers are written."""
    findings = []
    grouped = [cell for cell in distinct.amounts if "," in cell and "." not in cell]
    if grouped and notation.decimal == "." and notation.grouped:
        findings.append(acted("thousands_comma", name, undo={"data.decimal": ","}, example=grouped[0]))
    if percent := distinct.units.get("%"):
        large = distinct.cells[np.abs(distinct.numbers) > 1].tolist()
        if bare := [str(cell) for cell in large if "%" not in plain_text(str(cell))]:
            value = distinct.amounts[percent].value
            findings.append(warning("mixed_percentages", name, percent=percent, read_as=value, bare=bare[0]))
    return findings


def error_findings(raw: RawColumn) -> list[Finding]:
    if raw.cells.dtype.kind in "iuf" or raw.profile.filled == raw.profile.rows:
        return []
    gaps = raw.cells[raw.profile.distinct.codes < 0].value_counts()
    errors = gaps[[plain_text(str(cell)) in ERRORS for cell in gaps.index]]
    return [acted("error_cells", raw.name, example=errors.index[0], rows=int(errors.sum()))] if len(errors) else []


def no_quantity_findings(name: str, profile: ColumnProfile) -> list[Finding]:
    """Where a feature's numbers may be codes or dates."""
    numbers, distinct = profile.numbers, profile.distinct
    if not len(numbers):
        return []
    as_codes = {"data.categorical": [name]}
    if (numbers != numbers.round()).any():
        may_be_years = numbers[0] > 1900 and numbers[-1] < 2100 and len(numbers) < len(distinct.cells)
        texts = {str(cell).strip() for cell in distinct.cells.tolist()} if may_be_years else set()
        if twins := sorted(text for text in texts if text.endswith(".1") and f"{text}0" in texts):
            return [warning("months_as_numbers", name, example=twins[0])]
        return []
    if code := profile.padded_code():
        return [warning("leading_zero", name, fix=as_codes, example=code)]
    negatives = [cell for cell, amount in distinct.amounts.items() if re.search(r"[)-]\s*$", cell) and not amount.unit]
    if negatives:
        return [acted("ledger_negatives", name, undo=as_codes, example=negatives[0])]
    if len(numbers) > MANY and _SERIAL_DAYS[0] <= numbers[0] and numbers[-1] <= _SERIAL_DAYS[1]:
        day = np.datetime64("1899-12-30") + int(numbers[0])
        return [warning("spreadsheet_dates", name, number=int(numbers[0]), day=str(day))]
    return []


def advice_on(fault: NotANumber, table: Table, notation: Notation, settings: DataSettings, is_feature: bool) -> str:
    if advice := _about_notation(fault, notation) or _about_the_row(fault, table, notation, settings):
        return advice
    if not is_feature:
        return _about_the_cell(fault, settings)
    categorical = override("data.categorical", [*settings.categorical, fault.column])
    as_categories = f"If the column holds codes or categories, train with {categorical}."
    if _LIKE_A_CODE.search(plain_text(fault.cell)):
        return f"{as_categories} Otherwise write the cell as a plain number."
    return f"{_about_the_cell(fault, settings)} {as_categories}"


def _about_the_row(fault: NotANumber, table: Table, notation: Notation, settings: DataSettings) -> str | None:
    """If it has no number at all, where another row has several."""
    line = int(fault.place.split()[-1])

    def numbers_in(row: pd.Series) -> int:
        return sum(notation.number(cell) is not None for cell in row.dropna())

    if numbers_in(table.cells.loc[line]) or max(numbers_in(table.cells.iloc[end]) for end in (0, -1)) < 2:
        return None
    lines = override("data.skip_rows", [*skipped_lines(settings), line])
    return f"If that is a row of units or names, leave it out with {lines}."


def _about_the_cell(fault: NotANumber, settings: DataSettings) -> str:
    text = plain_text(fault.cell)
    as_missing = f"If it marks a missing value, add {override('data.missing', [*settings.missing, fault.cell])}."
    if _LIKE_MISSING.fullmatch(text) and not re.search(r"[1-9]", text):
        return as_missing if text != "-" else f"If it stands for zero, write 0. {as_missing}"
    if re.search(r"\d ?(cr|dr)\.?$", text):
        return "Ledgers differ on whether CR or DR is negative. Write the amounts with a minus sign instead."
    if re.search(r"\d", text):
        return "Write it as a plain number, in the unit of the other cells."
    return f"Write it as a number. {as_missing}"


def _about_notation(fault: NotANumber, notation: Notation) -> str | None:
    other = "," if notation.decimal == "." else "."
    number = notation.number(fault.cell)
    if number is None and Notation(other).number(fault.cell) is not None:
        return f"If {other!r} is the file's decimal mark, add {override('data.decimal', other)}."
    if number is not None and "inf" not in plain_text(fault.cell):
        return f"Numbers must be smaller than {LARGEST:g}. Mend the cell, or give the column in a larger unit."
    return None


def refuse_ambiguity(table: Table, columns: list[Column]) -> None:
    """Outside comma-separated files, 1,234 may have a decimal comma. Other cells of the file can settle it."""
    doubtful, written = None, set(map(plain_text, table.cells.columns.difference(table.derived)))
    for column in (column for column in columns if plain_text(column.name) in written):
        cells = table.cells[table.find(column.name, "The model")].astype(str).str.strip()
        has_hundreds = cells.str.fullmatch("[0-9]{3}").any()  # as in 987 beside 1.234
        for cell in cells[cells.str.contains("[.,]", na=False)].unique():
            match = _EITHER_WAY.fullmatch(cell)
            if not match and Notation().number(cell) is not None:
                return  # a plain decimal point, or two thousands commas
            if match and (match[1] == "," or table.separator == ";" or has_hundreds):
                doubtful = doubtful or (column.name, cell, match[1])
    if doubtful:
        name, cell, mark = doubtful
        comma, point = override("data.decimal", ","), override("data.thousands", ",")
        decimal, thousands = (comma, point) if mark == "," else (point, comma)
        raise UserError(
            f"Column {name!r} has {cell!r}, which can be read two ways. Add {decimal} if {mark!r} is a decimal "
            f"mark, or {thousands} if it separates thousands."
        )
