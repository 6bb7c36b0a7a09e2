"""Reading a table's features so that no number is ever misread in silence."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltasweep.data.reading.files import skipped_lines
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation, plain_text
from deltasweep.portable.schema import LARGEST, Column, NotANumber, Schema
from deltasweep.settings import DataSettings
from deltasweep.support.wording import override

_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 and 1.234


def notation_of(settings: DataSettings) -> Notation:
    return Notation(settings.decimal, settings.thousands != "none")


def read_features(table: Table, schema: Schema, settings: DataSettings, others: Sequence[Column] = ()) -> pd.DataFrame:
    """`others` are number columns that are no features, such as the target. They share the file's notation."""
    try:
        features = schema.features(table.cells)
    except NotANumber as fault:
        raise UserError(f"{fault} {_advice(fault, table, schema, settings)}") from None
    plain_notation = schema.notation.decimal == "." and schema.notation.grouped
    if settings.thousands is None and plain_notation and table.separator not in (",", None):
        numbers = [column for column in (*schema.columns, *others) if column.kind == "number"]
        _refuse_ambiguity(table, numbers)
    return features


def read_numbers(table: Table, column: Column, notation: Notation, settings: DataSettings) -> NDArray[np.float64]:
    """One number column that is no feature, with NaN for a gap."""
    try:
        return column.numbers(table.cells[column.name], notation)
    except NotANumber as fault:
        advice = _about_notation(fault, notation) or _about_markers(fault, settings)
        raise UserError(f"{fault} {advice}") from None


def _about_notation(fault: NotANumber, notation: Notation) -> str | None:
    other = "," if notation.decimal == "." else "."
    number = notation.number(fault.cell)
    if number is None and Notation(other).number(fault.cell) is not None:
        return f"If {other!r} is the file's decimal mark, add {override('data.decimal', other)}."
    if number is not None and "inf" not in plain_text(fault.cell):
        return f"Numbers must be smaller than {LARGEST:g}. Mend the cell, or give the column in a larger unit."
    return None


def _about_markers(fault: NotANumber, settings: DataSettings) -> str:
    return f"Mend the cell, or set {override('data.missing', [*settings.missing, fault.cell])} if it marks a gap."


def _advice(fault: NotANumber, table: Table, schema: Schema, settings: DataSettings) -> str:
    advice = _about_notation(fault, schema.notation)
    if advice:
        return advice
    line = int(fault.place.split()[-1])
    row = {plain_text(name): cell for name, cell in table.cells.loc[line].items()}
    numeric = [row[plain_text(column.name)] for column in schema.columns if column.kind == "number"]
    if len(numeric) > 1 and all(schema.notation.number(cell) is None for cell in numeric):
        lines = [*skipped_lines(settings), line]
        return f"If that is a row of units or names, leave it out with {override('data.skip_rows', lines)}."
    categorical = override("data.categorical", [*settings.categorical, fault.column])
    return f"{_about_markers(fault, settings)} In training, {categorical} reads the column as categories."


def _refuse_ambiguity(table: Table, columns: list[Column]) -> None:
    """Outside comma-separated files, 1,234 may have a decimal comma. Other cells of the file can settle it."""
    doubtful = None
    for column in columns:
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
