"""Which format a file's name stands for."""

from pathlib import PurePath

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
