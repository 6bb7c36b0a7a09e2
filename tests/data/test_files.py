"""Every format gives the table of the plain CSV file, cell for cell, or a message that names the cause."""

import csv
import gzip
import io
import random
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import dataset_of, notices_of, patients

from deltasweep.data.reading import text
from deltasweep.data.reading.table import read_table
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings, limits

TABLE = patients()
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines(keepends=True)


def table_in(path, expected=("target",), keep_empty_rows=False, **settings):
    return read_table(path, DataSettings(**settings), expected, keep_empty_rows=keep_empty_rows)


def rows_of(table):
    return [list(table.cells), *table.cells.to_numpy().tolist()]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_xml(content, old, new):
    """A workbook with what openpyxl cannot write, such as a formula's stored value."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {name: archive.read(name).replace(b"<v></v>", b"<v />") for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    return zipped({name: part.replace(old, new) for name, part in parts.items()})


def r_table(quoting):
    return TABLE.set_axis(TABLE.index + 1).to_csv(sep="\t", index_label=False, quoting=quoting)


SAVERS = {
    "a.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "a.tsv.bz2": lambda path: TABLE.to_csv(path, index=False, sep="\t"),
    "a.CSV.XZ": lambda path: TABLE.to_csv(path, index=False),
    "a.zip": lambda path: path.write_bytes(zipped({"in/a.csv": CLEAN, "in/": "", "__MACOSX/in/._a.csv": "\0"})),
    "parquet.zip": lambda path: path.write_bytes(zipped({"a.parquet": TABLE.to_parquet()})),
    "a.jsonl.gz": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.dta": lambda path: TABLE.astype({"ward": "category", "weight": "float32"}).to_stata(path, write_index=False),
    "index kept.parquet": lambda path: TABLE.set_index(["age", "ward"], drop=False).to_parquet(path),
    "index.parquet": lambda path: TABLE.set_index("age").to_parquet(path),
    "binary.parquet": lambda path: TABLE.assign(ward=TABLE.ward.str.encode("utf-8")).to_parquet(path),
    "a.sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "a.xpt": lambda path: pyreadstat.write_xport(TABLE, path, file_format_version=5),
    "r.txt": lambda path: path.write_text(r_table(csv.QUOTE_NONNUMERIC)),
    "r unquoted.txt": lambda path: path.write_text(r_table(csv.QUOTE_NONE)),
    "doubled tabs.txt": lambda path: path.write_text(CLEAN.replace(",north", ",,north").replace(",", "\t")),
    "sep line.csv": lambda path: path.write_text("sep=;\n" + CLEAN.replace(",", ";")),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_format_reads_as_the_csv_file(write, tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert dataset_of(tmp_path / name).digest == dataset_of(write(CLEAN)).digest


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file_keeps_its_zeros_and_its_last_rows(write, tmp_path, version):
    frame = pd.DataFrame({"dose": [0.0, 1.5, 0.0, 2.0], "note": ["a long remark, é", "", "", ""]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", file_format_version=version)
    assert rows_of(table_in(tmp_path / "a.xpt")) == [["dose", "note"], *frame.to_numpy().tolist()]
    content = (tmp_path / "a.xpt").read_bytes()
    in_cp1252 = content.replace("é".encode(), "é ".encode("cp1252"))
    assert table_in(write(in_cp1252, "a.xpt"), encoding="cp1252").cells.note[1] == frame.note[0]
    for faulty, message in {
        content[:-70]: "not a whole",
        content + content[240:]: "2 SAS",
        in_cp1252: "cp1252",
    }.items():
        with pytest.raises(UserError, match=message):
            table_in(write(faulty, "a.xpt"))


@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_value_labels_stand_for_their_codes_where_most_values_have_one(tmp_path, name):
    def saved(frame):
        if name == "a.sav":
            pyreadstat.write_sav(frame, tmp_path / name, variable_value_labels=labels)
        else:
            frame.to_stata(tmp_path / name, value_labels=labels, write_index=False)
        return tmp_path / name

    labels = {"age": {89: "89 or older"}, "smokes": {1: "yes", 2: "yes", 3: "no"}}
    frame = pd.DataFrame({"age": [50, 89, 61, 70, 45], "smokes": [1, 7, 2, 3, None]})
    table = table_in(saved(frame))
    assert table.cells.age.tolist() == frame.age.tolist()
    assert table.cells.smokes.dropna().tolist() == ["yes", 7, "yes", "no"]
    assert "'89 or older' for 89" in notices_of(table)[0] and "'yes') are read as one" in notices_of(table)[1]

    few_rows = saved(pd.DataFrame({"age": [89, 89, 89], "smokes": [3, 7, 8]}))
    as_trained = read_table(few_rows, DataSettings(), [], levels={"Age": [], "smokes": ["no", "yes"]})
    assert rows_of(as_trained)[1:] == [[89, "no"], [89, 7], [89, 8]]
    assert read_table(few_rows, DataSettings(), [], levels={"smokes": ["n", "y"]}).cells.smokes.iloc[0] == "no"


def test_a_partitioned_parquet_folder(tmp_path):
    table = TABLE.assign(site=["012", "12", None, "a/b c"] * 30).astype({"age": "Int64"})
    table.to_parquet(tmp_path / "parts", partition_cols=["ward", "site"], index=False)
    (tmp_path / "parts/_SUCCESS").touch()
    cells = table_in(tmp_path / "parts").cells[list(table)]
    assert sorted(cells.to_csv(index=False).split("\n")) == sorted(table.to_csv(index=False).split("\n"))


def test_the_parts_of_a_folder_keep_all_their_columns(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [None]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"c": [2**60 + 1], "a": [2.5], "b": ["x"]}), tmp_path / "1.parquet")
    table = table_in(tmp_path)
    assert table.cells.to_csv(index=False).split() == ["a,b,c", "1.0,,", f"2.5,x,{2**60 + 1}"]
    assert "lack 'c'" in notices_of(table)[0]
    pq.write_table(pa.table({"other": [1]}), tmp_path / "2.parquet")
    with pytest.raises(UserError, match="share no column"):
        table_in(tmp_path)


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_folder_whose_log_says_which_rows_count_is_refused(tmp_path, log, kind):
    TABLE.to_parquet(tmp_path / "table", partition_cols=["ward"])
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    for folder in (tmp_path, tmp_path / "table", tmp_path / "table/ward=east"):
        with pytest.raises(UserError, match=f"holds {kind} table"):
            table_in(folder)


def test_a_long_integer_beside_a_null_keeps_its_digits(write, tmp_path):
    pq.write_table(pa.table({"id": [2**60 + 1, None], "a": [1, 2]}), tmp_path / "a.parquet")
    lines = write(f'{{"id": {2**60 + 1}, "a": 1}}\n\n{{"a": 2}}\n', "a.jsonl")
    for path in (tmp_path / "a.parquet", lines):
        assert table_in(path).cells["id"].dropna().tolist() == [2**60 + 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), r"2 files \(a.csv, b.csv\)"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:99], "cannot be unpacked"),
        ("a.tar.gz", gzip.compress(b"x"), "cannot read a.tar"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "Line 2 .* not a JSON object"),
        ("a.dta", CLEAN, r"not a whole \.dta"),
        ("a.sas7bdat", CLEAN, r"not a whole \.sas7bdat"),
        ("a.xls", CLEAN, "rename it to .csv"),
        ("a.csv", CLEAN + "1,2,north\0,yes\n", "line 122 has a NUL"),
        ("a.xlsx", workbook([]), "no rows"),
        ("a.xlsx", workbook([["a", "target"], [1, 0], ["=A2*2", 1]]), r"1 formula with no stored value \(A3\)"),
        ("a.csv", "a," * 1_999_999 + "a\n", "2,000,000 columns"),
        ("a.csv", CLEAN + '1,2,north,"yes\n', "line 122 opens a quote"),
        ("a.csv", "age,weight,target\n" + "".join(LINES[1:]), "Line 1 .* has 3 cells, but most lines have 4"),
    ],
    ids=range(13),
)
def test_a_fault_gets_a_message(write, name, content, message):
    with pytest.raises(UserError, match=message):
        table_in(write(content, name))


def test_the_size_limit_holds_for_the_unpacked_table(write, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    packed = {"a.gz": gzip.compress(CLEAN.encode() * 9), "a.zip": zipped({"a.csv": CLEAN * 9})}
    for name, content in {**packed, "a.xlsx": workbook([[1]])}.items():
        with pytest.raises(UserError, match="unpacked, is over the limit"):
            table_in(write(content, name))


def test_a_hidden_sheet_is_read_only_when_it_is_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        TABLE[:5].to_excel(book, sheet_name="old", index=False)
        TABLE[:9].to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state = "hidden"
    assert (len(table_in(path).cells), len(table_in(path, sheet="old").cells)) == (9, 5)
    assert "'new'" in notices_of(table_in(path))[0]


def test_formulas_give_their_stored_values_and_errors_come_as_written(write):
    bare = workbook([["a", "b", "target"], ["=1+1", "#DIV/0!", 1]])
    formula = b'<c r="A2"><f>1+1</f><v /></c>'
    stored = {2: b'<c r="A2"><f>1+1</f><v>2</v></c>', "": b'<c r="A2" t="str"><f>""</f><v /></c>'}
    for value, xml in stored.items():
        table = table_in(write(with_xml(bare, formula, xml), "a.xlsx"))
        assert (rows_of(table)[1], notices_of(table)) == ([value, "#DIV/0!", 1], [])
    assert "never computed" in notices_of(table_in(write(with_xml(bare, b"<v />", b"<v>0</v>"), "a.xlsx")))[0]
    assert len(table_in(write(bare, "a.xlsx"), drop=("a",)).cells) == 1


@pytest.mark.parametrize("other", ["[$¥-411]#,##0", '#,##0.00 "€"', "[$CHF] 0.00;[Red]-0.00", "\\£0"])
def test_currencies_that_only_a_workbooks_formats_show_are_not_one_scale(tmp_path, other):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="a", index=False)
        for age, weight, *_ in book.sheets["a"].iter_rows(min_row=2):
            age.number_format = ["[$$-409]0", '"$"0', "[$-409]0"][age.row % 3]
            weight.number_format = other if age.row % 5 else '_("$"* #,##0.00_)'
    with pytest.raises(UserError, match=r"'weight' mixes \$ and"):
        dataset_of(path)
    assert table_in(path).cells.age.tolist() == TABLE.age.tolist()


def test_a_two_level_index_is_filled_in(tmp_path):
    table = TABLE.sort_values(["ward", "target"])[["ward", "target", "age", "weight"]]
    table.set_index(["ward", "target"]).to_excel(tmp_path / "a.xlsx")
    assert rows_of(table_in(tmp_path / "a.xlsx")) == [list(table), *table.to_numpy().tolist()]


@pytest.mark.parametrize("merged", [["A1:B1"], ["A1:B1", "C1:C2"]])
def test_a_merged_header_is_joined(write, merged):
    content = workbook([["sales", None, "target"], [2019, 2020], [5, 6, "yes"]], merged)
    assert rows_of(table_in(write(content, "a.xlsx"))) == [["sales 2019", "sales 2020", "target"], [5, 6, "yes"]]


def test_a_merged_title_is_no_header(write):
    path = write(workbook([["Survey"], ["a", "b", "target"], [5, 6, "yes"]], ["A1:C1"]), "a.xlsx")
    assert rows_of(table_in(path)) == [["a", "b", "target"], [5, 6, "yes"]]
    assert notices_of(table_in(path)) == ["Skipped the title of a.xlsx: its header is on row 2."]
    assert notices_of(table_in(path, skip_rows=1)) == []


def test_a_header_of_numbers_is_known_by_the_model(write):
    path = write("1,2,3\n0.5,0.1,7\n")
    assert rows_of(table_in(path, expected=["target", "3", "1"])) == [["1", "2", "3"], ["0.5", "0.1", "7"]]
    with pytest.raises(UserError, match="no header"):
        table_in(path, expected=["target", "3", "4"])


@pytest.mark.parametrize("comma", [",", ", "])
def test_empty_rows_keep_their_places(write, comma):
    path = write("a,b\n,\n1,2\n\n,\n3,4\n,\n\n".replace(",", comma))
    kept = table_in(path, keep_empty_rows=True)
    assert kept.cells.a.to_dict() == {2: "", 3: "1", 5: "", 6: "3", 7: ""}
    assert "1 blank line" in notices_of(kept)[0]
    assert table_in(path).positions.tolist() == [2, 4]


def test_a_blank_line_in_a_single_column_is_an_empty_row(write):
    assert table_in(write("a\n1\n\n3\n\n"), keep_empty_rows=True).cells.a.tolist() == ["1", "", "3"]


def test_the_quick_reader_and_the_careful_one_agree(monkeypatch):
    def outcome(content):
        try:
            grid = text.read_text("a.csv", content, DataSettings(separator=","), ())
        except UserError as error:
            return str(error)
        return grid.cells.to_dict("split"), grid.blank_lines

    draw = random.Random(0).choice
    cells = ["1", "1", "é", "", "x y", '"a,b"', '""', '"q""r"', 'a"b', '"a"b', '"', " z", '"l\nm"', "'=1"]
    contents = []
    for _ in range(300):
        lines = [",".join(draw(cells) for _ in range(3)) + draw(["\n", "\n", "\n\n"]) for _ in range(2)]
        contents.append(("a,b,c\n" + "".join(lines)).encode())
    assert sum(text._read_regular(content, ",", "a,b,c") is not None for content in contents) > 50
    for _ in range(50):
        padded = ",".join(draw(["1", " 1", "  é ", " ", "", "\t2", " '=1"]) for _ in range(3))
        contents.append(f" a,b, c\n{padded}\n1,2,3\n".encode())
        assert text._read_regular(contents[-1], ",", "a,b, c") is not None
    quick = list(map(outcome, contents))
    monkeypatch.setattr(text, "_read_regular", lambda *_: None)
    assert quick == list(map(outcome, contents))


def test_a_sheets_details_are_found_wherever_the_archive_keeps_it(write):
    archive = zipfile.ZipFile(io.BytesIO(workbook([["a", "target"], ["#DIV/0!", 1]])))
    parts = {name.replace("sheet1", "mine"): archive.read(name) for name in archive.namelist()}
    links = "xl/_rels/workbook.xml.rels"
    assert b'"/xl/worksheets/sheet1' in parts[links]
    parts[links] = parts[links].replace(b'"/xl/worksheets/sheet1', b'"worksheets/mine')  # relative, as Excel has it
    assert rows_of(table_in(write(zipped(parts), "a.xlsx")))[1] == ["#DIV/0!", 1]


def seconds_since(*start):
    return (datetime(2024, 3, 1) - datetime(*start)).total_seconds()


@pytest.mark.parametrize(
    ("name", "formats", "numbers", "cells"),
    [
        ("a.sav", "TIME8 DTIME11 MTIME5", [100_000, -60], [timedelta(seconds=100_000), timedelta(seconds=-60)]),
        ("a.xpt", "TIME8. HHMM5. MMSS HOUR", [100_000, 60], [timedelta(seconds=100_000), timedelta(seconds=60)]),
        ("a.sav", "TIME8", [52_200], [time(14, 30)]),
        ("a.xpt", "TIME8. TOD E8601TM", [52_200], [time(14, 30)]),
        ("a.sav", "MOYR8 QYR8 WKYR10 ADATE10 DATETIME20", [seconds_since(1582, 10, 14)], [datetime(2024, 3, 1)]),
        ("a.xpt", "MONYY7. YYQ6. DATE9. E8601DA", [seconds_since(1960, 1, 1) / 86_400], [datetime(2024, 3, 1)]),
        ("a.xpt", "DATETIME22.3 DTDATE9.", [seconds_since(1960, 1, 1)], [datetime(2024, 3, 1)]),
        ("a.xpt", "BEST12. DOLLAR8.2", [100_000], [100_000]),
    ],
)
def test_spss_and_sas_times_are_what_their_formats_say(tmp_path, name, formats, numbers, cells):
    formats = {f"c{n}": each for n, each in enumerate(formats.split())}
    frame = pd.DataFrame({"dose": 1.0} | {column: [None, *numbers] for column in formats}, dtype=float)
    save = pyreadstat.write_sav if name == "a.sav" else pyreadstat.write_xport
    save(frame, tmp_path / name, variable_format=formats)
    found = table_in(tmp_path / name).cells
    for column in formats:
        assert pd.isna(found[column].iloc[0]) and found[column].tolist()[1:] == cells
