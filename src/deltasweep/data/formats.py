"""What reading and writing share: the format that a file's name stands for, and text that a spreadsheet would run."""

import re
from collections.abc import Callable
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from deltasweep.portable.cells import Notation

_SUFFIXES = {
    "workbook": (".xlsx", ".xlsm", ".xls"),
    "parquet": (".parquet", ".pq"),
    "json lines": (".jsonl", ".ndjson"),
    "stata": (".dta",),
    "spss": (".sav", ".zsav"),
    "sas": (".sas7bdat",),
    "sas transport": (".xpt",),
    "packed": (".gz", ".bz2", ".xz", ".zip"),
    "unsupported": (".ods", ".numbers", ".xlsb", ".rds", ".rdata", ".json", ".tar", ".tgz", ".7z", ".rar", ".zst"),
}


def suffix_of(name: str) -> str:
    return PurePath(name).suffix.lower()


def format_of(name: str) -> str:
    """One of the keys above, or "text" for any other name."""
    for kind, suffixes in _SUFFIXES.items():
        if suffix_of(name) in suffixes:
            return kind
    return "text"


_FORMULA = re.compile(r"'*\s*[=+\-@]")
_ONLY_SIGNS = re.compile(r"[+-]+")
_NOT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_XML_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


def _looks_like_formula(text: str) -> bool:
    if not _FORMULA.match(text):
        return False
    bare = text.lstrip("'")
    return Notation(".").number(bare) is None and Notation(",").number(bare) is None


def escape_formula(text: str) -> str:
    """An apostrophe in front keeps a spreadsheet from running a cell of a text file."""
    if _looks_like_formula(text) and not _ONLY_SIGNS.fullmatch(text):
        return f"'{text}"
    return text


def unescape_formula(text: str) -> str:
    return text.removeprefix("'") if _looks_like_formula(text) else text


def escape_for_workbook(text: str) -> str:
    """Excel's own spelling of control characters, such as _x000B_."""
    return _NOT_FOR_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescape_from_workbook(text: str) -> str:
    return _XML_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def change_cells(column: pa.Array, chosen: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a function to the chosen cells only, which are usually few or none."""
    if not pc.any(chosen).as_py():
        return column
    changed = [change(cell) for cell in column.filter(chosen).to_pylist()]
    return pc.replace_with_mask(column, chosen, pa.array(changed, column.type))
