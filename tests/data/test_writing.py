"""Cells come out as they went in, in every format, and a failure spoils nothing."""

import csv
import datetime
import io
import os
import random
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from deltasweep.data import writing
from deltasweep.data.reading.table import read_table
from deltasweep.data.writing import to_csv, write_table
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings

SMALL = pd.DataFrame({"a": [1], "b": ["x"]})


def sheet_columns(path):
    return {name: cells for name, *cells in openpyxl.load_workbook(path).active.iter_cols(values_only=True)}


def parquet_columns(path):
    return pq.read_table(path).to_pydict()


def test_csv_is_what_pandas_writes(monkeypatch):
    monkeypatch.setattr(writing, "_CELLS_AT_ONCE", 14)
    table = pd.DataFrame(
        {
            "float": [1.0, np.nan, -0.1, np.inf, 1 / 3],
            "id": pd.array([2**60 + 1, None, -3, 0, 5]),
            "text, quoted": ["007", None, 'say "a,b"', "two\nlines", "-5"],
            "flag": [True, False, True, True, False],
            "day": pd.to_datetime(["2024-01-31", None, "2024-02-01", "2024-02-02", "2024-02-03"]),
            "mixed": [1, "a", None, -2.5, True],
            "kind": pd.Categorical(["a", "b", None, "a", "b"]),
        }
    )
    assert to_csv(table).decode() == table.to_csv(index=False, lineterminator="\n")


def test_a_formula_gets_an_apostrophe_and_a_number_or_sign_does_not():
    cells = ["=1+1", "@A1", "-ve", "\t+x", "+", "-", "-5", "-1,5", "+3"]
    written = list(csv.reader(io.StringIO(to_csv(pd.DataFrame({"=a": cells})).decode())))
    assert [row[0] for row in written] == ["'=a", "'=1+1", "'@A1", "'-ve", "'\t+x", *cells[4:]]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx", "a.parquet"])
def test_any_text_reads_back(tmp_path, name):
    draw = random.Random(0)
    parts = [*"'''=+-@\",; \t\n1aé\x01\x0b", "_x0001_", "#N/A"]
    cells = ["".join(draw.choices(parts, k=draw.randint(1, 4))) for _ in range(400)]
    write_table(pd.DataFrame({"target": "x", "=text": cells}), tmp_path / name)
    assert read_table(tmp_path / name, DataSettings(), ["target"]).cells["=text"].tolist() == cells


@pytest.mark.parametrize(("name", "read"), [("a.xlsx", sheet_columns), ("a.parquet", parquet_columns)])
def test_numbers_from_a_text_file_become_numbers_and_codes_do_not(tmp_path, name, read):
    numbers = {"age": ["60", "", "-7"], "dose": ["1.50", "2", "1e-05"]}
    codes = {
        "zeros": ["007", "12", "13"],
        "id": ["1266331974720585693", "1", "2"],
        "diagnosis": ["250.1", "250.10", "3"],
        "phone": ["+4930123", "1", "2"],
        "declared": ["1", "2", "3"],
    }
    write_table(pd.DataFrame(numbers | codes), tmp_path / name, decimal=".", as_text=["declared"])
    assert read(tmp_path / name) == {"age": [60, None, -7], "dose": [1.5, 2, 1e-5], **codes}
    write_table(pd.DataFrame({"a": ["1,5"], "b": ["1.234"]}), tmp_path / name, decimal=",")
    assert read(tmp_path / name) == {"a": [1.5], "b": ["1.234"]}
    write_table(pd.DataFrame({"stored as text": ["12"]}), tmp_path / name)
    assert read(tmp_path / name) == {"stored as text": ["12"]}


def test_a_workbook_takes_any_value(tmp_path):
    day = datetime.datetime(2024, 1, 31, 8)
    shown = [
        ("a\x0bb", "a_x000B_b"),
        (2**60 + 1, "1152921504606846977"),
        (day.replace(tzinfo=datetime.UTC), "2024-01-31 08:00:00+00:00"),
        (datetime.date(1850, 1, 1), "1850-01-01"),
        (-np.inf, "-inf"),
        (Decimal("1.00000000000000000001"), "1.00000000000000000001"),
        (Decimal("1.5"), 1.5),
        (pd.NaT, None),
        (day, day),
        (np.True_, True),
        ("=1+1", "=1+1"),
    ]
    write_table(pd.DataFrame({"a": [cell for cell, _ in shown]}), path := tmp_path / "a.xlsx")
    assert sheet_columns(path)["a"] == [value for _, value in shown]
    assert openpyxl.load_workbook(path).active["A12"].data_type == "s"


def test_parquet_keeps_the_types_of_a_workbook_s_cells(tmp_path):
    columns = {"id": [2**60 + 1, ""], "dose": [1, 2.5], "flag": [True, "NA"], "region": ["NA", "EU"], "mixed": [1, "a"]}
    write_table(pd.DataFrame(columns, dtype=object), path := tmp_path / "a.parquet")
    assert parquet_columns(path) == columns | {"id": [2**60 + 1, None], "flag": [True, None], "mixed": ["1", "a"]}


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (pd.DataFrame({"a": np.zeros(2**20)}), "a.xlsx", "1,048,575 rows"),
        (pd.DataFrame({"a": ["x", "x" * 40_000]}), "a.xlsx", "row 2 of 'a' has 40,000"),
        (SMALL.set_axis(["a", "a"], axis=1), "a.parquet", "two columns named 'a'"),
        (SMALL, "a.dta", "the formats are"),
    ],
    ids=range(4),
)
def test_what_cannot_be_written_is_explained_and_spoils_nothing(tmp_path, table, name, message):
    (tmp_path / name).write_text("precious")
    with pytest.raises(UserError, match=message):
        write_table(table, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_symlink_is_written_through(tmp_path):
    (real := tmp_path / "real.csv").touch(mode=0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    write_table(SMALL, link)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "a,b\n1,x\n", 0o600)


def test_a_named_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_table(SMALL, pipe)
        assert (pipe.is_fifo(), reader.read()) == (True, b"a,b\n1,x\n")
