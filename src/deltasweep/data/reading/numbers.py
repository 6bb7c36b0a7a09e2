"""Reading a table's features so that no number is ever misread in silence."""

import re

import pandas as pd

from deltasweep.data.reading.files import skipped_lines
from deltasweep.data.reading.table import Table
from deltasweep.errors import UserError
from deltasweep.overrides import override
from deltasweep.portable.cells import Notation, fold
from deltasweep.portable.schema import NotANumber, Schema
from deltasweep.settings import DataSettings

_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234 and 1.234


def notation_of(settings: DataSettings) -> Notation:
    return Notation(settings.decimal, settings.thousands != "none")


def read_features(table: Table, schema: Schema, settings: DataSettings) -> pd.DataFrame:
    try:
        features = schema.features(table.cells)
    except NotANumber as fault:
        raise UserError(f"{fault} {_advice(fault, table, schema, settings)}") from None
    if settings.thousands is None and schema.notation == Notation() and table.separator not in (",", None):
        _refuse_ambiguity(table, schema)
    return features


def _advice(fault: NotANumber, table: Table, schema: Schema, settings: DataSettings) -> str:
    other = "," if schema.notation.decimal == "." else "."
    if schema.notation.number(fault.cell) is None and Notation(other).number(fault.cell) is not None:
        return f"If {other!r} is the file's decimal mark, add {override('data.decimal', other)}."
    line = int(fault.place.split()[-1])
    row = {fold(name): cell for name, cell in table.cells.loc[line].items()}
    numeric = [row[fold(column.name)] for column in schema.columns if column.kind == "number"]
    if len(numeric) > 1 and all(schema.notation.number(cell) is None for cell in numeric):
        lines = [*skipped_lines(settings), line]
        return f"If that is a row of units or names, leave it out with {override('data.skip_rows', lines)}."
    return (
        f"Mend the cell, or set {override('data.missing', [*settings.missing, fault.cell])} if it marks a gap. "
        f"In training, {override('data.categorical', [*settings.categorical, fault.column])} reads the column as "
        "categories."
    )


def _refuse_ambiguity(table: Table, schema: Schema) -> None:
    """Outside comma-separated files, 1,234 may have a decimal comma. Other cells of the file can settle it."""
    doubtful = None
    for column in schema.columns:
        cells = table.cells[table.find(column.name, "The model")]
        written = [cell.strip() for cell in cells.unique()] if column.kind == "number" else []
        has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in written)  # as in 987 beside 1.234
        for cell in written:
            if match := _EITHER_WAY.fullmatch(cell):
                if match[1] == "," or table.separator == ";" or has_hundreds:
                    doubtful = doubtful or (column.name, cell, match[1])
            elif ("." in cell or "," in cell) and schema.notation.number(cell) is not None:
                return  # a plain decimal point, or two thousands commas
    if doubtful:
        name, cell, mark = doubtful
        comma, point = override("data.decimal", ","), override("data.thousands", ",")
        decimal, thousands = (comma, point) if mark == "," else (point, comma)
        raise UserError(
            f"Column {name!r} has {cell!r}, which can be read two ways. Add {decimal} if {mark!r} is a decimal "
            f"mark, or {thousands} if it separates thousands."
        )
