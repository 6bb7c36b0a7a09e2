"""Writes a table so that a spreadsheet shows its text as text, and a failure spoils no existing file."""

import uuid
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from deltasweep.data.formats import format_of, suffix_of
from deltasweep.data.writing.text import csv_pieces
from deltasweep.data.writing.typed import to_parquet, with_numbers
from deltasweep.errors import UserError, cause_of


def to_csv(table: pd.DataFrame, separator: str = ",") -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay as they are."""
    return b"".join(csv_pieces(table, separator))


def check_output(path: Path) -> None:
    """Refuse a format that cannot be written. It may be asked before any work is done."""
    if format_of(path.name) not in ("text", "parquet") and suffix_of(path.name) != ".xlsx":
        raise UserError(f"Could not write {path}: the formats are .csv, .tsv, .xlsx and .parquet.")


def write_table(table: pd.DataFrame, path: Path, *, decimal: str | None = None, as_text: Collection[str] = ()) -> None:
    """Write the format that the path names.

    `decimal` is given for cells that come from a text file, and is that file's decimal mark. In a workbook or
    Parquet file, a column of plain numbers then becomes numbers, unless `as_text` names it.
    """
    check_output(path)
    if decimal and format_of(path.name) != "text":
        table = with_numbers(table, decimal, as_text)
    pieces: Iterable[bytes]
    try:
        if format_of(path.name) == "workbook":
            from deltasweep.data.writing.workbook import to_workbook  # openpyxl is slow to import

            pieces = [to_workbook(table)]
        elif format_of(path.name) == "parquet":
            pieces = [to_parquet(table)]
        else:
            pieces = csv_pieces(table, "\t" if suffix_of(path.name) == ".tsv" else ",")
        save(pieces, path)
    except (OSError, ValueError) as error:
        raise UserError(f"Could not write {path} ({cause_of(error)}). Choose another output.") from None


def save(pieces: Iterable[bytes], path: Path) -> None:
    if path.exists() and not path.is_file():  # a named pipe or a device
        with path.open("wb") as stream:
            stream.writelines(pieces)
        return
    path = path.resolve()  # a symlink stays, and the file behind it is replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
