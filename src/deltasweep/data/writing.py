"""Writes a table so that a spreadsheet shows its text as text, and a failure spoils no existing file."""

import io
import os
from pathlib import Path
from typing import Any

import pandas as pd

from deltasweep.errors import UserError, cause_of
from deltasweep.portable.cells import Notation


def to_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay as they are."""
    safe = table.apply(lambda column: column if column.dtype.kind in "fiubM" else column.map(_as_text))
    text: str = safe.rename(columns=_as_text).to_csv(index=False, sep=separator, lineterminator="\n")
    return text.encode()


def _as_text(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula and Notation().number(cell) is None and Notation(",").number(cell) is None else cell


def _to_workbook(table: pd.DataFrame) -> bytes:
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as book:
        table.to_excel(book, index=False, sheet_name="predictions")
        for row in book.sheets["predictions"].iter_rows():
            for cell in row:
                if cell.data_type == "f":  # openpyxl takes any text that starts with = for a formula
                    cell.data_type = "s"
    return content.getvalue()


def _to_parquet(table: pd.DataFrame) -> bytes:
    mixed = [name for name, column in table.items() if column.dtype.kind == "O"]
    content: bytes = table.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
    return content


def write_table(table: pd.DataFrame, path: Path) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        match path.suffix.lower():
            case ".xlsx":
                content = _to_workbook(table)
            case ".parquet" | ".pq":
                content = _to_parquet(table)
            case ".xls" | ".xlsm" | ".ods" | ".json" | ".gz" | ".zip":
                raise UserError("the formats are .csv, .tsv, .xlsx and .parquet")
            case suffix:
                content = to_csv(table, "\t" if suffix == ".tsv" else ",")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            if path.exists():
                partial.chmod(path.stat().st_mode)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except Exception as error:
        raise UserError(f"Could not write {path} ({cause_of(error)}). Choose another output.") from None
